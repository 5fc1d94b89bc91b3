"""A directory with one file of read counts per sample, as STAR and HTSeq write them."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from medml.design.column_roles import COUNT_SUMMARY_PATTERN
from medml.errors import MedmlError, format_truncated_list, warn
from medml.io.tables.header import drop_blanks_and_comments
from medml.io.tables.names import strip_file_suffixes
from medml.io.tables.number_parsing import parse_numbers, reject_thousands_points
from medml.io.tables.sheets import read_sheets

_COUNT_FILE = re.compile(r"(?i)(?![.~])(.*(ReadsPerGene|htseq|count).*|.*\.(txt|tsv|tab)(\.gz)?)")
_OTHER_FILE = re.compile(r"(?i).*(SJ\.out\.tab|\.out|\.summary|\.log|\.[bs]am|\.ya?ml)(\.gz)?")
_MIN_STRAND_FRACTION = 0.8  # of the reads of both strands, in a stranded library


def has_count_files(directory: Path) -> bool:
    return any(re.search(r"(?i)ReadsPerGene|htseq|\.counts?\b", path.name) for path in directory.glob("[!.]*"))


def read_count_files(directory: Path, sample_sheet: Path | None = None, decimal: str = "auto") -> pd.DataFrame:
    """Return the column `gene_id`, then a column of counts per file."""
    paths = [path for path in sorted(directory.iterdir()) if path.is_file() and path != sample_sheet]
    paths = [path for path in paths if _COUNT_FILE.fullmatch(path.name) and not _OTHER_FILE.fullmatch(path.name)]
    if not paths:
        raise MedmlError(f"table.path is a directory, but {directory} holds no count file of STAR or HTSeq.")
    tables = [_read_count_file(path, decimal) for path in paths]
    genes = tables[0].index
    for path, table in zip(paths, tables, strict=True):
        if differences := format_truncated_list(table.index.symmetric_difference(genes), 3):
            raise MedmlError(f"{path} and {paths[0].name} list different genes. Only one of them has {differences}.")
        if table.shape != tables[0].shape or not table.index.is_unique:
            raise MedmlError(f"{path} does not list the genes and columns of {paths[0].name}, each gene once.")
    columns = [_choose_strand_column(table) for table in tables]
    if len(set(columns)) > 1:
        stranded = format_truncated_list(path.name for path, column in zip(paths, columns, strict=True) if column)
        warn(f"The libraries differ in strandedness, so each was counted on its own strand. Stranded: {stranded}.")
    counts = [table[column].reindex(genes) for table, column in zip(tables, columns, strict=True)]
    ids = [strip_file_suffixes(path.name) for path in paths]
    return pd.concat(counts, axis=1, keys=range(len(ids))).set_axis(ids, axis=1).reset_index(names="gene_id")


def _read_count_file(path: Path, decimal: str) -> pd.DataFrame:
    """Return HTSeq's one column of counts, or STAR's three, indexed by gene."""
    grid = drop_blanks_and_comments(read_sheets(path)[0])
    values = parse_numbers(grid[:, 1:], decimal)[0]
    has_header = not np.isfinite(values[0]).any()
    grid, values = grid[int(has_header) :, :], values[int(has_header) :]
    is_finite = np.isfinite(values)
    is_complete = is_finite.all(axis=0)  # GDC's normalized columns are empty in the summary rows.
    is_invalid = ~is_finite & (2 * is_finite.sum(axis=0) > len(values)) & (is_complete.sum() != 3)
    for row, column in np.argwhere(is_invalid):
        text = grid[row, column + 1].to_strings()[0]
        raise MedmlError(f"{path}, {grid.format_cell_reference(row, column + 1)}: '{text}' is not a count.")
    if decimal == "auto":
        reject_thousands_points(grid[:, 1 + np.flatnonzero(is_complete)])
    values = values[:, is_complete]
    if values.shape[1] not in (1, 3) or not len(values):
        raise MedmlError(f"{path} has {values.shape[1]} complete numeric columns; HTSeq writes 1, and STAR 3.")
    return pd.DataFrame(values, grid[:, 0].to_strings().to_pylist())


def _choose_strand_column(table: pd.DataFrame) -> int:
    """STAR's columns are unstranded, forward and reverse."""
    totals = table[~table.index.str.fullmatch(COUNT_SUMMARY_PATTERN)].to_numpy().sum(axis=0)[1:]
    return 1 + int(totals.argmax()) if totals.max(initial=0) > _MIN_STRAND_FRACTION * totals.sum() else 0
