"""The distribution of a channel's values over the nucleus and along its edge."""

from itertools import pairwise

import numpy as np

from medml.imaging.measure.compilation import kernel, vector_kernel
from medml.imaging.measure.objects import Channel, Columns, ObjectBatch, divide_or_zero

PERCENTILES = (5, 25, 50, 75, 95)
_FRACTIONS = np.array(PERCENTILES)[:, None] / 100


def measure_intensity(objects: ObjectBatch, channel: Channel) -> Columns:
    sums = np.empty((5, objects.count))
    _sum_powers(objects.starts, objects.dy, objects.dx, channel.values, channel.mean, sums)
    variance, third, fourth, moment_y, moment_x = sums / objects.area
    sd = np.sqrt(variance)
    sorted_values = _sort_per_object(objects, channel.values)
    position = _FRACTIONS * (objects.area - 1)
    lower = sorted_values[objects.starts[:-1] + np.floor(position).astype(np.int64)].astype(np.float64)
    upper = sorted_values[objects.starts[:-1] + np.ceil(position).astype(np.int64)]
    quantiles = lower + (upper - lower) * (position % 1)
    mad = np.empty(objects.count)
    _compute_mad(objects.starts, sorted_values, quantiles[2], mad)
    edges = objects.edges
    edge_values = channel.image.take(edges.y * channel.image.shape[1] + edges.x).astype(np.float64)
    edge_mean = edges.average_values(edge_values)
    edge_sd = np.sqrt(edges.average_values((edge_values - edge_mean.repeat(edges.counts)) ** 2))
    return {
        "intensity_sum": channel.mean * objects.area,
        "intensity_sd": sd,
        "intensity_mad": mad,
        "intensity_min": channel.minimum,
        "intensity_p25": quantiles[1],
        "intensity_median": quantiles[2],
        "intensity_p75": quantiles[3],
        "intensity_max": channel.maximum,
        "edge_mean": edge_mean,
        "edge_sd": edge_sd,
        "variation": divide_or_zero(sd, channel.abs_mean),
        "skewness": divide_or_zero(third, sd**3),
        "log_kurtosis": np.log(np.maximum(divide_or_zero(fourth, variance**2), 1)),
        **{f"standard_p{p}": divide_or_zero(quantiles[k] - channel.mean, sd) for k, p in enumerate(PERCENTILES)},
        "edge_contrast": divide_or_zero(channel.mean - edge_mean, channel.abs_mean),
        "edge_variation": divide_or_zero(edge_sd, channel.abs_mean),
        "mass_offset": divide_or_zero(np.hypot(moment_y, moment_x), channel.abs_mean * objects.radius),
    }


def _sort_per_object(objects: ObjectBatch, values: np.ndarray) -> np.ndarray:
    sorted_values = values.copy()
    for start, stop in pairwise(objects.starts.tolist()):
        sorted_values[start:stop].sort()
    return sorted_values


@vector_kernel
def _sum_powers(
    starts: np.ndarray, dy: np.ndarray, dx: np.ndarray, values: np.ndarray, mean: np.ndarray, sums: np.ndarray
) -> None:
    for i in range(len(mean)):
        second = third = fourth = moment_y = moment_x = 0.0
        for p in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            deviation = values[p] - mean[i]
            square = deviation * deviation
            second += square
            third += square * deviation
            fourth += square * square
            moment_y += deviation * dy[p]
            moment_x += deviation * dx[p]
        sums[0, i], sums[1, i], sums[2, i], sums[3, i], sums[4, i] = second, third, fourth, moment_y, moment_x


@kernel
def _compute_mad(starts: np.ndarray, sorted_values: np.ndarray, median: np.ndarray, mad: np.ndarray) -> None:
    """Compute the median absolute deviation. The k values nearest to the median are consecutive: bisect for them."""
    for i in range(len(median)):
        count, total = starts[i + 1] - starts[i], 0.0
        for rank in ((count - 1) // 2, count // 2):
            low, high = starts[i], starts[i + 1] - 1 - rank
            while low < high:
                middle = (low + high) // 2
                if median[i] - sorted_values[middle] > sorted_values[middle + rank + 1] - median[i]:
                    low = middle + 1
                else:
                    high = middle
            total += max(median[i] - sorted_values[low], sorted_values[low + rank] - median[i])
        mad[i] = total / 2
