"""Column lookup that ignores case, whitespace and punctuation."""

from collections.abc import Iterable
from functools import lru_cache

import pandas as pd

from medml.design.names import normalize_column_name
from medml.errors import MedmlError, suggest_closest_name


def find_column(table: pd.DataFrame | Iterable[str], *names: str) -> str | None:
    """Return the column that matches the first possible of `names`, exactly or after normalization."""
    columns = tuple(table)
    for name in names:
        if column := (name if name in columns else _index_columns(columns).get(normalize_column_name(name))):
            return column
    return None


@lru_cache(maxsize=4)  # a table with 50,000 columns is searched for several names
def _index_columns(columns: tuple[str, ...]) -> dict[str, str]:
    return {normalize_column_name(str(column)): column for column in reversed(columns)}


def require_column(table: pd.DataFrame | Iterable[str], name: str, source: object, key: str = "") -> str:
    """Like `find_column`, but raise if no column matches. `key` is the config key whose value is `name`."""
    if (column := find_column(table, name)) is None:
        clause = f", which {key} names" if key else ""
        raise MedmlError(f"{source} has no column '{name}'{clause}. {suggest_closest_name(name, map(str, table))}")
    return column
