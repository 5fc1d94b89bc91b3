"""Neighbor joining (Saitou and Nei 1987): a tree whose path lengths approximate the distances, in O(n³) time."""

import numpy as np
from numba import njit

from medml.explore import condensed
from medml.explore.trees import Edges


def build_neighbor_joining_tree(distances: np.ndarray) -> Edges:
    """Return the tree, rooted at its last internal node. As in R's ape, edge lengths may be negative."""
    square = condensed.to_square(distances)
    sample_count = len(square)
    nodes, row_sums, edges = np.arange(sample_count), square.sum(axis=1), []
    for active_count in range(sample_count, 3, -1):  # the nodes still to be joined are at indices below active_count
        i, j = _find_neighbors(square, row_sums[:active_count] / (active_count - 2))
        parent, last, distance = 2 * sample_count - active_count, active_count - 1, square[i, j]
        length_difference = (row_sums[i] - row_sums[j]) / (active_count - 2)
        edges.append((parent, nodes[i], (distance + length_difference) / 2))
        edges.append((parent, nodes[j], (distance - length_difference) / 2))
        parent_distances = (square[i, :active_count] + square[j, :active_count] - distance) / 2
        row_sums[:active_count] -= parent_distances + distance
        square[i, :active_count] = square[:active_count, i] = parent_distances
        nodes[i], row_sums[i] = parent, parent_distances.sum()
        square[j, :active_count] = square[:active_count, j] = square[last, :active_count].copy()
        nodes[j], row_sums[j], square[j, j] = nodes[last], row_sums[last], 0
    root, lengths = max(2 * sample_count - 3, sample_count), square[:3, :3].sum(axis=1) - square[:3, :3].sum() / 4
    edges += [(root, node, length) for node, length in zip(nodes[:3], lengths, strict=True)]
    return Edges(*map(np.array, zip(*edges, strict=True)))


@njit(cache=True, fastmath={"nnan", "nsz"})
def _find_neighbors(square: np.ndarray, divergences: np.ndarray) -> tuple[int, int]:
    """Return the pair i < j that minimizes the criterion d(i, j) - divergences[i] - divergences[j]."""
    min_criterion, best_pair = np.inf, (0, 1)
    for j in range(1, len(divergences)):
        threshold, candidate_count = min_criterion + divergences[j], 0
        for i in range(j):  # counting is vectorized, and most rows contain no candidate
            candidate_count += square[j, i] - divergences[i] < threshold
        for i in range(j if candidate_count else 0):
            criterion = square[j, i] - divergences[i] - divergences[j]
            if criterion < min_criterion:
                min_criterion, best_pair = criterion, (i, j)
    return best_pair
