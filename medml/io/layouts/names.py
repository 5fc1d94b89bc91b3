"""Parsing of an image's path into plate, well, site, time, channel and z."""

import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from medml.design.wells import find_well, format_well_name
from medml.errors import MedmlError
from medml.io.layouts.roles import AXES, IGNORE
from medml.io.layouts.vendors import TIME_DIRECTORY, Z_DIRECTORY, Vendor

NO_LAYOUT, BY_PATTERN = "none", "pattern"


class ParsedPath(NamedTuple):
    directory: str = ""  # the part of the path that may name the plate
    plate: str = ""
    well: str = ""
    site: str = ""
    time: str = ""
    channel: str = ""
    z: str = ""
    stem: str = ""  # identifies the field if there is no well
    variant: str = ""  # distinguishes two channels of one name
    rank: int = 0  # negative for a projection or mosaic of other files


class Layout(NamedTuple):
    title: str
    parse: Callable[[str], ParsedPath | None]
    calibration_pattern: re.Pattern[str] | None = None
    inferred_pattern: str = ""  # set if no vendor matches


def parse_vendor_path(vendor: Vendor, get_wells: Callable[[str], dict[int, str]], path: str) -> ParsedPath | None:
    """`get_wells` returns the wells of a directory by their running number."""
    directory, _, file_name = path.rpartition("/")
    if not (match := vendor.pattern.fullmatch(file_name.rpartition(".")[0].removesuffix(".ome"))):
        return None
    if not (parsed_directory := _parse_directory(vendor.directory_pattern, vendor.derived_patterns, directory)):
        return None
    plate_directory, directory_groups, rank = parsed_directory
    groups, stem = match.groupdict("") | directory_groups, ""
    if groups.get("number") and not groups.get("well"):
        number = int(groups["number"])
        groups["well"] = get_wells(directory).get(number, "")
        if not groups["well"]:  # the number does not determine the row and column, so it only distinguishes fields
            groups["site"] = f"{number}.{int(groups['site'])}"
    if groups.get("stem"):
        stem = groups["stem"] if groups.get("well") else f"{directory}/{groups['stem']}".removeprefix("/")
        plate_directory = plate_directory if groups.get("well") else ""
    return _parse_groups(groups, plate_directory, stem, rank)


def read_well_index(vendor: Vendor, root: Path, directory: str) -> dict[int, str]:
    """Return the wells by their running number, from the vendor's index in or above `directory`; {} if it has none."""
    if not vendor.well_index:
        return {}
    glob, pattern = vendor.well_index
    directories = [root / directory, (root / directory).absolute().parent]
    return {
        int(match["number"]): format_well_name(int(match["row"]) - 1, int(match["column"]) - 1)
        for path in (path for directory in directories for path in sorted(directory.glob(glob)))
        for match in pattern.finditer(path.read_text(errors="replace"))
    }


def parse_regex_path(pattern: re.Pattern[str], path: str) -> ParsedPath | None:
    if not (match := pattern.search(path)):
        return None
    groups = match.groupdict("")
    starts = [start for start in map(match.start, groups) if start >= 0] or [match.start()]
    directory, stem = path[: min(starts)].rpartition("/")[0], ""
    if not (groups.get("well") or groups.get("row")):
        # Paths that differ only in channel, z and time share a stem.
        offset = 0
        axes = (group for group in groups if (group in AXES or group.startswith(IGNORE)) and match[group] is not None)
        for start, stop in sorted(map(match.span, axes)):
            stem, offset = stem + path[offset:start], max(offset, stop)
        stem += path[offset:]
        directory, stem = "", directory if groups.get("site") else stem
    if (parsed := _parse_groups(groups, "" if groups.get("plate") else directory, stem)) is None:
        well = groups.get("well") or f"{groups['row']}, {groups['column']}"
        raise MedmlError(f"images.pattern captures '{well}' in {path}, which is not a valid well. Narrow the group.")
    return parsed


def _parse_groups(groups: dict[str, str], directory: str, stem: str = "", rank: int = 0) -> ParsedPath | None:
    """Return None if the groups contain an invalid well."""
    if (well := _parse_well(groups.get("well", ""), groups.get("row", ""), groups.get("column", ""))) is None:
        return None
    site, time, z = _strip_zeros(groups.get("site")), _strip_zeros(groups.get("time")), _strip_zeros(groups.get("z"))
    plate, channel, variant = groups.get("plate", ""), groups.get("channel", ""), groups.get("variant", "")
    return ParsedPath(directory, plate, well, site, time, channel, z, stem, variant, rank)


@lru_cache(maxsize=4096)
def _parse_well(well: str, row: str, column: str) -> str | None:
    text = f"r{row}c{column}" if row.isdecimal() else re.sub(r"(?i)col(umn)?", "", well) or row + column
    if position := find_well(text):
        return format_well_name(*position)
    return None if text else ""


@lru_cache(maxsize=4096)
def _strip_zeros(text: str | None) -> str:
    return (text.lstrip("0") or "0") if text and text.isdecimal() else text or ""


@lru_cache(maxsize=256)
def _parse_directory(
    pattern: re.Pattern[str] | None, derived_patterns: tuple[re.Pattern[str], ...], directory: str
) -> tuple[str, dict[str, str], int] | None:
    """Return the text that may name the plate, the groups in `directory`, and the rank of its files."""
    matches = {"time": TIME_DIRECTORY.search(directory), "z": Z_DIRECTORY.search(directory)}
    groups = {group: match[1] for group, match in matches.items() if match}
    ranks = (
        index - len(derived_patterns) for index, derived in enumerate(derived_patterns) if derived.search(directory)
    )
    rank = next(ranks, 0)
    if not pattern:
        return directory, groups, rank
    if not (match := pattern.search(directory)):
        return None
    return directory[: match.start()], groups | {key: value for key, value in match.groupdict().items() if value}, rank
