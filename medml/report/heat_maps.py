"""Heat maps with a column per sample, below a strip of the samples' labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba_array

from medml.report.components import Figure
from medml.report.drawing import Plot, estimate_margin, set_category_ticks
from medml.report.results import Results


def draw_heat_map(
    results: Results,
    matrix: np.ndarray,
    row_labels: Sequence[str],
    labels: Sequence[str],
    x_label: str,
    scale_label: str,
    width: float = 430,
    **color_scale: Any,
) -> Figure:
    """`labels` has each column's class, or is empty. Without `row_labels`, the rows are the samples too."""
    height, legend = 94 + (max(len(row_labels) * 12.5, 180) if row_labels else 380), results.get_legend(labels)
    margin = estimate_margin(row_labels) if row_labels else 24
    plot = Plot("", "" if row_labels else x_label, width=width, height=height, left=margin, bottom=66)
    plot.axes.imshow(matrix, **color_scale)
    set_category_ticks(plot.axes.yaxis, row_labels)
    strip_height = len(matrix) * 14 / (height - 76) if legend else 0
    if legend:
        colors = to_rgba_array([results.classes[name].color if name else "white" for name in labels])
        plot.axes.imshow(colors[None], extent=(-0.5, len(labels) - 0.5, -0.5 - strip_height / 4, -0.5 - strip_height))
    plot.axes.set(ylim=(len(matrix) - 0.5, -0.5 - strip_height), xticks=[], frame_on=False)
    plot.draw_text((plot.left + plot.right) / 2, plot.bottom + 16, x_label, ha="center", size=12)
    plot.draw_color_bar(scale_label)
    return Figure([plot.render_panel()], legend)
