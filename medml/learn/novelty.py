"""Novelty detection for single samples, and drift detection for a plate or table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import Any, Literal

import numpy as np

from medml.learn.dataset import compute_explained_variance
from medml.learn.solvers.ridge import compute_spectrum
from medml.numerics.anova import compute_group_means
from medml.numerics.pairwise import compute_squared_distances

FALSE_POSITIVE_RATE = 0.01
_MAX_COMPONENTS = 20
_MARKERS_PER_CLASS = 10
_MIN_SAMPLES_WITH_OUTLIER = 50
_MAX_RESIDUAL = 5.0  # Clipping limits one outlier's effect on a feature's mean residual.

# For each fold, all rows of the features that were selected without that fold.
type FoldMatrices = Sequence[np.ndarray]


class DriftVerdict(StrEnum):
    OK = auto()
    CAUTION = auto()
    DRIFTED = auto()


@dataclass(frozen=True)
class NoveltyDetector:
    """The Mahalanobis distance to the nearest class mean, with a probabilistic PCA model of the pooled covariance."""

    inverse_std: np.ndarray  # of each feature within classes
    centers: np.ndarray
    components: np.ndarray  # scaled so that |z|² - |z·components|² is the squared distance times `noise_variance`
    noise_variance: float
    threshold: float = np.inf

    @classmethod
    def fit(cls, X: np.ndarray, labels: np.ndarray, folds: np.ndarray, fold_matrices: FoldMatrices) -> NoveltyDetector:
        """Fit the detector, with a quantile of out-of-fold distances per feature as its threshold."""
        distances = [
            cls._fit_covariance(matrix[folds != fold], labels[folds != fold]).score_samples(matrix[folds == fold])[0]
            / matrix.shape[1]
            for fold, matrix in zip(np.unique(folds), fold_matrices, strict=True)
        ]
        threshold = np.quantile(np.concatenate(distances), 1 - FALSE_POSITIVE_RATE, method="higher")
        return replace(cls._fit_covariance(X, labels), threshold=float(threshold * X.shape[1]))

    @classmethod
    def _fit_covariance(cls, X: np.ndarray, labels: np.ndarray) -> NoveltyDetector:
        centers, residuals, inverse_std = _fit_class_means(X, labels)
        variances, components = compute_spectrum(residuals * inverse_std)
        start = len(variances) - min(_MAX_COMPONENTS, len(X) // 10, max(len(variances) - 1, 0))
        noise = max(variances[:start].sum() / max(np.count_nonzero(inverse_std) - len(variances[start:]), 1), 0.01)
        components = components[:, start:] * np.sqrt(np.maximum(1 - noise / variances[start:], 0))
        return cls(inverse_std, centers * inverse_std, components, float(noise))

    def score_samples(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each sample's squared distance to the nearest class, and each feature's sum of residuals."""
        Z = X * self.inverse_std
        distances = compute_squared_distances(Z, self.centers)
        if self.components.size:
            distances -= compute_squared_distances(Z @ self.components, self.centers @ self.components)
        Z -= self.centers[distances.argmin(axis=1)]
        return distances.min(axis=1) / self.noise_variance, Z.clip(-_MAX_RESIDUAL, _MAX_RESIDUAL, out=Z).sum(axis=0)


