"""Low-dimensional views of a problem: each single feature's error, and decision boundaries in one or two features."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from medml.learn.dataset import Dataset, compute_explained_variance
from medml.learn.grid import ParameterGrid
from medml.learn.nested import MAX_TUNING_SAMPLES, search_grid, select_params
from medml.numerics.encoding import ImputingScaler
from medml.numerics.spacing import select_spaced_indices

MAX_BOUNDARY_SAMPLES = 400
LATTICE_SIZE = 60
LINE_SIZE = 300  # the lattice of one feature
MAX_KERNEL_WIDTHS = 8


def compute_single_feature_errors(dataset: Dataset, folds: np.ndarray) -> np.ndarray:
    """Return each column's cross-validated error with a nearest-centroid classifier or a simple linear regression."""
    rows = dataset.subsample_rows(np.flatnonzero(folds >= 0), MAX_TUNING_SAMPLES)
    folds, weights, errors = folds[rows] % 10, dataset.compute_error_weights(rows), np.zeros(dataset.matrix.shape[1])
    for fold in np.unique(folds):
        train, test = rows[folds != fold], rows[folds == fold]
        matrix, y = dataset.normalize_counts(train).matrix, dataset.y[train]
        scaler = ImputingScaler.fit(matrix[train], ddof=0, impute=dataset.has_missing_values)
        X, X_test = scaler.transform(matrix[train]), scaler.transform(matrix[test])
        predicted = _find_nearest_centroid(X, y, X_test) if dataset.classes else y.mean() + X_test * (y @ X / len(X))
        errors += weights[folds == fold] @ dataset.compute_losses(predicted, test[:, None])
    return errors / len(rows)


def _find_nearest_centroid(X: np.ndarray, y: np.ndarray, X_test: np.ndarray) -> np.ndarray:
    nearest, min_distances = np.zeros(X_test.shape, int), np.full(X_test.shape, np.inf)
    for label in np.unique(y):
        distances = np.abs(X_test - X[y == label].mean(axis=0))
        nearest[distances < min_distances] = label
        np.minimum(min_distances, distances, out=min_distances)
    return nearest


def select_discriminative_features(dataset: Dataset, column_count: int) -> list[int]:
    """Select up to two of the first `column_count` columns by forward selection; none for regression."""
    if not dataset.classes or column_count <= 2:
        return list(range(column_count if dataset.classes else 0))
    rows = dataset.subsample_rows(np.arange(len(dataset)), MAX_TUNING_SAMPLES)
    X, Y = dataset.matrix[rows, :column_count], dataset.encode_targets(rows)
    X = ImputingScaler.fit(X, ddof=0, impute=dataset.has_missing_values).transform(X)
    first = int(compute_explained_variance(X, Y).argmax())
    residuals = X - np.outer(X[:, first], X[:, first] @ X / len(X))
    gains = np.where(residuals.std(axis=0) > 1e-6, compute_explained_variance(residuals, Y), -1)
    gains[first] = -2
    return [first, int(gains.argmax())]


def compute_decision_boundary(
    dataset: Dataset, columns: list[int], model: str, overrides: dict[str, Any], folds: np.ndarray
) -> tuple[pd.DataFrame, pd.DataFrame, dict]:
    """Tune a model on one or two columns. Return a lattice of predictions, the samples, and the tuned parameters.

    If `overrides` has several values of gamma, the tables have a boundary for each, marked in their column `gamma`.
    """
    gammas = sorted(overrides.get("gamma", []))
    if dataset.matrix.shape[1] > len(columns):  # Numeric parameters for many features do not transfer to few.
        overrides = {key: value for key, value in overrides.items() if isinstance(value, str) or key == "degree"}
    dataset = replace(dataset, matrix=dataset.matrix[:, columns], select=None, threshold=None)
    indices = select_spaced_indices(len(gammas), MAX_KERNEL_WIDTHS)
    lattices, samples, summaries = [], [], []
    for gamma in [gammas[index] for index in indices] if len(gammas) > 1 else [None]:
        grid = ParameterGrid.from_name(model, overrides | ({"gamma": gamma} if gamma else {}), dataset.summary)
        lattice, points, summary = _fit_boundary(dataset, grid, folds)
        lattices.append(lattice.assign(gamma=gamma or np.nan))
        samples.append(points.assign(gamma=gamma or np.nan))
        summaries.append(summary)
    return pd.concat(lattices), pd.concat(samples), min(summaries, key=lambda summary: summary["cv_error"])


def _fit_boundary(dataset: Dataset, grid: ParameterGrid, folds: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame, dict]:
    """An SVM's `margin` is 0 on the boundary and 1 on the margin. Its support vectors lie on or within the margin."""
    rows = dataset.subsample_rows(np.flatnonzero(folds >= 0), MAX_BOUNDARY_SAMPLES)
    search = search_grid(dataset, grid, np.where(np.isin(np.arange(len(dataset)), rows), folds % 5, -1))
    best = select_params(dataset, search).index
    fits, y, classes = dataset.fit_grid(grid[best], rows), dataset.y[rows], np.array(dataset.classes)
    points = np.where(np.isfinite(dataset.matrix[rows]), dataset.matrix[rows], fits.scaler.fill_values)
    low, high = np.quantile(points, [0.005, 0.995], axis=0)
    padding = np.where(high > low, 0.08 * (high - low), 1)
    ticks = np.linspace(low - padding, high + padding, LATTICE_SIZE if len(low) == 2 else LINE_SIZE)
    lattice = np.stack(np.meshgrid(*ticks.T), axis=-1).reshape(-1, len(low))
    scores, label_scores = fits.compute_scores(lattice)[0], fits.compute_scores(points)[0][np.arange(len(rows)), y]
    is_svm = getattr(fits.predictors[0], "is_pairwise", False)
    margins = scores.max(axis=1).round(4) if is_svm else np.nan
    lattice_table, point_table = (
        pd.DataFrame(xy.astype(np.float32), columns=["x", "y"][: len(low)]).reindex(columns=["x", "y"])
        for xy in (lattice, points)
    )
    lattice_table = lattice_table.assign(predicted=classes[scores.argmax(axis=1)], margin=margins)
    point_table = point_table.assign(label=classes[y], row=rows, support=is_svm & (label_scores < 1.002))
    error = float(dataset.compute_error(search.scores[best], search.rows))
    return lattice_table, point_table, {"setting": grid.combinations[best], "cv_error": error}
