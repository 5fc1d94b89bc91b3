"""The frame index and the elapsed time of each field of a time-lapse."""

import numpy as np
import pandas as pd

from medml.design.well_keys import parse_times


def index_frames(fields: pd.DataFrame, interval: float | None = None) -> pd.DataFrame:
    """Return the columns `frame` and `minutes`. Both count from a movie's first frame, and are missing outside movies.

    Parameters
    ----------
    fields : DataFrame
        `movie`, `time` (text) and `interval` (minutes, from the file's metadata), with each movie in temporal order.
    interval : float, optional
        Minutes between frames. It takes precedence over units in `time`, which take precedence over the metadata.
    """
    frames = fields[fields["movie"] != ""]
    movies, values = frames["movie"], parse_times(frames["time"])
    is_count = frames["time"].str.fullmatch(r"(?i)(t|tp|time)?[ _=]?\d+").all()
    is_duration = not is_count and values.notna().all() and not frames["time"].str.fullmatch(r"[\d.]+").any()
    # Only counts and durations reveal a skipped frame. Other names, such as "2.1", give the order alone.
    positions = values if is_count or is_duration else frames.groupby("movie").cumcount()
    ordered = positions.sort_values(kind="stable")
    steps = ordered.groupby(movies).diff()
    increments = np.maximum(np.round(steps / steps.quantile(0.5, interpolation="lower")), 1)
    frame = increments.fillna(0).groupby(movies).cumsum().reindex(frames.index)
    if is_duration and not interval:
        minutes = 60 * (values - values.groupby(movies).transform("min"))
    else:
        minutes = frame * (interval or frames["interval"].astype(float).groupby(movies).transform("median"))
    return pd.DataFrame({"frame": frame.astype("Int64"), "minutes": minutes.astype(float)}).reindex(fields.index)
