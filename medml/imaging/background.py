"""Estimation and subtraction of the local background."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.polynomial.legendre import legvander

from medml.imaging.filters import (
    apply_gaussian_filter,
    convert_to_float32,
    downsample_image,
    estimate_quantile,
    make_square,
    resize_image,
)
from medml.imaging.gaps import fill_gaps
from medml.imaging.noise import estimate_block_noise

OPENING_WIDTH = 8  # in nucleus diameters: wider than a cell, so that cytoplasm is not subtracted


def subtract_background(image: np.ndarray, labels: np.ndarray, diameter: float | None) -> np.ndarray:
    """Subtract the local background from one channel.

    Parameters
    ----------
    image : ndarray, shape (row_count, column_count)
        Any channel, in camera counts.
    labels : ndarray of int, shape (row_count, column_count)
        Label image of the nuclei; 0 is background.
    diameter : float or None
        Typical nucleus diameter, in pixels. Structures narrower than 8 diameters are preserved. None means an
        eighth of the shorter side of `image`.

    Returns
    -------
    corrected : ndarray of float32, shape (row_count, column_count)
        In camera counts. Regions without cells average zero, so some pixels are negative. Areas that were not
        imaged are zero.

    Examples
    --------
    >>> labels = np.pad(np.ones((10, 10), np.int32), 45)
    >>> corrected = subtract_background(100 + 50 * labels, labels, diameter=10)
    >>> round(corrected[50, 50]), round(corrected[0, 0])
    (50, 0)
    """
    return subtract_capped_background(image, labels, diameter, None)


def subtract_capped_background(
    image: np.ndarray, labels: np.ndarray, diameter: float | None, ceiling: np.ndarray | None
) -> np.ndarray:
    """Like `subtract_background`, but the background is at most `ceiling`, a grid that spans the field."""
    plane, is_gap = fill_gaps(convert_to_float32(image))
    background = estimate_field_background(plane, labels, diameter)
    if ceiling is not None:
        background = np.minimum(background, resize_image(ceiling, background.shape))
    background = resize_image(background, plane.shape)
    corrected = np.subtract(plane, background, out=background)
    if is_gap is not None:
        corrected[is_gap] = 0
    return corrected


def estimate_field_background(plane: np.ndarray, labels: np.ndarray, diameter: float | None) -> np.ndarray:
    """Return the background of the float32 `plane` on a coarse grid."""
    blocks, block_diameter = average_blocks(plane, diameter or min(plane.shape) / OPENING_WIDTH)
    mask = cv2.resize((labels > 0).view(np.uint8), blocks.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return estimate_background(blocks, block_diameter, cv2.dilate(mask, make_square(1)) == 0)


def average_blocks(plane: np.ndarray, diameter: float) -> tuple[np.ndarray, float]:
    """Return the means of blocks of about `diameter` / 3 pixels, and the diameter in blocks."""
    block_size = max(4.0, min(diameter / 3, min(plane.shape) / 16))
    return downsample_image(plane, block_size), diameter / block_size


def estimate_background(blocks: np.ndarray, diameter: float, is_background: np.ndarray) -> np.ndarray:
    """Return the background of each block. Only blocks where `is_background` is true set its offset."""
    if max(blocks.shape) < OPENING_WIDTH * diameter / 2:  # too small to estimate shading
        envelope = np.full_like(blocks, estimate_quantile(blocks, 0.05))
    else:
        # An opening flattens the peak of broad shading, so a polynomial fit is subtracted first.
        envelope = apply_opening(blocks, diameter, OPENING_WIDTH)
        for _ in range(2):
            shading = fit_polynomial_surface(envelope, degree=2)
            envelope = shading + apply_opening(blocks - shading, diameter, OPENING_WIDTH)
    # The envelope follows the minima of the noise: add the median residual of the background blocks.
    residuals = blocks - envelope
    inliers = residuals[is_background & (residuals <= 6 * estimate_block_noise(residuals))]
    return envelope + np.float32(estimate_quantile(inliers, 0.5))


def apply_opening(image: np.ndarray, diameter: float, width: float) -> np.ndarray:
    """Remove structures narrower than `width` diameters by a grayscale opening on a coarse grid."""
    factor = max(1.0, diameter / 4)
    footprint = make_square(width * diameter / factor / 2)
    opened = cv2.morphologyEx(downsample_image(image, factor), cv2.MORPH_OPEN, footprint)
    return resize_image(apply_gaussian_filter(opened, 1.5), image.shape)


def fit_polynomial_surface(grid: np.ndarray, degree: int) -> np.ndarray:
    """Return the least-squares fit to `grid` of a polynomial of `degree` along each axis."""
    y_basis, x_basis = (_build_polynomial_basis(side, degree) for side in grid.shape)
    return (y_basis @ (y_basis.T @ grid @ x_basis) @ x_basis.T).astype(np.float32)


@lru_cache(maxsize=16)
def _build_polynomial_basis(length: int, degree: int) -> np.ndarray:
    """Return orthonormal columns that span the polynomials up to `degree` on `length` evenly spaced points."""
    return np.linalg.qr(legvander(np.linspace(-1, 1, length), degree))[0]
