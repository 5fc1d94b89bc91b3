"""Detection of a table's header and body among titles, comments, units, totals and empty rows."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np
import pyarrow.compute as pc

from medml.design.names import normalize_column_name
from medml.errors import MedmlError, warn
from medml.io.tables.grids import Grid, match_regex
from medml.io.tables.table import Table

_HEAD_ROWS, _HEAD_COLUMNS = 200, 60  # the region that is searched for the header
_NUMBER = re.compile(r"[+-]?[\d.,]*\d([eE][+-]?\d+)?|NA|NaN|nan")
_TOTAL = re.compile(r"(grand )?totals?:?|sum", re.IGNORECASE)


def find_table(grid: Grid, expected_columns: Collection[str] = (), allow_empty: bool = False) -> Table:
    """Split a sheet into header and body, without titles, comments, totals, and empty rows and columns."""
    grid = drop_blanks_and_comments(grid)
    row = _find_row_by_names(grid, expected_columns)
    row = infer_header_row(grid) if row is None else row
    is_nonempty = grid[row:, :].mask_nonempty_columns()
    row_above, grid = grid[max(row - 1, 0), is_nonempty], grid[row:, is_nonempty]
    if grid.shape[0] < 2 and not allow_empty:
        raise MedmlError(f"{grid.source} has no rows below its header.")
    header, body = grid[0, :], _drop_total_row(_drop_units_row(grid[1:, :]))
    names = header.to_strings().to_pylist()
    if row and len(set(names)) < len(names) and row_above.mask_nonempty_cells().all():
        # CellProfiler's two-row header has the object above each name, such as Nuclei above AreaShape_Area.
        counts, pairs = Counter(names), zip(row_above.to_strings().to_pylist(), names, strict=True)
        names = [f"{group}_{name}" if name and counts[name] > 1 else name for group, name in pairs]
    if grid.row_lengths is not None and body.shape[0]:
        header_length = grid.row_lengths[header.rows[0]]
        if not names[-1] and grid.row_lengths[body.rows].min() > header_length and _has_row_names(body):
            return Table(["", *names[:-1]], header[:, np.roll(np.arange(len(names)), 1)], body)
        is_too_long = body[:, body.columns >= header_length].mask_nonempty_rows()
        if is_too_long.any() and not is_too_long.all():
            raise MedmlError(
                f"{grid.source}: row {body.rows[is_too_long][0] + 1} has more cells than the header. "
                f"Put quotes around text and numbers that contain a '{grid.delimiter}'."
            )
    return Table(names, header, body)


def has_header(grid: Grid, expected_columns: Collection[str]) -> bool:
    return _find_row_by_names(grid, expected_columns) is not None


def _find_row_by_names(grid: Grid, expected_columns: Collection[str]) -> int | None:
    """Return the row with the most expected names, then the most cells: a title such as 'Plate, 7' is no header."""
    if not (keys := {normalize_column_name(name) for name in expected_columns}):
        return None
    head = grid[:_HEAD_ROWS, :_HEAD_COLUMNS].to_array()
    counts = [sum(normalize_column_name(cell) in keys for cell in set(row)) for row in head]
    return max(np.flatnonzero(counts).tolist(), key=lambda row: (counts[row], (head[row] != "").sum()), default=None)


def infer_header_row(grid: Grid) -> int:
    """Return the first row that is over half full, or a fuller non-numeric row above numbers or below an empty row."""
    head = grid[:_HEAD_ROWS, :_HEAD_COLUMNS].to_array()
    cell_counts = 1 + (head[:, 1:] != "").sum(axis=1)  # the corner cell may be empty
    row, fullest = int((cell_counts > cell_counts.max() / 2).argmax()), int(cell_counts.argmax())
    if fullest > row and not _has_number(head[fullest]):
        follows_empty_row = grid.rows[fullest] - grid.rows[fullest - 1] > 1
        row = fullest if follows_empty_row or _has_number(head[fullest + 1 : fullest + 4].ravel()) else row
    has_group_names = ((head[row, 1:] == head[row, :-1]) & (head[row, 1:] != "")).any()
    if has_group_names and row + 2 < len(head) and not _has_number(head[row + 1]) and _has_number(head[row + 2]):
        return row + 1
    return row


def _has_number(cells: np.ndarray) -> bool:
    return any(map(_NUMBER.fullmatch, cells))


def _has_row_names(body: Grid) -> bool:
    """Return whether rows longer than the header start with R's unquoted row names, rather than end with a note."""
    is_filled = body[:, -1].mask_nonempty_cells().mean() > 0.5
    return is_filled and pc.count_distinct(body[:, 0].to_strings()).as_py() == body.shape[0]


def drop_blanks_and_comments(grid: Grid) -> Grid:
    """Drop empty rows and columns, and single-cell rows that start with # or a code fence."""
    is_kept = grid[:, 1:].mask_nonempty_rows()
    cells = grid[~is_kept, 0].take_strings()
    is_kept[~is_kept] = grid[~is_kept, 0].mask_nonempty_rows() & ~match_regex(cells, "^(#|```)")
    grid = grid[is_kept if is_kept.any() else grid.mask_nonempty_rows(), :]
    return grid[:, grid.mask_nonempty_columns()]


def _drop_units_row(body: Grid) -> Grid:
    """Drop a first row that has an empty first cell, and non-numeric cells only above numeric columns."""
    head = body[:3, :_HEAD_COLUMNS].to_array()
    if len(head) < 3 or head[0, 0] or not head[1:, 0].all() or _has_number(head[0]):
        return body
    has_unit = head[0] != ""
    if not has_unit.any() or not all(map(_NUMBER.fullmatch, head[1, has_unit])):
        return body
    warn(f"Row {body.rows[0] + 1} of {body.source} was left out: it looks like a row of units.")
    return body[1:, :]


def _drop_total_row(body: Grid) -> Grid:
    if body.shape[0] < 3 or not _TOTAL.fullmatch(name := body[-1, 0].to_strings()[0].as_py()):
        return body
    if name in body[:-1, 0].to_strings().to_pylist():
        return body
    warn(f"The last row of {body.source}, '{name}', was left out: it looks like a row of totals.")
    return body[:-1, :]
