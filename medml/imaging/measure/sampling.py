"""Sampling of an image at subpixel positions."""

import numpy as np

from medml.imaging.measure.compilation import vector_kernel

OUTSIDE = -1  # the label of a point outside the image
RAY_COUNT = 32
RAY_RADII = np.concatenate([np.arange(0.125, 2, 0.25), np.arange(2.25, 6, 0.5)])  # in nucleus radii
DIRECTIONS = np.exp(2j * np.pi * np.arange(RAY_COUNT) / RAY_COUNT)
RAY_PATTERN = np.outer(RAY_RADII, DIRECTIONS)
_BLOCK_LENGTH = 512  # points whose coordinates stay in the L1 cache


def sample_pattern(
    image: np.ndarray, labels: np.ndarray, origins: np.ndarray, scales: np.ndarray, pattern: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Sample at the points `origins[i] + scales[i] * pattern`: complex numbers x + iy, so that a scale can also rotate.

    Return bilinear samples of the float32 `image`, with edge padding, and the label of the nearest pixel or OUTSIDE.
    Both have shape `(len(origins), *pattern.shape)`.
    """
    shape = len(origins), *pattern.shape
    values, point_labels = np.empty(shape, np.float32), np.empty(shape, np.int32)
    block_length = max(_BLOCK_LENGTH, pattern.size)
    buffers = (
        np.empty((2, block_length)),
        np.empty((2, block_length), np.int64),
        np.empty((2, block_length), np.float32),
    )
    _sample_points(
        image, labels, origins, scales + 0j, pattern.ravel() + 0j, *buffers, values.ravel(), point_labels.ravel()
    )
    return values, point_labels


def sample_squares(
    image: np.ndarray, origins: np.ndarray, scales: np.ndarray, gains: np.ndarray, axis: np.ndarray, out: np.ndarray
) -> None:
    """Write bilinear samples of a square grid around each origin, times its gain, into `out[row, column, i]`.

    The point is `origins[i] + scales[i] * (axis[column] + 1j * axis[row])`, where `axis` ascends.
    """
    offsets = scales[:, None] * axis
    y = (origins.imag[:, None] + offsets).clip(0, image.shape[0] - 1)
    x = (origins.real[:, None] + offsets).clip(0, image.shape[1] - 1)
    left, blend = x.astype(np.uint32), np.zeros(image.shape[1] + 1, np.float32)
    _interpolate_separable(image, y, left, (x - left).astype(np.float32), gains, blend, out)


@vector_kernel
def _interpolate_separable(
    image: np.ndarray,
    y: np.ndarray,
    left: np.ndarray,
    fractions: np.ndarray,
    gains: np.ndarray,
    blend: np.ndarray,
    out: np.ndarray,
) -> None:
    """Interpolate between two rows of the image into `blend`, which the compiler can vectorize, then along `blend`."""
    for row in range(y.shape[1]):
        for i in range(len(y)):
            top, bottom = image[np.uint32(y[i, row])], image[np.uint32(np.ceil(y[i, row]))]
            fraction, gain = np.float32(y[i, row] - np.floor(y[i, row])), gains[i]
            first = np.int64(left[i, 0])
            length = left[i, -1] + 2 - first
            for x in range(np.uint64(first), np.uint64(min(first + length + -length % 8, len(top)))):
                blend[x] = (top[x] + (bottom[x] - top[x]) * fraction) * gain
            for k in range(y.shape[1]):
                west, east = blend[left[i, k]], blend[left[i, k] + np.uint64(1)]
                out[row, k, i] = west + (east - west) * fractions[i, k]


@vector_kernel
def _sample_points(
    image: np.ndarray,
    labels: np.ndarray,
    origins: np.ndarray,
    scales: np.ndarray,
    pattern: np.ndarray,
    points: np.ndarray,
    indices: np.ndarray,
    fractions: np.ndarray,
    values: np.ndarray,
    point_labels: np.ndarray,
) -> None:
    """The coordinates of a block of points have a loop of their own, which the compiler can vectorize."""
    (height, width), pixels, pixel_labels = image.shape, image.reshape(-1), labels.reshape(-1)
    xs, ys, x_fractions, y_fractions = points[0], points[1], fractions[0], fractions[1]
    nearest, corners, origin_count = indices[0], indices[1], points.shape[1] // len(pattern)
    for first in range(0, len(origins), origin_count):
        count = 0
        for i in range(first, min(first + origin_count, len(origins))):
            origin, scale = origins[i], scales[i]
            for k in range(len(pattern)):
                point = origin + scale * pattern[k]
                xs[np.uint64(count + k)], ys[np.uint64(count + k)] = point.real, point.imag
            count += len(pattern)
        for p in range(count):
            y, x = min(max(ys[p], 0.0), height - 1.0), min(max(xs[p], 0.0), width - 1.0)
            is_inside = (abs(ys[p] - y) < 0.5) & (abs(xs[p] - x) < 0.5)
            nearest[p] = np.int32(np.rint(y)) * width + np.int32(np.rint(x)) if is_inside else -1
            corners[p] = np.int32(y) * width + np.int32(x)
            x_fractions[p], y_fractions[p] = x - np.floor(x), y - np.floor(y)
        out, out_labels = values[first * len(pattern) :], point_labels[first * len(pattern) :]
        for p in range(count):
            top, right = np.uint64(corners[p]), np.uint64(x_fractions[p] > 0)
            bottom = top + np.uint64(width * (y_fractions[p] > 0))
            upper = pixels[top] + (pixels[top + right] - pixels[top]) * x_fractions[p]
            lower = pixels[bottom] + (pixels[bottom + right] - pixels[bottom]) * x_fractions[p]
            out[p] = upper + (lower - upper) * y_fractions[p]
        for p in range(count):
            out_labels[p] = pixel_labels[np.uint64(nearest[p])] if nearest[p] >= 0 else OUTSIDE
