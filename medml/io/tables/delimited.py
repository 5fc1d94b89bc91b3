"""Parser for CSV and TSV files, plain or gzipped."""

import codecs
import csv
import re
from itertools import takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa
lazy from clevercsv import Detector

from medml.decoding import decode_text
from medml.errors import MedmlError, warn
from medml.io.tables.grids import TEXT, Cells, Grid, check_size
from medml.io.tables.kernels import count_separators, split_cells

MAX_BYTES = 4_000_000_000

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs"}
_SAMPLE_BYTES = 1 << 14  # prefix from which the delimiter is inferred
_GZIP_SAMPLE_BYTES = 1 << 27  # prefix from which the decompressed size is estimated
_GEO_START, _GEO_TABLE_START = re.compile(rb'\s*"?[!^]'), re.compile(rb"!\w+_table_begin[^\r\n]*\s+")
_MAX_SAMPLE_ROWS = 100
_MAX_INT32 = 2**31 - 1


def read_delimited(path: Path, is_gzipped: bool) -> Grid:
    data = read_utf8(path, is_gzipped)
    if bytes(data[-1:]) != b"\n":
        data = np.append(data, np.uint8(ord("\n")))
    # GEO's preamble is prose, which says nothing about the delimiter.
    start = marker.end() if _GEO_START.match(data.data) and (marker := _GEO_TABLE_START.search(data.data)) else 0
    sample = bytes(data[start : start + _SAMPLE_BYTES]).decode(errors="ignore").replace("\0", "")
    lines = sample.splitlines()[: -1 if len(data) > start + _SAMPLE_BYTES else None]
    delimiter = _detect_delimiter(sample, [line for line in lines if line.strip()], path)
    cells = _split_cells(data, delimiter, sample, path)
    row_lengths = np.diff(cells.line_starts)
    check_size(path, len(row_lengths), int(row_lengths.max()))
    return Grid.from_cells(str(path), cells, delimiter=delimiter, row_lengths=row_lengths)


def _split_cells(data: np.ndarray, delimiter: str, sample: str, path: Path) -> Cells:
    """Overwrite `data` with the cells' bytes, and return a view of them."""
    skip_spaces = f'"{delimiter} "' in sample or (f'{delimiter} "' in sample and f'{delimiter}"' not in sample)
    # R quotes every string, so its unquoted NA is a missing value. In other files NA may be a name.
    is_from_r = bool(data[0] == ord('"'))
    has_quoted_row_names = is_from_r and all(line.startswith('"') for line in sample.splitlines())
    delimiter_count, line_count = count_separators(data, ord(delimiter))
    check_size(path, line_count, 1 + delimiter_count // line_count)
    string_type, offset_type = (pa.string(), np.int32) if len(data) <= _MAX_INT32 else (TEXT, np.int64)
    offsets, row_starts = np.zeros(delimiter_count + line_count + 2, offset_type), np.zeros(line_count + 1, np.int64)
    row_count, has_open_quote = split_cells(data, ord(delimiter), skip_spaces, is_from_r, offsets[1:], row_starts)
    if has_open_quote:
        raise MedmlError(f"{path}: a quote in row {row_count + 1} is never closed.")
    row_starts = row_starts[: row_count + 1] + 1  # Cell 0 is empty, and in no row.
    lengths = np.diff(row_starts[:_MAX_SAMPLE_ROWS])
    if has_quoted_row_names and lengths[0] > 1 and set(lengths[1:]) == {lengths[0] + 1}:
        row_starts[0] = 0  # R omits the header cell above its row names.
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return Cells(pa.Array.from_buffers(string_type, row_starts[-1], buffers), row_starts)


def read_utf8(path: Path, is_gzipped: bool) -> np.ndarray:
    """Return a file's text as a writable array of UTF-8 bytes, without a byte order mark."""
    data = _read_bytes(path, is_gzipped)
    if _is_utf8(data):
        return data[len(codecs.BOM_UTF8) :] if bytes(data[:3]) == codecs.BOM_UTF8 else data
    text, encoding = decode_text(data.tobytes(), path)
    if encoding == "cp1252" and (match := re.search(r"[^\0-\x7f][^,;\s]{0,20}", text)):
        warn(f"{path.name} was read as Western European text. If '{match[0]}' looks wrong, save it as CSV UTF-8.")
    return np.frombuffer(bytearray(text, "utf-8"), np.uint8)


def _is_utf8(data: np.ndarray) -> bool:
    """Validate `data` without decoding it. NUL is valid, but suggests UTF-16 or a binary file."""
    buffers = [None, pa.py_buffer(np.array([0, len(data)])), pa.py_buffer(data)]
    try:
        pa.Array.from_buffers(TEXT, 1, buffers).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return bool(data[:_SAMPLE_BYTES].all())


def _detect_delimiter(sample: str, lines: list[str], path: Path) -> str:
    """Return CleverCSV's delimiter, or raise if another fits too: in a narrow table, punctuation can mislead it.

    `lines` are the complete, nonblank lines of `sample`.
    """
    candidates = [delimiter for delimiter in _DELIMITERS if delimiter in sample]
    if len(candidates) == 1 and _count_uniform_rows(lines, candidates[0]) == len(lines):
        return candidates[0]
    dialect = Detector().detect(sample, delimiters=_DELIMITERS)
    delimiter = (dialect and dialect.delimiter) or ","
    # A comma before a space, as in "area, um", is no evidence for the delimiter.
    threshold = max(_count_uniform_rows([line.replace(", ", " ") for line in lines], delimiter), len(lines) / 2, 1)
    for other in _DELIMITERS:
        if other != delimiter and _count_uniform_rows(lines, other) > threshold:
            raise MedmlError(
                f"{path}: its columns could be separated by {_DELIMITERS[delimiter]} or by {_DELIMITERS[other]}. "
                "Open it in a spreadsheet with the correct delimiter, and save it as xlsx."
            )
    return delimiter


def _count_uniform_rows(lines: list[str], delimiter: str) -> int:
    """Count the trailing lines that `delimiter` splits into the same number of cells, at least 2."""
    lengths = [len(row) for row in csv.reader(lines, delimiter=delimiter)]
    return len(list(takewhile(lambda length: length == lengths[-1] > 1, reversed(lengths))))


def _read_bytes(path: Path, is_gzipped: bool) -> np.ndarray:
    file_size = path.stat().st_size
    _check_byte_count(path, file_size)
    if not is_gzipped:
        return np.fromfile(path, np.uint8)
    try:
        with path.open("rb") as file, pa.CompressedInputStream(file, "gzip") as stream:
            chunks = [stream.read_buffer(_GZIP_SAMPLE_BYTES)]
            _check_byte_count(path, len(chunks[0]) * file_size // file.tell())
            while len(chunks[-1]) == _GZIP_SAMPLE_BYTES:  # `read_buffer` allocates all the bytes that are requested.
                chunks.append(stream.read_buffer(_GZIP_SAMPLE_BYTES))
                _check_byte_count(path, sum(map(len, chunks)))
    except OSError as error:
        raise MedmlError(f"{path} is corrupt or truncated ({error}). Copy it again.") from None
    return np.concatenate([np.frombuffer(chunk, np.uint8) for chunk in chunks])


def _check_byte_count(path: Path, byte_count: int) -> None:
    if byte_count > MAX_BYTES:
        raise MedmlError(
            f"{path} is too large, with {byte_count / 1e9:.1f} GB of text. The limit is {MAX_BYTES / 1e9:.0f} GB: "
            "keep fewer columns, or aggregate cells to wells."
        )
