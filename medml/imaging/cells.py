"""Whole cells: grown from their nuclei in a cytoplasmic stain, or matched to them from another tool's label image."""

from functools import reduce

import cv2
import numpy as np
lazy from scipy import ndimage

from medml.errors import MedmlError
from medml.imaging.channel_stack import Images, convert_to_planes
from medml.imaging.confluence import is_confluent
from medml.imaging.filters import apply_gaussian_filter, estimate_quantile, make_square
from medml.imaging.propagation import propagate_labels
from medml.numerics.robust import MAD_TO_SD

# Lengths are in nucleus diameters. Intensities are fractions of the typical intensity next to a nucleus.
SMOOTHING = 0.04
RIM_WIDTH = 0.12
MAX_CONFLUENT_DISTANCE = 1.0
THRESHOLD = 0.15
LOG_OFFSET = 0.05
SHARPENING, SHARPENING_RADIUS = 2.0, 0.15  # an unsharp mask deepens the narrow valleys between cells
ASCENT_COST, DESCENT_COST = 8.0, 0.5  # per unit of log intensity: a path that climbs again has entered another cell
MIN_SIGNAL_TO_NOISE = 3


def segment_cells(images: Images, nuclei: np.ndarray, diameter: float) -> np.ndarray:
    """Segment a cell around each nucleus.

    Cells grow from their nuclei over the pixels above 15% of the perinuclear intensity, and meet along dim valleys.
    An unstained cell is its nucleus and a thin rim; in a confluent field it extends up to one diameter.

    Parameters
    ----------
    images : ndarray of shape (row_count, column_count), or a sequence of them
        One or more cytoplasmic channels, after `subtract_background`. A pixel that is bright in any is cytoplasm.
    nuclei : ndarray of int, shape (row_count, column_count)
        Label image of the nuclei; 0 is background.
    diameter : float
        Typical nucleus diameter, in pixels.

    Returns
    -------
    cells : ndarray of int32, shape (row_count, column_count)
        Each cell contains its nucleus, and has its label.

    Raises
    ------
    MedmlError
        If an image has another shape than `nuclei`.

    Examples
    --------
    >>> nuclei = np.pad(np.ones((10, 10), np.int32), 45)
    >>> actin = np.pad(np.full((30, 30), 100), 35)
    >>> cells = segment_cells(actin, nuclei, diameter=10)
    >>> int(cells[36, 50]), int(cells[32, 50])
    (1, 0)
    """
    planes = convert_to_planes(images)
    nuclei = np.asarray(nuclei, np.int32)
    if shapes := {plane.shape for plane in planes} - {nuclei.shape}:
        raise MedmlError(f"An image has shape {min(shapes)}, but nuclei has shape {nuclei.shape}.")
    is_nucleus = nuclei > 0
    expanded = cv2.dilate(nuclei.astype(np.float32), make_square(max(RIM_WIDTH * diameter, 1)))
    rim = np.flatnonzero((expanded > 0) & ~is_nucleus)
    if not len(rim):
        return nuclei.copy()
    image = reduce(np.maximum, (_normalize_channel(plane, rim, diameter) for plane in planes))
    label_count, rim_labels = nuclei.max() + 1, expanded.take(rim).astype(np.intp)
    is_unstained = np.bincount(rim_labels, image.take(rim) - 2 * THRESHOLD, label_count) < 0
    values = np.log(np.maximum(image + np.float32(LOG_OFFSET), LOG_OFFSET))
    surroundings = cv2.blur(values, (2 * round(SHARPENING_RADIUS * diameter) + 1,) * 2)
    values = cv2.addWeighted(values, 1 + SHARPENING, surroundings, -SHARPENING, 0)
    values[image <= THRESHOLD] = -np.inf
    thresholds = np.full(label_count, -np.inf)
    cells = propagate_labels(nuclei, values, thresholds, ASCENT_COST * diameter, DESCENT_COST * diameter)
    if is_unstained.any():
        # A rim is enough to measure. A confluent field has no background, so its dimmest cytoplasm was subtracted.
        max_distance = (
            MAX_CONFLUENT_DISTANCE * diameter if is_confluent(nuclei, diameter) else max(RIM_WIDTH * diameter, 1.5)
        )
        distances = cv2.distanceTransform((~is_nucleus).view(np.uint8), cv2.DIST_L2, 3)
        cells = propagate_labels(cells, -distances, np.where(is_unstained, -max_distance, 0), 0, 0)
    return _fill_holes(cells)


