"""Metric and non-metric MDS: minimization of stress-1 by L-BFGS. `axes` is an embedding with a row per dimension."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.optimize import minimize

from medml.explore.isotonic import IsotonicRegressor

_ISOTONIC_BIN_COUNT = 4000  # during optimization; the final stress uses the exact regression
_LBFGS_OPTIONS = {"maxiter": 1000, "ftol": 1e-6, "gtol": 0}
_ALL_PAIRS = slice(None)
_FASTMATH_FLAGS = {"reassoc", "contract", "nsz", "arcp"}


class IterativeEmbedding(NamedTuple):
    points: np.ndarray
    stress: float
    disparities: np.ndarray


def iterative_mds(
    distances: np.ndarray, start: np.ndarray, nonmetric: bool = False, pairs: np.ndarray | slice = _ALL_PAIRS
) -> IterativeEmbedding:
    """Refine an embedding to a local minimum of Kruskal's stress-1.

    Parameters
    ----------
    distances : ndarray of float, shape (sample_count * (sample_count - 1) / 2,)
        Condensed distances.
    start : ndarray of float, shape (sample_count, dimensions)
        Initial coordinates, usually `classical_mds(distances, dimensions).points`.
    nonmetric : bool
        Fit only the rank order of the distances. By default, their values are fitted, up to a common factor.
    pairs : ndarray of int or slice
        Indices into `distances` of the disparities to return; all by default. The fit always uses all pairs.

    Returns
    -------
    embedding : IterativeEmbedding
        `points`, with the shape of `start`, are centered, rotated to their principal axes and in the unit of
        `distances`. `stress` is √(Σ(d - d̂)² / Σd²), in [0, 1], where d are the distances between `points`, and the
        `disparities` d̂ are their proportional or isotonic regression on `distances`.

    Examples
    --------
    >>> distances = np.ones(6)  # a regular tetrahedron has no exact embedding in a plane
    >>> start = np.array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]])
    >>> round(iterative_mds(distances, start).stress, 3)
    0.169
    """
    norm = np.linalg.norm(distances)
    if not norm:
        return IterativeEmbedding(np.zeros_like(start), 0.0, distances[pairs])
    rms_distance = norm / np.sqrt(len(distances))
    axes = np.ascontiguousarray(start.T) / rms_distance
    axes[~axes.any(axis=1)] = np.random.default_rng(0).normal(0, 1e-3, len(start))  # an all-zero axis has no gradient
    embedded, targets = np.empty(len(distances)), distances / rms_distance
    if nonmetric:
        order = np.argsort(distances)
        binned_regressor = IsotonicRegressor(distances, order, _ISOTONIC_BIN_COUNT)

        def compute_loss(axes: np.ndarray) -> tuple[float, np.ndarray]:
            binned_regressor.fit_disparities(_compute_distances(axes, embedded), out=targets)
            return _compute_raw_stress(axes, targets, np.sqrt(len(targets) / (targets @ targets)))

        axes = _minimize_loss(compute_loss, axes) * rms_distance
        disparities = IsotonicRegressor(distances, order).fit_disparities(_compute_distances(axes, embedded), targets)
    else:
        axes = _minimize_loss(lambda axes: _compute_raw_stress(axes, targets, 1.0), axes) * rms_distance
        disparities = np.multiply(distances, _compute_distances(axes, embedded) @ distances / norm**2, out=targets)
    sum_of_squares = embedded @ embedded
    residuals = np.subtract(embedded, disparities, out=embedded)
    stress = float(np.sqrt(residuals @ residuals / sum_of_squares))
    return IterativeEmbedding(_rotate_to_principal_axes(axes.T), stress, disparities[pairs])


def _minimize_loss(compute_loss: Callable[[np.ndarray], tuple[float, np.ndarray]], axes: np.ndarray) -> np.ndarray:
    def compute_flat_loss(coordinates: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = compute_loss(coordinates.reshape(axes.shape))
        return loss, gradient.ravel()

    result = minimize(compute_flat_loss, axes.ravel(), jac=True, method="L-BFGS-B", options=_LBFGS_OPTIONS)
    return result.x.reshape(axes.shape)


def _rotate_to_principal_axes(points: np.ndarray) -> np.ndarray:
    centered = points - points.mean(axis=0)
    rotated = centered @ np.linalg.eigh(centered.T @ centered)[1][:, ::-1]
    return rotated * np.where((rotated * centered).sum(axis=0) < 0, -1, 1)


@njit(cache=True, fastmath=_FASTMATH_FLAGS)
def _compute_row_distances(axes: np.ndarray, i: int, out: np.ndarray) -> None:
    """Write the distances from sample `i` to all later samples to `out`."""
    out[:] = 0.0
    for axis in range(len(axes)):
        coordinate, other_coordinates = axes[axis, i], axes[axis, i + 1 :]
        for j in range(len(out)):
            out[j] += (other_coordinates[j] - coordinate) ** 2
    for j in range(len(out)):
        out[j] = np.sqrt(out[j])


@njit(cache=True)
def _compute_distances(axes: np.ndarray, out: np.ndarray) -> np.ndarray:
    sample_count, start = axes.shape[1], 0
    for i in range(sample_count - 1):
        _compute_row_distances(axes, i, out[start : start + sample_count - 1 - i])
        start += sample_count - 1 - i
    return out


@njit(cache=True, fastmath=_FASTMATH_FLAGS, error_model="numpy")
def _compute_raw_stress(axes: np.ndarray, targets: np.ndarray, scale: float) -> tuple[float, np.ndarray]:
    """Return Σ(d - scale × target)² and its gradient. For targets of fixed norm, its minima are those of stress-1."""
    sample_count, start, raw_stress = axes.shape[1], 0, 0.0
    gradient, buffer = np.zeros(axes.shape), np.empty(sample_count)
    for i in range(sample_count - 1):
        row, row_targets = buffer[: sample_count - 1 - i], targets[start : start + sample_count - 1 - i]
        start += len(row)
        _compute_row_distances(axes, i, row)
        for j in range(len(row)):
            residual = row[j] - scale * row_targets[j]
            raw_stress += residual * residual
            row[j] = 2 * residual / (row[j] + 1e-12)
        for axis in range(len(axes)):
            coordinate, other_coordinates = axes[axis, i], axes[axis, i + 1 :]
            other_gradients, derivative_sum = gradient[axis, i + 1 :], 0.0
            for j in range(len(row)):
                derivative = row[j] * (other_coordinates[j] - coordinate)
                other_gradients[j] += derivative
                derivative_sum += derivative
            gradient[axis, i] -= derivative_sum
    return raw_stress, gradient
