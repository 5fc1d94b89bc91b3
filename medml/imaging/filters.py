"""Filters and statistics that the imaging modules share, most of them thin wrappers over OpenCV."""

import cv2
import numpy as np

from medml.errors import MedmlError


def convert_to_plane(image: np.ndarray) -> np.ndarray:
    """Return a contiguous 2-D uint8, uint16 or float32 array. Non-finite pixels become the finite minimum."""
    image = np.asarray(image)
    if image.ndim != 2 or image.size == 0:
        raise MedmlError(f"image must be a non-empty 2-D array (rows, columns), got shape {image.shape}.")
    plane = np.ascontiguousarray(image, image.dtype.type if image.dtype in (np.uint8, np.uint16) else np.float32)
    if image.dtype.kind == "f" and not (is_finite := np.isfinite(plane)).all():
        return np.where(is_finite, plane, plane[is_finite].min() if is_finite.any() else np.float32(0))
    return plane


def convert_to_float32(image: np.ndarray) -> np.ndarray:
    return convert_to_plane(image).astype(np.float32, copy=False)


def apply_gaussian_filter(image: np.ndarray, sigma: float) -> np.ndarray:
    width = 2 * int(2.5 * sigma + 0.5) + 1
    return cv2.GaussianBlur(image, (width, width), sigma, borderType=cv2.BORDER_REFLECT)


def downsample_image(image: np.ndarray, factor: float) -> np.ndarray:
    """Divide both side lengths by `factor`, averaging pixels."""
    row_count, column_count = (max(1, round(side / factor)) for side in image.shape)
    while image.shape[0] >= 2 * row_count and image.shape[1] >= 2 * column_count:  # faster than INTER_AREA
        image = resize_image(image, (image.shape[0] // 2, image.shape[1] // 2))
    return resize_image(image, (row_count, column_count))


def resize_image(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return image if image.shape == shape else cv2.resize(image, shape[::-1], interpolation=cv2.INTER_LINEAR)


def make_square(radius: float) -> np.ndarray:
    return np.ones((2 * round(radius) + 1,) * 2, np.uint8)


def estimate_quantile(values: np.ndarray, fraction: float) -> float:
    """Return a quantile of an evenly spaced sample of a few thousand values, without interpolation; 0 if empty."""
    if values.size == 0:
        return 0.0
    sample = values.ravel()[:: values.size // 4096 | 1]
    rank = int(fraction * (sample.size - 1))
    return float(np.partition(sample, rank)[rank])


def compute_weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    order = np.argsort(values)
    cumulative_weights = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(cumulative_weights, cumulative_weights[-1] / 2)]])
