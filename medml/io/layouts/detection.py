"""The choice of a layout for a value of `images.pattern`. Under `auto`, it must explain how the paths vary."""

import re
from collections import defaultdict
from functools import cache, partial
from pathlib import Path
from random import Random

from medml.errors import format_truncated_list
from medml.io.layouts.names import (
    BY_PATTERN,
    NO_LAYOUT,
    Layout,
    ParsedPath,
    parse_regex_path,
    parse_vendor_path,
    read_well_index,
)
from medml.io.layouts.parts import split_paths
from medml.io.layouts.pattern_inference import (
    DERIVED_IMAGE,
    AmbiguousLayoutError,
    has_many_unmatched_files,
    infer_pattern,
    interpret_paths,
)
from medml.io.layouts.roles import find_role, is_evident_well
from medml.io.layouts.vendors import VENDORS, Vendor
from medml.io.layouts.zarr_plates import list_zarr_fields

_SAMPLE_SIZE = 2000  # paths from which the vendor is detected
_DERIVED_NAME = re.compile(r"(?i)(.+?)[_ -](?:(?:cp_)?masks?|labels|overlay)\.\w+")
_ZARR_FIELD = re.compile(r"(?i)(?P<store>(?P<plate>.*?)(?:\.ome)?\.zarr)/.*")


def choose_layout(pattern: str, paths: list[str], root: Path = Path()) -> Layout:
    """Return the layout of `paths`, which are relative to `root`. Raise AmbiguousLayoutError if `auto` is in doubt."""
    if pattern == NO_LAYOUT:
        return Layout(NO_LAYOUT, lambda path: ParsedPath(stem=path))
    vendor_name = "opera" if pattern == "operetta" else pattern
    if pattern != "auto" and vendor_name not in VENDORS:
        return Layout(BY_PATTERN, partial(parse_regex_path, re.compile(pattern)))
    if pattern == "auto" and any(".zarr/" in path.lower() for path in paths):
        return Layout("OME-Zarr plate", _parse_zarr_plates(paths, root).get)
    sample = Random(0).sample(paths, _SAMPLE_SIZE) if len(paths) > _SAMPLE_SIZE else paths
    names = [name for name in VENDORS if name.split()[0] == vendor_name]
    names = names or [name for name in VENDORS if VENDORS[name].is_detected]
    matches = {name: _match_vendor(VENDORS[name], sample) for name in names}
    counts = {
        name: len(matches[name]) + sum(_is_calibration(VENDORS[name], path) for path in sample)
        for name in names
        if matches[name]
    }
    name = max(names, key=lambda name: counts.get(name, 0))  # a vendor also explains its calibration images
    vendor = VENDORS[name]
    if pattern == "auto":
        if not matches[name] or _hides_axis(list(matches[name].values()), paths):
            inferred = infer_pattern(paths) if paths else ""
            layout = choose_layout(inferred, paths) if inferred else Layout(NO_LAYOUT, _parse_originals(paths).get)
            return layout._replace(calibration_pattern=DERIVED_IMAGE, inferred_pattern=inferred)
        _reject_unmatched_files(name, matches[name], sample)
    get_wells = cache(partial(read_well_index, vendor, root))
    return Layout(vendor.title, partial(parse_vendor_path, vendor, get_wells), vendor.calibration_pattern)


def _parse_originals(paths: list[str]) -> dict[str, ParsedPath]:
    """Make each image a field, except a mask or overlay beside its original, as a_mask.png is beside a.tif."""
    stems = {path.rpartition(".")[0] for path in paths}
    matches = {path: _DERIVED_NAME.fullmatch(path) for path in paths}
    return {path: ParsedPath(stem=path) for path, match in matches.items() if not (match and match[1] in stems)}


