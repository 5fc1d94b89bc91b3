"""Clustering with selection of the cluster count k by silhouette, and bootstrap stability."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from medml.explore import condensed, validity
from medml.explore.hierarchy import cut_dendrogram, linkage
from medml.explore.kmeans import fit_kmeans, project_onto_row_space


@dataclass(frozen=True)
class Clustering:
    """A partition of the samples into k clusters, and its validity measures.

    Attributes
    ----------
    clusters : ndarray of int, shape (sample_count,)
        Each sample's cluster, numbered from 0 in order of first occurrence.
    widths : ndarray of float, shape (sample_count,)
        Each sample's silhouette width, in [-1, 1].
    stability : ndarray of float, shape (k,)
        Each cluster's mean Jaccard index over bootstrap resamples, in [0, 1]; NaN if no resample contained it.
    silhouette_by_k : dict of int to float
        The mean silhouette width for each cluster count that was evaluated.
    sizes : ndarray of int, shape (k,)
        Each cluster's sample count.
    """

    clusters: np.ndarray
    widths: np.ndarray
    stability: np.ndarray
    silhouette_by_k: dict[int, float]

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.clusters)

    def compute_means(self, values: np.ndarray) -> np.ndarray:
        """Average the rows of a (sample_count, feature_count) matrix within each cluster."""
        return np.equal.outer(np.arange(len(self.sizes)), self.clusters) @ values / self.sizes[:, None]

    def select_features(self, points: np.ndarray, max_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices and z-scores of the columns with the largest fraction of variance between clusters."""
        std = points.std(axis=0)
        z_scores = (points - points.mean(axis=0)) / np.where(std > 0, std, 1)
        columns = np.argsort(-self.sizes @ self.compute_means(z_scores) ** 2, kind="stable")[:max_count]
        return columns, z_scores[:, columns]


def list_cluster_counts(sample_count: int, max_k: int) -> list[int]:
    """Return the candidates of `k: auto`. The silhouette is undefined with one cluster per sample."""
    return list(range(2, min(max_k, sample_count - 1) + 1)) or [1]


def cut_tree(
    merges: np.ndarray, distances: np.ndarray, method: str, ks: Sequence[int], bootstraps: int = 25, seed: int = 0
) -> Clustering:
    """Cut a dendrogram at the cluster count with the highest mean silhouette.

    Parameters
    ----------
    merges : ndarray of float, shape (sample_count - 1, 4)
        The result of `linkage(distances, method)`.
    distances : ndarray of float, shape (sample_count * (sample_count - 1) / 2,)
        Condensed distances.
    method : {"single", "complete", "average", "centroid", "ward"}
        The linkage method, with which each bootstrap resample is clustered.
    ks : sequence of int
        Candidate cluster counts. Identical samples are never separated, so the result may have fewer clusters.
    bootstraps : int
        Number of resamples from which the stability is estimated.
    seed : int
        Seed of the resampling.

    Returns
    -------
    clustering : Clustering
        With the attributes `clusters`, `sizes`, `widths`, `stability` and `silhouette_by_k`.

    Examples
    --------
    >>> from medml.explore import distances
    >>> pairs = distances(np.array([[0], [1], [2], [10], [11], [12]]))
    >>> cut_tree(linkage(pairs, "average"), pairs, "average", ks=[2, 3]).clusters
    array([0, 0, 0, 1, 1, 1])
    """
    max_k = 1 + int(np.count_nonzero(merges[:, 2]))

    def cluster_subset(indices: np.ndarray, k: int) -> np.ndarray:
        return cut_dendrogram(linkage(condensed.select_samples(distances, indices), method, overwrite=True), k)

    partitions = [cut_dendrogram(merges, k) for k in sorted({min(k, max_k) for k in ks})]
    return _select_partition(partitions, distances, cluster_subset, bootstraps, seed)


def partition_by_kmeans(
    points: np.ndarray, distances: np.ndarray, ks: Sequence[int], bootstraps: int = 25, seed: int = 0
) -> Clustering:
    """Run k-means for each cluster count, and select the partition with the highest mean silhouette.

    Parameters
    ----------
    points : ndarray of float, shape (sample_count, feature_count)
        Finite feature values. They are not scaled here.
    distances : ndarray of float, shape (sample_count * (sample_count - 1) / 2,)
        Condensed Euclidean distances between `points`.
    ks : sequence of int
        Candidate cluster counts. Identical samples are never separated, so the result may have fewer clusters.
    bootstraps : int
        Number of resamples from which the stability is estimated.
    seed : int
        Seed of the k-means++ initialization and of the resampling.

    Returns
    -------
    clustering : Clustering
        With the attributes `clusters`, `sizes`, `widths`, `stability` and `silhouette_by_k`.

    Examples
    --------
    >>> from medml.explore import distances
    >>> points = np.array([[0], [1], [2], [10], [11]])
    >>> partition_by_kmeans(points, distances(points), ks=[2, 3]).sizes
    array([3, 2])
    """
    points = project_onto_row_space(points - points.mean(axis=0))

    def cluster_subset(indices: np.ndarray | slice, k: int) -> np.ndarray:
        return fit_kmeans(points[indices], k, np.random.default_rng([seed, k])).clusters

    partitions = [cluster_subset(slice(None), k) for k in sorted({min(k, len(points)) for k in ks})]
    return _select_partition(partitions, distances, cluster_subset, bootstraps, seed)


def _select_partition(
    partitions: list[np.ndarray], distances: np.ndarray, cluster_subset: validity.Clusterer, bootstraps: int, seed: int
) -> Clustering:
    silhouettes = validity.compute_silhouettes(distances, partitions)
    means = [float(values.mean()) for values in silhouettes]
    best_index = int(np.argmax(means))
    clusters = pd.factorize(partitions[best_index])[0]
    stability = validity.estimate_stability(clusters, cluster_subset, bootstraps, np.random.default_rng(seed))
    silhouette_by_k = {int(partition.max()) + 1: mean for partition, mean in zip(partitions, means, strict=True)}
    return Clustering(clusters, silhouettes[best_index], stability, silhouette_by_k)
