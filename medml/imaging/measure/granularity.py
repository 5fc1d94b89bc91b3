"""Granulometry and scale-space features inside the nucleus. Pixels outside it are ignored."""

from collections.abc import Iterator

import numpy as np

from medml.imaging.measure.atlas import dilate_spans
from medml.imaging.measure.compilation import kernel
from medml.imaging.measure.curvature import VECTOR_LENGTH, compute_curvature, sum_derivatives
from medml.imaging.measure.gaussian import SIGMAS
from medml.imaging.measure.objects import Channel, Columns, ObjectBatch, divide_or_zero

RADII = (1, 2, 3, 5)  # a disk has the pixels within its radius + 0.3
# Each disk is a Minkowski sum of these footprints of `dilate_spans`, which takes few comparisons.
_CROSS = np.array([[0, 1], [1, 0], [0, 0], [0, 0]])
_SQUARE = np.array([[0, 1], [1, -1], [1, 0], [1, 1]])
_OCTAGON_VERTICES = np.array([[0, 3], [2, -2], [3, 0], [2, 2]])
_BLOCK_LENGTH = 1 << 16  # bytes that are summed in 32 bits


def measure_granularity(objects: ObjectBatch, channel: Channel) -> Columns:
    return _measure_granulometry(objects, channel) | _measure_scale_space(objects, channel)


def _measure_granulometry(objects: ObjectBatch, channel: Channel) -> Columns:
    """Measure the signal that each larger disk removes by opening (`grains_*`) or adds by closing (`holes_*`)."""
    columns: Columns = {}
    mask, spans = objects.mask, objects.atlas.list_spans(2)
    gray_step = divide_or_zero(channel.maximum - channel.minimum, 256 * channel.abs_mean)
    levels = objects.make_atlas(channel.gray_levels)
    for name, image in (("grains", levels), ("holes", levels ^ mask)):
        sums = np.empty((len(RADII) + 1, objects.count))
        for atlas, row in zip(_iter_openings(image, mask, spans), sums, strict=True):
            _sum_masked(atlas, mask, spans, row)
        remaining = sums / objects.area
        removed = np.sqrt(np.maximum(remaining[:-1] - remaining[1:], 0) * gray_step)
        columns |= {f"{name}_{radius}": row for radius, row in zip(RADII, removed, strict=True)}
    return columns


def _iter_openings(atlas: np.ndarray, mask: np.ndarray, spans: np.ndarray) -> Iterator[np.ndarray]:
    """Yield `atlas`, then its opening by each disk. An erosion dilates the complement, and continues a smaller one."""
    yield atlas
    first = dilate_spans(atlas ^ mask, spans, _CROSS)
    yield dilate_spans(~first & mask, spans, _CROSS)
    second = dilate_spans(first, spans, _SQUARE)
    yield dilate_spans(~second & mask, spans, _CROSS, _SQUARE)
    for last in (_CROSS, _OCTAGON_VERTICES):
        yield dilate_spans(~dilate_spans(second, spans, last) & mask, spans, _CROSS, _SQUARE, last)


def _measure_scale_space(objects: ObjectBatch, channel: Channel) -> Columns:
    values = objects.make_atlas(channel.values * channel.normalizer.repeat(objects.area))
    scale_space, spans, regions = objects.scale_space, objects.atlas.list_spans(0), np.arange(objects.count)
    lane_sums = [
        sum_derivatives(level, scale_space.mask, spans, regions, 1) for level in scale_space.iter_levels(values)
    ]
    sums = np.array([lanes @ np.ones(VECTOR_LENGTH, np.float32) for lanes in lane_sums])
    statistics = compute_curvature(sums.transpose(2, 0, 1), objects.area)
    return {f"inner_{name}_{k + 1}": rows[k] for k in range(len(SIGMAS)) for name, rows in statistics.items()}


@kernel
def _sum_masked(atlas: np.ndarray, mask: np.ndarray, spans: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(sums)):
        sums[i], stop = 0, spans[i, 0] + spans[i, 1]
        for start in range(spans[i, 0], stop, _BLOCK_LENGTH):
            total = np.uint32(0)
            for p in range(np.uint64(start), np.uint64(min(start + _BLOCK_LENGTH, stop))):
                total = np.uint32(total + (atlas[p] & mask[p]))
            sums[i] += total
