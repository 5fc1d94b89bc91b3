"""Reader and writer for result CSV files, which are escaped against formula injection in spreadsheets."""

import re
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
from pyarrow import compute

# A string that starts like a formula is prefixed with an apostrophe. So is one that already looks escaped, which makes
# the escape reversible. A number or a single sign is not a formula.
FORMULA_PATTERN = r"'*\s*[=+\-@]"
NUMBER_PATTERN = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|[+-]"
ESCAPED_PATTERN = f"^'({FORMULA_PATTERN})"

_STRING_COLUMNS = ("id", "image", "plate", "well")
_CHUNK_ROW_COUNT = 20_000


def write_table(frame: pd.DataFrame, path: Path | BinaryIO, include_header: bool = True) -> None:
    """Arrow formats the cells, several times as fast as pandas. Its own writer would quote every string."""
    with path.open("wb") if isinstance(path, Path) else nullcontext(path) as file:
        if include_header:
            file.write(",".join(_format_cells(pd.Series(frame.columns).astype("str")).to_pylist()).encode() + b"\n")
        for start in range(0, len(frame) if frame.shape[1] else 0, _CHUNK_ROW_COUNT):
            cells = [_format_cells(column) for _, column in frame.iloc[start : start + _CHUNK_ROW_COUNT].items()]
            lines = compute.binary_join_element_wise(*cells, ",", null_handling="replace").to_pylist()
            file.write("".join([(line or '""') + "\n" for line in lines]).encode())  # Readers skip a blank line.


def _format_cells(column: pd.Series) -> pa.Array:
    text = pa.array(_escape_formulas(column) if column.dtype.kind == "O" else column, from_pandas=True).cast(
        pa.string()
    )
    if column.dtype.kind == "O":
        needs_quotes = compute.match_substring_regex(text, '[",\r\n]')
        if not compute.any(needs_quotes).as_py():
            return text
        quoted = compute.binary_join_element_wise('"', compute.replace_substring(text, '"', '""'), '"', "")
        return compute.if_else(needs_quotes, quoted, text)
    if column.dtype.kind == "f":
        is_integer = compute.ascii_is_decimal(compute.ascii_ltrim(text, "-"))
        return compute.if_else(is_integer, compute.binary_join_element_wise(text, ".0", ""), text)
    return compute.ascii_capitalize(text) if column.dtype.kind == "b" else text


def read_result(path: Path, text: Iterable[str] = (), max_rows: int | None = None) -> pd.DataFrame:
    """Read a CSV file of a run's output directory, and undo its formula escapes.

    Parameters
    ----------
    path : Path or str
        The CSV file.
    text : iterable of str
        Columns to read as strings even if they look numeric, in addition to id, image, plate and well.
    max_rows : int, optional
        Number of rows to read. Default: all.

    Returns
    -------
    DataFrame
        Empty cells are "" in string columns and NaN in numeric columns.

    Examples
    --------
    >>> hits = read_result("results/screen/hits.csv", text=["treatment"])  # doctest: +SKIP
    """
    names = [*_STRING_COLUMNS, *text]
    try:
        frame = pd.read_csv(
            path,
            dtype=dict.fromkeys([*names, *(f"'{name}" for name in names)], "str"),
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
            nrows=max_rows,
        )
    except pd.errors.EmptyDataError:
        return pd.DataFrame()
    frame.columns = frame.columns.str.replace(ESCAPED_PATTERN, r"\1", regex=True)
    for name in frame.select_dtypes("str"):
        frame[name] = frame[name].fillna("")
        if frame[name].str.startswith("'").any():  # The replacement runs in Python, at a microsecond per cell.
            frame[name] = frame[name].str.replace(ESCAPED_PATTERN, r"\1", regex=True)
    return frame


def _escape_formulas(column: pd.Series) -> pd.Series:
    text = column.astype("str").fillna("")
    first_characters = compute.utf8_slice_codeunits(pa.array(text), 0, 1).unique().to_pylist()
    if not re.search(r"['\s=+\-@]", "".join(first_characters)):
        return text
    is_formula = text.str.match(FORMULA_PATTERN)
    return text.mask(is_formula & ~text.str.fullmatch(NUMBER_PATTERN), "'" + text)
