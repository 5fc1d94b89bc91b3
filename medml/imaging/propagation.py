"""Voronoi regions of seeds in a metric that follows the image (Jones, Carpenter and Golland 2005)."""

import numpy as np
from numba import njit

_BUCKET_COUNT = 4096  # a power of 2 above the cost of any step
_STEP_COST = 12  # of a step between 4-neighbors of equal intensity; 17 / 12 approximates the diagonal's √2
_DIAGONAL_COST = 17
_MAX_INTENSITY_COST = _BUCKET_COUNT - 1 - _DIAGONAL_COST


def propagate_labels(
    seeds: np.ndarray, image: np.ndarray, thresholds: np.ndarray, ascent_cost: float, descent_cost: float
) -> np.ndarray:
    """Give each pixel the label of the seed from which the cheapest 8-connected path reaches it.

    Parameters
    ----------
    seeds : ndarray of int, shape (row_count, column_count)
        Label image; 0 is unassigned.
    image : ndarray of float32, shape (row_count, column_count)
    thresholds : ndarray, shape (seeds.max() + 1,)
        A label enters only pixels of `image` above its threshold.
    ascent_cost, descent_cost : float
        The cost of a rise and of a fall of `image` by 1, in pixels of path length.

    Returns
    -------
    labels : ndarray of int32, shape (row_count, column_count)
        0 where no seed reaches.
    """
    labels = np.pad(seeds.astype(np.int32, copy=False), 1)
    values = np.pad(image.astype(np.float32, copy=False), 1, constant_values=-np.inf)  # no label enters the frame
    costs = float(_STEP_COST * ascent_cost), float(_STEP_COST * descent_cost)
    _expand_regions(labels.ravel(), values.ravel(), labels.shape[1], thresholds.astype(np.float32), *costs)
    return labels[1:-1, 1:-1].copy()


@njit(cache=True, error_model="numpy")
def _expand_regions(
    labels: np.ndarray, values: np.ndarray, stride: int, thresholds: np.ndarray, ascent: float, descent: float
) -> None:
    """Dijkstra's algorithm with Dial's circular buckets. Each is a doubly linked list whose head follows the pixels."""
    size = len(labels)
    distances = np.full(size, 2**31 - 1, np.int32)
    following = np.arange(size + _BUCKET_COUNT, dtype=np.uint32)  # a node that is in no list links to itself
    preceding = following.copy()
    offsets = (-1, 1, -stride, stride, -stride - 1, -stride + 1, stride - 1, stride + 1)
    queued_count = 0
    for index in range(size):
        if labels[index]:
            distances[index] = 0
            if not (labels[index - 1] and labels[index + 1] and labels[index - stride] and labels[index + stride]):
                following[index], preceding[index] = following[size], size
                preceding[following[index]] = following[size] = index
                queued_count += 1
    distance = 0
    while queued_count:
        head = np.uint32(size + distance % _BUCKET_COUNT)
        pixel = following[head]
        while pixel != head:
            label, value = labels[pixel], values[pixel]
            threshold = thresholds[label]
            for direction in range(8):
                neighbor = np.uint32(pixel + offsets[direction])
                total = distance + (_STEP_COST if direction < 4 else _DIAGONAL_COST)
                if total >= distances[neighbor] or not values[neighbor] > threshold:
                    continue
                rise = values[neighbor] - value
                total += int(min(max(ascent * rise, -descent * rise), _MAX_INTENSITY_COST))
                if total < distances[neighbor]:
                    queued_count += labels[neighbor] == 0
                    distances[neighbor], labels[neighbor] = total, label
                    before, after = preceding[neighbor], following[neighbor]
                    following[before], preceding[after] = after, before
                    bucket = np.uint32(size + total % _BUCKET_COUNT)
                    after = following[bucket]
                    following[neighbor], preceding[neighbor] = after, bucket
                    preceding[after] = following[bucket] = neighbor
            queued_count -= 1
            pixel = following[pixel]
        following[head] = preceding[head] = head
        distance += 1
