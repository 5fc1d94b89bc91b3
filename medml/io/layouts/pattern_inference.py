"""Inference of an `images.pattern` for paths that follow no vendor's convention, such as plate1/Well-A03/DAPI.png."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from operator import eq, ne

from medml.errors import MedmlError, format_truncated_list
from medml.io.layouts.parts import Part, split_paths
from medml.io.layouts.pattern_format import format_pattern, quote_pattern
from medml.io.layouts.roles import (
    AXES,
    IGNORE,
    MAX_CHANNEL_COUNT,
    Interpretation,
    interpret_parts,
    interpret_without_wells,
    may_be_well,
)

_DERIVED_WORDS = "overlays?|merged?|composite|montage|stitched|masks?|labels"
DERIVED_IMAGE = re.compile(rf"(?i)(?<![a-z])(?:{_DERIVED_WORDS})(?![a-z])")
_MAX_VERSION_COUNT = 3  # such as raw and corrected
_MAX_CHOICE_COUNT = 3  # parts whose roles the proposed patterns vary
_MAX_ALTERNATIVE_COUNT = 24
_MIN_MAJORITY_FRACTION = 0.6
_WITHOUT_WORDS = dict.fromkeys(code for code in range(128) if chr(code).isalnum())
_ROLE_NAMES = {
    "plate": "plates",
    "well": "wells",
    "site": "sites",
    "channel": "channels",
    "z": "z planes",
    "time": "time points",
}


class AmbiguousLayoutError(MedmlError):
    """The paths have several plausible readings. `patterns` maps the condition of each to its `images.pattern`."""

    def __init__(self, problem: str, patterns: dict[str, str]) -> None:
        choices = "".join(f"\n  {condition}:\n    {quote_pattern(pattern)}" for condition, pattern in patterns.items())
        super().__init__(f"{problem} Set images.pattern:{choices}")
        self.pattern = next(iter(patterns.values()))


def infer_pattern(paths: list[str]) -> str:
    """Return the pattern that explains how `paths` vary, or "" if they seem to be unrelated images.

    Raises
    ------
    AmbiguousLayoutError
        The paths have wells and a part of unknown meaning, or many of them do not fit the pattern of the others.
    """
    regular_paths, interpretation = interpret_paths(paths)
    if interpretation.unexplained:
        part = interpretation.unexplained[-1]
        values = _format_part(part)
        problem = (
            f"Names like {regular_paths[0]} have a part ({values}) that varies within a well, for no evident reason."
        )
        choices = {part: _list_roles(interpretation, part)}
        raise AmbiguousLayoutError(problem, dict(_list_patterns(interpretation, choices, regular_paths, paths)))
    others = _list_others(paths, regular_paths)
    pattern = format_pattern(interpretation, regular_paths, others)
    if interpretation.roles and not pattern:
        pattern = format_pattern(interpret_without_wells(interpretation.parts, {}), regular_paths, others)
        problem = f"Names like {regular_paths[0]} give the plate or the site in several parts, which no group can join."
        patterns = {"to read them without wells": pattern or "none"}
        plates = [part for part, role in interpretation.roles.items() if role == "plate" and not part.tag_role]
        if choices := {part: _list_roles(interpretation, part) for part in plates[:_MAX_CHOICE_COUNT]}:
            patterns |= dict(_list_patterns(interpretation, choices, regular_paths, paths))
        raise AmbiguousLayoutError(problem, patterns)
    unmatched = [path for path in others if not DERIVED_IMAGE.search(path)]
    if pattern and has_many_unmatched_files(len(unmatched), len(paths)):
        raise AmbiguousLayoutError(
            f"{len(unmatched):,} of {len(paths):,} images ({format_truncated_list(unmatched, 2)}) are named unlike the "
            f"others, such as {regular_paths[0]}.",
            {"to ignore them": pattern, "if each file is a field of its own": "none"},
        )
    return pattern


def has_many_unmatched_files(unmatched_count: int, file_count: int) -> bool:
    """Return whether too many files would be ignored: over a tenth, or in a small study two or a quarter."""
    return unmatched_count > max(file_count / 10, min(2, file_count / 4))


def interpret_paths(paths: list[str]) -> tuple[list[str], Interpretation]:
    """Interpret all paths, or only those with the commonest separators if that identifies more roles."""
    if re.search(_DERIVED_WORDS, "/".join(paths).lower()):  # much faster than the search in each path
        originals = [path for path in paths if not DERIVED_IMAGE.search(path)]
        paths = originals if 2 * len(originals) >= len(paths) else paths
    shapes = [path.translate(_WITHOUT_WORDS) for path in paths]
    ((commonest, count),) = Counter(shapes).most_common(1)
    candidates = [paths]
    if _MIN_MAJORITY_FRACTION * len(paths) <= count < len(paths):
        candidates.append([path for path, shape in zip(paths, shapes, strict=True) if shape == commonest])
    results = [(candidate, interpret_parts(split_paths(candidate))) for candidate in candidates]
    return max(results, key=lambda result: _count_roles(result[1]))


def propose_patterns(paths: list[str], roles: dict[tuple[str, str], list[str]]) -> dict[str, str]:
    """Return a pattern for each choice among `roles`: the possible roles of the part that tells two paths apart."""
    regular_paths, interpretation = interpret_paths(paths)
    if not set(regular_paths).issuperset(chain(*roles)):
        regular_paths, interpretation = paths, interpret_parts(split_paths(paths))
    if len(grouped_paths := _list_grouped_paths(interpretation.parts, regular_paths, *roles)) < len(regular_paths):
        regular_paths, interpretation = grouped_paths, interpret_parts(split_paths(grouped_paths))
    choices: dict[Part, list[str]] = {}
    for pair, possible_roles in roles.items():
        first, second = map(regular_paths.index, pair)
        if differing := [part for part in interpretation.parts if part.values[first] != part.values[second]]:
            choices.setdefault(min(differing, key=lambda part: len(part.distinct)), possible_roles)
    if not choices:  # only their suffixes differ
        return {"if each file is a field of its own": "none"}
    if (channel := interpretation.find_part("channel")) and may_be_well(channel):
        choices.setdefault(channel, ["channel", "well"])
    return dict(_list_patterns(interpretation, choices, regular_paths, paths))


def _list_grouped_paths(parts: list[Part], paths: list[str], *pairs: tuple[str, str]) -> list[str]:
    """Drop b_rna.tif beside the pair a_dna.tif and a_actin.tif: no file differs from another by the word rna alone."""
    first, second = map(paths.index, pairs[0])
    shared, differing = (
        list(zip(*(part.values for part in parts if compare(part.values[first], part.values[second])), strict=True))
        for compare in (eq, ne)
    )
    counts = Counter(shared)
    values = {value for value, key in zip(differing, shared, strict=False) if counts[key] > 1}
    paired = set(chain(*pairs))
    return [path for path, value in zip(paths, differing, strict=False) if value in values or path in paired] or paths


def _list_roles(interpretation: Interpretation, part: Part) -> list[str]:
    """Return the possible roles of an uncertain part, the guessed one first."""
    return list(dict.fromkeys([interpretation.roles[part], "site", *AXES, "plate"]))


def _list_alternatives(
    interpretation: Interpretation, choices: dict[Part, list[str]], fixed_roles: dict[Part, str]
) -> Iterator[tuple[dict[Part, str], Interpretation]]:
    """Yield each assignment of roles to the parts in `choices` and those then unexplained, with its interpretation."""
    if not choices:
        well = interpretation.find_part("well")
        result = interpret_parts(interpretation.parts, ({well: "well"} if well else {}) | fixed_roles)
        if result.unexplained and len(fixed_roles) < _MAX_CHOICE_COUNT:
            part = result.unexplained[-1]
            yield from _list_alternatives(result, {part: _list_roles(result, part)}, fixed_roles)
        else:
            yield fixed_roles, result
        return
    (part, roles), *remaining = choices.items()
    uncertain = {*choices, *interpretation.unexplained}
    uncertain |= {other for other, role in interpretation.roles.items() if role != "well" and may_be_well(other)}
    excluded_roles = {role for other, role in interpretation.roles.items() if other not in uncertain}
    excluded_roles |= set(fixed_roles.values())
    excluded_roles |= {"channel"} if len(part.distinct) > 2 * MAX_CHANNEL_COUNT else set()
    excluded_roles |= set() if may_be_well(part) else {"well"}
    excluded_roles |= set() if all(map(str.isdecimal, part.distinct)) else {"z"}
    for role in roles:
        if role in ("plate", "site") or role not in excluded_roles:
            yield from _list_alternatives(interpretation, dict(remaining), fixed_roles | {part: role})


def _list_patterns(
    interpretation: Interpretation, choices: dict[Part, list[str]], regular_paths: list[str], paths: list[str]
) -> Iterator[tuple[str, str]]:
    """Yield the condition and pattern for each alternative, and then for one value of the first part, and no layout."""
    others = _list_others(paths, regular_paths)
    for assignment, alternative in islice(_list_alternatives(interpretation, choices, {}), _MAX_ALTERNATIVE_COUNT):
        if pattern := format_pattern(alternative, regular_paths, others):
            clauses = (f"{_format_part(part)} are {_ROLE_NAMES[role]}" for part, role in assignment.items())
            yield f"if {' and '.join(clauses)}", pattern
    part, roles = next(iter(choices.items()))
    is_text = not all(map(str.isdecimal, part.distinct))
    if len(part.distinct) <= _MAX_VERSION_COUNT and is_text:
        for value in part.distinct:
            selected = [path for path, other in zip(regular_paths, part.values, strict=True) if other == value]
            if pattern := format_pattern(
                interpret_parts(split_paths(selected)), selected, _list_others(paths, selected)
            ):
                yield f"to use only '{value}'", pattern
    if interpretation.find_part("well") and "site" in roles:
        without_wells = interpret_without_wells(interpretation.parts, {})
        yield "if the names have no wells", format_pattern(without_wells, regular_paths, others) or "none"
    yield "if each file is a field of its own", "none"


def _format_part(part: Part) -> str:
    return format_truncated_list((part.tag + value for value in part.distinct), 3)


def _list_others(paths: list[str], regular_paths: list[str]) -> list[str]:
    return sorted(set(paths).difference(regular_paths)) if len(regular_paths) < len(paths) else []


def _count_roles(interpretation: Interpretation) -> int:
    explained = {role for part, role in interpretation.roles.items() if part not in interpretation.unexplained}
    return len(explained - {IGNORE})
