"""Foci and smFISH spots: maxima of the determinant of the Hessian (Lindeberg 1998)."""

from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from medml.errors import MedmlError
from medml.imaging.channel_stack import Images, convert_to_planes
from medml.imaging.filters import make_square

FWHM_PER_SIGMA = 2.355
SIZES = tuple(round(2.4 * 2 ** (step / 2), 1) for step in range(7))  # pixels: the candidates of `estimate_spot_scale`
MAX_RELATIVE_SIZE = 0.15  # of the nucleus diameter
TEXTURE_QUANTILE = 0.25  # of the contrasts of dark blobs, which measure the stain's texture and are never spots
THRESHOLD_RANGE = (2.5, 11.0)  # in units of that texture
_BANDWIDTH = 0.15  # of the density of log contrasts
_MAX_BRIGHT_FRACTION = 0.6  # of the peaks exceed 95% of the pits; with more, most peaks are spots
_MIN_PEAK_COUNT = 50
MIN_SIGNAL_TO_NOISE = 5.0
_CROSS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.uint8)
_NOISE_KERNEL = np.array([1, -2, 1], np.float32)  # along both axes it cancels smooth structure (Immerkær 1996)


class Spots(NamedTuple):
    """Column `x` and row `y` in pixels, and `contrast`: about the height above the surroundings, in camera counts."""

    x: np.ndarray
    y: np.ndarray
    contrast: np.ndarray


class SpotScale(NamedTuple):
    """A spot's full width at half maximum, in pixels, and its minimum contrast."""

    size: float
    threshold: float


def detect_spots(images: Images, size: float, threshold: float, mask: np.ndarray | None = None) -> Spots:
    """Detect bright spots.

    Edges, ridges, hot pixels and maxima within 5 SD of the local pixel noise are no spots.

    Parameters
    ----------
    images : ndarray of shape (row_count, column_count), or a sequence of them
        One channel, or several in all of which a spot is bright. Their contrasts are combined by the geometric mean.
    size : float
        A spot's full width at half maximum, in pixels.
    threshold : float
        The minimum contrast, in camera counts. See `estimate_spot_scale`.
    mask : ndarray of bool, shape (row_count, column_count), optional
        Where spots are sought. Default: everywhere.

    Returns
    -------
    spots : Spots
        Arrays `x`, `y` and `contrast`, in raster order. Positions have subpixel precision.

    Raises
    ------
    MedmlError
        If the images and `mask` differ in shape.

    Examples
    --------
    >>> rows, columns = np.mgrid[:40, :40]
    >>> image = 100 + 50 * np.exp(-((rows - 10) ** 2 + (columns - 25) ** 2) / 8)
    >>> spots = detect_spots(image, size=4.7, threshold=10)
    >>> spots.x.round(), spots.y.round()
    (array([25.]), array([10.]))
    """
    planes, sigma = _prepare_planes(images, mask), size / FWHM_PER_SIGMA
    ((response, rows, columns),) = _find_blobs(planes, sigma, threshold, mask, signs=[1])
    noise = _combine_channels([_estimate_response_noise(plane, sigma, rows, columns) for plane in planes])
    contrast = response[rows, columns]
    is_spot = contrast > MIN_SIGNAL_TO_NOISE * noise
    rows, columns, padded = rows[is_spot], columns[is_spot], np.pad(response, 1, mode="reflect")
    x = columns + _interpolate_peak(*(padded[rows + 1, columns + step] for step in range(3)))
    y = rows + _interpolate_peak(*(padded[rows + step, columns + 1] for step in range(3)))
    return Spots(x, y, contrast[is_spot].astype(np.float64))


