"""The objects of a label image as pixel lists, and a channel's values on them: the input of every family."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from medml.imaging.measure.atlas import PADDING, Atlas
from medml.imaging.measure.compilation import kernel, vector_kernel
from medml.imaging.measure.gaussian import ScaleSpace
from medml.imaging.measure.runs import Runs, find_group_bounds

Columns = dict[str, np.ndarray]

BATCH_PIXELS = 2_000_000  # approximate atlas size of a batch, which bounds memory
MAX_RATIO = 100  # and its inverse is the minimum, which keeps the ratio of an unstained region finite


class ObjectBatch:
    """Objects as lists of pixels, and as boxes of an atlas.

    Attributes
    ----------
    starts
        Per-pixel arrays hold object i at `starts[i]:starts[i + 1]`.
    pixel_indices
        Per run: the index of its first pixel in the per-pixel arrays.
    dy, dx
        Per pixel: offsets from the centroid.
    orientation
        The major axis as a complex number: twice its angle, with modulus 0 for a disk and nearly 1 for a line.
    """

    def __init__(self, runs: Runs, labels: np.ndarray) -> None:
        self.runs, self.labels = runs, labels
        self.count, self.area = len(runs.ids), runs.area
        self.radius = np.sqrt(self.area / np.pi)
        self.starts = np.concatenate(([0], np.cumsum(self.area)))
        self.atlas, self.pixel_indices = Atlas(runs), np.cumsum(runs.length) - runs.length
        self.dy, self.dx = np.empty((2, self.starts[-1]))
        _expand_runs(runs.length, runs.box_y - runs.mean_y[runs.object_index], 0, self.dy)
        _expand_runs(runs.length, runs.box_x - runs.mean_x[runs.object_index], 1, self.dx)
        self.moments = self.sum_moments(np.ones(self.starts[-1], np.float32)) / self.area
        self.orientation = self.moments[1] / (self.moments[0] + 1 / 6)

    @cached_property
    def mask(self) -> np.ndarray:
        """An atlas with 255 on the objects."""
        return self.make_atlas(np.full(self.starts[-1], 255, np.uint8))

    @cached_property
    def edges(self) -> Edges:
        return Edges(self)

    @cached_property
    def scale_space(self) -> ScaleSpace:
        return ScaleSpace(self.atlas, self.mask)

    def make_atlas(self, values: np.ndarray) -> np.ndarray:
        """Return an atlas with the per-pixel `values` on the objects, and zero elsewhere."""
        atlas = np.zeros(self.atlas.size, values.dtype)
        _copy_runs(values, self.pixel_indices, atlas, self.atlas.run_indices, self.runs.length)
        return atlas

    def average_pixels(self, values: np.ndarray) -> np.ndarray:
        """Return each object's mean of a per-pixel float32 array."""
        sums = np.empty(self.count)
        _sum_segments(self.starts, values, sums)
        return sums / self.area

    @cached_property
    def depth(self) -> np.ndarray:
        """Each pixel's distance to the outside of its object."""
        atlas, runs = self.atlas, self.runs
        distances = self.make_atlas(np.full(self.starts[-1], np.inf, np.float32))
        _propagate_distances(atlas.run_indices, runs.length, atlas.strides[runs.object_index], distances)
        return gather_runs(distances, atlas.run_indices, runs.length)

    def sum_moments(self, weights: np.ndarray) -> np.ndarray:
        """Return each object's weighted sums of z z̄, z², z³ and z² z̄, where z = dx + i dy."""
        moments = np.empty((4, self.count), np.complex128)
        _sum_moments(self.starts, self.dy, self.dx, weights, moments)
        return moments


