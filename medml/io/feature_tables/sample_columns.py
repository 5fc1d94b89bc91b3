"""In a table with features in rows: which columns are the samples, and which describe the features."""

import re
from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from medml.config.tables import Table as Settings
from medml.design.column_roles import COUNT_SUMMARY_PATTERN, FEATURE_ANNOTATION_PATTERN, FEATURE_NAME_PATTERN
from medml.errors import MedmlError, format_truncated_list, warn
from medml.io.feature_tables.formats import TableFormat, compile_pattern, find_matching_columns
from medml.io.tables.columns import find_column
from medml.io.tables.number_parsing import parse_numbers
from medml.io.tables.table import Table

_MAX_TESTED_ROWS = 1000
_MIN_TESTED_ROWS = 20
_QUANTITY = re.compile(
    r"(?<![a-z])(count|reads|tpm|[fr]pkm|cpm|intensity|signal|abundance|peptides|stdev|stderr|call)s?(?![a-z])"
)
_SEPARATOR = re.compile(r"[ ._:|-]+")
_MAX_SCALE_RATIO = 10  # between the typical values of two groups of samples
_MAX_DEPTH_RATIO = 100  # the same, for counts
_MIN_SAMPLE_CORRELATION, _MAX_OTHER_CORRELATION = 0.8, 0.4


