"""The untyped cells of a sheet, independent of the file format."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from medml.errors import MedmlError
from medml.io.results import ESCAPED_PATTERN

MAX_CELLS = 500_000_000
MAX_COLUMNS = 1_000_000

TEXT = pa.large_string()
WHITESPACE = " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff"


@dataclass(frozen=True)
class Cells:
    """A sheet's cells in the order of their file. A line is a row of a text file, or a column of a typed file.

    The cell at a position of a line is `strings[line_starts[line] + position]`. Where that is null or past the end of
    the line, it is `numbers[line, position]`, or empty if there are no `numbers`.
    """

    strings: pa.Array
    line_starts: np.ndarray  # has one more element than there are lines
    numbers: np.ndarray | None = None  # of a typed file; NaN for the other cells


@dataclass(frozen=True)
class Grid:
    """A 2D view of `Cells`, so that no operation has a per-column cost. `rows` and `columns` index the file's."""

    source: str  # file and sheet, for messages
    cells: Cells
    rows: np.ndarray
    columns: np.ndarray
    is_transposed: bool = False
    sheet: str = ""
    delimiter: str = ""
    row_lengths: np.ndarray | None = None  # cell count of each row of a text file

    @classmethod
    def from_cells(cls, source: str, cells: Cells, **fields: Any) -> Grid:
        lengths = np.diff(cells.line_starts)
        height, width = (len(lengths), lengths.max(initial=1)) if cells.numbers is None else cells.numbers.shape[::-1]
        return cls(source, cells, np.arange(height), np.arange(width), **fields)

    @property
    def has_lines_in_rows(self) -> bool:
        return (self.cells.numbers is None) != self.is_transposed

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    def __getitem__(self, key: tuple[Any, Any]) -> Grid:
        """Select rows and columns by index, slice, list or mask. The result is always 2D."""
        return replace(self, rows=np.atleast_1d(self.rows[key[0]]), columns=np.atleast_1d(self.columns[key[1]]))

    def transpose(self) -> Grid:
        is_transposed = not self.is_transposed
        return replace(self, rows=self.columns, columns=self.rows, is_transposed=is_transposed, row_lengths=None)

    def _locate_cells(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Convert the file's `rows` and `columns` to lines and positions."""
        return (rows, columns) if self.has_lines_in_rows else (columns, rows)

    def take_strings(self, flat_indices: np.ndarray | None = None) -> pa.Array:
        """Return the trimmed strings at these column-major indices (default: all); null for other cells."""
        if flat_indices is None:
            lines, positions = self._locate_cells(self.rows, self.columns[:, None])
        else:
            columns, rows = np.divmod(flat_indices, max(1, len(self.rows)))
            lines, positions = self._locate_cells(self.rows[rows], self.columns[columns])
        indices = self.cells.line_starts[lines] + positions
        is_absent = (indices >= self.cells.line_starts[lines + 1]).ravel()
        strings = self.cells.strings.take(pa.array(indices.ravel(), mask=is_absent if is_absent.any() else None))
        return pc.utf8_trim(strings.cast(TEXT), WHITESPACE)

    def _take_numbers(self) -> np.ndarray:
        assert self.cells.numbers is not None
        return self.cells.numbers[self._locate_cells(self.rows, self.columns[:, None])].ravel()

    def to_strings(self) -> pa.Array:
        """Return the cells as trimmed, unescaped strings in column-major order."""
        strings = pc.utf8_normalize(self.take_strings(), "NFC")
        if pc.any(pc.starts_with(strings, "'")).as_py():
            strings = pc.replace_substring_regex(strings, ESCAPED_PATTERN, r"\1")
        if self.cells.numbers is None or not strings.null_count:
            return strings.fill_null("")
        numbers = self._take_numbers()
        is_integer = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2**63)
        integers = pa.array(np.where(is_integer, numbers, 0).astype(np.int64), mask=~is_integer)
        floats = pa.array(numbers, mask=is_integer | np.isnan(numbers))
        return pc.coalesce(strings, integers.cast(TEXT), floats.cast(TEXT)).fill_null("")

    def to_array(self) -> np.ndarray:
        """Return the cells as a 2D array of Python strings."""
        return self.to_strings().to_numpy(zero_copy_only=False).reshape(self.shape, order="F")

    def mask_nonempty_cells(self) -> np.ndarray:
        mask = pc.binary_length(self.take_strings()).fill_null(0).to_numpy() > 0
        if self.cells.numbers is not None:
            mask |= ~np.isnan(self._take_numbers())
        return mask.reshape(self.shape, order="F")

    def mask_nonempty_rows(self) -> np.ndarray:
        """Scan column ranges of doubling width, so that a row is read only up to its first nonempty cell."""
        mask = np.zeros(len(self.rows), bool)
        start = 0
        while start < len(self.columns) and not mask.all():
            mask[~mask] = self[~mask, start : 2 * start + 1].mask_nonempty_cells().any(axis=1)
            start = 2 * start + 1
        return mask

    def mask_nonempty_columns(self) -> np.ndarray:
        return self.transpose().mask_nonempty_rows()

    def format_cell_reference(self, row: int, column: int) -> str:
        """Return the one-based coordinates of a cell in the file, such as 'row 3, column 2'."""
        file_row, file_column = (self.rows[row], self.columns[column])[:: -1 if self.is_transposed else 1]
        return f"row {file_row + 1}, column {file_column + 1}"


def match_regex(strings: pa.Array, pattern: str) -> np.ndarray:
    """Return a writable mask of the strings that contain `pattern`; False for null."""
    return pc.match_substring_regex(strings, pattern).fill_null(False).to_numpy(zero_copy_only=False, writable=True)


def check_size(source: object, row_count: int, column_count: int) -> None:
    if column_count > MAX_COLUMNS or row_count * column_count > MAX_CELLS:
        raise MedmlError(
            f"{source} is too large, with {row_count:,} rows of {column_count:,} columns. The limits are "
            f"{MAX_CELLS:,} cells and {MAX_COLUMNS:,} columns: keep fewer columns, or aggregate cells to wells."
        )


def create_grid(source: str, names: Sequence[str], columns: Sequence[pa.ChunkedArray]) -> Grid:
    """Return a grid of typed columns below a header row of `names`."""
    height = 1 + (len(columns[0]) if columns else 0)
    numbers, lengths = np.empty((len(columns), height)), np.ones(len(columns), int)
    numbers[:, 0] = np.nan
    header = pa.array(names, TEXT)
    chunks = [header[:0]]
    for index, column in enumerate(columns):
        chunks.append(header[index : index + 1])
        try:
            # Larger integers are ids, which float64 would round.
            is_exact = pa.types.is_integer(column.type) and np.nanmax(np.abs(column.to_numpy()), initial=0) < 2**53
            if is_exact or pa.types.is_floating(column.type):
                numbers[index, 1:] = column.to_numpy()
            else:
                numbers[index], lengths[index] = np.nan, height
                chunks.extend(column.cast(TEXT).chunks)
        except pa.ArrowNotImplementedError, pa.ArrowInvalid:
            raise MedmlError(f"{source}: column '{names[index]}' holds neither numbers nor text.") from None
    return Grid.from_cells(source, Cells(pa.concat_arrays(chunks), np.append(0, lengths.cumsum()), numbers))
