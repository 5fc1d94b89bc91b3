"""The columns of the report's sortable tables."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import pandas as pd

from medml.report.formatting import format_number

type Formatter = Callable[[Any], str]


class Column(NamedTuple):
    """A table column. One with a `formatter` is numeric, and is sorted by value."""

    title: str
    values: Collection[Any]
    formatter: Formatter | None = None


def make_numeric_columns(
    table: pd.DataFrame, titles: dict[str, str], formatter: Formatter = format_number
) -> list[Column]:
    """Return a column for each key of `titles` that is in `table` and is not entirely NaN."""
    names = [name for name in titles if name in table and table[name].notna().any()]
    return [Column(titles[name], table[name], formatter) for name in names]


def make_text_columns(table: pd.DataFrame, titles: dict[str, str]) -> list[Column]:
    """Return a column for each key of `titles` that is in `table` and is not entirely empty."""
    return [Column(title, table[name]) for name, title in titles.items() if name in table and table[name].any()]


def make_interval_column(table: pd.DataFrame, name: str, formatter: Formatter) -> Column:
    """Return the 95% intervals in the columns `<name>_low` and `<name>_high` as text."""
    bounds = table[[f"{name}_low", f"{name}_high"]].map(formatter)
    return Column("95% interval", [f"{low}\xa0to\xa0{high}" for low, high in bounds.to_numpy()])
