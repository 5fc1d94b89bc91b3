"""Extraction of a table's numeric and categorical features."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from medml.config.tables import Table as Settings
from medml.design.column_roles import ColumnRole, infer_column_roles, is_comment_column, is_free_text
from medml.errors import MedmlError
from medml.io.feature_tables.formats import PLAIN, TableFormat, find_matching_columns
from medml.io.feature_tables.missing_values import mask_missing_text, resolve_special_cells
from medml.io.tables.categories import normalize_categories
from medml.io.tables.number_parsing import parse_numbers_and_words
from medml.io.tables.table import Table

MAX_CATEGORY_LEVELS = 1000  # Each level becomes a column of the model's matrix.

_BOOLEAN_VALUES = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_QUANTITY_PATTERN = r"[<>~$€£]? ?-?\d+([.,]\d+)? ?(%|[°µμ]?[A-Za-z]{1,3}(/\w{1,3})?)?"


def extract_features(
    table: Table,
    settings: Settings,
    metadata_columns: Collection[object],
    has_wells: bool,
    table_format: TableFormat = PLAIN,
) -> tuple[pd.DataFrame, dict[str, ColumnRole]]:
    """Return the features, and the role of every other column. `metadata_columns` are never features."""
    names = pd.Index(table.names)
    values, is_non_numeric, word_indices = parse_numbers_and_words(table.body, settings.decimal)
    roles = infer_column_roles(names, values, has_wells)
    if table_format.metadata_pattern:
        roles[find_matching_columns(table.names, table_format.metadata_pattern)] = ColumnRole.METADATA
    is_category, is_configured = (
        names.isin(settings.categories),
        names.isin([*settings.features, *settings.categories, *settings.class_counts]),
    )
    roles[is_configured] = ColumnRole.FEATURE
    roles[names.isin(list(metadata_columns))] = ColumnRole.CONFIGURED
    is_number = (roles == ColumnRole.FEATURE) & ~is_category
    resolve_special_cells(table, values, is_non_numeric, word_indices, is_number, settings, table_format)

    categories = {}
    for index in np.flatnonzero((is_non_numeric.any(axis=0) | is_category) & (roles == ColumnRole.FEATURE)).tolist():
        name, text = names[index], table.to_frame([index]).iloc[:, 0]
        is_comment = is_comment_column(name)
        if not is_category[index] and not is_comment:
            _reject_mixed_column(table, index, text, values[:, index], is_non_numeric[:, index])
        text = text.mask(mask_missing_text(text, settings))
        if not is_configured[index] and (is_comment or is_free_text(text.dropna())):
            roles[index] = ColumnRole.FREE_TEXT
        elif not is_configured[index] and has_wells:
            roles[index] = ColumnRole.WELL_ANNOTATION
        elif not is_category[index] and text.dropna().str.lower().isin(_BOOLEAN_VALUES).all():
            values[:, index] = text.str.lower().map(_BOOLEAN_VALUES)
        else:
            categories[name] = normalize_categories(text, f"the column '{name}'").astype("category")
            if (level_count := len(categories[name].cat.categories)) > MAX_CATEGORY_LEVELS:
                raise MedmlError(
                    f"{table.body.source}: the category '{name}' has {level_count:,} different values, and the limit "
                    f"is {MAX_CATEGORY_LEVELS:,}. Merge its rare values, or list it in table.metadata instead."
                )

    is_feature = roles == ColumnRole.FEATURE
    features = pd.DataFrame(_select_columns(values, is_feature), columns=names[is_feature], copy=False)
    if categories:
        features = features.drop(columns=list(categories)).join(pd.DataFrame(categories))[features.columns]
    return features, dict(zip(names[~is_feature], map(ColumnRole, roles[~is_feature]), strict=True))


def _select_columns(values: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """Return `values[:, is_kept]` as a view, by moving these columns to the right end of `values` in place."""
    start = len(is_kept) - is_kept.sum()
    for target, source in reversed(list(enumerate(np.flatnonzero(is_kept).tolist(), start))):
        if target != source:
            values[:, target] = values[:, source]
    return values[:, start:]


def _reject_mixed_column(table: Table, index: int, text: pd.Series, values: np.ndarray, is_text: np.ndarray) -> None:
    """Raise if the column at `index` is numeric apart from the cells in `is_text`, or holds numbers with units."""
    numbers = values[~np.isnan(values)]
    has_units = text[is_text].str.fullmatch(_QUANTITY_PATTERN).all() and is_free_text(text[is_text])
    if len(numbers) >= is_text.sum() or len(np.unique(numbers)) > 3 * text[is_text].nunique() or has_units:
        row, name = int(is_text.argmax()), table.names[index]
        raise MedmlError(
            f"{table.body.source}, {table.body.format_cell_reference(row, index)}: '{text[row]}' is not a number, "
            f"but '{name}' appears "
            "to be numeric. Correct or clear the cell, list its text in table.missing_values or "
            "table.censored_values, or list the column in table.categories or table.metadata."
        )
