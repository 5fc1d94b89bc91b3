"""Plots rendered to SVG by matplotlib. Positions and sizes are in pixels, with the origin at the top left."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axis import Axis
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ft2font import LoadFlags
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from medml.report.axes import PlotAxes
from medml.report.components import Panel, Tooltip
from medml.report.names import truncate_name
from medml.report.palette import DARK_GRAY, GRAY
from medml.report.svg import CHARACTER_WIDTH

QUARTER_WIDTH: dict[str, Any] = {"width": 228, "height": 205, "left": 52}  # arguments of Plot for four panels per row
MAX_VECTOR_MARKS = 800  # a layer with more points or lines is rasterized
DASHED: dict[str, Any] = {"color": GRAY, "linestyle": "--", "linewidth": 1}  # the style of reference lines
_RC_PARAMS: dict[Any, Any] = {
    "svg.hashsalt": "medml",
    "svg.fonttype": "none",
    "font.sans-serif": ["Arial", "Helvetica", "DejaVu Sans"],
    "font.size": 11,
    "text.parse_math": False,
    "text.color": DARK_GRAY,
    "axes.edgecolor": GRAY,
    "axes.labelcolor": DARK_GRAY,
    "axes.labelsize": 12,
    "axes.titlesize": 12,
    "axes.titleweight": "bold",
    "axes.titlepad": 10,
    "xtick.color": GRAY,
    "ytick.color": GRAY,
    "xtick.labelcolor": DARK_GRAY,
    "ytick.labelcolor": DARK_GRAY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "lines.linewidth": 1.6,
    "image.interpolation": "none",
    "image.aspect": "auto",
}


@contextmanager
def apply_report_style() -> Iterator[None]:
    """Apply the report's rcParams instead of the user's matplotlibrc."""
    with mpl.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # text is rendered with the browser's fonts
        mpl.rcdefaults()
        mpl.rcParams.update(_RC_PARAMS)
        yield


class _Renderer(RendererSVG):
    """Measures text by its characters. Shaping it takes a tenth of a report's time, and the browser does that anew."""

    def get_text_width_height_descent(self, s: str, prop: FontProperties, ismath: Any) -> tuple[float, float, float]:
        path, size = findfont(prop), prop.get_size_in_points()
        advances, bottoms, tops = zip(*(_measure_character(character, path) for character in s or " "), strict=True)
        return size * sum(advances), size * (max(tops) - min(bottoms)), -size * min(bottoms)


@cache
def _measure_character(character: str, font_path: str) -> tuple[float, float, float]:
    """Return the advance, and the bottom and top of the glyph above the baseline, in em."""
    font = get_font(font_path)
    if not font.get_char_index(ord(character)):  # The browser uses another font, usually for a full-width character.
        return 1.0, -0.2, 0.8
    font.set_size(100, 72)
    glyph = font.load_char(ord(character), LoadFlags.NO_HINTING)
    return glyph.linearHoriAdvance / 65536 / 100, glyph.bbox[1] / 64 / 100, glyph.bbox[3] / 64 / 100


def create_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width / 72, height / 72), dpi=144, frameon=False)  # dpi applies to rasterized layers


def render_figure(figure: Figure) -> str:
    """Return the SVG content of `figure` without group ids, which would not be unique in a page."""
    buffer = io.StringIO()
    (width, height), raster_dpi, figure.dpi = figure.get_size_inches(), figure.dpi, 72
    metadata = dict.fromkeys(["Date", "Creator", "Format", "Type"])
    vector_renderer = _Renderer(72 * width, 72 * height, buffer, image_dpi=raster_dpi, metadata=metadata)
    figure.draw(MixedModeRenderer(figure, width, height, raster_dpi, vector_renderer))  # type: ignore[arg-type]
    vector_renderer.finalize()
    content = buffer.getvalue().partition("</defs>")[2].rpartition("</svg>")[0]
    return " ".join(re.sub(r'<g id="[^"]*"', "<g", content).split())


