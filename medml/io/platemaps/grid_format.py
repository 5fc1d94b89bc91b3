"""Plate maps in grid format: one block of cells per variable, with row letters and column numbers."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from medml.design.wells import MAX_COLUMN_COUNT, ROW_INDICES, format_well_name
from medml.errors import MedmlError, warn
from medml.io.tables.categories import find_unexpected_dates, format_date_message
from medml.io.tables.grids import Grid

_COLUMN_NUMBER = re.compile(r"(?i)(?:col(?:umn)? ?|x)?([0-9]{1,3})(?:\.0)?")
_GENERIC_CAPTION = re.compile(
    r"(?i)\W*|(rows?|wells?)(\W*col\w*)?|x|unnamed: 0|plate|(plate[ _]?)?(map|layout)"
    r"|(sheet|tabelle|feuil|hoja|foglio|blad) ?\d*"
)
_PLATE_CAPTION = re.compile(r"(?i)(plate|layout|barcode)[ _:#-]*\w*\d\w*|(plate|layout)[ _][a-z]")


class Block(NamedTuple):
    captions: list[str]  # the corner cell, the title above it and the sheet name
    values: pd.Series  # indexed by well
    cell_reference: str


def find_blocks(grid: Grid) -> list[Block]:
    """Return the blocks of a sheet, which may be stacked, side by side or transposed."""
    grid = grid[grid.mask_nonempty_rows(), grid.mask_nonempty_columns()]
    cells = grid.to_array()
    return list(_parse_blocks(grid, cells)) or list(_parse_blocks(grid.transpose(), cells.T))


def combine_blocks(blocks: list[Block], layouts: Collection[str] = ()) -> pd.DataFrame:
    """Return the columns plate, well and one per variable. If a variable repeats, another caption names the plate."""
    names = [_parse_captions(block.captions, layouts) for block in blocks]
    has_repeated_variable = len({variable for variable, _ in names}) < len(names)
    plates: dict[str, dict[str, pd.Series]] = defaultdict(dict)
    for block, (variable, caption) in zip(blocks, names, strict=True):
        plate = caption if has_repeated_variable or caption in layouts else ""
        if variable in plates[plate]:
            raise MedmlError(
                f"{block.cell_reference}: a second grid for '{variable}'. Write each grid's variable in its corner "
                "cell and, if there are several plates, the plate's name above it or as the sheet's name."
            )
        plates[plate][variable] = block.values
    defaults = plates.pop("", {}) if len(plates) > 1 else {}
    tables = {plate: pd.DataFrame(defaults | variables).sort_index() for plate, variables in plates.items()}
    return pd.concat(tables, names=["plate", "well"]).fillna("").astype("str").reset_index()


def _parse_captions(captions: list[str], layouts: Collection[str]) -> tuple[str, str]:
    """Return the variable name and the plate name, which may be ""."""
    captions = [caption for caption in captions if caption in layouts or not _GENERIC_CAPTION.fullmatch(caption)]
    plates = [caption for caption in captions if caption in layouts or _PLATE_CAPTION.fullmatch(caption)]
    variable, *others = [caption for caption in captions if caption not in plates] or ["treatment"]
    return variable, [*plates, *(caption for caption in reversed(others) if caption != variable), ""][0]


def _parse_blocks(grid: Grid, cells: np.ndarray) -> Iterator[Block]:
    plate_rows = np.array([ROW_INDICES.get(cell.upper(), -1) for cell in cells.ravel()]).reshape(cells.shape)
    corners = _find_corners(cells, plate_rows)

    def locate_cell(row: int, column: int) -> str:
        return f"{grid.source}, {grid.format_cell_reference(row, column)}"

    for top, left, plate_columns in corners:
        width = len(plate_columns)
        end = min((row for row, column, _ in corners if column == left and row > top), default=len(cells))
        columns = slice(left + 1, left + 1 + width)
        rows = [row for row in range(top + 1, end) if plate_rows[row, left] >= 0]
        for row in range(top + 1, rows[-1]):
            if row not in rows and any(cells[row, columns]):
                raise MedmlError(f"{locate_cell(row, left)}: '{cells[row, left]}' is not a row letter.")
        if skipped := [row for row in range(rows[-1] + 1, end) if (cells[row, columns] != "").mean() > 0.5]:
            warn(f"{locate_cell(skipped[0], left)}: a row without a letter was left out of the plate map.")
        wells = pd.Index([format_well_name(plate_rows[row, left], column) for row in rows for column in plate_columns])
        if wells.has_duplicates:
            row = rows[wells.duplicated().argmax() // width]
            raise MedmlError(f"{locate_cell(row, left)}: the grid has row {cells[row, left]} twice.")
        # A single cell above a block is its title; above the only block and an empty row, it is the file's title.
        has_title = top > 0 and (len(corners) > 1 or grid.rows[top] - grid.rows[top - 1] == 1)
        above = list(set(cells[top - 1, left : columns.stop]) - {""}) if has_title else []
        title = above[0].rstrip(": ") if len(above) == 1 and above[0].upper() not in ROW_INDICES else ""
        captions = [cells[top, left], title, grid.sheet]
        values = pd.Series(cells[rows, columns].ravel(), wells, dtype="str", name=" ".join(captions))
        for index in find_unexpected_dates(values):
            cell_reference = locate_cell(rows[index // width], columns.start + index % width)
            raise MedmlError(format_date_message(f"{cell_reference} (well {wells[index]})", values.iloc[index]))
        yield Block(captions, values, locate_cell(top, left))


def _find_corners(cells: np.ndarray, plate_rows: np.ndarray) -> list[tuple[int, int, list[int]]]:
    """Return each cell outside other blocks that is above a row letter and left of increasing column numbers."""
    corners: list[tuple[int, int, list[int]]] = []
    for top, left in np.argwhere((plate_rows[:-1] < 0) & (plate_rows[1:] >= 0)):
        plate_columns: list[int] = []
        for match in map(_COLUMN_NUMBER.fullmatch, cells[top, left + 1 :]):
            if not match or not max(plate_columns, default=-1) < int(match[1]) - 1 < MAX_COLUMN_COUNT:
                break
            plate_columns.append(int(match[1]) - 1)
        if len(plate_columns) > 1 and not any(
            column < left <= column + len(others) and (row == top or plate_rows[top, column] >= 0)
            for row, column, others in corners
        ):
            corners.append((top, left, plate_columns))
    return corners
