"""Distances, clustering and multidimensional scaling (MDS) on arrays. See docs/reference/clustering.md.

Distances are condensed: a vector of the n(n - 1)/2 pairs of n samples, in the order of `scipy.spatial.distance.pdist`.
"""

lazy from medml.explore.classical import classical_mds
lazy from medml.explore.clustering import cut_tree, partition_by_kmeans
lazy from medml.explore.hierarchy import linkage
lazy from medml.explore.iterative import iterative_mds
lazy from medml.explore.proximity import distances
lazy from medml.explore.validity import verdict

__all__ = ["classical_mds", "cut_tree", "distances", "iterative_mds", "linkage", "partition_by_kmeans", "verdict"]
