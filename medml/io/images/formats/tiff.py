"""TIFF, with OME, ImageJ, MetaMorph, Zeiss LSM or tifffile metadata."""

import struct
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from logging import CRITICAL
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile

from medml.io.images.axes import FRAMES, SLICES
from medml.io.images.calibration import read_optional
from medml.io.images.formats.ome import ImageMetadata
from medml.io.images.formats.ome_sets import SharedImage, read_shared_images
from medml.io.images.formats.tiff_metadata import read_metadata
from medml.io.images.stack import MAX_PIXELS, Stack

_MIN_PAGE_BYTES = 16
_JPEG = (COMPRESSION.OJPEG, COMPRESSION.JPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)
_ONLY_ALPHA = [(EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,)]
_AXES = tifffile.TIFF.AXES_NAMES | {"S": "channel", "Z": "z", "R": "site", "M": "site", "I": "pages", "Q": "pages"}
_OVERRIDABLE_AXES = {("imagej", "Z"): SLICES, ("stk", "Z"): SLICES, ("stk", "T"): FRAMES}

tifffile.logger().setLevel(CRITICAL)  # tifffile logs corruption and continues; this module detects it and raises


def open_stacks(path: Path, exit_stack: ExitStack, apply_palette: bool) -> list[Stack]:
    tiff = exit_stack.enter_context(TiffFile(path))
    _check_page_chain(tiff)
    if tiff.is_ome and (images := read_optional(read_shared_images, tiff.ome_metadata, path.name, len(tiff.pages))):
        return [_create_shared_stack(tiff, image, apply_palette) for image in images]
    if len(tiff.pages) == 1 and not (tiff.is_imagej or tiff.is_stk or tiff.is_shaped):
        # The OME metadata may describe a whole plate, all of whose files `tiff.series` would open.
        all_series = [tifffile.TiffPageSeries([tiff.pages.first])]
    elif (tiff.imagej_metadata or {}).get("images", 1) > 1 and tiff.series[0].kind == "generic":  # tifffile's fallback
        raise EOFError("it has fewer planes than its header says")
    else:
        all_series = list(tiff.series)
    has_full_size = any(not series.keyframe.is_reduced for series in all_series)
    stacks = [
        _create_stack(tiff, series, metadata, apply_palette)
        for series, metadata in zip(all_series, read_metadata(tiff, len(all_series)), strict=True)
        if not (has_full_size and series.keyframe.is_reduced)
        # Each file of an OME set lists every series. One that is entirely in another file is not `is_multifile`.
        if (_mask_local_pages(tiff, series).any() if series.is_multifile else series.keyframe.parent is tiff)
    ]
    if len(stacks) > 1 and not tiff.is_ome and all(not s.sizes and s.shape == stacks[0].shape for s in stacks):
        sizes = {"pages": len(stacks)}  # pages that were appended one at a time are an axis, not scenes
        return [replace(stacks[0], sizes=sizes, read_plane=lambda index: stacks[index.get("pages", 0)].read_plane({}))]
    return stacks


def _check_page_chain(tiff: TiffFile) -> None:
    """Raise if the last readable page has a next-page offset beyond the end of the file."""
    file, layout = tiff.filehandle, tiff.tiff
    file.seek(tiff.pages.next_page_offset or 0)
    pointer = file.read(layout.offsetsize).ljust(layout.offsetsize, b"\0")
    if not len(tiff.pages) or struct.unpack(layout.offsetformat, pointer)[0] >= file.size - _MIN_PAGE_BYTES:
        raise EOFError("it is cut short")


def _mask_local_pages(tiff: TiffFile, series: Any) -> np.ndarray:
    return np.array([page is not None and page.parent is tiff for page in series])


