"""Spots: how many each cell has, and their contrast beside the threshold."""

import json

import numpy as np
import pandas as pd

from medml.io.samples import read_samples
from medml.report.components import Card, Figure, Section
from medml.report.drawing import Plot, set_integer_ticks, set_log_x_scale
from medml.report.formatting import format_count, format_number
from medml.report.palette import GRAY, RED
from medml.report.results import Results
from medml.report.thumbnail_queue import ThumbnailQueue

MAX_SHARDS = 24  # evenly spaced, for the histograms


def build_section(results: Results, thumbnails: ThumbnailQueue) -> Section | None:
    if not (scales := read_spot_scales(results)):
        return None
    step = -(-len(paths := results.match_paths("spots/*.parquet")) // MAX_SHARDS)
    spots = pd.concat(pd.read_parquet(path, columns=["name", "contrast"]) for path in paths[::step])
    names = [f"{name}_count" for name in scales]
    counts = pd.concat(read_samples(path, names).features for path in results.match_paths("features/*.parquet")[::step])
    cards = [
        _build_card(f"spots_{index}", name, counts[f"{name}_count"], spots["contrast"][spots["name"] == name], *scale)
        for index, (name, scale) in enumerate(scales.items(), 1)
    ]
    introduction = "One threshold applies to every field. The pictures in Cells and Image quality circle the spots."
    return Section("spots", "Spots", introduction + (" These are a sample of the study." if step > 1 else ""), cards)


def read_spot_scales(results: Results) -> dict[str, list[float]]:
    """Return the size and the threshold that each kind of spot was detected with."""
    if path := results.paths.get("preprocess/spots.json"):
        return json.loads(path.read_text())
    kinds = results.config.segment.spots
    return {name: [kind.size or 0, (kind.threshold or 0) / kind.sensitivity] for name, kind in kinds.items()}


def _build_card(stem: str, name: str, counts: pd.Series, contrasts: pd.Series, size: float, threshold: float) -> Card:
    plot, maximum = Plot(f"{name} per cell", "Cells", height=240), int(counts.max()) if len(counts) else 0
    width = maximum // 40 + 1
    bin_count = maximum // width + 1
    histograms = {"count": plot.draw_histogram(counts, bin_count, range=(-0.5, bin_count * width - 0.5))}
    set_integer_ticks(plot.axes.xaxis)
    panels = [plot.render_panel()]
    if len(contrasts):
        plot, limits = Plot("Contrast", "Spots", height=240), ((threshold or contrasts.min()) / 1.2, contrasts.max())
        histograms["contrast"] = np.histogram(contrasts, np.geomspace(*limits, 41))
        plot.axes.stairs(*histograms["contrast"], fill=True, color=GRAY)
        set_integer_ticks(plot.axes.yaxis)
        plot.axes.axvline(threshold, color=RED)
        set_log_x_scale(plot, limits)
        panels.append(plot.render_panel())
    data = pd.concat(
        pd.DataFrame({"quantity": quantity, "from": edges[:-1], "to": edges[1:], "count": values})
        for quantity, (values, edges) in histograms.items()
    )
    caption = (
        f"{format_count(len(contrasts), 'spot')} about {size:g} pixels wide, with a contrast above "
        f"{format_number(threshold)} (red). To find fainter ones, raise segment.spots.{name}.sensitivity."
    )
    return Card(name, caption, Figure(panels), name=stem, data=data)
