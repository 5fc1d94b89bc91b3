"""From the network's maps to nuclei: watershed basins, merged in order of the evidence that separates them."""

import cv2
import numpy as np
from numba import njit

from medml.imaging.network import LOGIT_SCALE, Maps, compute_probabilities
from medml.imaging.watershed import find_basins, replace_labels

MIN_SEPARATION = 0.5
DEPTH_WEIGHT = 1.0
SIZE_WEIGHT = 0.2
FULL_AREA = 0.6  # of the typical area: a smaller region needs more evidence to be a nucleus of its own
MIN_CONFIDENCE = 0.75  # the mean foreground probability of a nucleus
MIN_PEAK = 0.35  # a nucleus has a predicted relative distance of at least this somewhere
MIN_AREA = 0.06  # of the typical area: half that of a nucleus a third as wide

# The columns of a table of boundaries between regions.
FIRST, SECOND, LENGTH, CONTACT_SUM, SADDLE = range(5)


def find_instances(maps: Maps, diameter: float) -> np.ndarray:
    """Return the label image of the nuclei, numbered 1 to n. Overwrites `maps.distance`."""
    cv2.blur(maps.distance, (3, 3), dst=maps.distance)  # removes steps between the network's blocks
    labels, peak_logits = find_basins(maps.distance, maps.foreground > 0)
    peaks, roots = compute_probabilities(peak_logits), np.arange(len(peak_logits))
    areas, probability_sums = _measure_basins(labels, len(roots), maps.foreground, LOGIT_SCALE)
    edges = _find_edges(labels, maps.contact, maps.distance)
    edges[:, CONTACT_SUM:] = compute_probabilities(edges[:, CONTACT_SUM:])
    relative_areas = areas / (np.pi / 4 * diameter**2)
    while len(edges):
        edges = _merge_best_pairs(_aggregate_edges(edges, len(roots)), relative_areas, peaks, roots)
    while not np.array_equal(roots, ancestors := roots[roots]):
        roots = ancestors
    is_confident = np.bincount(roots, probability_sums - MIN_CONFIDENCE * areas, len(roots)) >= 0
    is_nucleus = is_confident & (peaks >= MIN_PEAK) & (relative_areas >= MIN_AREA)
    replace_labels(labels, (is_nucleus * np.cumsum(is_nucleus))[roots])
    return labels


@njit(cache=True)
def _measure_basins(basins: np.ndarray, label_count: int, foreground: np.ndarray, logit_scale: int) -> np.ndarray:
    """Return the area of each basin and, in a second row, its sum of foreground probabilities."""
    sums, logits = np.zeros((2, label_count)), foreground.reshape(-1)
    for index, label in enumerate(basins.reshape(-1)):
        if label:
            sums[0, label] += 1
            sums[1, label] += 1 / (1 + np.exp(np.float32(-logits[index] / logit_scale)))
    return sums


@njit(cache=True)
def _find_edges(basins: np.ndarray, contact: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """Return a boundary for each pair of adjacent pixels in two basins."""
    height, width = basins.shape
    values = [0.0 for _ in range(0)]  # empty, with a type that numba can infer
    for y in range(height):
        for x in range(width):
            label = basins[y, x]
            if label == 0:
                continue
            for v, u in ((min(y + 1, height - 1), x), (y, min(x + 1, width - 1))):
                other = basins[v, u]
                if other != 0 and other != label:
                    values.extend((float(min(label, other)), float(max(label, other)), 1.0))
                    values.append(float(max(contact[y, x], contact[v, u])))
                    values.append(float(min(distance[y, x], distance[v, u])))
    return np.array(values).reshape(-1, SADDLE + 1)


def _aggregate_edges(edges: np.ndarray, region_count: int) -> np.ndarray:
    """Reduce `edges` to one row per pair of regions."""
    pairs = edges[:, FIRST].astype(np.int64) * region_count + edges[:, SECOND].astype(np.int64)
    order = np.argsort(pairs, kind="stable")
    pairs, edges = pairs[order], edges[order]
    starts = np.flatnonzero(np.concatenate(([True], pairs[1:] != pairs[:-1])))
    aggregated = np.maximum.reduceat(edges, starts)
    aggregated[:, LENGTH:SADDLE] = np.add.reduceat(edges[:, LENGTH:SADDLE], starts)
    return aggregated


@njit(cache=True)
def _merge_best_pairs(edges: np.ndarray, areas: np.ndarray, peaks: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """Merge each pair of regions that are mutual best matches. Return the remaining edges, or none if no pair merged.

    Two regions are separated by the contact along their boundary, and by the depth of the saddle between their peaks.
    """
    min_separations, matches = np.full(len(areas), MIN_SEPARATION), np.zeros(len(areas), np.int64)
    for edge in edges:
        a, b = int(edge[FIRST]), int(edge[SECOND])
        separation = (
            edge[CONTACT_SUM] / edge[LENGTH]
            + DEPTH_WEIGHT * (min(peaks[a], peaks[b]) - edge[SADDLE])
            + SIZE_WEIGHT * np.log(min(areas[a], areas[b], FULL_AREA) / FULL_AREA)
        )
        for region, neighbor in ((a, b), (b, a)):
            if separation < min_separations[region]:
                min_separations[region], matches[region] = separation, neighbor
    if not matches.any():
        return edges[:0]
    for a in range(len(matches)):
        b = int(matches[a])
        if b > a and matches[b] == a:
            areas[a], areas[b], peaks[a], roots[b] = areas[a] + areas[b], 0, max(peaks[a], peaks[b]), a
    for edge in edges:
        a, b = roots[int(edge[FIRST])], roots[int(edge[SECOND])]
        edge[FIRST], edge[SECOND] = min(a, b), max(a, b)
    return edges[edges[:, FIRST] != edges[:, SECOND]]
