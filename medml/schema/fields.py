"""The fields table. It needs no pandas, as the planner uses it."""

from dataclasses import dataclass
from typing import NamedTuple

READABLE = "ok"
FIELD_KEY = ["image", "site", "time"]
FIELD_COLUMNS = ["image", "plate", "well", "site", "time"]


class Source(NamedTuple):
    """The files of one field, or one file that contains several fields.

    `image` is the path of the nuclear channel, or else of another channel, or "" if the field has no file. `files` has
    the path of each z plane per channel; the list is empty if the channel is missing or has a dangling symlink.
    """

    image: str
    plate: str
    well: str
    site: str
    time: str
    files: dict[str, list[str]]
    movie: str = ""  # shared by the sources that differ only in `time`

    @property
    def missing(self) -> list[str]:
        """The channels without files. `image` stands for the channels of a single file."""
        return [channel or self.image for channel, paths in self.files.items() if not paths]


FieldKey = tuple[str, str, str]  # image, site, time


@dataclass(frozen=True)
class FieldRecord:
    """A row of the fields table: one site at one time point."""

    image: str
    plate: str
    well: str
    site: str
    time: str
    source: Source
    position: int  # index among the fields of its source
    status: str = READABLE  # or why the field could not be read
    objects: int = 0
    focus: float | None = None
    saturation: float | None = None
    diameter: float | None = None
    shape: tuple[int, int] = (0, 0)
    name_suffix: str = ""  # such as "_s2_t3", if the file contains several fields
    movie: str = ""  # shared by the frames of a time-lapse; "" for a still image
    interval: float | None = None  # minutes between frames, from the file's metadata
    pixel_size: float | None = None  # micrometres

    @property
    def key(self) -> FieldKey:
        return self.image, self.site, self.time

    @property
    def name(self) -> str:
        """Unique in the study."""
        return f"{self.image}@{self.position + 1}" if self.position else self.image
