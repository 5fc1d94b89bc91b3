"""Alignment of paths into parts, such as the directory, well, separator and stain of plate1/B02_DAPI.tif."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import chain, islice
from math import prod

from medml.io.layouts.channels import STAINS

GUID = r"[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}"
# The prefixes that give a number its role, in any case.
TAGS = {
    "plate": "plate",
    "time": "timepoint|time|frame|tp|t",
    "site": "site|field|fld|fov|position|pos|point|xy|tile|scene|series|s|f",
    "channel": "channel|chan|ch|wavelength|wave|w|c",
    "z": "zstep|zslice|zplane|plane|z",
}


class PartKind(Enum):
    TEXT = auto()
    WELL = auto()
    TAGGED_NUMBER = auto()
    DURATION = auto()
    TIMESTAMP = auto()
    GUID = auto()


@dataclass(eq=False)
class Part:
    """The text that each path has at one position. The paths are the concatenated `tag` and value of their parts."""

    values: list[str]
    kind: PartKind = PartKind.TEXT
    tag: str = ""
    is_directory: bool = False

    @cached_property
    def distinct(self) -> list[str]:
        return list(dict.fromkeys(self.values))

    @property
    def varies(self) -> bool:
        return len(self.distinct) > 1

    @cached_property
    def tag_name(self) -> str:
        return self.tag.rstrip(" _=-")

    @cached_property
    def tag_role(self) -> str:
        return next((role for role, tags in TAGS.items() if re.fullmatch(tags, self.tag_name.lower())), "")


_START, _END = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))", r"(?![^\W_])"
_COLUMN = r"(?:0?[1-9]|[1-4]\d)"
_DURATION = r"(?:\d+(?:\.\d+)?(?:y|d|h|hrs?|hpi|m|min|s|sec|ms)(?:_(?=\d+h\d))?)+|(?:day|hour)[ _-]?\d+"
_SUFFIX = re.compile(r"(?i)(?:\.ome)?\.[^./]*$")
_SAMPLE_SIZE = 500
_SEPARATORS = "/_- .,()[]#=+"
# Each is tried in turn, and applies if every text has a match with the same tag.
_ANCHORS = [
    (kind, re.compile(f"{start}(?P<tag>{tag})(?P<value>{value}){end}"))
    for kind, start, tag, value, end in [
        (PartKind.GUID, "", "", GUID, ""),
        (PartKind.TIMESTAMP, r"(?<!\d)", "", r"20\d\d[_-]?\d\d[_-]?\d\d[T _-]{1,2}\d\d(?:[_.:-]?\d\d){1,2}", r"(?!\d)"),
        (PartKind.WELL, "", "(?i:well)[ _=-]?", r"[A-Za-z]{1,2}[_-]?\d{1,3}", r"(?!\d)"),
        (PartKind.WELL, _START, "", r"[Rr]\d\d?[_-]?[Cc]\d\d", r"(?!\d)"),
        *(
            (PartKind.WELL, r"(?<![^\W_])", "", row + column, _END)
            for column in (r"(?:0[1-9]|[1-4]\d)", _COLUMN)
            for row in ("(?:A[A-F]|[A-Z])", "[a-p]")
        ),
        (PartKind.WELL, "", "(?i:row)[ _-]?", rf"[A-P][ _-]?(?i:col(?:umn)?)[ _-]?{_COLUMN}", _END),
        (PartKind.WELL, r"(?<![^\W_])", "", rf"[A-P](?:[_/-]| - ){_COLUMN}", _END),
        *((PartKind.TAGGED_NUMBER, _START, f"(?i:{tags})[ _=-]?", r"\d+", "") for tags in [*TAGS.values(), "p"]),
        (PartKind.DURATION, r"(?<![^\W_])", "", f"(?i:{_DURATION})", _END),
    ]
]
_EDGE_SEPARATORS = [re.compile(r"^[\W_]"), re.compile(r"[\W_]$")]
_TRAILING_STAIN = re.compile(rf"{_START}(?i:{STAINS})$")
_LEADING_STAIN = re.compile(rf"^(?i:{STAINS})(?=[\W_])")
_CHANNEL_PREFIX = re.compile(r"^(?i:channel|ch)(?=[A-Z][A-Za-z])")
# For texts with unequal numbers of words: the last and the first separator of each kind.
_OUTER_SEPARATORS = [re.compile(pattern) for kind in ("/", "_", r"[\W_]") for pattern in (f"{kind}(?!.*{kind})", kind)]
_FIRST_NUMBER = re.compile(r"^(?P<tag>\D*)(?P<value>\d+)")

type _Matches = dict[str, re.Match[str]]


def split_paths(paths: list[str]) -> list[Part]:
    """Return the parts of `paths`, in order. A file's suffix is reduced to its dot."""
    directories = [path[: path.rfind("/") + 1] for path in paths]
    names = [_SUFFIX.sub("", path[len(directory) :]) for path, directory in zip(paths, directories, strict=True)]
    parts = list(_split_texts(directories))
    for part in parts:
        part.is_directory = True
    return [*parts, *_split_texts(names), Part(["."] * len(paths))]


