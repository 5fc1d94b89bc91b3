"""The effects of a screen's hits in words, and their largest values over doses and time points."""

from typing import Any

import numpy as np
import pandas as pd

from medml.report.formatting import format_number, format_percent
from medml.report.results import Results
from medml.report.screens import format_effect, get_screen_table

_MIN_ABBREVIATED = 10_000


def format_magnitude(value: float) -> str:
    """Format like `format_number`, but with three significant digits and a metric prefix from `_MIN_ABBREVIATED`."""
    if not _MIN_ABBREVIATED <= abs(value) < 1e9:
        return format_number(value)
    return f"{format_number(value / 1e6)}M" if abs(value) >= 999_500 else f"{format_number(value / 1e3)}k"


def add_largest_effects(results: Results, hits: pd.DataFrame) -> pd.DataFrame:
    """Add `largest`: the extreme effect over doses and times in the direction of `effect`, as a median of reagents.

    It is NaN for a row with a single dose and time point.
    """
    profiles = results.get_summary("profiles")
    if not (profiles["design"]["dose"] or profiles["times"] > 1):
        return hits.assign(largest=np.nan)
    if (conditions := get_screen_table(results, "conditions")).empty:
        return hits.assign(largest=np.nan)
    keys = ["item", "readout"]
    series = conditions.groupby([*keys, *conditions.columns.intersection(["reagent"])], dropna=False)["effect"]
    extremes = hits[keys].join(series.agg(["min", "max", "count"]).groupby(keys).median(), on=keys)
    lowest, highest = np.fmin(extremes["min"], hits["effect"]), np.fmax(extremes["max"], hits["effect"])
    return hits.assign(largest=highest.where(hits["effect"] > 0, lowest).where(extremes["count"] > 1))


def describe_effect(hit: Any) -> str:
    """Return the effect of a row of `add_largest_effects`; one too large to read is a percentage of the control."""
    if abs(hit.effect) >= _MIN_ABBREVIATED and pd.notna(hit.percent_of_control):
        return f"{format_percent(round(hit.percent_of_control) / 100)} of control"
    if pd.notna(hit.largest):
        return f"up to {format_effect(hit.readout, hit.largest)}"
    return format_effect(hit.readout, hit.effect)