def _normalize_channel(plane: np.ndarray, rim: np.ndarray, diameter: float) -> np.ndarray:
    """Smooth `plane`, and divide it by its median at the flat indices `rim`, or so that noise is below THRESHOLD."""
    smooth = apply_gaussian_filter(plane, max(SMOOTHING * diameter, 0.7))
    sample = smooth[::3, ::3]
    noise = -MAD_TO_SD * estimate_quantile(sample[sample < 0], 0.5)  # the background has mean 0
    scale = max(estimate_quantile(smooth.take(rim), 0.5), MIN_SIGNAL_TO_NOISE * noise / THRESHOLD)
    return np.divide(smooth, scale or np.inf, out=smooth)


def _fill_holes(cells: np.ndarray) -> np.ndarray:
    """Assign each background component that one cell encloses, such as a vacuole, to that cell."""
    count, components = cv2.connectedComponents((cells == 0).view(np.uint8), connectivity=4)
    lowest, highest = np.full(count, np.iinfo(np.int32).max, np.int32), np.zeros(count, np.int32)
    flat = np.flatnonzero(cv2.dilate((cells > 0).view(np.uint8), make_square(1)).view(bool) & (cells == 0))
    for offset in (-1, 1, -cells.shape[1], cells.shape[1]):
        neighbors = cells.take(flat + offset, mode="clip")
        touching, neighbors = components.take(flat[neighbors > 0]), neighbors[neighbors > 0]
        np.minimum.at(lowest, touching, neighbors)
        np.maximum.at(highest, touching, neighbors)
    enclosing_labels = np.where(lowest == highest, highest, 0)
    enclosing_labels[np.concatenate([components[0], components[-1], components[:, 0], components[:, -1]])] = 0
    return cells + enclosing_labels.take(components)


def match_cells(cells: np.ndarray, nuclei: np.ndarray) -> np.ndarray:
    """Give another tool's cells the labels of their nuclei.

    A nucleus belongs to the cell that covers most of it, and to none if most of it is background. A cell with several
    nuclei is divided among them by distance, and one without a nucleus is dropped.

    Parameters
    ----------
    cells, nuclei : ndarray of int, shape (row_count, column_count)
        Label images with unrelated labels; 0 is background.

    Returns
    -------
    matched : ndarray of int32, shape (row_count, column_count)
        Each cell contains its nucleus, and has its label. A nucleus without a cell is its own cell.

    Examples
    --------
    >>> match_cells(np.array([[7, 7, 7, 0, 9]]), np.array([[0, 1, 0, 0, 0]]))
    array([[1, 1, 1, 0, 0]], dtype=int32)
    """
    cells, nuclei = np.asarray(cells, np.int32), np.asarray(nuclei, np.int32)
    is_nucleus, base = nuclei > 0, int(cells.max()) + 1
    pairs, overlaps = np.unique(nuclei[is_nucleus].astype(np.int64) * base + cells[is_nucleus], return_counts=True)
    labels, hosts = np.divmod(pairs[np.argsort(overlaps, kind="stable")], base)
    host_by_label = dict(zip(labels.tolist(), hosts.tolist(), strict=True))  # the largest overlap comes last
    labels_by_host: dict[int, list[int]] = {}
    for label, host in host_by_label.items():
        labels_by_host.setdefault(host, []).append(label)
    matched = np.zeros_like(nuclei)
    for host, box in enumerate(ndimage.find_objects(cells), 1):
        if members := labels_by_host.get(host):
            is_inside, is_free = cells[box] == host, ~np.isin(nuclei[box], members)
            if len(members) > 1:
                nearest = ndimage.distance_transform_edt(is_free, return_distances=False, return_indices=True)
            matched[box][is_inside] = nuclei[box][tuple(nearest)][is_inside] if len(members) > 1 else members[0]
    return np.where(is_nucleus, nuclei, matched)