def _create_stack(tiff: TiffFile, series: Any, metadata: ImageMetadata, apply_palette: bool) -> Stack:
    keyframe = series.keyframe
    palette = _read_palette(tiff, keyframe) if apply_palette else None
    # Outer axes run across pages. They precede the inner axes, which are inside a page.
    inner = [letter for letter, size in zip(keyframe.axes, keyframe.shape, strict=True) if size > 1]
    axes = [(letter, size) for letter, size in zip(series.axes, series.shape, strict=True) if size > 1]
    outer = axes[: len(axes) - len(inner)]
    outer_shape = [size for _, size in outer]
    # tifffile stores any three or four planes as the color samples of a page; only the series has their true axis.
    overrides = {key: letter for key, (letter, _) in zip(inner, axes[len(outer) :], strict=False) if letter in "ZT"}
    is_color = keyframe.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) and keyframe.samplesperpixel in (3, 4)
    is_color = is_color and "S" not in overrides
    has_sample_axis = "S" in overrides or not (is_color or tuple(keyframe.extrasamples) in _ONLY_ALPHA)
    inner = [letter for letter in inner if letter == "Z" or (letter == "S" and has_sample_axis)]
    names = _get_axis_names([letter for letter, _ in outer] + [overrides.get(key, key) for key in inner], series.kind)
    outer_names, inner_names = names[: len(outer)], dict(zip(inner, names[len(outer) :], strict=True))
    coordinates = [np.arange(size) for size in outer_shape]
    if series.is_multifile:  # each file of a set provides only its own planes
        coordinates = list(map(np.unique, np.nonzero(_mask_local_pages(tiff, series).reshape(outer_shape))))
    sizes = {name: len(values) for name, values in zip(outer_names, coordinates, strict=True)}
    sizes |= {name: keyframe.shape[keyframe.axes.index(letter)] for letter, name in inner_names.items()}

    def read_plane(index: Mapping[str, int]) -> np.ndarray:
        position = [values[index.get(name, 0)] for name, values in zip(outer_names, coordinates, strict=True)]
        page = _read_page(tiff, series, int(np.ravel_multi_index(position, outer_shape)) if outer else 0)
        selection = dict.fromkeys("YXS" if is_color else "YX", slice(None))
        page = page[tuple(selection.get(letter, index.get(inner_names.get(letter, ""), 0)) for letter in keyframe.axes)]
        if palette is not None:
            return palette.take(page, axis=0)
        return np.moveaxis(page, 0, -1) if is_color and keyframe.axes[0] == "S" else page

    shape = (keyframe.imagelength, keyframe.imagewidth)
    return Stack(shape, sizes, read_plane, is_lossy=keyframe.compression in _JPEG, **metadata._asdict())


def _create_shared_stack(tiff: TiffFile, image: SharedImage, apply_palette: bool) -> Stack:
    """Return the planes that this file of an OME set has of `image`."""
    indices = {axis: sorted({position[index] for position in image.pages}) for index, axis in enumerate(image.sizes)}

    def open_page(index: int) -> Stack:
        series = tifffile.TiffPageSeries([tiff.pages.get(index, aspage=True)])
        return _create_stack(tiff, series, image.metadata, apply_palette)

    def read_plane(index: Mapping[str, int]) -> np.ndarray:
        position = tuple(values[index.get(axis, 0)] for axis, values in indices.items())
        if image.pages.get(position, len(tiff.pages)) >= len(tiff.pages):
            raise EOFError("one of its planes is missing")
        return open_page(image.pages[position]).read_plane(index)

    first_page, names = open_page(min(image.pages.values())), image.metadata.channel_names
    split_axes = [axis for axis, values in indices.items() if len(values) < image.sizes[axis]]
    return replace(
        first_page,
        sizes={axis: len(values) for axis, values in indices.items()} | first_page.sizes,
        read_plane=read_plane,
        channel_names=[names[index] for index in indices["channel"] if index < len(names)],
        first_file=image.first_file,
        frames=indices["time"] if "time" in split_axes else (),
        split_axes=split_axes,
    )


def _read_palette(tiff: TiffFile, page: Any) -> np.ndarray | None:
    """Return the gray value or color of each index; None if pixels are intensities and the palette is for display."""
    is_for_display = tiff.is_imagej or tiff.is_ome or tiff.is_lsm or page.bitspersample > 8
    if page.photometric != PHOTOMETRIC.PALETTE or page.colormap is None or is_for_display:
        return None
    table = (page.colormap // 256 if page.colormap.max() > 255 else page.colormap).astype(np.uint8)
    return table[0] if (table == table[0]).all() else table.T


def _read_page(tiff: TiffFile, series: Any, index: int) -> np.ndarray:
    keyframe, file = series.keyframe, tiff.filehandle
    if keyframe.size > 4 * MAX_PIXELS:
        raise ValueError(f"one of its pages has more than {4 * MAX_PIXELS:,} values")
    if series.is_truncated:  # tifffile's term for many planes stored behind one page, as in MetaMorph stacks
        file.seek(series.dataoffset + index * keyframe.nbytes)
        return file.read_array(tiff.byteorder + keyframe.dtype.char, prod(keyframe.shape)).reshape(keyframe.shape)
    page = series[index]
    if page is None or not page.dataoffsets or not any(page.databytecounts):
        raise EOFError(f"plane {index + 1} is missing")
    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))) > file.size:
        raise EOFError("it is cut short")
    return page.asarray(maxworkers=1).reshape(keyframe.shape)


def _get_axis_names(letters: list[str], series_kind: str) -> list[str]:
    """Return a unique name for each of tifffile's axis letters."""
    if name := _OVERRIDABLE_AXES.get((series_kind, "".join(letters))):
        return [name]
    names: list[str] = []
    for letter in letters:
        name = "site" if (series_kind, letter) == ("lsm", "P") else _AXES.get(letter, letter)  # elsewhere P is phase
        names.append(f"{name} {len(names) + 1}" if name in names else name)
    return names