class Edges:
    """The pixels that have a 4-neighbor outside their object. Those of object i are at `starts[i]:starts[i + 1]`.

    Attributes
    ----------
    mask
        An atlas with 1 on them.
    atlas_indices, y, x, dy, dx
        Per edge pixel: its index in the atlas, its position in the image, and its offset from the centroid.
    """

    def __init__(self, objects: ObjectBatch) -> None:
        atlas, runs = objects.atlas, objects.runs
        self.mask, self.starts = np.zeros(atlas.size, np.uint8), np.zeros(objects.count + 1, np.int64)
        indices, y, x = np.empty((3, objects.starts[-1]), np.int64)
        run_table = np.array([atlas.run_indices, runs.length, runs.box_y, runs.box_x])
        _find_edges(runs.starts, run_table, atlas.strides, objects.mask, self.mask, self.starts, indices, y, x)
        self.counts = counts = np.diff(self.starts)
        self.atlas_indices, y, x = indices[: self.starts[-1]], y[: self.starts[-1]], x[: self.starts[-1]]
        self.y, self.x = y + runs.top.repeat(counts), x + runs.left.repeat(counts)
        self.dy, self.dx = y - runs.mean_y.repeat(counts), x - runs.mean_x.repeat(counts)

    def average_values(self, values: np.ndarray) -> np.ndarray:
        """Return each object's mean of an array that has one value per edge pixel."""
        return np.add.reduceat(values, self.starts[:-1], dtype=np.float64) / self.counts


class Channel:
    """One float32 channel, and its values on the pixels of a batch of objects."""

    def __init__(self, objects: ObjectBatch, image: np.ndarray) -> None:
        self.objects, self.image = objects, image
        self.values = gather_runs(image, objects.runs.y * image.shape[1] + objects.runs.x, objects.runs.length)
        self.mean = objects.average_pixels(self.values)
        self.minimum = np.minimum.reduceat(self.values, objects.starts[:-1]).astype(np.float64)
        self.maximum = np.maximum.reduceat(self.values, objects.starts[:-1]).astype(np.float64)
        # The denominator of ratios, as the mean of a background-subtracted channel can be zero or negative.
        self.abs_mean = objects.average_pixels(np.abs(self.values))
        self.normalizer = (1 / np.where(self.abs_mean > 1e-12, self.abs_mean, np.inf)).astype(np.float32)

    @cached_property
    def gray_levels(self) -> np.ndarray:
        """The values in 256 equal bins between each object's minimum and maximum, independent of bit depth."""
        gray_levels = np.empty(len(self.values), np.uint8)
        _bin_values(self.objects.starts, self.values, self.minimum, self.maximum, gray_levels)
        return gray_levels


