"""A run removes or replaces only content that medml wrote, and a failed run keeps the last pages."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pandas as pd
import pytest

from medml.workflow import demo
from tests import studies


@pytest.fixture
def table_config(tmp_path):
    return studies.update_config(studies.write_table_study(tmp_path / "study"), {"train.models": "lda"})


@pytest.fixture(scope="module")
def image_config(tmp_path_factory, medml):
    config = studies.update_config(
        studies.write_image_study(tmp_path_factory.mktemp("images")), {"segment.export_masks": True}
    )
    medml("run", config, "segment")
    return config


def read_backups(results):
    paths = (path for path in results.glob("user_edits/*/**/*") if path.is_file())
    return {"/".join(path.relative_to(results).parts[2:]): path.read_bytes() for path in paths}


def test_edited_output_is_backed_up_and_regenerated(table_config, medml):
    results = table_config.with_name("results")
    medml("run", table_config, "screen")
    original = (results / "screen/hits.csv").read_bytes()
    status = (results / "screen/hits.csv").stat()
    (results / "screen/hits.csv").write_bytes(edited := original.replace(b",", b";"))
    os.utime(results / "screen/hits.csv", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "screen/hits.csv" in medml("run", table_config, "screen").stdout
    assert studies.read_last_jobs(results) == {"screen": "screen"}
    assert (results / "screen/hits.csv").read_bytes() == original
    assert read_backups(results) == {"screen/hits.csv": edited}


def test_unknown_file_at_an_output_path_is_backed_up(table_config, medml):
    results = table_config.with_name("results")
    medml("run", table_config, "features")
    (results / "labels").mkdir()
    (results / "labels/facts.json").write_bytes(b"user's")
    medml("run", table_config, "labels")
    assert read_backups(results) == {"labels/facts.json": b"user's"}


def test_directory_output_keeps_user_files_and_its_symlink(image_config, medml, tmp_path):
    results = image_config.with_name("results")
    expected = studies.read_contents(results / "masks")
    (results / "masks/plate1/notes.txt").write_bytes(b"notes")
    (results / "masks/plate1/plate1_A01_s1_w1.tif").write_bytes(b"corrected")
    medml("run", studies.update_config(image_config, {"preprocess.projection": "mean"}), "segment")
    assert studies.read_contents(results / "masks") == expected | {"plate1/notes.txt": b"notes"}
    assert read_backups(results) == {"masks/plate1/plate1_A01_s1_w1.tif": b"corrected"}

    (results / "masks").symlink_to((results / "masks").move(tmp_path / "masks"))
    medml("run", studies.update_config(image_config, {"preprocess.projection": "max"}), "segment")
    assert (results / "masks").is_symlink()
    assert studies.read_contents(tmp_path / "masks") == expected | {"plate1/notes.txt": b"notes"}

    medml("run", studies.update_config(image_config, {"segment.export_masks": False}), "segment")
    assert studies.read_contents(tmp_path / "masks") == {"plate1/notes.txt": b"notes"}
    assert len(read_backups(results)) == 1


def test_files_saved_during_a_run_are_kept(table_config, medml):
    results = table_config.with_name("results")
    medml("run", table_config)
    run = studies.run_until_step(studies.update_config(table_config, {"seed": 1}), results, "labels")
    os.killpg(run.pid, signal.SIGSTOP)
    for name in ("screen/hits.csv", "report/notes.txt", "report.html"):
        (results / name).write_bytes(b"saved")
    os.killpg(run.pid, signal.SIGCONT)
    assert "screen/hits.csv" in run.communicate()[0]
    assert read_backups(results) == {"screen/hits.csv": b"saved", "report.html": b"saved"}
    assert (results / "report/notes.txt").read_bytes() == b"saved"


def test_delete_all_output_keeps_user_files(tmp_path, medml):
    config, results = studies.write_matrix_study(tmp_path), tmp_path / "results"
    medml("run", config)
    for name in ("cluster/merges.csv", "report/notes.txt"):
        (results / name).write_bytes(b"saved")
    medml("run", config, "--delete-all-output")
    assert read_backups(results) == {"cluster/merges.csv": b"saved"}
    assert [name for name in studies.read_contents(results) if "user_edits" not in name] == ["report/notes.txt"]


def test_copy_of_a_study_runs(table_config, medml, tmp_path):
    medml("run", table_config, "features")
    medml("run", shutil.copytree(table_config.parent, tmp_path / "copy") / "config.yaml", "features")
    assert str(tmp_path / "copy/cells.csv") in (tmp_path / "copy/results/run.json").read_text()


def test_check_backs_up_an_edited_preview(image_config, medml, tmp_path):
    medml("check", image_config, "--out", tmp_path)
    medml("check", image_config, "--out", tmp_path)
    assert read_backups(tmp_path) == {}
    (tmp_path / "medml_check.png").write_bytes(b"annotated")
    medml("check", image_config, "--out", tmp_path)
    assert read_backups(tmp_path) == {"medml_check.png": b"annotated"}


def test_failed_run_keeps_the_report_until_a_run_replaces_it(table_config, medml, tmp_path):
    results = table_config.with_name("results")
    medml("run", table_config)
    (results / "report/notes.txt").write_bytes(b"notes")

    def read_report():
        return {name: content for name, content in studies.read_contents(results).items() if name.startswith("report")}

    expected = read_report()
    failing = studies.update_config(table_config, {"title": "Second"})
    environment = studies.create_patched_environment(
        tmp_path, "import sys\nsys.modules['medml.report.page'] = None  # only the report's job imports it"
    )
    assert "report.html is that of an earlier run" in medml("run", failing, status=1, env=environment).stderr
    assert read_report() == expected
    medml("run", studies.update_config(table_config, {"screen.readouts": "absent"}, "failing.yaml"), status=2)
    assert read_report() == expected

    medml("run", failing)
    assert b"Second" in read_report()["report.html"]
    assert read_report()["report/notes.txt"] == b"notes"
    assert read_backups(results) == {}


def test_failed_run_keeps_the_label_page(image_config, medml, tmp_path):
    medml("run", image_config, "label_page", "--out", tmp_path)
    expected = (tmp_path / "label.html").read_bytes()
    medml(
        "run", studies.update_config(image_config, {"train.exclude": "absent"}, "bad.yaml"), "--out", tmp_path, status=2
    )
    assert (tmp_path / "label.html").read_bytes() == expected


@pytest.mark.parametrize("flag", ["-pn", "--summary", "--rulegraph"])
def test_query_changes_no_result(table_config, medml, flag):
    medml("run", table_config, "features")
    expected = studies.read_contents(table_config.with_name("results"))
    assert medml("run", studies.update_config(table_config, {"table.metadata": "grain"}), "features", flag).stdout
    assert studies.read_contents(table_config.with_name("results")) == expected


def test_input_behind_a_symlinked_output_directory_raises(table_config, medml, tmp_path):
    results = table_config.with_name("results")
    medml("run", table_config, "train")
    (results / "train").symlink_to((results / "train").move(tmp_path / "models"))
    config = studies.update_config(table_config, {"predict.model": str(tmp_path / "models/model.npz")})
    assert "lies where this run writes" in medml("run", config, status=2).stderr
    assert (tmp_path / "models/model.npz").exists()


def test_output_subdirectory_on_another_file_system(table_config, medml):
    results = table_config.with_name("results")
    medml("run", table_config, "features")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other_disk:
        (results / "features").symlink_to((results / "features").move(Path(other_disk, "features")))
        medml("run", studies.update_config(table_config, {"table.metadata": "grain"}), "features")
        assert pd.read_parquet(Path(other_disk, "features"))["grain"].dtype == "str"
    assert read_backups(results) == {}


def test_config_about_other_data_raises_with_an_explicit_output_directory(table_config, medml, tmp_path):
    medml("run", table_config, "features", "--out", tmp_path / "out")
    other = shutil.copytree(table_config.parent, tmp_path / "other") / "config.yaml"
    assert "holds the results of config.yaml" in medml("run", other, "--out", tmp_path / "out", status=2).stderr


def test_demo_replaces_no_existing_file(tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "_SIMULATION_CODE", demo._SIMULATION_CODE.replace("argv[1]", "argv[1], wells=2, size=96"))
    demo.write_demo(tmp_path).unlink()
    (tmp_path / "labels.csv").write_text("edited")
    (tmp_path / "platemap.csv").unlink()
    assert demo.write_demo(tmp_path).exists()
    assert (tmp_path / "labels.csv").read_text() == "edited"
    assert (tmp_path / "platemap.csv").exists()
