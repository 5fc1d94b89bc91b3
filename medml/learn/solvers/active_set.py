"""The lasso by the active set method (Osborne, Presnell and Turlach 2000), with an updated Cholesky factor.

Unlike coordinate descent, it does not slow down on correlated features.
"""

import numpy as np
from numba import njit

_MAX_ENTERING_COUNT = 4  # per solution of the normal equations
_MIN_PIVOT = 1e-11  # relative to the diagonal; a smaller one means a linear combination of the active features
_MAX_STEPS_PER_FEATURE = 100


@njit(cache=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def solve_lasso_path(
    gram: np.ndarray, negative_gradient: np.ndarray, coef: np.ndarray, penalties: np.ndarray, tol: float
) -> np.ndarray:
    """Minimize ½|y - Xb|² + Σ penalty·|b| for each row of `penalties` in turn, from b = `coef`. Return a row for each.

    `gram` is XᵀX, and `negative_gradient` is Xᵀ(y - Xb). The iteration stops when no step along one coordinate would
    change the fitted values by more than `tol` in squared norm.
    """
    count = len(coef)
    path, b, g = np.zeros((len(penalties), count)), coef.copy(), negative_gradient.copy()
    factor, active, signs = np.empty((count, count)), np.empty(count, np.int64), np.zeros(count)
    step, start, size = np.empty(count), np.empty(count), 0
    for j in range(count):
        if b[j] != 0:
            _append_row(factor, active, size, gram, j)
            size, signs[j] = size + 1, np.sign(b[j])
    for index in range(len(penalties)):
        penalty = penalties[index]
        for _ in range(_MAX_STEPS_PER_FEATURE * count):
            # Move to the optimum for the present signs. A coefficient that reaches 0 on the way leaves the active set.
            for j in range(count):
                start[j] = b[j]
            remaining = 1.0  # the fraction of each active feature's violation that is left
            while size:
                for i in range(size):
                    step[i] = remaining * (g[active[i]] - penalty[active[i]] * signs[active[i]])
                _solve_factored(factor, step, size)
                fraction, leaving = 1.0, -1
                for i in range(size):
                    j = active[i]
                    if step[i] * signs[j] < 0 and abs(b[j]) <= fraction * abs(step[i]):
                        fraction, leaving = abs(b[j] / step[i]), i
                for i in range(size):
                    b[active[i]] += fraction * step[i]
                if leaving < 0:
                    break
                b[active[leaving]] = signs[active[leaving]] = 0.0
                _delete_row(factor, active, size, leaving)
                size, remaining = size - 1, remaining * (1 - fraction)
            for j in range(count):
                if b[j] != start[j]:
                    change, column = b[j] - start[j], gram[j]
                    for i in range(count):
                        g[i] -= change * column[i]
            previous_size = size
            for _ in range(_MAX_ENTERING_COUNT):
                entering, max_violation = -1, 0.0
                for j in range(count):
                    violation = abs(g[j]) - penalty[j]
                    if violation > max_violation and signs[j] == 0 and violation * violation > tol * gram[j, j]:
                        entering, max_violation = j, violation
                if entering < 0:
                    break
                is_independent = _append_row(factor, active, size, gram, entering)
                if is_independent or size == previous_size:
                    size, signs[entering] = size + 1, np.sign(g[entering])
                if not is_independent:  # A dependent feature enters alone, and replaces an active one.
                    break
            if size == previous_size:
                break
        for j in range(count):
            path[index, j] = b[j]
    return path


@njit(fastmath={"reassoc", "contract"}, error_model="numpy")
def _solve_lower_triangular(factor: np.ndarray, values: np.ndarray, size: int) -> None:
    for i in range(size):
        row, total = factor[i], 0.0
        for k in range(i):
            total += row[k] * values[k]
        values[i] = (values[i] - total) / row[i]


@njit(fastmath={"reassoc", "contract"}, error_model="numpy")
def _solve_factored(factor: np.ndarray, values: np.ndarray, size: int) -> None:
    """Replace `values` with the solution of L Lᵀ x = values, where L is the leading `size` rows of `factor`."""
    _solve_lower_triangular(factor, values, size)
    for i in range(size - 1, -1, -1):
        row = factor[i]
        value = values[i] = values[i] / row[i]
        for k in range(i):
            values[k] -= value * row[k]


@njit(fastmath={"reassoc", "contract"}, error_model="numpy")
def _append_row(factor: np.ndarray, active: np.ndarray, size: int, gram: np.ndarray, feature: int) -> bool:
    """Write `feature` to position `size`, and return whether it is linearly independent of those before it."""
    row, pivot, active[size] = factor[size], gram[feature, feature], feature
    for k in range(size):
        row[k] = gram[feature, active[k]]
    _solve_lower_triangular(factor, row, size)
    min_pivot = max(_MIN_PIVOT * pivot, 1e-300)
    for k in range(size):
        pivot -= row[k] * row[k]
    row[size] = np.sqrt(max(pivot, min_pivot))
    return pivot > min_pivot


@njit(fastmath={"reassoc", "contract"}, error_model="numpy")
def _delete_row(factor: np.ndarray, active: np.ndarray, size: int, position: int) -> None:
    """Shift the later rows up, and restore the triangular form by Givens rotations."""
    for i in range(position, size - 1):
        active[i], row, source = active[i + 1], factor[i], factor[i + 1]
        for k in range(i + 2):
            row[k] = source[k]
    for k in range(position, size - 1):
        norm = np.sqrt(factor[k, k] ** 2 + factor[k, k + 1] ** 2)
        cosine, sine = factor[k, k] / norm, factor[k, k + 1] / norm
        for i in range(k, size - 1):
            left, right = factor[i, k], factor[i, k + 1]
            factor[i, k], factor[i, k + 1] = cosine * left + sine * right, cosine * right - sine * left
