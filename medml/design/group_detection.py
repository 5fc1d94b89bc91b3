"""Detection of the subjects, wells, movies and images that samples come from, in columns and file names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import islice, zip_longest

import numpy as np
import pandas as pd

from medml.design.column_roles import ID_SUFFIX_PATTERN, SUBJECT_PATTERN, is_id_column
from medml.design.names import match_ignoring_case, strip_punctuation
from medml.errors import MedmlError, suggest_closest_name


class GroupKind(StrEnum):
    """What the samples of a group share. `COLUMN` is the value of any other column, or a part of the names."""

    SUBJECT = "subject"
    WELL = "well"
    MOVIE = "movie"
    LINEAGE = "lineage"
    IMAGE = "image"
    BATCH = "batch"
    COLUMN = "column"


LINEAGE_COLUMN = "track_lineage"  # a cell of a movie, in all frames and with its descendants
_KEYWORDS = {
    GroupKind.SUBJECT: f"{SUBJECT_PATTERN}|organoid",
    GroupKind.WELL: "well",
    GroupKind.MOVIE: "movie|video|timelapse",
    GroupKind.IMAGE: "image|imagename|imagefile|slide",
}
# Matches patient03, Donor_B, mouse-id-M12 and wellA01, but neither patients nor ratio1.
_FILE_NAME_TEMPLATE = (
    r"(?i)(?<![a-z])(?:{})(?:[ _-]?(?:id|no|nr))?[ _#-]?"
    r"(\d+|(?:(?<![a-z])|(?-i:(?=[A-Z])))(?:[a-z]{{1,2}}\d+|[a-z]\b|[a-z]_))"
)
# Matches spot149_T082_..., spot149_t08.tif, spot149-frame8 and xy01t008c1.tif, but not the sample id EWS-T13.
_MOVIE_PREFIX = re.compile(
    r"(?i)^(.+)(?:[ _./-]|(?<=\d))(?:tp?\d{3,}|tp?\d\d?(?=.*\.[a-z]{3,4}$)|(?:time|frame)[ _-]?\d+)"
    r"(?:[cz]\d+)*(?![a-z0-9])"
)
_BATCH_KEYWORDS = (
    "plate|[a-z]*batch|(?:seq|sequencing)?run|experiment|chip|lane|flowcell|scanner"
    "|(?:run|scan|batch|processing|acquisition|sequencing|hybridi[sz]ation|extraction)date"
)
_BATCH_VALUE_PATTERN = r"(?i)(?:plate|batch|run)\d+"
# Splits after a separator, and between a digit and a letter: P01|a, TCGA|ZZ|9000|01|A.
_NAME_PART = re.compile(r"[^\W\d_]+\d*|\d+")
_MAX_NAME_PARTS = 12
_MIN_MATCH_FRACTION = 0.2  # of the file names; samples whose name does not match have an unknown group


@dataclass(frozen=True)
class GroupFactor:
    """A variable that partitions the samples: `codes` (-1 where unknown), read from `columns` or from file names."""

    kind: GroupKind
    name: str
    codes: np.ndarray
    columns: list[str]

    @cached_property
    def group_count(self) -> int:
        """The number of groups. Each sample with an unknown value is one group."""
        return len(np.unique(self.codes[self.codes >= 0])) + int((self.codes < 0).sum())


def is_group_column(column: str) -> bool:
    """Return whether the name `column` denotes a subject, well, movie or image, as `Patient ID` does."""
    return bool(_match_keyword(column, "|".join(_KEYWORDS.values())))


def find_group_factors(metadata: pd.DataFrame) -> list[GroupFactor]:
    """Return the factors in the columns and file names of `metadata`, in the order of `GroupKind`."""
    name_columns = [column for column in metadata if column == "id" or _match_keyword(column, "image|file|filename")]
    file_names = [metadata[column].astype(str).fillna("") for column in name_columns]
    factors = []
    for kind, keywords in _KEYWORDS.items():
        matches = {column: keyword for column in metadata if (keyword := _match_keyword(column, keywords))}
        candidates = [_build_factor(metadata, [column], kind, keyword) for column, keyword in matches.items()]
        candidates = [factor for factor in candidates if factor.codes.max() >= 0]
        if not candidates and kind == GroupKind.MOVIE:
            candidates = _find_time_lapse_sites(metadata)
        if not candidates and kind != GroupKind.IMAGE:
            candidates = _parse_file_names(file_names, kind)
        factors += candidates
    if {"image", "site"} <= set(metadata.columns) and metadata["image"].nunique() == 1:  # one multi-field file
        factors.append(_build_factor(metadata, ["image", "site"], GroupKind.IMAGE, "field"))
    if lineages := find_lineage_factors(metadata):  # the frames of a movie show the same cells, so they are no groups
        images = [factor for factor in factors if factor.kind == GroupKind.IMAGE and lineages[0].codes.min() < 0]
        factors = [*(factor for factor in factors if factor.kind != GroupKind.IMAGE), *lineages, *images]
    return [factor for factor in factors if factor.codes.max() >= 0]


def find_lineage_factors(metadata: pd.DataFrame) -> list[GroupFactor]:
    """Return the factor of lineages, if the samples are nuclei of movies."""
    return (
        [_build_factor(metadata, [LINEAGE_COLUMN], GroupKind.LINEAGE, "lineage")] if LINEAGE_COLUMN in metadata else []
    )


def is_batch_column(column: str) -> bool:
    """Return whether the name `column` denotes a plate, a batch or another unit of processing."""
    return bool(_match_keyword(column, _BATCH_KEYWORDS))


def list_candidate_factors(metadata: pd.DataFrame, batch: str | None = None) -> Iterator[GroupFactor]:
    """Yield every column of `metadata` as a factor, and every prefix and part of the ids and image names."""
    for column in metadata.columns.drop("label", errors="ignore"):
        kind = GroupKind.BATCH if column == batch or is_batch_column(column) else GroupKind.COLUMN
        codes, values = pd.factorize(metadata[column].astype(str).fillna(""))
        yield GroupFactor(kind, column, np.where(values[codes] == "", -1, codes), [column])
        if column == ("image" if "image" in metadata else "id") or (column != "id" and is_id_column(column)):
            yield from _split_names(column, values.tolist(), codes)


def _split_names(column: str, names: list[str], codes: np.ndarray) -> Iterator[GroupFactor]:
    """`codes` has each sample's index into the distinct `names`."""
    prefixes = np.zeros(len(names), int)
    for parts in islice(zip_longest(*map(_NAME_PART.findall, names)), _MAX_NAME_PARTS):
        part_codes, values = pd.factorize(pd.Series(parts, dtype=str))
        prefixes = pd.factorize(prefixes * (len(values) + 1) + part_codes)[0]
        kind = GroupKind.BATCH if values.str.fullmatch(_BATCH_VALUE_PATTERN).all() else GroupKind.COLUMN
        yield GroupFactor(GroupKind.COLUMN, f"{column} prefix", prefixes[codes], [])
        yield GroupFactor(kind, "batch" if kind == GroupKind.BATCH else f"{column} part", part_codes[codes], [])


