"""The meaning of each part of a path that varies: plate, well, site, channel, z or time."""

import re
from dataclasses import dataclass, field

from medml.io.layouts.channels import is_channel_name, is_nuclear
from medml.io.layouts.parts import TAGS, Part, PartKind, count_combinations

AXES = ("channel", "z", "time")  # the roles of parts that differ between the files of one site
IGNORE = "ignore"  # the role of a part that changes with an axis, in a path without a well
MAX_CHANNEL_COUNT = 8  # unless a word says that they are channels
_MAX_NAMED_CHANNEL_COUNT = 64
_MAX_GROUP_FRACTION = 0.6  # of the files: without wells, an axis must group them by at least two, with few exceptions
_MIN_WELL_COUNT = 6  # beside other varying text, fewer may be a coincidence, as in liver_A12 and lung_B03
_TAGGED_NUMBER = re.compile(rf"(?i)[ _-](?:{TAGS['site']}|{TAGS['z']}|{TAGS['time']})\d+(?![a-z])")
_PLATE_ID = re.compile(r"(?i)p\w{0,4}\d+|plate.*|[a-z]*\d{4,}")


@dataclass
class Interpretation:
    """`roles` has a guess for each part in `unexplained`. A part without a role is constant, or identifies a field."""

    parts: list[Part]
    roles: dict[Part, str] = field(default_factory=dict)
    unexplained: list[Part] = field(default_factory=list)

    def find_part(self, role: str) -> Part | None:
        return next((part for part in self.roles if self.roles[part] == role), None)


def interpret_parts(parts: list[Part], fixed_roles: dict[Part, str] | None = None) -> Interpretation:
    """Assign a role to each part that its text, and the way in which it varies with the others, identifies."""
    fixed_roles = fixed_roles or {}
    if well := Interpretation(parts, fixed_roles).find_part("well"):
        return _interpret_plate(parts, well, fixed_roles)
    wells = [part for part in parts if may_be_well(part) and part not in fixed_roles]
    well = max(wells, key=lambda part: (is_evident_well(part), part.varies, len(part.distinct)), default=None)
    if well and is_evident_well(well):
        result = _interpret_plate(parts, well, fixed_roles)
        has_other_text = any(part.varies and not part.is_directory for part in parts if part is not well)
        if (
            set(result.roles.values()) - {"well", "plate"}
            or result.unexplained
            or well.tag
            or len(well.distinct) >= _MIN_WELL_COUNT
            or not has_other_text
        ):
            return result
    result = interpret_without_wells(parts, fixed_roles)
    # M01 may be a mouse and F01 a field, so such a part is a well only if that explains all others.
    for well in sorted(wells, key=lambda part: -len(part.distinct)):
        if well not in result.roles:
            plate = _interpret_plate(parts, well, fixed_roles)
            guesses = [plate.roles[part] for part in plate.unexplained]
            is_one_field = guesses == ["channel"] and len(plate.roles) == 2 and not well.varies  # x_C03_lamin.tif
            if (is_one_field or not guesses) and set(plate.roles.values()) - {"well", "plate"}:
                return plate
    return result


def is_evident_well(part: Part) -> bool:
    if part.kind != PartKind.WELL or part.tag:
        return part.kind == PartKind.WELL
    if not all(re.fullmatch(r"(?i)[a-z]+\d+|r\d+[_-]?c\d+", value) for value in part.distinct):
        return False
    rows = {value[0].upper() for value in part.distinct}
    return part.varies and (len(rows) > 1 or rows < set("ABR"))


def find_role(part: Part) -> str:
    """Return the role that a varying part's own text suggests, or ""."""
    values = part.distinct
    if part.tag_role == "channel" and len(part.tag_name) == 1:  # C also abbreviates cell, and W week and well
        return "channel" if len(values) <= MAX_CHANNEL_COUNT and min(map(int, values)) <= 1 else ""
    if part.kind == PartKind.TEXT and len(values) <= _MAX_NAMED_CHANNEL_COUNT and all(values):
        are_names = any(map(is_nuclear, values)) or all(map(is_channel_name, values))
        return "channel" if are_names and not any(map(_TAGGED_NUMBER.search, values)) else ""
    return part.tag_role


def may_be_well(part: Part) -> bool:
    if part.kind == PartKind.TAGGED_NUMBER and part.tag in ("C", "F", "P"):
        return all(re.fullmatch(r"0[1-9]|1\d|2[0-4]", value) for value in part.distinct)
    if part.kind != PartKind.WELL or is_evident_well(part):
        return part.kind == PartKind.WELL
    is_padded = all(value[-2:].isdecimal() for value in part.distinct)
    return is_padded or (part.varies and all("A" <= value[0] <= "H" for value in part.distinct))


