"""Curvature statistics of a square patch around each centroid, sampled regardless of the labels.

Patches are rescaled to one nucleus radius, so that their scales are independent of magnification. Those of a chunk of
nuclei are interleaved, so that a SIMD lane handles one nucleus and every loop skips the pixels outside the regions.
"""

from functools import cache

import cv2
import numpy as np

from medml.imaging.measure.curvature import CURVATURE_NAMES, VECTOR_LENGTH, compute_curvature, sum_derivatives
from medml.imaging.measure.gaussian import SIGMAS, MaskedGaussian
from medml.imaging.measure.objects import Channel, Columns, ObjectBatch
from medml.imaging.measure.sampling import sample_squares

_NUCLEUS_RADIUS = 8  # in pixels of a patch
_AXIS = np.arange(-20.5, 21)
_SIDE = len(_AXIS)
_EXTENTS = {"near": 1.5, "wide": 2.5}  # radii of the regions, in nucleus radii
_MASKS = np.array([np.hypot(_AXIS, _AXIS[:, None]) < _NUCLEUS_RADIUS * radius for radius in _EXTENTS.values()])
_AREAS = _MASKS.sum((1, 2))
_TRUNCATION = 5.7  # in sigmas: where a Gaussian falls below the precision of float32
_PADDING = round(_TRUNCATION * max(SIGMAS))  # zeros after each row, and rows of zeros above and below a patch
_STRIDE = _SIDE + _PADDING
_MIN_DEPTH = 8  # float32 values in a SIMD register


@cache
class _ChunkLayout:
    """The spans and filters of `depth` interleaved patches. A region has the pixels that the previous one lacks."""

    def __init__(self, depth: int) -> None:
        square = np.ones((_SIDE, _SIDE), np.bool_)
        self.mask = _pad_patch(square).astype(np.float32).repeat(depth)
        region_spans = [_encode_spans(mask, _STRIDE) for mask in np.diff(_MASKS, axis=0, prepend=False)]
        self.spans = np.concatenate(region_spans) * depth
        self.regions = np.arange(len(_EXTENTS)).repeat(list(map(len, region_spans)))
        is_read = cv2.dilate(_MASKS[-1].astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
        spans = _encode_spans(square, 1) * depth, _encode_spans(is_read, _STRIDE) * depth
        buffer = np.zeros_like(self.mask)
        self.filters = [
            MaskedGaussian(sigma, round(_TRUNCATION * sigma), self.mask, *spans, buffer) for sigma in SIGMAS
        ]


def measure_patches(objects: ObjectBatch, channel: Channel) -> Columns:
    """Measure curvature statistics in and around the nucleus, at scales proportional to its radius."""
    depth = min(objects.count + -objects.count % _MIN_DEPTH, VECTOR_LENGTH)
    layout = _ChunkLayout(depth)
    patches, buffer, smoothed = np.zeros((3, len(layout.mask)), np.float32)
    squares = patches.reshape(-1, _STRIDE, depth)[_PADDING:]
    sums = np.empty((len(SIGMAS), len(_EXTENTS), 10, objects.count), np.float32)
    for start in range(0, objects.count, depth):
        chunk, count = slice(start, start + depth), min(depth, objects.count - start)
        frames = objects.runs.centroid[chunk], objects.radius[chunk], channel.normalizer[chunk]
        sample_squares(channel.image, *frames, _AXIS / _NUCLEUS_RADIUS, squares)
        for scale, gaussian in enumerate(layout.filters):
            gaussian.smooth_image(patches, buffer, smoothed)
            lanes = sum_derivatives(smoothed, layout.mask, layout.spans, layout.regions, depth)
            sums[scale, ..., chunk] = lanes[..., :count]
    sums[:, 1] += sums[:, 0]  # the wide region includes the near one
    statistics = compute_curvature(sums.transpose(2, 0, 1, 3), _AREAS[:, None])
    return {
        f"{extent}_{name}_{scale + 1}": statistics[name][scale, k]
        for k, extent in enumerate(_EXTENTS)
        for name in CURVATURE_NAMES
        for scale in range(len(SIGMAS))
    }


def _encode_spans(mask: np.ndarray, step: int) -> np.ndarray:
    """Return the start in a padded patch, the length and `step` for each run of `mask`."""
    starts, stops = np.flatnonzero(np.diff(_pad_patch(mask).ravel(), prepend=False)).reshape(-1, 2).T
    return np.column_stack([starts, stops - starts, np.full_like(starts, step)])


def _pad_patch(patch: np.ndarray) -> np.ndarray:
    return np.pad(patch, ((_PADDING, _PADDING), (0, _PADDING)))
