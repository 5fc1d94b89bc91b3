"""Iteration over the fields of a source: one per site and time point in its files."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import PurePosixPath

import numpy as np

from medml.config.images import Images
from medml.io.images.pixels import StackView, open_scenes, read_channels
from medml.io.images.stack import Stack, UnreadableImageError
from medml.schema.fields import Source


@dataclass
class Field:
    """The identity and the pixels of one site at one time point."""

    image: str
    plate: str
    well: str
    site: str
    time: str
    channels: dict[str, np.ndarray] = field(default_factory=dict)  # nuclear first; raw intensities
    name_suffix: str = ""  # such as "_s2_t3", if the file contains several fields
    error_message: str = ""  # why `channels` is empty; see `read_fields`
    movie: str = ""
    interval: float | None = None
    pixel_size: float | None = None


def read_fields(
    settings: Images, source: Source, projection: str | None = "max", keep_going: bool = False
) -> Iterator[Field]:
    """Read the fields of a source one at a time, so that a time-lapse is never in memory as a whole.

    Parameters
    ----------
    settings : Images
        The `images` section of the config.
    source : Source
        An item of `scan_images(settings).sources`.
    projection : {"max", "mean", None}
        How z planes are combined. With None, no pixels are read, and the fields have no channels.
    keep_going : bool
        Yield a field whose pixels are unreadable with its error message and no channels, and continue with the next.

    Yields
    ------
    Field
        In order of site, then time. Each channel has shape (row_count, column_count).

    Raises
    ------
    UnreadableImageError
        A file is missing from the source, corrupt or inconsistent with the others.
    InputUnavailableError
        A file has vanished since it was listed, or its file system has failed; regardless of `keep_going`.
    """
    if missing := source.missing:
        raise UnreadableImageError(f"missing file for {' and '.join(missing)}" if source.image else "missing field")
    with ExitStack() as exit_stack:
        # Only the first file of each channel stays open; opening every z plane could exhaust the file descriptors.
        scenes = {channel: open_scenes(settings, names[0], exit_stack) for channel, names in source.files.items()}
        stacks = next(iter(scenes.values()))
        sites = _list_sites(stacks)
        if any(_list_sites(others) != sites for others in scenes.values()):
            raise UnreadableImageError(f"the channels of {source.image} differ in their number of sites or time points")
        for site_number, (scene, site, frame_count) in enumerate(sites, 1):
            for time in range(frame_count):
                position = (str(site_number) if len(sites) > 1 else "", str(time + 1) if frame_count > 1 else "")
                result = _create_field(source, stacks[scene], *position)
                result.pixel_size = settings.pixel_size or stacks[scene].pixel_size
                if projection:
                    views = {
                        channel: StackView(settings, names, scene, scenes[channel][scene], site, time, projection)
                        for channel, names in source.files.items()
                    }
                    try:
                        result.channels = read_channels(views)
                    except UnreadableImageError as error:
                        if not keep_going:
                            raise
                        result.error_message = str(error)
                yield result


def _list_sites(stacks: list[Stack]) -> list[tuple[int, int, int]]:
    """Return the scene index, the index within the scene and the frame count of each site."""
    return [
        (scene, site, stack.sizes.get("time", 1))
        for scene, stack in enumerate(stacks)
        for site in range(stack.sizes.get("site", 1))
    ]


def _create_field(source: Source, stack: Stack, site: str, time: str) -> Field:
    """Combine the identity from the file name with the well, `site` and `time` from inside the file."""
    is_plate = (
        stack.well and site and not (source.well or stack.first_file)
    )  # the scenes of the file record their wells
    plate = str(PurePosixPath(source.image).with_suffix("")) if is_plate else source.plate
    name_suffix = (f"_s{site}" if site else "") + (f"_t{time}" if time else "")
    movie = source.movie or source.image
    if stack.frames and not source.time:  # the movie continues across files
        time, movie = str(stack.frames[int(time or 1) - 1] + 1), str(PurePosixPath(movie).parent / stack.first_file)
    movie = movie + (f"/{site}" if site else "") if source.movie or time else ""
    site, time = (".".join(filter(None, pair)) for pair in [(source.site, site), (source.time, time)])
    well = source.well or stack.well
    return Field(source.image, plate, well, site, time, name_suffix=name_suffix, movie=movie, interval=stack.interval)