def _match_vendor(vendor: Vendor, paths: list[str]) -> dict[str, ParsedPath]:
    """Return the matching paths; none if they may match by chance, as sample_B12.tif matches ImageXpress."""
    paths = [path for path in paths if not _is_calibration(vendor, path)]
    matches = {path: parsed for path in paths if (parsed := parse_vendor_path(vendor, lambda _: {}, path))}
    channels = {
        (parsed.stem, parsed.variant, parsed.channel) for parsed in matches.values() if parsed.stem and parsed.variant
    }
    if len(channels) > len({channel[:2] for channel in channels}):  # MetaMorph's channel name has absorbed another part
        return {}
    if any(parsed.site or parsed.channel or parsed.time or parsed.z for parsed in matches.values()):
        return matches if 5 * len(matches) >= len(paths) else {}
    plates = {(parsed.directory, parsed.plate) for parsed in matches.values()}
    is_plausible = all(parsed.well[:1] <= "P" for parsed in matches.values())
    is_plausible = is_plausible and (len(plates) < len(matches) or len(paths) == 1)
    return matches if is_plausible and 2 * len(matches) >= len(paths) else {}


def _is_calibration(vendor: Vendor, path: str) -> bool:
    return bool(vendor.calibration_pattern and vendor.calibration_pattern.search(path))


def _hides_axis(matches: list[ParsedPath], paths: list[str]) -> bool:
    """Return whether the text that a vendor leaves free has a role of its own, as in DAPI_B02.tif and GFP_B02.tif."""
    texts = sorted({f"{parsed.directory}/{parsed.plate}{parsed.stem}.tif" for parsed in matches})
    roles = set()
    for part in split_paths(texts):
        if part.varies and part.tag not in ("C", "F", "S", "T", "W"):  # plates are often called S1 or T1
            roles.add("well" if is_evident_well(part) else find_role(part))
    roles = {role for role in roles - {"", "plate"} if len({getattr(parsed, role) for parsed in matches}) == 1}
    return bool(roles and roles & set(interpret_paths(paths)[1].roles.values()))


def _reject_unmatched_files(name: str, matches: dict[str, ParsedPath], sample: list[str]) -> None:
    """Raise if many images would be ignored that have the vendor's suffixes and wells, or a third with its suffixes."""
    vendor, suffixes = VENDORS[name], tuple({path[path.rfind(".") :] for path in matches})
    unmatched = [path for path in sample if path not in matches and path.endswith(suffixes)]
    unmatched = [path for path in unmatched if not (_is_calibration(vendor, path) or DERIVED_IMAGE.search(path))]
    wells = {parsed.well for parsed in matches.values()}
    in_wells = [path for path in unmatched if wells.intersection(re.findall(r"[A-Z]\d\d", path.rpartition("/")[2]))]
    if has_many_unmatched_files(len(in_wells), len(sample)) or len(unmatched) > max(2, len(matches) / 2):
        patterns = {"to ignore them": name.split()[0], "if each file is a field of its own": NO_LAYOUT}
        problem = f"Images like {next(iter(matches))} follow {vendor.title}, but many others do not: "
        raise AmbiguousLayoutError(f"{problem}{format_truncated_list(unmatched, 2)}.", patterns)


def _parse_zarr_plates(paths: list[str], root: Path) -> dict[str, ParsedPath]:
    plates = {match["store"]: match["plate"] for path in paths if (match := _ZARR_FIELD.fullmatch(path))}
    parsed, acquisitions = {}, defaultdict(set)
    for store, plate in plates.items():
        for path, field in list_zarr_fields(root / store).items():
            site = path.rpartition("/")[2]
            parsed[f"{store}/{path}"] = ParsedPath(plate, well=field.well, site=site)
            acquisitions[field.acquisition].add(site)
    if acquisitions.keys() - {""}:
        prefix = r"\.zarr/(?P<row>\w+)/(?P<column>\d+)/"
        patterns = {
            f"to use acquisition {name} alone": f"{prefix}(?P<site>{'|'.join(sorted(sites))})$"
            for name, sites in acquisitions.items()
            if name
        }
        if all(len(sites) == 1 for sites in acquisitions.values()):
            patterns["if the acquisitions are time points"] = rf"{prefix}(?P<time>\w+)$"
        patterns["if they show different sites"] = rf"{prefix}(?P<site>\w+)$"
        problem = f"The wells of {format_truncated_list(plates, 2)} have several acquisitions, such as staining rounds."
        raise AmbiguousLayoutError(problem, patterns)
    return parsed
