"""The return type of every format reader, and the errors that reading can raise."""

import errno
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os.path import realpath
from pathlib import Path

import numpy as np

from medml.errors import MedmlError

MAX_PIXELS = 200_000_000  # per plane
MAX_PLANES = 1_000_000  # per stack

# Errors that a file's permissions or content can cause, such as a corrupt offset or a reference to an absent sibling.
_PERMANENT_ERRNOS = {
    None, errno.EACCES, errno.EPERM, errno.EINVAL, errno.EOVERFLOW, errno.EFBIG,
    errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG,
}  # fmt: skip


class UnreadableImageError(MedmlError):
    """A permanent defect of one field. The message becomes the field's cached status, and the run continues."""


class InputUnavailableError(MedmlError):
    """A listed file has vanished, or its file system has failed. The job must fail, so that nothing is cached."""


@dataclass
class Stack:
    """One scene of a file, described without decoding any pixel.

    Attributes
    ----------
    shape : tuple of int
        Rows and columns of a plane.
    sizes : dict
        Size of each other axis, slowest first: channel, z, time, site, or any other name if it is unidentified.
    read_plane : callable
        Returns the plane at an index per axis (default 0). A color plane has a last axis of RGB or RGBA samples.
    """

    shape: tuple[int, int]
    sizes: dict[str, int]
    read_plane: Callable[[Mapping[str, int]], np.ndarray]
    channel_names: Sequence[str] = ()
    well: str = ""
    is_lossy: bool = False
    pixel_size: float | None = None  # micrometres
    interval: float | None = None  # minutes between frames
    # For an image that several files share:
    first_file: str = ""  # the name of the file with its first plane, in the same directory
    frames: Sequence[int] = ()  # the indices of this file's frames, if other files have more
    split_axes: Sequence[str] = ()  # the axes along which this file has only some planes


@contextmanager
def translate_read_errors(path: Path, name: str) -> Iterator[None]:
    """Convert whatever a library raises while it reads `path` to InputUnavailableError or UnreadableImageError."""
    try:
        yield
    except MedmlError, MemoryError:
        raise
    except Exception as error:
        check_input_available(path, error)
        cause = error.strerror if isinstance(error, OSError) and error.strerror else str(error) or type(error).__name__
        raise UnreadableImageError(f"{name} cannot be read: {cause:.200}") from error


def check_input_available(path: Path, error: BaseException | None = None) -> None:
    """Raise InputUnavailableError if `path` has vanished, or if a file system failure caused `error`."""
    try:
        path.stat()
    except OSError as stat_error:  # libraries report a vanished file with exception types of their own
        error = stat_error
    while error:
        if isinstance(error, OSError):
            is_not_found = isinstance(error, FileNotFoundError | NotADirectoryError)
            has_vanished = is_not_found and realpath(str(error.filename)) == realpath(path)
            if has_vanished or error.errno not in _PERMANENT_ERRNOS:
                raise InputUnavailableError(
                    f"{path} became unavailable during the run ({error.strerror}). Check that its disk or network "
                    "share is mounted, and run again."
                ) from error
        error = error.__cause__ or error.__context__
