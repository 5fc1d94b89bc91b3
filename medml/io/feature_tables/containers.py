"""Files that wrap a table in other content: GEO's and GCT's preambles, and further header rows."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from medml.errors import MedmlError
from medml.io.feature_tables.formats import GCT, GEO_SERIES_MATRIX, TableFormat, detect_table_format
from medml.io.tables.grids import TEXT, Grid, create_grid, match_regex
from medml.io.tables.header import find_table, infer_header_row
from medml.io.tables.number_parsing import parse_numbers
from medml.io.tables.read import select_sheet
from medml.io.tables.sheets import read_sheets
from medml.io.tables.table import Table

_GEO_SAMPLE_FIELD = re.compile(r"!Sample_(title|source_name|description|platform_id|characteristics)(?:_ch(\d))?")
_MAX_PREAMBLE_ROWS = 1000  # that are searched for a format's marker
_GCT_FILLERS = ["na", "-666"]


@dataclass(frozen=True)
class Container:
    """A file's table, and what the file says about it."""

    table: Table | None  # None if the file only describes samples
    table_format: TableFormat
    sample_sheet: Table | None = None
    annotation_count: int = 0  # leading columns that are known to describe the features


def open_container(path: Path, sheet: str | None = None) -> Container:
    grid = select_sheet(read_sheets(path), (), sheet)
    grid = grid[grid.mask_nonempty_rows(), :]
    content = grid[:, int(grid[:100, :].mask_nonempty_columns().argmax()) :]
    keys = content[:_MAX_PREAMBLE_ROWS, 0].to_strings()
    if match_regex(keys, r"^!(\w+_table_begin|(Series|Platform|Sample)_(title|geo_accession))$").any():
        return _open_geo(content)
    if len(rows := np.flatnonzero(match_regex(keys[:10], r"^#1\.[23]$"))):
        return _open_gct(content[rows[0] + 1 :, :])
    table = find_table(grid)
    table_format = detect_table_format(table.names)
    if row_count := table_format.extra_header_rows:
        has_number = np.isfinite(parse_numbers(table.body[: row_count + 1, :], "point")[0]).any(axis=1)
        table = replace(table, body=table.body[int(has_number.argmax()) :, :])
    return Container(table, table_format)


def _open_geo(grid: Grid) -> Container:
    keys = grid[:, 0].to_strings()
    begin, end = (np.flatnonzero(match_regex(keys, rf"^!\w+_table_{name}$")) for name in ("begin", "end"))
    if len(begin) > 1:
        raise MedmlError(f"{grid.source} holds {len(begin)} tables, as a SOFT family does. Download the series matrix.")
    if not (len(begin) and len(end)):
        raise MedmlError(f"{grid.source} is truncated: it has no line that ends in '_table_end'. Download it again.")
    cells = grid[begin[0] + 1 : end[0], :]
    table = _split_header(cells[infer_header_row(cells) :, :]) if cells.shape[0] > 1 else None
    rows = grid[match_regex(keys, "^!Sample_"), :].to_array()
    if not len(accessions := rows[rows[:, 0] == "!Sample_geo_accession", 1:]):
        return Container(table, GEO_SERIES_MATRIX)
    columns: defaultdict[str, list[str]] = defaultdict(lambda: [""] * accessions.shape[1], id=accessions[0].tolist())
    for key, *values in rows.tolist():
        if field := _GEO_SAMPLE_FIELD.fullmatch(key):
            for index, value in enumerate(values):
                # A line may hold another characteristic for each sample.
                name, _, text = value.partition(":") if field[1] == "characteristics" else ("", "", "")
                name, text = (name.strip(), text.strip()) if text else (field[1], value)
                if text and not value.endswith(":"):
                    column = columns[name + ("" if field[2] in (None, "1") else f" (channel {field[2]})")]
                    column[index] = "; ".join(filter(None, [column[index], text]))
    return Container(table, GEO_SERIES_MATRIX, create_table(grid.source, pd.DataFrame(columns).query("id != ''")))


def _open_gct(grid: Grid) -> Container:
    sizes = " ".join(grid[:1, :4].to_strings().to_pylist()).split()
    if len(sizes) not in (2, 4) or not all(map(str.isdigit, sizes)) or grid.shape[0] < 3:
        raise MedmlError(f"{grid.source}: a GCT file needs its numbers of rows and columns on line 2, then a table.")
    feature_count, sample_count, column_count, row_count = map(int, [*sizes, "1", "0"][:4])  # 1.2 has `Description`
    table = _split_header(grid[1:, :])
    shape = table.body.shape[0] - row_count, table.body.shape[1] - column_count - 1
    if shape != (feature_count, sample_count):
        raise MedmlError(
            f"{grid.source} declares {feature_count:,} features and {sample_count:,} samples on line 2, but holds "
            f"{shape[0]:,} and {shape[1]:,}. If it is not truncated, correct that line."
        )
    rows = table.body[:row_count, :].to_array()
    sheet = pd.DataFrame(rows[:, column_count + 1 :].T, columns=rows[:, 0]).replace(_GCT_FILLERS, "")
    sheet = sheet.drop(columns="id", errors="ignore").assign(id=table.names[column_count + 1 :])
    table = replace(table, body=table.body[row_count:, :])
    return Container(table, GCT, create_table(grid.source, sheet) if row_count else None, column_count + 1)


def _split_header(grid: Grid) -> Table:
    grid = grid[:, grid.mask_nonempty_columns()]
    return Table(grid[0, :].to_strings().to_pylist(), grid[0, :], grid[1:, :])


def create_table(source: str, frame: pd.DataFrame) -> Table:
    """Return a table with the cells of `frame`."""
    columns = [
        pa.chunked_array([pa.array(cells, TEXT if cells.dtype.kind == "O" else None)]) for _, cells in frame.items()
    ]
    grid = create_grid(source, list(frame.columns), columns)
    return Table(list(frame.columns), grid[0, :], grid[1:, :])


def open_sheet(path: Path, describes_samples: bool) -> Table:
    """Return a table of samples or of features. A series matrix gives its samples, a GEO platform its probes."""
    container = open_container(path)
    table = container.sample_sheet if describes_samples and container.sample_sheet else container.table
    if table is None:
        raise MedmlError(f"{path} has no rows between its table markers.")
    return table