def count_combinations(parts: Iterable[Part]) -> int:
    """Return the number of distinct combinations of the parts' values."""
    return len(set(zip(*(part.values for part in parts), strict=True))) or 1


def _split_texts(texts: list[str]) -> Iterator[Part]:
    distinct = list(dict.fromkeys(texts))
    if distinct == [""]:
        return
    kind, matches = _find_anchor(distinct) or (PartKind.TEXT, _find_boundary(distinct))
    if not matches:
        yield Part(texts)
        return
    first = matches[distinct[0]]
    group, tag = ("value", first["tag"]) if first.re.groups else (0, "")
    before = {text: text[: match.start()] for text, match in matches.items()}
    values = {text: match[group] for text, match in matches.items()}
    after = {text: text[match.end() :] for text, match in matches.items()}
    yield from _split_texts(list(map(before.__getitem__, texts)))
    yield Part(list(map(values.__getitem__, texts)), kind, tag)
    yield from _split_texts(list(map(after.__getitem__, texts)))


def _find_anchor(texts: list[str]) -> tuple[PartKind, _Matches] | None:
    for kind, pattern in _ANCHORS:
        matches = _search_all(pattern, texts)
        if len(tags := {match["tag"] for match in matches.values()}) != 1 or not _is_aligned(matches):
            continue
        if kind != PartKind.WELL or tags != {""} or _are_wells({match["value"] for match in matches.values()}):
            return kind, matches
    return None


def _are_wells(values: set[str]) -> bool:
    """Return False for T01 and T02, whose one letter is a tag, and for the letters and numbers that no plate has."""
    if all(re.fullmatch(r"(?i)r\d+[_-]?c\d+", value) for value in values):
        return True
    rows = [value.rstrip("0123456789 _/-").upper() for value in values]
    columns = [int(value[-2:] if value[-2:].isdecimal() else value[-1]) for value in values]
    if set(rows) in ({"C"}, {"F"}, {"P"}) and all(map(str.isalnum, values)):
        return False
    return len(set(rows)) > 8 or (max(rows) <= "P" and max(columns) <= 24)


def _find_boundary(texts: list[str]) -> _Matches:
    """Return the match at which to split each text; {} if they form one part."""
    is_regular = (separator for separator in _SEPARATORS if len({text.count(separator) for text in texts}) == 1)
    regular = (re.compile(re.escape(separator)) for separator in is_regular if separator in texts[0])
    for pattern in chain(_EDGE_SEPARATORS, regular, [_CHANNEL_PREFIX]):
        if matches := _search_same_text(pattern, texts):
            return matches
    candidates = [matches for pattern in _OUTER_SEPARATORS if (matches := _search_same_text(pattern, texts))]
    if stains := _search_all(_TRAILING_STAIN, texts):
        if not any(match.start() for match in stains.values()):
            return {}
        candidates.insert(0, stains)
    if stains := _search_all(_LEADING_STAIN, texts):
        candidates.append(stains)
    if candidates:
        return min(candidates, key=_count_crossed_sides)
    matches = _search_all(_FIRST_NUMBER, texts)
    return matches if len({match["tag"] for match in matches.values()}) == 1 else {}


def _count_crossed_sides(matches: _Matches) -> int:
    """The right split of DAPI_wt and GFP_drug_10uM leaves the fewest distinct texts on its two sides."""
    pieces = ((text[: match.start()], match[0], text[match.end() :]) for text, match in matches.items())
    return prod(len(set(column)) for column in zip(*pieces, strict=True))


def _is_aligned(matches: _Matches) -> bool:
    """Return False if texts with several matches have their first in different words, counted from both ends."""
    sample = list(islice(matches.values(), 0, None, len(matches) // _SAMPLE_SIZE + 1))
    if len({len(match.re.findall(match.string)) for match in sample}) == 1:
        return True
    sides = zip(*((match.string[: match.start()], match.string[match.end() :]) for match in sample), strict=True)
    return any(len({len(re.findall(r"[\W_]+", text)) for text in side}) == 1 for side in sides)


def _search_same_text(pattern: re.Pattern[str], texts: list[str]) -> _Matches:
    matches = _search_all(pattern, texts)
    return matches if len({match[0] for match in matches.values()}) == 1 else {}


def _search_all(pattern: re.Pattern[str], texts: list[str]) -> _Matches:
    """Return the first match in each text, or {} if any has none."""
    matches = {}
    for text in texts:
        if not (match := pattern.search(text)):
            return {}
        matches[text] = match
    return matches
