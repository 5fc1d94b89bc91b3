"""Linking of nuclei into tracks, by alternating between the best assignment and a refit of the models that score it."""

import numpy as np
import pandas as pd

from medml.errors import MedmlError
from medml.track.assignment import Events, concatenate_events, find_predecessors, select_events
from medml.track.context import TrackContext
from medml.track.detections import AREA, Detections, find_neighbors
from medml.track.divisions import score_divisions
from medml.track.drift import accumulate_shifts, vote_for_shifts
from medml.track.lineages import number_tracks
from medml.track.merges import find_merges, score_separations
from medml.track.motion import MISS_COST, MotionModel, fit_motion_model

_CANDIDATE_COUNT = 8
_LINK_ROUNDS, _DIVISION_ROUNDS = 1, 3
_GAP_CANDIDATE_COUNT = 3


def link_nuclei(
    nuclei: pd.DataFrame,
    shape: tuple[int, int] | None = None,
    max_gap: int = 3,
    max_distance: float | None = None,
    divisions: bool = True,
) -> pd.DataFrame:
    """Link the nuclei of one movie into tracks and lineages.

    Links, gaps and divisions are scored by likelihood ratios, whose distributions are estimated from the movie. The
    compatible set with the highest total score is found by integer programming.

    Parameters
    ----------
    nuclei : DataFrame
        A row per nucleus and frame, in any order: `frame` (an integer), `x`, `y` and `area` (in pixels), and optionally
        `lightness` (the mean intensity) and `eccentricity`.
    shape : (int, int), optional
        The height and width of the field. Default: the extent of the nuclei.
    max_gap : int
        The number of consecutive frames in which a track may have no nucleus.
    max_distance : float, optional
        An upper limit on the movement per frame beyond the drift, in pixels.
    divisions : bool
        Whether a track may divide.

    Returns
    -------
    points : DataFrame
        With the index of `nuclei`: `track`, numbered from 1; `parent`, the mother's track, or missing; and `drift_x`
        and `drift_y`, the shift of the whole frame from the first, in pixels.

    Examples
    --------
    >>> nuclei = pd.DataFrame({"frame": [0, 0, 1, 1], "x": [20, 80, 82, 21], "y": 50, "area": 300})
    >>> link_nuclei(nuclei, shape=(100, 100))["track"].tolist()
    [1, 2, 2, 1]
    """
    values = nuclei[["frame", "x", "y", "area", *nuclei.columns.intersection(["lightness", "eccentricity"])]]
    if not np.isfinite(values.to_numpy(float)).all() or (values["area"] <= 0).any():
        raise MedmlError(f"The columns {', '.join(values)} of `nuclei` must be finite, and `area` must be positive.")
    order = np.argsort(nuclei["frame"].to_numpy(int), kind="stable")
    predecessors, drift = np.zeros(0, int), np.zeros((0, 2))
    if len(nuclei):
        detections = Detections.from_table(values.iloc[order], shape)
        limit = max_distance / detections.diameter if max_distance else np.inf
        events, motion = _find_events(detections, max_gap, limit, divisions)
        predecessors = find_predecessors(events, len(detections))
        drift = motion.offsets[detections.steps, :AREA] * detections.diameter
    points = number_tracks(predecessors).assign(drift_x=drift[:, 0], drift_y=drift[:, 1])
    return points.iloc[np.argsort(order)].set_axis(nuclei.index)


def _find_events(
    detections: Detections, max_gap: int, max_distance: float, has_divisions: bool
) -> tuple[Events, MotionModel]:
    steps, sources = detections.steps, np.arange(len(detections))
    shifts = np.zeros((detections.step_count, detections.states.shape[1]))
    shifts[:, :AREA] = vote_for_shifts(detections)
    positions = detections.states[:, :AREA] - accumulate_shifts(shifts)[steps, :AREA]
    candidates, distances = find_neighbors(positions, steps, positions, steps + 1, _CANDIDATE_COUNT)
    density = _estimate_density(detections, distances)
    events = Events(*np.zeros((4, 0), int))
    for index in range(_LINK_ROUNDS + _DIVISION_ROUNDS):
        motion = fit_motion_model(detections, candidates, density, events, shifts)
        hypotheses = [motion.score_links(sources, candidates if index else candidates[:, : _CANDIDATE_COUNT // 2])]
        if index >= _LINK_ROUNDS:
            lost, hosts = find_merges(motion, events, candidates)
            hypotheses += _score_gaps(motion, events, max_gap)
            hypotheses += [score_separations(motion, lost, hosts, candidates)] if max_gap else []
            hypotheses += (
                [score_divisions(TrackContext(motion, events), candidates, hosts, max_gap)] if has_divisions else []
            )
        events = _limit_distances(concatenate_events(*hypotheses), motion, max_distance)
        events = select_events(events, len(detections), is_exact=index == _LINK_ROUNDS + _DIVISION_ROUNDS - 1)
    return events, motion


def _estimate_density(detections: Detections, distances: np.ndarray) -> float:
    """Return the nuclei per unit area around a typical nucleus, which in a colony exceeds the field's mean."""
    field_area = np.prod(np.maximum(detections.bounds[1] - detections.bounds[0], 3))
    local_density = (_CANDIDATE_COUNT - 1) / (np.pi * max(np.median(distances[:, -1]), 1) ** 2)
    return max(local_density, len(detections) / detections.step_count / field_area)


def _score_gaps(motion: MotionModel, events: Events, max_gap: int) -> list[Events]:
    """Score links over missed frames, between the nuclei that `events` leave without an ordinary link."""
    steps = motion.detections.steps
    links = events.take((events.sibling < 0) & (steps[events.target] == steps[events.source] + 1))
    is_end, is_start = np.ones((2, len(steps)), bool)
    is_end[links.source] = is_start[links.target] = False
    ends, starts, gaps = np.flatnonzero(is_end), np.flatnonzero(is_start), []
    for span in range(2, min(max_gap + 2, motion.detections.step_count)):
        queries = motion.predict_positions(ends, span), steps[ends] + span
        nearest = find_neighbors(motion.states[starts, :AREA], steps[starts], *queries, _GAP_CANDIDATE_COUNT)[0]
        links = motion.score_links(ends, np.r_[starts, -1][nearest], span)
        gaps.append(links._replace(score=links.score - motion.end_costs[links.source] - MISS_COST * (span - 1)))
    return gaps


def _limit_distances(events: Events, motion: MotionModel, max_distance: float) -> Events:
    if np.isinf(max_distance):
        return events
    positions, steps = motion.states[:, :AREA], motion.detections.steps
    centers = (positions[events.target] + positions[np.where(events.sibling < 0, events.target, events.sibling)]) / 2
    spans = (steps[events.target] - steps[events.source]) * motion.detections.step_lengths[steps[events.source]]
    return events.take(np.hypot(*(centers - positions[events.source]).T) <= max_distance * spans)
