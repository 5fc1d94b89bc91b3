"""Quality metrics of a field: focus and saturation."""

import cv2
import numpy as np

from medml.imaging.filters import convert_to_float32
from medml.imaging.gaps import fill_gaps
from medml.imaging.noise import estimate_pixel_noise

SATURATION_VALUES = {2**bits - 1 for bits in (8, 10, 12, 14, 16)}
NOISE_GAIN = 0.64  # the variance that white noise of variance 1 has after cv2.pyrDown and cv2.Laplacian


def field_quality(image: np.ndarray) -> dict[str, float]:
    """Measure the focus and the saturation of a field.

    Parameters
    ----------
    image : ndarray, shape (row_count, column_count)
        One raw channel, before any correction.

    Returns
    -------
    metrics : dict of str to float
        ``focus``: the RMS Laplacian at a scale of 2 pixels, corrected for noise, over that at 8 pixels. Higher is
        sharper; values are comparable at one magnification. ``saturation``: the fraction of clipped pixels.

    Examples
    --------
    >>> field_quality(np.full((20, 20), 255, np.uint8))
    {'focus': 0.0, 'saturation': 1.0}
    """
    plane = fill_gaps(convert_to_float32(image))[0]
    return {"focus": _measure_focus(plane), "saturation": _measure_saturation(plane)}


def _measure_focus(plane: np.ndarray) -> float:
    """Return the ratio of fine to coarse detail, which is independent of intensity and cell count."""
    if min(plane.shape) < 8:
        return 0.0
    half = cv2.pyrDown(plane)
    fine, coarse = (
        cv2.norm(cv2.Laplacian(level, -1), cv2.NORM_L2SQR) / level.size
        for level in (half, cv2.pyrDown(cv2.pyrDown(half)))
    )
    fine -= 1.1 * NOISE_GAIN * estimate_pixel_noise(plane) ** 2  # 10% more, as the noise is itself an estimate
    return (fine / coarse) ** 0.5 if fine > 0 and coarse > 0 else 0.0


def _measure_saturation(plane: np.ndarray) -> float:
    """Return the fraction of pixels at the maximum, if that is a bit depth's limit or a histogram spike."""
    maximum = float(plane.max())
    is_below = plane < maximum
    clipped_count = plane.size - int(np.count_nonzero(is_below))
    if maximum in SATURATION_VALUES:
        return clipped_count / plane.size
    if clipped_count < 4 or clipped_count == plane.size:
        return 0.0
    next_level_count = np.count_nonzero(plane == plane.max(where=is_below, initial=-np.inf))
    return clipped_count / plane.size if clipped_count > 2 * next_level_count else 0.0
