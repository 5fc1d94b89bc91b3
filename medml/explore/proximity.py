"""Pairwise distances between the rows of a matrix."""

import numpy as np
lazy from scipy.special import entr

from medml.errors import MedmlError, suggest_closest_name, warn
from medml.explore import condensed
from medml.numerics.pairwise import append_squared_norms, compute_augmented_squared_distances, compute_column_centers
lazy from medml.explore.incomplete import compute_incomplete_distances
lazy from medml.explore.minkowski import compute_minkowski_distances

METRIC_DEFINITIONS = {
    "euclidean": "Euclidean distance",
    "manhattan": "Manhattan distance",
    "minkowski": "Minkowski distance with r = {r:g}",
    "chebyshev": "Chebyshev distance (the largest difference)",
    "cosine": "1 - cosine similarity",
    "pearson": "1 - Pearson correlation",
    "spearman": "1 - Spearman rank correlation",
    "tanimoto": "1 - Tanimoto coefficient",
    "shared_fraction": "1 - the fraction of all attributes that both samples have",
    "mutual_information": "1 - mutual information / joint entropy, with each sample's values in up to {bins} bins of "
    "equal frequency",
}
BINARY_METRICS = ("tanimoto", "shared_fraction")


def distances(points: np.ndarray, metric: str = "euclidean", r: float = 3, bins: int | None = None) -> np.ndarray:
    """Compute the distances between all pairs of rows.

    Parameters
    ----------
    points : array_like, shape (sample_count, feature_count)
        Feature values; 0 or 1 for "tanimoto" and "shared_fraction". They are not scaled here. NaN is missing: a pair
        is compared by the features that both have, and gets the mean distance if there is none.
    metric : str
        "euclidean", "manhattan", "minkowski", "chebyshev", "cosine", "pearson", "spearman", "tanimoto",
        "shared_fraction" or "mutual_information". A similarity s is returned as 1 - s. A row whose cosine or
        correlation is undefined is at distance 0 from other such rows, and at 1 from the rest.
    r : float
        The exponent of "minkowski".
    bins : int, optional
        The number of equal-frequency bins per row for "mutual_information". The default is the cube root of
        `feature_count`, clipped to [2, 16].

    Returns
    -------
    distances : ndarray of float64, shape (sample_count * (sample_count - 1) / 2,)
        Condensed distances, in the order of `scipy.spatial.distance.pdist`: (0, 1), (0, 2), ..., (1, 2), ...

    Raises
    ------
    MedmlError
        If `metric` is unknown, or `points` contains values that it does not accept.

    Examples
    --------
    >>> distances(np.array([[0, 0], [3, 4], [6, 8]]))
    array([ 5., 10.,  5.])
    """
    points = np.asarray(points, dtype=np.float64)
    if points.ndim != 2 or np.isinf(points).any():
        raise MedmlError("points must be a 2-D array of finite numbers or NaN, with a row per sample.")
    if metric not in METRIC_DEFINITIONS:
        raise MedmlError(f"Unknown metric '{metric}'. {suggest_closest_name(metric, METRIC_DEFINITIONS)}")
    is_missing = np.isnan(points)
    if metric in BINARY_METRICS and not ((points == 0) | (points == 1) | is_missing).all():
        raise MedmlError(f"The metric {metric} requires points to contain only 0 and 1.")
    if metric == "mutual_information":
        return _fill_undefined(_compute_rajski_distances(points, bins or choose_bin_count(points.shape[1])))
    if is_missing.any():
        return _fill_undefined(compute_incomplete_distances(np.ascontiguousarray(points), metric, r))
    match metric:
        case "euclidean":
            squared_distances = _compute_squared_euclidean(points)
            return np.sqrt(squared_distances, out=squared_distances)
        case "manhattan" | "minkowski" | "chebyshev":
            return compute_minkowski_distances(points, {"manhattan": 1, "minkowski": r, "chebyshev": np.inf}[metric])
        case "cosine" | "pearson" | "spearman":
            return _compute_squared_euclidean(_normalize_rows(points, metric))
        case _:
            return _compute_binary_distances(points, metric)


def _fill_undefined(distances: np.ndarray) -> np.ndarray:
    if (is_undefined := np.isnan(distances)).any():
        distances[is_undefined] = 1 if is_undefined.all() else distances[~is_undefined].mean()
        warn(f"{is_undefined.sum():,} pairs of samples have no feature in common, and were given the mean distance.")
    return distances


def _compute_squared_euclidean(points: np.ndarray) -> np.ndarray:
    augmented = append_squared_norms(points, compute_column_centers(points))

    def compute_block(rows: slice, columns: slice) -> np.ndarray:
        return compute_augmented_squared_distances(augmented[rows], augmented[columns], is_prefix=True)

    return condensed.build_from_blocks(len(points), compute_block)


def find_degenerate_rows(points: np.ndarray, metric: str) -> np.ndarray:
    """Return a mask of the rows for which `metric` is undefined: zero rows (cosine) or constant rows (correlation)."""
    if metric in ("pearson", "spearman"):
        return np.ptp(points, axis=1) <= 1e-12 * np.abs(points[:, 0])
    return ~points.any(axis=1) if metric == "cosine" else np.zeros(len(points), bool)


