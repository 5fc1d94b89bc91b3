"""Rules that distinguish a table's features from the columns that identify, locate or group its samples."""

import re
from collections.abc import Iterable
from enum import StrEnum

import numpy as np
import pandas as pd

from medml.design.names import normalize_name, to_snake_case


class ColumnRole(StrEnum):
    """The role of a column in a feature table. The values are the `reason` column of preprocess/columns.csv."""

    FEATURE = ""
    CONFIGURED = "named in the config"
    METADATA = "metadata"
    ID = "an id"
    ROW_NUMBER = "a row number"
    LABEL = "a label"
    SUBJECT = "a subject"
    GROUP_OR_SPLIT = "a grouping or split"
    PLATE_OR_WELL = "a plate or well"
    POSITION = "a position"
    DOSE_OR_TIME = "a dose or time"
    WELL_ANNOTATION = "text that describes wells"
    FREE_TEXT = "free text"
    CELLPROFILER_INTERNAL = "CellProfiler's bookkeeping"
    COUNT_SUMMARY = "a total of unassigned reads"


PLATE_NAMES = ("plate", "barcode", "plate_barcode", "assay_plate_barcode", "plate_id", "plate_name", "plate_number")
WELL_NAMES = ("well", "well_position", "well_id", "well_name", "wells")
ROW_NAMES = ("row", "well_row", "plate_row")
COLUMN_NAMES = ("column", "col", "well_column", "well_col", "plate_column", "plate_col")
FIELD_KEY_NAMES = {"site": ("site", "field", "fov"), "time": ("time", "timepoint", "t")}
SUBJECT_PATTERN = "subject|patient|donor|participant|individual|volunteer|person|speaker|animal|mouse|rat|embryo"
ID_SUFFIX_PATTERN = "id|identifier|number|num|no|nr|name|code|barcode|index"

# These match names as written.
LOCATION_PATTERN = r"(?i)id|time|(?:.*_)?(?:plate|well|site)|.*_[XYZ](?:_.*)?"
FEATURE_NAME_PATTERN = "(?i)^$|gene|probe|feature|name|id$"
FEATURE_ANNOTATION_PATTERN = (
    r"(?i)(gene|transcript|effective)?[ _.]?(length|start|end|chr|chromosome|strand|gc([ _.]?content)?)"
    r"|entrez.*|(gene|.*[ _])id"
    r"|(.*[ _.])?(detection([ _.]?p.*)?|p[ _.-]?val(ue)?)([ _.]+\d+)?|(adj[ _.]p|q)[ _.-]?val(ue)?|padj|fdr"
    r"|log2?[ _.]?(fc|fold[ _.]?change)|base[ _.]?mean|aveexpr|logcpm|lfcse|score|total|sum|mean|average"
)
COUNT_SUMMARY_PATTERN = (
    "N_(unmapped|multimapping|noFeature|ambiguous)|(X?__)(ambiguous.*)"
    "|(X?__)?(no_feature|too_low_aQual|not_aligned|alignment_not_unique)|Unassigned_\\w+"
)

# These match names in snake case.
_ROLE_PATTERNS = {
    ColumnRole.METADATA: r"(.*_)?metadata_.*",
    ColumnRole.SUBJECT: f"({SUBJECT_PATTERN})s?_?({ID_SUFFIX_PATTERN})?",
    ColumnRole.POSITION: r"(.*_)?(location_(center|max).*|bounding_box_m(in|ax)imum_[xyz]|bbox_\d|spatial_moment_\d_\d"
    r"|(center|centre|centroid|position|pos|coord)_[xyz]|centroid_\d|[xyz]_(center|centre|centroid|position|pos|coord))",
    ColumnRole.CELLPROFILER_INTERNAL: r"(.*_)?(image_number|table_number|object_number(_.*)?|execution_time_\d.*)"
    r"|(image_)?((file_name|path_name|url|md5_digest|image_set|module_error)_.*|group_(number|index|length))",
}
# A gene can have one of these names, so they apply only to columns without fractional values.
_INTEGER_ROLE_PATTERNS = {
    ColumnRole.ID: r"(.*_)?(id|uuid|barcode|accession)|(sample|cell|case|record|image|object)_?(id|no|nr|num|number"
    r"|name)|index|idx|unnamed_\d+|sample|name|row_name|object|image|file|file_?name|path|mrn",
    ColumnRole.GROUP_OR_SPLIT: r"(organoid|(.*_)?batch|replicate|rep|repeat|slide|movie|video|experiment|run"
    r"|group|fold|split|cv_fold)(_(no|nr|num|number|index))?|partition|(is_)?(train|training|test)",
    ColumnRole.PLATE_OR_WELL: "|".join([*PLATE_NAMES, *WELL_NAMES]),
    ColumnRole.LABEL: "class|label",
    ColumnRole.POSITION: "|".join([*ROW_NAMES, *COLUMN_NAMES, "site|field|fov|frame|spot|block|t"]),
}
_CELLPROFILER_PATTERN = (
    r"(.*_)?(parent_.*|track_objects_(label|link_type)(_.*)?)|(image_)?(channel|frame|series|height|width|scaling)_.*"
)
_DOSE_OR_TIME_PATTERN = (
    "((log(10|2)?|ln)_?)?(dose|conc|concentration)(_.{1,5})?|(time|time_?point)(_.{1,4})?|hours?|read_time|timestamp"
)
_TREATMENT_PATTERN = "(gene|compound|drug|treatment|(si|sh|sg|ds)_?rna|guide|reagent)(_(id|name|symbol))?"
_COMMENT_PATTERN = r"notes?|comments?|remarks?|description|set|(.*_)?date(_.*)?"
_MAX_CATEGORY_COUNT = 50


