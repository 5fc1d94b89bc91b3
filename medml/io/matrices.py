"""Reader for precomputed distance and similarity matrices, square or triangular."""

from pathlib import Path

import numpy as np
import pandas as pd

from medml.errors import MedmlError, format_truncated_list, warn
from medml.io.phylip import read_phylip
from medml.io.tables.grids import Grid
from medml.io.tables.header import drop_blanks_and_comments, find_table, infer_header_row
from medml.io.tables.number_parsing import parse_numbers
from medml.io.tables.read import select_sheet
from medml.io.tables.sheets import read_sheets


def read_matrix(path: Path) -> tuple[list[str], np.ndarray]:
    """Return the ids and a square matrix. A triangle is mirrored, a missing diagonal is NaN, and asymmetry is kept."""
    if phylip := read_phylip(path):
        ids, matrix = _align_matrix(phylip[0], phylip[0], phylip[1], path)
        return ids, _fill_from_transpose(matrix, ids, path)
    rows, columns, body = _split_names(_drop_size_row(drop_blanks_and_comments(select_sheet(read_sheets(path)))))
    values, is_non_numeric = parse_numbers(body)
    is_annotation = is_non_numeric.any(axis=0) & np.isnan(values).all(axis=0) & ~np.isin(columns, rows)
    if len(annotations := np.array(columns)[is_annotation]):
        warn(f"{path.name}: the column {format_truncated_list(annotations)} holds text and was left out.")
    for row, column in np.argwhere((is_non_numeric | np.isinf(values)) & ~is_annotation):
        text = body[row, column].to_strings()[0]
        raise MedmlError(f"{path}, {body.format_cell_reference(row, column)}: '{text}' is not a finite number.")
    ids, matrix = _align_matrix(rows, np.array(columns)[~is_annotation].tolist(), values[:, ~is_annotation], path)
    return ids, _fill_from_transpose(matrix, ids, path)


def _drop_size_row(grid: Grid) -> Grid:
    """Drop the sample count above a PHYLIP matrix that a spreadsheet has saved."""
    cells = [cell for cell in grid[0, :].to_strings().to_pylist() if cell]
    return grid[1:, :] if cells == [str(grid.shape[0] - 1)] and _is_mostly_text(grid[:, 0]) else grid


def _split_names(grid: Grid) -> tuple[list[str], list[str], Grid]:
    """Return the row names, the column names and the value cells. The file may lack either kind of name."""
    height, width = grid.shape
    top = grid[infer_header_row(grid), :]
    names = set(top[:, 1:].to_strings().to_pylist()) - {""}
    left = grid[:, 0].to_strings().to_pylist()
    top_values, is_non_numeric = (array[0] for array in parse_numbers(top, "point"))
    # The first row of a symmetric matrix equals its first column, just as numeric names would.
    is_data = np.isfinite(top_values[[0, -1]]).all() and (top_values[0] in (0, 1) or len(set(left[1:])) < height - 1)
    has_numeric_names = len(names & set(left)) > len(names) / 2 and not is_data
    has_extra_row = height == width + 1 and top.mask_nonempty_cells().all()
    if is_non_numeric[1:].sum() > len(names) / 2 or has_numeric_names or has_extra_row:
        table = find_table(grid)
        columns, body = table.names, table.body
        # Row names are in the outer column that repeats the header, or else in a non-numeric first column.
        first, last = (body[:, index].to_strings().to_pylist() for index in (0, -1))
        first_overlap, last_overlap = len(set(first) & set(columns)), len(set(last) & set(columns))
        if last_overlap > max(len(last) / 2, first_overlap) and not has_numeric_names:
            return last, columns[:-1], body[:, :-1]
        if body.shape[1] != body.shape[0] or has_numeric_names or _is_mostly_text(body[:, 0]):
            return first, columns[1:], body[:, 1:]
        return columns, columns, body
    if _is_mostly_text(grid[:, 0]):
        if width - 1 > height:
            raise MedmlError(f"{grid.source} is not a square matrix: it has {height} rows of {width - 1} values.")
        return left, left[: width - 1], grid[:, 1:]
    return [str(row + 1) for row in range(height)], [str(column + 1) for column in range(width)], grid


def _is_mostly_text(column: Grid) -> bool:
    return parse_numbers(column, "point")[1].mean() > 0.5


def _align_matrix(rows: list[str], columns: list[str], values: np.ndarray, path: Path) -> tuple[list[str], np.ndarray]:
    """Return the ids, and a square matrix with both axes in their order."""
    for names in (rows, columns):
        if "" in names or (is_duplicate := pd.Index(names).duplicated()).any():
            name = "" if "" in names else names[is_duplicate.argmax()]
            raise MedmlError(f"{path}: every row and column needs a unique name, but '{name}' is empty or repeats.")
    columns = _restore_column_names(columns, rows)
    only_columns, only_rows = sorted(set(columns) - set(rows)), sorted(set(rows) - set(columns))
    # A triangle without its diagonal has no row for the first sample or no column for the last, or the reverse.
    is_triangle = np.isnan(values).any() and len(only_columns) <= 1 and len(only_rows) <= 1
    if (only_columns or only_rows) and not is_triangle:
        raise MedmlError(
            f"{path} is not a square matrix with the same names on both sides. "
            f"Only among its {len(rows)} rows: {format_truncated_list(only_rows) or 'none'}. "
            f"Only among its {len(columns)} columns: {format_truncated_list(only_columns) or 'none'}."
        )
    ids = pd.Index([*only_columns, *rows] if columns[:1] == only_columns else [*rows, *only_columns])
    matrix = np.full((len(ids), len(ids)), np.nan)
    matrix[np.ix_(ids.get_indexer(rows), ids.get_indexer(columns))] = values
    return ids.tolist(), matrix


def _restore_column_names(columns: list[str], rows: list[str]) -> list[str]:
    """Undo R's `make.names`, which writes '1 a' as X1.a, and the default column numbering of R and pandas."""
    numberings = (("V", 1), ("X", 1), ("", 0))
    defaults = ([f"{prefix}{start + index}" for index in range(len(rows))] for prefix, start in numberings)
    row_set = set(rows)
    if columns in defaults and row_set.isdisjoint(columns):
        return rows
    keys = {name: "".join(filter(str.isalnum, name.casefold())) for name in (*rows, *columns)}
    rows_by_key = {prefix + keys[row]: row for prefix in ("x", "") for row in rows}
    restored = [name if name in row_set else rows_by_key.get(keys[name], name) for name in columns]
    return restored if len(set(restored)) == len(columns) else columns


def _fill_from_transpose(matrix: np.ndarray, ids: list[str], path: Path) -> np.ndarray:
    if len(ids) < 2:
        raise MedmlError(f"{path} holds fewer than two samples.")
    lower = np.tri(len(ids), k=-1, dtype=bool)
    for triangle in (lower, lower.T):
        if len(ids) > 2 and not matrix[triangle].any() and np.nan_to_num(matrix[triangle.T]).any():
            warn(f"One triangle of {path.name} is all zeros, so the other was mirrored.")
            matrix[triangle] = np.nan
    is_missing = np.isnan(matrix)
    if pairs := [f"{ids[i]} and {ids[j]}" for i, j in np.argwhere(is_missing & is_missing.T & lower)[:1000]]:
        raise MedmlError(f"{path} has no value for {format_truncated_list(pairs)}.")
    if (is_missing & (lower | lower.T)).any() and not (is_missing[lower].all() or is_missing[lower.T].all()):
        warn(f"{path.name} has empty cells, which were filled from across the diagonal.")
    return np.where(is_missing, matrix.T, matrix)
