"""Paths of L1 penalties on wide matrices, of which only a working set of columns enters the solver."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_MIN_CANDIDATE_COUNT = 64  # inactive columns in a working set
_BATCH_COUNT = 10  # of penalties, in a path


class Solution(NamedTuple):
    """For several penalties, each array has one more leading axis."""

    coef: np.ndarray  # (outputs, columns)
    intercept: np.ndarray
    residuals: np.ndarray  # (outputs, samples); their product with the matrix is the loss's negative gradient


type Solver = Callable[[np.ndarray, Solution, np.ndarray], Solution]  # of columns, a warm start and penalties


def solve_on_working_sets(
    X: np.ndarray, start: Solution, penalties: np.ndarray, solve: Solver
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients and the intercepts for each of the descending `penalties`.

    Each round solves a batch of penalties, and keeps the solutions at which all other columns meet the KKT conditions.
    """
    coefs, intercepts = np.zeros((len(penalties), *start.coef.shape)), np.zeros((len(penalties), len(start.coef)))
    coef, priorities = start.coef, np.abs(start.residuals @ X).max(axis=0)
    index, candidate_count = 0, _MIN_CANDIDATE_COUNT
    while index < len(penalties):
        batch, is_active = penalties[index : index + 1 + len(penalties) // _BATCH_COUNT], coef.any(axis=0)
        size = min(2 * np.count_nonzero(is_active) + candidate_count, X.shape[1])
        columns = np.sort(np.argpartition(np.where(is_active, -np.inf, -priorities), size - 1)[:size])
        path = solve(X.take(columns, axis=1), start._replace(coef=coef.take(columns, axis=1)), batch)
        gradients = (path.residuals.reshape(-1, len(X)) @ X).reshape(len(batch), len(coef), -1)
        violations = np.abs(gradients, out=gradients).max(axis=1) - batch[:, None]
        violations[:, columns] = np.minimum(violations[:, columns], 0)
        solved_count = int(np.sum(np.maximum.accumulate(violations.max(axis=1)) <= 0))
        coefs[index : index + solved_count, :, columns] = path.coef[:solved_count]
        intercepts[index : index + solved_count] = path.intercept[:solved_count]
        last = min(solved_count, len(batch) - 1)
        start, coef = Solution(*(array[last] for array in path)), np.zeros_like(coef)
        coef[:, columns], priorities = start.coef, violations[last:].max(axis=0)
        index, candidate_count = index + solved_count, candidate_count if solved_count else 2 * candidate_count
    return coefs, intercepts
