"""Axes that draw the same SVG as matplotlib's own, in less time. They have no grid, and do no label layout."""

from itertools import compress
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis, YAxis
from matplotlib.backend_bases import RendererBase

_TOLERANCE = 1e-10  # of the view interval; matplotlib draws a tick that lies this far outside it


class _SingleTickAxis(Axis):
    """Moves one tick to each location. matplotlib creates five artists for each, and measures the labels twice."""

    def set_clip_path(self, *_: Any) -> None:
        """Only grid lines are clipped, and matplotlib would create the ticks to clip theirs."""

    def draw(self, renderer: RendererBase) -> None:
        renderer.open_group("axis")
        for locations, formatter, get_ticks in (
            (self.get_majorticklocs(), self.get_major_formatter(), self.get_major_ticks),
            (self.get_minorticklocs(), self.get_minor_formatter(), self.get_minor_ticks),
        ):
            labels = formatter.format_ticks(list(locations))
            for location, label in compress(zip(locations, labels, strict=True), self._mask_visible(locations)):
                tick: Any = get_ticks(1)[0]
                tick.update_position(location)
                tick.label1.set_text(label)
                tick.draw(renderer)
        self.label.draw(renderer)
        renderer.close_group("axis")

    def _mask_visible(self, locations: np.ndarray) -> np.ndarray:
        start, end, *positions = self.get_transform().transform(np.append(self.get_view_interval(), locations))
        return np.abs(np.subtract(positions, (start + end) / 2)) <= (0.5 + _TOLERANCE) * abs(end - start)


class _XAxis(_SingleTickAxis, XAxis):
    pass


class _YAxis(_SingleTickAxis, YAxis):
    pass


class PlotAxes(Axes):
    def grid(self, *_: Any, **__: Any) -> None:
        """There are no grid lines. matplotlib would create the ticks to hide theirs."""

    def _init_axis(self) -> None:
        self.xaxis, self.yaxis = _XAxis(self, clear=False), _YAxis(self, clear=False)
        for side, spine in self.spines.items():
            spine.register_axis(self.xaxis if side in ("bottom", "top") else self.yaxis)
