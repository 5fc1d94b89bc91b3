"""Unpenalized multinomial logistic regression by Newton's method. Class 0 is the reference."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

_MAX_ITERATIONS = 25


class GlmFit(NamedTuple):
    design: np.ndarray  # a column of ones, then the estimable columns
    is_estimable: np.ndarray  # false for a column that later columns and the intercept determine
    coef: np.ndarray  # (design columns, classes - 1)
    probabilities: np.ndarray
    has_converged: bool  # false if the classes are separable, and some coefficient is infinite


def fit_glm(X: np.ndarray, Y: np.ndarray) -> GlmFit:
    """Maximize the likelihood of the class indicators `Y`."""
    is_estimable = _find_estimable_columns(X)
    design = np.column_stack([np.ones(len(X)), X[:, is_estimable]])
    coef = np.zeros((design.shape[1], Y.shape[1] - 1))
    log_p = np.full(Y.shape, -np.log(Y.shape[1]))
    for _ in range(_MAX_ITERATIONS):
        gradient = (Y - np.exp(log_p))[:, 1:].T @ design
        solution = np.linalg.lstsq(compute_information(design, np.exp(log_p)), gradient.ravel())[0]
        step = solution.reshape(gradient.shape).T
        change = np.pad(design @ step, ((0, 0), (1, 0)))
        if np.abs(change).max() < 1e-6:
            return GlmFit(design, is_estimable, coef + step, np.exp(log_p), True)
        while np.vdot(Y, (trial := log_softmax(log_p + change, axis=1)) - log_p) < -1e-9:
            step, change = step / 2, change / 2
        coef, log_p = coef + step, trial
    return GlmFit(design, is_estimable, coef, np.exp(log_p), False)


def compute_information(design: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return Fisher's information matrix of the coefficients, ordered by class and then by column."""
    p = probabilities[:, 1:].T
    return np.block([[design.T * (p[j] * ((j == k) - p[k])) @ design for k in range(len(p))] for j in range(len(p))])


def _find_estimable_columns(X: np.ndarray) -> np.ndarray:
    """Of collinear columns, drop the first: a category's first level is then its reference, as in R."""
    reversed_design = np.column_stack([np.ones(len(X)), X[:, ::-1]])
    residual_norms = np.zeros(reversed_design.shape[1])
    diagonal = np.abs(np.linalg.qr(reversed_design, mode="r").diagonal())
    residual_norms[: len(diagonal)] = diagonal
    return (residual_norms > 1e-7 * np.linalg.norm(reversed_design, axis=0))[:0:-1]
