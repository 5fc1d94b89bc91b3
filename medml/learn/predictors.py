"""Fitted models as plain arrays. Each computes a score per class (the argmax is the prediction), or one number."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import isqrt
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax, logsumexp

from medml.numerics.pairwise import compute_squared_distances
lazy from medml.learn.solvers.neighbors import find_nearest_rows

_ROW_CHUNK_SIZE = 1024
_POINT_CHUNK_SIZE = 128


class Predictor:
    @classmethod
    def score_path(cls, path: Sequence[Any], X: np.ndarray) -> np.ndarray:
        """Score predictors of this class that one `fit_path` call returned: (predictors, samples, outputs)."""
        raise NotImplementedError


@dataclass(frozen=True)
class LinearPredictor(Predictor):
    coef: np.ndarray  # (terms, outputs)
    intercept: np.ndarray
    degree: int = 1
    is_pairwise: bool = False  # one output per pair of classes; see `aggregate_pairs`

    @classmethod
    def score_path(cls, path: Sequence[Self], X: np.ndarray) -> np.ndarray:
        terms = expand_polynomial(X, max(fit.degree for fit in path))
        coefs = np.zeros((len(path), len(path[0].intercept), terms.shape[1]))
        for padded, fit in zip(coefs, path, strict=True):
            padded[:, : len(fit.coef)] = fit.coef.T
        products = np.tensordot(coefs, terms.T, 1).transpose(0, 2, 1)
        outputs = [product + fit.intercept for product, fit in zip(products, path, strict=True)]
        return np.array(list(map(aggregate_pairs, outputs)) if path[0].is_pairwise else outputs)


@dataclass(frozen=True)
class KernelPredictor(Predictor):
    kernel: str
    gamma: float
    degree: int
    points: np.ndarray
    coef: np.ndarray  # (points, outputs)
    intercept: np.ndarray
    is_pairwise: bool = False

    @classmethod
    def score_path(cls, path: Sequence[Self], X: np.ndarray) -> np.ndarray:
        first = path[0]
        kernel = compute_kernel(X, first.points, first.kernel, first.gamma, first.degree)
        outputs = (fit.compute_outputs(kernel) for fit in path)
        return np.array(list(map(aggregate_pairs, outputs) if first.is_pairwise else outputs))

    def compute_outputs(self, kernel: np.ndarray) -> np.ndarray:
        """Return kernel @ coef + intercept. SVM points are sorted by class, which makes `coef` block-sparse."""
        if self.coef.all():
            return kernel @ self.coef + self.intercept
        sums = np.zeros((self.coef.shape[1], len(kernel)))
        for start in range(0, len(self.coef), _POINT_CHUNK_SIZE):
            chunk = slice(start, start + _POINT_CHUNK_SIZE)
            is_nonzero = self.coef[chunk].any(axis=0)
            sums[is_nonzero] += self.coef[chunk, is_nonzero].T @ kernel[:, chunk].T
        return sums.T + self.intercept


@dataclass(frozen=True)
class NeighborsPredictor(Predictor):
    metric: str
    k: int
    points: np.ndarray  # transformed by `normalize_rows`
    targets: np.ndarray
    weights: np.ndarray
    is_classification: bool

    @classmethod
    def score_path(cls, path: Sequence[Self], X: np.ndarray) -> np.ndarray:
        first, ks = path[0], [fit.k for fit in path]
        nearest = find_nearest_rows(normalize_rows(X, first.metric), first.points, max(ks))
        weights, targets = first.weights[nearest], first.targets[nearest]
        if first.is_classification:
            weights = weights * (1 - 1e-9 * np.arange(max(ks)))  # Nearer neighbors break tied votes.
        return np.array([(weights[:, None, :k] @ targets[:, :k])[:, 0] / weights[:, :k].sum(1)[:, None] for k in ks])


@dataclass(frozen=True)
class ForestPredictor(Predictor):
    """Decision trees, as arrays with a row per node. A leaf is its own child."""

    roots: np.ndarray
    children: np.ndarray  # (nodes, 2): the second is for values above the threshold
    features: np.ndarray
    thresholds: np.ndarray
    values: np.ndarray  # (nodes, outputs)
    depth: int
    is_classification: bool

    @classmethod
    def score_path(cls, path: Sequence[Self], X: np.ndarray) -> np.ndarray:
        return np.array([fit.compute_scores(X.astype(np.float32)) for fit in path])  # scikit-learn's precision

    def compute_scores(self, X: np.ndarray) -> np.ndarray:
        nodes, rows = np.repeat(self.roots[:, None], len(X), axis=1), np.arange(len(X))
        for _ in range(min(self.depth, len(self.children))):
            nodes = self.children[nodes, (X[rows, self.features[nodes]] > self.thresholds[nodes]).astype(int)]
        means = self.values[nodes].mean(axis=0)
        return np.log(means + 1 / len(self.roots)) if self.is_classification else means


@dataclass(frozen=True)
class EnsemblePredictor(Predictor):
    members: list[Predictor]  # for classification, their scores are log-probabilities up to a constant
    is_classification: bool

    @classmethod
    def score_path(cls, path: Sequence[Self], X: np.ndarray) -> np.ndarray:
        scores = np.array([score_path(members, X) for members in zip(*(fit.members for fit in path), strict=True)])
        return logsumexp(log_softmax(scores, axis=-1), axis=0) if path[0].is_classification else scores.mean(axis=0)


def score_path(path: Sequence[Predictor], X: np.ndarray) -> np.ndarray:
    """Score `X` in chunks of rows, which bounds the size of a kernel matrix."""
    starts = range(0, max(len(X), 1), _ROW_CHUNK_SIZE)
    return np.concatenate([path[0].score_path(path, X[start : start + _ROW_CHUNK_SIZE]) for start in starts], axis=1)


def expand_polynomial(X: np.ndarray, degree: int) -> np.ndarray:
    """Append all products of 2 to `degree` features."""
    if degree == 1:
        return X
    factors = [np.array(list(combinations_with_replacement(range(X.shape[1]), d))) for d in range(2, degree + 1)]
    return np.hstack([X, *(X[:, terms].prod(axis=2) for terms in factors)])


def compute_kernel(a: np.ndarray, b: np.ndarray, kernel: str, gamma: float, degree: int) -> np.ndarray:
    if kernel == "rbf":
        exponents = compute_squared_distances(a, b)
        exponents *= -gamma
        return np.exp(exponents, out=exponents)
    return a @ b.T if kernel == "linear" else (gamma * (a @ b.T) + 1) ** degree


def normalize_rows(X: np.ndarray, metric: str) -> np.ndarray:
    """Transform rows so that their Euclidean distances are monotonic in `metric`."""
    if metric == "euclidean":
        return X
    X = X - X.mean(axis=1, keepdims=True) if metric == "pearson" else X
    return X / np.maximum(np.linalg.norm(X, axis=1, keepdims=True), 1e-300)


def aggregate_pairs(decisions: np.ndarray) -> np.ndarray:
    """Convert one-vs-one decisions (0-1, 0-2, ...; positive for the first class) to each class's minimum margin.

    The class with the most votes, which is libsvm's prediction, always has the highest score.
    """
    class_count = (1 + isqrt(1 + 8 * decisions.shape[1])) // 2
    first, second = np.triu_indices(class_count, 1)
    margins = np.full((class_count, class_count, len(decisions)), np.inf)
    margins[first, second], margins[second, first] = decisions.T, -decisions.T
    return set_argmax(margins.min(axis=1).T, (margins > 0).sum(axis=1).argmax(axis=0))


def set_argmax(scores: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Increase scores in place where necessary, so that each row's argmax is its `predicted` class."""
    rows = np.flatnonzero(scores.argmax(axis=1) != predicted)
    scores[rows, predicted[rows]] = scores[rows].max(axis=1) + 1e-6
    return scores
