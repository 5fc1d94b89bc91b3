"""Sample sheets: additional columns for a feature table, joined by id."""

import pandas as pd

from medml.config.tables import Table as Settings
from medml.design.names import resolve_name_collision
from medml.errors import MedmlError, format_truncated_list, warn
from medml.io.feature_tables.features import extract_features
from medml.io.tables.names import match_key_column
from medml.io.tables.table import Table, to_string_frame


def join_sample_sheet(
    sheet: Table, ids: pd.Series, metadata: pd.DataFrame, features: pd.DataFrame, settings: Settings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Add the columns of `sheet` to `metadata`, or to `features` if `settings` lists them as features."""
    text, path = to_string_frame(sheet), sheet.body.source
    key, rows = match_key_column(text, ids.tolist(), settings.id or "id")
    if (rows < 0).all() or (ids.name is None and settings.samples_in == "rows"):
        is_transposed = any(text[name].isin(features.columns[:20]).any() for name in text)
        hint = "The samples appear to be columns: set table.samples_in." if is_transposed else "Set table.id."
        raise MedmlError(f"No column of {path} holds the table's ids ({format_truncated_list(ids, 3)}). {hint}")
    pairs = zip(text[key].iloc[rows[rows >= 0]], ids[rows >= 0], strict=True)
    if renamed := {name: sample_id for name, sample_id in pairs if name != sample_id}:
        examples = format_truncated_list((f"'{sample_id}' to '{name}'" for name, sample_id in renamed.items()), 3)
        warn(f"{len(renamed):,} ids are written differently in table.sample_sheet, and were matched: {examples}.")
    sheet_ids = text[key].map(lambda name: renamed.get(name, name))
    is_matched = sheet_ids.isin(ids).to_numpy()
    if len(duplicates := sheet_ids[sheet_ids.duplicated() & is_matched]):
        raise MedmlError(f"{path}, row {duplicates.index[0]}: the id '{duplicates.iloc[0]}' is a duplicate.")
    if len(absent := ids[~ids.isin(sheet_ids)]):
        warn(f"{len(absent):,} samples have no row in table.sample_sheet: {format_truncated_list(absent, 100)}.")
    if len(unused := sheet_ids[~is_matched]):
        warn(f"{len(unused):,} ids of table.sample_sheet are not in the table: {format_truncated_list(unused, 100)}.")

    def align_rows(frame: pd.DataFrame) -> pd.DataFrame:
        return frame[is_matched].set_axis(sheet_ids[is_matched]).reindex(ids).reset_index(drop=True)

    requested = {*settings.features, *settings.categories} - set(features.columns)
    sheet_features, _ = extract_features(sheet, settings, set(sheet.names) - requested, has_wells=False)
    sheet_metadata = align_rows(text.drop(columns=[key, *sheet_features])).fillna("")
    for name in sheet_metadata.columns.intersection(metadata.columns):
        table_values, sheet_values = metadata[name], sheet_metadata.pop(name)
        has_conflict = (table_values != sheet_values) & (table_values != "") & (sheet_values != "")
        if conflicts := format_truncated_list(ids[has_conflict]):
            raise MedmlError(f"The table and {path} disagree about '{name}' of {conflicts}. Remove one of the columns.")
        metadata[name] = table_values.mask(table_values == "", sheet_values)
    sheet_metadata = sheet_metadata.rename(columns=lambda name: resolve_name_collision(name, features, "sheet_"))
    return metadata.join(sheet_metadata), features.join(align_rows(sheet_features)) if sheet_features.size else features
