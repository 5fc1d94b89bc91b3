"""Labelled samples, and the pipeline that is fitted to a subset of them: imputation, scaling, selection and model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from medml.learn.grid import ParameterGrid
from medml.learn.predictors import LinearPredictor, Predictor, score_path
from medml.learn.thresholds import ThresholdTarget
from medml.numerics.anova import measure_group_effect
from medml.numerics.encoding import ImputingScaler, Scale
from medml.numerics.read_counts import CountNormalizer, find_expressed_genes
lazy from medml.learn.estimator import DataSummary, TrainingData

_MAX_DEPTH_P = 0.05  # Below this, the library size goes with the label.


@dataclass(frozen=True)
class FittedGrid:
    """A predictor for each combination of a grid, with the preprocessing that they share."""

    columns: np.ndarray  # indices of the selected columns
    scaler: ImputingScaler  # of the selected columns
    paths: list[Sequence[Predictor]]
    is_class_in_training: np.ndarray
    normalizer: CountNormalizer | None = None  # applied first, because it requires all columns

    @property
    def predictors(self) -> list[Predictor]:
        return [predictor for path in self.paths for predictor in path]

    @property
    def active_columns(self) -> np.ndarray:
        """The columns on which the first predictor depends."""
        fit = self.predictors[0]
        if isinstance(fit, LinearPredictor) and fit.degree == 1:
            return self.columns[fit.coef.any(axis=1)]
        return self.columns

    def drop_inactive_columns(self) -> FittedGrid:
        """Return the first predictor, with only the columns on which it depends, or else with one."""
        fit = self.predictors[0]
        if len(self.active_columns) == len(self.columns) or not isinstance(fit, LinearPredictor):
            return self[0]
        indices = np.flatnonzero(fit.coef.any(axis=1)) if fit.coef.any() else np.arange(1)
        paths: list[Sequence[Predictor]] = [[replace(fit, coef=fit.coef[indices])]]
        return replace(self, columns=self.columns[indices], scaler=self.scaler.take_columns(indices), paths=paths)

    def __getitem__(self, index: int) -> FittedGrid:
        return replace(self, paths=[[self.predictors[index]]])

    def transform(self, matrix: np.ndarray) -> np.ndarray:
        matrix = self.normalizer.transform(matrix) if self.normalizer else matrix
        return self.scaler.transform(matrix if len(self.columns) == matrix.shape[1] else matrix[:, self.columns])

    def compute_scores(self, matrix: np.ndarray, is_transformed: bool = False) -> np.ndarray:
        """Return (combinations, samples, outputs). A class that was absent from training scores -inf."""
        X = matrix if is_transformed else self.transform(matrix)
        scores = np.full((len(self.predictors), len(X), len(self.is_class_in_training)), -np.inf)
        scores[:, :, self.is_class_in_training] = np.concatenate([score_path(path, X) for path in self.paths])
        return scores


@dataclass
class Dataset:
    matrix: np.ndarray  # one-hot encoded, but not normalized, imputed or scaled
    y: np.ndarray  # indices into `classes`, or numbers
    classes: Sequence[str] = ()  # empty for regression
    scale: Scale = "zscore"
    select: int | None = None  # the number of columns that each fit keeps
    balanced: bool = True
    seed: int = 0
    positive_index: int | None = None  # None unless there are two classes
    threshold: ThresholdTarget | None = None  # None predicts the class with the highest score
    count_columns: np.ndarray | None = None  # indices of the columns that hold read counts
    excluded_columns: np.ndarray | None = None  # those of them that only contribute to the library size

    def __post_init__(self) -> None:
        self.matrix = np.ascontiguousarray(self.matrix)  # Every fit indexes rows.
        self.has_missing_values = not np.isfinite(self.matrix).all()
        self.has_missing_values |= self.count_columns is not None  # A sample without reads is normalized to NaN.
        self.class_priors = np.bincount(self.y) / len(self) if self.classes else np.ones(1)

    def __len__(self) -> int:
        return len(self.y)

    def fit_grid(self, grid: ParameterGrid, rows: np.ndarray, always_impute: bool = False) -> FittedGrid:
        """Fit the whole pipeline to `rows` only. `always_impute` stores medians even if no value is missing."""
        rows = self.subsample_rows(rows, grid.model.max_samples)
        normalizer, Y = self.fit_normalizer(rows), self.encode_targets(rows)
        columns, scaler, X = self.fit_preprocessing(rows, always_impute, normalizer)
        is_class_in_training = np.ones(len(Y)) @ Y > 0 if self.classes else np.ones(1, bool)
        Y = Y.compress(is_class_in_training, axis=1)
        if self.classes and Y.shape[1] == 1:
            constant = LinearPredictor(np.zeros((len(columns), 1)), np.zeros(1))
            return FittedGrid(columns, scaler, [[constant] * len(grid.combinations)], is_class_in_training, normalizer)
        data = TrainingData(X, Y, self._balance_weights(rows, np.ones_like(self.class_priors)), bool(self.classes))
        return FittedGrid(columns, scaler, grid.fit_paths(data), is_class_in_training, normalizer)

    def fit_normalizer(self, rows: np.ndarray) -> CountNormalizer | None:
        if self.count_columns is None:
            return None
        matrix, y = self.matrix[rows], self.y[rows]
        counts = matrix.take(self.count_columns, axis=1)
        is_kept = find_expressed_genes(counts, np.unique_counts(y).counts if self.classes else None)
        if self.excluded_columns is not None:  # The user chose the others.
            is_kept |= ~np.isin(self.count_columns, self.excluded_columns)
        strata = y if self.classes else np.argsort(np.argsort(y, stable=True)) * 3 // len(y)
        depth_effect = measure_group_effect(np.log1p(np.nansum(counts, axis=1, keepdims=True)), strata)
        return CountNormalizer.fit(matrix, self.count_columns[is_kept], depth_effect.p < _MAX_DEPTH_P)

    def normalize_counts(self, rows: np.ndarray | None = None) -> Dataset:
        """Return the dataset under the normalization of `rows` (default: all), with 0 for the unexpressed genes."""
        if not (normalizer := self.fit_normalizer(np.arange(len(self)) if rows is None else rows)):
            return self
        matrix = normalizer.transform(self.matrix)
        matrix[:, self._find_unused_columns(normalizer)] = 0
        return replace(self, matrix=matrix, count_columns=None, excluded_columns=None)

    def _find_unused_columns(self, normalizer: CountNormalizer) -> np.ndarray:
        """Return the counts that are no features. Where the user chose the features, all of these are used."""
        assert self.count_columns is not None
        if self.excluded_columns is not None:
            return self.excluded_columns
        return np.setdiff1d(self.count_columns, normalizer.columns, assume_unique=True)

    def fit_preprocessing(
        self, rows: np.ndarray, always_impute: bool = False, normalizer: CountNormalizer | None = None
    ) -> tuple[np.ndarray, ImputingScaler, np.ndarray]:
        """Return the selected columns, their scaler, and their scaled values in `rows`."""
        matrix, columns = self.matrix.take(rows, axis=0), np.arange(self.matrix.shape[1])
        if normalizer:
            columns = np.delete(columns, self._find_unused_columns(normalizer))
            matrix = normalizer.transform(matrix).take(columns, axis=1)
        scaler = ImputingScaler.fit(matrix, self.scale, ddof=0, impute=always_impute or self.has_missing_values)
        X = scaler.transform(matrix, overwrite=True)
        if not self.select or self.select >= len(columns):
            return columns, scaler, X
        explained = compute_explained_variance(X, self.encode_targets(rows))
        indices = np.sort(np.argsort(-explained, kind="stable")[: self.select])
        return columns[indices], scaler.take_columns(indices), X[:, indices]

    def encode_targets(self, rows: np.ndarray) -> np.ndarray:
        return np.eye(len(self.classes)).take(self.y[rows], axis=0) if self.classes else self.y[rows, None]

    def decode_scores(self, scores: np.ndarray) -> np.ndarray:
        return scores.argmax(axis=-1) if self.classes else scores[..., 0]

    def compute_losses(self, predicted: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return each sample's zero-one loss or squared error."""
        return (predicted != self.y[rows]).astype(float) if self.classes else (predicted - self.y[rows]) ** 2

    def compute_error(self, scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self.compute_losses(self.decode_scores(scores), rows) @ self.compute_error_weights(rows) / len(rows)

    def compute_error_weights(self, rows: np.ndarray) -> np.ndarray:
        """Average balanced and uniform weights: balanced ones alone underweight false positives of a rare class."""
        return self._balance_weights(rows, self.class_priors + 1 / len(self.class_priors))

    def _balance_weights(self, rows: np.ndarray, priors: np.ndarray) -> np.ndarray:
        return compute_prior_weights(self.y[rows], priors) if self.classes and self.balanced else np.ones(len(rows))

    def subsample_rows(self, rows: np.ndarray, max_count: int | None) -> np.ndarray:
        """Draw at most `max_count` rows, stratified. With `balanced`, the largest classes are reduced first."""
        if max_count is None or len(rows) <= max_count:
            return rows
        rows = np.random.default_rng(self.seed).permutation(rows)
        if self.classes:
            y = self.y[rows]
            rows = rows[np.argsort(rank_within_class(y) / (1 if self.balanced else self.class_priors[y]), stable=True)]
        return np.sort(rows[:max_count])

    @cached_property
    def summary(self) -> DataSummary:
        feature_std, column_count = 1.0, self.matrix.shape[1]
        if normalizer := self.fit_normalizer(np.arange(len(self))):
            column_count -= len(self._find_unused_columns(normalizer))
        if self.scale != "zscore":
            matrix = self.normalize_counts().matrix[self.subsample_rows(np.arange(len(self)), 1000)]
            feature_std = np.sqrt(ImputingScaler.fit(matrix, self.scale).transform(matrix).var(axis=0).mean()) or 1.0
        target_std = np.sqrt(len(self.classes) - 1) / len(self.classes) if self.classes else self.y.std()
        selected_count = min(self.select or column_count, column_count)
        return DataSummary(len(self), selected_count, float(feature_std), float(target_std))


def compute_prior_weights(y: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """Return sample weights with mean 1 whose sums per class are proportional to `priors`."""
    weights = priors[y] / np.bincount(y)[y]
    return weights / weights.mean()


def compute_explained_variance(X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """Return the fraction of each column's variance that the targets explain, which is monotonic in the F statistic."""
    X = X - X.mean(axis=0)
    centered = Y - Y.mean(axis=0)  # Uncentered indicators would explain the rounding error of a constant column.
    sizes = ((centered if Y.shape[1] == 1 else Y) ** 2).sum(axis=0)
    explained = ((centered.T @ X) ** 2 / np.maximum(sizes, 1e-300)[:, None]).sum(axis=0)
    return explained / np.maximum(np.einsum("ij,ij->j", X, X), 1e-300)


def rank_within_class(labels: np.ndarray) -> np.ndarray:
    """Return, for each sample, the number of earlier samples with the same label."""
    order = np.argsort(labels, kind="stable")
    ranks = np.empty(len(labels), int)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks
