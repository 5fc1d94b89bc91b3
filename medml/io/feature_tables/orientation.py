"""Orientation of a feature table, so that each row is a sample with an id and each column has a unique name."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from medml.config.tables import Table as Settings
from medml.design.column_roles import is_id_column
from medml.errors import MedmlError, format_truncated_list, warn
from medml.io.feature_tables.cellprofiler import read_database
from medml.io.feature_tables.containers import Container, create_table, open_container
from medml.io.feature_tables.count_files import read_count_files
from medml.io.feature_tables.formats import COUNT_FILES, PLAIN, TableFormat, find_matching_columns
from medml.io.feature_tables.sample_columns import select_sample_columns
from medml.io.tables.categories import find_unexpected_dates, format_date_message
from medml.io.tables.columns import find_column, require_column
from medml.io.tables.grids import Grid, match_regex
from medml.io.tables.header import find_table
from medml.io.tables.number_parsing import parse_numbers, reject_thousands_points
from medml.io.tables.sheets import detect_file_format
from medml.io.tables.table import Table, fill_missing_names


@dataclass(frozen=True)
class SampleTable:
    """A table with a row per sample, and what else its file holds."""

    table: Table
    ids: pd.Series  # named after their column, if they have one
    table_format: TableFormat
    is_transposed: bool = False
    sample_sheet: Table | None = None
    feature_annotations: pd.DataFrame = field(default_factory=pd.DataFrame)  # indexed by feature
    has_decimal_commas: bool = False  # also judged by the columns that were set aside


def open_samples(settings: Settings) -> SampleTable:
    container = _open_source(settings)
    if (table := container.table) is None:
        raise MedmlError(
            f"{settings.path} describes samples, but has no values, as is usual for sequencing studies. Set table.path "
            "to the series' supplementary file of counts, and table.sample_sheet to this file."
        )
    _validate_structure(table)
    has_label_column = settings.label and find_column(table.names, settings.label)
    is_implied = (container.table_format.has_samples_in_columns or settings.sample_pattern) and not has_label_column
    if settings.samples_in == "columns" or is_implied:
        return _transpose_table(table, container, settings)
    table = _make_names_unique(replace(table, names=[table.names[0] or "row_name", *table.names[1:]]), settings)
    table_format = PLAIN if container.table_format.has_samples_in_columns else container.table_format
    return SampleTable(table, _read_ids(table, settings), table_format)


def _open_source(settings: Settings) -> Container:
    if settings.path.is_dir():
        counts = read_count_files(settings.path, settings.sample_sheet, settings.decimal)
        return Container(create_table(str(settings.path), counts), COUNT_FILES)
    if detect_file_format(settings.path) == "sqlite":
        return Container(find_table(read_database(settings.path, settings.objects)), PLAIN)
    return open_container(settings.path, settings.sheet)


def _validate_structure(table: Table) -> None:
    """Raise if a row is truncated or the header row is missing."""
    body = table.body
    if body.row_lengths is not None:
        column_count = body.columns[-1] + 1
        if len(short_rows := body.rows[body.row_lengths[body.rows] < column_count]):
            raise MedmlError(
                f"{body.source}: row {short_rows[0] + 1} has {body.row_lengths[short_rows[0]]} cells, but the table "
                f"has {column_count} columns. If the file is not truncated, add the row's empty cells."
            )
    # Numeric column names, such as wavelengths or times, are monotonic; measurements are not.
    header = pd.to_numeric(pd.Series(table.names[:200]).str.replace(",", "."), errors="coerce")
    numbers, preview = header.dropna(), format_truncated_list(table.names, 3)
    is_monotonic = numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing
    if len(numbers) >= len(header) / 2 and (numbers % 1 > 0).any() and not is_monotonic:
        raise MedmlError(f"{body.source} starts with numbers ({preview}). Add a row of column names.")


def _transpose_table(table: Table, container: Container, settings: Settings) -> SampleTable:
    """Transpose a table with features in rows, and set aside the columns that annotate the features."""
    table_format = container.table_format
    name_index, ids = select_sample_columns(table, table_format, container.annotation_count, settings)
    if table_format.rejection_flags:
        flags = np.array(find_matching_columns(table.names, table_format.rejection_flags), int)
        if (is_rejected := (table.body[:, flags].to_array() == "+").any(axis=1)).any():
            warn(f"{is_rejected.sum():,} rows that {table_format.name} marks as decoys or contaminants were left out.")
            table = replace(table, body=table.body[~is_rejected, :])
    header, columns = table.body[:, name_index].transpose(), ids.index.to_numpy()
    transposed = Table(header.to_strings().to_pylist(), header, table.body[:, columns].transpose())
    transposed = _make_names_unique(transposed, settings)
    others = np.setdiff1d(np.arange(len(table.names)), [name_index, *columns])
    is_text = parse_numbers(table.body[:1000, others], "point")[1].any(axis=0)
    has_decimal_commas = bool(table_format.name) and _has_decimal_commas(table.body[:100, :])
    if settings.decimal == "auto" and not has_decimal_commas:
        reject_thousands_points(table.body[:, columns])
    annotations = table.to_frame(others[is_text]).set_axis(transposed.names)
    ids = _validate_ids(ids.reset_index(drop=True), table.header[:, columns].transpose())
    return SampleTable(transposed, ids, table_format, True, container.sample_sheet, annotations, has_decimal_commas)


def _has_decimal_commas(grid: Grid) -> bool:
    """A tool's scores and masses show the decimal mark, which intensities such as 908.718 do not."""
    cells, template = grid.to_strings(), r"^-?\d+[{}](\d\d?|\d{{4,}})$"
    return bool(match_regex(cells, template.format(",")).any()) and not match_regex(cells, template.format(".")).any()


