"""The atlas: the padded bounding boxes of objects, one after another in a flat array.

A filter sees each object without its neighbors. As a box is contiguous, a filter is one long, vectorized loop over a
span of the array, in which the next row is at a constant offset, the box's stride.
"""

import numpy as np

from medml.imaging.measure.compilation import kernel
from medml.imaging.measure.curvature import VECTOR_LENGTH
from medml.imaging.measure.runs import Runs

PADDING = 8  # columns between the rows of a box: the maximum radius of any filter


class Atlas:
    """The layout of the boxes.

    Attributes
    ----------
    strides, corners
        Per object: the row length of its box, and the index of its top left pixel.
    run_indices
        Per run: the index of its first pixel.
    """

    def __init__(self, runs: Runs) -> None:
        self.heights, self.strides = runs.height, runs.width + PADDING
        # Consecutive boxes share the rows of zeros between them. A filter's result is valid one pixel outside a box.
        strides = np.concatenate(([0], self.strides, [0]))
        gaps = (PADDING + 1) * np.maximum(strides[:-1], strides[1:]) + PADDING + VECTOR_LENGTH
        bounds = np.cumsum(gaps + np.append(0, self.heights * self.strides))
        self.corners, self.size = bounds[:-1], bounds[-1]
        self.run_indices = self.corners[runs.object_index] + runs.box_y * self.strides[runs.object_index] + runs.box_x

    def list_spans(self, margin: int) -> np.ndarray:
        """Return a row per box: the start, length and stride of a span that covers it and `margin` pixels around it."""
        lengths = (self.heights + 2 * margin) * self.strides
        starts = self.corners - margin * (self.strides + 1)
        return np.column_stack([starts, lengths + -lengths % VECTOR_LENGTH, self.strides])


def dilate_spans(source: np.ndarray, spans: np.ndarray, *footprints: np.ndarray) -> np.ndarray:
    """Return the dilation of a uint8 atlas by each of `footprints` in turn. It is 0 outside `spans`.

    A footprint is an array of four offsets (dy, dx). It also includes their opposites and the origin.
    """
    for footprint in footprints:
        target = np.zeros(len(source), np.uint8)
        _dilate_spans(source, target, spans, footprint)
        source = target
    return source


@kernel
def _dilate_spans(source: np.ndarray, target: np.ndarray, spans: np.ndarray, footprint: np.ndarray) -> None:
    for i in range(len(spans)):
        start, stride = spans[i, 0], spans[i, 2]
        a, b = footprint[0, 0] * stride + footprint[0, 1], footprint[1, 0] * stride + footprint[1, 1]
        c, d = footprint[2, 0] * stride + footprint[2, 1], footprint[3, 0] * stride + footprint[3, 1]
        a0, b0, c0, d0 = source[start - a :], source[start - b :], source[start - c :], source[start - d :]
        a1, b1, c1, d1 = source[start + a :], source[start + b :], source[start + c :], source[start + d :]
        out, center = target[start:], source[start:]
        for p in range(spans[i, 1]):
            out[p] = max(center[p], a0[p], a1[p], b0[p], b1[p], c0[p], c1[p], d0[p], d1[p])
