import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile

from medml.errors import MedmlError
from medml.simulate import write_study


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("simulated")
    write_study(directory)
    return directory


@pytest.fixture(scope="module")
def truth(study):
    return pd.read_csv(study / "truth/nuclei.csv")


@pytest.fixture(scope="module")
def components(study, truth):
    """Each true nucleus, with the connected component that a global threshold finds at its position."""
    fields = []
    for image, nuclei in truth.groupby("image"):
        pixels = tifffile.imread(study / "images" / image).astype(np.float32)
        pixels -= cv2.morphologyEx(cv2.blur(pixels, (5, 5)), cv2.MORPH_OPEN, np.ones((41, 41)))
        _, mask = cv2.connectedComponents((pixels > 230).astype(np.uint8))
        area, component = np.bincount(mask.ravel()), mask[nuclei.y, nuclei.x]
        lightness = np.bincount(mask.ravel(), pixels.ravel()) / area
        is_isolated = np.bincount(component)[component] == 1
        fields.append(
            nuclei.assign(
                is_detected=component > 0, is_isolated=is_isolated, area=area[component], lightness=lightness[component]
            )
        )
    return pd.concat(fields)


def read_files(directory):
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in directory.rglob("*.*")}


def test_seed_determines_every_file(tmp_path):
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        write_study(tmp_path / name, seed, wells=4, size=128)
    assert read_files(tmp_path / "a") == read_files(tmp_path / "b") != read_files(tmp_path / "c")


def test_file_names_encode_plate_well_and_site(tmp_path):
    write_study(tmp_path, wells=2, plates=["007", "b"], sites=2, size=96)
    names = {f"{p}/{p}_{well}_s{site}_w1.tif" for p in ["007", "b"] for well in ["A01", "A02"] for site in [1, 2]}
    assert set(read_files(tmp_path / "images")) == names
    image = tifffile.imread(tmp_path / "images/007/007_A02_s2_w1.tif")
    assert (image.shape, image.dtype) == ((96, 96), np.uint16)
    assert pd.read_csv(tmp_path / "platemap.csv", dtype=str).plate.tolist() == ["007", "007", "b", "b"]


@pytest.mark.parametrize("wells", [1, 3, 5, 12, 384])
def test_any_number_of_wells_has_a_map_with_negative_controls(tmp_path, wells):
    write_study(tmp_path, wells=wells, size=44)
    platemap = pd.read_csv(tmp_path / "platemap.csv")
    assert platemap.well.nunique() == len(platemap) == wells
    assert (platemap.role == "negative").sum() >= max(wells // 7, 1)


@pytest.mark.parametrize("arguments", [{"wells": 0}, {"wells": 385}, {"size": 10}])
def test_out_of_range_argument_raises(tmp_path, arguments):
    with pytest.raises(MedmlError, match="simulated"):
        write_study(tmp_path, **arguments)


def test_labels_match_truth_and_are_balanced_over_classes_and_wells(study, truth):
    labels = pd.read_csv(study / "labels.csv").merge(truth)
    assert labels.label.value_counts().tolist() == [80] * 5
    assert labels.groupby("label").well.nunique().min() >= 60


def test_nuclei_are_at_true_positions_and_some_touch(components):
    assert 9_000 < len(components) < 11_000
    assert components.is_detected.mean() > 0.95
    assert 0.05 < 1 - components[components.is_detected].is_isolated.mean() < 0.4


@pytest.mark.parametrize("feature", ["area", "lightness"])
def test_no_single_threshold_separates_prophase_from_metaphase(components, feature):
    isolated = components[components.is_detected & components.is_isolated]
    a, b = (isolated[feature][isolated.label == name].to_numpy() for name in ["prophase", "metaphase"])
    best_accuracy = max(0.5 + abs((a < threshold).mean() - (b < threshold).mean()) / 2 for threshold in a)
    assert 0.55 < best_accuracy < 0.8


def test_illumination_and_well_intensity_vary(study, components):
    background = np.min([tifffile.imread(path) for path in (study / "images").rglob("*_A*.tif")], axis=0)
    assert background[200:248, 200:248].mean() > 1.1 * background[:48, :48].mean()
    wells = components[components.label == "interphase"].groupby("well").lightness.median()
    assert wells.max() > 1.3 * wells.min()


def test_only_true_hits_have_elevated_class_fractions(study, truth):
    platemap, hits = pd.read_csv(study / "platemap.csv"), pd.read_csv(study / "truth/hits.csv")
    assert set(platemap[platemap.role == "sample"].groupby("gene").sirna.nunique()) == {3}
    assert hits.groupby(["kind", "gene"]).size().tolist() == [3, 3, 3, 1]
    nuclei = truth.merge(platemap[platemap.role == "sample"])
    fractions = pd.crosstab(nuclei.sirna, nuclei.label, normalize="index").drop(columns="interphase").stack()
    assert set(fractions[fractions > 0.2].index) == set(zip(hits.sirna, hits.phenotype, strict=True))
