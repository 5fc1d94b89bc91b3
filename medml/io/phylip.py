"""PHYLIP distance matrices: the sample count, then each sample's name and distances, which may span lines."""

import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from unicodedata import normalize

import numpy as np

from medml.errors import MedmlError
from medml.io.tables.delimited import read_utf8
from medml.io.tables.sheets import detect_file_format

_START = re.compile(r"(?:\s*#[^\r\n]*)*\s*([1-9]\d*)[ \t]*[\r\n]\s*(?=\S)")
_NUMBER = re.compile(r"(?i)[+-]?(\d+[.,]?\d*|\.\d+)(e[+-]?\d+)?|nan?")


def read_phylip(path: Path) -> tuple[list[str], np.ndarray] | None:
    """Return the ids and a square matrix that is NaN where the file has no value; None for a file of another format."""
    if (file_format := detect_file_format(path)) not in ("text", "gzip"):
        return None
    text = normalize("NFC", read_utf8(path, file_format == "gzip").tobytes().decode())
    if not (start := _START.match(text)):
        return None
    lines, size = [line for line in text[start.end() :].splitlines() if line.strip()], int(start[1])
    if size <= len(lines):
        lower = np.tri(size, dtype=bool)
        for has_value, separator in product((lower | lower.T, lower, lower.T, ~lower.T, ~lower), ("\t", "  ")):
            if rows := _parse_rows(iter(lines), has_value.sum(axis=1).tolist(), separator):
                matrix = np.full((size, size), np.nan)
                matrix[has_value] = np.concatenate([values for _, values in rows])
                # Names that end in a number could pass for the first value of a row.
                if not has_value[0, 0] or has_value.all() or len(np.unique(matrix.diagonal())) == 1:
                    return [name for name, _ in rows], matrix
    if _NUMBER.fullmatch(re.split(r"[\s,;]", lines[0])[0]):  # a triangle without names, whose first value is an integer
        return None
    raise MedmlError(
        f"{path} starts like a PHYLIP matrix of {size:,} samples, but its lines form no square or triangle of that "
        "size. If it is not truncated, correct its first line."
    )


def _parse_rows(lines: Iterator[str], lengths: list[int], separator: str) -> list[tuple[str, np.ndarray]] | None:
    """Return each row's name and values, or None unless `lines` hold rows of exactly these lengths.

    `separator` ends the name in the lines that contain it.
    """
    rows = []
    for length in lengths:
        line = next(lines, "").strip()
        name, has_separator, rest = line.partition(separator)
        tokens = [name.strip(), *rest.split()] if has_separator else name.split()
        start = 1 if has_separator else max(1, len(tokens) - length)
        while start < len(tokens) and not _NUMBER.fullmatch(tokens[start]):  # A name may contain spaces.
            start += 1
        if start > 1 and "\t" in line:  # A name may contain no tab.
            return None
        values = tokens[start:]
        while len(values) < length and (more := next(lines, "").split()):
            values += more
        if not tokens or len(values) != length or re.search(r"\s\d*\.\d+(\s|$)", " ".join(tokens[:start])):
            return None
        try:
            rows.append((" ".join(tokens[:start]), np.array(" ".join(values).replace(",", ".").split(), float)))
        except ValueError:
            return None
    return None if next(lines, None) else rows
