"""Runs of one state along tracks, and their durations under censoring."""

import numpy as np
import pandas as pd

from medml.track.lineages import find_previous_rows, find_roots


def find_phases(points: pd.DataFrame, states: pd.Series) -> pd.DataFrame:
    """List the runs of one state in the tracks of one movie.

    A phase lasts from its first frame to the first frame of the next state. If a daughter continues her mother's state,
    the mother's phase includes that time, and the daughter's own row has no observed start.

    Parameters
    ----------
    points : DataFrame
        `frame`, `time`, `track` and `parent`, sorted by frame.
    states : Series, shape (len(points),)
        A class or flag per nucleus. A missing value interrupts the observation, as the end of a track does.

    Returns
    -------
    phases : DataFrame
        `track`; `state`; `first_frame` and `last_frame` in that track; `duration`, in the unit of `time`;
        `has_start` and `has_end`, whether each was observed; `is_censored` if either was not, so that `duration` is a
        lower bound; `has_division`; and `next_row`, the row of `points` at which the next state begins, or -1.

    Examples
    --------
    >>> points = pd.DataFrame({"frame": range(5), "time": range(0, 50, 10), "track": 1, "parent": np.nan})
    >>> find_phases(points, pd.Series(list("abbaa")))[["duration", "is_censored"]].to_numpy().tolist()
    [[10, True], [20, False], [10, True]]
    """
    previous, codes = find_previous_rows(points), pd.factorize(states)[0]
    previous = np.where((codes >= 0) & (codes[previous] >= 0), previous, -1)
    frames, times, tracks = (points[name].to_numpy() for name in ("frame", "time", "track"))
    rows = np.flatnonzero(previous >= 0)
    is_continued = (previous >= 0) & (codes == codes[previous])
    is_first = ~is_continued | (tracks != tracks[previous])
    # Of two daughters, follow the first that continues the state. She is sorted last, and so assigned last.
    following, rows = np.full(len(points), -1), rows[np.lexsort([-rows, is_continued[rows]])]
    following[previous[rows]] = rows
    is_extended = (following >= 0) & is_continued[following]
    firsts = np.flatnonzero(is_first & (codes >= 0))
    lasts_in_track = find_roots(np.where(is_extended & ~is_first[following], following, -1))[firsts]
    lasts = find_roots(np.where(is_extended, following, -1))[firsts]
    next_rows = following[lasts]
    ends = np.where(next_rows >= 0, next_rows, lasts)
    has_start, has_end = (previous[firsts] >= 0) & ~is_continued[firsts], next_rows >= 0
    columns = {
        "track": tracks[firsts],
        "state": states.to_numpy()[firsts],
        "first_frame": frames[firsts],
        "last_frame": frames[lasts_in_track],
        "duration": times[ends] - times[firsts],
        "is_censored": ~(has_start & has_end),
        "has_start": has_start,
        "has_end": has_end,
        "has_division": tracks[ends] != tracks[firsts],
        "next_row": next_rows,
    }
    return pd.DataFrame(columns).sort_values(["track", "first_frame"], ignore_index=True)


def estimate_survival(phases: pd.DataFrame) -> pd.Series:
    """Return the Kaplan-Meier estimate of the fraction of phases that last longer than each duration.

    A phase without an observed start is left out: its age is unknown, and long phases are over-represented among such.

    Parameters
    ----------
    phases : DataFrame
        `duration`, `has_start` and `has_end`, as from `find_phases`.

    Returns
    -------
    survival : Series
        Indexed by the distinct durations, ascending.

    Examples
    --------
    >>> phases = pd.DataFrame({"duration": [1, 2, 3, 4], "has_start": True, "has_end": [True, False, True, True]})
    >>> estimate_survival(phases).tolist()
    [0.75, 0.75, 0.375, 0.0]
    """
    observed = phases[phases["has_start"]]
    durations, indices, counts = np.unique(observed["duration"], return_inverse=True, return_counts=True)
    end_counts = np.bincount(indices, observed["has_end"], len(durations))
    return pd.Series(np.cumprod(1 - end_counts / np.cumsum(counts[::-1])[::-1]), durations)


def estimate_median_duration(phases: pd.DataFrame) -> tuple[float, bool]:
    """Return the median of the Kaplan-Meier curve, and whether it is only a lower bound.

    Durations are multiples of the frame interval, so the curve is interpolated between the midpoints of its steps
    (Parzen's mid-quantile). If it stays above one half, the longest duration is returned as a lower bound.

    Parameters
    ----------
    phases : DataFrame
        `duration`, `has_start` and `has_end`, as from `find_phases`.

    Returns
    -------
    median : float
        NaN if no phase has an observed start.
    is_lower_bound : bool

    Examples
    --------
    >>> estimate_median_duration(pd.DataFrame({"duration": [10, 20, 20, 20], "has_start": True, "has_end": True}))
    (17.5, False)
    """
    survival = estimate_survival(phases)
    if survival.empty:
        return np.nan, False
    if survival.iloc[-1] > 0.5:
        return float(survival.index[-1]), True
    before = survival.shift(fill_value=1)
    midpoints = ((before + survival) / 2)[before > survival]
    return float(np.interp(0.5, 1 - midpoints, midpoints.index)), False
