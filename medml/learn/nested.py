"""Nested cross-validation: inner folds select hyperparameters and fit the calibration, outer folds estimate error."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from medml.learn.calibration import Calibration, fit_calibration
from medml.learn.dataset import Dataset
from medml.learn.folds import NestedSplits
from medml.learn.grid import ParameterGrid
from medml.learn.thresholds import select_threshold

MAX_TUNING_SAMPLES = 10_000


@dataclass(frozen=True)
class TuningResult:
    index: int  # of the selected combination in the grid
    losses: np.ndarray  # per sample, with that combination; NaN outside the inner folds
    calibration: Calibration


@dataclass(frozen=True)
class NestedCVResult:
    tunings: list[TuningResult]  # one per outer fold, then one for the final model
    predicted: np.ndarray  # out of fold
    probabilities: np.ndarray
    selection_counts: np.ndarray  # per column, the number of outer folds whose model depends on it


@dataclass(frozen=True)
class GridSearchScores:
    rows: np.ndarray
    folds: np.ndarray
    scores: np.ndarray  # out of fold: (combinations, rows, outputs)


def cross_validate(
    dataset: Dataset, grid: ParameterGrid, splits: NestedSplits
) -> tuple[NestedCVResult, GridSearchScores]:
    """Return the nested result, and the grid search that selected the final combination."""
    is_tuning = np.isin(np.arange(len(dataset)), dataset.subsample_rows(np.arange(len(dataset)), MAX_TUNING_SAMPLES))
    score_cache: dict[bytes, np.ndarray] = {}

    def score_held_out(is_train: np.ndarray) -> np.ndarray:
        if (scores := score_cache.pop(is_train.tobytes(), None)) is None:
            fits = dataset.fit_grid(grid, np.flatnonzero(is_train))
            scores = fits.compute_scores(dataset.matrix[is_tuning & ~is_train])
            if splits.reuses_outer_folds:
                score_cache[is_train.tobytes()] = scores
        return scores

    predicted, probabilities = np.zeros_like(dataset.y), np.zeros((len(dataset), len(dataset.classes)))
    tunings, selection_counts = [], np.zeros(dataset.matrix.shape[1], int)
    for fold in range(len(splits.names)):
        search = _collect_scores(splits.get_inner_folds(fold), is_tuning, score_held_out)
        tunings.append(tuning := select_params(dataset, search, grid.model.is_calibrated))
        is_test = splits.outer == fold
        if is_tuning.all():  # Fit the whole grid, which the final grid search reuses.
            fits = dataset.fit_grid(grid, np.flatnonzero(~is_test))
            scores = score_cache[(~is_test).tobytes()] = fits.compute_scores(dataset.matrix[is_test])
            fits, scores = fits[tuning.index], scores[tuning.index]
        else:
            fits = dataset.fit_grid(grid[tuning.index], np.flatnonzero(~is_test))
            scores = fits.compute_scores(dataset.matrix[is_test])[0]
        selection_counts[fits.active_columns] += 1
        predicted[is_test] = tuning.calibration.classify_samples(scores) if dataset.classes else scores[:, 0]
        if dataset.classes:
            probabilities[is_test] = tuning.calibration.compute_probabilities(scores)
    if not splits.is_holdout:
        search = _collect_scores(splits.final, is_tuning, score_held_out)
    tunings.append(select_params(dataset, search, grid.model.is_calibrated))
    return NestedCVResult(tunings, predicted, probabilities, selection_counts), search


def search_grid(dataset: Dataset, grid: ParameterGrid, folds: np.ndarray) -> GridSearchScores:
    """Cross-validate every combination, without nesting."""

    def score_held_out(is_train: np.ndarray) -> np.ndarray:
        return dataset.fit_grid(grid, np.flatnonzero(is_train)).compute_scores(dataset.matrix[(folds >= 0) & ~is_train])

    return _collect_scores(folds, folds >= 0, score_held_out)


def _collect_scores(folds: np.ndarray, is_tuning: np.ndarray, score_held_out: Callable) -> GridSearchScores:
    """`score_held_out` takes a training mask, and returns the scores of all other rows of `is_tuning`."""
    folds = np.where(is_tuning, folds, -1)
    rows, scores = [], []
    for fold in np.unique(folds[folds >= 0]):
        is_train = (folds >= 0) & (folds != fold)
        rows.append(np.flatnonzero(folds == fold))
        scores.append(score_held_out(is_train)[:, folds[is_tuning & ~is_train] == fold])
    test_rows = np.concatenate(rows)
    return GridSearchScores(test_rows, folds[test_rows], np.concatenate(scores, axis=1))


def select_params(dataset: Dataset, search: GridSearchScores, is_calibrated: bool = False) -> TuningResult:
    """Select the combination with the minimum error. For classification, the calibrated log loss breaks ties."""
    rows, errors = search.rows, dataset.compute_error(search.scores, search.rows)
    tied = np.flatnonzero(errors <= errors.min() * (1 + 1e-9))
    best, calibration = tied[0], Calibration(1.0, np.zeros(1))
    if dataset.classes:
        fits = {index: fit_calibration(search.scores[index], dataset.y[rows], dataset.class_priors) for index in tied}
        best = min(tied, key=lambda index: round(fits[index][1], 6))
        calibration = fits[best][0]
        if is_calibrated:  # Only undo the class weights.
            calibration = Calibration(1.0, np.log(dataset.class_priors) * dataset.balanced)
    if dataset.threshold is not None and (positive := dataset.positive_index) is not None:
        probabilities = calibration.compute_probabilities(search.scores[best])[:, positive]
        threshold = select_threshold(dataset.threshold, positive, dataset.y[rows], probabilities)
        calibration = replace(calibration, threshold=threshold)
    losses = np.full(len(dataset), np.nan)
    losses[rows] = dataset.compute_losses(dataset.decode_scores(search.scores[best]), rows)
    return TuningResult(int(best), losses, calibration)


def apply_one_se_rule(dataset: Dataset, tunings: Sequence[TuningResult]) -> int:
    """Return the first model whose error exceeds the minimum by at most the standard error of the paired difference."""
    rows = np.flatnonzero(~np.isnan(tunings[0].losses))
    losses = np.array([tuning.losses[rows] for tuning in tunings]) * dataset.compute_error_weights(rows)
    excess = losses - losses[losses.sum(axis=1).argmin()]
    return int(np.argmax(excess.sum(axis=1) <= np.linalg.norm(excess, axis=1) * (1 + 1e-9)))


def select_best_model(
    dataset: Dataset, splits: NestedSplits, results: list[NestedCVResult]
) -> tuple[NestedCVResult, list[int]]:
    """Select a model inside each outer fold. Return the combined result, and each selection with the final one last."""
    tunings_by_fold = zip(*(result.tunings for result in results), strict=True)
    choices = [apply_one_se_rule(dataset, tunings) for tunings in tunings_by_fold]
    index = np.take(choices, splits.outer), np.arange(len(dataset))
    tunings = [results[choice].tunings[fold] for fold, choice in enumerate(choices)]
    predicted = np.array([result.predicted for result in results])[index]
    probabilities = np.array([result.probabilities for result in results])[index]
    return NestedCVResult(tunings, predicted, probabilities, results[choices[-1]].selection_counts), choices
