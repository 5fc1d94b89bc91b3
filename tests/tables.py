"""Shared by the tests of table files."""

from medml.io.tables.read import open_table
from medml.io.tables.table import to_string_frame


def read_table(path):
    """Return a file's table as trimmed strings, "" where a cell is empty."""
    return to_string_frame(open_table(path)).reset_index(drop=True)
