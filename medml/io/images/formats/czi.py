"""Zeiss CZI. A scene's tiles are read as one image."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import czifile
import numpy as np

from medml.design.wells import format_well_name
from medml.io.images.calibration import compute_interval, convert_interval, convert_pixel_size, read_optional
from medml.io.images.stack import Stack

_AXES = {"T": "time", "C": "channel", "Z": "z", "H": "phase", "R": "rotation", "I": "illumination", "V": "view"}
_DIMENSIONS = "Metadata/Information/Image/Dimensions"


def open_stacks(path: Path, exit_stack: ExitStack, apply_palette: bool) -> list[Stack]:
    document = exit_stack.enter_context(czifile.CziFile(path, squeeze=False))
    metadata = ElementTree.fromstring(document.metadata() or "<ImageDocument/>")
    # CziImage.channels also lists display settings, which need not correspond to stored channels.
    names = [channel.get("Name", "") for channel in metadata.iterfind(f"{_DIMENSIONS}/Channels/Channel")]
    wells = {
        int(scene.get("Index", -1)): format_well_name(int(row) - 1, int(column) - 1)
        for scene in metadata.iterfind(f"{_DIMENSIONS}/S/Scenes/Scene")
        if (row := scene.findtext("Shape/RowIndex")) and (column := scene.findtext("Shape/ColumnIndex"))
        if int(row) > 0 and int(column) > 0
    }
    stacks = [_create_stack(scene, names, wells.get(index, "")) for index, scene in document.scenes.items()]
    pixel_size = read_optional(_read_pixel_size, metadata)
    interval = (
        read_optional(_read_interval, document, metadata) if any(s.sizes.get("time", 1) > 1 for s in stacks) else None
    )
    return [replace(stack, pixel_size=pixel_size, interval=interval) for stack in stacks]


def _read_pixel_size(metadata: ElementTree.Element) -> float | None:
    width, height = (metadata.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value") for axis in "XY")
    return convert_pixel_size(width, height, "m")


def _read_interval(document: czifile.CziFile, metadata: ElementTree.Element) -> float | None:
    if increment := metadata.findtext(f"{_DIMENSIONS}/T/Positions/Interval/Increment"):
        return convert_interval(increment, "s")
    return compute_interval(() if document.timestamps is None else document.timestamps, "s")


def _create_stack(scene: czifile.CziImage, channel_names: list[str], well: str) -> Stack:
    starts = {letter: start for letter, start in zip(scene.dims, scene.start, strict=True) if letter not in "YXS"}
    shape = scene.sizes["Y"], scene.sizes["X"]

    def read_plane(index: Mapping[str, int]) -> np.ndarray:
        selection: dict[str, Any] = {
            letter: start + index.get(_AXES.get(letter, letter), 0) for letter, start in starts.items()
        }
        # Without `roi`, a plane that lacks some tiles would be cropped to its own bounding box.
        pixels = scene(roi=scene.bbox, **selection).asarray(maxworkers=1).reshape(*shape, -1)
        return pixels[..., 0] if pixels.shape[2] == 1 else pixels[..., :3]

    sizes = {_AXES.get(letter, letter): scene.sizes[letter] for letter in sorted(starts, key="TZC".find)}
    return Stack(shape, sizes, read_plane, channel_names, well)
