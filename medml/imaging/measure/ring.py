"""The ring of cytoplasm around each nucleus, and the correlation of a channel with the nuclear channel."""

import numpy as np

from medml.imaging.measure.compilation import kernel, vector_kernel
from medml.imaging.measure.objects import (
    Channel,
    Columns,
    ObjectBatch,
    compute_bounded_ratio,
    divide_or_zero,
    gather_runs,
)

RING_WIDTH = 0.4  # of the nucleus's equivalent radius
MIN_RING_WIDTH = 2  # pixels


class Rings:
    """The background pixels near each object. The rings of neighbors may overlap.

    Attributes
    ----------
    starts
        The result of `gather_values` holds ring i at `starts[i]:starts[i + 1]`.
    overlap_indices, overlap_ids, overlap_lengths
        For each run of another object within a ring's width: the ring's index, that object's id and the run's length.
    """

    def __init__(self, objects: ObjectBatch) -> None:
        widths = np.maximum(RING_WIDTH * objects.radius, MIN_RING_WIDTH)
        margins, runs = widths.astype(np.int64), objects.runs
        top, left = np.maximum(runs.top - margins, 0), np.maximum(runs.left - margins, 0)
        bottom = np.minimum(runs.top + runs.height + margins, objects.labels.shape[0])
        right = np.minimum(runs.left + runs.width + margins, objects.labels.shape[1])
        box_areas = (bottom - top) * (right - left + 1)
        boxes, run_table = np.array([top, bottom, left, right]), np.array([runs.y, runs.x, runs.length])
        deltas, out = np.zeros(box_areas.max(), np.int32), np.empty((box_areas.sum() + 1, 4), np.int64)
        count = _dilate_runs(runs.starts, run_table, runs.ids, boxes, widths, objects.labels, deltas, out)
        indices, ids, image_indices, lengths = out[:count].T
        is_ring, overlaps = ids == 0, np.flatnonzero(ids)
        self._image_indices, self._lengths = image_indices[is_ring], lengths[is_ring]
        self.area = np.bincount(indices[is_ring], self._lengths, objects.count).astype(np.int64)
        self.starts = np.concatenate(([0], np.cumsum(self.area)))
        self.overlap_indices, self.overlap_ids = indices[overlaps], ids[overlaps]
        self.overlap_lengths = lengths[overlaps]

    def gather_values(self, channel: Channel) -> np.ndarray:
        return gather_runs(channel.image, self._image_indices, self._lengths)


def measure_ring(rings: Rings, channel: Channel, nuclear: Channel) -> Columns:
    """Measure the ring family and, unless `channel` is `nuclear`, `correlation` over nucleus plus ring."""
    values = rings.gather_values(channel)
    nuclear_values = values if channel is nuclear else rings.gather_values(nuclear)
    ring_sums = np.empty((5, len(rings.area)))
    _sum_products(rings.starts, values, channel.mean, nuclear_values, nuclear.mean, ring_sums)
    offset, mean_square = divide_or_zero(ring_sums[0], rings.area), divide_or_zero(ring_sums[2], rings.area)
    mean, sd = channel.mean + offset, np.sqrt(np.maximum(mean_square - offset**2, 0))
    scale = channel.abs_mean + np.abs(mean)
    columns = {
        "ring_mean": mean,
        "ring_sd": sd,
        "ring_contrast": divide_or_zero(-offset, scale),
        "ring_variation": divide_or_zero(sd, scale + sd),
    }
    if channel is not nuclear:
        area, nucleus_sums = channel.objects.area, _sum_inside(channel, nuclear)
        columns["ring_log_ratio"] = np.log2(compute_bounded_ratio(channel.mean, mean, np.maximum(scale, sd)))
        columns["correlation_inside"] = _compute_pearson_r(area, nucleus_sums)
        columns["correlation"] = _compute_pearson_r(area + rings.area, nucleus_sums + ring_sums)
    return columns


def measure_correlation(first: Channel, second: Channel) -> np.ndarray:
    """Return Pearson's r of two channels over the pixels of each object."""
    return _compute_pearson_r(first.objects.area, _sum_inside(first, second))


def _sum_inside(first: Channel, second: Channel) -> np.ndarray:
    sums = np.empty((5, len(first.mean)))
    _sum_products(first.objects.starts, first.values, first.mean, second.values, second.mean, sums)
    return sums


def _compute_pearson_r(count: np.ndarray, sums: np.ndarray) -> np.ndarray:
    a, b, aa, bb, ab = sums / count
    return divide_or_zero(ab - a * b, np.sqrt(np.maximum((aa - a * a) * (bb - b * b), 0)))


@vector_kernel
def _sum_products(
    starts: np.ndarray,
    first: np.ndarray,
    first_mean: np.ndarray,
    second: np.ndarray,
    second_mean: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Sum a, b, a², b² and ab per object, where each channel is centered on its mean over the nucleus."""
    for i in range(len(first_mean)):
        sum_a = sum_b = aa = bb = ab = 0.0
        for p in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            a, b = first[p] - first_mean[i], second[p] - second_mean[i]
            sum_a += a
            sum_b += b
            aa += a * a
            bb += b * b
            ab += a * b
        sums[0, i], sums[1, i], sums[2, i], sums[3, i], sums[4, i] = sum_a, sum_b, aa, bb, ab


@kernel
def _dilate_runs(
    run_starts: np.ndarray,
    run_table: np.ndarray,
    ids: np.ndarray,
    boxes: np.ndarray,
    widths: np.ndarray,
    labels: np.ndarray,
    deltas: np.ndarray,
    out: np.ndarray,
) -> int:
    """Dilate by a disk, with a difference array of the runs' coverage, and encode the labels that this adds.

    Write a row of `out` per run: object index, label, flat image index and length. Return the row count.
    """
    run_y, run_x, length = run_table[0], run_table[1], run_table[2]
    count = 0
    for i in range(len(widths)):
        top, bottom, left, right = boxes[0, i], boxes[1, i], boxes[2, i], boxes[3, i]
        margin, width, own_label = int(widths[i]), right - left, ids[i]
        for dy in range(-margin, margin + 1):
            dx = int(np.sqrt(widths[i] * widths[i] - dy * dy))
            for run in range(np.uint64(run_starts[i]), np.uint64(run_starts[i + 1])):
                if top <= run_y[run] + dy < bottom:
                    row_start, x = (run_y[run] + dy - top) * (width + 1), run_x[run] - left
                    deltas[np.uint64(row_start + max(x - dx, 0))] += 1
                    deltas[np.uint64(row_start + min(x + length[run] + dx, width))] -= 1
        for y in range(top, bottom):
            row_deltas, row_labels = deltas[(y - top) * (width + 1) :], labels[y, left:]
            coverage, previous, start = 0, own_label, 0
            for x in range(width + 1):  # coverage is 0 in the last column
                coverage += row_deltas[x]
                label = row_labels[x] if coverage else own_label
                if label != previous:
                    out[count, 0], out[count, 1] = i, previous
                    out[count, 2], out[count, 3] = y * labels.shape[1] + left + start, x - start
                    count += previous != own_label
                    previous, start = label, x
        for p in range((bottom - top) * (width + 1)):
            deltas[p] = 0
    return count
