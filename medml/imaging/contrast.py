"""Local contrast normalization of the network's input.

`training/` runs this file without the package, so it imports nothing from medml. A change needs new weights.
"""

import cv2
import numpy as np

BLOCK_SIZE = 4  # pixels
BACKGROUND_WIDTH = 21  # blocks: wider than the largest nucleus
CONTRAST_WIDTH = 7  # blocks
FLOOR_FRACTION = 0.12
MAX_CONTRAST_RATIO = 6  # of the local contrast to a block's own signal
STRIP_HEIGHT = 64


def clip_hot_pixels(plane: np.ndarray) -> np.ndarray:
    """Return a copy of `plane` in which no pixel exceeds the maximum of its four neighbors."""
    maxima = cv2.dilate(plane, np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.uint8))
    return np.minimum(plane, maxima, out=maxima)


def normalize_plane(plane: np.ndarray) -> np.ndarray:
    """Return a float32 copy of `plane` without hot pixels, scaled to [-1, 1]."""
    clipped = clip_hot_pixels(plane)
    return np.divide(clipped, cv2.norm(clipped, cv2.NORM_INF) or 1.0, dtype=np.float32)


def normalize_contrast(plane: np.ndarray, floor_fraction: float = FLOOR_FRACTION) -> np.ndarray:
    """Return the float32 `plane` minus its background, over the local contrast, compressed to (-1, 1).

    `floor_fraction` of the field's contrast is added to the local one, which bounds the gain in empty regions. The
    local contrast is capped, so that a much brighter neighbor cannot hide a dim nucleus.
    """
    size = plane.shape[::-1]
    blocks = cv2.resize(plane, [-(-2 * side // BLOCK_SIZE) for side in size])
    blocks = cv2.resize(blocks, [-(-side // BLOCK_SIZE) for side in size])
    background = cv2.blur(cv2.morphologyEx(blocks, cv2.MORPH_OPEN, np.ones((BACKGROUND_WIDTH,) * 2, np.uint8)), (5, 5))
    contrast = cv2.blur(cv2.dilate(blocks - background, np.ones((CONTRAST_WIDTH,) * 2, np.uint8)), (5, 5))
    floor = floor_fraction * float(np.quantile(contrast[::2, ::2], 0.99))
    np.minimum(contrast, floor + MAX_CONTRAST_RATIO * np.maximum(blocks - background, 0), out=contrast)
    min_contrast = max(1e-4 * cv2.norm(blocks, cv2.NORM_INF), 1e-30)  # above the rounding errors of float32
    signal = cv2.resize(background, size)
    np.subtract(plane, signal, out=signal)
    divisor = cv2.resize(np.maximum(contrast + floor, min_contrast), size)
    for start in range(0, len(signal), STRIP_HEIGHT):  # avoids a temporary array as large as the field
        divisor[start : start + STRIP_HEIGHT] += np.abs(signal[start : start + STRIP_HEIGHT])
    return np.divide(signal, divisor, out=signal)
