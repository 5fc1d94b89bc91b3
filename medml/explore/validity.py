"""Cluster validity: silhouettes, bootstrap stability and agreement with class labels."""

from collections.abc import Callable, Sequence
from enum import StrEnum

import numpy as np

from medml.explore import condensed
from medml.explore.sampling import subsample_indices
from medml.numerics.counting import count_pairs

MAX_BOOTSTRAP_SAMPLES = 600

type Clusterer = Callable[[np.ndarray, int], np.ndarray]  # from sample indices and k to those samples' clusters


class Verdict(StrEnum):
    SUPPORTED = "supported"
    WEAK = "weak"
    NOT_SUPPORTED = "not supported"


def compute_silhouettes(distances: np.ndarray, partitions: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return each sample's silhouette width (Rousseeuw 1987) in each partition; 0 in a singleton cluster."""
    # One pass over the distances serves all partitions. For nine, scikit-learn takes 8 times as long.
    memberships = [np.equal.outer(clusters, np.arange(clusters.max() + 1)) for clusters in partitions]
    distance_sums = condensed.compute_matrix_product(distances, np.hstack(memberships).astype(float))
    column_ends = np.cumsum([is_member.shape[1] for is_member in memberships])
    silhouettes = []
    for is_member, sums in zip(memberships, np.split(distance_sums, column_ends[:-1], axis=1), strict=True):
        sizes = is_member.sum(axis=0)
        other_member_counts = is_member @ sizes - 1
        within = sums[is_member] / np.maximum(other_member_counts, 1)
        between = np.where(is_member, np.inf, sums / sizes).min(axis=1)
        denominator = np.maximum(within, between)
        is_defined = (other_member_counts > 0) & (denominator > 0) & np.isfinite(between)
        silhouettes.append(np.divide(between - within, denominator, out=np.zeros(len(within)), where=is_defined))
    return silhouettes


def estimate_stability(
    clusters: np.ndarray, cluster_subset: Clusterer, bootstrap_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Average each cluster's best Jaccard index over bootstrap resamples (Hennig 2007); NaN if it is in none."""
    sample_count, k = len(clusters), int(clusters.max()) + 1
    jaccard_sums, resample_counts = np.zeros(k), np.zeros(k)
    for _ in range(bootstrap_count):
        indices = np.unique(rng.integers(sample_count, size=sample_count))
        indices = indices[subsample_indices(MAX_BOOTSTRAP_SAMPLES, len(indices), rng)]
        if len(indices) > k:
            intersection = count_pairs(clusters[indices], cluster_subset(indices, k), (k, k))
            sizes = intersection.sum(axis=1, keepdims=True)
            jaccard_sums += (intersection / np.maximum(sizes + intersection.sum(axis=0) - intersection, 1)).max(axis=1)
            resample_counts += sizes[:, 0] > 0
    return np.divide(jaccard_sums, resample_counts, out=np.full(k, np.nan), where=resample_counts > 0)


def compute_adjusted_rand(clusters: np.ndarray, labels: np.ndarray) -> float:
    """Return the adjusted Rand index (Hubert and Arabie 1985): 1 for equal partitions, about 0 for independent ones."""
    # Importing scikit-learn's `adjusted_rand_score` would add over half a second to each clustering job.
    cluster_codes, label_codes = (np.unique(values, return_inverse=True)[1] for values in (clusters, labels))
    counts = count_pairs(cluster_codes, label_codes).astype(float)
    joint_pairs, cluster_pairs, label_pairs, all_pairs = (
        np.sum(sizes * (sizes - 1)) for sizes in (counts, counts.sum(axis=1), counts.sum(axis=0), counts.sum())
    )
    expected, maximum = cluster_pairs * label_pairs / max(all_pairs, 1), (cluster_pairs + label_pairs) / 2
    return float((joint_pairs - expected) / (maximum - expected)) if maximum > expected else 1.0


def verdict(sizes: np.ndarray, silhouette: float, stabilities: np.ndarray) -> tuple[Verdict, list[str]]:
    """Rate a clustering by Kaufman and Rousseeuw's silhouette thresholds and Hennig's stability thresholds.

    Parameters
    ----------
    sizes : ndarray of int, shape (k,)
        Each cluster's sample count.
    silhouette : float
        The mean silhouette width, in [-1, 1].
    stabilities : ndarray of float, shape (k,)
        Each cluster's mean bootstrap Jaccard index, in [0, 1]. NaN counts as 0.

    Returns
    -------
    verdict : Verdict
        A string enum. "not supported" if `silhouette` ≤ 0.25, a stability is below 0.6, one cluster has at least 95% of
        the samples, or there are fewer than 10 samples; else "weak" if `silhouette` ≤ 0.5 or a stability is below 0.75;
        else "supported". This is a heuristic, not a hypothesis test.
    reasons : list of str
        A sentence for each criterion that led to the verdict; empty for "supported".

    Examples
    --------
    >>> rating, reasons = verdict(np.array([30, 20]), 0.4, np.array([0.9, 0.95]))
    >>> print(rating, reasons)
    weak ['The mean silhouette is 0.40: up to 0.5, the structure is weak and may be artificial.']
    """
    min_stability, max_fraction = np.nan_to_num(stabilities).min(), sizes.max() / sizes.sum()
    silhouette_text = f"The mean silhouette is {silhouette:.2f}"
    stability_text = f"The least stable cluster scores {min_stability:.2f} in the bootstrap"
    size_text = f"One cluster holds {sizes.max():,} of the {sizes.sum():,} samples"
    criteria = {
        Verdict.NOT_SUPPORTED: [
            (sizes.sum() < 10, f"There are only {sizes.sum()} samples."),
            (silhouette <= 0.25, f"{silhouette_text}: up to 0.25, there is no substantial structure."),
            (min_stability < 0.6, f"{stability_text}: below 0.6, a cluster is not reproducible."),
            (max_fraction >= 0.95, f"{size_text}: the rest may be outliers, not groups."),
        ],
        Verdict.WEAK: [
            (silhouette <= 0.5, f"{silhouette_text}: up to 0.5, the structure is weak and may be artificial."),
            (min_stability < 0.75, f"{stability_text}: below 0.75, its members are uncertain."),
        ],
    }
    for rating, conditions in criteria.items():
        if reasons := [reason for is_met, reason in conditions if is_met]:
            return rating, reasons
    return Verdict.SUPPORTED, []
