"""The radial distribution of a channel in the nucleus: concentric shells, and intensity-weighted moments."""

import numpy as np

from medml.imaging.measure.compilation import kernel
from medml.imaging.measure.objects import Channel, Columns, ObjectBatch, divide_or_zero
from medml.imaging.measure.shape import compute_elongation
from medml.imaging.measure.zernike import compute_magnitudes

SHELL_COUNT = 5
PATTERN_DEGREE = 4  # higher degrees depend on the positions of single granules


def measure_radial(objects: ObjectBatch, channel: Channel) -> Columns:
    deviations = channel.values - channel.mean.astype(np.float32).repeat(objects.area)
    moments = compute_magnitudes(objects, deviations, PATTERN_DEGREE)
    columns = _measure_shells(objects, channel, deviations) | _measure_weighted_shape(objects, channel)
    relative = {order: divide_or_zero(row, channel.abs_mean) for order, row in moments.items()}
    return columns | {f"pattern_{n}_{m}": np.sqrt(row) for (n, m), row in relative.items() if n}


def _measure_shells(objects: ObjectBatch, channel: Channel, deviations: np.ndarray) -> Columns:
    max_depth = np.maximum.reduceat(objects.depth, objects.starts[:-1])
    count, total, squares = sums = np.zeros((3, SHELL_COUNT, objects.count))
    _sum_shells(objects.starts, objects.depth, SHELL_COUNT / max_depth, deviations, sums)
    mean = divide_or_zero(total, count)
    sd = np.sqrt(np.maximum(divide_or_zero(squares, count) - mean**2, 0))
    return {
        "thickness": max_depth / objects.radius,
        **{f"shell_excess_{k}": row for k, row in enumerate(divide_or_zero(mean, channel.abs_mean), 1)},
        **{f"shell_variation_{k}": row for k, row in enumerate(np.sqrt(divide_or_zero(sd, channel.abs_mean)), 1)},
    }


def _measure_weighted_shape(objects: ObjectBatch, channel: Channel) -> Columns:
    """Measure intensity-weighted moments, which are insensitive to the position of the boundary."""
    weights = np.square(channel.gray_levels + np.float32(1))
    moments = objects.sum_moments(weights) / (objects.average_pixels(weights) * objects.area)
    variance = moments[0].real + 1 / 6
    return {
        "bright_spread": np.log(variance / (objects.moments[0].real + 1 / 6)) / 2,
        "bright_radius": np.log(variance) / 2,
        "bright_elongation": compute_elongation(moments),
        "bright_trefoil": np.sqrt(np.abs(moments[2]) / variance**1.5),
        "bright_lopsidedness": np.sqrt(np.abs(moments[3]) / variance**1.5),
    }


@kernel
def _sum_shells(
    starts: np.ndarray, depth: np.ndarray, scales: np.ndarray, values: np.ndarray, sums: np.ndarray
) -> None:
    """Sum the powers 0, 1 and 2 of `values` by shell and object."""
    for i in range(len(scales)):
        for p in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            shell, value = np.uint32((depth[p] - np.float32(0.5)) * scales[i]), np.float64(values[p])
            sums[0, shell, i] += 1
            sums[1, shell, i] += value
            sums[2, shell, i] += value * value
