"""Lookup of the object at or near a point in a label image."""

import numpy as np


def find_nearest_label(label_image: np.ndarray, x: float, y: float, max_distance: float) -> int:
    """Return the label of the foreground pixel nearest to column `x`, row `y`; 0 if none is within `max_distance`."""
    top, left = max(int(np.ceil(y - max_distance)), 0), max(int(np.ceil(x - max_distance)), 0)
    window = label_image[top : max(int(y + max_distance) + 1, 0), left : max(int(x + max_distance) + 1, 0)]
    rows, columns = np.nonzero(window)
    distances = np.hypot(rows + top - y, columns + left - x)
    if not len(rows) or distances.min() > max_distance:
        return 0
    return int(window[rows, columns][distances.argmin()])
