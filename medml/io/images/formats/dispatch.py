"""Dispatch to the reader of a file's format, which is imported on first use."""

from collections.abc import Callable
from contextlib import ExitStack
from math import prod
from pathlib import Path

from medml.errors import MedmlError
from medml.io.images.stack import MAX_PIXELS, MAX_PLANES, Stack, UnreadableImageError, translate_read_errors
from medml.io.layouts.listing import get_image_format
lazy from medml.io.images.formats.cellomics import open_stacks as open_cellomics
lazy from medml.io.images.formats.czi import open_stacks as open_czi
lazy from medml.io.images.formats.lif import open_stacks as open_lif
lazy from medml.io.images.formats.nd2 import open_stacks as open_nd2
lazy from medml.io.images.formats.raster import open_stacks as open_raster
lazy from medml.io.images.formats.tiff import open_stacks as open_tiff
lazy from medml.io.images.formats.zarr import open_stacks as open_zarr


def open_stacks(path: Path, name: str, exit_stack: ExitStack, apply_palette: bool = True) -> list[Stack]:
    """Return a file's scenes, readable until `exit_stack` closes. Without `apply_palette`, pixels are indices."""
    try:
        reader = _get_reader(get_image_format(name))
    except ModuleNotFoundError as error:
        raise MedmlError(
            f"Reading {name} needs {error.name}, from the extra `formats`. In medml's clone, run: pip install "
            "'.[formats]'. Without a clone: pip install 'medml[formats] @ git+URL', with medml's own git URL."
        ) from None
    with translate_read_errors(path, name):
        stacks = reader(path, exit_stack, apply_palette)
    if not stacks:
        raise UnreadableImageError(f"{name} holds no image")
    for stack in stacks:
        height, width = stack.shape
        if not 0 < height * width <= MAX_PIXELS:
            message = f"{name} has {width:,} x {height:,} pixels; the limit is {MAX_PIXELS:,} in a plane"
            raise UnreadableImageError(message)
        if prod(stack.sizes.values()) > MAX_PLANES:
            raise UnreadableImageError(f"{name} has more than {MAX_PLANES:,} planes, the limit for a stack")
    return stacks


def _get_reader(format_name: str | None) -> Callable[[Path, ExitStack, bool], list[Stack]]:
    """A mapping would import every format's library; `match` imports only the one in use."""
    match format_name:
        case "raster":
            return open_raster
        case "cellomics":
            return open_cellomics
        case "czi":
            return open_czi
        case "nd2":
            return open_nd2
        case "lif":
            return open_lif
        case "zarr":
            return open_zarr
        case _:
            return open_tiff
