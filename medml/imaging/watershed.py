"""Watershed by steepest ascent, and operations on its label image."""

import numpy as np
from numba import njit


def find_basins(elevation: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Label each pixel of `mask` by the peak that steepest ascent reaches. Also return each peak's elevation."""
    labels = np.negative(mask, dtype=np.int32)
    peaks = np.empty(elevation.size + 1, elevation.dtype)  # only written elements use memory
    peaks[0] = 0
    return labels, peaks[: _trace_steepest_ascent(elevation, labels, peaks) + 1].copy()


@njit(cache=True)
def _trace_steepest_ascent(elevation: np.ndarray, labels: np.ndarray, peaks: np.ndarray) -> int:
    """Replace every -1 in `labels`, in linear time. Return the number of peaks."""
    height, width = elevation.shape
    values, flat_labels = elevation.reshape(-1), labels.reshape(-1)
    peak_count = 0
    for row in range(height):
        for column in range(width):
            index = np.uint64(row * width + column)  # unsigned, so that numba omits its negative index check
            y, x, previous = row, column, -1
            while flat_labels[index] < 0:
                max_slope, next_y, next_x = np.float32(0), y, x
                for dy in range(-1, 2):
                    for dx in range(-1, 2):
                        v, u = min(max(y + dy, 0), height - 1), min(max(x + dx, 0), width - 1)
                        neighbor = np.uint64(v * width + u)
                        slope = (values[neighbor] - values[index]) * np.float32(0.7071 if dy and dx else 1.0)
                        if (slope > max_slope) & (flat_labels[neighbor] != 0):
                            max_slope, next_y, next_x = slope, v, u
                if max_slope == 0:
                    peak_count += 1
                    flat_labels[index], peaks[peak_count] = peak_count, values[index]
                else:  # each pixel on the path stores its predecessor as a negative label
                    flat_labels[index], previous = -2 - previous, y * width + x
                    y, x = next_y, next_x
                    index = np.uint64(y * width + x)
            while previous >= 0:
                predecessor = -2 - flat_labels[previous]
                flat_labels[previous] = flat_labels[index]
                previous = predecessor
    return peak_count


@njit(cache=True, error_model="numpy")
def resample_labels(labels: np.ndarray, logits: np.ndarray, out: np.ndarray) -> None:
    """Write `labels` into the zeroed `out`, with boundaries at the interpolated zero of `logits`.

    Between four pixels, the two highest labels are compared by their summed bilinear weights.
    """
    height, width = labels.shape
    y_scale, x_scale = out.shape[0] / height, out.shape[1] / width
    for row in range(-1, height):
        top, bottom = np.uint64(max(row, 0)), np.uint64(min(row + 1, height - 1))
        y_start, y_end = max(int((row + 0.5) * y_scale + 0.5), 0), min(int((row + 1.5) * y_scale + 0.5), out.shape[0])
        for column in range(-1, width):
            left, right = np.uint64(max(column, 0)), np.uint64(min(column + 1, width - 1))
            a, b, c, d = labels[top, left], labels[top, right], labels[bottom, left], labels[bottom, right]
            if a | b | c | d == 0:
                continue
            x_start = np.uint64(max(int((column + 0.5) * x_scale + 0.5), 0))
            x_end = np.uint64(min(int((column + 1.5) * x_scale + 0.5), out.shape[1]))
            if a == b == c == d:
                for y in range(np.uint64(y_start), np.uint64(y_end)):
                    for x in range(x_start, x_end):
                        out[y, x] = a
                continue
            first = max(max(a, b), max(c, d))
            second = max(max(a * (a != first), b * (b != first)), max(c * (c != first), d * (d != first)))
            for y in range(np.uint64(y_start), np.uint64(y_end)):
                dy = (y + 0.5) / y_scale - 0.5 - row
                for x in range(x_start, x_end):
                    dx = (x + 0.5) / x_scale - 0.5 - column
                    wa, wb, wc, wd = (1 - dy) * (1 - dx), (1 - dy) * dx, dy * (1 - dx), dy * dx
                    upper = wa * logits[top, left] + wb * logits[top, right]
                    if upper + wc * logits[bottom, left] + wd * logits[bottom, right] > 0:
                        first_sum = wa * (a == first) + wb * (b == first) + wc * (c == first) + wd * (d == first)
                        second_sum = wa * (a == second) + wb * (b == second) + wc * (c == second) + wd * (d == second)
                        out[y, x] = second if second and second_sum > first_sum else first


@njit(cache=True)
def replace_labels(labels: np.ndarray, new_labels: np.ndarray) -> None:
    """Set `labels` to `new_labels[labels]`, in place."""
    pixels = labels.reshape(-1)
    for index, label in enumerate(pixels):
        pixels[index] = new_labels[np.uint32(label)]


@njit(cache=True)
def count_pixels(labels: np.ndarray) -> np.ndarray:
    """Return the area of each label, with 0 for the background. np.bincount would copy `labels` to int64."""
    areas = np.zeros(labels.max() + 1, np.int64)
    for label in labels.reshape(-1):
        if label:
            areas[label] += 1
    return areas


def renumber_labels(labels: np.ndarray) -> None:
    """Make the positive labels 1 to n, in place and in the same order."""
    replace_labels(labels, np.cumsum(count_pixels(labels) > 0))
