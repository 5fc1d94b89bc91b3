"""OME-Zarr, at full resolution."""

from collections.abc import Mapping
from contextlib import ExitStack
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from medml.io.images.calibration import convert_interval, convert_pixel_size, read_optional
from medml.io.images.stack import Stack, check_input_available

_AXES = {"t": "time", "c": "channel"}


def open_stacks(path: Path, exit_stack: ExitStack, apply_palette: bool) -> list[Stack]:
    root = zarr.open_group(path, mode="r")
    if "multiscales" in _get_metadata(root):
        return [_create_stack(root, path)]
    scenes = sorted(filter(str.isdecimal, root.group_keys()), key=int)  # as bioformats2raw writes them
    return [_create_stack(root[scene], path) for scene in scenes]


def _get_metadata(group: Any) -> Any:
    return group.attrs.get("ome", group.attrs)  # from version 0.5, under "ome"


def _create_stack(group: Any, path: Path) -> Stack:
    metadata = _get_metadata(group)
    pyramid = metadata["multiscales"][0]
    array = group[pyramid["datasets"][0]["path"]]
    letters = [(axis if isinstance(axis, str) else axis["name"]).lower() for axis in pyramid.get("axes", "tczyx")]
    sizes = {_AXES.get(letter, letter): size for letter, size in zip(letters, array.shape, strict=True)}

    def read_plane(index: Mapping[str, int]) -> np.ndarray:
        pixels = array[tuple(slice(None) if axis in ("y", "x") else index.get(axis, 0) for axis in sizes)]
        check_input_available(path)  # zarr returns the fill value for a chunk that has vanished
        return pixels if letters.index("y") < letters.index("x") else pixels.T

    names = [channel.get("label", "") for channel in metadata.get("omero", {}).get("channels", [])]
    other_sizes = {axis: size for axis, size in sizes.items() if axis not in ("y", "x")}
    pixel_size, interval = read_optional(_read_pixel_size, pyramid), read_optional(_read_interval, pyramid)
    return Stack((sizes["y"], sizes["x"]), other_sizes, read_plane, names, pixel_size=pixel_size, interval=interval)


def _read_scale(pyramid: Any, letter: str) -> tuple[float, str]:
    """Return the full-resolution step along an axis, and its unit. The pyramid may scale all of its levels again."""
    index = [axis["name"].lower() for axis in pyramid["axes"]].index(letter)
    transforms = [*pyramid["datasets"][0]["coordinateTransformations"], *pyramid.get("coordinateTransformations", [])]
    return prod(item["scale"][index] for item in transforms if item["type"] == "scale"), pyramid["axes"][index]["unit"]


def _read_pixel_size(pyramid: Any) -> float | None:
    (width, unit), (height, height_unit) = _read_scale(pyramid, "x"), _read_scale(pyramid, "y")
    return convert_pixel_size(width, height, unit, height_unit)


def _read_interval(pyramid: Any) -> float | None:
    return convert_interval(*_read_scale(pyramid, "t"))
