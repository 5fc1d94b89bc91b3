"""Grouping of listed images into fields, with the ignored and missing files."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from posixpath import splitext

from medml.config.images import Images
from medml.errors import MedmlError, format_truncated_list
from medml.io.layouts.channels import UnnamedChannelsError, choose_channels, is_nuclear
from medml.io.layouts.detection import choose_layout
from medml.io.layouts.listing import IgnoredPaths, IgnoreReason, get_image_format, get_image_root, list_images
from medml.io.layouts.names import Layout, ParsedPath
from medml.io.layouts.plates import assign_plate_names
from medml.schema.fields import Source

IN_FILE = ""  # the key of Source.files if one file contains all channels

type _FieldKey = tuple[str, str, str, str, str]  # plate, well, stem, site, time
type _Plane = tuple[str, str, int]  # z, path and rank
type _Fields = dict[_FieldKey, dict[str, list[_Plane]]]  # by channel value


@dataclass
class Inventory:
    """The result of `scan_images`."""

    sources: list[Source]
    channels: list[str]  # nuclear first; empty if only the files' metadata names them
    layout: str
    ignored: dict[str, list[str]]  # relative paths by `IgnoreReason` value
    warnings: list[str]  # the caller emits them


def scan_images(settings: Images, output_directory: Path | None = None) -> Inventory:
    """Group the files under `settings.path` into fields, from their paths alone.

    Parameters
    ----------
    settings : Images
        The `images` section of the config. The directory `settings.masks` is excluded.
    output_directory : Path, optional
        The output directory of the run. What medml writes there does not change the result.

    Returns
    -------
    Inventory
        Its sources are in natural order of plate, well, site and time.
    """
    mask_directories = list(settings.mask_directories.values())
    paths, ignored, dangling_links = list_images(settings.path, mask_directories, output_directory)
    if not paths:
        counts = [f"{len(names):,} {reason} ({format_truncated_list(names, 2)})" for reason, names in ignored.items()]
        raise MedmlError(f"images.path: {settings.path} holds no images. Ignored: {'; '.join(counts) or 'nothing'}.")
    layout = choose_layout(settings.pattern, paths, get_image_root(settings.path))
    if not (parsed_paths := _parse_paths(layout, paths, ignored)):
        examples = format_truncated_list(paths, 3)
        raise MedmlError(f"images.pattern '{settings.pattern}' fits none of the images, such as {examples}.")

    prefer_id = settings.plate_from == "file_name"
    plates, warnings = assign_plate_names(parsed_paths.values(), get_image_root(settings.path), prefer_id)
    is_time_lapse = len({parsed.time for parsed in parsed_paths.values()} - {""}) > 1
    fields: _Fields = defaultdict(lambda: defaultdict(list))
    ambiguous_channels = _find_ambiguous_channels(parsed_paths.values())
    for path, parsed in parsed_paths.items():
        plate, time = plates[parsed.directory, parsed.plate], parsed.time if is_time_lapse else ""
        channel = f"{parsed.channel} {parsed.variant}" if parsed.channel in ambiguous_channels else parsed.channel
        fields[plate, parsed.well, parsed.stem, parsed.site, time][channel].append((parsed.z, path, parsed.rank))

    try:
        channels = _select_channels(settings, fields)
    except UnnamedChannelsError as error:
        if layout.inferred_pattern:
            error.args = (f"{error} {_describe_inference(layout)} If they are not channels, set it, or to none.",)
        raise
    for planes in fields.values():
        for value in planes.keys() - channels.values():
            reason = IgnoreReason.UNUSED_CHANNEL if value else IgnoreReason.UNMATCHED_NAME
            ignored[reason] += [path for _, path, _ in planes[value]]
    fields = {key: planes for key, planes in fields.items() if IN_FILE in channels or planes.keys() != {IN_FILE}}
    sources = []
    for key in sorted([*fields, *_find_missing_fields(fields)], key=lambda key: tuple(map(_get_natural_sort_key, key))):
        files = {name: _sort_planes(fields.get(key, {}).get(value, []), ignored) for name, value in channels.items()}
        image = next((stack[0] for stack in files.values() if stack), "")
        # Recording a dangling symlink as missing lets the reader treat any other vanished file as a transient failure.
        if dangling_links:
            files = {name: stack if dangling_links.isdisjoint(stack) else [] for name, stack in files.items()}
        plate, well, stem, site, time = key
        movie = ("/".join(filter(None, [plate, well, stem, site])) or "movie") if time else ""
        sources.append(Source(image, plate, well, site, time, files, movie))
    if settings.pattern == "auto":
        warnings += _generate_layout_warnings(layout, ignored.get(IgnoreReason.UNMATCHED_NAME, []))
    warnings += _generate_source_warnings(sources)
    names = list(settings.channels if IN_FILE in channels else channels)
    return Inventory(sources, names, layout.title, {reason.value: ignored[reason] for reason in ignored}, warnings)


def _parse_paths(layout: Layout, paths: list[str], ignored: IgnoredPaths) -> dict[str, ParsedPath]:
    parsed_paths = {}
    for path in paths:
        if parsed := layout.parse(path):
            parsed_paths[path] = parsed
        else:
            is_calibration = layout.calibration_pattern and layout.calibration_pattern.search(path)
            ignored[IgnoreReason.CALIBRATION if is_calibration else IgnoreReason.UNMATCHED_NAME].append(path)
    return parsed_paths


def _find_ambiguous_channels(paths: Collection[ParsedPath]) -> set[str]:
    """Return the channel values of which some field has several variants, such as Yokogawa's actions."""
    counts = Counter(channel for channel, _ in {(parsed.channel, parsed.variant) for parsed in paths})
    candidates = {channel for channel, count in counts.items() if count > 1}
    variants = {parsed._replace(z="") for parsed in paths if parsed.channel in candidates}
    counts_by_field = Counter(parsed._replace(variant="") for parsed in variants)
    return {parsed.channel for parsed, count in counts_by_field.items() if count > 1}


