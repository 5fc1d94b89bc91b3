"""Shared by the screen sections: tables with fixed column names, and the formatting of readouts."""

from collections.abc import Iterable

import pandas as pd

from medml.design.well_keys import parse_times
from medml.report.formatting import format_count, format_number
from medml.report.names import derive_treatment_noun
from medml.report.results import Results
from medml.schema.design import Normalization

MAX_READOUTS = 9  # in a figure


def get_screen_table(results: Results, name: str) -> pd.DataFrame:
    """Return screen/<name>.csv, with the plate map's columns also under the names `item`, `reagent` and `block`."""
    table, columns = results.get_table(f"screen/{name}.csv"), results.get_design_columns(name)
    return table.assign(**{"item" if role == "treatment" else role: table[column] for role, column in columns.items()})


def get_scalar_readouts(results: Results) -> list[str]:
    """Return the readouts that have a value in each well, unlike the profile."""
    wells = results.get_table("screen/wells.csv")
    return [name for name in results.get_summary("screen")["readouts"] if f"z_{name}" in wells]


def get_perturbation_noun(results: Results) -> str:
    """Return the noun for the tested perturbations, such as 'gene' or 'compound'."""
    has_doses = bool(results.get_summary("profiles")["design"]["dose"])
    return derive_treatment_noun(results.get_summary("screen")["by"], has_doses)


def describe_baseline(results: Results) -> str:
    summary = results.get_summary("profiles")
    baseline = {
        Normalization.NEGATIVE: "its plate's negative controls",
        Normalization.SAMPLES: "its plate's median well",
        Normalization.B_SCORE: "a median polish of its plate's rows and columns (B score)",
    }[summary["normalize"]]
    screen = results.get_summary("screen")
    if summary["is_automatic"] and (readouts := screen.get("sample_null_readouts")):
        samples, others = "the inactive samples of its plate", len(screen["readouts"]) - len(readouts)
        baseline = f"{samples}, or in {format_count(others, 'readout')} {baseline}" if others else samples
    return f"{baseline}, separately for each {block}" if (block := summary["design"]["within"]) else baseline


def format_effect(readout: str, effect: float) -> str:
    text = f"{format_number(100 * effect)} points" if readout.startswith("fraction_") else format_number(effect)
    return f"+{text}" if effect > 0 else text


def sort_time_points(times: Iterable[str]) -> list[str]:
    """Return the distinct `times`, numbers and durations by value and then the others in order of occurrence."""
    names = pd.Series(list(dict.fromkeys(times)), dtype="str")
    return names[parse_times(names).sort_values(kind="stable").index].tolist()
