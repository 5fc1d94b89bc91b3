"""A measure of whether two images show the same objects, whatever their stain, focus or illumination."""

import cv2
import numpy as np

_MAX_SIDE = 128  # pixels
_BACKGROUND_SIGMA = 8  # pixels of the reduced image


def compute_signature(image: np.ndarray) -> np.ndarray:
    """Return a small band-pass filtered copy of a 2-D image, with mean 0 and norm 1; all 0 for a constant image."""
    size = [min(side, _MAX_SIDE) for side in image.shape[::-1]]
    small = cv2.resize(image.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    small = np.sqrt(small - small.min())  # a few bright objects must not dominate
    detail = cv2.GaussianBlur(small, (0, 0), 1) - cv2.GaussianBlur(small, (0, 0), _BACKGROUND_SIGMA)
    detail -= detail.mean()
    return detail / (np.linalg.norm(detail) or 1)


def compare_signatures(first: np.ndarray, second: np.ndarray) -> float:
    """Return the absolute correlation of two signatures, or 0 if their shapes differ."""
    return abs(float(np.vdot(first, second))) if first.shape == second.shape else 0.0
