"""Selection of the compatible events with the highest total score: a weighted set packing problem.

An event is a link or a division. It uses the outgoing slot of its source and the incoming slot of each target.
A division also uses a third slot of all three nuclei, so that a daughter does not divide again in the next frame.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

_MAX_PROGRAM_SIZE = 3000  # events per integer program, unless one connected component is larger
_MAX_BRANCH_NODES = 200


class Events(NamedTuple):
    """Detection indices and log-likelihood ratios. `sibling` is the second daughter, or -1 for a link."""

    source: np.ndarray
    target: np.ndarray
    sibling: np.ndarray
    score: np.ndarray

    def take(self, rows: np.ndarray) -> Events:
        return Events(*(values[rows] for values in self))


def concatenate_events(*events: Events) -> Events:
    return Events(*map(np.concatenate, zip(*events, strict=True)))


def find_predecessors(events: Events, detection_count: int) -> np.ndarray:
    """Return the source of each detection under the compatible `events`, or -1."""
    predecessors = np.full(detection_count + 1, -1)
    predecessors[events.target] = predecessors[events.sibling] = events.source
    return predecessors[:-1]


def select_events(events: Events, detection_count: int, is_exact: bool = True) -> Events:
    """Return the subset of `events` that uses each slot at most once and maximizes the sum of scores, or is greedy."""
    events, selected = events.take(np.flatnonzero(events.score > 0)), []
    while True:  # Dominant events belong to an optimal solution, and leave a small program.
        rows, slots = _list_slots(events, detection_count)
        scores, count = events.score[rows], len(events.score)
        competing_scores = _get_competing_scores(slots, scores, 3 * detection_count)
        if is_exact:
            is_dominant = events.score > np.bincount(rows, competing_scores, count)
        else:
            is_dominant = np.bincount(rows, competing_scores >= scores, count) == 0
        selected.append(events.take(np.flatnonzero(is_dominant)))
        is_used = np.zeros(3 * detection_count, bool)
        is_used[slots[is_dominant[rows]]] = True
        events = events.take(np.flatnonzero(np.bincount(rows, is_used[slots], count) == 0))
        if len(events.score) >= 0.98 * count:
            return concatenate_events(*selected, *(_solve_programs(events, detection_count) if is_exact else []))


def _list_slots(events: Events, detection_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the event and the slot of each nonzero entry of the constraint matrix."""
    rows, divisions = np.arange(len(events.score)), np.flatnonzero(events.sibling >= 0)
    slots = [events.source + detection_count, events.target, events.sibling[divisions]]
    slots += [nuclei[divisions] + 2 * detection_count for nuclei in events[:3]]
    return np.concatenate([rows, rows, *[divisions] * 4]), np.concatenate(slots)


def _get_competing_scores(slots: np.ndarray, scores: np.ndarray, slot_count: int) -> np.ndarray:
    """Return for each entry the highest score of the other entries of its slot, or 0."""
    best, second = np.zeros((2, slot_count), scores.dtype)
    np.maximum.at(best, slots, scores)
    is_best = scores == best[slots]
    np.maximum.at(second, slots, scores * ~is_best)
    is_only_best = is_best & (np.bincount(slots, is_best, slot_count)[slots] == 1)
    return np.where(is_only_best, second[slots], best[slots])


def _solve_programs(events: Events, detection_count: int) -> list[Events]:
    """Solve the connected components in chunks, so that time is linear in the length of the movie."""
    if not len(events.score):
        return []
    rows, slots = _list_slots(events, detection_count)
    slots = np.unique(slots, return_inverse=True)[1]
    matrix = csr_array((np.ones(len(rows)), (rows, slots)))
    components = connected_components(matrix.T @ matrix, directed=False)[1][slots[: len(events.score)]]
    chunks = (np.cumsum(np.bincount(components)) // _MAX_PROGRAM_SIZE)[components]
    solutions = []
    for chunk in np.unique(chunks):
        members = np.flatnonzero(chunks == chunk)
        constraints = matrix[members].T.tocsr()
        solve = partial(
            milp,
            -events.score[members],
            constraints=LinearConstraint(constraints[np.diff(constraints.indptr) > 1], ub=1),
            bounds=Bounds(0, 1),
        )
        result = solve(
            options={"presolve": False}
        )  # The linear relaxation is several times as fast, and usually integral.
        if not np.allclose(result.x, result.x.round(), atol=1e-4):
            result = solve(integrality=1, options={"node_limit": _MAX_BRANCH_NODES})
        solutions.append(events.take(members[result.x > 0.5]))
    return solutions
