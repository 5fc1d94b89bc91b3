"""Haralick's (1973) thirteen statistics of the gray-level co-occurrence matrix, pooled over four directions."""

import numpy as np

from medml.imaging.measure.compilation import kernel
from medml.imaging.measure.objects import Channel, Columns, ObjectBatch, divide_or_zero

LEVEL_COUNT = 16
DISTANCES = (1, 3, 7)
_SUM_START, _DIFFERENCE_START = LEVEL_COUNT, 3 * LEVEL_COUNT - 1  # offsets of the marginals of a + b and a - b
_MARGINALS_END = 4 * LEVEL_COUNT - 1
_LEVELS = np.arange(LEVEL_COUNT, dtype=np.float64)
_SUM_WEIGHTS = np.arange(2.0 * LEVEL_COUNT - 1)[:, None] ** [1, 2]
_DIFFERENCE_WEIGHTS = np.column_stack([_LEVELS, _LEVELS**2, 1 / (1 + _LEVELS**2)])
_LOGARITHMS = np.log2(np.arange(1 << 14).clip(1))  # of small counts


def measure_texture(objects: ObjectBatch, channel: Channel) -> Columns:
    atlas = objects.make_atlas(channel.gray_levels // (256 // LEVEL_COUNT) + 1)  # 0 is outside the objects
    runs = objects.runs
    pairs = np.zeros((objects.count, len(DISTANCES), LEVEL_COUNT + 1, LEVEL_COUNT + 1), np.int32)
    _count_pairs(runs.starts, objects.atlas.run_indices, runs.length, objects.atlas.strides, atlas, pairs)
    sums = np.zeros((objects.count * len(DISTANCES), _MARGINALS_END + 5))
    _sum_marginals(pairs.reshape(len(sums), LEVEL_COUNT + 1, -1), _LOGARITHMS, sums)
    statistics = _compute_haralick(sums)
    return {
        f"texture_{name}_{d}": rows[k :: len(DISTANCES)]
        for k, d in enumerate(DISTANCES)
        for name, rows in statistics.items()
    }


def _compute_haralick(sums: np.ndarray) -> Columns:
    """Return the statistics from the result of `_sum_marginals`. All are 0 for an object without pixel pairs."""
    total = np.maximum(sums[:, :LEVEL_COUNT] @ np.ones(LEVEL_COUNT), 1)
    sum_average, sum_square = (sums[:, _SUM_START:_DIFFERENCE_START] @ _SUM_WEIGHTS).T / total
    differences = sums[:, _DIFFERENCE_START:_MARGINALS_END] @ _DIFFERENCE_WEIGHTS
    difference_average, contrast, homogeneity = differences.T / total
    squares, *n_log_n = sums[:, _MARGINALS_END:].T / total
    entropy, level_entropy, sum_entropy, difference_entropy = np.maximum(np.log2(total) - n_log_n, 0)
    sum_variance = sum_square - sum_average**2
    information = 2 * level_entropy - entropy
    information[information < 1e-12] = 0  # rounding error, which the square root below would amplify
    return {
        "energy": np.sqrt(squares / total),
        "contrast": contrast,
        "correlation": divide_or_zero(sum_variance - contrast, sum_variance + contrast),
        "variance": (sum_variance + contrast) / 4,
        "homogeneity": homogeneity,
        "sum_average": sum_average,
        "sum_variance": sum_variance,
        "sum_entropy": sum_entropy,
        "entropy": entropy,
        "difference_variance": contrast - difference_average**2,
        "difference_entropy": difference_entropy,
        "information_1": divide_or_zero(-information, level_entropy),
        "information_2": np.sqrt(-np.expm1(-2 * information)),
    }


@kernel
def _sum_marginals(pairs: np.ndarray, logarithms: np.ndarray, sums: np.ndarray) -> None:
    """Sum the symmetric matrix by level, sum and difference of levels; then n², and n log n of it and each marginal."""

    def get_logarithm(count: float) -> float:
        return logarithms[np.uint64(np.int64(count))] if count < len(logarithms) else np.log2(count)

    for i in range(len(pairs)):
        row, squares, n_log_n = sums[i], 0.0, 0.0
        for a in range(LEVEL_COUNT):
            level_sum = 0.0
            for b in range(a + 1):
                count = float(np.int64(pairs[i, a + 1, b + 1]) + pairs[i, b + 1, a + 1])
                weight = count if a == b else 2 * count  # this element and its transpose
                level_sum += weight / 2
                row[b] += weight / 2
                row[_SUM_START + a + b] += weight
                row[np.uint64(_DIFFERENCE_START + a - b)] += weight
                squares += weight * count
                n_log_n += weight * get_logarithm(count)
            row[a] += level_sum
        row[_MARGINALS_END], row[_MARGINALS_END + 1] = squares, n_log_n
        bounds = 0, _SUM_START, _DIFFERENCE_START, _MARGINALS_END
        for marginal in range(3):
            n_log_n = 0.0
            for k in range(np.uint64(bounds[marginal]), np.uint64(bounds[marginal + 1])):
                n_log_n += row[k] * get_logarithm(row[k])
            row[_MARGINALS_END + 2 + marginal] = n_log_n


@kernel
def _count_pairs(
    run_starts: np.ndarray,
    indices: np.ndarray,
    lengths: np.ndarray,
    strides: np.ndarray,
    atlas: np.ndarray,
    pairs: np.ndarray,
) -> None:
    """The distances alternate, as consecutive increments of one element would wait for each other."""
    for i in range(len(pairs)):
        counts, stride = pairs[i], np.uint64(strides[i])
        for run in range(run_starts[i], run_starts[i + 1]):
            for p in range(np.uint64(indices[run]), np.uint64(indices[run] + lengths[run])):
                level = atlas[p]
                for k in range(len(DISTANCES)):
                    right = np.uint64(DISTANCES[k])
                    below = p + right * stride
                    counts[k, level, atlas[p + right]] += 1
                    counts[k, level, atlas[below - right]] += 1
                    counts[k, level, atlas[below]] += 1
                    counts[k, level, atlas[below + right]] += 1
