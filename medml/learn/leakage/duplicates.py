"""Detection of duplicate and near-duplicate rows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from medml.numerics.chunks import split_rows
from medml.numerics.pairwise import compute_squared_distances

_NEIGHBOR_COUNT = 16
_BLOCK_SIZE = 1000
_FALSE_DISCOVERY_RATE = 1e-3
# Pairs of a distance ratio and the fraction of rows that must have it. Two related samples may be rather similar, but
# if many rows have so similar a neighbor, these are technical replicates.
_RATIO_LIMITS = ((0.6, 0.5), (0.3, 0.1), (0.1, 0.0))


def find_duplicates(points: np.ndarray, classes: np.ndarray | None = None) -> np.ndarray:
    """Find the sets of rows that are far closer to each other than to any other row.

    Among independent points in m dimensions, the distances to the k-th and the next neighbor have a ratio below r with
    probability r^(k m). Equal rows count as one measurement step apart, so that rows of a few discrete features, which
    coincide by chance, are no duplicates.

    Parameters
    ----------
    points : ndarray, shape (sample_count, feature_count)
        Finite, scaled features.
    classes : ndarray of int, shape (sample_count,), optional
        A set that holds most of a class is that class's cluster, and is ignored.

    Returns
    -------
    codes : ndarray of int, shape (sample_count,)
        Equal for duplicates, and -1 for a row without any.
    """
    rng = np.random.default_rng(0)
    row_codes = pd.factorize(np.einsum("ij,j->i", points, rng.normal(size=points.shape[1])))[0]
    _, first_rows, copy_counts = np.unique(row_codes, return_index=True, return_counts=True)
    points = points[first_rows] if len(first_rows) < len(points) else points
    if len(points) < 8:
        return np.full(len(row_codes), -1)
    if len(points) >= 20 and np.gcd.reduce(copy_counts) > 1:  # The whole table is repeated.
        return row_codes
    neighbors, distances = _find_neighbors(points, min(_NEIGHBOR_COUNT, len(points) // 2), rng)
    steps = np.diff(np.sort(points[:: len(points) // _BLOCK_SIZE + 1], axis=0), axis=0)
    distances[:, 0] = np.where(copy_counts > 1, steps[steps > 1e-9].min(initial=1), np.inf)
    exponents = np.maximum(np.arange(distances.shape[1] - 1), 1) * _estimate_dimension(distances, points.shape[1])
    # Two outliers may be close relative to their own neighbors, so the typical distance bounds the denominator.
    ratios = np.clip(distances[:, 1:], 1e-300, np.median(distances[:, -1]))
    np.minimum(np.divide(distances[:, :-1], ratios, out=ratios), 1, out=ratios)
    del distances
    is_significant = _control_false_discoveries(ratios**exponents)
    for max_ratio, min_fraction in _RATIO_LIMITS:
        is_gap = is_significant & (ratios < max_ratio)
        if is_gap.any(axis=1).mean() >= min_fraction:
            break
    is_gap[:, 0] = is_significant[:, 0] & (ratios[:, 0] < _RATIO_LIMITS[0][0])
    if classes is not None:
        set_sizes = np.cumsum(copy_counts.astype(np.int32)[neighbors[:, :-1]], axis=1, dtype=np.int32)
        is_gap &= set_sizes <= np.maximum(np.bincount(classes)[classes[first_rows], None] / 2, 2)
    rows, ranks = np.nonzero(np.logical_or.accumulate(is_gap[:, ::-1], axis=1)[:, ::-1])
    graph = coo_array((np.ones(len(rows)), (rows, neighbors[rows, ranks])), shape=(len(points),) * 2)
    codes = connected_components(graph, directed=False)[1]
    return np.where(np.isin(codes, codes[rows]), codes, -1)[row_codes]


def _find_neighbors(points: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and distances of each row's nearest rows within its block, starting with itself."""
    neighbors, distances = np.zeros((len(points), count + 1), np.int32), np.zeros((len(points), count + 1))
    for rows in _split_blocks(points, np.arange(len(points)), rng):
        squares = compute_squared_distances(points[rows])
        np.fill_diagonal(squares, -1)
        nearest = np.argpartition(squares, count, axis=1)[:, : count + 1]
        nearest = np.take_along_axis(nearest, np.take_along_axis(squares, nearest, 1).argsort(axis=1), 1)
        neighbors[rows], distances[rows] = rows[nearest], np.sqrt(np.take_along_axis(squares, nearest, 1).clip(0))
    return neighbors, distances


def _split_blocks(points: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield the leaves of a random projection tree, which seldom separates near duplicates."""
    if len(rows) <= _BLOCK_SIZE:
        yield rows
        return
    direction = rng.normal(size=points.shape[1])
    order = np.argsort(np.concatenate([points[chunk] @ direction for chunk in split_rows(rows, points.shape[1])]))
    for half in np.array_split(rows[order], 2):
        yield from _split_blocks(points, half, rng)


def _estimate_dimension(distances: np.ndarray, feature_count: int) -> float:
    """Return the intrinsic dimension (Levina and Bickel 2004), from the neighbors that are too far to be duplicates."""
    far, near = distances.shape[1] - 1, distances.shape[1] // 2
    growth = np.median(np.log(distances[:, far].clip(1e-300) / distances[:, near].clip(1e-300)))
    return float(np.clip(np.log(far / near) / max(growth, 1e-9), 1, feature_count))


def _control_false_discoveries(p: np.ndarray) -> np.ndarray:
    """Apply Benjamini and Hochberg's procedure to the rows, each with its smallest p value."""
    ordered = np.sort(p.min(axis=1))
    is_discovery = ordered * p.shape[1] <= _FALSE_DISCOVERY_RATE * np.arange(1, len(p) + 1) / len(p)
    return p <= ordered[is_discovery].max(initial=-1)
