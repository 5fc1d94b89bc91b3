"""`medml check` refuses what a run refuses, with the same message, and accepts what a run accepts."""

import json
import shutil

import numpy as np
import pytest
import tifffile

from medml.cli.check import check_study
from medml.errors import MedmlError
from tests import studies


@pytest.mark.parametrize(
    "changes",
    [
        {"cv.group": "plate"},
        {"cv.split": "absent"},
        {"cv.boundary": ["width", "absent"]},
        {"train.task": "regression"},
        {"train.models": [{"least_squares": {"degree": 10}}], "table.categories": "grain"},
        {"screen.readouts": "p_long"},
        {"screen.negative": "absent"},
        {"distance.metrics": "tanimoto"},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_check_raises_the_error_of_the_run(tmp_path, medml, changes):
    config = studies.update_config(studies.write_table_study(tmp_path), {"train.models": "ridge"} | changes)
    with pytest.raises(MedmlError) as error:
        check_study(config)
    assert str(error.value) in medml("run", config, status=2).stderr


@pytest.mark.parametrize("changes", [{"screen.negative": "absent"}, {"cv.group": "absent"}], ids=str)
def test_run_validates_the_design_before_it_segments(tmp_path, medml, changes):
    config = studies.update_config(studies.write_image_study(tmp_path), changes)
    assert "absent" in medml("run", config, "--cores", 1, status=2).stderr
    assert not list(tmp_path.glob("results/segment/*"))


def test_labelling_page_needs_no_valid_cross_validation(tmp_path, medml):
    medml("run", studies.update_config(studies.write_image_study(tmp_path), {"cv.split": "absent"}), "label_page")
    assert (tmp_path / "results/label.html").exists()


@pytest.mark.parametrize("fault", ["missing mask", "empty file"])
def test_unreadable_fields_beyond_the_preview_are_counted(tmp_path, fault):
    config = studies.update_config(studies.write_image_study(tmp_path), {"images.masks": "masks"})
    shutil.copytree(tmp_path / "images", tmp_path / "masks")
    for path in sorted(tmp_path.glob("masks/*/*" if fault == "missing mask" else "images/*/*"))[2:]:
        path.unlink() if fault == "missing mask" else path.write_bytes(b"")
    with pytest.raises(MedmlError, match="10 of 12 fields could not be read"):
        check_study(config)


def test_invalid_matrix_raises(tmp_path):
    config = studies.write_matrix_study(tmp_path)
    (tmp_path / "km.csv").write_text(",a,b,c\na,1,.3,.4\nb,.3,1,.5\nc,.4,.5,1\n")
    with pytest.raises(MedmlError, match=r"distances\.kind"):
        check_study(config)


def test_init_check_and_run_state_the_same_design(tmp_path, medml):
    studies.write_image_study(tmp_path).unlink()
    draft = medml("init", "images", cwd=tmp_path).stdout
    assert "by: gene, reagent: sirna" in draft
    assert "folds by well" in draft
    config = studies.update_config(tmp_path / "config.yaml", {"train.models": "lda"})
    output = medml("check", config).stdout
    assert "by: gene; reagent: sirna" in output
    assert "Folds      by well" in output
    medml("run", config, "screen")
    design = json.loads((tmp_path / "results/run.json").read_text())["design"]
    assert (design["screen"]["by"], design["screen"]["reagent"], design["cv_group"]) == ("gene", "sirna", "well")


def test_fields_inside_one_file_are_listed_from_its_header(tmp_path, capsys):
    frames = np.random.default_rng(0).poisson(100, (4, 64, 64)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "movie.tif", frames, imagej=True, metadata={"axes": "TYX"})
    rows = "".join(f"movie.tif,{time},{label}\n" for time in range(1, 6) for label in "ab")
    (tmp_path / "labels.csv").write_text(f"image,time,label\n{rows}")
    check_study(
        studies.write_config(
            tmp_path, {"images": {"path": "movie.tif", "labels": "labels.csv"}, "cv": {"group": "time"}}
        )
    )
    output = capsys.readouterr().out
    assert "8 labels in 2 classes" in output
    assert "2 of 10 labels" in output
