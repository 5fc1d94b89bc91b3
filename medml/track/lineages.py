"""Conversions between the two forms of a lineage forest: each nucleus's predecessor, and tracks with parents."""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

_MAX_JOIN_DISTANCE = 1.5  # nuclear diameters


def find_roots(predecessors: np.ndarray) -> np.ndarray:
    """Return the first index of each chain of `predecessors`, in which -1 marks a first."""
    roots = np.where(predecessors < 0, np.arange(len(predecessors)), predecessors)
    while not np.array_equal(parents := roots[roots], roots):
        roots = parents
    return roots


def number_tracks(predecessors: np.ndarray) -> pd.DataFrame:
    """Return the `track` and `parent` of nuclei in temporal order. Two nuclei with one predecessor are daughters."""
    is_daughter = (predecessors >= 0) & (np.bincount(predecessors + 1)[predecessors + 1] > 1)
    is_first = is_daughter | (predecessors < 0)
    firsts = find_roots(np.where(is_first, -1, predecessors))
    tracks = np.cumsum(is_first)[firsts]
    parents = pd.arrays.IntegerArray(tracks[predecessors[firsts]], ~is_daughter[firsts])
    return pd.DataFrame({"track": tracks, "parent": parents})


def find_previous_rows(points: pd.DataFrame) -> np.ndarray:
    """Return the row that precedes each of one movie's `points`, which are sorted by frame, in its lineage, or -1."""
    tracks = pd.Series(np.arange(len(points))).groupby(points["track"].to_numpy())
    mothers = points["parent"].map(tracks.last()).astype(float).to_numpy()
    return tracks.shift().fillna(pd.Series(mothers)).fillna(-1).to_numpy(int)


def group_lineages(points: pd.DataFrame) -> np.ndarray:
    """Group the nuclei of one movie that may be one cell or its relatives, for cross-validation.

    A track without a parent may continue a broken track or be a missed daughter. So it joins the nearest nucleus of the
    previous frame, or the nearest earlier end of a track, if one is within 1.5 nuclear diameters.

    Parameters
    ----------
    points : DataFrame
        `frame`, `x`, `y` and `area`, and the columns from `link_nuclei`, sorted by frame.

    Returns
    -------
    groups : ndarray of int, shape (len(points),)
        The row of each group's first nucleus.

    Examples
    --------
    >>> points = pd.DataFrame({"frame": [0, 0, 9], "x": [20, 80, 22], "track": [1, 2, 3], "parent": np.nan})
    >>> group_lineages(points.assign(y=50, area=300, drift_x=0, drift_y=0)).tolist()
    [0, 1, 0]
    """
    predecessors, frames = find_previous_rows(points), points["frame"].to_numpy(int)
    positions = points[["x", "y"]].to_numpy(float) - points[["drift_x", "drift_y"]].to_numpy(float)
    max_distance = _MAX_JOIN_DISTANCE * 2 * np.sqrt(points["area"].median() / np.pi)
    starts, ends = np.flatnonzero(predecessors < 0), np.setdiff1d(np.arange(len(points)), predecessors)
    for previous_frame, frame in pairwise(np.unique(frames)):
        first, stop = np.searchsorted(frames, [previous_frame, frame])
        if len(rows := starts[frames[starts] == frame]):
            earlier = np.r_[ends[ends < first], first:stop]
            distances, nearest = KDTree(positions[earlier]).query(positions[rows])
            predecessors[rows] = np.where(distances <= max_distance, earlier[nearest], -1)
    return find_roots(predecessors)
