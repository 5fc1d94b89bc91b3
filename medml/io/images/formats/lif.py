"""Leica LIF. Each image of a project, and each tile of a mosaic, is a site."""

import re
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import liffile
import numpy as np

from medml.design.wells import find_well, format_well_name
from medml.io.images.calibration import convert_interval, convert_pixel_size, read_optional
from medml.io.images.stack import Stack

_AXES = {"T": "time", "M": "site", "Z": "z", "C": "channel", "λ": "emission wavelength", "Λ": "excitation wavelength"}
_X_ID, _Y_ID, _TIME_ID = 1, 2, 4
# LAS X stores a merged mosaic, or a deconvolved or cropped copy, beside its original.
_COPY_PATH = re.compile(r"(?i)(.+?)(?:[_ ](?:Merged|Merging|ICC|[SL]VCC|Lng|Processed|Crop)[_ ]?\d*)+")
# Navigator's TileScan 1/B/2/R1. P1 alone is a position.
_WELL_PATH = re.compile(r"/((?:[A-O]/?|P/)\d\d?)(?:/[RP] ?\d+)?(?:[_ ]Merged)?$")


def open_stacks(path: Path, exit_stack: ExitStack, apply_palette: bool) -> list[Stack]:
    project = exit_stack.enter_context(liffile.LifFile(path))
    images = [image for image in project.images if {"Y", "X"} <= image.sizes.keys() and not image.is_flim]
    paths = {image.path for image in images}
    images = [image for image in images if not ((copy := _COPY_PATH.fullmatch(image.path)) and copy[1] in paths)]
    positions = [find_well(match[1]) if (match := _WELL_PATH.search(image.path)) else None for image in images]
    wells = [format_well_name(*position) if position and all(positions) else "" for position in positions]
    return [replace(_create_stack(image), well=well) for image, well in zip(images, wells, strict=True)]


def _create_stack(image: Any) -> Stack:
    names = {letter: _AXES.get(letter, letter) for letter in image.sizes if letter not in ("Y", "X", "S")}

    def read_plane(index: Mapping[str, int]) -> np.ndarray:
        return image.frame(**{letter: index.get(name, 0) for letter, name in names.items()})

    sizes = {name: image.sizes[letter] for letter, name in names.items()}
    pixel_size, interval = read_optional(_read_pixel_size, image), read_optional(_read_interval, image)
    return Stack((image.sizes["Y"], image.sizes["X"]), sizes, read_plane, pixel_size=pixel_size, interval=interval)


def _read_step(image: Any, dimension_id: int) -> tuple[float, str]:
    """Return the step along a dimension, and its unit. Length spans the centres of the first and last elements."""
    dimension = image.xml_element.find(f"Data/Image//DimensionDescription[@DimID='{dimension_id}']").attrib
    return abs(float(dimension["Length"])) / (int(dimension["NumberOfElements"]) - 1), dimension["Unit"]


def _read_pixel_size(image: Any) -> float | None:
    (width, unit), (height, height_unit) = _read_step(image, _X_ID), _read_step(image, _Y_ID)
    return convert_pixel_size(width, height, unit, height_unit)


def _read_interval(image: Any) -> float | None:
    return convert_interval(*_read_step(image, _TIME_ID))