def _make_names_unique(table: Table, settings: Settings) -> Table:
    names = pd.Series(fill_missing_names(table).names)
    _warn_about_dates(names, table.header.transpose())
    if duplicates := names[names.duplicated()].unique().tolist():
        if ambiguous := [name for name in (settings.id, settings.label) if name and find_column(duplicates, name)]:
            raise MedmlError(f"{table.body.source} has more than one column '{ambiguous[0]}'. Rename or remove one.")
        warn(f"Feature names repeat and were numbered like '{duplicates[0]} (2)': {format_truncated_list(duplicates)}.")
    while (is_duplicate := names.duplicated()).any():
        names = names.mask(is_duplicate, names + " (" + (names.groupby(names).cumcount() + 1).astype("str") + ")")
    return replace(table, names=names.tolist())


def _read_ids(table: Table, settings: Settings) -> pd.Series:
    """Return the column of ids, or else the row numbers."""
    if settings.id:
        index = table.names.index(require_column(table.names, settings.id, settings.path, "table.id"))
        return _validate_ids(table.to_frame([index]).iloc[:, 0], table.body[:, index])
    first = table.names[0]
    may_be_id = is_id_column(first) or parse_numbers(table.body[:1000, 0], "point")[1].mean() > 0.5
    for name in (find_column(table.names, "id"), may_be_id and first, find_column(table.names, "sample_id", "sample")):
        if name and not find_column([name], settings.label or "", *settings.features, *settings.categories):
            index = table.names.index(name)
            ids = table.to_frame([index])[name]
            if ids.is_unique and (name.lower() == "id" or (ids != "").all()):
                return _validate_ids(ids, table.body[:, index], is_unique=True)
    return pd.Series(np.arange(1, table.body.shape[0] + 1)).astype("str")


def _validate_ids(ids: pd.Series, cells: Grid, is_unique: bool = False) -> pd.Series:
    if len(invalid := np.flatnonzero((ids == "") | (not is_unique and ids.duplicated()))):
        problem = f"the id '{ids[invalid[0]]}' is a duplicate" if ids[invalid[0]] else "the id is missing"
        raise MedmlError(
            f"{cells.source}, {cells.format_cell_reference(invalid[0], 0)}: {problem}. "
            "Each sample requires a unique id."
        )
    _warn_about_dates(ids.rename(None), cells)
    return ids


def _warn_about_dates(names: pd.Series, cells: Grid) -> None:
    if len(rows := find_unexpected_dates(names)):
        others = format_truncated_list(f"'{names[row]}' ({cells.format_cell_reference(row, 0)})" for row in rows[1:])
        message = format_date_message(f"{cells.source}, {cells.format_cell_reference(rows[0], 0)}", names[rows[0]])
        warn(f"{message} The same applies to {others}." if others else message)