def iter_batches(runs: Runs, labels: np.ndarray) -> Iterator[ObjectBatch]:
    """Yield all objects by ascending id. An object's cost is its padded box plus a constant for its features."""
    cost = np.cumsum((runs.height + PADDING) * (runs.width + PADDING) + 2000)
    for start, stop in pairwise(find_group_bounds(cost // BATCH_PIXELS)):
        yield ObjectBatch(runs if stop - start == len(cost) else runs.slice_objects(start, stop), labels)


def divide_or_zero(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Return the quotient, and 0 where `denominator` is 0."""
    return numerator / np.where(denominator == 0, np.inf, denominator)


def compute_bounded_ratio(numerator: np.ndarray, denominator: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Return the quotient after raising both terms to at least `scale` / MAX_RATIO, and 1 where `scale` is 0."""
    lower_bound = scale / MAX_RATIO
    return divide_or_zero(np.maximum(numerator, lower_bound), np.maximum(denominator, lower_bound)) + (lower_bound == 0)


def gather_runs(source: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the concatenated runs of `source` that begin at the flat indices `starts`."""
    values = np.empty(lengths.sum(), source.dtype)
    _copy_runs(source.ravel(), starts, values, np.cumsum(lengths) - lengths, lengths)
    return values


@kernel
def _expand_runs(length: np.ndarray, first_value: np.ndarray, increment: int, out: np.ndarray) -> None:
    """Write an arithmetic sequence for each run into the per-pixel array `out`."""
    start = np.uint64(0)
    for run in range(len(length)):
        value, stop = first_value[run], start + np.uint64(length[run])
        for p in range(start, stop):
            out[p] = value
            value += increment
        start = stop


@kernel
def _copy_runs(
    source: np.ndarray, source_starts: np.ndarray, target: np.ndarray, target_starts: np.ndarray, lengths: np.ndarray
) -> None:
    for run in range(len(lengths)):
        source_start, target_start = np.uint64(source_starts[run]), np.uint64(target_starts[run])
        for p in range(np.uint64(lengths[run])):
            target[target_start + p] = source[source_start + p]


@kernel
def _find_edges(
    run_starts: np.ndarray,
    run_table: np.ndarray,
    strides: np.ndarray,
    mask: np.ndarray,
    edge_mask: np.ndarray,
    starts: np.ndarray,
    indices: np.ndarray,
    y: np.ndarray,
    x: np.ndarray,
) -> None:
    count = np.uint64(0)
    for i in range(len(strides)):
        right, down = np.uint64(1), np.uint64(strides[i])
        for run in range(run_starts[i], run_starts[i + 1]):
            start, length, run_y, run_x = run_table[0, run], run_table[1, run], run_table[2, run], run_table[3, run]
            for k in range(length):
                p = np.uint64(start + k)
                if not mask[p - right] & mask[p + right] & mask[p - down] & mask[p + down]:
                    edge_mask[p], indices[count], y[count], x[count] = 1, p, run_y, run_x + k
                    count += np.uint64(1)
        starts[i + 1] = count


@vector_kernel
def _propagate_distances(starts: np.ndarray, lengths: np.ndarray, strides: np.ndarray, atlas: np.ndarray) -> None:
    """Run Borgefors's (1986) 5 x 5 chamfer transform, with OpenCV's weights: a forward and a backward raster scan."""
    for sign in (1, -1):
        for k in range(len(starts)):
            run = k if sign > 0 else len(starts) - 1 - k
            p, row, distance = starts[run] + (sign < 0) * (lengths[run] - 1), sign * strides[run], np.float32(0)
            for _ in range(lengths[run]):
                near, far = p - row, p - 2 * row
                diagonal = min(atlas[np.uint64(near - 1)], atlas[np.uint64(near + 1)])
                knight = min(atlas[np.uint64(near - 2)], atlas[np.uint64(near + 2)])
                knight = min(knight, atlas[np.uint64(far - 1)], atlas[np.uint64(far + 1)])
                oblique = min(atlas[np.uint64(p)], diagonal + np.float32(1.4), knight + np.float32(2.1969))
                distance = min(oblique, min(distance, atlas[np.uint64(near)]) + np.float32(1))
                atlas[np.uint64(p)] = distance
                p += sign


@vector_kernel
def _sum_segments(starts: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(sums)):
        total = 0.0
        for p in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            total += values[p]
        sums[i] = total


@vector_kernel
def _sum_moments(starts: np.ndarray, dy: np.ndarray, dx: np.ndarray, weights: np.ndarray, moments: np.ndarray) -> None:
    for i in range(len(starts) - 1):
        xx = xy = yy = xxx = xxy = xyy = yyy = 0.0
        for p in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            y, x = dy[p], dx[p]
            wy, wx = weights[p] * y, weights[p] * x
            xx += wx * x
            xy += wx * y
            yy += wy * y
            xxx += wx * x * x
            xxy += wx * x * y
            xyy += wy * y * x
            yyy += wy * y * y
        moments[0, i] = complex(xx + yy, 0.0)
        moments[1, i] = complex(xx - yy, 2 * xy)
        moments[2, i] = complex(xxx - 3 * xyy, 3 * xxy - yyy)
        moments[3, i] = complex(xxx + xyy, xxy + yyy)


@kernel
def _bin_values(starts: np.ndarray, values: np.ndarray, low: np.ndarray, high: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(low)):
        minimum, span = low[i], high[i] - low[i] if high[i] > low[i] else 1.0
        for p in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            level = np.int32((values[p] - minimum) * 256 / span)
            out[p] = level if level < 255 else 255
