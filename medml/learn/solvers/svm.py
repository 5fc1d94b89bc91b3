"""Support vector machines on a Gram matrix that is computed once for all values of C."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import comb
from typing import ClassVar, NamedTuple

import numpy as np

from medml.errors import MedmlError, warn
from medml.learn.estimator import Estimator, TrainingData
from medml.learn.predictors import KernelPredictor
from medml.learn.solvers.smo import solve_svm_path

_MAX_COEFFICIENT_COUNT = 100_000_000  # of a path, which has one per sample, pair of classes and value of C
_EPSILON = 0.1  # in standard deviations of the outcome


class Svm(Estimator):
    """One-vs-one classification, or epsilon regression on the standardized outcome."""

    C: float = 1.0
    tol: float = 1e-3

    kernel: ClassVar[str]
    path_parameter = "C"
    max_samples = 5000

    def fit_path(self, data: TrainingData, values: list[float]) -> Sequence:
        kernel = self.kernel, getattr(self, "gamma", 1.0), getattr(self, "degree", 1)
        coefs, intercepts = self.solve_path(data.compute_gram(*kernel).astype(np.float32), data, values)
        support = np.flatnonzero(coefs.any(axis=(0, 1)))
        support = support[np.argsort(data.Y[support].argmax(axis=1), kind="stable")]  # by class, for KernelPredictor
        points = data.X[support]
        return [
            KernelPredictor(*kernel, points, coef.T[support], intercept, data.is_classification)
            for coef, intercept in zip(coefs, intercepts, strict=True)
        ]

    def solve_embedded_path(
        self, embedding: np.ndarray, data: TrainingData, values: list[float]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Return the weights and intercepts of a linear SVM on `embedding` for each value of C."""
        center = embedding.mean(axis=0)
        centered = embedding - center  # Only the intercepts depend on the origin, and single precision then suffices.
        rounded = centered.astype(np.float32)
        coefs, intercepts = self.solve_path(rounded @ rounded.T, data, values)
        weights = np.zeros((*intercepts.shape, len(center)))
        for rows in map(np.flatnonzero, data.Y.T) if data.is_classification else [np.arange(len(centered))]:
            class_coefs = coefs[:, :, rows]
            is_nonzero = class_coefs.any(axis=2)  # for the pairs with this class
            weights[is_nonzero] += class_coefs[is_nonzero] @ centered[rows]
        return zip(weights.mT, intercepts - weights @ center, strict=True)

    def solve_path(self, gram: np.ndarray, data: TrainingData, values: list[float]) -> tuple[np.ndarray, np.ndarray]:
        """Return coefficients of shape (values, outputs, samples), and intercepts of shape (values, outputs)."""
        output_count = comb(data.Y.shape[1], 2) if data.is_classification else 1
        if len(values) * len(data.X) * output_count > _MAX_COEFFICIENT_COUNT:
            raise MedmlError(
                f"An SVM fits each pair of classes, and {data.Y.shape[1]:,} classes of {len(data.X):,} samples need "
                "too much memory. Set train.models without SVMs, for example to [lda, logistic]."
            )
        costs, tol = np.array(values, float), float(self.tol)
        if not (output_count and costs.min() > 0):
            raise ValueError(f"An SVM requires C > 0, and more than one class; got C = {costs.min():g}.")
        coefs, intercepts = np.zeros((len(costs), output_count, len(gram))), np.zeros((len(costs), output_count))
        mean, std = (0.0, 1.0) if data.is_classification else (data.Y.mean(), data.Y.std() or 1.0)
        problems = (
            _iter_class_pairs(data)
            if data.is_classification
            else [_build_regression_problem((data.Y[:, 0] - mean) / std)]
        )
        for output, problem in enumerate(problems):
            coef, intercept, has_converged = solve_svm_path(gram, *problem, costs, tol)
            coefs[:, output, problem.rows], intercepts[:, output] = std * coef, mean + std * intercept
            for C in costs[~has_converged]:
                warn(f"An SVM did not converge with C = {C:g}. Set smaller values of C, or scale the features.")
        return coefs, intercepts


class _DualProblem(NamedTuple):
    """The arguments of `solve_svm_path` that define one output."""

    rows: np.ndarray
    targets: np.ndarray
    bounds: np.ndarray
    epsilon: float


def _iter_class_pairs(data: TrainingData) -> Iterator[_DualProblem]:
    """Yield the pairs 0-1, 0-2, ..., with the target 1 for the first class and -1 for the second."""
    for first, second in combinations(map(np.flatnonzero, data.Y.T), 2):
        rows, targets = np.concatenate([first, second]), np.ones(len(first) + len(second))
        targets[len(first) :] = -1
        limits = targets * data.weights[rows]
        yield _DualProblem(rows, targets, np.array([np.minimum(limits, 0), np.maximum(limits, 0)]), 0.0)


def _build_regression_problem(outcome: np.ndarray) -> _DualProblem:
    return _DualProblem(np.arange(len(outcome)), outcome, np.outer([-1.0, 1.0], np.ones(len(outcome))), _EPSILON)
