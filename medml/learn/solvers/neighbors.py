"""Exact nearest neighbors. A matrix product in single precision finds the candidates, which a kernel then ranks."""

from math import isqrt

import numpy as np
from numba import njit

from medml.numerics.pairwise import append_squared_norms, compute_column_centers

_QUERY_CHUNK_SIZE = 256


def find_nearest_rows(queries: np.ndarray, points: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of each query's `count` nearest `points`, nearest first. Ties go to the lower index."""
    queries, points = np.ascontiguousarray(queries, float), np.ascontiguousarray(points, float)
    origin = compute_column_centers(points)
    left, right = append_squared_norms(queries, origin), append_squared_norms(points, origin)
    scale = max(left[:, -2].max(initial=0), right[:, -2].max(), 1e-300)  # of squares; keeps them within float32
    right = (right * np.append(np.full(len(origin), scale**-0.5), [1 / scale, 1])).astype(np.float32)
    left = np.column_stack([-2 * scale**-0.5 * left[:, :-2], left[:, -1], left[:, -2] / scale]).astype(np.float32)
    set_size, error = isqrt(len(points) // count), right.shape[1] * float(np.finfo(np.float32).eps)
    nearest = np.empty((len(queries), count), np.int64)
    for start in range(0, len(queries), _QUERY_CHUNK_SIZE):
        rows = slice(start, start + _QUERY_CHUNK_SIZE)
        estimates = left[rows] @ right.T
        # The minima of disjoint sets of points give an upper bound on the distance of the last neighbor.
        sets = estimates[:, : len(points) // set_size * set_size].reshape(len(estimates), set_size, -1)
        bounds = np.partition(sets.min(axis=1), count - 1, axis=1)[:, count - 1].clip(0)
        limits = (bounds + 16 * error * left[rows, -1]) * (1 + 8 * error) + 1e-30  # with the worst rounding errors
        _rank_candidates(queries[rows], points, estimates, limits, nearest[rows])
    return nearest


@njit(cache=True, fastmath={"reassoc", "contract"})
def _rank_candidates(
    queries: np.ndarray, points: np.ndarray, estimates: np.ndarray, limits: np.ndarray, nearest: np.ndarray
) -> None:
    """Fill `nearest` by an insertion sort of the points whose estimated squared distance is within the limit."""
    count = nearest.shape[1]
    distances = np.empty(count)
    for row in range(len(queries)):
        query, indices, row_estimates, limit, size = queries[row], nearest[row], estimates[row], limits[row], 0
        for index in range(len(points)):
            if row_estimates[index] > limit:
                continue
            point, distance = points[index], 0.0
            for column in range(len(query)):
                distance += (query[column] - point[column]) ** 2
            if size == count and distance >= distances[-1]:
                continue
            size = min(size + 1, count)
            position = size - 1
            while position and distances[position - 1] > distance:
                distances[position], indices[position] = distances[position - 1], indices[position - 1]
                position -= 1
            distances[position], indices[position] = distance, index
