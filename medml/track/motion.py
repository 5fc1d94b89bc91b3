"""How nuclei move and change between frames, estimated from provisional links, and the score of a link."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from medml.track.assignment import Events
from medml.track.detections import AREA, Detections, compute_t_log_density, estimate_scales
from medml.track.drift import accumulate_shifts, estimate_shifts

MISS_COST = 1.0  # per frame in which a nucleus is missed
_MIN_SCALES = np.asarray([0.03, 0.03, 0.02, 0.02, 0.02], np.float32)
_PRIOR_SCALES = np.asarray([0.4, 0.4, 0.15, 0.15, 0.1], np.float32)
_PRIOR_LINK_COUNT = 3
_MAX_SCORE_DEFICIT = 10.0  # a link so much worse than its source's best is dropped
_VOLATILITY_WEIGHT, _START_SQUARED_RESIDUAL = 0.3, 30.0
_PRIOR_RATES = np.array([0.01, 0.1])  # of a track's start or end per frame: in the interior, and at the edge
_PRIOR_RATE_COUNTS = np.array([200, 20])


@dataclass(frozen=True)
class MotionModel:
    """Arrays have a row per detection, except `offsets`, `scales` and `newborn_change`."""

    detections: Detections
    offsets: np.ndarray  # of each step from the first
    states: np.ndarray  # without the offsets
    velocities: np.ndarray  # the expected displacement to the next step
    scales: np.ndarray  # of the residual change of state
    is_newborn: np.ndarray
    newborn_change: np.ndarray  # the typical first change of appearance, as the chromatin decondenses
    volatilities: np.ndarray  # the factor on the variance of the next change of appearance
    end_costs: np.ndarray  # -log probability that a track ends here
    start_costs: np.ndarray  # -log density of tracks that start at this position
    appearance_costs: np.ndarray  # -log density of this appearance among all nuclei

    def predict_positions(self, sources: np.ndarray, span: int = 1) -> np.ndarray:
        return self.states.take(sources, 0)[:, :AREA] + span * self.velocities.take(sources, 0)

    def score_links(self, sources: np.ndarray, targets: np.ndarray, span: int = 1) -> Events:
        """Score the links from `sources` to each column of `targets` against ending one track and starting another."""
        targets, expected = np.ascontiguousarray(targets.T), self.states.take(sources, 0)
        expected[:, :AREA] = self.predict_positions(sources, span)
        expected[self.is_newborn[sources], AREA:] += self.newborn_change
        columns = zip(
            *(np.ascontiguousarray(array.T) / self.scales[:, None] for array in (self.states, expected)), strict=True
        )
        squares = [(values.take(targets) - means) ** 2 for values, means in columns]
        variances = np.asarray(span * self.detections.step_lengths[self.detections.steps[sources]], np.float32)
        scores = compute_t_log_density(reduce(np.add, squares[:AREA]) / variances, AREA)
        constants = self.end_costs[sources] - np.log(self.scales).sum() - np.log(variances)
        variances, dimension = variances * self.volatilities[sources], len(squares) - AREA
        scores += compute_t_log_density(reduce(np.add, squares[AREA:]) / variances, dimension, 3)
        scores += constants - dimension / 2 * np.log(variances)
        scores += np.r_[self.start_costs + self.appearance_costs, np.float32(-np.inf)].take(targets)
        indices = np.flatnonzero(scores > np.maximum(scores.max(axis=0) - _MAX_SCORE_DEFICIT, 0))
        return Events(
            sources[indices % len(sources)], targets.take(indices), np.full(len(indices), -1), scores.take(indices)
        )


def fit_motion_model(
    detections: Detections, candidates: np.ndarray, density: float, events: Events, shifts: np.ndarray
) -> MotionModel:
    """Fit to the provisional `events`. `shifts` are used while there are none; `density` is nuclei per unit area."""
    steps, count = detections.steps, len(detections)
    links = events.take(np.flatnonzero((events.sibling < 0) & (steps[events.target] == steps[events.source] + 1)))
    sources, targets = links.source, links.target
    if len(sources):
        shifts = estimate_shifts(detections, sources, targets)
    offsets = np.asarray(accumulate_shifts(shifts), np.float32)
    states = detections.states - offsets.take(steps, 0)
    residuals = states.take(targets, 0) - states.take(sources, 0)
    velocities, scales = np.zeros((count, AREA), np.float32), _PRIOR_SCALES
    if len(sources):
        velocities = _predict_velocities(candidates, sources, targets, residuals[:, :AREA])
        residuals[:, :AREA] -= velocities.take(sources, 0)
        weight = _PRIOR_LINK_COUNT / (_PRIOR_LINK_COUNT + len(sources))
        scales = np.maximum(weight * _PRIOR_SCALES + (1 - weight) * estimate_scales(residuals), _MIN_SCALES)

    is_newborn = np.zeros(count, bool)
    is_newborn[events.target[events.sibling >= 0]] = is_newborn[events.sibling[events.sibling >= 0]] = True
    changes = np.vstack([residuals[is_newborn[sources], AREA:], np.zeros((2, residuals.shape[1] - AREA))])
    newborn_change = np.median(changes, axis=0)

    # A nucleus that has just changed, appeared or divided is likely to change again.
    squared_residuals = np.full(count, _START_SQUARED_RESIDUAL if len(sources) else 1.0)
    squared_residuals[targets] = residuals[:, AREA:] ** 2 @ scales[AREA:] ** -2 / len(scales[AREA:])
    volatilities = 1 + _VOLATILITY_WEIGHT * (squared_residuals.clip(max=4 * _START_SQUARED_RESIDUAL) - 1)

    positions, edge_width = detections.states[:, :AREA], 0.5 + scales[:AREA].max()
    is_leaving = detections.get_margins(positions + shifts[:, :AREA].take(steps, 0) + velocities) < edge_width
    is_entering = detections.get_margins(positions - shifts[:, :AREA].take(steps - 1, 0) - velocities) < edge_width
    has_successor, has_predecessor = np.zeros((2, count + 1), bool)
    has_successor[events.source] = has_predecessor[events.target] = has_predecessor[events.sibling] = True
    is_fitted = bool(len(sources))
    end_rates = _estimate_rates(~has_successor[:-1], is_leaving, is_fitted & (steps < detections.step_count - 1))
    start_rates = _estimate_rates(~has_predecessor[:-1], is_entering, is_fitted & (steps > 0))

    deviations = states[:, AREA:] - np.median(states[:: count // 2000 + 1, AREA:], axis=0)
    appearance_scales = np.maximum(estimate_scales(deviations), scales[AREA:])
    log_densities = compute_t_log_density(deviations**2 @ appearance_scales**-2, len(appearance_scales), 2)
    costs = np.asarray(
        [
            volatilities,
            -np.log(end_rates),
            -np.log(start_rates * density),
            np.log(appearance_scales).sum() - log_densities,
        ],
        np.float32,
    )
    return MotionModel(detections, offsets, states, velocities, scales, is_newborn, newborn_change, *costs)


def _predict_velocities(
    candidates: np.ndarray, sources: np.ndarray, targets: np.ndarray, displacements: np.ndarray
) -> np.ndarray:
    """Regress a nucleus's displacement on its previous one, and on the mean of its neighbors' in the same step."""
    count, limit = len(candidates), 4 * estimate_scales(displacements)
    displacements = displacements.clip(-limit, limit)
    incoming, predecessors = np.zeros((AREA, count + 1), np.float32), np.full(count + 1, -1)
    incoming[:, targets], predecessors[targets] = displacements.T, sources
    others = predecessors[candidates]
    neighbors = np.where(others == np.arange(count)[:, None], -1, candidates)
    flow = np.stack([np.einsum("ij->i", values[neighbors]) for values in incoming], axis=1) / candidates.shape[1]
    predictors = np.stack([incoming[:, :-1].T, flow], axis=-1)
    design = predictors.take(sources, 0).reshape(-1, 2)
    gram = design.T @ design + 20 * np.mean(displacements**2) * np.eye(2) + 1e-9 * np.eye(2)
    weights = np.asarray(np.linalg.solve(gram, design.T @ displacements.ravel()).clip(0), np.float32)
    return (predictors.reshape(-1, 2) @ weights).reshape(-1, AREA)


def _estimate_rates(has_event: np.ndarray, is_at_edge: np.ndarray, is_observed: np.ndarray) -> np.ndarray:
    zones = is_at_edge.astype(int)
    event_counts, counts = (np.bincount(zones, weights, 2) for weights in (has_event & is_observed, is_observed))
    return ((event_counts + _PRIOR_RATES * _PRIOR_RATE_COUNTS) / (counts + _PRIOR_RATE_COUNTS))[zones]
