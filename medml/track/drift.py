"""The shift that all nuclei share between two frames: stage drift, and changes of exposure or focus."""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from medml.track.detections import AREA, Detections, estimate_scales

_SOURCE_COUNT, _TARGET_COUNT = 40, 600  # the nuclei nearest to the center that vote, and that they are compared with
_VOTES_PER_SOURCE = 4
_SAMPLE_SIZE = 150  # links per step
_VOTE_RADIUS = 0.5  # diameters
_MIN_LINK_COUNT = 5  # with fewer, a shared shift cannot be told from the cells' own movement


def vote_for_shifts(detections: Detections) -> np.ndarray:
    """Return each step's shift, shape (step_count, 2), before any link is known.

    Each nucleus votes for the displacements to the nuclei of the next frame that resemble it most.
    """
    positions, appearances = np.float64(detections.states[:, :AREA]), np.float64(detections.states[:, AREA:])
    appearances /= np.maximum(estimate_scales(appearances - np.median(appearances, axis=0)), 0.05)
    center_distances = np.hypot(*(positions - np.median(positions, axis=0)).T)
    starts, shifts = detections.step_starts, np.zeros((detections.step_count, 2))
    frames = [start + np.argsort(center_distances[start:stop]) for start, stop in pairwise(starts)]
    for step in range(detections.step_count - 1):
        sources, targets = frames[step][:_SOURCE_COUNT], frames[step + 1][:_TARGET_COUNT]
        if min(len(sources), len(targets)) < _MIN_LINK_COUNT:
            continue
        differences = cdist(appearances[sources], appearances[targets], "sqeuclidean")
        limits = np.partition(differences, _VOTES_PER_SOURCE, axis=1)[:, [_VOTES_PER_SOURCE]]
        rows, columns = np.divmod(np.flatnonzero(differences < limits), len(targets))
        if not len(votes := positions[targets[columns]] - positions[sources[rows]]):  # all nuclei look the same
            continue
        is_near = cdist(votes, votes, "sqeuclidean") < _VOTE_RADIUS**2
        best = votes[is_near[np.count_nonzero(is_near, axis=1).argmax()]]
        stationary_count = (np.hypot(*votes.T) < _VOTE_RADIUS).sum()
        if len(best) >= max(1.5 * stationary_count, _MIN_LINK_COUNT):
            shifts[step] = best.mean(axis=0)
    return shifts


def estimate_shifts(detections: Detections, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return each step's median change of state over the links, shape (step_count, 5), shrunk by its standard error."""
    stride = len(sources) // (detections.step_count * _SAMPLE_SIZE) + 1
    sources, targets = sources[::stride], targets[::stride]
    changes = detections.states.take(targets, 0) - detections.states.take(sources, 0)
    steps = detections.steps[sources]
    counts = np.bincount(steps, minlength=detections.step_count)[:, None]
    medians = pd.DataFrame(changes).groupby(steps).median().reindex(range(len(counts)), fill_value=0).to_numpy()
    if not len(changes):
        return medians
    variances = 2 * estimate_scales(changes - medians[steps]) ** 2 / np.maximum(counts, 1)
    weights = np.maximum(1 - 2 * variances / np.maximum(medians**2, 1e-12), 0)  # James-Stein shrinkage
    return medians * weights * (counts >= _MIN_LINK_COUNT)


def accumulate_shifts(shifts: np.ndarray) -> np.ndarray:
    """Return each step's offset from the first."""
    return np.cumsum(shifts, axis=0) - shifts