def get_column_factor(metadata: pd.DataFrame, name: str) -> GroupFactor:
    """Return the factor in the column `name`, matched case-insensitively."""
    if (column := next(iter(match_ignoring_case(name, metadata.columns)), None)) is None:
        raise MedmlError(f"cv.group: the samples have no column '{name}'. {suggest_closest_name(name, metadata)}")
    kind = GroupKind.WELL if _match_keyword(column, "well") else GroupKind.COLUMN
    factor = _build_factor(metadata, [column], kind, column)
    if factor.codes.max() < 0:
        raise MedmlError(f"cv.group: the column '{column}' is empty for every labelled sample.")
    return factor


def _parse_file_names(file_names: list[pd.Series], kind: GroupKind) -> list[GroupFactor]:
    """Find a factor of `kind` in file names. One study may combine keywords, such as patient, donor and control."""
    for names in reversed(file_names):
        subsample = names[:: max(1, len(names) // 200)].tolist()
        patterns = {keyword: re.compile(_FILE_NAME_TEMPLATE.format(keyword)) for keyword in _KEYWORDS[kind].split("|")}
        patterns = {keyword: pattern for keyword, pattern in patterns.items() if any(map(pattern.search, subsample))}
        factor_name = " or ".join(patterns)
        if np.mean([bool(_extract_group_id(name, patterns)) for name in subsample]) <= _MIN_MATCH_FRACTION:
            if kind != GroupKind.MOVIE or np.mean([bool(_MOVIE_PREFIX.search(name)) for name in subsample]) <= 0.5:
                continue
            factor_name, patterns = "movie", {"movie": _MOVIE_PREFIX}
        if kind == GroupKind.SUBJECT:
            patterns["control"] = re.compile(_FILE_NAME_TEMPLATE.format("control|ctrl"))
        group_ids = pd.DataFrame({"group_id": [_extract_group_id(name, patterns) for name in names]})
        return [GroupFactor(kind, factor_name, _encode_rows(group_ids), [])]
    return []


def _extract_group_id(name: str, patterns: dict[str, re.Pattern[str]]) -> str:
    matches = ((keyword, pattern.search(name)) for keyword, pattern in patterns.items())
    return next((f"{keyword} {match[1].lower().strip('_')}" for keyword, match in matches if match), "")


def _find_time_lapse_sites(metadata: pd.DataFrame) -> list[GroupFactor]:
    """In a time-lapse without wells, each site is a movie, or each file if it holds several frames."""
    is_imaged = {"object", "image", "plate", "well", "site", "time"} <= set(metadata.columns)
    if not is_imaged or metadata["time"].nunique() < 2 or metadata["well"].ne("").any():
        return []
    columns = ["site", "image" if metadata.groupby("image")["time"].nunique().max() > 1 else "plate"]
    return [_build_factor(metadata, columns, GroupKind.MOVIE, "movie")]


def _build_factor(metadata: pd.DataFrame, columns: list[str], kind: GroupKind, name: str) -> GroupFactor:
    if kind == GroupKind.WELL:  # A plate column with empty cells would split wells, so it is ignored.
        plates = [column for column in metadata if _match_keyword(column, "plate") and metadata[column].ne("").all()]
        columns = [*plates, *columns]
    return GroupFactor(kind, name, _encode_rows(metadata[columns]), columns)


def _match_keyword(column: str, keywords: str) -> str | None:
    pattern = f"(?:image)?(?:metadata|label)?({keywords})s?(?:{ID_SUFFIX_PATTERN})?"
    return match[1] if (match := re.fullmatch(pattern, strip_punctuation(column))) else None


def _encode_rows(table: pd.DataFrame) -> np.ndarray:
    """Return an integer code per distinct row of `table`, and -1 where its last column is empty."""
    text = table.astype(str).fillna("")
    return np.where(text.iloc[:, -1] == "", -1, text.groupby(list(text)).ngroup())
