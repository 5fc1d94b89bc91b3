"""Sequential minimal optimization with libsvm's selection of pairs (Fan, Chen and Lin 2005), along a path of costs.

libsvm starts each cost from zero. Here each starts from the scaled solution of the last (DeCoste and Wagstaff 2000).
"""

import numpy as np
from numba import njit

_MAX_ITERATIONS = 5_000_000
_SHRINKING_INTERVAL = 30  # iterations
_MIN_CURVATURE = 1e-12


@njit(cache=True)
def solve_svm_path(
    gram: np.ndarray,
    rows: np.ndarray,
    targets: np.ndarray,
    bounds: np.ndarray,
    epsilon: float,
    costs: np.ndarray,
    tol: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Minimize ½ bᵀKb - targets·b + epsilon·|b|₁, subject to Σb = 0 and C·bounds[0] ≤ b ≤ C·bounds[1].

    K is `gram` at `rows`, which is float32 as in libsvm. For each C of the ascending `costs`, return b, the
    intercept, and whether the violation of the KKT conditions fell below `tol`.
    """
    count = len(rows)
    coefs, intercepts, has_converged = (
        np.zeros((len(costs), count)),
        np.zeros(len(costs)),
        np.zeros(len(costs), np.bool),
    )
    kernel, is_cached = np.empty((count, count), np.float32), np.zeros(count, np.bool)
    b, residuals, diagonal, active = np.zeros(count), np.empty(count), np.empty(count), np.empty(count, np.uint32)
    # With these offsets, a residual is the objective's slope as b decreases, or minus its slope as b increases.
    up_offsets, down_offsets = np.empty(count), np.empty(count)
    for k in range(count):
        residuals[k], diagonal[k] = targets[k], gram[rows[k], rows[k]]

    def cache_row(k: int) -> None:
        if not is_cached[k]:
            is_cached[k], source, destination = True, gram[rows[k]], kernel[k]
            for column in range(count):
                destination[column] = source[np.uint32(rows[column])]

    def set_offsets(k: int, cost: float) -> None:
        up_offsets[k] = -np.inf if b[k] >= cost * bounds[1, k] else epsilon if b[k] < 0 else -epsilon
        down_offsets[k] = np.inf if b[k] <= cost * bounds[0, k] else -epsilon if b[k] > 0 else epsilon

    for index, cost in enumerate(costs):
        linear_term = quadratic_term = 0.0
        for k in range(count):
            linear_term += b[k] * targets[k] - epsilon * abs(b[k])
            quadratic_term += b[k] * (targets[k] - residuals[k])
        ratio = cost / costs[max(index - 1, 0)]
        factor = min(max(linear_term / max(quadratic_term, 1e-300), 1.0), ratio)  # the optimum along b
        for k in range(count):
            bound = bounds[int(b[k] > 0), k]
            is_at_bound = factor == ratio and b[k] == costs[max(index - 1, 0)] * bound
            b[k] = cost * bound if is_at_bound else factor * b[k]
            residuals[k] = targets[k] - factor * (targets[k] - residuals[k])
            set_offsets(k, cost)

        active_count, countdown, highest, lowest = 0, 0, 0.0, 0.0
        for _ in range(_MAX_ITERATIONS):
            if countdown == 0:  # Check all samples, and restrict the selection to those in a violating pair.
                highest, lowest, active_count, countdown = -np.inf, np.inf, 0, _SHRINKING_INTERVAL
                for k in range(count):
                    highest = max(highest, residuals[k] + up_offsets[k])
                    lowest = min(lowest, residuals[k] + down_offsets[k])
                if highest - lowest < tol:
                    has_converged[index] = True
                    break
                for k in range(count):
                    active[active_count] = k
                    active_count += (residuals[k] + up_offsets[k] > lowest) | (residuals[k] + down_offsets[k] < highest)
            countdown -= 1
            i = j = active[0]
            highest, max_gap, best_square, best_curvature = -np.inf, 0.0, 0.0, 1.0
            for position in range(active_count):
                sample = active[position]
                if residuals[sample] + up_offsets[sample] > highest:
                    i, highest = sample, residuals[sample] + up_offsets[sample]
            cache_row(i)
            row_i = kernel[i]
            for position in range(active_count):
                sample = active[position]
                gap = max(highest - residuals[sample] - down_offsets[sample], 0.0)
                curvature = max(diagonal[i] + diagonal[sample] - 2.0 * row_i[sample], _MIN_CURVATURE)
                max_gap = max(max_gap, gap)
                if gap * gap * best_curvature > best_square * curvature:
                    j, best_square, best_curvature = sample, gap * gap, curvature
            if max_gap < tol:
                countdown = 0
                continue
            cache_row(j)
            row_j = kernel[j]
            upper, lower = 0.0 if b[i] < 0 else cost * bounds[1, i], 0.0 if b[j] > 0 else cost * bounds[0, j]
            step = min(np.sqrt(best_square) / best_curvature, upper - b[i], b[j] - lower)
            b[i] = upper if step == upper - b[i] else b[i] + step
            b[j] = lower if step == b[j] - lower else b[j] - step
            set_offsets(i, cost)
            set_offsets(j, cost)
            for k in range(count):
                residuals[k] -= step * (np.float64(row_i[k]) - np.float64(row_j[k]))

        free_sum, free_count = 0.0, 0
        for k in range(count):
            coefs[index, k] = b[k]
            if b[k] != 0 and cost * bounds[0, k] < b[k] < cost * bounds[1, k]:
                free_sum, free_count = free_sum + residuals[k] + up_offsets[k], free_count + 1
        intercepts[index] = free_sum / free_count if free_count else (highest + lowest) / 2
    return coefs, intercepts, has_converged