def _normalize_rows(points: np.ndarray, metric: str) -> np.ndarray:
    """Scale rows to norm √½, so that squared distances equal 1 - cosine. Degenerate rows lie on an extra axis."""
    is_degenerate = find_degenerate_rows(points, metric)
    if metric == "spearman":
        points = _rank_rows(points)
    normalized = np.column_stack([points, is_degenerate])
    if metric != "cosine":
        normalized[:, :-1] -= points.mean(axis=1, keepdims=True)
    normalized[is_degenerate, :-1] = 0
    normalized *= (2 * np.vecdot(normalized, normalized))[:, None] ** -0.5
    return normalized


def _rank_rows(points: np.ndarray) -> np.ndarray:
    """Return average ranks from 0 within each row. On wide tables, SciPy and pandas take 2.5 times as long."""
    sample_count, feature_count = points.shape
    order = (np.argsort(points, axis=1) + feature_count * np.arange(sample_count)[:, None]).ravel()
    run_starts = np.flatnonzero(np.diff(points.ravel()[order].reshape(points.shape), prepend=np.nan))
    run_lengths = np.diff(run_starts, append=points.size)
    ranks = np.empty(points.size)
    ranks[order] = np.repeat(run_starts % feature_count + (run_lengths - 1) / 2, run_lengths)
    return ranks.reshape(points.shape)


def _compute_binary_distances(points: np.ndarray, metric: str) -> np.ndarray:
    indicators, row_sums = points.astype(np.float32), points.sum(axis=1)  # float32 counts are exact up to 2²⁴

    def compute_block(rows: slice, columns: slice) -> np.ndarray:
        intersection = indicators[rows] @ indicators[columns].T
        if metric == "shared_fraction":
            return (points.shape[1] - intersection) / np.float64(points.shape[1])
        union = row_sums[rows, None] + row_sums[columns] - intersection
        return (union - intersection) / np.maximum(union, 1)

    return condensed.build_from_blocks(len(points), compute_block)


def choose_bin_count(feature_count: int) -> int:
    """Return the cube root of `feature_count`, as R's infotheo does, clipped to [2, 16]."""
    return int(np.clip(np.cbrt(feature_count) + 1e-9, 2, 16))


def _bin_rows(points: np.ndarray, bin_count: int) -> np.ndarray:
    """Assign equal-frequency bins per row. Ties share a bin; a row with few distinct values gets one bin per value."""
    is_missing = np.isnan(points)  # NaN sorts last
    codes = (_rank_rows(points) * bin_count / (~is_missing).sum(axis=1, keepdims=True).clip(1)).astype(int)
    for row in np.flatnonzero((np.diff(np.sort(points)) > 0).sum(axis=1) < bin_count):
        codes[row] = np.unique(points[row], return_inverse=True)[1]
    return np.where(is_missing, -1, codes)


def _compute_rajski_distances(points: np.ndarray, bin_count: int) -> np.ndarray:
    """Return 1 - I(a; b) / H(a, b), which lies in [0, 1] and satisfies the triangle inequality."""
    sample_count, feature_count = points.shape
    if feature_count < 5 * bin_count**2:
        warn(
            f"Mutual information between samples is estimated from only {feature_count} features in {bin_count} × "
            f"{bin_count} bins, so it is noisy and biased upward. Change distance.metrics, or reduce distance.bins."
        )
    codes = _bin_rows(points, bin_count)
    indicators = [(codes == code).astype(np.float32) for code in range(bin_count)]
    probabilities = np.arange(1, feature_count + 1) / feature_count
    entropy_terms = np.append(0, -probabilities * np.log(probabilities))  # indexed by a bin's count
    entropy = np.sum([entropy_terms[indicator.sum(axis=1).astype(int)] for indicator in indicators], axis=0)

    def compute_block(rows: slice, columns: slice) -> np.ndarray:
        joint_entropy = sum(entropy_terms[(a[rows] @ b[columns].T).astype(int)] for a in indicators for b in indicators)
        variation = 2 * joint_entropy - entropy[rows, None] - entropy[columns]  # the variation of information
        return np.divide(variation, joint_entropy, out=np.zeros_like(variation), where=variation > 1e-12)

    def compute_incomplete_block(rows: slice, columns: slice) -> np.ndarray:
        counts = np.array([[a[rows] @ b[columns].T for b in indicators] for a in indicators], float)
        joint = counts / np.where((totals := counts.sum(axis=(0, 1))) > 0, totals, np.nan)
        joint_entropy = entr(joint).sum(axis=(0, 1))
        variation = 2 * joint_entropy - entr(joint.sum(axis=0)).sum(axis=0) - entr(joint.sum(axis=1)).sum(axis=0)
        return np.divide(variation, joint_entropy, out=0 * variation, where=variation > 1e-12)

    return condensed.build_from_blocks(sample_count, compute_block if codes.min() >= 0 else compute_incomplete_block)
