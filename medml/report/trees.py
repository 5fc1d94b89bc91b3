"""Plots of dendrograms and unrooted trees."""

from collections import defaultdict

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba_array

from medml.explore.dendrogram import compute_leaf_order
from medml.report.components import Panel, Tooltip
from medml.report.drawing import DASHED, Plot, estimate_margin
from medml.report.names import truncate_name
from medml.report.palette import DARK_GRAY, GRAY, LIGHT_GRAY, LegendEntry, make_group_entry

MAX_LEAF_LABELS = 70
_STRIP_WIDTH = 16  # pixels
_DARK_MERGE_COUNT = 100  # earlier merges are light gray, to limit overplotting


def draw_dendrogram(
    merges: np.ndarray, leaves: pd.DataFrame, classes: dict[str, LegendEntry], title: str, y_label: str
) -> Panel:
    """Draw the linkage matrix `merges` with its root on the left. `leaves` has the columns id, label and cluster."""
    order, leaf_count = compute_leaf_order(merges), len(leaves)
    leaves, has_labels = leaves.iloc[order], leaf_count <= MAX_LEAF_LABELS
    node_x = np.append(np.zeros(leaf_count), merges[:, 2])
    node_y = np.append(np.argsort(order), np.zeros(leaf_count - 1))
    children = merges[:, :2].astype(int)
    for node, (left, right) in enumerate(children.tolist(), leaf_count):
        node_y[node] = (node_y[left] + node_y[right]) / 2
    strips = {"Cluster": [make_group_entry("", cluster - 1).color for cluster in leaves["cluster"]]}
    if (leaves["label"] != "").any():  # hues are reserved for the classes
        strips["Cluster"] = [(GRAY, DARK_GRAY, LIGHT_GRAY)[code % 3] for code in pd.factorize(leaves["cluster"])[0]]
        strips["Class"] = [classes[label].color if label else "white" for label in leaves["label"]]

    y_label, margin = ("", estimate_margin(leaves["id"], 16)) if has_labels else (y_label, 14)
    height = 80 + (leaf_count * (11 if leaf_count > 30 else 17) if has_labels else 300)
    plot = Plot("Distance at which branches join", y_label, title, height=height, left=22, right=margin, bottom=50)
    x_max = 1.03 * node_x.max() or 1
    strip_step = x_max * _STRIP_WIDTH / (plot.right - plot.left - _STRIP_WIDTH * (len(strips) + 0.3))
    x, y = np.c_[node_x[children[:, 0]], merges[:, [2, 2]], node_x[children[:, 1]]], node_y[children[:, [0, 0, 1, 1]]]
    plot.draw_lines(x[:-_DARK_MERGE_COUNT], y[:-_DARK_MERGE_COUNT], LIGHT_GRAY, linewidth=0.5)
    plot.draw_lines(x[-_DARK_MERGE_COUNT:], y[-_DARK_MERGE_COUNT:], linewidth=1 if has_labels else 0.6)
    cut_index = leaf_count - leaves["cluster"].nunique()
    if 0 < cut_index < len(merges) and (np.diff(merges[:, 2]) >= 0).all():
        plot.axes.axvline(merges[cut_index - 1 : cut_index + 1, 2].mean(), **DASHED)
    for index, (name, colors) in enumerate(strips.items()):
        start = -strip_step * (index + 0.3)
        extent = (start, start - 0.85 * strip_step, leaf_count - 0.5, -0.5)
        plot.axes.imshow(to_rgba_array(colors)[:, None], extent=extent)
        label_x = plot.right - _STRIP_WIDTH * (len(strips) - index - 0.7)
        plot.draw_text(label_x, plot.bottom + 3, name, ha="right", rotation=90, rotation_mode="anchor")
    for row, name in enumerate(leaves["id"] if has_labels else ()):
        label_y = plot.top + (plot.bottom - plot.top) * (row + 1) / (leaf_count + 1)
        plot.draw_text(plot.right + 2, label_y + 3.5, truncate_name(name, 16), size=10)
    ticks = [tick for tick in plot.axes.xaxis.get_major_locator().tick_values(0, x_max) if 0 <= tick <= x_max]
    plot.axes.set(xticks=ticks, xlim=(x_max, -strip_step * (len(strips) + 0.3)), ylim=(leaf_count, -1), yticks=[])
    plot.axes.spines["left"].set_visible(False)
    plot.axes.spines["bottom"].set_bounds(0, x_max)
    rows = enumerate(leaves[["id", "label", "cluster"]].to_numpy())
    return plot.render_panel(
        (0, row, Tooltip(name, [label, f"Cluster {cluster}"])) for row, (name, label, cluster) in rows
    )


def draw_unrooted_tree(edges: pd.DataFrame, leaves: pd.DataFrame, classes: dict[str, LegendEntry], title: str) -> Panel:
    """Draw `edges` (parent, child, length) to scale. `leaves` has the columns id and label."""
    x, y = compute_equal_angle_layout(edges, len(leaves)).T
    plot, is_sparse = Plot("Distance", "Distance", title, height=400, right=24), len(leaves) < 300
    endpoints = edges[["parent", "child"]].to_numpy(int)
    plot.draw_lines(x[endpoints], y[endpoints], GRAY, linewidth=1 if is_sparse else 0.4)
    leaves = leaves.assign(x=x[: len(leaves)], y=y[: len(leaves)])
    for label, members in leaves.groupby("label"):
        _, color, marker = classes.get(label, LegendEntry("", DARK_GRAY))
        plot.draw_points(members["x"], members["y"], color, 6 if is_sparse else 2.5, marker=marker)
    if len(leaves) <= MAX_LEAF_LABELS:
        plot.set_point_labels(leaves["x"], leaves["y"], leaves["id"])
    plot.axes.set_aspect("equal", "datalim")
    return plot.render_panel((leaf.x, leaf.y, Tooltip(leaf.id, [leaf.label])) for leaf in leaves.itertuples())


def compute_equal_angle_layout(edges: pd.DataFrame, sample_count: int) -> np.ndarray:
    """Return each node's x and y. Edges keep their length, and a subtree's angle is proportional to its leaf count."""
    neighbors = defaultdict(list)
    for parent, child, length in edges[["parent", "child", "length"]].itertuples(index=False):
        neighbors[parent].append((child, max(length, 0)))
        neighbors[child].append((parent, max(length, 0)))
    root = max(neighbors, key=lambda node: len(neighbors[node]))
    traversal = [(root, root, 0.0)]
    for node, parent, _ in traversal:  # breadth-first: the list is its own queue
        traversal += [(child, node, length) for child, length in neighbors[node] if child != parent]
    leaf_counts = np.array([float(len(neighbors[node]) == 1) for node in range(max(*neighbors, sample_count - 1) + 1)])
    for node, parent, _ in reversed(traversal[1:]):
        leaf_counts[parent] += leaf_counts[node]
    sector_angles, start_angles = 2 * np.pi * leaf_counts / leaf_counts[root], np.zeros(len(leaf_counts))
    positions = np.zeros((len(leaf_counts), 2))
    for node, parent, length in traversal[1:]:
        start_angles[node] = start_angles[parent]
        start_angles[parent] += sector_angles[node]
        angle = start_angles[node] + sector_angles[node] / 2
        positions[node] = positions[parent] + (length * np.cos(angle), length * np.sin(angle))
    return positions
