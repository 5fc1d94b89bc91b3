"""Nikon ND2."""

import re
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import nd2
import numpy as np

from medml.design.wells import find_well, format_well_name
from medml.io.images.calibration import compute_interval, convert_pixel_size, read_optional
from medml.io.images.stack import Stack

_AXES = {"T": "time", "P": "site", "Z": "z", "C": "channel", "U": "custom loop"}
_MAX_TIMESTAMP_COUNT = 16
_NUMBERED_POSITION = re.compile(r"(?i)[ps]_?\d+|f_?[1-9]\d*")  # a point, site or field, and no row of a plate


def open_stacks(path: Path, exit_stack: ExitStack, apply_palette: bool) -> list[Stack]:
    file = exit_stack.enter_context(nd2.ND2File(path))
    sizes = {_AXES.get(letter, letter): size for letter, size in file.sizes.items() if letter not in "YXS"}
    loops = {axis: size for axis, size in sizes.items() if axis != "channel"}  # a frame contains all channels

    def read_plane(index: Mapping[str, int]) -> np.ndarray:
        flat_index = np.ravel_multi_index([index.get(axis, 0) for axis in loops], list(loops.values())) if loops else 0
        frame = file.read_frame(int(flat_index))
        pixels = frame[index.get("channel", 0)] if "channel" in sizes else frame
        return np.array(pixels[..., ::-1] if file.is_rgb else pixels)  # a copy, as the frame is a view of the file

    names = [channel.channel.name for channel in file.metadata.channels or []]
    pixel_size, interval = read_optional(_read_pixel_size, file), read_optional(_read_interval, file, loops)
    shape = file.sizes["Y"], file.sizes["X"]
    stack = Stack(shape, sizes, read_plane, names, pixel_size=pixel_size, interval=interval)
    if len(wells := read_optional(_read_wells, file) or []) != sizes.get("site"):
        return [stack]
    return [_select_site(stack, site, well) for site, well in enumerate(wells)]


def _read_wells(file: Any) -> list[str]:
    """Return the well of each position if all are named like B2, B02#3 or B02_0003; else []."""
    names = [
        point.name or "" for loop in file.experiment if loop.type == "XYPosLoop" for point in loop.parameters.points
    ]
    positions = [position for name in names if (position := find_well(re.sub(r"[#_]\d+$", "", name)))]
    are_wells = len(positions) == len(names) and not all(map(_NUMBERED_POSITION.fullmatch, names))
    return [format_well_name(*position) for position in positions] if are_wells else []


def _select_site(stack: Stack, site: int, well: str) -> Stack:
    sizes = stack.sizes | {"site": 1}
    return replace(stack, sizes=sizes, read_plane=lambda index: stack.read_plane({**index, "site": site}), well=well)


def _read_pixel_size(file: Any) -> float | None:
    volume = file.metadata.channels[0].volume
    width, height, _ = volume.axesCalibration
    return convert_pixel_size(width, height, "um") if all(volume.axesCalibrated[:2]) else None


def _read_interval(file: Any, loops: dict[str, int]) -> float | None:
    """Use the first frames' timestamps; the requested period is 0 if frames were acquired without delay."""
    stride = prod(list(loops.values())[list(loops).index("time") + 1 :])
    frames = (file.frame_metadata(stride * time) for time in range(min(loops["time"], _MAX_TIMESTAMP_COUNT)))
    return compute_interval((frame.channels[0].time.relativeTimeMs for frame in frames), "ms")
