"""Checks of the conditions for a metric, an ultrametric and an additive tree."""

from collections.abc import Sequence
from itertools import chain, combinations
from math import comb
from typing import NamedTuple

import numpy as np

from medml.errors import warn
from medml.explore.condensed import lookup_distances

MAX_SUBSET_COUNT = 200_000
_RELATIVE_TOLERANCE = 1e-9  # a smaller fraction of the largest distance is rounding error


class AxiomCheck(NamedTuple):
    """A row of `diagnosis.csv`; the fields are its column names."""

    condition: str
    holds: bool
    violations: int
    checked: int  # the number of pairs, triples or quadruples of samples
    share: float  # violations / checked
    exhaustive: bool
    example: str  # the largest violation


def check_metric_axioms(
    distances: np.ndarray, ids: Sequence[str], seed: int = 0, input_matrix: np.ndarray | None = None
) -> list[AxiomCheck]:
    """Check up to MAX_SUBSET_COUNT triples and quadruples. `input_matrix` is the square before symmetrization."""
    rng = np.random.default_rng(seed)
    triples, quadruples = _sample_subsets(len(ids), 3, rng), _sample_subsets(len(ids), 4, rng)
    sides = [[(0, 1)], [(0, 2)], [(1, 2)]]
    pairings = [[(0, 1), (2, 3)], [(0, 2), (1, 3)], [(0, 3), (1, 2)]]
    return [
        _check_symmetry(ids, input_matrix),
        _check_inequality("triangle", distances, ids, triples, sides),
        _check_inequality("ultrametric", distances, ids, triples, sides),
        _check_inequality("four_point", distances, ids, quadruples, pairings),
    ]


def warn_of_violations(checks: list[AxiomCheck]) -> None:
    symmetry, triangle = checks[:2]
    if not symmetry.holds:
        warn(f"The matrix is not symmetric, so it was averaged with its transpose: {symmetry.example}.")
    if not triangle.holds:
        warn(
            f"The matrix breaks the triangle inequality in {triangle.violations:,} of {triangle.checked:,} triples "
            f"checked, so no embedding can represent it exactly: {triangle.example}."
        )


def _sample_subsets(sample_count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    if comb(sample_count, size) <= MAX_SUBSET_COUNT:
        return np.fromiter(chain.from_iterable(combinations(range(sample_count), size)), int).reshape(-1, size)
    subsets = np.empty((MAX_SUBSET_COUNT, size), int)
    for column, max_index in enumerate(range(sample_count - size, sample_count)):  # Floyd's sampling algorithm
        indices = rng.integers(max_index + 1, size=MAX_SUBSET_COUNT)
        subsets[:, column] = np.where((subsets[:, :column] == indices[:, None]).any(axis=1), max_index, indices)
    return subsets


def _check_symmetry(ids: Sequence[str], matrix: np.ndarray | None) -> AxiomCheck:
    pair_count, violations, example = comb(len(ids), 2), 0, ""
    if matrix is not None:
        excess = matrix - matrix.T
        if violations := int(np.count_nonzero(excess > _RELATIVE_TOLERANCE * matrix.max())):
            i, j = np.unravel_index(excess.argmax(), excess.shape)
            example = f"d({ids[i]}, {ids[j]}) = {matrix[i, j]:g}, but d({ids[j]}, {ids[i]}) = {matrix[j, i]:g}"
    fraction = violations / max(pair_count, 1)
    return AxiomCheck("symmetry", not violations, violations, pair_count, fraction, True, example)


def _check_inequality(
    name: str, distances: np.ndarray, ids: Sequence[str], subsets: np.ndarray, terms: list[list[tuple[int, int]]]
) -> AxiomCheck:
    """Bound the largest of three terms by the sum of the other two (triangle), or else by their maximum."""
    values = np.array([sum(lookup_distances(distances, subsets.T[a], subsets.T[b]) for a, b in term) for term in terms])
    low, middle, high = np.sort(values, axis=0)
    excess, bound_format = (high - middle - low, "{} + {}") if name == "triangle" else (high - middle, "max({}, {})")
    violations, example = int(np.count_nonzero(excess > _RELATIVE_TOLERANCE * high.max(initial=0))), ""
    if violations:
        worst = excess.argmax()
        worst_ids, order = [ids[index] for index in subsets[worst]], np.argsort(-values[:, worst])
        formulas = [" + ".join(f"d({worst_ids[a]}, {worst_ids[b]})" for a, b in terms[index]) for index in order]
        bound = bound_format.format(f"{middle[worst]:g}", f"{low[worst]:g}")
        example = f"{formulas[0]} = {high[worst]:g} exceeds {bound_format.format(*formulas[1:])} = {bound}"
    fraction, is_exhaustive = violations / max(len(subsets), 1), len(subsets) == comb(len(ids), subsets.shape[1])
    return AxiomCheck(name, not violations, violations, len(subsets), fraction, is_exhaustive, example)
