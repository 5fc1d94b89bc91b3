import json
from math import pi

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile

from medml.config import Config
from medml.errors import MedmlError, MedmlWarning
from medml.imaging import segment_nuclei
from medml.io.layouts.inventory import scan_images
from medml.io.plate_estimates import read_plate_estimate
from medml.simulate import write_study
from medml.steps.features import measure_batch
from medml.steps.images import list_fields
from medml.steps.kernels import compile_kernels
from medml.steps.preprocess import preprocess_plate
from medml.steps.segment import segment_batch


@pytest.fixture
def image_paths(tmp_path):
    write_study(tmp_path, wells=8, size=192)
    return sorted(tmp_path.glob("images/*/*.tif"))


def run_image_steps(directory, **settings):
    """Call each step on the images in `directory`, and return the paths by their names in the rules."""
    config = Config.model_validate({"images": {"path": directory / "images"}, **settings})
    names = ["sources.json", "estimate.npz", "segments.zip", "features.parquet", "images.csv"]
    paths = {name.partition(".")[0]: directory / name for name in names}
    paths["sources"].write_text(json.dumps(scan_images(config.images).sources))
    preprocess_plate({"sources": [paths["sources"]]}, paths, config)
    segment_batch(paths, paths, config)
    measure_batch(paths, paths, config)
    list_fields({"segments": [paths["segments"]]}, paths, config)
    return paths


def test_steps_write_one_row_per_segmented_nucleus(tmp_path, image_paths):
    paths = run_image_steps(tmp_path)
    diameter = read_plate_estimate(paths["estimate"]).diameter
    expected = [segment_nuclei(tifffile.imread(path), diameter).max() for path in image_paths]
    assert diameter == pytest.approx(20, rel=0.15)
    assert pd.read_csv(paths["images"])["objects"].tolist() == expected
    assert pd.read_parquet(paths["features"]).groupby("image").size().tolist() == expected


def test_per_image_diameter_is_that_of_median_nucleus(tmp_path, image_paths):
    paths = run_image_steps(tmp_path, segment={"diameter": "per_image"})
    median_areas = pd.read_parquet(paths["features"]).groupby("image")["area"].median()
    assert read_plate_estimate(paths["estimate"]).diameter is None
    assert pd.read_csv(paths["images"])["diameter"].tolist() == pytest.approx(list(2 * (median_areas / pi) ** 0.5))


def test_per_image_diameter_keeps_the_flat_field(tmp_path):
    write_study(tmp_path, wells=12, size=256)
    paths = run_image_steps(tmp_path, segment={"diameter": "per_image"})
    assert list(read_plate_estimate(paths["estimate"]).flat_fields) == ["dna"]


def test_field_with_dark_nuclei_is_excluded_with_the_cause(tmp_path, image_paths):
    tifffile.imwrite(image_paths[0], 4095 - tifffile.imread(image_paths[0]))
    with pytest.warns(MedmlWarning, match="1 of 8 fields .* dark on a bright background"):
        run_image_steps(tmp_path)


def test_cytoplasm_of_confluent_field_is_not_subtracted(tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "images").mkdir()
    # The last well is sparse, and has a fluorescent medium that must be subtracted.
    for number, (spacing, background) in enumerate([(100, 120), (100, 120), (100, 120), (32, 120), (100, 900)], 1):
        nuclei, cells = np.zeros((2, 256, 256))
        for center in (16 + spacing * np.argwhere(np.ones((8, 8)))).tolist():
            cv2.circle(nuclei, center, 8, 1, -1)
            cv2.circle(cells, center, 26, 1, -1)
        for channel, image in (("w1", 120 + 1000 * nuclei), ("w2", background + 400 * cells + 200 * nuclei)):
            tifffile.imwrite(tmp_path / f"images/P_A0{number}_s1_{channel}.tif", rng.poisson(image).astype(np.uint16))
    paths = run_image_steps(tmp_path, images={"path": tmp_path / "images", "channels": {"dna": "w1", "gfp": "w2"}})
    lightness = pd.read_parquet(paths["features"]).groupby("well")["gfp_lightness"].median()
    assert lightness.tolist() == pytest.approx([600] * 5, rel=0.05)


def test_two_corrupt_files_are_excluded_with_warning(tmp_path, image_paths):
    for path in image_paths[:2]:
        path.write_text("not an image")
    with pytest.warns(MedmlWarning, match="2 of 8 fields could not be read"):
        paths = run_image_steps(tmp_path)
    assert pd.read_parquet(paths["features"])["image"].nunique() == 6


def test_three_corrupt_files_of_eight_raise(tmp_path, image_paths):
    for path in image_paths[:3]:
        path.write_text("not an image")
    with pytest.raises(MedmlError, match="3 of 8 fields could not be read"):
        run_image_steps(tmp_path)


def test_compile_kernels_writes_its_output(tmp_path):
    compile_kernels({}, {"kernels": tmp_path / "kernels.json"}, Config())
    assert json.loads((tmp_path / "kernels.json").read_text()) == {"compiled": True}
