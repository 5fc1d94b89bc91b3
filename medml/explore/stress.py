"""Kruskal's stress-1, √(Σ(d - d̂)² / Σd²): d are embedding distances, and d̂ their regression on the input distances."""

from collections.abc import Sequence

import numpy as np

from medml.errors import warn
from medml.explore import condensed

_MAX_GOOD_STRESS = 0.05
_MAX_STRESS_BY_GRADE = {"perfect": 0.0005, "excellent": 0.025, "good": _MAX_GOOD_STRESS, "fair": 0.1, "poor": np.inf}
_MIN_STRESS_REDUCTION = 0.01  # that justifies more dimensions


def classify_stress(stress: float) -> str:
    """Return Kruskal's grade for `stress`."""
    return next(grade for grade, max_stress in _MAX_STRESS_BY_GRADE.items() if stress <= max_stress)


def suggest_dimension_count(stresses: Sequence[float]) -> int | None:
    """From the stress in 1, 2, ... dimensions, return the first count that is good or after which stress plateaus."""
    for dimensions, stress in enumerate(stresses, 1):
        if stress <= _MAX_GOOD_STRESS or stress - min(stresses[dimensions:], default=-np.inf) < _MIN_STRESS_REDUCTION:
            return dimensions
    return None


def warn_of_degeneracy(distances: np.ndarray, embedded_distances: np.ndarray, sample_count: int, metric: str) -> None:
    """Warn if a non-metric embedding can preserve the rank order trivially, so that its stress is near 0."""
    subject = f"The non-metric embedding of the {metric} distances"
    near_zero_fractions = [np.mean(values <= 0.01 * values.max()) for values in (distances, embedded_distances)]
    if sample_count <= 8:
        warn(f"{subject} has only {sample_count} samples. They fit almost any rank order, so its stress is unreliable.")
    elif near_zero_fractions[1] - near_zero_fractions[0] > 0.1:
        warn(f"{subject} has collapsed clusters to points, so its low stress is misleading. Use metric MDS.")


def fit_proportional_stress(distances: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the stress-1 with d̂ = slope × distance, and the slope, for the first 1, 2, ... axes of `points`."""
    axes, cumulative_sum_matrix = np.ascontiguousarray(points.T), np.tri(points.shape[1])
    cross_products = np.zeros(len(axes))
    for i, row in enumerate(condensed.iter_rows(distances)):
        differences = axes[:, i + 1 :] - axes[:, i, None]
        cross_products += np.sqrt(cumulative_sum_matrix @ (differences * differences)) @ row
    input_sum_of_squares = distances @ distances
    if not input_sum_of_squares:
        return np.zeros(len(axes)), np.ones(len(axes))
    embedded_sums_of_squares = np.cumsum(len(points) ** 2 * points.var(axis=0))
    squared_stresses = 1 - cross_products**2 / (input_sum_of_squares * embedded_sums_of_squares)
    return np.sqrt(np.maximum(squared_stresses, 0)), cross_products / input_sum_of_squares
