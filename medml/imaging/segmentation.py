"""Segmentation of nuclei, and estimation of their diameter."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from medml.errors import MedmlError
from medml.imaging.blank import has_blobs
from medml.imaging.contrast import normalize_contrast, normalize_plane
from medml.imaging.diameter import find_nuclear_scale, measure_diameters, select_window
from medml.imaging.filters import compute_weighted_median, convert_to_plane, downsample_image
from medml.imaging.gaps import fill_gaps
from medml.imaging.merging import find_instances
from medml.imaging.network import LOGIT_SCALE, predict_maps
from medml.imaging.polarity import validate_polarity
from medml.imaging.watershed import renumber_labels, resample_labels

MIN_SIDE = 4
# The network sees nuclei at a diameter that is interpolated in this table, as its cost is per pixel that it sees.
DIAMETERS, WORKING_DIAMETERS = (12, 17, 30, 35, 60), (12, 13, 16, 18, 22)
MIN_UPSAMPLING, MAX_UPSAMPLING = 1.15, 3  # less is not worth the time: the network is trained from 10.5 pixels
MAX_UPSAMPLED_SIZE = 2**26  # pixels: bounds the memory
CONFIDENT_LOGIT = 6  # a field with no foreground logit this high must pass the test for blank fields
MAX_DIAMETER = 300  # pixels: a wider object, such as the vignette of an empty field, is ignored in the estimate
MAX_PASS_COUNT = 2
MAX_DIAMETER_RATIO = 1.5  # between the measured and the expected diameter, without another pass
MIN_NUCLEUS_COUNT = 6  # fewer nuclei do not show a field's typical diameter


class Segmentation(NamedTuple):
    labels: np.ndarray  # at the network's resolution
    foreground: np.ndarray  # its logits
    diameters: np.ndarray  # the result of measure_diameters, in the pixels of the original image


def segment_nuclei(image: np.ndarray, diameter: float | None = None) -> np.ndarray:
    """Segment the nuclei in an image of a nuclear stain.

    Parameters
    ----------
    image : ndarray, shape (row_count, column_count)
        One raw plane, bright on dark, of any numeric dtype and intensity scale. Non-finite pixels count as the
        minimum.
    diameter : float, optional
        Typical nucleus diameter, in pixels. By default it is estimated from `image`. If `image` has six or more nuclei
        whose diameter differs from this by more than a factor of 1.5, their own is used.

    Returns
    -------
    labels : ndarray of int32, shape (row_count, column_count)
        0 is background, and 1 to n are the nuclei, including those on the image border.

    Raises
    ------
    MedmlError
        If `image` is not 2-D, or `diameter` is not positive and finite, or the nuclei are dark on a bright
        background.

    Examples
    --------
    >>> y, x = np.mgrid[-30:30, -50:50]
    >>> image = 100 * (np.hypot(y, abs(x) - 20) < 10)
    >>> int(segment_nuclei(image, diameter=20).max())
    2
    """
    if diameter is not None and not 0 < diameter < np.inf:
        raise MedmlError(f"diameter must be a positive number of pixels, got {diameter}.")
    plane, is_gap = fill_gaps(convert_to_plane(image))
    if min(plane.shape) < MIN_SIDE:
        return np.zeros(plane.shape, np.int32)
    validate_polarity(plane)
    diameter = diameter or estimate_diameter([plane])
    if diameter is None:
        return np.zeros(plane.shape, np.int32)
    labels, foreground, _ = _segment_adaptively(plane, diameter)
    is_upsampled = labels.size > plane.size
    if labels.shape != plane.shape:
        working_labels, labels = labels, np.zeros(plane.shape, np.int32)
        resample_labels(working_labels, foreground, labels)
    if is_gap is not None:
        labels[is_gap] = 0
    if is_upsampled or is_gap is not None:  # an object may have no pixel left
        renumber_labels(labels)
    return labels


def estimate_diameter(images: Iterable[np.ndarray]) -> float | None:
    """Estimate the typical nucleus diameter in a set of images.

    Parameters
    ----------
    images : iterable of 2-D ndarray
        Raw planes of a nuclear stain at one magnification, read one at a time. Their shapes may differ.

    Returns
    -------
    diameter : float or None
        The weighted median of the nuclei's equivalent diameters, in pixels. None if no image has a nucleus.

    Examples
    --------
    >>> y, x = np.mgrid[-30:30, -50:50]
    >>> round(estimate_diameter([100 * (np.hypot(y, abs(x) - 20) < 15)]))
    30
    """
    planes = (fill_gaps(convert_to_plane(image))[0] for image in images)
    windows = (select_window(plane) for plane in planes if min(plane.shape) >= MIN_SIDE)
    diameters = np.hstack([np.empty((2, 0)), *map(_estimate_diameters, windows)])
    return compute_weighted_median(*diameters) if diameters.size else None


def _estimate_diameters(plane: np.ndarray) -> np.ndarray:
    """Return the result of `measure_diameters` for a plane of unknown scale."""
    estimate = find_nuclear_scale(plane).diameter
    diameters = _segment_adaptively(plane, estimate).diameters
    if not diameters.size and estimate > 2 * DIAMETERS[0]:  # the pyramid has no level for the smallest nuclei
        diameters = _segment_adaptively(plane, DIAMETERS[0]).diameters
    return diameters[:, diameters[0] < MAX_DIAMETER]


def _segment_adaptively(plane: np.ndarray, diameter: float) -> Segmentation:
    """Segment `plane` for `diameter`, and again for its nuclei's own diameter if that is very different."""
    for _ in range(MAX_PASS_COUNT):
        result = _segment_plane(plane, diameter)
        if result.diameters.shape[1] < MIN_NUCLEUS_COUNT:
            break
        expected, diameter = diameter, compute_weighted_median(*result.diameters)
        if 1 / MAX_DIAMETER_RATIO < diameter / expected < MAX_DIAMETER_RATIO:
            break
    return result


def _segment_plane(plane: np.ndarray, diameter: float) -> Segmentation:
    min_factor = max(1 / MAX_UPSAMPLING, min(1, (plane.size / MAX_UPSAMPLED_SIZE) ** 0.5))
    factor = diameter / float(np.interp(diameter, DIAMETERS, WORKING_DIAMETERS))
    if 1 / MIN_UPSAMPLING < factor < 1:
        factor = 1
    factor = float(np.clip(factor, min_factor, min(plane.shape) / MIN_SIDE))
    maps = predict_maps(normalize_contrast(downsample_image(normalize_plane(plane), factor)))
    labels = find_instances(maps, diameter / factor)
    if maps.foreground.max() < CONFIDENT_LOGIT * LOGIT_SCALE and labels.any() and not has_blobs(plane, diameter):
        labels[:] = 0
    diameters = measure_diameters(labels, diameter / factor) * [[factor], [factor**2]]
    return Segmentation(labels, maps.foreground, diameters)
