"""Squared Euclidean distances by one matrix product, for distance matrices, nearest neighbors and kernels."""

import numpy as np

# Below this fraction of |a|², cancellation makes |a|² + |b|² - 2a·b inaccurate, and the distance is recomputed.
_CANCELLATION_THRESHOLD = 1e-7
_CHUNK_VALUE_COUNT = 1 << 20


def compute_squared_distances(a: np.ndarray, b: np.ndarray | None = None) -> np.ndarray:
    """Return the (len(a), len(b)) squared distances between rows, exactly 0 for equal rows. `b` defaults to `a`."""
    b = a if b is None else b
    if not (len(a) and len(b)):
        return np.zeros((len(a), len(b)))
    origin = compute_column_centers(b)
    augmented = append_squared_norms(b, origin)
    left = augmented if a is b else append_squared_norms(a, origin)
    return compute_augmented_squared_distances(left, augmented, is_prefix=a is b)


def compute_column_centers(rows: np.ndarray) -> np.ndarray:
    """Approximate each column's median. Unlike the mean, it keeps centered integers integral, so ties stay exact."""
    sorted_subsample = np.sort(rows[:: max(1, len(rows) // 16)], axis=0)
    return sorted_subsample[len(sorted_subsample) // 2].astype(np.float64)


def append_squared_norms(rows: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """Augment each x = row - origin to [x, |x|², 1], so that the matrix product also adds the squared norms."""
    augmented = np.empty((len(rows), rows.shape[1] + 2))
    centered = np.subtract(rows, origin, out=augmented[:, :-2])
    augmented[:, -2], augmented[:, -1] = np.vecdot(centered, centered), 1
    return augmented


def compute_augmented_squared_distances(a: np.ndarray, b: np.ndarray, is_prefix: bool = False) -> np.ndarray:
    """Return the squared distances between the rows of two results of `append_squared_norms`.

    `is_prefix` declares that `a` is the leading rows of `b`, so that the diagonal is 0.
    """
    squared_norms, left_factor = a[:, -2:-1], -2 * a
    left_factor[:, -2:] = a[:, :-3:-1]  # [-2x, 1, |x|²]
    squared_distances = left_factor @ b.T
    is_inaccurate = squared_distances < _CANCELLATION_THRESHOLD * squared_norms
    if is_prefix:
        np.fill_diagonal(squared_distances, 0)
        np.fill_diagonal(is_inaccurate, False)
    inaccurate_indices = np.flatnonzero(is_inaccurate)
    chunk_size = max(1, _CHUNK_VALUE_COUNT // a.shape[1])
    for start in range(0, len(inaccurate_indices), chunk_size):
        rows, columns = np.divmod(inaccurate_indices[start : start + chunk_size], len(b))
        differences = a[rows, :-2] - b[columns, :-2]
        squared_distances[rows, columns] = np.einsum("ij,ij->i", differences, differences)
    return squared_distances
