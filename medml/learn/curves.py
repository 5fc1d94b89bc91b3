"""A model's validation curve, coefficient path and learning curve."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from medml.learn.dataset import Dataset, FittedGrid, rank_within_class
from medml.learn.folds import NestedSplits
from medml.learn.grid import ParameterGrid
from medml.learn.nested import MAX_TUNING_SAMPLES, GridSearchScores
from medml.learn.predictors import LinearPredictor

MAX_PATH_FEATURES = 25
_TRAINING_FRACTIONS = (1 / 8, 1 / 4, 1 / 2, 1)


def compute_validation_curve(
    dataset: Dataset, grid: ParameterGrid, search: GridSearchScores, fits: FittedGrid, best: int
) -> pd.DataFrame:
    """Return a row per combination. `fits` are fitted to `search.rows`. The standard error is that of `cv.glmnet`."""
    rows, folds = search.rows, np.unique(search.folds, return_inverse=True)[1]
    weights, errors = dataset.compute_error_weights(rows), dataset.compute_error(search.scores, rows)
    sizes, losses = np.bincount(folds, weights), dataset.compute_losses(dataset.decode_scores(search.scores), rows)
    fold_errors = np.array([np.bincount(folds, row * weights) for row in losses]) / sizes
    se = np.sqrt(np.average((fold_errors - errors[:, None]) ** 2, axis=1, weights=sizes) / max(len(sizes) - 1, 1))
    indices, paths = np.arange(len(errors)), np.arange(len(errors)) // len(fits.paths[0])
    one_se = np.argmax((paths == paths[best]) & (errors <= errors[best] + se[best] + 1e-12))
    train_rows = dataset.subsample_rows(np.sort(rows), grid.model.max_samples)
    table = pd.DataFrame(grid.combinations)
    return table.assign(
        parameter=table.columns[-1],
        train_error=dataset.compute_error(fits.compute_scores(dataset.matrix[train_rows]), train_rows),
        cv_error=errors,
        cv_se=se,
        features=[len(fits[index].active_columns) for index in range(len(errors))],
        minimum=indices == best,
        one_se=indices == one_se,
    )


def compute_coefficient_path(
    dataset: Dataset, grid: ParameterGrid, fits: FittedGrid, columns: Sequence[str]
) -> pd.DataFrame:
    """Return a penalized linear model's largest scaled coefficients at each lambda; no rows for other models."""
    coefs = np.array([fit.coef for fit in fits.predictors if isinstance(fit, LinearPredictor) and "lam" in grid.values])
    if not len(coefs) or len(grid.values) > 1:
        return pd.DataFrame()
    norms = np.abs(coefs).sum(axis=(0, 2))
    top = np.argsort(-norms, kind="stable")[: min(MAX_PATH_FEATURES, np.count_nonzero(norms))]
    outputs = np.array(dataset.classes or [""])[fits.is_class_in_training]
    levels = [grid.values["lam"], np.array(columns)[fits.columns[top]], outputs]
    index = pd.MultiIndex.from_product(levels, names=["lambda", "feature", "class"])
    return pd.DataFrame({"coefficient": coefs[:, top].ravel()}, index).reset_index()


def compute_learning_curve(dataset: Dataset, grid: ParameterGrid, splits: NestedSplits) -> pd.DataFrame:
    """Return the error of one combination with increasing fractions of each class, added group by group.

    `gain` is the decrease in error from the previous row, and `gain_se` its standard error.
    """
    folds = np.where(splits.final < 0, -1, splits.final % 5)
    test_rows = dataset.subsample_rows(np.flatnonzero(folds >= 0), MAX_TUNING_SAMPLES)
    predicted, sizes = np.zeros((len(_TRAINING_FRACTIONS), len(test_rows))), []
    for fold in np.unique(folds[test_rows]):
        rng = np.random.default_rng([dataset.seed, fold])
        rows = rng.permutation(np.flatnonzero((folds >= 0) & (folds != fold)))
        rows = rows[np.argsort(rng.permutation(splits.groups.max() + 1)[splits.groups[rows]], kind="stable")]
        strata, is_test = splits.strata[rows], folds[test_rows] == fold
        ranks, class_sizes = rank_within_class(strata), np.bincount(strata)[strata]
        subsets = [np.sort(rows[ranks < fraction * class_sizes]) for fraction in _TRAINING_FRACTIONS]
        sizes.append([min(len(subset), grid.model.max_samples or len(subset)) for subset in subsets])
        for index, subset in enumerate(subsets):
            scores = dataset.fit_grid(grid, subset).compute_scores(dataset.matrix[test_rows[is_test]])[0]
            predicted[index, is_test] = dataset.decode_scores(scores)
    losses = dataset.compute_losses(predicted, test_rows) * dataset.compute_error_weights(test_rows)
    table = pd.DataFrame({"samples": np.mean(sizes, axis=0).round().astype(int)})
    for name, values in {"error": losses, "gain": -np.diff(losses, axis=0, prepend=np.nan)}.items():
        table[name], table[f"{name}_se"] = values.mean(axis=1), values.std(axis=1) / np.sqrt(len(test_rows))
    return table
