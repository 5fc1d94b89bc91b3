"""Recursive listing of the image files in a directory."""

import os
import re
from collections import defaultdict
from collections.abc import Collection
from enum import StrEnum
from pathlib import Path

from medml.errors import MedmlError
from medml.io.layouts.zarr_plates import list_zarr_fields

# File suffix -> reader module in medml.io.images.formats.
FORMATS = {
    **dict.fromkeys(["tif", "tiff", "btf", "tf8", "stk", "lsm"], "tiff"),
    **dict.fromkeys(["png", "jpg", "jpeg", "bmp"], "raster"),
    **dict.fromkeys(["dib", "c01"], "cellomics"),
    **{suffix: suffix for suffix in ("czi", "nd2", "lif", "zarr")},
}
PREVIEW_NAME = "medml_check.png"  # written by `medml check`
_SYSTEM_FILE = re.compile(r"[.@]|__MACOSX$|\$RECYCLE\.BIN$|(?i:thumbs\.db|desktop\.ini)$")
_THUMBNAIL = re.compile(r"(?:^|[/_. -])thumb(?:nail)?s?(?:[/_. -]|[0-9a-f]{8}-|\d)")

# The top-level names that a run writes in its output directory.
OUTPUT_NAMES = (
    "preprocess", "segment", "masks", "features", "profiles", "labels", "distance", "cluster", "mds", "cv", "train",
    "predict", "validation", "drift", "screen", "report", "logs", "images.csv", "report.html", "label.html", "run.json",
    "differential", "cell_masks", "spots", "gates", "time_course", "track", "export",
)  # fmt: skip
BACKUP_DIRECTORY = "user_edits"  # where a run moves the user's files that are at its output paths


class IgnoreReason(StrEnum):
    """Why a file belongs to no field. The values appear in run.json."""

    UNSUPPORTED_FORMAT = "not in an image format that medml reads"
    SYSTEM_FILE = "hidden or system file"
    MEDML_OUTPUT = "medml's own output"
    THUMBNAIL = "thumbnail"
    INVALID_UNICODE = "name is not valid Unicode"
    UNMATCHED_NAME = "name does not fit the layout"
    CALIBRATION = "calibration or derived image"
    UNUSED_CHANNEL = "channel not in use"
    DUPLICATE = "copy in another format"
    PROJECTION = "projection beside its z planes"


type IgnoredPaths = defaultdict[IgnoreReason, list[str]]


def get_image_format(path: str) -> str | None:
    return "zarr" if ".zarr/" in path.lower() else FORMATS.get(path.rpartition(".")[2].lower())


def get_image_root(path: Path) -> Path:
    """Return the directory that image paths are relative to; `path`, which is `images.path`, may be one image."""
    return path.parent if path.is_file() or path.suffix.lower() == ".zarr" else path


def list_images(
    path: Path, excluded_directories: Collection[Path] = (), output_directory: Path | None = None
) -> tuple[list[str], IgnoredPaths, set[str]]:
    """Return the sorted relative paths of the images, the ignored paths, and the paths that are dangling symlinks.

    Symlinks are followed, and each real directory is visited once. What medml writes to `output_directory` appears in
    no list, so the result is the same before and after a run.
    """
    root = get_image_root(path)
    images: list[str] = []
    ignored: IgnoredPaths = defaultdict(list)
    dangling_links: set[str] = set()
    visited = set(map(os.path.realpath, excluded_directories)) - {os.path.realpath(root)}

    def add_file(relative_path: str) -> None:
        if reason := _get_ignore_reason(relative_path):
            ignored[reason].append(relative_path.encode(errors="backslashreplace").decode())
        else:
            images.append(relative_path)

    def visit_directory(directory: Path, prefix: str) -> None:
        if (real_path := os.path.realpath(directory)) in visited:
            return
        visited.add(real_path)
        if directory.suffix.lower() == ".zarr":  # an OME-Zarr plate stores each field under row/column/site
            for field in [directory / name for name in list_zarr_fields(directory)] or [directory]:
                add_file(field.relative_to(root).as_posix())
            return
        try:
            entries = {entry.name: entry for entry in os.scandir(directory)}
        except OSError as error:
            raise MedmlError(f"images.path: the directory {directory} cannot be listed ({error.strerror}).") from None
        is_current_output = output_directory is not None and real_path == os.path.realpath(output_directory)
        output_names = {PREVIEW_NAME}
        if is_current_output or ".medml" in entries:
            output_names |= {*OUTPUT_NAMES, BACKUP_DIRECTORY}
        for name in sorted(entries):
            if name in output_names or _SYSTEM_FILE.match(name):
                if not is_current_output:  # there, hidden files include medml's state and temporary files
                    reason = IgnoreReason.MEDML_OUTPUT if name in output_names else IgnoreReason.SYSTEM_FILE
                    ignored[reason].append(prefix + name)
            elif entries[name].is_symlink() and not (directory / name).exists():
                dangling_links.add(prefix + name)
                add_file(prefix + name)
            elif entries[name].is_dir():
                visit_directory(directory / name, f"{prefix}{name}/")
            else:
                add_file(prefix + name)

    if path.is_file():
        add_file(path.name)
    else:
        visit_directory(path, "")
    return images, ignored, dangling_links


def _get_ignore_reason(path: str) -> IgnoreReason | None:
    if not get_image_format(path):
        return IgnoreReason.UNSUPPORTED_FORMAT
    if "thumb" in (lowercase := path.lower()) and _THUMBNAIL.search(lowercase):
        return IgnoreReason.THUMBNAIL
    if not path.isascii() and path.encode(errors="ignore").decode() != path:
        return IgnoreReason.INVALID_UNICODE
    return None