def _select_channels(settings: Images, fields: _Fields) -> dict[str, str]:
    """Map each channel name to its value in the file names."""
    counts = Counter(value for planes in fields.values() for value in planes)
    if counts.pop(IN_FILE, 0) > counts.total():
        return {IN_FILE: IN_FILE}
    values = sorted(counts, key=_get_natural_sort_key)
    if not settings.channels and (nuclear_counts := [counts[value] for value in values if is_nuclear(value)]):
        # A channel that few fields have is dropped; otherwise all other fields would be incomplete.
        values = [value for value in values if 4 * counts[value] > max(nuclear_counts)]
    indices = choose_channels(settings.channels, values, str(settings.path), allow_index=False)
    return {name: values[index] for name, index in indices.items()}


def _sort_planes(planes: list[_Plane], ignored: IgnoredPaths) -> list[str]:
    """Return the paths in z order, without projections and without copies in other formats."""
    if len(planes) <= 1:
        return [path for _, path, _ in planes]
    by_z: dict[str, str] = {}
    max_rank = max(rank for _, _, rank in planes)
    for z, path, rank in sorted(planes, key=lambda plane: get_image_format(plane[1]) == "raster"):
        if rank < max_rank:
            ignored[IgnoreReason.PROJECTION].append(path)
            continue
        first = by_z.setdefault(z, path)
        if first != path and splitext(first)[0] == splitext(path)[0]:
            ignored[IgnoreReason.DUPLICATE].append(path)
        elif first != path:
            raise MedmlError(
                f"{first} and {path} are the same plate, well, site, channel, z and time. Remove one, or set an "
                "images.pattern whose groups distinguish them."
            )
    if "" in by_z and len(by_z) > 1:
        ignored[IgnoreReason.PROJECTION].append(by_z.pop(""))
    return [by_z[z] for z in sorted(by_z, key=_get_natural_sort_key)]


def _find_missing_fields(fields: _Fields) -> Iterator[_FieldKey]:
    """For each well with fewer fields than another, yield the (site, time) pairs it lacks and half the wells have."""
    plates: dict[str, dict[str, set[tuple[str, str]]]] = defaultdict(lambda: defaultdict(set))
    for plate, well, _, site, time in fields:
        if well:
            plates[plate][well].add((site, time))
    for plate, wells in plates.items():
        counts = Counter(pair for pairs in wells.values() for pair in pairs)
        expected = {pair for pair, count in counts.items() if 2 * count >= len(wells)}
        max_field_count = max(map(len, wells.values()))
        for well, pairs in wells.items():
            yield from ((plate, well, "", *pair) for pair in expected - pairs if len(pairs) < max_field_count)


def _describe_inference(layout: Layout) -> str:
    return f"The names follow no vendor, and were read as if images.pattern were '{layout.inferred_pattern}'."


def _generate_layout_warnings(layout: Layout, unmatched_paths: list[str]) -> Iterator[str]:
    if layout.inferred_pattern:
        yield _describe_inference(layout)
    if examples := format_truncated_list(unmatched_paths, 3):
        yield f"Images that are named unlike the others were ignored ({len(unmatched_paths):,}): {examples}."


def _generate_source_warnings(sources: list[Source]) -> Iterator[str]:
    stacks = [(source.plate, channel, paths) for source in sources for channel, paths in source.files.items() if paths]
    depths = sorted({(plate, channel, len(paths)) for plate, channel, paths in stacks})
    max_depths = {(plate, channel): depth for plate, channel, depth in depths}
    short_stacks = [paths[0] for plate, channel, paths in stacks if len(paths) < max_depths[plate, channel]]
    if examples := format_truncated_list(short_stacks, 3):
        yield f"Some stacks have fewer z planes than others of their plate: {examples}."
    stems = Counter(splitext(source.image)[0] for source in sources if source.image)
    if examples := format_truncated_list((stem for stem, count in stems.items() if count > 1), 3):
        yield f"Some images differ only in their suffix, so they count twice and share a mask's name: {examples}."


@lru_cache(maxsize=4096)
def _get_natural_sort_key(text: str) -> tuple[tuple[int, str], ...]:
    """Return a key that sorts s2 before s10, and row Z before row AA."""
    if re.fullmatch(r"A[A-Z]\d\d", text):
        text = "Z" + text
    return tuple((len(token) if index % 2 else 0, token) for index, token in enumerate(re.split(r"(\d+)", text)))
