"""Estimates of the nucleus diameter: from an image pyramid before segmentation, and from a label image."""

from typing import NamedTuple

import cv2
import numpy as np

from medml.imaging.contrast import normalize_contrast, normalize_plane
from medml.imaging.filters import downsample_image
from medml.imaging.network import predict_scale_map
from medml.imaging.watershed import count_pixels

REFERENCE_DIAMETER = 16  # pixels: where the network's scale map peaks
BORDER_WEIGHT = 0.3  # of a nucleus that the image border cuts
LEVEL_COUNT = 5
MAX_LEVEL_WEIGHT = 8  # at the coarsest level, a colony or an embryo resembles one nucleus
MIN_LEVEL_SIDE = 10
MAX_WINDOW_SIDE = 1024  # pixels: bounds the cost, and contains enough of even the largest nuclei


class Scale(NamedTuple):
    diameter: float
    evidence: float  # grows with the number and the width of the nuclei of about that diameter


def compute_median_diameter(label_image: np.ndarray) -> float | None:
    """Return the equivalent diameter of the median object, or None if there is none. Labels must be 1..n."""
    areas = np.bincount(label_image[label_image > 0])[1:]
    return float(2 * np.sqrt(np.median(areas) / np.pi)) if areas.size else None


def measure_diameters(labels: np.ndarray, expected_diameter: float) -> np.ndarray:
    """Return the equivalent diameter of each nucleus and, in a second row, its weight in the typical diameter."""
    areas = count_pixels(labels)
    weights = np.minimum(areas, 2.0 * expected_diameter**2)  # by area, so that debris counts little; capped for giants
    weights[np.concatenate((labels[0], labels[-1], labels[:, 0], labels[:, -1]))] *= BORDER_WEIGHT
    return np.array([2 * np.sqrt(areas[1:] / np.pi), weights[1:]])


def select_window(plane: np.ndarray) -> np.ndarray:
    """Return the tile of `plane`, at most MAX_WINDOW_SIDE pixels a side, with the highest SD."""
    row_count, column_count = (-(-side // MAX_WINDOW_SIDE) for side in plane.shape)
    if row_count == column_count == 1:
        return plane
    windows = [tile for rows in np.array_split(plane, row_count) for tile in np.array_split(rows, column_count, axis=1)]
    return np.ascontiguousarray(max(windows, key=lambda window: window[::4, ::4].std(dtype=np.float64)))


def find_nuclear_scale(plane: np.ndarray) -> Scale:
    """Return the scale at which the network is most confident that `plane` shows typical nuclei."""
    image, evidence = normalize_plane(plane), []
    for level in range(LEVEL_COUNT):
        probabilities = predict_scale_map(normalize_contrast(image))
        # The power discounts weak responses. Weighting by count would favor chromatin granules, and by area, colonies.
        evidence.append(min(2**level, MAX_LEVEL_WEIGHT) * float(cv2.pow(probabilities, 8).sum()))
        image = downsample_image(image, 2)
        if min(image.shape) < MIN_LEVEL_SIDE:
            break
    best = int(np.argmax(evidence))
    levels = np.arange(len(evidence))
    weights = (np.power(evidence, 1 / 8) + 1e-12) * (abs(levels - best) <= 1)
    return Scale(REFERENCE_DIAMETER * 2 ** float(np.average(levels, weights=weights)), evidence[best])
