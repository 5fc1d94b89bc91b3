"""Plate names. Each depends only on the plate's own paths, unless two plates would have the same name."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from medml.errors import format_truncated_list
from medml.io.layouts.channels import STAINS
from medml.io.layouts.names import ParsedPath
from medml.io.layouts.vendors import HARMONY_DIRECTORY

_SUBDIRECTORY = re.compile(rf"(?i)images?|data|raw|tiffs?|tifs?|(?:timepoint|zstep|w|ch|channel)_?\d+|{STAINS}")
_WELL_DIRECTORY = re.compile(r"(?i)(?:well[ _-]?)?(?:([A-Z]{1,2})[ _-]*(\d{1,3})|r\d\dc\d\d)")

type _Key = tuple[str, str]  # a directory, and the plate id in the names of its files


def assign_plate_names(paths: Iterable[ParsedPath], root: Path, prefer_id: bool) -> tuple[dict[_Key, str], list[str]]:
    """Return the plate name of each (directory, plate id), and a warning for each name collision."""
    wells: dict[_Key, set[str]] = defaultdict(set)
    for parsed in paths:
        wells[parsed.directory, parsed.plate].add(parsed.well)
    plates = {key: (_find_plate_directory(key[0], wells[key]), key[1]) for key in wells}
    id_counts = Counter(directory for directory, _ in set(plates.values()))
    root = root.absolute()
    root_name = _extract_barcode(root.parent.name if HARMONY_DIRECTORY.fullmatch(root.parent.name) else root.name)

    by_short_name = defaultdict(list)
    for directory, plate_id in sorted(set(plates.values())):
        name = _extract_barcode(directory.rpartition("/")[2])
        contains_id = re.search(rf"(?<![^\W_]){re.escape(plate_id)}(?![^\W_])", name)
        use_id = plate_id and (prefer_id or not directory or contains_id or id_counts[directory] > 1)
        by_short_name[plate_id if use_id else name or root_name or "plate"].append((directory, plate_id))

    names, warnings = {}, []
    for short_name, group in by_short_name.items():
        for directory, plate_id in group:
            full_name = "/".join(filter(None, [directory, plate_id if id_counts[directory] > 1 else ""]))
            names[directory, plate_id] = short_name if len(group) == 1 else full_name or short_name
        if len(group) > 1:
            renamed = format_truncated_list(names[plate] for plate in group)
            warnings.append(f"Several plates are called {short_name}, so they are named by their paths: {renamed}.")
    return {key: names[plate] for key, plate in plates.items()}, warnings


def _find_plate_directory(directory: str, wells: set[str]) -> str:
    """Strip the trailing components that subdivide a plate by time, z, channel or well."""
    parent, _, name = directory.rpartition("/")
    match = _WELL_DIRECTORY.fullmatch(name)
    is_well = match and (not match[1] or wells == {f"{match[1].upper()}{int(match[2]):02}"})
    return _find_plate_directory(parent, wells) if is_well or _SUBDIRECTORY.fullmatch(name) else directory


def _extract_barcode(directory_name: str) -> str:
    return match[1] if (match := HARMONY_DIRECTORY.fullmatch(directory_name)) else directory_name