def infer_column_roles(names: pd.Index, values: np.ndarray, has_wells: bool) -> np.ndarray:
    """Return each column's `ColumnRole`, from `names` and the numeric `values` of shape (row_count, column_count)."""
    keys = to_snake_case(names)

    def match_names(pattern: str) -> np.ndarray:
        return np.array(keys.str.fullmatch(f"(?:{pattern})"), bool)

    roles = np.where(_is_row_number(values), ColumnRole.ROW_NUMBER, ColumnRole.FEATURE).astype(object)
    has_images = has_wells or match_names("image|image_number|file|file_?name").any()
    for role, pattern in _INTEGER_ROLE_PATTERNS.items():
        if has_images or role != ColumnRole.POSITION:
            columns = np.flatnonzero(match_names(pattern))
            roles[columns[~(np.abs(values[:, columns] - np.round(values[:, columns])) > 0).any(axis=0)]] = role
    if has_images:
        roles[match_names("[xyz]|(field|stage)_[xyz]")] = ColumnRole.POSITION
    if has_wells:
        roles[match_names(_TREATMENT_PATTERN)] = ColumnRole.WELL_ANNOTATION
        roles[match_names(_DOSE_OR_TIME_PATTERN)] = ColumnRole.DOSE_OR_TIME
    if match_names("(.*_)?(image_number|area_shape_.*)").any():
        roles[match_names(_CELLPROFILER_PATTERN)] = ColumnRole.CELLPROFILER_INTERNAL
    for role, pattern in _ROLE_PATTERNS.items():
        roles[match_names(pattern)] = role
    roles[np.array(names.str.fullmatch(COUNT_SUMMARY_PATTERN), bool)] = ColumnRole.COUNT_SUMMARY
    return roles


def is_id_column(name: str) -> bool:
    return bool(re.fullmatch(_INTEGER_ROLE_PATTERNS[ColumnRole.ID], to_snake_case(pd.Index([name]))[0]))


def is_comment_column(name: str) -> bool:
    return bool(re.fullmatch(_COMMENT_PATTERN, to_snake_case(pd.Index([name]))[0]))


def is_free_text(text: pd.Series) -> bool:
    """Return whether `text` holds dates, sentences or too many distinct values to encode as categories."""
    return bool(
        text.str.casefold().nunique() > min(_MAX_CATEGORY_COUNT, max(3, len(text) / 2))
        or text.str.len().mean() > 40
        or text.str.match(r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}").mean() > 0.5
    )


def find_count_column(names: Iterable[str]) -> str | None:
    """Return the column of a per-well table that holds the cell count, or None."""
    pattern = "(image)?count(cells|nuclei)|count|(n|num|numberof)?(cells|nuclei|objects)"
    pattern += "|(cell|nuclei|object)s?(count|number)"
    return next((name for name in names if re.fullmatch(pattern, normalize_name(name))), None)


def _is_row_number(values: np.ndarray) -> np.ndarray:
    """Flag the columns that increase by 1 per row. In a table sorted by class, they would leak the label."""
    is_sequence = (np.diff(values[:10], axis=0) == 1).all(axis=0) & (len(values) >= 10)
    is_sequence[is_sequence] = (np.diff(values[:, is_sequence], axis=0) == 1).all(axis=0)
    return is_sequence
