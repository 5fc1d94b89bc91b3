"""Multinomial regression with an L2 penalty, by preconditioned L-BFGS.

SciPy's L-BFGS-B takes no preconditioner, and needs several times as many iterations at small penalties.
"""

from collections import deque
from collections.abc import Iterator

import numpy as np
from scipy.linalg.blas import strsv
from scipy.linalg.lapack import spotrf

from medml.errors import warn
from medml.learn.estimator import TrainingData
from medml.learn.solvers.log_loss import compute_log_loss
from medml.learn.solvers.ridge import compute_principal_components

_MAX_RESTARTS = 300
_RESTART_INTERVAL = 15  # iterations with one preconditioner
_HISTORY_LENGTH = 10
_MAX_BLOCK_SIZE = 300  # terms
_MAX_BLOCK_SAMPLES = 500

type Solutions = Iterator[tuple[np.ndarray, np.ndarray]]  # coefficients, and intercepts for the centered features


def fit_l2_path(data: TrainingData, penalties: list[float], tol: float) -> Solutions:
    """Solve in the basis of principal components, with warm starts that are extrapolated along the path."""
    components, weights = compute_principal_components(data)[1], data.weights / len(data.X)
    Z = np.ones((len(data.X), components.shape[1] + 1), np.float32)
    for rows in data.row_chunks:
        Z[rows, :-1] = (data.X[rows] - data.feature_means) @ components
    loss = _PenalizedLoss(Z, np.ascontiguousarray(data.Y.T * weights), weights)
    coef = trend = np.zeros((data.Y.shape[1], Z.shape[1]))
    for index, lam in enumerate(penalties):
        coef, previous = loss.find_minimum(np.append(np.full(Z.shape[1] - 1, lam), 0), coef + trend, tol), coef
        trend = coef - previous if index else trend
        yield components @ coef[:, :-1].T, coef[:, -1]


class _Preconditioner:
    """The inverse of the Hessian's block of each class.

    For the last terms, which vary most, and the samples of the highest curvature, a block is exact. The rest adds only
    to the diagonal.
    """

    def __init__(self, Z: np.ndarray, curvatures: np.ndarray, diagonals: np.ndarray) -> None:
        self.diagonals, self.factors, terms = diagonals, [], Z[:, -_MAX_BLOCK_SIZE:]
        count = min(len(Z), _MAX_BLOCK_SAMPLES)
        for curvature, diagonal in zip(curvatures, diagonals, strict=True):
            rows = np.argpartition(curvature, -count)[-count:]
            weighted = terms[rows] * np.sqrt(curvature[rows, None])
            block = weighted.T @ weighted
            np.fill_diagonal(block, 1.001 * diagonal[-_MAX_BLOCK_SIZE:])  # positive definite despite rounding
            self.factors.append(spotrf(block.T, lower=True, clean=False, overwrite_a=True)[0])

    def solve_blocks(self, gradient: np.ndarray) -> np.ndarray:
        """The result sums to 0 over classes: that subspace holds the optimum, and is better conditioned."""
        step = gradient / self.diagonals
        for row, values, factor in zip(step, gradient.astype(np.float32), self.factors, strict=True):
            row[-_MAX_BLOCK_SIZE:] = strsv(factor, strsv(factor, values[-_MAX_BLOCK_SIZE:], lower=1), lower=1, trans=1)
        return step - step.sum(axis=0) / len(step)


class _PenalizedLoss:
    """`Z` is (samples, terms) in single precision. `targets`, the indicators times `weights`, is (classes, samples)."""

    def __init__(self, Z: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        self.Z, self.squares, self.targets, self.weights = Z, Z**2, targets, weights

    def find_minimum(self, penalty: np.ndarray, coef: np.ndarray, tol: float) -> np.ndarray:
        """Iterate from `coef` until each derivative is below `tol` times the root of its second derivative."""
        scores = self._compute_scores(coef).astype(float)
        loss, p = self._evaluate_loss(penalty, coef, scores)
        gradient = self._compute_gradient(penalty, coef, p)
        for _ in range(_MAX_RESTARTS):
            curvatures = (self.weights * p * (1 - p)).astype(np.float32)
            diagonals = curvatures @ self.squares + np.maximum(penalty, 1e-6)
            preconditioner, limits = _Preconditioner(self.Z, curvatures, diagonals), tol * np.sqrt(diagonals)
            history: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=_HISTORY_LENGTH)
            for _ in range(_RESTART_INTERVAL):
                if (np.abs(gradient) <= limits).all():
                    return coef
                step = -_apply_inverse_hessian(gradient, history, preconditioner)
                change = self._compute_scores(step)
                for _ in range(30):  # backtracking
                    trial_scores = scores + change
                    trial_loss, p = self._evaluate_loss(penalty, coef + step, trial_scores)
                    if trial_loss < loss + 1e-4 * np.vdot(gradient, step):
                        break
                    step, change = step / 2, change / 2
                else:
                    return coef  # Rounding errors exceed `tol`.
                coef, scores, loss, previous = coef + step, trial_scores, trial_loss, gradient
                gradient = self._compute_gradient(penalty, coef, p)
                if (curvature := np.vdot(step, gradient - previous)) > 0:
                    history.append((step, gradient - previous, curvature))
        warn_of_nonconvergence()
        return coef

    def _compute_scores(self, coef: np.ndarray) -> np.ndarray:
        return coef.astype(np.float32) @ self.Z.T

    def _evaluate_loss(self, penalty: np.ndarray, coef: np.ndarray, scores: np.ndarray) -> tuple[float, np.ndarray]:
        loss, p = compute_log_loss(scores, self.targets, self.weights)
        return loss + np.vdot(penalty * coef, coef) / 2, p

    def _compute_gradient(self, penalty: np.ndarray, coef: np.ndarray, p: np.ndarray) -> np.ndarray:
        gradient = (p * self.weights - self.targets).astype(np.float32) @ self.Z + penalty * coef
        return gradient - gradient.sum(axis=0) / len(gradient)


def _apply_inverse_hessian(gradient: np.ndarray, history: deque, preconditioner: _Preconditioner) -> np.ndarray:
    """The two-loop recursion (Nocedal 1980). `history` holds steps, changes of the gradient, and their products."""
    direction, factors = gradient.copy(), []
    for step, change, curvature in reversed(history):
        factors.append(np.vdot(step, direction) / curvature)
        direction -= factors[-1] * change
    direction = preconditioner.solve_blocks(direction)
    for (step, change, curvature), factor in zip(history, reversed(factors), strict=True):
        direction += (factor - np.vdot(change, direction) / curvature) * step
    return direction


def warn_of_nonconvergence() -> None:
    warn("Logistic regression did not converge at its smallest penalties. Set larger values of lambda.")
