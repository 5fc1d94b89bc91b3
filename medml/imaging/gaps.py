"""Areas that were not imaged: the gaps of a mosaic, and padding. Readers and other tools fill them with zeros."""

import cv2
import numpy as np

from medml.imaging.filters import estimate_quantile, make_square

MIN_EDGE_LENGTH = 32  # pixels: the mean length of the sides of an imaged area. A nucleus has shorter straight runs
NOISE_PERIOD = 100_003  # pixels: a prime, so that the repeated fill forms no stripes


def fill_gaps(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Return `plane` with its gaps filled like the background next to them, and their mask, or None if it has none.

    Zeros are a gap only if their boundary is straight. A clipped or masked background follows the nuclei instead.
    """
    if plane[::3, ::3].all():
        return plane, None
    gaps = cv2.morphologyEx((plane == 0).view(np.uint8), cv2.MORPH_OPEN, make_square(1))
    contours = cv2.findContours(1 - gaps, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    perimeter = sum(cv2.arcLength(contour, True) for contour in contours)
    if perimeter <= MIN_EDGE_LENGTH * sum(len(cv2.approxPolyDP(contour, 1, True)) for contour in contours):
        return plane, None
    rim = plane[cv2.dilate(gaps, make_square(2)) > gaps]
    level = estimate_quantile(rim, 0.5)
    if not rim.size or level == plane.max():  # uniform rectangles on black are objects
        return plane, None
    is_gap = gaps.view(bool)
    # A constant fill would bias every noise estimate to zero. The rim's lower half, mirrored, has no nuclei.
    lower = rim[rim <= level].astype(np.float32)
    values = np.minimum(np.concatenate([lower, 2 * level - lower]), rim.max()).astype(plane.dtype)
    filled = plane.copy()
    np.place(filled, is_gap, np.random.default_rng(0).choice(values, NOISE_PERIOD))
    return filled, is_gap
