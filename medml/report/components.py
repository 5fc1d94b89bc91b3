"""The document model of the report. It holds plain text and numbers, which the templates escape and format."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import pandas as pd

from medml.report.columns import Column
from medml.report.palette import DARK_GRAY, WHITE, LegendEntry

MAX_TABLE_ROWS = 250_000
TABLE_PAGE_SIZE = 50  # rows in the document at first; the search and the sort use all
MAX_VISIBLE_PANELS = 12  # Further named panels are shown by the search.
_MIN_SEARCHABLE_NAMES = 4


class Tooltip(NamedTuple):
    """The content shown on hover or click. `thumbnails` has (caption, index of a thumbnail request) pairs."""

    title: str
    lines: Sequence[str] = ()
    thumbnails: Sequence[tuple[str, int]] = ()


class Panel(NamedTuple):
    """One plot: the content of an SVG element, its size, and its (x, y, tooltip) hover targets, all in pixels.

    A panel with a `name` is found by the search, and has an SVG export of its own.
    """

    svg: str
    width: float
    height: float
    hover_targets: Sequence[tuple[float, float, Tooltip]] = ()
    name: str = ""


class Figure(NamedTuple):
    panels: Sequence[Panel]
    legend: Sequence[LegendEntry] = ()

    @property
    def is_searchable(self) -> bool:
        return sum(len(panel.hover_targets) + bool(panel.name) for panel in self.panels) >= _MIN_SEARCHABLE_NAMES


class MatrixCell(NamedTuple):
    text: str = ""
    fill_color: str = WHITE
    text_color: str = DARK_GRAY
    tooltip: Tooltip | None = None


class Matrix(NamedTuple):
    """A table of colored cells, such as a confusion matrix."""

    row_title: str
    column_title: str
    rows: Sequence[LegendEntry]
    columns: Sequence[LegendEntry]
    cells: list[list[MatrixCell]]


class Table(NamedTuple):
    """A sortable table. `tooltips` and `is_highlighted` apply to its leading rows."""

    columns: Sequence[Column]
    tooltips: Sequence[Tooltip] = ()
    is_highlighted: Sequence[bool] = ()

    @property
    def rows(self) -> list[tuple[Any, ...]]:
        """The values of the first `TABLE_PAGE_SIZE` rows."""
        return list(zip(*(islice(column.values, TABLE_PAGE_SIZE) for column in self.columns), strict=True))


class DefinitionList(NamedTuple):
    definitions: dict[str, str]


class Text(NamedTuple):
    text: str
    is_preformatted: bool = False


class Gallery(NamedTuple):
    """Rows of (heading, index of a thumbnail request). `is_multichannel` is false for the nuclear channel alone."""

    rows: Sequence[tuple[LegendEntry, int]]
    is_multichannel: bool = True


class PlateMaps(NamedTuple):
    """Plate heat maps. The page draws them from `data`; `exports` has a static figure per file stem."""

    data: dict[str, Any]
    exports: dict[str, Figure]


@dataclass
class Card:
    """One titled figure, table or text of a section.

    Parameters
    ----------
    title, caption : str
        The heading, and the explanation below it.
    body : Figure, Matrix, Table, DefinitionList, Text, Gallery or PlateMaps
        The content. resources/report/cards.html has a macro for each type.
    sources : sequence of str
        The result files that contain the card's data, relative to the output directory.
    name : str
        The stem of the card's files in report/. Required for a Figure, a Matrix and `data`.
    data : DataFrame, optional
        Data that no step wrote; exported as report/<name>.csv.
    warning : str
        A caveat, highlighted below the caption.
    is_wide : bool
        Whether the card takes the full page width instead of half of it.
    """

    title: str
    caption: str
    body: Figure | Matrix | Table | DefinitionList | Text | Gallery | PlateMaps
    sources: Sequence[str] = ()
    name: str = ""
    data: pd.DataFrame | None = None
    warning: str = ""
    is_wide: bool = True


class Finding(NamedTuple):
    """A section's result in the summary, which lists findings by descending `priority`."""

    topic: str
    headline: str
    text: str
    priority: int = 0


class Section(NamedTuple):
    """A section. `cards` has None for a card that does not apply; `finding` and `warnings` go into the summary."""

    name: str
    title: str
    introduction: str
    cards: Sequence[Card | None]
    finding: Finding | None = None
    warnings: Sequence[str] = ()
