"""Entry points that select a sheet of a file and locate its table."""

from collections.abc import Collection
from pathlib import Path

from medml.errors import MedmlError, format_truncated_list, suggest_closest_name, warn
from medml.io.tables.columns import find_column
from medml.io.tables.grids import Grid
from medml.io.tables.header import find_table, has_header
from medml.io.tables.sheets import read_sheets
from medml.io.tables.table import Table


def open_table(
    path: Path, expected_columns: Collection[str] = (), sheet: str | None = None, allow_empty: bool = False
) -> Table:
    """Return a file's table. A row that contains an expected column name is the header."""
    return find_table(select_sheet(read_sheets(Path(path)), expected_columns, sheet), expected_columns, allow_empty)


def select_sheet(grids: list[Grid], expected_columns: Collection[str] = (), sheet: str | None = None) -> Grid:
    """Return the grid named `sheet`, or else the largest of those with an expected column."""
    if sheet is not None:
        names = [grid.sheet for grid in grids]
        if (name := find_column(names, sheet)) is None:
            suggestion = suggest_closest_name(sheet, names)
            raise MedmlError(f"There is no sheet '{sheet}' beside {grids[0].source}. {suggestion}")
        return grids[names.index(name)]
    if len(grids) == 1:
        return grids[0]
    candidates = [grid for grid in grids if has_header(grid, expected_columns)] or grids
    largest = max(candidates, key=lambda grid: grid.mask_nonempty_rows().sum() * grid.mask_nonempty_columns().sum())
    if skipped := [grid.sheet for grid in candidates if grid is not largest and grid.mask_nonempty_columns().sum() > 1]:
        warn(f"Only one sheet was read: {largest.source}, and not {format_truncated_list(skipped)}.")
    return largest
