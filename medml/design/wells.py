"""Well names. A1, a01, A001, A-1 and r01c01 are all the well A01."""

import re
from string import ascii_uppercase
from unicodedata import normalize

from medml.errors import MedmlError

MAX_ROW_COUNT, MAX_COLUMN_COUNT = 48, 72  # a 3,456-well plate
ROW_LETTERS = [*ascii_uppercase, *("A" + letter for letter in ascii_uppercase)][:MAX_ROW_COUNT]
ROW_INDICES = {name: row for row, name in enumerate(ROW_LETTERS)}

_LETTERED = re.compile(r"(?:WELL[ _-]?)?([A-Z]{1,2})[ _:/-]{0,3}([0-9]{1,4})(?:\.([A-D])([1-4]))?")
_NUMBERED = re.compile(r"R([0-9]{1,3})[ _-]?C([0-9]{1,3})")


def find_well(text: str) -> tuple[int, int] | None:
    """Return the zero-based row and column, or None if `text` is not a well name."""
    text = normalize("NFKC", text).strip().upper()
    if match := _NUMBERED.fullmatch(text):
        row, column = int(match[1]) - 1, int(match[2]) - 1
    elif match := _LETTERED.fullmatch(text):
        row, column = ROW_INDICES.get(match[1], -1), int(match[2]) - 1
        if match[3]:  # A01.b3: a 1,536-well plate, as 96 blocks of 4 x 4
            row, column = 4 * row + ROW_INDICES[match[3]], 4 * column + int(match[4]) - 1
    else:
        return None
    return (row, column) if 0 <= row < MAX_ROW_COUNT and 0 <= column < MAX_COLUMN_COUNT else None


def parse_well_position(name: str) -> tuple[int, int]:
    """Like `find_well`, but raise if `name` is not a well name."""
    if (position := find_well(name)) is None:
        raise MedmlError(f"'{name}' is not a well. Write a row letter and a column number, such as A01 or P24.")
    return position


def format_well_name(row: int, column: int) -> str:
    """Return the name of the well at a zero-based row and column."""
    if not (0 <= row < MAX_ROW_COUNT and 0 <= column < MAX_COLUMN_COUNT):
        raise MedmlError(
            f"Row {row + 1}, column {column + 1} exceeds the limit of {MAX_ROW_COUNT} x {MAX_COLUMN_COUNT} wells."
        )
    return f"{ROW_LETTERS[row]}{column + 1:02d}"


def normalize_well_name(text: str) -> str:
    """Return the canonical form that all results use, such as A01."""
    return format_well_name(*parse_well_position(text))
