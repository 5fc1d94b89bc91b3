"""Number parsing with decimal points or commas, thousands separators and missing-value markers."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from medml.errors import MedmlError
from medml.io.tables.grids import TEXT, Cells, Grid, match_regex
from medml.io.tables.kernels import parse_literals

_MARKERS = ["NA", "N/A", "NaN", "Null", "None", "Missing", "#N/A", "#NV", "<NA>", "n.a.", "n.d.", "ND", "-nan", r"\N"]
_MISSING = pa.array([*{case(text) for text in _MARKERS for case in (str, str.lower, str.upper)}, "", *".?-–—"], TEXT)

_NUMERAL = r"(?i)^([^a-df-z]*|[+-]?(inf|infinity|nan))$"  # a necessary condition for the patterns below
_FLOAT_LITERAL = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)$"
_DECIMAL_COMMA = r"^[+-]?(\d*|[1-9]\d{0,2}([. ']\d{3})+)(,\d+)?([eE][+-]?\d+)?$"
_DECIMAL_POINT = r"^[+-]?(\d*|[1-9]\d{0,2}([, ']\d{3})+)(\.\d+)?([eE][+-]?\d+)?$"
_AMBIGUOUS_POINT = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"
_SAMPLE_SIZE = 10_000  # cells that are searched for a decimal point
_MIN_EVIDENCE_COUNT = 2
_CHUNK_SIZE = 1 << 17  # strings converted per iteration; fits the CPU cache


def parse_numbers(grid: Grid, decimal: str = "auto") -> tuple[np.ndarray, np.ndarray]:
    """Return the cells as floats, NaN where missing or non-numeric, and a mask of the non-numeric cells.

    `decimal` is "point", "comma" or "auto", which resolves 1,234 and 1.234 from the format of the other cells.
    """
    return parse_numbers_and_words(grid, decimal)[:2]


def parse_numbers_and_words(grid: Grid, decimal: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Like `parse_numbers`, with the column-major indices of the cells that are not a number, empty or NA."""
    values, is_non_numeric = _parse_plain_literals(grid)
    unparsed = np.flatnonzero(is_non_numeric)
    may_be_localized = np.zeros(len(unparsed), bool)
    for start in range(0, len(unparsed), _CHUNK_SIZE):
        chunk = slice(start, start + _CHUNK_SIZE)
        results = _parse_other_literals(grid.take_strings(unparsed[chunk]))
        values[unparsed[chunk]], is_non_numeric[unparsed[chunk]], may_be_localized[chunk] = results
    if may_be_localized.any() or decimal == "comma":
        _parse_localized_numbers(grid, unparsed[may_be_localized], values, is_non_numeric, decimal)
    word_indices = unparsed[np.isnan(values[unparsed])]
    return values.reshape(grid.shape, order="F"), is_non_numeric.reshape(grid.shape, order="F"), word_indices


