"""The location and naming scheme of an image study's files."""

import re
from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator, Discriminator, Field, Tag, field_validator

from medml.config.base import InputPath, Section, as_list
from medml.errors import suggest_closest_name

Vendor = Literal[
    "imagexpress",
    "opera",
    "operetta",
    "yokogawa",
    "incell",
    "cellomics",
    "scanr",
    "cytation",
    "evos",
    "micromanager",
    "metamorph",
]
Axis = Literal["channel", "z", "time", "site"]
GROUPS = ("plate", "well", "row", "column", "site", "channel", "z", "time")


class Masks(Section):
    nuclei: InputPath | None = Field(None, description="A directory of label images of nuclei.")
    cells: InputPath | None = Field(None, description="A directory of label images of whole cells.")


class Images(Section):
    path: InputPath = Field(description="The directory of images, searched recursively, or one image file.")
    pattern: str = Field(
        "auto",
        description=f"`auto`; a vendor ({', '.join(get_args(Vendor))}); `none`, for a field per file; or a regular "
        "expression searched in each relative path, with any of the named groups plate, well (or row and column), "
        "site, channel, z and time. Groups named ignore1, ignore2 and so on mark text that identifies no field.",
    )
    plate_from: Literal["auto", "file_name"] = Field(
        "auto",
        description="Where a vendor's layout has both, `auto` names a plate after its directory, and `file_name` after "
        "the id that its files' names start with.",
    )
    channels: dict[str, str] = Field(
        {},
        description="Your name for each channel, and its value in the file name or its name or 1-based position in "
        "the file. The first is the nuclear stain. Not needed for one stain, or if one channel is named DAPI, "
        "Hoechst or similar.",
    )
    axes: Annotated[list[Axis], BeforeValidator(as_list)] = Field(
        [], description="The axes of a file's pages, if its metadata has none. For several axes, slowest first."
    )
    pixel_size: float | None = Field(
        None, gt=0, allow_inf_nan=False, description="Micrometres per pixel. Default: from the files' metadata."
    )
    interval: float | None = Field(
        None,
        gt=0,
        allow_inf_nan=False,
        description="Minutes between the frames of a time-lapse. Default: from the files' names or metadata.",
    )
    labels: InputPath | None = Field(None, description="A table of image, x, y and label.")
    masks: (
        Annotated[
            Annotated[InputPath, Tag("path")] | Annotated[Masks, Tag("mapping")],
            Discriminator(lambda value: "mapping" if isinstance(value, dict | Masks) else "path"),
        ]
        | None
    ) = Field(
        None,
        description="A directory of label images of nuclei, named like the images; or `{nuclei: ..., cells: ...}`.",
    )

    @property
    def mask_directories(self) -> dict[str, Path]:
        """The directories that are set, under the keys `nuclei` and `cells`."""
        paths = dict(self.masks) if isinstance(self.masks, Masks) else {"nuclei": self.masks}
        return {kind: path for kind, path in paths.items() if path}

    @field_validator("pattern")
    @classmethod
    def _validate_pattern(cls, pattern: str) -> str:
        names = ("auto", "none", *get_args(Vendor))
        name = re.sub(r"(?<=opera).?phenix|[ _-]", "", pattern.lower())
        if name in names:
            return name
        if name.isalnum():
            raise ValueError(f"'{pattern}' is not a known layout. {suggest_closest_name(name, names)}")
        try:
            groups = {group for group in re.compile(pattern).groupindex if not re.fullmatch(r"ignore\d*", group)}
        except re.error as error:
            raise ValueError(f"is not a regular expression: {error}. A group is written (?P<well>...)") from None
        for group in sorted(groups - set(GROUPS)):
            raise ValueError(f"has the unknown group '{group}'. {suggest_closest_name(group.lower(), GROUPS)}")
        if ("row" in groups) != ("column" in groups) or {"row", "well"} <= groups:
            raise ValueError("needs either the group well, or both row and column")
        return pattern

    @field_validator("channels")
    @classmethod
    def _validate_channels(cls, channels: dict[str, str]) -> dict[str, str]:
        for name, value in channels.items():
            if not re.fullmatch(r"\w[\w .+-]*", name):
                raise ValueError(f"'{name}' is a prefix of feature names, so use letters, digits and _, such as gfp")
            if not value.strip():
                raise ValueError(f"{name} needs a value: the channel's name or 1-based position in the files")
        return channels
