"""The result tables of predictions for labelled samples, whether out of fold or by a saved model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from medml.learn.clinical import compute_brier_score, compute_calibration_curve, compute_decision_curve, estimate_auc
from medml.learn.metrics import Bootstrap, compute_roc_curve, count_confusions, score_classification, score_regression

MAX_LOST_FRACTION = 0.03  # If a class loses more of its labels, all lost labels count as errors.


class ModelOutput(NamedTuple):
    predicted: np.ndarray  # (repeats, samples): class indices or numbers
    probabilities: np.ndarray  # (repeats * samples, classes)
    threshold: float = np.nan


@dataclass
class Evaluation:
    """Scores each of `outputs` against `y`. `lost_counts` has, per class, the labels for which no sample was found."""

    y: np.ndarray
    classes: Sequence[str]
    groups: np.ndarray
    outputs: Mapping[str, ModelOutput]
    positive_index: int | None = None
    seed: int = 0
    lost_counts: Mapping[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        matched_counts = dict(zip(self.classes, np.bincount(self.y).tolist(), strict=False)) if self.classes else {}
        self.lost_totals = {name: count + matched_counts.get(name, 0) for name, count in self.lost_counts.items()}
        is_frequent = [count > MAX_LOST_FRACTION * self.lost_totals[name] for name, count in self.lost_counts.items()]
        self.counts_lost_labels = bool(self.classes) and any(is_frequent)
        lost_counts = self.lost_counts if self.counts_lost_labels else {}
        self._scored_classes = list(dict.fromkeys([*self.classes, *lost_counts]))
        self._lost = np.array([self._scored_classes.index(c) for c, n in lost_counts.items() for _ in range(n)], int)
        # The group of a lost label is unknown, so it joins that of a random sample.
        lost_groups = np.random.default_rng(self.seed).choice(self.groups, len(self._lost))
        self._bootstrap = Bootstrap(np.append(self.groups, lost_groups), self.seed)
        self._metrics = {model: self.compute_metrics(output.predicted) for model, output in self.outputs.items()}

    def compute_metrics(self, predicted: np.ndarray) -> tuple[dict[str, float], pd.DataFrame]:
        """Return the overall metrics and those per class."""
        if not self.classes:
            return score_regression(self.y, predicted, self._bootstrap), pd.DataFrame()
        predicted = np.pad(predicted, ((0, 0), (0, len(self._lost))), constant_values=-1)
        return score_classification(np.append(self.y, self._lost), predicted, self._scored_classes, self._bootstrap)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row per model: metrics with 95% intervals."""
        return self._tabulate_models(lambda model: pd.DataFrame([self._summarize_model(model)]))

    def _summarize_model(self, model: str) -> dict[str, float]:
        (row, class_table), output = self._metrics[model], self.outputs[model]
        if not self.classes:
            return row
        y, groups = (np.tile(values, len(output.predicted)) for values in (self.y, self.groups))
        is_grouped = not pd.Index(self.groups).is_unique
        row = row | estimate_auc(y, output.probabilities, groups, is_grouped)
        row["brier"] = compute_brier_score(y, output.probabilities, self.positive_index)
        if (index := self.positive_index) is not None:
            sources = {"sensitivity": (index, "recall"), "specificity": (1 - index, "recall")}
            sources |= {"ppv": (index, "precision"), "npv": (1 - index, "precision")}
            for name, (label, metric) in sources.items():
                row |= {name + end: class_table[metric + end].iloc[label] for end in ("", "_low", "_high")}
            row["threshold"] = output.threshold
        return row

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The summary and, for classification, the other tables, by the stems of their files."""
        if not self.classes:
            return {"summary": self.summary}
        roc, y = self._tabulate_classes(compute_roc_curve), self.y
        areas = roc.groupby(["model", "class"], as_index=False)["auc"].first()
        return {
            "summary": self.summary,
            "roc": roc.drop(columns="auc"),
            "classes": self._tabulate_models(lambda model: self._metrics[model][1]).merge(areas, "left"),
            "confusion": self._tabulate_models(lambda m: count_confusions(y, self.outputs[m].predicted, self.classes)),
            "calibration": self._tabulate_classes(compute_calibration_curve),
            "decision_curve": self._tabulate_classes(compute_decision_curve, [self.positive_index]),
        }

    def describe_scores(self, is_balanced: bool) -> dict[str, Any]:
        """Return what the terminal and the report state, for facts.json. `metric` is the headline's column."""
        return {
            "metric": "r2" if not self.classes else "balanced_accuracy" if is_balanced else "accuracy",
            "positive_class": None if self.positive_index is None else self.classes[self.positive_index],
            "lost_labels": {name: [count, self.lost_totals[name]] for name, count in self.lost_counts.items()},
            "lost_labels_are_errors": self.counts_lost_labels,
            "best": self.summary.set_index("model").loc["best"].to_dict(),
        }

    def _tabulate_models(self, build_table: Callable[[str], pd.DataFrame]) -> pd.DataFrame:
        return concatenate_by_model({model: build_table(model) for model in self.outputs})

    def _tabulate_classes(
        self, compute_curve: Callable[[np.ndarray, np.ndarray], pd.DataFrame], indices: Sequence[int | None] = ()
    ) -> pd.DataFrame:
        """Return a one-vs-rest curve for each model and each class, or only for the classes in `indices`."""
        curves = {("", ""): compute_curve(np.zeros(0, bool), np.zeros(0))}  # has the columns, even if nothing follows
        for model, output in self.outputs.items():
            for index, name in enumerate(self.classes):
                if not indices or index in indices:
                    is_member = np.tile(self.y == index, len(output.predicted))
                    curves[model, name] = compute_curve(is_member, output.probabilities[:, index])
        return pd.concat(curves, names=["model", "class"]).reset_index(["model", "class"]).reset_index(drop=True)


def concatenate_by_model(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Concatenate tables, with their keys as the first column, `model`."""
    non_empty = {model: table for model, table in tables.items() if len(table)} or tables
    return pd.concat(non_empty, names=["model"]).reset_index(level=0).reset_index(drop=True)