def _parse_plain_literals(grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Return the cells as a flat, column-major array of floats, and a mask of the strings that remain to be parsed."""
    cells, (row_count, column_count) = grid.cells, grid.shape
    _, offset_buffer, data_buffer = cells.strings.buffers()
    offsets = np.frombuffer(
        memoryview(offset_buffer).toreadonly(), np.int64 if cells.strings.type == TEXT else np.int32
    )
    data = np.frombuffer(memoryview(data_buffer).toreadonly(), np.uint8)
    rows, columns = np.ascontiguousarray(grid.rows), np.ascontiguousarray(grid.columns)
    indices, strides = (
        ((rows, columns), (1, row_count)) if grid.has_lines_in_rows else ((columns, rows), (row_count, 1))
    )
    numbers = np.empty((0, 0)) if cells.numbers is None else cells.numbers
    values, is_unparsed = np.empty(row_count * column_count), np.zeros(row_count * column_count, bool)
    parse_literals(data, offsets, cells.line_starts, numbers, indices, strides, values, is_unparsed)
    return values, is_unparsed


def _parse_other_literals(strings: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the values, a mask of the non-numeric strings, and a mask of those that may be localized numbers."""
    values, is_numeral = np.full(len(strings), np.nan), match_regex(strings, _NUMERAL)
    is_non_numeric = ~pc.is_in(strings, _MISSING).to_numpy(zero_copy_only=False)
    is_literal = is_numeral.copy()
    is_literal[is_numeral] = match_regex(strings.filter(is_numeral), _FLOAT_LITERAL)
    values[is_literal] = strings.filter(is_literal).cast(pa.float64()).to_numpy()
    is_non_numeric &= ~is_literal
    return values, is_non_numeric, is_numeral & is_non_numeric


def _parse_localized_numbers(
    grid: Grid, indices: np.ndarray, values: np.ndarray, is_non_numeric: np.ndarray, decimal: str
) -> None:
    """Parse numbers such as 12,5 and 1 234.5 at `indices`, and update the flat `values` and `is_non_numeric`."""
    text = pc.utf8_normalize(grid.take_strings(indices), "NFKC")
    text = pc.replace_substring(pc.replace_substring(text, "−", "-"), "’", "'")
    has_digit = match_regex(text, r"^[^eE]*\d")
    fits_comma = match_regex(text, _DECIMAL_COMMA) & has_digit
    fits_point = match_regex(text, _DECIMAL_POINT) & has_digit
    is_ambiguous = fits_comma & fits_point & match_regex(text, "[.,]")
    implies_comma, implies_point = (fits_comma & ~fits_point).any(), (fits_point & ~fits_comma).any()
    is_point_ambiguous = False
    if decimal == "auto" and (implies_comma or is_ambiguous.any()):
        fractions = np.flatnonzero(np.abs(values - np.round(values)) > 0)
        sample = grid.take_strings(fractions[:: 1 + len(fractions) // _SAMPLE_SIZE])
        implies_point |= (match_regex(sample, r"\.") & ~match_regex(sample, _AMBIGUOUS_POINT)).any()
        if implies_comma != implies_point:
            decimal = "comma" if implies_comma else "point"
        elif not implies_point and grid.delimiter == ";":
            decimal = "comma"
        elif is_ambiguous.any():
            raise _create_ambiguity_error(grid, indices[is_ambiguous][0])
        is_point_ambiguous = not (fits_comma & ~fits_point & match_regex(text, r"\.")).any()  # 1.234,5 resolves it
    if decimal == "comma":  # cells such as 1.234 were parsed as fractions, but are thousands
        thousands = np.flatnonzero(np.abs(values) >= 1)
        thousands = thousands[match_regex(grid.take_strings(thousands), _AMBIGUOUS_POINT)]
        if is_point_ambiguous and len(thousands):
            raise _create_ambiguity_error(grid, thousands[0])
        values[thousands] = np.round(values[thousands] * 1000)
    fits_comma &= ~fits_point | (decimal == "comma")
    for mask, separators in ((fits_comma, "[. ']"), (fits_point & ~fits_comma, "[, ']")):
        literals = pc.replace_substring(pc.replace_substring_regex(text.filter(mask), separators, ""), ",", ".")
        values[indices[mask]] = literals.cast(pa.float64()).to_numpy()
        is_non_numeric[indices[mask]] = False


def reject_thousands_points(grid: Grid) -> None:
    """Raise if a matrix of one quantity has only cells such as 904 and 1.395: no writer of fractions mixes these."""
    sample = grid[:: 1 + grid.shape[0] * grid.shape[1] // _SAMPLE_SIZE, :]
    cells = sample.take_strings()
    is_ambiguous, is_integer = match_regex(cells, _AMBIGUOUS_POINT), match_regex(cells, r"^[1-9]\d{0,2}$")
    has_other_number = (match_regex(cells, r"^[+-]?[\d.,]*[1-9]") & ~is_ambiguous & ~is_integer).any()
    if min(is_ambiguous.sum(), is_integer.sum()) >= _MIN_EVIDENCE_COUNT and not has_other_number:
        raise _create_ambiguity_error(sample, int(is_ambiguous.argmax()))


def _create_ambiguity_error(grid: Grid, index: int) -> MedmlError:
    column, row = divmod(index, grid.shape[0])
    # A grid with neither a delimiter nor a sheet may be a single column, without the coordinates of the file.
    reference = f", {grid.format_cell_reference(row, column)}" if grid.delimiter or grid.sheet else ""
    return MedmlError(
        f"{grid.source}{reference}: is '{grid[row, column].to_strings()[0]}' thousands or a fraction? Save the file "
        "with decimal points and no thousands separators or, for a feature table, set table.decimal."
    )


def parse_numeric_column(table: pd.DataFrame, column: str, path: object) -> pd.Series:
    """Return a string column as floats, NaN where missing. Raise for the first non-numeric cell."""
    values, is_non_numeric = parse_column(table[column], path)
    if is_non_numeric.any():
        row = int(is_non_numeric.argmax())
        cell = table[column].iloc[row]
        raise MedmlError(f"{path}, data row {row + 1}: '{cell}' in column '{column}' is not a number.")
    return pd.Series(values, table.index, name=column)


def parse_column(cells: pd.Series, path: object) -> tuple[np.ndarray, np.ndarray]:
    """Like `parse_numbers`, for one column."""
    strings = pa.array(cells.astype("str").fillna("").to_numpy(object), TEXT)
    grid = Grid.from_cells(f"{path}, column '{cells.name}'", Cells(strings, np.arange(len(cells) + 1)))
    values, is_non_numeric = parse_numbers(grid)
    return values.ravel(), is_non_numeric.ravel()


def format_numbers(cells: pd.Series, values: np.ndarray, is_selected: pd.Series) -> pd.Series:
    """Replace the selected cells with their parsed `values`, written with a decimal point and no separators."""
    literals = pd.Series(values, cells.index).astype("str").str.removesuffix(".0")
    return cells.mask(is_selected & np.isfinite(values), literals)
