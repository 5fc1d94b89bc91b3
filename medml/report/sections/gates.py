"""Gates: the fraction of cells in each, and every threshold on its histogram, with cells on both sides."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.ticker import FixedLocator

from medml.io.results import read_result
from medml.io.samples import read_samples
from medml.report.columns import Column, make_numeric_columns
from medml.report.components import Card, Figure, Gallery, Panel, Section, Table
from medml.report.drawing import Plot, set_integer_ticks
from medml.report.formatting import format_number, format_percent, join_names
from medml.report.palette import GRAY, RED, LegendEntry
from medml.report.results import Results
from medml.report.thumbnail_queue import ThumbnailQueue

MAX_PANELS = 12
ROW_LENGTH = 12
_CELL_CYCLE = "cell_cycle"
_METHODS = {
    "number": "as set",
    "auto": "automatically, at the valley between two populations or else beyond the only one",
    "percentile": "from each plate's negative controls",
    _CELL_CYCLE: "from each plate's G1 and G2 peaks. From left to right: sub_g1, g1, s, g2m and polyploid",
}


def build_section(results: Results, thumbnails: ThumbnailQueue) -> Section | None:
    if "gates" not in results.config.steps:
        return None
    summary, thresholds, histograms = (
        read_result(results.paths[f"gates/{name}.csv"], ["gate", "expression", "feature", "operator", "plate"])
        for name in ("summary", "thresholds", "histograms")
    )
    thresholds["gate"] = thresholds["gate"].mask(thresholds["method"] == _CELL_CYCLE, _CELL_CYCLE)
    examples = read_samples(results.paths["gates/samples.parquet"], []).metadata
    columns = [Column("Gate", summary["gate"]), Column("Expression", summary["expression"])]
    columns += [
        *make_numeric_columns(summary, {"positive": "Cells"}),
        Column("Share", summary["fraction"], format_percent),
    ]
    caption = "Over the whole study" + (", without cells at the edge of a field." if thumbnails else ".")
    cards = [Card("Cells in each gate", caption, Table(columns), ["gates/summary.csv"])]
    for index, (gate, bins) in enumerate(histograms.groupby("gate", sort=False), 1):
        cards.append(_build_threshold_card(f"gate_{index}", str(gate), bins, thresholds[thresholds["gate"] == gate]))
        if thumbnails:
            rows = list(_request_examples(examples[examples["gate"] == gate], thumbnails))
            caption = (
                "Drawn at random." if gate == _CELL_CYCLE else "From the nearest to the threshold, to the typical."
            )
            cards.append(
                Card(f"{gate}: cells", caption, Gallery(rows, is_multichannel=False), name=f"gate_cells_{index}")
            )
    introduction = "A gate flags single cells. Check that each threshold separates what you meant it to."
    return Section("gates", "Gates", introduction, cards)


def _build_threshold_card(name: str, gate: str, histograms: pd.DataFrame, thresholds: pd.DataFrame) -> Card:
    groups, panels = list(histograms.groupby(["feature", "plate"], sort=False)), []
    for (feature, plate), bins in groups[:MAX_PANELS]:
        values = thresholds["threshold"][(thresholds["feature"] == feature) & (thresholds["plate"] == plate)].unique()
        title = ": ".join(filter(None, [plate, "" if gate == _CELL_CYCLE else ", ".join(map(format_number, values))]))
        label = f"DNA content ({feature})" if gate == _CELL_CYCLE else str(feature)
        panels.append(_draw_histogram(bins, values, label, title, has_root_scale=gate != _CELL_CYCLE))
    caption = f"Red lines are the thresholds: {join_names(_METHODS[each] for each in thresholds['method'].unique())}."
    if len(groups) > MAX_PANELS:
        caption += f" These are the first {MAX_PANELS} of {len(groups):,} histograms."
    sources = ["gates/thresholds.csv", "gates/histograms.csv"]
    return Card(f"{gate}: thresholds", caption, Figure(panels), sources, name)


def _draw_histogram(bins: pd.DataFrame, thresholds: np.ndarray, label: str, title: str, has_root_scale: bool) -> Panel:
    """A square-root axis shows a small population beside a large one."""
    plot = Plot(label, "Cells (square-root scale)" if has_root_scale else "Cells", title, height=240)
    edges, axes = np.append(bins["from"], bins["to"].iloc[-1]), plot.axes
    axes.stairs(bins["count"], edges, fill=True, color=GRAY)
    for threshold in thresholds:
        axes.axvline(threshold, color=RED)
    formatters = axes.xaxis.get_major_formatter(), axes.yaxis.get_major_formatter()
    if cofactor := bins["cofactor"].iloc[0]:
        axes.set_xscale("asinh", linear_width=cofactor)
        ticks = edges[3::13]
        digit_count = 1 if np.diff(ticks).min() > 0.5 * np.abs(ticks).min() else 3
        axes.xaxis.set_major_locator(FixedLocator([float(f"{tick:.{digit_count}g}") for tick in ticks]))
    if has_root_scale:
        axes.set_yscale("function", functions=(lambda y: np.sqrt(np.maximum(y, 0)), np.square))
    set_integer_ticks(axes.yaxis)
    axes.xaxis.set_major_formatter(formatters[0])
    axes.yaxis.set_major_formatter(formatters[1])
    axes.set(xlim=edges[[0, -1]], ylim=(0, 1.05 * bins["count"].max()))
    return plot.render_panel()


def _request_examples(examples: pd.DataFrame, thumbnails: ThumbnailQueue) -> Iterator[tuple[LegendEntry, int]]:
    for (_, feature, side), ids in examples.groupby(["comparison", "feature", "side"], sort=False)["id"]:
        heading = f"{feature} {side} the threshold" if feature else str(side)
        channel = _find_channel(str(feature), thumbnails)
        entry = LegendEntry(f"{heading} (stain: {thumbnails.channel_names[channel]})")
        yield entry, thumbnails.request_samples("gates", "sample", ids, ROW_LENGTH, channel)


def _find_channel(feature: str, thumbnails: ThumbnailQueue) -> int:
    """Return the index of the channel that best shows `feature`. A column's prefix is its channel or its spots."""
    config, names = thumbnails.results.config, thumbnails.channel_names
    prefixes = {name: kind.channel[0] for name, kind in config.segment.spots.items()} | {name: name for name in names}
    matches = [prefix for prefix in prefixes if re.search(rf"(\b|_){re.escape(prefix)}_", feature)]
    fallback = config.segment.cells if feature.startswith(("cell_", "cytoplasm_")) else []
    return names.index(prefixes[max(matches, key=len)] if matches else [*fallback, *names][0])
