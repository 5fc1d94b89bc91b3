"""Properties of the dendrogram that a linkage matrix describes."""

import numpy as np
lazy from scipy.cluster.hierarchy import cophenet

from medml.explore.condensed import iter_rows


def compute_leaf_order(merges: np.ndarray) -> np.ndarray:
    """Equals SciPy's `leaves_list`, whose import would cost the report job far more than this traversal."""
    children, leaves, stack = merges[:, :2].astype(int).tolist(), [], [2 * len(merges)]
    while stack:
        if (node := stack.pop()) <= len(merges):
            leaves.append(node)
        else:
            stack += reversed(children[node - len(merges) - 1])
    return np.array(leaves)


def compute_cophenetic_correlation(merges: np.ndarray, distances: np.ndarray) -> float:
    """Correlate the distances with the heights at which pairs merge. NaN if either is constant."""
    # By rows, because `cophenet(merges, distances)` allocates six times the memory of the distances.
    heights, mean_distance = cophenet(merges), distances.mean()
    heights -= heights.mean()
    cross_product = sum_of_squares = 0.0
    for distance_row, height_row in zip(iter_rows(distances), iter_rows(heights), strict=True):
        centered = distance_row - mean_distance
        cross_product += centered @ height_row
        sum_of_squares += centered @ centered
    denominator = np.sqrt(sum_of_squares * (heights @ heights))
    return float(cross_product / denominator) if denominator > 1e-20 * mean_distance**2 * len(distances) else np.nan
