"""Each export is opened with the library that reads it."""

import numpy as np
import pandas as pd
import pytest
import roifile
from matplotlib.path import Path as Polygon
from numpy.testing import assert_allclose, assert_array_equal

from medml.io.exports.imagej import write_rois
from medml.io.exports.prism import pivot_replicates
from medml.io.exports.pycytominer import format_profiles
from medml.schema.features import Samples


def test_rois_enclose_exactly_the_pixels_of_their_objects(tmp_path):
    y, x = np.mgrid[:30, :40]
    label_image = np.where((np.hypot(y - 9, x - 12) < 7) & (np.hypot(y - 9, x - 18) > 4), 1, 0)  # concave
    label_image[22:, 33:], label_image[25, 3] = 2, 4  # at the corner; one pixel
    write_rois(tmp_path / "a.zip", label_image, {1: "G2/M", 2: "apoptotic"}, ["apoptotic", "G2/M"])
    rois = roifile.roiread(tmp_path / "a.zip")
    assert [(roi.name, roi.group) for roi in rois] == [("G2/M_1", 2), ("apoptotic_2", 1), ("nucleus_4", 0)]
    for roi, label in zip(rois, (1, 2, 4), strict=True):
        is_inside = Polygon(roi.coordinates()).contains_points(np.column_stack([x.ravel(), y.ravel()]) + 0.5)
        assert_array_equal(is_inside.reshape(x.shape), label_image == label)


def test_prism_table_has_equal_replicate_counts_and_every_value():
    points = pd.DataFrame({"title": [*"bbbbbb", "a"], "dose": [0, 0, 0, 1, 1, 10, 10], "value": np.arange(7.0)})
    table = pivot_replicates(points)
    assert list(table) == ["dose", "b #1", "b #2", "a #1", "a #2"]
    nan = np.nan
    assert_array_equal(table, [[0, 0, 1, nan, nan], [0, 2, nan, nan, nan], [1, 3, 4, nan, nan], [10, 5, nan, 6, nan]])


@pytest.fixture
def profiles():
    design = pd.DataFrame({"plate": "P", "well": [f"A0{number}" for number in range(1, 7)], "time": ""})
    annotations = {"id": "", "drug name": ["DMSO"] * 3 + ["x"] * 3, "dose": ["", "", "", "1", "2", "3"], "Well": "w"}
    features = pd.DataFrame({"area": [1, 2, 3, 9, np.nan, 5], "cell_area": [4, 6, 8, 2, np.nan, 7]})
    wells = Samples(design.assign(**annotations), features)
    design = design.assign(role=["negative"] * 3 + [""] * 3, fields=np.nan, count=9.0, status=["ok"] * 5 + ["excluded"])
    return format_profiles(wells, design, "dose", has_nuclei=True)


def test_profiles_have_pycytominer_names_and_no_empty_or_excluded_well(profiles):
    metadata = ["Plate", "Well", "Control", "Object_Count", "drug_name", "dose", "platemap_Well"]
    assert list(profiles) == [*(f"Metadata_{name}" for name in metadata), "Nuclei_area", "Cells_area"]
    assert profiles["Metadata_Well"].tolist() == ["A01", "A02", "A03", "A04"]
    assert profiles["Metadata_dose"].iloc[-1] == 1


def test_pycytominer_infers_the_features_of_profiles(profiles, tmp_path):
    pycytominer = pytest.importorskip("pycytominer")
    profiles.to_parquet(tmp_path / "profiles.parquet")
    normalized = pycytominer.normalize(str(tmp_path / "profiles.parquet"), samples="Metadata_Control == 'negative'")
    assert_allclose(normalized[["Nuclei_area", "Cells_area"]].iloc[-1], np.array([7, -2]) * 1.5**0.5)
