"""Multinomial regression with an L1 penalty, by proximal Newton steps (Lee, Sun and Saunders 2014)."""

from functools import partial
from itertools import pairwise

import numpy as np

from medml.learn.estimator import TrainingData
from medml.learn.solvers.active_set import solve_lasso_path
from medml.learn.solvers.log_loss import compute_log_loss
from medml.learn.solvers.multinomial import Solutions, warn_of_nonconvergence
from medml.learn.solvers.working_set import Solution, solve_on_working_sets

_MAX_NEWTON_STEPS = 200
_MIN_ENTERING_COUNT = 32


def fit_l1_path(data: TrainingData, penalties: list[float], tol: float) -> Solutions:
    X, weights, priors = data.X - data.feature_means, data.weights / len(data.X), data.target_means
    targets, lams = np.ascontiguousarray(data.Y.T * weights), np.array(penalties, float)
    start = Solution(np.zeros((len(priors), X.shape[1])), np.log(priors), targets - np.outer(priors, weights))
    solve = partial(_solve_penalties, targets, weights, tol * (np.sqrt(weights @ X**2).mean() or 1.0))
    coefs, intercepts = solve_on_working_sets(X, start, lams, solve) if data.is_wide else solve(X, start, lams)[:2]
    shifts = start.intercept.mean() - intercepts.mean(axis=1, keepdims=True)  # The loss leaves their mean undetermined.
    return zip(coefs.mT, intercepts + shifts, strict=True)


def _solve_penalties(
    targets: np.ndarray, weights: np.ndarray, tol: float, X: np.ndarray, start: Solution, penalties: np.ndarray
) -> Solution:
    """Each warm start is extrapolated along the path, as far as no coefficient changes its sign."""
    Z, coef = np.vstack([X.T, np.ones(len(X))]), np.column_stack([start.coef, start.intercept])
    is_penalized = np.tile(np.arange(len(Z)) < X.shape[1], len(coef)).astype(float)
    coefs, residuals = np.empty((len(penalties), *coef.shape)), np.empty((len(penalties), *targets.shape))
    for index, penalty in enumerate(penalties):
        if index > 1:
            extrapolated = 2 * coef - coefs[index - 2]
            coef = extrapolated * (extrapolated * coef > 0)
        residuals[index] = _minimize_loss(Z, targets, weights, coef, penalty * is_penalized, tol)
        coefs[index] = coef
    return Solution(coefs[:, :, :-1], coefs[:, :, -1], residuals)


def _minimize_loss(
    Z: np.ndarray, targets: np.ndarray, weights: np.ndarray, coef: np.ndarray, penalties: np.ndarray, tol: float
) -> np.ndarray:
    """Update `coef` in place until the KKT conditions hold, and return the residuals. `penalties` is flat."""
    b, (loss, p) = coef.reshape(-1), compute_log_loss(coef @ Z, targets, weights)
    for _ in range(_MAX_NEWTON_STEPS):
        residuals, is_zero = targets - weights * p, b == 0
        negative_gradient = (residuals @ Z.T).reshape(-1)
        violations = np.abs(negative_gradient - penalties * np.sign(b)) - penalties * is_zero
        if (max_violation := violations.max()) < tol:
            return residuals
        priorities = np.where(is_zero, violations, np.inf)
        indices, active_count = (priorities > 0).nonzero()[0], len(b) - int(np.count_nonzero(is_zero))
        if len(indices) > (max_count := active_count + max(_MIN_ENTERING_COUNT, active_count)):
            indices = np.sort(np.argpartition(-priorities, max_count)[:max_count])
        hessian, start, factors = _compute_hessian(Z, weights, p, indices), b[indices], penalties[indices]
        step_tol = (max_violation / 30) ** 2
        (updated,) = solve_lasso_path(hessian, negative_gradient[indices], start, factors[None], step_tol)
        max_loss = loss + factors @ np.abs(start) + 1e-14
        for _ in range(60):  # backtracking
            b[indices] = updated
            loss, p = compute_log_loss(coef @ Z, targets, weights)
            if loss + factors @ np.abs(updated) <= max_loss:
                break
            updated = (start + updated) / 2
    warn_of_nonconvergence()
    return targets - weights * p


def _compute_hessian(Z: np.ndarray, weights: np.ndarray, p: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return the log loss's Hessian for the coefficients at the ascending flat `indices`."""
    classes, terms = np.divmod(indices, len(Z))
    rows = Z.take(terms, axis=0) * np.sqrt(weights)
    expected = rows * p.take(classes, axis=0)
    hessian = -(expected @ expected.T)
    for start, stop in pairwise(classes.searchsorted(np.arange(len(p) + 1)).tolist()):
        hessian[start:stop, start:stop] += expected[start:stop] @ rows[start:stop].T
    return hessian
