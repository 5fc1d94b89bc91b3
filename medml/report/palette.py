"""Colors that are distinguishable with color vision deficiency, and the legend entries that use them."""

from typing import NamedTuple

# Eight colors by Okabe and Ito, then eight by Paul Tol. Further classes repeat them with another marker.
COLORS = [
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#7f7f7f"),
    *("#332288", "#882255", "#999933", "#117733", "#aa4499", "#44aa99", "#ddcc77", "#661100"),
]
DARK_GRAY, GRAY, LIGHT_GRAY, WHITE, RED = "#1c2430", "#8590a0", "#c9cfd8", "#ffffff", "#b3261e"
_SYMBOLS = {"o": "●", "^": "▲", "s": "■", "D": "◆", "v": "▼", "-": "—", "--": "- -"}


class LegendEntry(NamedTuple):
    """A name with its color, and a matplotlib marker or line style. Without a color, no symbol is drawn."""

    name: str
    color: str = ""
    marker: str = "o"

    @property
    def symbol(self) -> str:
        """The text that represents `marker` in HTML."""
        return _SYMBOLS[self.marker]


def make_class_entry(name: str, index: int) -> LegendEntry:
    return LegendEntry(name, COLORS[index % len(COLORS)], "o^sDv"[index // len(COLORS) % 5])


def make_group_entry(name: str, index: int) -> LegendEntry:
    """Return the entry of a group that is not a class, such as a cluster; skips the first eight class colors."""
    return make_class_entry(name, index + len(COLORS) // 2)
