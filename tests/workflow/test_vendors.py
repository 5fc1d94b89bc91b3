"""Each vendor's export gives the same features as a copy with plain file names."""

from itertools import product

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
import yaml

from medml.config.load import load_config
from medml.imaging.measure import measure_objects
from medml.io.layouts import scan_images
from medml.steps.segment import segment_source

GUID = "51E486E1-D339-44E8-9990-9A8894C2D5CA"
HARMONY = "P7__2020-11-05T19_51_35-Measurement1"
WELLS = [("B", 2, 3), ("C", 3, 11)]  # row as a letter and as a number, and column
# The path template, the values of the nuclear and the second channel, and the files that must be ignored.
EXPORTS = {
    "plain": ("{row}{column:02}-{site}-{channel}.tif", ("dna", "gfp"), []),
    "imagexpress": (
        "2024-04-22/P7/TimePoint_1/ZStep_{z}/Mix_{row}{column:02}_s{site}_w{channel}" + GUID + ".TIF",
        ("2", "1"),
        [f"2024-04-22/P7/TimePoint_1/ZStep_1/Mix_B03_s1_w2_thumb{GUID}.tif", "2024-04-22/P7/Mix.HTD"],
    ),
    "opera": (
        HARMONY + "/Images/r{number:02}c{column:02}f{site:02}p{z:02}-ch{channel}sk1fk1fl1.tiff",
        ("5", "1"),
        [f"{HARMONY}/Images/Index.idx.xml", f"{HARMONY}/FFC_Profile/ch1.tiff"],
    ),
    "yokogawa": (
        "P7_{row}{column:02}_T0001F{site:03}L01A0{channel}Z{z:02}C0{channel}.tif",
        ("1", "5"),
        ["DC_DCAM#1_CAM1.tif", "MeasurementData.mlf"],
    ),
    "incell": (
        "P7/{row} - {column}(fld {site} wv {channel} z {z}).tif",
        ("UV - DAPI", "Blue - FITC"),
        ["P7/thumbs/B - 3(fld 1 wv UV - DAPI z 1).tif", "P7/P7.xdce"],
    ),
    "cellomics": ("P7_{row}{column:02}f{site:02}d{channel}.TIF", ("0", "1"), ["P7_B03f01d0_SegmentedCells.png"]),
    "scanr": (
        "P7/data/{row}{column}--W{column:05}--P{site:05}--Z{z:05}--T00000--{channel}.tif",
        ("dapi", "Alexa 488"),
        ["P7/experiment_descriptor.xml", "P7/data/._B3--W00003--P00001--Z00001--T00000--dapi.tif"],
    ),
}


def generate_image(seed, radius):
    rng = np.random.default_rng(seed)
    image = np.zeros((96, 96))
    for center in np.array([(24, 24), (70, 28), (46, 70)]) + rng.integers(-5, 6, (3, 2)):
        cv2.circle(image, center.tolist(), radius, float(rng.integers(500, 900)), -1)
    return rng.poisson(100 + cv2.GaussianBlur(image, (0, 0), 1)).astype(np.uint16)


def write_export(directory, vendor):
    template, values, ignored_names = EXPORTS[vendor]
    files = dict.fromkeys(ignored_names, generate_image(0, 4))
    for (row, number, column), site, channel_index in product(WELLS, (1, 2), (0, 1)):
        image = generate_image([column, site], 9 + 4 * channel_index)
        is_upper_half = np.arange(96)[:, None] < 48
        # Each of two z planes has half of the field, so that only their projection is the plain image.
        for z, plane in enumerate([image * is_upper_half, image * ~is_upper_half] if "{z" in template else [image], 1):
            files[
                template.format(row=row, number=number, column=column, site=site, z=z, channel=values[channel_index])
            ] = plane
    for name, image in files.items():
        (directory / vendor / "P7" / name).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(directory / vendor / "P7" / name, image)
    pattern = r"(?P<well>\w+)-(?P<site>\d)-(?P<channel>\w+)" if vendor == "plain" else "auto"
    images = {"path": "P7", "pattern": pattern, "channels": {"dna": values[0], "gfp": values[1]}}
    (directory / vendor / "config.yaml").write_text(yaml.safe_dump({"images": images}))
    return directory / vendor / "config.yaml"


def measure_export(config_file):
    config = load_config(config_file)
    inventory = scan_images(config.images)
    tables = [
        measure_objects(labels, field.channels).assign(plate=field.plate, well=field.well, site=field.site)
        for source in inventory.sources
        for _, field, labels in segment_source(config, source, 18)
    ]
    return pd.concat(tables), sorted(name for names in inventory.ignored.values() for name in names)


@pytest.mark.parametrize("vendor", list(EXPORTS)[1:])
def test_vendor_export_gives_the_same_features_as_plain_names(tmp_path, vendor):
    features, ignored = measure_export(write_export(tmp_path, vendor))
    assert features["well"].tolist() == ["B03"] * 6 + ["C11"] * 6
    pd.testing.assert_frame_equal(features, measure_export(write_export(tmp_path, "plain"))[0], check_exact=True)
    assert ignored == sorted(EXPORTS[vendor][2])


def test_workflow_gives_the_same_features_for_vendor_and_plain_names(tmp_path, medml):
    tables = []
    for vendor in ("plain", "incell"):
        medml("run", write_export(tmp_path, vendor), "features", "--cores", 1)
        tables.append(pd.read_parquet(tmp_path / vendor / "results" / "features").drop(columns=["id", "image"]))
    assert len(tables[0]) == 12
    pd.testing.assert_frame_equal(*tables, check_exact=True)
