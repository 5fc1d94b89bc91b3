"""A header and a body of untyped cells."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import pandas as pd

from medml.errors import MedmlError, format_truncated_list
from medml.io.tables.grids import Grid


@dataclass(frozen=True)
class Table:
    """Column names, which may be empty or repeated; the `header` cells that contain them; and the cells below."""

    names: list[str]
    header: Grid
    body: Grid

    def to_frame(self, columns: Iterable[int] | None = None) -> pd.DataFrame:
        """Return the columns at these indices (default: all) as strings."""
        indices = list(range(len(self.names)) if columns is None else columns)
        strings, height = self.body[:, indices].to_strings(), self.body.shape[0]
        arrays = {index: pd.array(strings.slice(index * height, height), "str") for index in range(len(indices))}
        return pd.DataFrame(arrays, pd.RangeIndex(height)).set_axis([self.names[index] for index in indices], axis=1)


def to_string_frame(table: Table) -> pd.DataFrame:
    """Return all columns as strings, indexed by one-based row number in the file. Raise for duplicate names."""
    table = fill_missing_names(table)
    if duplicates := format_truncated_list(name for name, count in Counter(table.names).items() if count > 1):
        raise MedmlError(f"{table.body.source} has more than one column called {duplicates}. Rename or remove one.")
    return table.to_frame().set_axis(table.body.rows + 1)


def fill_missing_names(table: Table) -> Table:
    """Name each unnamed column after its one-based index."""
    return replace(table, names=[name or f"column_{index + 1}" for index, name in enumerate(table.names)])
