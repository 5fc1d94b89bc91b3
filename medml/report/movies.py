"""Shared by the sections of a time-lapse: its time axis, the treatment of each movie, and the points of tracks."""

from typing import NamedTuple

import pandas as pd

from medml.io.results import read_result
from medml.report.palette import LegendEntry, make_group_entry
from medml.report.results import Results

_MAX_TREATMENTS = 8
_MAX_MINUTES = 240  # a longer axis is labelled in hours


class TimeAxis(NamedTuple):
    """A unit for display, and the `factor` that converts the tables' minutes or frames to it."""

    unit: str
    factor: float


def choose_time_axis(max_time: float, has_minutes: bool) -> TimeAxis:
    if not has_minutes:
        return TimeAxis("frames", 1)
    return TimeAxis("h", 1 / 60) if max_time > _MAX_MINUTES else TimeAxis("min", 1)


def read_movie_table(results: Results, name: str) -> pd.DataFrame:
    """Return a table of time_course/ or track/, in which `time` is a number; empty if the study has none."""
    path = results.paths.get(name)
    return read_result(path, ["movie", "class", "next_class"]) if path else pd.DataFrame()


def group_by_treatment(results: Results, table: pd.DataFrame) -> tuple[pd.DataFrame, list[LegendEntry]]:
    """Add `treatment` to `table`, and return a line style for each. It is "" if there are over `_MAX_TREATMENTS`."""
    treatments = _look_up_treatments(results, table)
    table = table.assign(treatment=treatments if treatments.nunique() <= _MAX_TREATMENTS else "")
    names = sorted(set(table["treatment"]) - {""})
    return table, [make_group_entry(name, index)._replace(marker="-") for index, name in enumerate(names)]


def _look_up_treatments(results: Results, table: pd.DataFrame) -> pd.Series:
    """Return the treatment of each row's `plate` and `well`; "" without a screen."""
    wells = results.get_table("screen/wells.csv")
    if wells.empty or (column := results.get_summary("screen")["by"]) not in wells or column == "well":
        return pd.Series("", table.index)
    treatments = wells.groupby(["plate", "well"])[column].first().rename("treatment")
    return table[["plate", "well"]].join(treatments, on=["plate", "well"])["treatment"].fillna("")


def read_points(results: Results, movie: str) -> pd.DataFrame:
    """Return the points of one movie, with their `smoothed` class, or "" if the nuclei have no classes."""
    for path in results.match_paths("track/points/*.parquet"):
        if len(points := pd.read_parquet(path, filters=[("movie", "==", movie)])):
            classes_path = results.paths.get(f"track/classes/{path.name}")
            classes = (
                pd.read_parquet(classes_path, filters=[("movie", "==", movie)]) if classes_path else pd.DataFrame()
            )
            return points.assign(smoothed=classes.get("smoothed", ""))
    raise KeyError(movie)
