"""Centers that each average several samples, so that none of them is a sample."""

import numpy as np

from medml.numerics.anova import compute_group_means
from medml.numerics.pairwise import compute_squared_distances

MIN_CLUSTER_SIZE = 3


def aggregate_samples(X: np.ndarray, strata: np.ndarray, max_count: int) -> np.ndarray:
    """Return the means of disjoint clusters of distinct rows, by microaggregation (Domingo-Ferrer and Torra 2005).

    A cluster has at least MIN_CLUSTER_SIZE rows, all of one stratum. A smaller stratum has no center; if all are
    smaller, the only center is the origin.
    """
    distinct_rows = np.unique(np.einsum("ij,j->i", X, np.cos(np.arange(X.shape[1]))), return_index=True)[1]
    X, strata, centers = X[distinct_rows], strata[distinct_rows], []
    counts = np.unique_counts(strata)
    # A large stratum gets larger clusters, so that rare classes keep their share of the centers.
    quotas = max_count * np.sqrt(counts.counts) / np.sqrt(counts.counts).sum()
    for stratum, count, quota in zip(counts.values, counts.counts, quotas, strict=True):
        if count >= (size := max(MIN_CLUSTER_SIZE, int(count / max(quota, 1)))):
            points = X[strata == stratum]
            centers.append(compute_group_means(points, _cluster_points(points, size)))
    return np.vstack(centers or [np.zeros(X.shape[1])])


def _cluster_points(points: np.ndarray, size: int) -> np.ndarray:
    """Cluster each free point, the most peripheral first, with its nearest free points. The rest join a neighbor."""
    distances = compute_squared_distances(points)
    clusters, penalties, cluster_count = np.full(len(points), -1), np.zeros(len(points)), 0
    for row in np.argsort(-distances.sum(axis=1), kind="stable").tolist():
        if clusters[row] < 0 and cluster_count < len(points) // size:
            members = np.argpartition(distances[row] + penalties, size - 1)[:size]
            clusters[members], penalties[members] = cluster_count, np.inf
            cluster_count += 1
    is_free = clusters < 0
    clusters[is_free] = clusters[~is_free][distances[is_free][:, ~is_free].argmin(axis=1)]
    return clusters
