"""Flat-field correction: the illumination function of one plate and channel, estimated from many fields."""

from collections.abc import Iterable

import cv2
import numpy as np

from medml.imaging.background import OPENING_WIDTH, average_blocks, estimate_background, fit_polynomial_surface
from medml.imaging.filters import convert_to_float32, estimate_quantile, make_square, resize_image
from medml.imaging.gaps import fill_gaps
from medml.imaging.noise import estimate_block_noise, estimate_gray_step

MIN_FIELD_COUNT = 8
GRID_SIDE = 64
MAX_GAP_FRACTION = 0.1  # a field with a larger area that was not imaged is not used
MIN_ILLUMINATION = 0.25  # relative to the mean: a lower estimate is an artifact, not vignetting


def estimate_flat_field(images: Iterable[np.ndarray], diameter: float | None) -> np.ndarray | None:
    """Estimate the illumination function of one plate and channel.

    Parameters
    ----------
    images : iterable of ndarray, each of shape (row_count, column_count)
        Raw fields, read one at a time.
    diameter : float or None
        Typical nucleus diameter, in pixels.

    Returns
    -------
    flat : ndarray of float32, shape (64, 64), or None
        Relative illumination, with mean 1, on a grid that spans the field. None if `diameter` is None, or if the
        fields differ in shape, are under 8 diameters wide, or give no reproducible estimate, or if fewer than 8 have
        a background above 3 gray levels.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> images = [rng.poisson(np.linspace(800, 1200, 200), (200, 200)) for _ in range(8)]
    >>> estimate_flat_field(images, diameter=10).shape
    (64, 64)
    >>> estimate_flat_field(images[:4], diameter=10) is None
    True
    """
    shapes, backgrounds, peaks = set(), [], []
    for image in images:
        plane, is_gap = fill_gaps(convert_to_float32(image))
        shapes.add(plane.shape)
        if diameter is None or len(shapes) > 1 or min(plane.shape) < OPENING_WIDTH * diameter:
            return None
        if is_gap is not None and is_gap.mean() > MAX_GAP_FRACTION:
            continue
        blocks, block_diameter = average_blocks(plane, diameter)
        background = estimate_background(blocks, block_diameter, np.ones(blocks.shape, bool))
        if background.mean() > 3 * estimate_gray_step(plane):
            grid = cv2.resize(background, (GRID_SIDE, GRID_SIDE), interpolation=cv2.INTER_AREA)
            backgrounds.append(grid / background.mean())
            peaks.append(_find_cell_peaks(blocks - background, block_diameter))
    if len(backgrounds) < MIN_FIELD_COUNT:
        return None
    even, odd = (fit_polynomial_surface(np.median(backgrounds[start::2], axis=0), degree=4) for start in (0, 1))
    shading = (even + odd) / (even + odd).mean() - 1
    if shading.std() <= (even - odd).std():
        return None
    flat = 1 + shading * _estimate_shading_gain(shading, np.concatenate(peaks))
    return flat if flat.min() > MIN_ILLUMINATION else None


def apply_flat_field(image: np.ndarray, flat: np.ndarray | None) -> np.ndarray:
    """Divide an image by an illumination function.

    Parameters
    ----------
    image : ndarray, shape (row_count, column_count)
        A raw field, in camera counts.
    flat : ndarray of float32 or None
        The result of `estimate_flat_field`, which is resized to the shape of `image`. None applies no correction.

    Returns
    -------
    corrected : ndarray of float32, shape (row_count, column_count)
        In camera counts.

    Examples
    --------
    >>> apply_flat_field(np.array([[50, 150]]), np.array([[0.5, 1.5]], np.float32))
    array([[100., 100.]], dtype=float32)
    """
    plane = convert_to_float32(image)
    return plane if flat is None else plane / resize_image(flat, plane.shape)


def _find_cell_peaks(signal: np.ndarray, diameter: float) -> np.ndarray:
    """Return a row per cell: its flat index in the grid, and its peak intensity relative to the median cell's."""
    is_maximum = signal == cv2.dilate(signal, make_square(diameter))
    rows, columns = np.nonzero(is_maximum & (signal > 10 * estimate_block_noise(signal)))
    values = signal[rows, columns]
    indices = rows * GRID_SIDE // signal.shape[0] * GRID_SIDE + columns * GRID_SIDE // signal.shape[1]
    is_cell = values > 0.2 * estimate_quantile(values, 0.9)
    return np.column_stack((indices[is_cell], values[is_cell] / estimate_quantile(values[is_cell], 0.5)))


def _estimate_shading_gain(shading: np.ndarray, peaks: np.ndarray) -> float:
    """Return the ratio of the cells' shading to the background's, or 1 if it is within 3 standard errors of 1."""
    # A camera offset makes the background underestimate the shading, and stray light makes it overestimate it.
    indices, inverse = np.unique(peaks[:, 0].astype(int), return_inverse=True)
    if len(indices) < 100:
        return 1.0
    # One value per grid index, since the frames of a time-lapse repeat the same cells.
    intensities = np.bincount(inverse, np.minimum(peaks[:, 1], 2.5)) / np.bincount(inverse)
    (slope, intercept), covariance = np.polyfit(shading.ravel()[indices], intensities, 1, cov=True)
    return max(float(slope / intercept), 0.0) if abs(slope - intercept) > 3 * covariance[0, 0] ** 0.5 else 1.0