class Plot:
    """One matplotlib axes with fixed margins. Draw with the methods or on `axes`, then call `render_panel`.

    Parameters
    ----------
    x_label, y_label, title : str
        Plain text, truncated to the available length.
    width, height : float
        Size of the panel, in pixels.
    left, right, bottom : float
        Margins around the axes, in pixels.

    Examples
    --------
    >>> with apply_report_style():
    ...     plot = Plot("Dose", "Response")
    ...     plot.draw_points([1, 2, 3], [0.1, 0.5, 0.9])
    ...     panel = plot.render_panel([(2, 0.5, Tooltip("B02"))])
    """

    def __init__(
        self,
        x_label: str = "",
        y_label: str = "",
        title: str = "",
        *,
        width: float = 430,
        height: float = 290,
        left: float = 58,
        right: float = 14,
        bottom: float = 42,
    ) -> None:
        self.width, self.height = width, height
        self.left, self.right, self.top, self.bottom = left, width - right, 24 if title else 10, height - bottom
        x_length, y_length = self.right - left, self.bottom - self.top
        self._figure = create_figure(width, height)
        bounds = (left / width, bottom / height, x_length / width, y_length / height)
        self.axes = self._figure.add_axes(PlotAxes(self._figure, bounds))
        self.axes.patch.set_visible(False)
        for axis, bin_count in ((self.axes.xaxis, x_length / 70), (self.axes.yaxis, y_length / 45)):
            min_bin_count = 3 if axis is self.axes.xaxis and x_length < 200 else 4  # Labels need 40 pixels each.
            axis.set_major_locator(
                MaxNLocator(max(round(bin_count), min_bin_count), steps=[1, 2, 5, 10], min_n_ticks=3)
            )
            axis.set_major_formatter(FuncFormatter(_format_tick))
        y_label = truncate_name(y_label, int((y_length + 2 * self.top) / CHARACTER_WIDTH))
        x_label = truncate_name(x_label, int((x_length + 2 * right) / CHARACTER_WIDTH))
        # Explicit positions disable matplotlib's layout of the labels and the title, which measures all ticks.
        self.axes.set_xlabel(x_label, va="baseline")
        self.axes.xaxis.set_label_coords(0.5, (6 - bottom) / y_length)
        self.axes.set_ylabel(y_label, va="baseline")
        self.axes.yaxis.set_label_coords((13 - left) / x_length, 0.5)
        title_x = 0.5 if CHARACTER_WIDTH * len(title) < x_length else (width / 2 - left) / x_length
        self.axes.set_title(truncate_name(title, int(width / 7)), x=title_x, y=1)
        self._point_labels: list[tuple[float, float, str]] = []

    def draw_points(self, x: ArrayLike, y: ArrayLike, color: str = DARK_GRAY, size: float = 5, **style: Any) -> None:
        style = {"marker": "o", "markeredgewidth": 0, "rasterized": np.size(x) > MAX_VECTOR_MARKS, **style}
        self.axes.plot(x, y, linestyle="", color=color, markersize=size, **style)

    def draw_lines(self, x: ArrayLike, y: ArrayLike, color: str = DARK_GRAY, **style: Any) -> None:
        """Draw a polyline per row of `x` and `y`, all as one artist."""
        x, y = (np.pad(np.asarray(values, float), ((0, 0), (0, 1)), constant_values=np.nan) for values in (x, y))
        self.axes.plot(x.ravel(), y.ravel(), color=color, rasterized=len(x) > MAX_VECTOR_MARKS, **style)

    def draw_error_bars(self, x: ArrayLike, y: ArrayLike, error: ArrayLike, color: str = DARK_GRAY) -> None:
        self.draw_lines(np.c_[x, x], np.c_[np.subtract(y, error), np.add(y, error)], color, linewidth=1)

    def draw_histogram(self, values: ArrayLike, bin_count: int = 24, **options: Any) -> tuple[np.ndarray, np.ndarray]:
        """Draw and return the counts and bin edges of `numpy.histogram`."""
        counts, edges = np.histogram(np.asarray(values), bin_count, **options)
        self.axes.stairs(counts, edges, fill=True, color=GRAY)
        set_integer_ticks(self.axes.yaxis)
        return counts, edges

    def draw_color_bar(self, label: str) -> None:
        """Draw the scale of the first image in the lowest 42 pixels of the panel."""
        bounds = ((self.left + self.right - 200) / 2 / self.width, 32 / self.height, 200 / self.width, 9 / self.height)
        self._figure.colorbar(self.axes.images[0], self._figure.add_axes(bounds), location="bottom", label=label)

    def draw_text(self, x: float, y: float, text: str, **style: Any) -> None:
        """Draw one line of `text` at a position in pixels."""
        self._figure.text(x / self.width, 1 - y / self.height, truncate_name(text, 150), **style)

    def draw_legend(self, handles: Sequence[Artist], labels: Sequence[str]) -> None:
        """Draw a legend in the right margin."""
        style: dict[str, Any] = {"frameon": False, "fontsize": 10, "handlelength": 1, "labelspacing": 0.25}
        self.axes.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1), borderaxespad=0, **style)

    def set_row_labels(self, labels: Sequence[str]) -> None:
        """Label y = 0, 1, 2, ... from top to bottom."""
        self.axes.set_ylim(len(labels) - 0.5, -0.5)
        set_category_ticks(self.axes.yaxis, labels)

    def set_point_labels(self, x: ArrayLike, y: ArrayLike, labels: Iterable[str]) -> None:
        """Label each point for which a position without overlap exists."""
        self._point_labels = list(zip(np.ravel(x), np.ravel(y), labels, strict=True))
        self.axes.margins(0.1)

    def render_panel(self, hover_targets: Iterable[tuple[float, float, Tooltip]] = ()) -> Panel:
        """Render the plot. `hover_targets` are (x, y, tooltip) in data coordinates."""
        self.axes.autoscale_view()
        self.axes.apply_aspect()  # finalizes the axis limits, on which pixel positions depend
        for x, y, label in self._position_point_labels():
            self.draw_text(x, y, label, ha="center", size=10)
        return Panel(render_figure(self._figure), self.width, self.height, self._to_pixels(hover_targets))

    def _to_pixels[T](self, points: Iterable[tuple[float, float, T]]) -> list[tuple[float, float, T]]:
        points = list(points)
        to_fractions = self.axes.transData - self._figure.transFigure
        pixels = to_fractions.transform(np.reshape([point[:2] for point in points], (-1, 2))) * (
            self.width,
            self.height,
        )
        pixels[:, 1] = self.height - pixels[:, 1]
        return [(x, y, point[2]) for (x, y), point in zip(pixels.round(1).tolist(), points, strict=True)]

    def _position_point_labels(self) -> Iterator[tuple[float, float, str]]:
        points = self._to_pixels((x, y, truncate_name(label, 18)) for x, y, label in self._point_labels)
        occupied = [(x, y + 4, 2.0) for x, y, _ in points]  # center, baseline and half width of each point or label
        for x, y, label in points:
            extent = 3.1 * len(label)
            for label_x, label_y in ((x, y - 7), (x, y + 15), (x + extent + 6, y + 4), (x - extent - 6, y + 4)):
                overlaps = (abs(label_x - u) <= extent + other and abs(label_y - v) < 10 for u, v, other in occupied)
                if extent < label_x < self.width - extent and not any(overlaps):
                    occupied.append((label_x, label_y, extent))
                    yield label_x, label_y, label
                    break


