"""Reader for the label images in `images.masks`, and writer for exported ones."""

from contextlib import ExitStack
from itertools import product
from pathlib import Path, PurePosixPath

import numpy as np
lazy import cv2
lazy import tifffile

from medml.config.images import Images
from medml.io.images.fields import Field
from medml.io.images.formats.dispatch import open_stacks
from medml.io.images.stack import UnreadableImageError, check_input_available, translate_read_errors
from medml.io.layouts import get_image_root
from medml.schema.fields import FieldRecord

_STEM_SUFFIXES = ("", "_mask", "_masks", "_cp_masks", "_label", "_labels")
_EXTENSIONS = (".tif", ".tiff", ".png", ".ome.tif", ".ome.tiff", ".TIF", ".TIFF", ".PNG", ".bmp")


def get_mask_name(field: Field | FieldRecord) -> str:
    """Return the relative path of a field's label image, such as 'plate1/a_s2_t3.tif'."""
    return f"{PurePosixPath(field.image).with_suffix('')}{field.name_suffix}.tif"


def write_mask(path: Path, label_image: np.ndarray) -> None:
    """Write a 2D label image as a compressed TIFF: uint16, or uint32 if its labels require it."""
    dtype = np.uint16 if label_image.max(initial=0) < 2**16 else np.uint32
    tifffile.imwrite(path, label_image.astype(dtype), compression="zlib", compressionargs={"level": 1})


def read_mask(settings: Images, field: Field, kind: str = "nuclei") -> np.ndarray:
    """Read the label image of a field from a directory of `settings.masks`.

    Parameters
    ----------
    settings : Images
        The `images` section of the config.
    field : Field
        A field with at least one channel, whose shape the label image must have.
    kind : {"nuclei", "cells"}
        The key of the directory.

    Returns
    -------
    label_image : ndarray of int32, shape (row_count, column_count)
        0 is background. Objects are renumbered from 1, in the order of their ids in the file.
    """
    path = find_mask(settings, field, kind)
    name = f"the mask {path.name}"
    with ExitStack() as exit_stack:
        stack, *others = open_stacks(path, name, exit_stack, apply_palette=False)
        if others or any(size > 1 for size in stack.sizes.values()):
            raise UnreadableImageError(f"{name} has several planes; a mask is one")
        if stack.shape != (shape := next(iter(field.channels.values())).shape):
            sizes = [f"{width} x {height}" for height, width in (stack.shape, shape)]
            raise UnreadableImageError(f"{name} has {sizes[0]} pixels, but its image has {sizes[1]}")
        if stack.is_lossy:
            message = f"{name} is compressed as JPEG, which changes the ids; save it as PNG or plain TIFF"
            raise UnreadableImageError(message)
        with translate_read_errors(path, name):
            ids = stack.read_plane({})
        if not (np.isfinite(ids).all() and ids.min() >= 0 and (ids.dtype.kind != "f" or (ids % 1 == 0).all())):
            raise UnreadableImageError(f"{name} has values that are not whole numbers from 0")
        return _relabel_objects(ids if ids.ndim == 2 else ids[..., :3].astype(np.int64) @ [2**32, 2**16, 1])


def find_mask(settings: Images, field: Field, kind: str) -> Path:
    directory = settings.mask_directories[kind]
    stem = get_mask_name(field).removesuffix(".tif")
    for parts in product(dict.fromkeys([stem, stem.replace(".ome", "")]), _STEM_SUFFIXES, _EXTENSIONS):
        path = directory / "".join(parts)
        try:
            path.stat()
        except OSError as error:  # `is_file` would hide a file system failure
            check_input_available(directory, error)
        else:
            if path.is_file() and path != get_image_root(settings.path) / field.image:
                return path
    key = "images.masks" if isinstance(settings.masks, Path) else f"images.masks.{kind}"
    raise UnreadableImageError(f"missing mask: {key} has no {stem}.tif or .png")


def _relabel_objects(ids: np.ndarray) -> np.ndarray:
    foreground = ids > 0
    unique_ids, indices = np.unique(ids[foreground], return_inverse=True)
    if len(unique_ids) == 1:  # a binary mask: each connected component is an object
        return cv2.connectedComponents(foreground.view(np.uint8), connectivity=8, ltype=cv2.CV_32S)[1]
    label_image = np.zeros(ids.shape, np.int32)
    label_image[foreground] = indices + 1
    return label_image
