"""Detection and parsing of the plate and well columns of a table."""

from collections.abc import Iterable

import pandas as pd

from medml.design.column_roles import COLUMN_NAMES, ROW_NAMES, WELL_NAMES
from medml.design.wells import find_well, normalize_well_name
from medml.errors import MedmlError, format_truncated_list
from medml.io.tables.columns import find_column


def find_well_columns(names: Iterable[str]) -> list[str]:
    """Return the name of the well column, or else those of the row and column columns, or else []."""
    names = list(names)
    if well := find_column(names, *WELL_NAMES):
        return [well]
    row, column = find_column(names, *ROW_NAMES), find_column(names, *COLUMN_NAMES)
    return [row, column] if row and column else []


def parse_well_names(cells: pd.DataFrame, source: object) -> pd.Series:
    """Convert the well columns, indexed by row number in the file, to names such as A01; "" where empty."""
    raw_names = cells.iloc[:, 0]
    if cells.shape[1] == 2:
        row, column = (cells[name].str.removesuffix(".0") for name in cells)
        raw_names = (row + column).mask(row.str.isdigit(), "r" + row + "c" + column)
    normalized = {"": ""}
    for row_number, text in raw_names[raw_names != ""].drop_duplicates().items():
        try:
            normalized[text] = normalize_well_name(text)
        except MedmlError as error:
            raise MedmlError(f"{source}, row {row_number}, column '{cells.columns[0]}': {error}") from None
    return raw_names.map(normalized).astype("str")


def is_well_column(cells: pd.Series) -> bool:
    return len(cells) > 0 and all(map(find_well, cells.unique()))


def format_well_keys(wells: pd.DataFrame, max_count: int = 5) -> str:
    """List the first rows of the columns plate and well for a message."""
    return format_truncated_list((wells["plate"] + " " + wells["well"]).str.strip(), max_count)