@dataclass(frozen=True)
class MarkerDetector:
    """The mean squared distance to the nearest class, on only the features that best tell that class from the rest.

    A sample of an unseen class lacks every class's markers, which the noise of many other features would hide.
    """

    columns: np.ndarray  # (classes, markers), as are the next two
    centers: np.ndarray
    inverse_std: np.ndarray
    threshold: float = np.inf

    @classmethod
    def fit(cls, X: np.ndarray, labels: np.ndarray, folds: np.ndarray, fold_matrices: FoldMatrices) -> MarkerDetector:
        """Fit the detector, with a quantile of out-of-fold distances as its threshold."""
        distances = [
            cls._fit_markers(matrix[folds != fold], labels[folds != fold]).score_samples(matrix[folds == fold])
            for fold, matrix in zip(np.unique(folds), fold_matrices, strict=True)
        ]
        # Rounding down keeps one atypical training sample from setting the threshold.
        method: Literal["lower", "higher"] = "lower" if len(X) >= _MIN_SAMPLES_WITH_OUTLIER else "higher"
        threshold = np.quantile(np.concatenate(distances), 1 - FALSE_POSITIVE_RATE, method=method)
        return replace(cls._fit_markers(X, labels), threshold=float(threshold))

    @classmethod
    def _fit_markers(cls, X: np.ndarray, labels: np.ndarray) -> MarkerDetector:
        explained = np.array([compute_explained_variance(X, (labels == c)[:, None] * 1.0) for c in np.unique(labels)])
        columns = np.argsort(-explained, axis=1, kind="stable")[:, :_MARKERS_PER_CLASS]
        centers, _, inverse_std = _fit_class_means(X, labels)
        return cls(columns, np.take_along_axis(centers, columns, axis=1), inverse_std[columns])

    def score_samples(self, X: np.ndarray) -> np.ndarray:
        return (((X[:, self.columns] - self.centers) * self.inverse_std) ** 2).mean(axis=2).min(axis=1)


def _fit_class_means(X: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the class means, residuals whose Gram matrix is the pooled covariance, and each feature's inverse SD."""
    classes, labels = np.unique(labels, return_inverse=True)
    centers = compute_group_means(X, labels)
    residuals = (X - centers[labels]) / np.sqrt(max(len(X) - len(classes), 1))
    std = np.maximum(np.linalg.norm(residuals, axis=0), 0.1 * X.std(axis=0))
    return centers, residuals, np.divide(1, std, out=np.zeros_like(std), where=std > 1e-12 * np.abs(X).max(axis=0))


def compute_bounds(X: np.ndarray) -> np.ndarray:
    """Return each feature's lower and upper bound: its extreme, extended by at least its distance from the quartile.

    With few samples or many features the extension grows, so that with exponential tails few samples exceed a bound.
    """
    (low, first, third, high), (count, feature_count) = np.quantile(X, [0, 0.25, 0.75, 1], axis=0), X.shape
    factor = max(1, np.log(4 * feature_count / (FALSE_POSITIVE_RATE * count)) / np.log(max(count / 4, 2)))
    margins = factor * np.maximum([first - low, high - third], X.std(axis=0)) + 1e-6
    return np.array([low - margins[0], high + margins[1]])


@dataclass(frozen=True)
class Drift:
    """Additive drift statistics of a set of samples."""

    sample_count: int = 0
    novel_count: int = 0
    incomplete_count: int = 0
    residual_sums: np.ndarray | float = 0.0

    def __add__(self, other: Drift) -> Drift:
        return Drift(*(value + getattr(other, name) for name, value in vars(self).items()))

    def summarize_drift(self, features: Sequence[str]) -> dict[str, Any]:
        """Return the verdict and its evidence. Thresholds include a margin for sampling error.

        Residuals are relative to each sample's nearest class, so a change of class frequencies is not drift.
        """
        count = max(self.sample_count, 1)
        shifts = np.broadcast_to(self.residual_sums / count, len(features))
        shifted = [j for j in np.argsort(-np.abs(shifts)) if abs(shifts[j]) > 1 + 3 / np.sqrt(count)]
        verdict = DriftVerdict.OK
        for level, rate, fraction in ((DriftVerdict.CAUTION, 0.05, 0.05), (DriftVerdict.DRIFTED, 0.25, 0.2)):
            max_novel_count = rate * count + 2 * np.sqrt(count * rate * (1 - rate))
            if self.novel_count > max_novel_count or len(shifted) > fraction * len(features):
                verdict = level
        return {
            "verdict": verdict,
            "samples": self.sample_count,
            "unfamiliar": self.novel_count,
            "incomplete": self.incomplete_count,
            "features": len(features),
            "shifted_features": len(shifted),
            "largest_shifts": {features[j]: round(float(shifts[j]), 2) for j in shifted[:10]},
        }
