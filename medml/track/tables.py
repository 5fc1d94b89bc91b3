"""The tables of one movie's tracks and divisions."""

from enum import StrEnum

import numpy as np
import pandas as pd

from medml.track.lineages import find_previous_rows, find_roots


class Fate(StrEnum):
    """How a track ends."""

    DIVIDED = "divided"
    PRESENT = "present"  # in the movie's last frame
    LEFT = "left"  # at the edge of the field
    LOST = "lost"


def summarize_tracks(points: pd.DataFrame) -> pd.DataFrame:
    """Return a row per track of one movie.

    Parameters
    ----------
    points : DataFrame
        `frame`, `time`, `x`, `y` and `border`, and the columns from `link_nuclei`, sorted by frame.

    Returns
    -------
    tracks : DataFrame
        `track`, `parent`, `lineage` (the first ancestor's track), `first_frame`, `last_frame`, `points`, `fate`;
        `duration`, from the first point to the last or to the daughters' first; and `speed`, the mean over the steps
        between consecutive frames, without the drift, in the units of `x` and `time`.

    Examples
    --------
    >>> points = pd.DataFrame({"frame": [0, 1], "time": [0, 10], "x": [0, 3], "y": [0, 4], "track": 1})
    >>> summarize_tracks(points.assign(parent=np.nan, border=False, drift_x=0, drift_y=0))["speed"].tolist()
    [0.5]
    """
    previous = find_previous_rows(points)
    points = points.reset_index(drop=True).assign(lineage=points["track"].to_numpy()[find_roots(previous)])
    positions = {"x": points["x"] - points["drift_x"], "y": points["y"] - points["drift_y"]}
    steps = points[["frame", "time"]].assign(**positions).groupby(points["track"]).diff()
    # A path is shorter over a gap, and the centroid of a nucleus that the edge cuts is displaced.
    is_measured = (steps["frame"] == steps["frame"].min()) & ~points["border"] & ~points["border"].to_numpy()[previous]
    points["speed"] = (np.hypot(steps["x"], steps["y"]) / steps["time"]).where(is_measured)
    grouped = points.groupby("track")
    tracks = grouped.agg(
        parent=("parent", "first"),
        lineage=("lineage", "first"),
        first_frame=("frame", "first"),
        last_frame=("frame", "last"),
        points=("frame", "size"),
        speed=("speed", "mean"),
    )
    division_times = points.groupby("parent")["time"].min().reindex(tracks.index)
    tracks["duration"] = division_times.fillna(grouped["time"].last()) - grouped["time"].first()
    conditions = [division_times.notna(), tracks["last_frame"] == points["frame"].max(), grouped["border"].last()]
    tracks["fate"] = np.select(conditions, [Fate.DIVIDED, Fate.PRESENT, Fate.LEFT], Fate.LOST)
    return tracks.reset_index()


def list_divisions(points: pd.DataFrame) -> pd.DataFrame:
    """Return a row per division of one movie.

    Parameters
    ----------
    points : DataFrame
        `frame`, `time`, `x`, `y`, `track` and `parent`, sorted by frame.

    Returns
    -------
    divisions : DataFrame
        `parent`, `daughter_1` and `daughter_2` (tracks); the daughters' first `frame` and `time`; their mean `x`, `y`.

    Examples
    --------
    >>> points = pd.DataFrame({"frame": [0, 1, 1], "track": [1, 2, 3], "parent": [np.nan, 1, 1], "x": [5, 0, 10]})
    >>> list_divisions(points.assign(y=0, time=points["frame"]))[["daughter_1", "daughter_2"]].to_numpy().tolist()
    [[2, 3]]
    """
    daughters = points.drop_duplicates("track").groupby("parent", sort=False)
    names = {"daughter_1": ("track", "min"), "daughter_2": ("track", "max"), "frame": ("frame", "min")}
    return daughters.agg(**names, time=("time", "min"), x=("x", "mean"), y=("y", "mean")).reset_index()


def split_at_gaps(points: pd.DataFrame) -> pd.DataFrame:
    """Renumber tracks as the Cell Tracking Challenge requires: after a gap, a track continues as its own child.

    Parameters
    ----------
    points : DataFrame
        `frame`, `track` and `parent` of one movie, sorted by frame.

    Returns
    -------
    labels : DataFrame
        `label` and `parent` (0 for none), with the index of `points`. A track's first part keeps its number.

    Examples
    --------
    >>> split_at_gaps(pd.DataFrame({"frame": [0, 1, 3], "track": 1, "parent": np.nan})).to_numpy().tolist()
    [[1, 0], [1, 0], [2, 1]]
    """
    previous, frames, tracks = find_previous_rows(points), points["frame"].to_numpy(int), points["track"].to_numpy(int)
    is_same_track = (previous >= 0) & (tracks == tracks[previous])
    is_resumed = is_same_track & (frames > frames[previous] + 1)
    firsts = find_roots(np.where(is_same_track & ~is_resumed, previous, -1))
    labels = np.where(is_resumed, tracks.max(initial=0) + np.cumsum(is_resumed), tracks)[firsts]
    return pd.DataFrame({"label": labels, "parent": np.r_[labels, 0][previous[firsts]]}, points.index)
