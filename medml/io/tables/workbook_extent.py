"""Bounds the memory of reading an xlsx file: calamine allocates the whole rectangle around a sheet's cells."""

import io
import re
import zipfile
from pathlib import Path
from typing import BinaryIO

import numpy as np

from medml.errors import MedmlError

MAX_WORKBOOK_BYTES = 2_000_000_000  # decompressed
MAX_WORKBOOK_CELLS = 50_000_000  # Reading takes about 150 bytes for each.
_MAX_ROW_GAP = 1000
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]+)(\d+)"\s*/>')
_WORKSHEET = re.compile(rb"<(?:\w+:)?worksheet\b")
_COLUMN_LETTERS, _ROW_NUMBER = re.compile(rb' r="([A-Z]+)\d'), re.compile(rb'row r="(\d+)"')
_FILLED_CELL = re.compile(rb'(<(?:\w+:)?c\b[^>]*? r="([A-Z]+))(\d+)(?="[^>]*(?<!/)>\s*<(?!/))')


def open_workbook(path: Path) -> BinaryIO:
    """Open a workbook, or a copy in which no sheet has a long run of empty rows. Raise if a sheet is too large."""
    if not zipfile.is_zipfile(path):
        return path.open("rb")
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise MedmlError(f"{path} is too large: over {MAX_WORKBOOK_BYTES / 1e9:.0f} GB decompressed. Use CSV.")
        cell_counts = {member: _count_cells(archive, member) for member in archive.infolist()}
        # Formatting, or one stray space, can extend a sheet to far more cells than its XML has bytes.
        compacted = {}
        for member, cell_count in cell_counts.items():
            if cell_count > member.file_size / 4:
                compacted[member], cell_counts[member] = _compact_rows(archive.read(member))
        check_cell_count(path, sum(cell_counts.values()))
        if not compacted:
            return path.open("rb")
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as copy:
            for member in archive.infolist():
                copy.writestr(member.filename, compacted.get(member) or archive.read(member))
    buffer.seek(0)
    return buffer


def check_cell_count(path: Path, cell_count: int) -> None:
    if cell_count > MAX_WORKBOOK_CELLS:
        raise MedmlError(
            f"{path} is too large: its sheets span {cell_count:,} cells, and the limit for a workbook is "
            f"{MAX_WORKBOOK_CELLS:,}. Delete stray cells outside the table, or save the table as CSV."
        )


def _count_cells(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> int:
    """Return the size of the rectangle around a sheet's cells; 0 if `member` is not a sheet."""
    with archive.open(member) as file:
        head = file.read(4096)
        if corner := _DIMENSION.search(head):
            return _parse_column_letters(corner[1]) * int(corner[2])
        if not _WORKSHEET.search(head):
            return 0
        xml = head + file.read()  # A streaming writer omits the dimension.
    column_count = max(map(_parse_column_letters, set(_COLUMN_LETTERS.findall(xml))), default=0)
    return column_count * max(map(int, _ROW_NUMBER.findall(xml)), default=0)


def _compact_rows(xml: bytes) -> tuple[bytes, int]:
    """Shorten each run of empty rows to `_MAX_ROW_GAP`. Return the new XML and the size of its rectangle."""
    cells = _FILLED_CELL.findall(xml)
    rows = np.unique([int(row) for _, _, row in cells]).astype(int)
    compacted = np.diff(rows, prepend=0).clip(max=_MAX_ROW_GAP).cumsum()
    column_count = max(map(_parse_column_letters, {letters for _, letters, _ in cells}), default=0)
    new_rows = dict(zip(rows.tolist(), compacted.tolist(), strict=True))
    xml = _FILLED_CELL.sub(lambda cell: b"%s%d" % (cell[1], new_rows[int(cell[3])]), _DIMENSION.sub(b"", xml))
    return xml, column_count * int(compacted.max(initial=0))


def _parse_column_letters(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