def estimate_spot_scale(
    fields: Iterable[tuple[Images, np.ndarray | None]],
    size: float | None = None,
    diameter: float | None = None,
    threshold: float | None = None,
) -> SpotScale:
    """Estimate one spot size and one threshold for a study, from a sample of its fields.

    The size is that at which the brightest maxima have most contrast. The threshold is 11 times the stain's texture, or
    down to 2.5 times if the contrasts have a mode of spots above a valley there.

    Parameters
    ----------
    fields : iterable of (images, mask)
        The arguments of `detect_spots`. A mask of None selects the brighter parts of the field.
    size : float, optional
        The size, if it is known.
    diameter : float, optional
        Typical nucleus diameter, in pixels. An estimated size is at most 15% of it, or 2.4 pixels.
    threshold : float, optional
        The threshold, if it is known.

    Returns
    -------
    scale : SpotScale
        `size` and `threshold`, for `detect_spots`. The threshold is 0 if the fields have no maximum.

    Raises
    ------
    MedmlError
        If the threshold is not known, and spots are so dense in all `fields` that they hide the stain's texture.

    Examples
    --------
    >>> from medml.imaging import detect_spots
    >>> noise = np.random.default_rng(0).normal(100, 5, (200, 200))
    >>> len(detect_spots(noise, *estimate_spot_scale([(noise, None)])).x)
    0
    """
    max_size = max(MAX_RELATIVE_SIZE * (diameter or np.inf), SIZES[0])
    sizes = [size] if size else [each for each in SIZES if each <= max_size]
    chunks: dict[tuple[float, int], list[np.ndarray]] = {key: [np.empty(0)] for key in product(sizes, (1, -1))}
    for images, mask in fields:
        planes = _prepare_planes(images, mask)
        if mask is None:  # empty background has less texture than cells. The tolerance exceeds the blurred noise
            brightness = cv2.blur(planes[0], (15, 15))
            mask = brightness >= brightness.mean() - np.median(np.abs(np.diff(planes[0][::8], append=0))) / 4
        for candidate in sizes:
            blobs = _find_blobs(planes, candidate / FWHM_PER_SIGMA, 0, mask, signs=[1, -1])
            for sign, (response, rows, columns) in zip((1, -1), blobs, strict=True):
                chunks[candidate, sign].append(response[rows, columns])
    peaks, pits = ({each: np.concatenate(chunks[each, sign]) for each in sizes} for sign in (1, -1))
    levels = {each: np.quantile(pits[each], TEXTURE_QUANTILE) for each in sizes if len(pits[each]) and len(peaks[each])}
    if not levels:
        return SpotScale(sizes[0], threshold or 0.0)
    top_count = max(len(peaks[sizes[0]]) // 100, 1)
    tops = {each: np.sort(peaks[each])[-top_count:].mean() for each in levels}
    # The contrast peaks at the spots' own size, unless larger structures are brighter: those raise the texture too.
    size = min(max(tops, key=tops.__getitem__), max(tops, key=lambda each: tops[each] / levels[each]))
    return SpotScale(size, threshold or float(f"{_select_threshold(peaks[size], pits[size], levels[size]):.3g}"))


def _select_threshold(peaks: np.ndarray, pits: np.ndarray, texture: float) -> float:
    """Return the deepest significant valley of the peaks' density in THRESHOLD_RANGE, or else its upper end."""
    candidates = texture * np.geomspace(*THRESHOLD_RANGE, 32)
    counts, pit_counts = (
        np.array([np.exp(-0.5 * (np.log(contrasts / each) / _BANDWIDTH) ** 2).sum() for each in candidates])
        for contrasts in (peaks, pits)
    )
    modes = np.maximum.accumulate((counts - pit_counts).clip(0)[::-1])[::-1]  # noise has as many pits as peaks
    valley = np.argmax(modes - counts)
    depth = modes[valley] - counts[valley]
    if depth > max(modes[valley] / 2, 3 * np.sqrt(modes[valley])):
        return candidates[valley]
    # The gaps between dense spots are pits. They inflate the texture, and the threshold then exceeds the spots.
    bright_fraction = np.mean(peaks > np.quantile(pits, 0.95))
    if len(peaks) >= _MIN_PEAK_COUNT and bright_fraction > _MAX_BRIGHT_FRACTION and np.median(peaks) < candidates[-1]:
        raise MedmlError(
            "The spot threshold cannot be estimated, because no sampled field shows the stain without dense spots. "
            f"Include untreated wells, or set `threshold` in segment.spots: about {candidates[0]:.3g} if most maxima "
            f"are spots, and {candidates[-1]:.3g} if they are the stain's texture."
        )
    return candidates[-1]


def _prepare_planes(images: Images, mask: np.ndarray | None) -> list[np.ndarray]:
    planes = convert_to_planes(images)
    if len(shapes := {array.shape for array in (*planes, mask) if array is not None}) > 1:
        raise MedmlError(f"images and mask must have one shape, got {' and '.join(map(str, sorted(shapes)))}.")
    return planes


def _find_blobs(
    planes: list[np.ndarray], sigma: float, threshold: float, mask: np.ndarray | None, signs: list[int]
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield the response, and the rows and columns of its maxima, for bright (1) or dark (-1) blobs."""
    smoothed = [_smooth_plane(plane, sigma) for plane in planes]
    responses = [_compute_response(smooth, sigma) for smooth in smoothed]
    for sign in signs:
        response = _combine_channels([sign * each for each in responses])
        rows, columns = _find_maxima(response, sigma, threshold, mask)
        if sign > 0:  # a curved edge is no spot
            slope = _combine_channels([_compute_slope(smooth, sigma, rows, columns) for smooth in smoothed])
            rows, columns = np.array([rows, columns])[:, response[rows, columns] > slope]
        yield response, rows, columns


def _smooth_plane(plane: np.ndarray, sigma: float) -> np.ndarray:
    """Clip hot pixels, and blur. OpenCV's kernel spans 4 SD; a shorter one's truncation would disturb the Hessian."""
    return cv2.GaussianBlur(np.minimum(plane, cv2.dilate(plane, _CROSS)), (0, 0), sigma, borderType=cv2.BORDER_REFLECT)


def _compute_response(smooth: np.ndarray, sigma: float) -> np.ndarray:
    """Return the root of the Hessian's determinant: 1 at a spot of height 1 and SD `sigma`, and -1 at such a pit."""
    xx, yy, xy = (cv2.Sobel(smooth, -1, *order, ksize=1) for order in ((2, 0), (0, 2), (1, 1)))
    return np.copysign(np.sqrt(np.maximum(xx * yy - xy * xy / 16, 0)), xx) * np.float32(-4 * sigma**2)


def _compute_slope(smooth: np.ndarray, sigma: float, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the gradient's norm at some pixels, scaled so that it exceeds the response on a curved edge."""
    return 2 * sigma * np.hypot(*(cv2.Sobel(smooth, -1, *order, ksize=1)[rows, columns] for order in ((1, 0), (0, 1))))


def _combine_channels(values: list[np.ndarray]) -> np.ndarray:
    """Return the geometric mean of the positive parts."""
    return reduce(np.multiply, [np.maximum(each, 0) ** (1 / len(values)) for each in values])


def _find_maxima(
    response: np.ndarray, sigma: float, threshold: float, mask: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns of the maxima above `threshold`, with one pixel for each plateau."""
    is_maximum = (response == cv2.dilate(response, make_square(max(sigma / 1.5, 1)))) & (response > threshold)
    indices = np.flatnonzero(is_maximum if mask is None else is_maximum & (mask != 0))
    components = cv2.connectedComponents(is_maximum.view(np.uint8))[1].take(indices)
    return np.divmod(np.sort(indices[np.unique(components, return_index=True)[1]]), response.shape[1])


def _estimate_response_noise(plane: np.ndarray, sigma: float, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the response's SD at some pixels if the noise around them is white, as photon noise is."""
    residuals = np.abs(cv2.sepFilter2D(plane, -1, _NOISE_KERNEL, _NOISE_KERNEL))
    width = 2 * round(4 * sigma + 3) + 1
    pixel_sd = cv2.blur(residuals, (width, width))[rows, columns] * np.sqrt(np.pi / 2) / 6
    # At the border, the filter sees the same pixels twice.
    gaps = [np.minimum(each + 0.5, side - 0.5 - each) for each, side in zip((rows, columns), plane.shape, strict=True)]
    variance_factor = np.prod(1 + np.exp(-((np.array(gaps) / sigma) ** 2)), axis=0)
    return np.maximum(pixel_sd, 0) * np.sqrt(2 / np.pi * variance_factor) / sigma


def _interpolate_peak(before: np.ndarray, peak: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return the offset of the vertex of the parabola through three samples."""
    return ((after - before) / np.maximum(2 * (2 * peak - before - after), 1e-30)).clip(-0.499, 0.499)
