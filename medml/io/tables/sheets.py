"""Format detection, and decoding of any tabular file into one grid per sheet."""

import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
lazy from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from medml.errors import MedmlError
from medml.io.tables.delimited import read_delimited
from medml.io.tables.grids import TEXT, Cells, Grid, check_size, create_grid
from medml.io.tables.workbook_extent import check_cell_count, open_workbook

_MAGIC_BYTES = {
    "workbook": (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"),
    "parquet": (b"PAR1\x15",),
    "sqlite": (b"SQLite format 3\0",),
    "gzip": (b"\x1f\x8b",),
}


def detect_file_format(path: Path) -> str:
    """Return a key of `_MAGIC_BYTES`, or "text". The suffix is unreliable: many .xls files are plain text."""
    try:
        with path.open("rb") as file:
            prefix = file.read(16)
    except OSError as error:
        raise MedmlError(f"Cannot read {path}: {error.strerror}.") from None
    return next((name for name, magic_bytes in _MAGIC_BYTES.items() if prefix.startswith(magic_bytes)), "text")


def read_sheets(path: Path) -> list[Grid]:
    """Return the visible, nonempty sheets. A file that is not a workbook has one."""
    file_format = detect_file_format(path)
    if file_format == "workbook":
        grids = _read_workbook(path)
    elif file_format == "parquet":
        grids = [_read_parquet(path)]
    else:
        grids = [read_delimited(path, is_gzipped=file_format == "gzip")]
    if not (
        grids := [grid for grid in grids if grid[:100, :].mask_nonempty_rows().any() or grid.mask_nonempty_rows().any()]
    ):
        raise MedmlError(f"{path} is empty.")
    return grids


def _read_parquet(path: Path) -> Grid:
    try:
        with pq.ParquetFile(path) as file:
            check_size(path, file.metadata.num_rows, file.metadata.num_columns)
            table = file.read(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise MedmlError(f"{path} cannot be read as Parquet ({error}).") from None
    # pandas stores its index last, where a CSV file has it first, and stores a RangeIndex as metadata only.
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    columns = sorted(zip(table.column_names, table.columns, strict=True), key=lambda pair: pair[0] not in index)
    for level in index:
        if isinstance(level, dict) and level["name"] not in (None, *table.column_names):
            values = np.arange(level["start"], level["stop"], level["step"])
            if len(values) == len(table):  # else another program has since added or removed rows
                columns.insert(0, (str(level["name"]), pa.chunked_array([values])))
    names = ["" if name.startswith("__index_level_") else name for name, _ in columns]
    return create_grid(str(path), names, [column for _, column in columns])


def _read_workbook(path: Path) -> list[Grid]:
    try:
        with open_workbook(path) as file, CalamineWorkbook.from_filelike(file) as workbook:
            load_merges = _may_have_merged_cells(path)
            return [
                _convert_sheet(path, workbook.get_sheet_by_name(sheet.name, load_merged_cells=load_merges), load_merges)
                for sheet in workbook.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
            ]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise MedmlError(f"{path} cannot be read as a workbook ({error}). Save it again as xlsx or CSV.") from None


def _may_have_merged_cells(path: Path) -> bool:
    """To find merged cells, calamine parses an xlsx sheet a second time. It does not support them in ods."""
    if not zipfile.is_zipfile(path):
        return True
    with zipfile.ZipFile(path) as archive:
        return path.suffix.lower() != ".ods" and any(b"mergeCell" in archive.read(name) for name in archive.namelist())


def _convert_sheet(path: Path, sheet: CalamineSheet, load_merges: bool) -> Grid:
    last_row, last_column = sheet.end or (0, 0)
    check_cell_count(path, (last_row + 1) * (last_column + 1))  # Only for xlsx is this known before parsing.
    cells = np.array(sheet.to_python(skip_empty_area=False) or [[""]], dtype=object)
    for (top, left), (bottom, right) in (load_merges and sheet.merged_cell_ranges) or []:
        merged = cells[top : bottom + 1, left : right + 1]
        if merged.size and (cells[top : bottom + 1] != "").sum() > 1:  # a merged title stays one cell
            merged[:] = merged[0, 0]
    flat = cells.ravel(order="F")
    is_text = ~np.fromiter(map({int, float}.__contains__, map(type, flat)), bool, len(flat))
    texts = [str(cell).upper() if isinstance(cell, bool) else str(cell) for cell in flat[is_text]]
    strings = pa.array(texts, TEXT).take(pa.array(is_text.cumsum() - 1, mask=~is_text))
    flat[is_text] = np.nan
    numbers = flat.astype(float)
    source = f"{path} (sheet '{sheet.name}')"
    sheet_cells = Cells(strings, np.arange(0, len(flat) + 1, len(cells)), numbers.reshape(-1, len(cells)))
    return Grid.from_cells(source, sheet_cells, sheet=sheet.name.strip())