def _find_axes(parts: list[Part], fixed_roles: dict[Part, str]) -> dict[Part, str]:
    """Choose a part per axis, preferring a nuclear stain's name, then no well's name, then a tag, then the last."""
    axes = dict(fixed_roles)
    for role in AXES:
        candidates = [part for part in reversed(parts) if part not in axes and find_role(part) == role]
        if candidates and role not in axes.values():
            axes[max(candidates, key=_rank_axis)] = role
    return axes


def _rank_axis(part: Part) -> tuple[bool, bool, bool]:
    return any(map(is_nuclear, part.distinct)), not may_be_well(part), bool(part.tag)


def _interpret_plate(parts: list[Part], well: Part, fixed_roles: dict[Part, str]) -> Interpretation:
    """Each further part either follows from those explained so far, like a treatment's name, or needs a role."""
    varying = [part for part in parts if part.varies and part is not well]
    within_wells = [part for part in varying if count_combinations([well, part]) > len(well.distinct)]
    result = Interpretation(parts, {well: "well"} | _find_axes(within_wells, fixed_roles))
    roles, before_well = result.roles, parts[: parts.index(well)]
    sites = [part for part in varying if part.tag_role == "site" and part not in roles]
    roles |= dict.fromkeys(sorted(sites, key=lambda part: len(part.distinct))[:1], "site")
    key = list(roles)
    count = count_combinations(key)
    for part in sorted(
        (part for part in varying if part not in key), key=lambda part: (not part.is_directory, len(part.distinct))
    ):
        is_plate = part.tag_role == "plate"
        if (new_count := count_combinations([*key, part])) == count and not is_plate:
            continue
        key, count = [*key, part], new_count
        if part.tag_role == "site":
            roles[part] = "site"
        elif is_plate or (part in before_well and not find_role(part) and (part.is_directory or _is_plate_id(part))):
            roles[part] = "plate"
        elif part.kind == PartKind.DURATION and "time" not in roles.values():
            roles[part] = "time"
        else:
            roles[part] = _guess_role(part, roles, part in before_well)
            result.unexplained.append(part)
    return result


def _is_plate_id(part: Part) -> bool:
    return all(_PLATE_ID.fullmatch(part.tag + value) for value in part.distinct)


def _guess_role(part: Part, roles: dict[Part, str], precedes_well: bool) -> str:
    if part.kind == PartKind.TIMESTAMP and "time" not in roles.values():
        return "time"
    is_text = not all(map(str.isdecimal, part.distinct))
    if is_text and len(part.distinct) <= MAX_CHANNEL_COUNT and "channel" not in roles.values():
        return "channel"
    return "plate" if precedes_well and is_text else "site"


def interpret_without_wells(parts: list[Part], fixed_roles: dict[Part, str]) -> Interpretation:
    """Keep the axes that group files. The other parts identify the field."""
    varying = [part for part in parts if part.varies]
    axes, file_count = _find_axes(varying, fixed_roles), count_combinations(varying)
    while axes:
        ignored = [part for part in varying if part not in axes and _changes_with_axis(part, axes, varying)]
        key = [part for part in varying if part not in ignored]
        group_counts = {axis: count_combinations(part for part in key if part is not axis) for axis in axes}
        worst = max(axes, key=lambda axis: (axis not in fixed_roles, group_counts[axis]))
        if worst in fixed_roles or group_counts[worst] <= _MAX_GROUP_FRACTION * file_count:
            return Interpretation(parts, axes | dict.fromkeys(ignored, IGNORE))
        del axes[worst]
    return Interpretation(parts)


def _changes_with_axis(part: Part, axes: dict[Part, str], varying: list[Part]) -> bool:
    """Return whether `part` merely repeats an axis, as in DAPI/a_DAPI.tif or a_ch1_UV.tif, or stamps each file."""
    others = [other for other in varying if other is not part]
    if part.kind in (PartKind.GUID, PartKind.TIMESTAMP):
        is_per_file = len(part.distinct) > _MAX_GROUP_FRACTION * len(part.values)
        if is_per_file and count_combinations(others) == count_combinations(varying):
            return True
    for axis, role in axes.items():
        if count_combinations([axis, part]) == len(axis.distinct):
            is_same_role = find_role(part) == role or (role == "time" and part.kind == PartKind.DURATION)
            if is_same_role or part.values == axis.values or len(part.values) >= 2 * len(axis.distinct):
                return True
    return False