def set_category_ticks(axis: Axis, labels: Sequence[str]) -> None:
    """Label the positions 0, 1, 2, ... with truncated `labels`."""
    axis.set_major_locator(FixedLocator(range(len(labels))))
    axis.set_major_formatter(FuncFormatter(lambda value, _: truncate_name(labels[round(value)], 22)))


def set_percent_ticks(axis: Axis) -> None:
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{_format_tick(100 * value)}%"))


def set_integer_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def set_log_x_scale(plot: Plot, values: ArrayLike, zero_position: float | None = None) -> None:
    """Use a logarithmic x axis with up to four ticks in the range of `values`, and a tick '0' at `zero_position`."""
    low, high = np.min(np.asarray(values)), np.max(np.asarray(values))
    multiples = (1,) if high >= 100 * low else (1, 3) if high >= 10 * low else (1, 2, 3, 5, 7)
    candidates = LogLocator(subs=multiples, numticks=99).tick_values(low, high)
    ticks = [tick for tick in candidates if low / 1.1 <= tick <= high * 1.1]
    ticks = ticks[:: -(-len(ticks) // 4) or 1]
    plot.axes.set_xscale("log")
    plot.axes.xaxis.set_minor_locator(NullLocator())
    plot.axes.xaxis.set_major_locator(FixedLocator([zero_position, *ticks] if zero_position else ticks))
    plot.axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: _format_tick(0 if x == zero_position else x)))


def estimate_margin(labels: Iterable[str], max_length: int = 22) -> float:
    """Return the pixels that the longest of `labels` needs, with padding."""
    return 16 + CHARACTER_WIDTH * min(max(map(len, labels), default=0), max_length)


def sample_colormap(name: str, fractions: ArrayLike) -> np.ndarray:
    """Return the hex colors of a matplotlib colormap at `fractions` in [0, 1]."""
    red, green, blue, _ = np.moveaxis(mpl.colormaps[name](np.asarray(fractions, float), bytes=True).astype(int), -1, 0)
    return np.char.mod("#%06x", red << 16 | green << 8 | blue)


def _format_tick(value: float, _position: object = None) -> str:
    for factor, prefix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if 10 * factor <= abs(value) < 1e12:
            return f"{value / factor:.5g}{prefix}".replace("-", "−")
    return f"{value:z.5g}".replace("e-0", "e-").replace("-", "−")
