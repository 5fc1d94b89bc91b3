"""Pixel sizes and frame intervals from image metadata."""

from contextlib import ExitStack

import numpy as np
import pytest
import tifffile

from medml.io.images.formats.dispatch import open_stacks

OME = {"ome": True}
SIZE = {"PhysicalSizeX": 650, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.65}


def read_calibration(path):
    with ExitStack() as exit_stack:
        stack = open_stacks(path, path.name, exit_stack)[-1]
    return stack.pixel_size, stack.interval


@pytest.mark.parametrize(
    ("options", "metadata", "expected"),
    [
        (OME, SIZE | {"PhysicalSizeYUnit": "µm", "TimeIncrement": 0.5, "TimeIncrementUnit": "h"}, (0.65, 30)),
        (OME, {"PhysicalSizeX": 0.3, "PhysicalSizeY": 0.3, "Plane": {"DeltaT": [2, 92, 182]}}, (0.3, 1.5)),
        (OME, {"PhysicalSizeX": 1, "PhysicalSizeY": 1, "TimeIncrement": 1}, (None, None)),
        (OME, {"PhysicalSizeX": "wide", "TimeIncrement": "nan"}, (None, None)),
        ({"imagej": True, "resolution": (4, 4)}, {"unit": "\\u00B5m", "finterval": 90}, (0.25, 1.5)),
        ({"imagej": True, "resolution": (4, 2)}, {"unit": "um", "finterval": 5, "tunit": "min"}, (None, 5)),
        ({"imagej": True, "resolution": (4, 4)}, {"unit": "pixel", "finterval": 0}, (None, None)),
        ({"imagej": True, "resolution": (72, 72)}, {"unit": "inch"}, (None, None)),
        ({"resolution": (72, 72)}, {}, (None, None)),
        ({"resolution": (118, 118), "resolutionunit": "centimeter"}, {}, (None, None)),
        ({"resolution": (20_000, 20_000), "resolutionunit": "centimeter"}, {}, (0.5, None)),
    ],
)
def test_tiff_calibration_is_converted_or_absent(tmp_path, options, metadata, expected):
    pixels = np.zeros((3, 8, 8), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", pixels, metadata={"axes": "TYX"} | metadata, photometric=1, **options)
    assert read_calibration(tmp_path / "a.tif") == expected


@pytest.mark.parametrize(
    ("units", "expected"), [(["millisecond", "nanometer", "nanometer"], (0.4, 2)), ([None] * 3, (None, None))]
)
def test_zarr_scales_are_multiplied(tmp_path, units, expected):
    group = pytest.importorskip("zarr").open_group(tmp_path / "a.zarr")
    group.create_array("0", data=np.zeros((2, 8, 8)))
    pyramid = {
        "axes": [{"name": name, "unit": unit} for name, unit in zip("tyx", units, strict=True)],
        "datasets": [{"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 200, 200]}]}],
        "coordinateTransformations": [{"type": "scale", "scale": [120_000, 2, 2]}],
    }
    group.attrs["ome"] = {"multiscales": [pyramid]}
    assert read_calibration(tmp_path / "a.zarr") == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Projection-Mix_E07_s1_w1E94C24BD-45E4-450A-9919-257C714278F7.tif", (1.3668, None)),
        ("metamorph_16bit.tif", (0.645, None)),
        ("two_wells.czi", (0.1, None)),
        ("dapi_gfp.czi", (None, None)),
        ("cell_division_tzc.czi", (None, None)),
        ("timelapse.nd2", (0.325, 0.50016 / 60)),
        ("wavelength_sweep.lif", (6.603309 / 63, 80.91 / 60)),
    ],
)
def test_real_files_give_the_calibration_in_their_metadata(reference, name, expected):
    assert read_calibration(reference / "images/formats" / name) == tuple(
        value and pytest.approx(value, rel=1e-4) for value in expected
    )
