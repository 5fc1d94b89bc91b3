"""Cells that are no measurement: sentinels, zeros that mean "not quantified", and values beyond a detection limit."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from medml.config.tables import Table as Settings
from medml.errors import MedmlError, format_truncated_list, warn
from medml.io.feature_tables.formats import TableFormat
from medml.io.tables.grids import Grid
from medml.io.tables.number_parsing import parse_column
from medml.io.tables.table import Table

_MISSING_TEXT = (
    r"(?i)n/a|n\.a\.?|#n/a|nan|<na>|null|\?|\.|'?--+|missing|#(div/0|value|num|ref|null)!"
    r"|\[?not[ _](available|applicable|reported|evaluated|done|measured|recorded)\]?"
)
_MISSING_NUMBER = r"(?i)\[?unknown\]?|unk|filtered|n/d|qns"  # These may be categories, but not among numbers.
_NOT_DETECTED = r"(?i)<\s*(l?lo[dq]|m?dl|bdl)|bl[dq]|bdl|bloq|not[ _]detect(ed|able)|undetect(ed|able)|below[ _].*"
_NOT_DONE_OR_DETECTED = r"(?i)n\.?d\.?"
_LIMIT = r"^(<=?|≤|>=?|≥)\s*(.+)$"
_MAX_AMBIGUOUS_FRACTION = 0.1  # of a column. Rarer cells change little, whichever they mean.
_SENTINELS = [-9, *(sign * (10**digits - 1) for sign in (1, -1) for digits in range(2, 8))]
_SENTINELS += [-777, -888, -7777, -8888, -99.9, -999.9, -9999.9, 999.9, 9999.9, -99.99, -999.99, 999.99]
_MIN_MATRIX_FEATURES = 30


def mask_missing_text(text: pd.Series, settings: Settings) -> pd.Series:
    """Flag the cells of a label or a category that stand for no value."""
    values = pd.Series(text.unique())
    is_missing = values.str.fullmatch(_MISSING_TEXT) | values.isin(["", "NA", *settings.missing_values])
    if values.str.contains("+", regex=False).any():  # as in ++, +- and --
        is_missing &= ~values.str.fullmatch("-+")
    return text.isin(values[is_missing & ~values.isin(settings.literal_values)])


def clear_missing_labels(labels: pd.Series, settings: Settings) -> pd.Series:
    """Return `labels` with "" for the spellings of a missing value and, among numbers, for sentinels."""
    codes, unique_labels = pd.factorize(labels)
    names = pd.Series(unique_labels, name=labels.name)
    is_missing = mask_missing_text(names, settings).to_numpy(copy=True)
    if names[~is_missing].str.fullmatch(r"[\d.,eE+-]+").all():
        values = parse_column(names.mask(is_missing, ""), settings.path)[0]
        sentinels = _find_sentinels(values[codes], settings)
        is_missing |= np.isin(values, [*_parse_numbers(settings.missing_values), *sentinels])
    if (is_marker := is_missing & ~names.isin(["", *settings.missing_values]).to_numpy()).any():
        warn(
            f"{is_marker[codes].sum():,} samples have no label, because theirs is "
            f"{format_truncated_list(names[is_marker])}. If that is a class, list it in table.literal_values."
        )
    return labels.mask(is_missing[codes], "")


def resolve_special_cells(
    table: Table,
    values: np.ndarray,
    is_text: np.ndarray,
    word_indices: np.ndarray,
    is_feature: np.ndarray,
    settings: Settings,
    table_format: TableFormat,
) -> None:
    """Update `values` and `is_text`, from `parse_numbers_and_words`, in the columns of the mask `is_feature`."""
    names, literals = np.array(table.names, object), _parse_numbers(settings.literal_values)
    codes = _parse_numbers(settings.missing_values)
    if 0 not in [*codes, *literals] and not (settings.counts or table_format.has_counts):
        if table_format.is_zero_missing:
            codes.append(0)
        elif _has_detached_zeros(values, is_feature):
            warn(
                "Zeros lie far below all other values, and were read as missing. "
                "If 0 is a measurement, list it in table.literal_values."
            )
            codes.append(0)
    for code in codes:
        values[(values == code) & is_feature] = np.nan
    _clear_sentinels(values, is_feature, names, settings)
    if settings.censored_values:  # Its keys may include NA and sentinels.
        word_indices = np.flatnonzero(np.isnan(values).ravel(order="F"))
    if len(word_indices := word_indices[is_feature[word_indices // max(1, len(values))]]):
        _substitute_text(table.body, values, is_text, word_indices, names, settings)


def _parse_numbers(texts: Sequence[str]) -> list[float]:
    return pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce").dropna().tolist()


def _has_detached_zeros(values: np.ndarray, is_feature: np.ndarray) -> bool:
    """In a matrix of intensities, or of their logarithms, no measurement comes near 0."""
    if is_feature.sum() < _MIN_MATRIX_FEATURES:
        return False
    subsample = values[:: 1 + len(values) // 200][:, is_feature]
    has_zeros_and_values = (subsample == 0).any(axis=0) & (subsample > 0).any(axis=0)
    others = subsample[np.abs(subsample) > 0]
    if has_zeros_and_values.mean() < 0.1 or len(np.unique(others)) < 100:
        return False
    first, third = np.quantile(others, [0.25, 0.75])
    return others.min() >= 100 or others.min() > 2 * (third - first)


def _find_sentinels(column: np.ndarray, settings: Settings) -> list[float]:
    """Return the codes such as -999 that lie far outside the other values of `column`."""
    candidates, counts = np.unique(column[np.isin(column, _SENTINELS)], return_counts=True)
    others = np.unique(column[np.isfinite(column) & ~np.isin(column, candidates)])
    sentinels = []
    for value, count in zip(candidates.tolist(), counts, strict=True):
        if value in _parse_numbers(settings.literal_values):
            continue
        if len(others) < 2:  # A new sample has no others to compare with.
            is_sentinel = value <= -999 and (others >= 0).all()
        else:
            gap, span = max(others[0] - value, value - others[-1]), others[-1] - others[0]
            is_sentinel = gap > max((1 if count > 1 else 5) * span, abs(value) / 3) or (value <= -99 and others[0] >= 0)
        sentinels += [value] if is_sentinel else []
    return sentinels


def _clear_sentinels(values: np.ndarray, is_feature: np.ndarray, names: np.ndarray, settings: Settings) -> None:
    has_candidate = np.isin([np.fmin.reduce(values), np.fmax.reduce(values)], _SENTINELS).any(axis=0)
    columns_by_code: dict[float, list[int]] = {}
    for index in np.flatnonzero(has_candidate & is_feature).tolist():
        for code in _find_sentinels(values[:, index], settings):
            columns_by_code.setdefault(code, []).append(index)
    for code, columns in columns_by_code.items():
        # Among thousands of features some reach 999 by chance, but then 998 and 1,000 are as frequent.
        width, count = max(abs(code) / 10, 1), np.count_nonzero(values == code)
        neighbor_count = np.count_nonzero((values >= code - width) & (values <= code + width)) - count
        if is_feature.sum() < _MIN_MATRIX_FEATURES or count > 5 * neighbor_count / (2 * width):
            values[:, columns] = np.where(values[:, columns] == code, np.nan, values[:, columns])
            warn(
                f"{code:g} lies far outside the other values of {format_truncated_list(names[columns])}, and was read "
                "as missing. If it is a measurement, list it in table.literal_values."
            )


def _substitute_text(
    grid: Grid, values: np.ndarray, is_text: np.ndarray, indices: np.ndarray, names: np.ndarray, settings: Settings
) -> None:
    """Resolve the cells at the column-major `indices`. A substitute depends on its cell alone, not on other samples."""
    columns, rows = np.divmod(indices, len(values))
    number_counts = np.zeros(len(names), int)
    for column in np.flatnonzero(np.bincount(columns)).tolist():
        number_counts[column] = np.count_nonzero(~np.isnan(values[:, column]))
    cells = grid.take_strings(indices).fill_null("").dictionary_encode()
    codes, words = cells.indices.to_numpy(), pd.Series(cells.dictionary, dtype="str")
    substitutes = _compute_substitutes(words, grid.source, settings)[codes]
    is_censored, was_text = np.isfinite(substitutes), is_text[rows, columns]

    def count_by_column(mask: np.ndarray) -> np.ndarray:
        return np.bincount(columns[mask], minlength=len(names))

    is_missing = mask_missing_text(words, settings) | words.str.fullmatch(_MISSING_NUMBER)
    is_resolved = is_censored | is_missing.to_numpy()[codes]
    # Bins such as `<50`, `50-60` and `>60` are categories.
    has_numbers = (number_counts > 0) | pd.Index(names).isin(settings.features)
    is_numeric = has_numbers & (count_by_column(was_text & ~is_resolved) == 0)
    is_numeric |= number_counts >= count_by_column(was_text)
    is_ambiguous = (words.str.fullmatch(_NOT_DONE_OR_DETECTED) & ~is_missing).to_numpy()[codes] & ~is_censored
    is_ambiguous &= (is_numeric & (np.fmin.reduce(values) > 0))[columns]
    if is_ambiguous.any():
        counts, word = count_by_column(is_ambiguous), words[codes[is_ambiguous][0]]
        choices = f"Under `table`, set `missing_values: [{word}]` or `censored_values: {{{word}: 0}}`."
        if counts.max() > max(2, _MAX_AMBIGUOUS_FRACTION * len(values)):
            raise MedmlError(
                f"{grid.source}: does '{word}' in '{names[counts.argmax()]}' mean not done, or not detected? {choices}"
            )
        warn(
            f"'{word}' was read as missing in {format_truncated_list(names[counts > 0])}, but may mean "
            f"not detected. {choices}"
        )
    is_resolved &= is_numeric[columns]
    values[rows[is_resolved], columns[is_resolved]] = substitutes[is_resolved]
    is_text[rows[is_resolved], columns[is_resolved]] = False
    if (is_inferred := is_resolved & is_censored & ~words.isin(settings.censored_values).to_numpy()[codes]).any():
        examples = format_truncated_list(
            f"'{words[code]}' as {substitutes[is_inferred][index]:g}"
            for code, index in zip(*np.unique(codes[is_inferred], return_index=True), strict=True)
        )
        affected = format_truncated_list(names[count_by_column(is_inferred) > 0])
        warn(f"{is_inferred.sum():,} values of {affected} are beyond a detection limit, and were read so: {examples}.")


def _compute_substitutes(words: pd.Series, source: str, settings: Settings) -> np.ndarray:
    """Return half of a lower limit, an upper limit itself, 0 for "not detected", and NaN for other text."""
    parts = words.str.extract(_LIMIT).fillna("")
    limits = parse_column(parts[1].rename("detection limit"), source)[0]
    substitutes = np.where(parts[0].str.match("[<≤]") & (limits > 0), limits / 2, limits)
    substitutes[words.str.fullmatch(_NOT_DETECTED)] = 0
    substitutes[words.isin(settings.missing_values)] = np.nan
    return words.map(settings.censored_values).astype(float).fillna(pd.Series(substitutes)).to_numpy()