def select_sample_columns(
    table: Table, table_format: TableFormat, annotation_count: int, settings: Settings
) -> tuple[int, pd.Series]:
    """Return the index of the column that names the features, and the sample ids, indexed by column index."""
    names, source = pd.Series(table.names, dtype="str"), table.body.source
    body = table.body[:: 1 + table.body.shape[0] // _MAX_TESTED_ROWS, :]
    values, is_non_numeric = parse_numbers(body, "point")
    is_annotation = is_non_numeric.sum(axis=0) > np.isfinite(values).sum(axis=0)
    is_annotation[is_annotation] = ~_is_censored(table, np.flatnonzero(is_annotation))
    is_annotation |= names.str.fullmatch(FEATURE_ANNOTATION_PATTERN).to_numpy()
    name_index = 0 if re.search(FEATURE_NAME_PATTERN, names[0]) or table_format.name else int(is_annotation.argmax())
    named = (index for pattern in table_format.name_patterns for index in find_matching_columns(table.names, pattern))
    name_index = next(named, name_index)
    if configured := settings.id and find_column(table.names, settings.id):
        name_index = table.names.index(configured)
    if re.fullmatch(COUNT_SUMMARY_PATTERN, names[0]) or _is_headerless(names, values):
        raise MedmlError(
            f"{source} has no row of sample names: it starts with {format_truncated_list(names, 3)}. Add one or, for "
            "STAR's or HTSeq's files of one sample each, set table.path to their directory."
        )
    if body[:, name_index].mask_nonempty_cells().mean() < 0.5:
        raise MedmlError(f"{source}: most features have no name in column {name_index + 1}. Name another in table.id.")
    if not configured and _is_sample_column(values, name_index):
        raise MedmlError(
            f"{source} has no column of feature names: '{names[name_index]}' holds values like a sample's. Add such a "
            "column or, if these numbers are the names, set table.id to this one."
        )
    candidates = names[(names.index >= annotation_count) & (names.index != name_index) & ~names.isin(settings.metadata)]
    patterns = (
        [settings.sample_pattern] if settings.sample_pattern else map(compile_pattern, table_format.sample_patterns)
    )
    for pattern in patterns:
        matches = candidates.map(re.compile(pattern).fullmatch).dropna()
        if len(matches):
            return name_index, matches.map(lambda match: match[match.re.groups and 1]).astype("str")
    if settings.sample_pattern:
        columns = format_truncated_list(candidates, 12)
        raise MedmlError(
            f"table.sample_pattern '{settings.sample_pattern}' matches no whole column name of {source}: {columns}."
        )
    if (ids := candidates[~is_annotation[candidates.index]]).empty:
        raise MedmlError(f"{source} has no numeric columns. Should table.samples_in be rows?")
    _reject_mixed_quantities(pd.DataFrame(values[:, ids.index], columns=ids), source)
    if len(others := names.drop([name_index, *ids.index])) and not table_format.name:
        warn(f"These columns describe features, not samples: {format_truncated_list(others)}.")
    return name_index, ids


def _is_censored(table: Table, columns: np.ndarray) -> np.ndarray:
    """Flag the columns whose cells are mostly numbers, with or without a sign such as `<`."""
    cells = pd.DataFrame(table.body[:100, columns].to_array(), dtype="str")
    return np.array([text.str.fullmatch(r"[<>≤≥=\s]*[\d.,]+").mean() > 0.5 for _, text in cells.items()], bool)


def _is_sample_column(values: np.ndarray, index: int) -> bool:
    """Return whether the column at `index` ranks the features as the next one does. Sorted numbers are ids or ranks."""
    pair = pd.DataFrame(values[:, index : index + 2]).dropna()
    if len(pair) < _MIN_TESTED_ROWS or pair.shape[1] < 2 or pair[0].is_monotonic_increasing:
        return False
    return pair.corr("spearman").to_numpy()[0, 1] > _MIN_SAMPLE_CORRELATION


def _is_headerless(names: pd.Series, values: np.ndarray) -> bool:
    """Return whether the first row is a gene with its counts. Samples that are numbered are in order."""
    if not names[1:].str.fullmatch(r"\d+").all() or re.search(f"{FEATURE_NAME_PATTERN}|symbol|ensembl", names[0]):
        return False
    numbers, is_integer = names[1:].astype(float), not (values[:, 1:] % 1 > 0).any()
    return is_integer and (names[0].startswith("ENS") or not (numbers.is_unique and numbers.is_monotonic_increasing))


def _reject_mixed_quantities(values: pd.DataFrame, source: str) -> None:
    """Raise unless all columns may be samples of one quantity."""
    for is_suffix in (False, True):
        families = _find_families(list(values), is_suffix)
        quantities = {tuple(_QUANTITY.findall(affix.lower())) for affix in families}
        blocks = [values.iloc[:, columns] for columns in families.values()]
        if len(quantities) > 1 or (blocks and len(values) >= _MIN_TESTED_ROWS and _has_different_quantities(blocks)):
            affixes = [re.escape(affix).replace("\\ ", " ") for affix in list(families)[:6]]
            template = "(.+){}" if is_suffix else "{}(.+)"
            patterns = [template.format(affix) for affix in affixes if affix]
            if "" in families:
                patterns.insert(0, f"(?!(?:{'|'.join(patterns).replace('(.+)', '.+')})$).+")
            lines = [f"`sample_pattern: '{pattern}'`" for pattern in patterns]
            raise MedmlError(
                f"{source} has several columns for each sample. Choose one under `table`: {' or '.join(lines)}. If "
                "every numeric column is a sample, list the others in table.metadata and set `sample_pattern: '.+'`."
            )
    if len(others := _find_unrelated_columns(values)):
        raise MedmlError(
            f"{source}: these numeric columns are unlike the samples, in name and in values: "
            f"{format_truncated_list(others, 10)}. If they describe the features, list them in table.metadata, or "
            "select the samples with table.sample_pattern. If they are samples, set table.sample_pattern: '.+'."
        )


def _has_different_quantities(blocks: list[pd.DataFrame]) -> bool:
    """Groups of samples have the same type of number, a similar scale, and a similar order of the features."""
    is_integer = {not (block % 1 > 0).any(axis=None) for block in blocks}
    scales = np.array([block.abs().quantile(0.9).median() for block in blocks])
    max_ratio = _MAX_DEPTH_RATIO if is_integer == {True} else _MAX_SCALE_RATIO
    if len(is_integer) > 1 or scales.max() > max_ratio * scales.min():
        return True
    profiles = pd.concat([block.median(axis=1) for block in blocks], axis=1).corr("spearman")
    has_profile = any(block.iloc[:, :2].corr("spearman").iloc[0, 1] > _MIN_SAMPLE_CORRELATION for block in blocks)
    return has_profile and profiles.min().min() < _MAX_OTHER_CORRELATION


def _find_families(names: list[str], is_suffix: bool) -> dict[str, list[int]]:
    """Return the prefixes or suffixes that each occur with the same two or more stems, and their columns."""
    columns_by_stem: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for index, name in enumerate(names):
        columns_by_stem[""][name] = index
        for separator in _SEPARATOR.finditer(name):
            split = separator.start() if is_suffix else separator.end()
            stem, affix = (name[:split], name[split:]) if is_suffix else (name[split:], name[:split])
            columns_by_stem[affix][stem] = index
    # Columns without an affix are a family if another family has their names as its stems.
    bare = columns_by_stem.pop("")
    if shared := max(
        (stems for stems in columns_by_stem.values() if stems.keys() <= bare.keys()), key=len, default=None
    ):
        columns_by_stem[""] = {stem: bare[stem] for stem in shared}
    stem_sets = Counter(frozenset(stems) for stems in columns_by_stem.values() if len(stems) > 1)
    repeated = [stems for stems, count in stem_sets.items() if count > 1]
    best = max(repeated, key=lambda stems: (len(stems) * stem_sets[stems], len(stems)), default=None)
    return {affix: list(stems.values()) for affix, stems in columns_by_stem.items() if stems.keys() == best}


def _find_unrelated_columns(values: pd.DataFrame) -> pd.Index:
    """Samples rank the features alike, and have names of a common shape. A score or a mass does neither."""
    is_suspect = ~values.columns.str.replace(r"\d+", "0", regex=True).duplicated(keep=False)
    is_suspect &= ~values.columns.str.contains(r"\d")
    if len(values) < _MIN_TESTED_ROWS or values.shape[1] < 4 or not is_suspect.any():
        return values.columns[:0]
    ranks = values.rank(pct=True).fillna(0.5).to_numpy() - 0.5
    ranks -= ranks.mean(axis=0)
    profile = np.median(ranks, axis=1)
    correlations = profile @ ranks / (np.linalg.norm(profile) * np.linalg.norm(ranks, axis=0)).clip(1e-12)
    is_unrelated = is_suspect & (correlations < _MAX_OTHER_CORRELATION)
    has_profile = (~is_unrelated).sum() >= 3 and np.median(correlations[~is_unrelated]) > _MIN_SAMPLE_CORRELATION
    return values.columns[is_unrelated & has_profile]
