"""The result tables of a cross-validation, for each model and for `best`, the selection among them."""

from collections.abc import Collection, Mapping
from functools import cached_property
from math import ceil

import numpy as np
import pandas as pd

from medml.learn.evaluation import Evaluation, ModelOutput, concatenate_by_model
from medml.learn.experiment import Experiment
from medml.learn.nested import NestedCVResult, select_best_model


class Comparison:
    """`results` has each model's result for each round of the experiment: the repeats, then the permutations.

    `best` selects among the models that are not in `compared_models`. `lost_counts` is as in `Evaluation`.
    """

    def __init__(
        self,
        experiment: Experiment,
        results: dict[str, list[NestedCVResult]],
        compared_models: Collection[str] = (),
        lost_counts: Mapping[str, int] | None = None,
    ) -> None:
        self.experiment, self.dataset, self.repeats = experiment, experiment.dataset, len(experiment.splits)
        self.test_rows = rows = np.flatnonzero(experiment.splits[0].outer >= 0)
        self.results: dict[str, list[NestedCVResult]] = results | {"best": []}
        self.errors: dict[str, list[float]] = {model: [] for model in self.results}  # per round
        candidates = [model for model in results if model not in compared_models]
        for index, (dataset, splits) in enumerate(experiment.iter_rounds()):
            best, choices = select_best_model(dataset, splits, [results[model][index] for model in candidates])
            self.results["best"].append(best)
            if index == 0:
                self.choices = [candidates[choice] for choice in choices]  # per outer fold, then the final model
            for model, errors in self.errors.items():
                losses = dataset.compute_losses(self.results[model][index].predicted[rows], rows)
                errors.append(float(np.average(losses, weights=dataset.compute_error_weights(rows))))
        dataset, groups = self.dataset, experiment.grouping.codes[rows]
        outputs = {model: self._collect_output(rounds[: self.repeats]) for model, rounds in self.results.items()}
        # A single test set has its share of the lost labels.
        lost = {name: ceil(count * len(rows) / len(dataset)) for name, count in (lost_counts or {}).items()}
        y, positive_index = dataset.y[rows], dataset.positive_index
        self.evaluation = Evaluation(y, dataset.classes, groups, outputs, positive_index, dataset.seed, lost)

    def _collect_output(self, repeats: list[NestedCVResult]) -> ModelOutput:
        index, calibration = self.dataset.positive_index, repeats[0].tunings[-1].calibration
        return ModelOutput(
            np.array([result.predicted[self.test_rows] for result in repeats]),
            np.vstack([result.probabilities[self.test_rows] for result in repeats]),
            np.nan if index is None else calibration.get_threshold(index),
        )

    def score_baseline(self) -> dict[str, float]:
        """Return the metrics of predicting the majority class, or the mean outcome of the training folds."""
        y, predicted = self.dataset.y, []
        for splits in self.experiment.splits:
            if self.dataset.classes:
                predicted.append(np.full(len(y), np.bincount(y[splits.final >= 0]).argmax()))
            else:
                means = [y[splits.outer != fold].mean() for fold in range(len(splits.names))]
                predicted.append(np.take(means, splits.outer))
        return self.evaluation.compute_metrics(np.take(predicted, self.test_rows, axis=1))[0]

    def get_predictions(self, ids: pd.DataFrame) -> pd.DataFrame:
        """Return all out-of-fold predictions. Those of `best` come first, so that the report can stop reading early."""
        rows, classes = np.tile(self.test_rows, self.repeats), self.dataset.classes
        decode_labels = np.array(classes).take if classes else np.asarray
        folds = [np.array(splits.names)[splits.outer[self.test_rows]] for splits in self.experiment.splits]
        table = ids.iloc[rows].reset_index(drop=True)
        table["repeat"] = np.repeat(np.arange(self.repeats) + 1, len(self.test_rows))
        table["fold"], table["label"] = np.concatenate(folds), decode_labels(self.dataset.y[rows])
        tables = {}
        for model in sorted(self.results, key=lambda model: model != "best"):
            output = self.evaluation.outputs[model]
            predicted = pd.Series(decode_labels(output.predicted.ravel()), name="predicted")
            probabilities = pd.DataFrame(output.probabilities.round(8), columns=list(classes)).add_prefix("p_")
            tables[model] = pd.concat([table, predicted, probabilities], axis=1)
        return concatenate_by_model(tables)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row per model: metrics with intervals, and the permutation p value."""
        table = self.evaluation.summary.copy()
        if self.experiment.permutations:
            errors = np.array(list(self.errors.values()))
            is_as_extreme = errors[:, self.repeats :] <= errors[:, :1] * (1 + 1e-9)
            table["p_permutation"] = (1 + is_as_extreme.sum(axis=1)) / (1 + self.experiment.permutations)
        return table

    def compute_selection_stability(self, model: str, final_columns: np.ndarray) -> pd.DataFrame:
        """Return the fraction of outer folds whose model uses each feature, and whether the final model uses it."""
        counts = np.mean([result.selection_counts for result in self.results[model][: self.repeats]], axis=0)
        table = pd.DataFrame({"feature": self.experiment.encoder.columns})
        table["stability"] = counts / len(self.experiment.splits[0].names)
        table["final"] = table.index.isin(final_columns)
        table = table[(table["stability"] > 0) | table["final"]]
        return table.sort_values(["stability", "final"], ascending=False, kind="stable")
