"""Confluent fields, which show no background of their own, so that the other fields of the plate must bound it."""

from collections.abc import Iterable

import cv2
import numpy as np

from medml.imaging.background import OPENING_WIDTH, estimate_field_background
from medml.imaging.gaps import fill_gaps
from medml.numerics.robust import MAD_TO_SD

MAX_CYTOPLASM_DISTANCE = 2  # in nucleus diameters: how far cytoplasm may extend from the boundary of a nucleus
MIN_FREE_FRACTION = 0.03
GRID_SIDE = 16


def is_confluent(labels: np.ndarray, diameter: float) -> bool:
    """Return whether almost every pixel is near a nucleus. A crop around a few cells is not confluent."""
    if min(labels.shape) < OPENING_WIDTH * diameter:
        return False
    step = max(1, int(diameter / 4))
    distances = cv2.distanceTransform((labels[::step, ::step] == 0).view(np.uint8), cv2.DIST_L2, 3)
    return bool((distances > MAX_CYTOPLASM_DISTANCE * diameter / step).mean() < MIN_FREE_FRACTION)


def estimate_background_ceiling(fields: Iterable[tuple[np.ndarray, np.ndarray]], diameter: float) -> np.ndarray | None:
    """Return the highest plausible background on a grid: the median of the fields' plus 3 robust SD, or None.

    Each field is a float32 plane that is not confluent, and its label image.
    """
    backgrounds = (estimate_field_background(fill_gaps(plane)[0], labels, diameter) for plane, labels in fields)
    grids = [cv2.resize(background, (GRID_SIDE,) * 2, interpolation=cv2.INTER_AREA) for background in backgrounds]
    if not grids:
        return None
    median = np.median(grids, axis=0)
    return median + np.float32(3 * MAD_TO_SD * np.median(np.abs(grids - median)))
