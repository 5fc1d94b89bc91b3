"""The step `export`, through Snakemake."""

import numpy as np
import pandas as pd
import pytest
import roifile
from numpy.testing import assert_allclose

from medml.config.load import load_config
from medml.errors import MedmlError
from tests import studies


def test_rois_and_profiles_agree_with_predictions_and_features(tmp_path, medml):
    config = studies.write_image_study(tmp_path)
    studies.update_config(config, {"export.formats": ["pycytominer", "prism", "imagej"], "train.models": "lda"})
    medml("run", config, "export", "--cores", 1)
    results = tmp_path / "results"
    nuclei = pd.read_parquet(results / "predict")
    assert len(list((results / "export/rois").glob("*.zip"))) == nuclei["image"].nunique()
    for image, rows in nuclei.groupby("image"):
        rois = roifile.roiread(results / "export/rois" / image.replace("/", "_").replace(".tif", ".zip"))
        assert [roi.name for roi in rois] == (rows["predicted"] + "_" + rows["object"].astype(str)).tolist()
        assert all(
            r.left <= x < r.right and r.top <= y < r.bottom for r, x, y in zip(rois, rows.x, rows.y, strict=True)
        )
    profiles = pd.read_parquet(results / "export/profiles.parquet").set_index("Metadata_Well")
    areas = pd.read_parquet(results / "features").query("not border").groupby("well")["area"].median()
    assert_allclose(profiles["Nuclei_area"], areas[profiles.index])
    assert (results / "export/dose_response.csv").read_text() == "dose\n"


def test_dose_response_has_a_row_per_dose_and_a_column_per_replicate(tmp_path, medml):
    rng = np.random.default_rng(0)
    doses = [0.01, 0.1, 1, 10, 100]
    rows = [("DMSO", 0)] * 6 + [(name, dose) for name in ("=taxol", "noco") for dose in doses for _ in range(3)]
    wells = pd.DataFrame(rows, columns=["compound", "dose"])
    wells["well"] = [f"{row}{column:02}" for row in "BCDEFG" for column in range(2, 8)]
    wells["signal"] = 10 + 5 * wells["dose"] / (wells["dose"] + 1) + rng.normal(0, 0.1, len(wells))
    wells.to_csv(tmp_path / "wells.csv", index=False)
    settings = {"table": "wells.csv", "screen": {"readouts": "signal"}, "export": {"formats": "prism"}}
    medml("run", studies.write_config(tmp_path, settings), "export", "--cores", 1)
    table = pd.read_csv(tmp_path / "results/export/dose_response.csv").set_index("dose")
    assert list(table) == [f"{name}, signal #{number}" for name in ("'=taxol", "noco") for number in (1, 2, 3)]
    assert table.index.tolist() == [0, 0, *doses]
    assert_allclose(table.iloc[2:, 3:], wells["signal"][-15:].to_numpy().reshape(5, 3))


def test_a_format_without_its_input_raises(tmp_path):
    config = studies.update_config(studies.write_matrix_study(tmp_path), {"export.formats": "imagej"})
    with pytest.raises(MedmlError, match="imagej, which needs images"):
        load_config(config)
