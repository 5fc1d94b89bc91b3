"""Trees as edge lists: dendrograms, minimum spanning trees, and their Newick serialization."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from medml.explore import condensed


class Edges(NamedTuple):
    """Nodes below the sample count are samples, and the others are internal. The root is the node without a parent."""

    parent: np.ndarray
    child: np.ndarray
    length: np.ndarray


def compute_dendrogram_edges(merges: np.ndarray) -> Edges:
    """Edge lengths are half the height differences, so the path length between two leaves is their merge height."""
    sample_count = len(merges) + 1
    heights = np.append(np.zeros(sample_count), merges[:, 2])
    parent, child = np.repeat(np.arange(sample_count, len(heights)), 2), merges[:, :2].astype(int).ravel()
    return Edges(parent, child, (heights[parent] - heights[child]) / 2)


def build_spanning_tree(distances: np.ndarray) -> Edges:
    """Return the minimum spanning tree by Prim's algorithm, rooted at sample 0. Unlike in SciPy, 0 is a valid edge."""
    sample_count = condensed.count_samples(distances)
    child, parent, length = np.arange(sample_count), np.zeros(sample_count, int), np.full(sample_count, np.inf)
    for tree_size in range(1, sample_count):  # the nodes of the partial tree are at indices below tree_size
        new_distances = condensed.lookup_distances(distances, child[tree_size - 1], child[tree_size:])
        improved = tree_size + np.flatnonzero(new_distances < length[tree_size:])
        parent[improved], length[improved] = child[tree_size - 1], new_distances[improved - tree_size]
        nearest = tree_size + length[tree_size:].argmin()
        for column in (child, parent, length):
            column[tree_size], column[nearest] = column[nearest], column[tree_size]
    return Edges(parent[1:], child[1:], length[1:])


def format_newick(edges: Edges, ids: Sequence[str]) -> str:
    children = defaultdict(list)
    for parent, child, length in zip(*(column.tolist() for column in edges), strict=True):
        children[parent].append((child, length))
    (root,) = children.keys() - set(edges.child.tolist())
    tokens: list[str] = []
    stack: list[int | str] = [";\n", root]  # single-linkage trees can exceed the recursion limit
    while stack:
        node = stack.pop()
        if isinstance(node, str):
            tokens.append(node)
            continue
        stack.append(_quote_label(ids[node]) if node < len(ids) else "")
        for index, (child, length) in enumerate(reversed(children[node])):
            stack += [f":{length:.10g}{',' if index else ')'}", child]
        stack.append("(" if children[node] else "")
    return "".join(tokens)


def _quote_label(label: str) -> str:
    """Newick parsers convert an unquoted underscore to a space, so it also requires quotes."""
    return label if re.fullmatch(r"[A-Za-z0-9.-]+", label) else "'" + label.replace("'", "''") + "'"
