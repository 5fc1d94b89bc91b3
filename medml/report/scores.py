"""Shared by the model sections: the primary score, the validation scheme and the out-of-fold predictions."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from medml.io.results import read_result
from medml.report.formatting import format_count, format_fixed, format_params, format_percent
from medml.report.headline import METRIC_NAMES, compute_chance
from medml.report.names import get_model_name, pluralize_noun
from medml.report.palette import GRAY, LegendEntry
from medml.report.results import Results

WEIGHTED_ERROR = "the mean of 1 − accuracy and 1 − balanced accuracy"


class Score(NamedTuple):
    """A metric's column in cv/summary.csv, display name, chance level, estimate and 95% interval."""

    column: str
    name: str
    chance: float
    value: float
    low: float
    high: float

    def format_value(self, value: float) -> str:
        return format_fixed(value) if self.column == "r2" else format_percent(value)

    @property
    def interval(self) -> str:
        return f"{self.format_value(self.low)} to {self.format_value(self.high)}"


def read_best_rows(results: Results, name: str, max_rows: int | None = None) -> pd.DataFrame:
    """Return the rows of the model `best` in a table of cv/ or validation/, with class names as text."""
    if name not in results.paths:
        return pd.DataFrame()
    table = read_result(results.paths[name], ["model", "class", "label", "predicted"], max_rows)
    return table[table["model"] == "best"]


def get_class_entry(results: Results, name: str) -> LegendEntry:
    """A class that only the labels of a validation have is gray."""
    return results.classes.get(name) or LegendEntry(name, GRAY)


def get_primary_score(results: Results, step: str = "cv") -> Score:
    summary = results.get_summary(step)
    column, name = summary["metric"], METRIC_NAMES[summary["metric"]]
    chance = compute_chance(summary, list(read_best_rows(results, f"{step}/classes.csv").get("samples", ())))
    value, low, high = np.array([summary["best"][column + suffix] for suffix in ("", "_low", "_high")], float)
    return Score(column, name, chance, value, low, high)


def describe_validation(results: Results, step: str = "cv") -> str:
    """Return a phrase that completes 'Measured by'."""
    summary, noun = results.get_summary(step), results.model_noun
    if step == "validation":
        return f"applying the saved model to {format_count(summary['tested'], f'labelled {noun}')}"
    is_grouped = summary["group"] != "sample"
    if summary["scheme"] == "leave_one_out":
        return f"leaving out one {summary['group'] if is_grouped else noun} at a time"
    if summary["scheme"] == "given":
        return f"cross-validation over the {summary['folds']} folds in the column '{summary['split']}'"
    if summary["scheme"] == "holdout":
        return f"one test set of {summary['tested']:,}, marked in the column '{summary['split']}'"
    repeats = f", repeated {summary['repeats']} times" if summary["repeats"] > 1 else ""
    scheme = f"{summary['folds']}-fold cross-validation{repeats}"
    if is_grouped:
        return f"{scheme}, with each {summary['group']} kept whole ({summary['groups']:,} in all)"
    return f"{scheme}, with {pluralize_noun(noun)} taken as independent"


def describe_final_model(results: Results) -> str:
    summary = results.get_summary("cv")
    model = summary["models"][summary["chosen"]]
    return f"{get_model_name(summary['chosen'])} ({format_params(model['options'] | model['setting'])})"


def get_predictions(results: Results, step: str = "cv") -> pd.DataFrame:
    """Return the first repeat's out-of-fold predictions of the model `best`; for classes, by descending confidence."""
    table = read_best_rows(results, f"{step}/predictions.csv", results.get_summary(step)["tested"])
    if classes := list(results.get_summary(step)["classes"]):
        return table.iloc[np.argsort(-get_confidence(table, classes), kind="stable")]
    return table.astype({"label": float, "predicted": float})


def get_confidence(predictions: pd.DataFrame, classes: list[str]) -> np.ndarray:
    """Return the probability of each row's predicted class."""
    probabilities = predictions.reindex(columns=[f"p_{name}" for name in classes]).to_numpy()
    return probabilities[np.arange(len(predictions)), pd.Index(classes).get_indexer(predictions["predicted"])]
