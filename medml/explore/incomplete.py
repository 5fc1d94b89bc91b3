"""Distances between samples with missing values, from the features that both samples have."""

import numpy as np
from numba import njit

from medml.explore import condensed

_NEIGHBOR_COUNT = 5


def compute_incomplete_distances(points: np.ndarray, metric: str, r: float) -> np.ndarray:
    """Return condensed distances, NaN for a pair without a common feature.

    Sums are scaled up to all features, as in R's `dist`; correlations are R's with `use = "pairwise.complete.obs"`.
    """
    if metric in ("manhattan", "minkowski", "chebyshev"):
        return _compute_minkowski(points, {"manhattan": 1.0, "minkowski": float(r), "chebyshev": np.inf}[metric])
    if metric == "spearman":
        return _compute_spearman(points, np.argsort(points, axis=1))
    is_observed = ~np.isnan(points)
    mask, values = is_observed * 1.0, np.nan_to_num(points)
    if metric in ("euclidean", "pearson"):  # Centering leaves these unchanged, and limits cancellation.
        axis = int(metric == "pearson")
        values = mask * (values - values.sum(axis, keepdims=True) / mask.sum(axis, keepdims=True).clip(1))
    squares = values**2

    def compute_block(rows: slice, columns: slice) -> np.ndarray:
        counts, products = mask[rows] @ mask[columns].T, values[rows] @ values[columns].T
        counts[counts == 0] = np.nan
        left, right = squares[rows] @ mask[columns].T, mask[rows] @ squares[columns].T
        if metric == "euclidean":
            differences = left + right - 2 * products
            return np.sqrt(np.where(differences > 1e-13 * left, differences, 0) * points.shape[1] / counts)
        if metric == "shared_fraction":
            return 1 - products / counts
        if metric == "tanimoto":
            return (left + right - 2 * products) / (left + right - products).clip(1) + 0 * counts
        tolerance = 1e-12 * left * right
        if metric == "pearson":
            left_sums, right_sums = values[rows] @ mask[columns].T, mask[rows] @ values[columns].T
            products -= left_sums * right_sums / counts
            left, right = left - left_sums**2 / counts, right - right_sums**2 / counts
        norms = np.sqrt(np.where(left * right > tolerance, left * right, np.inf))
        return (1 - products / norms + 0 * counts).clip(0)

    return condensed.build_from_blocks(len(points), compute_block)


@njit(cache=True, fastmath={"reassoc", "contract"})
def _compute_minkowski(points: np.ndarray, r: float) -> np.ndarray:
    sample_count, feature_count = points.shape
    distances, differences, index = np.empty(sample_count * (sample_count - 1) // 2), np.empty(feature_count), 0
    for i in range(sample_count):
        for j in range(i + 1, sample_count):
            count, total = 0, 0.0
            for feature in range(feature_count):
                difference = abs(points[i, feature] - points[j, feature])
                count += difference >= 0
                differences[feature] = difference if difference >= 0 else 0.0
                total += differences[feature]
            if not count or not total or r == 1:
                distances[index] = total * feature_count / count if count else np.nan
            elif r == np.inf:
                distances[index] = differences.max()
            else:
                largest, total = differences.max(), 0.0
                for feature in range(feature_count):
                    ratio = differences[feature] / largest
                    total += ratio * ratio * ratio if r == 3 else ratio**r
                distances[index] = largest * (total * feature_count / count) ** (1 / r)
            index += 1
    return distances


@njit(cache=True)
def _compute_spearman(points: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """`orders` sorts each row, with NaN last, so that a pair's common features are ranked in one pass."""
    sample_count, feature_count = points.shape
    distances, index = np.empty(sample_count * (sample_count - 1) // 2), 0
    ranks, common = np.zeros((2, feature_count)), np.empty(feature_count, np.int64)
    for i in range(sample_count):
        for j in range(i + 1, sample_count):
            count = 0
            for side, (row, other) in enumerate(((i, j), (j, i))):
                count = start = 0
                for feature in orders[row]:
                    common[count] = feature
                    count += not np.isnan(points[row, feature] + points[other, feature])
                for stop in range(1, count + 1):
                    if stop == count or points[row, common[stop]] != points[row, common[start]]:
                        for position in range(start, stop):
                            ranks[side, common[position]] = (start + stop - count) / 2  # centered average rank
                        start = stop
            product = left = right = 0.0
            for feature in common[:count]:
                product += ranks[0, feature] * ranks[1, feature]
                left += ranks[0, feature] ** 2
                right += ranks[1, feature] ** 2
            distances[index] = np.nan if not count else max(1 - product / max(np.sqrt(left * right), 1e-300), 0.0)
            index += 1
    return distances


def impute_from_neighbors(points: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Fill each NaN with the mean of the 5 nearest samples that have the feature (Troyanskaya et al. 2001)."""
    is_observed, filled = ~np.isnan(points), np.nan_to_num(points)
    values = filled.copy()
    for row in np.flatnonzero(~is_observed.all(axis=1)):
        order = np.argsort(condensed.lookup_distances(distances, int(row), np.arange(len(points))), kind="stable")
        columns, neighbor_count = np.flatnonzero(~is_observed[row]), 4 * _NEIGHBOR_COUNT
        while len(columns):  # Only the features that near samples lack too need a wider search.
            block = np.ix_(order[:neighbor_count], columns)
            is_used = is_observed[block] & (is_observed[block].cumsum(axis=0) <= _NEIGHBOR_COUNT)
            counts = is_used.sum(axis=0)
            filled[row, columns] = (values[block] * is_used).sum(axis=0) / counts.clip(1)
            columns, neighbor_count = columns[(counts == 0) & (neighbor_count < len(order))], 8 * neighbor_count
    return filled
