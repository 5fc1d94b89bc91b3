"""Run-length encoding of a label image, grouped by object. Its size grows with perimeters, not areas."""

import numpy as np


class Runs:
    """Horizontal runs of pixels, sorted by id. Those of object i are at `starts[i]:starts[i + 1]`.

    `centroid` is complex, x + iy, as the context features rotate and scale points by multiplication.
    """

    def __init__(self, ids: np.ndarray, y: np.ndarray, x: np.ndarray, length: np.ndarray) -> None:
        self.y, self.x, self.length = y, x, length
        self.starts = find_group_bounds(ids)
        first = self.starts[:-1]
        self.ids = ids[first]
        self.object_index = np.arange(len(first)).repeat(np.diff(self.starts))
        self.area = np.add.reduceat(length, first)
        self.top, self.left = np.minimum.reduceat(y, first), np.minimum.reduceat(x, first)
        self.height = np.maximum.reduceat(y, first) + 1 - self.top
        self.width = np.maximum.reduceat(x + length, first) - self.left
        # Coordinates relative to the bounding box, so that rounding is independent of the object's position.
        self.box_y, self.box_x = y - self.top[self.object_index], x - self.left[self.object_index]
        self.mean_y = np.add.reduceat(self.box_y * length, first) / self.area
        self.mean_x = np.add.reduceat((self.box_x + (length - 1) / 2) * length, first) / self.area
        self.centroid = self.mean_x + self.left + 1j * (self.mean_y + self.top)

    def slice_objects(self, start: int, stop: int) -> Runs:
        """Return the objects with indices `start` to `stop` - 1."""
        rows = slice(self.starts[start], self.starts[stop])
        return Runs(self.ids[self.object_index[rows]], self.y[rows], self.x[rows], self.length[rows])

    def group_objects(self, groups: np.ndarray, members: np.ndarray) -> Runs:
        """Return new objects, where object `members[k]` is part of `groups[k]`. Groups may share members."""
        counts = self.starts[members + 1] - self.starts[members]
        rows = (self.starts[members] - np.cumsum(counts) + counts).repeat(counts) + np.arange(counts.sum())
        return Runs(groups.repeat(counts), self.y[rows], self.x[rows], self.length[rows])


def find_runs(labels: np.ndarray) -> Runs:
    """Encode a label image that has at least one object, by ascending id."""
    is_start = np.ones(labels.shape, np.bool_)
    np.not_equal(labels[:, 1:], labels[:, :-1], out=is_start[:, 1:])
    starts = np.flatnonzero(is_start)
    length = np.append(starts[1:], labels.size) - starts
    ids = labels.take(starts).astype(np.int64)
    selected = np.flatnonzero(ids)
    selected = selected[np.argsort(ids[selected], kind="stable")]
    y, x = np.divmod(starts[selected], labels.shape[1])
    return Runs(ids[selected], y, x, length[selected])


def find_group_bounds(keys: np.ndarray) -> np.ndarray:
    """Return the start index of each sequence of equal keys, followed by `len(keys)`."""
    return np.concatenate(([0], np.flatnonzero(keys[1:] != keys[:-1]) + 1, [len(keys)]))
