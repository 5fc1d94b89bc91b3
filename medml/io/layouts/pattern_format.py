"""The value of `images.pattern` that reproduces an interpretation of paths."""

import re
from itertools import count

from medml.io.layouts.parts import Part, PartKind
from medml.io.layouts.roles import IGNORE, Interpretation

_SAMPLE_SIZE = 500  # paths on which a pattern is verified


def format_pattern(interpretation: Interpretation, paths: list[str], excluded_paths: list[str]) -> str:
    """Return the shortest pattern that captures each role in `paths`, and matches none of `excluded_paths`.

    Return "" if there is no role, or if no pattern can capture the roles.
    """
    parts, spans = interpretation.parts, _find_spans(interpretation)
    if not spans:
        return ""
    pieces = [_escape(part.tag) + _format_values(part, interpretation.roles.get(part, "")) for part in parts]
    rows = range(0, len(paths), len(paths) // _SAMPLE_SIZE + 1)
    expected = {}
    for group, (first, last) in spans.items():
        is_tag_captured = first < last or group == "plate" or (group == "well" and parts[first].kind != PartKind.WELL)
        tag = "" if is_tag_captured else parts[first].tag
        pieces[first] = f"{_escape(tag)}(?P<{group}>{pieces[first].removeprefix(_escape(tag))}"
        pieces[last] += ")"
        texts = ("".join(part.tag + part.values[row] for part in parts[first : last + 1]) for row in rows)
        expected[group] = [text.removeprefix(tag) for text in texts]
    start, stop = min(spans.values())[0], max(spans.values())[1] + 1
    start, stop = (
        start - (start > 0 and not parts[start - 1].varies),
        stop + (not parts[stop].varies),
    )  # their delimiters
    complete = "^" + "".join(pieces) + r"(?:ome\.)?\w+$"
    for pattern in ("".join(pieces[start:stop]).removeprefix("/"), complete):
        search = re.compile(pattern).search
        matches = [search(paths[row]) for row in rows]
        captured = {group: [match and match[group] for match in matches] for group in spans}
        if captured == expected and not any(map(search, excluded_paths)):
            return pattern
    return complete


def quote_pattern(pattern: str) -> str:
    """Return the line of YAML that sets `pattern`."""
    return f"pattern: '{pattern.replace("'", "''")}'"


def _find_spans(interpretation: Interpretation) -> dict[str, tuple[int, int]]:
    """Return the indices of each group's first and last part. Return {} if another role interrupts a role's parts."""
    spans: dict[str, tuple[int, int]] = {}
    previous_role = group = ""
    parts, roles = interpretation.parts, interpretation.roles
    # The directory before a pattern's first group names the plate, and needs no group.
    first = min((parts.index(part) for part in roles if roles[part] != "plate"), default=0)
    last_slash = max((index for index in range(first) if "/" in parts[index].values[0]), default=-1)
    if all(parts.index(part) <= last_slash for part in roles if roles[part] == "plate"):
        roles = {part: role for part, role in roles.items() if role != "plate"}
    for index, part in enumerate(parts):
        if not (role := roles.get(part)):
            continue
        if role == IGNORE:
            group = next(name for number in count(1) if (name := f"{IGNORE}{number}") not in spans)
        elif role != previous_role and (group := role) in spans:
            return {}
        spans[group] = spans.get(group, (index, index))[0], index
        previous_role = role
    return spans


def _format_values(part: Part, role: str) -> str:
    values = part.distinct
    if part.kind == PartKind.WELL and len(shapes := {_format_shape(value) for value in values}) == 1:
        return shapes.pop()
    if not part.varies and not role:
        return _escape(values[0])
    if all(map(str.isdecimal, values)):
        return r"\d+"
    if role == "channel":
        return "|".join(map(_escape, sorted(values, key=lambda value: (-len(value), value))))
    characters = set("".join(values))
    excluded = "".join(separator for separator in "/_ .-" if separator not in characters)
    return (f"[^{excluded}]" if excluded else ".") + ("+" if all(values) else "*")


def _format_shape(value: str) -> str:
    """Return a pattern for the wells that are written like `value`."""
    if re.fullmatch(r"(?i)r\d+[_-]?c\d+", value):
        return re.sub(r"\d+", r"\\d+", value)
    infix = re.sub(r"^[A-Za-z]{1,2}(?![a-z])|^.|\d+$", "", value)
    return ("[A-Z]+" if value[0].isupper() else "[a-z]+") + infix + r"\d+"


def _escape(text: str) -> str:
    """Unlike re.escape, leave spaces and dashes readable."""
    return re.sub(r"([.^$*+?{}\[\]\\|()])", r"\\\1", text)
