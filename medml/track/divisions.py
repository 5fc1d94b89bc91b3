"""Candidate divisions and their scores, under a model that starts from a prior and adapts to the movie's divisions."""

import numpy as np

from medml.track.assignment import Events
from medml.track.context import TrackContext
from medml.track.detections import AREA, INTENSITY, compute_t_log_density, estimate_scales
from medml.track.merges import has_absorbed, is_partition
from medml.track.motion import MISS_COST

# The center and the scale of each feature of a division. Areas and intensities are logarithms.
_PRIOR = np.array(
    [
        (0.0, 0.25),  # the midpoint of the daughters minus the mother's expected position: x
        (0.0, 0.25),  # y
        (0.0, 0.35),  # the logarithm of the distance between the daughters, in diameters
        (-0.7, 0.35),  # the daughters' mean area, relative to the median nucleus
        (0.0, 0.25),  # the difference of their areas
        (0.0, 0.3),  # their mean intensity, relative to the mother
        (0.0, 0.15),  # the difference of their intensities
        (-0.3, 0.45),  # the mother's area, relative to her earlier frames
        (0.2, 0.3),  # the mother's intensity, likewise
        (0.3, 0.3),  # the daughters' mean growth in area over the next frames
    ]
)
_IS_CENTERED = np.array([1, 1, 0, 0, 1, 0, 1, 0, 0, 0], bool)
_PRIOR_DIVISION_COUNT = 8
_PRIOR_RATE, _PRIOR_RATE_COUNT = 0.005, 1000
_MIN_NULL_SCALE = 0.05
_ATYPICAL_FRACTION = 0.03  # of divisions, whose nuclei look like any others
# Costs are negative log-likelihood ratios, for the signs of a segmentation error.
_SHORT_TRACK_COST = 3.0  # a mother who has just appeared, or a daughter who soon vanishes
_REDIVISION_COST = 9.0  # a mother who has just been born
_MERGED_COST = 12.0  # a mother that is two nuclei, or daughters that are the halves of one
_CONTACT_SEPARATIONS = (0.7, 1.0)  # distance over the sum of radii, of the halves of a nucleus and of touching disks
_LOBE_SEPARATIONS, _LOBE_COST = (1.1, 1.3), 20.0  # likewise, for a pair that is the unchanged mother, outlined as two
_HIDDEN_COST, _MAX_HIDDEN_COST = 2.0, 10.0  # a second daughter that appears after the first
_MAX_DISTANCE = 5.0  # of the daughters' midpoint from the mother, in scales
_WEAK_LINK_QUANTILE = 0.04


def score_divisions(context: TrackContext, candidates: np.ndarray, merged: np.ndarray, max_gap: int) -> Events:
    """Score divisions into pairs of `candidates` against ending the mother's track and starting two others."""
    motion, known, (centers, scales) = context.motion, context.divisions, _fit_features(context)
    (mothers, first, second), costs = _list_candidates(context, candidates, scales, max_gap)
    triples = np.hstack([known[:3], (mothers, first, second)])
    geometry, appearance = _score_features(context, triples, centers, scales)
    # Appearance is optional until the provisional divisions show that it marks them in this movie.
    if not (count := len(known.source)) or np.median(appearance[:count]) <= 0:
        appearance = np.logaddexp(appearance, np.log(_ATYPICAL_FRACTION))
    rate = (count + _PRIOR_RATE * _PRIOR_RATE_COUNT) / (len(candidates) + _PRIOR_RATE_COUNT)
    scores = np.log(rate) + (geometry + appearance)[count:]
    scores += motion.end_costs[mothers] + motion.start_costs[first] + motion.start_costs[second]

    is_short = [context.is_young(mothers), context.is_ending(first), context.is_ending(second)]
    costs += _SHORT_TRACK_COST * np.sum(is_short, axis=0) + _REDIVISION_COST * context.is_daughter(mothers)
    costs += _MERGED_COST * np.isin(mothers, merged)
    separations = context.measure_separations(first, second)
    costs += np.interp(separations, _CONTACT_SEPARATIONS, [_MERGED_COST, 0])
    costs += np.interp(separations, _LOBE_SEPARATIONS, [_LOBE_COST, 0]) * is_partition(motion, mothers, first, second)
    return Events(mothers, first, second, np.asarray(scores - costs, np.float32))


def _list_candidates(
    context: TrackContext, candidates: np.ndarray, scales: np.ndarray, max_gap: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return mothers, first and second daughters as rows, and a cost for each. A daughter has no good link."""
    motion, links, predecessors = context.motion, context.links, context.predecessors
    is_start, is_open = np.tile(np.arange(len(candidates) + 1) < len(candidates), (2, 1))  # the last is for -1
    is_start[links.target] = False
    if len(links.score):
        is_open[links.target] = links.score <= np.quantile(links.score, _WEAK_LINK_QUANTILE)
    sources, ranks = np.nonzero(is_open[candidates])
    targets, others = candidates[sources, ranks], candidates.take(sources, 0)
    rows, ranks = np.nonzero((others >= 0) & (~is_open[others] | (others > targets[:, None])))
    triples, costs = [np.stack([sources[rows], targets[rows], others[rows, ranks]])], [np.zeros(len(rows))]

    # At first, the second daughter may be missed, or segmented as part of a neighbor.
    steps = motion.detections.steps
    miss_rate = (np.sum(steps[links.target] > steps[links.source] + 1) + 0.5) / (len(links.score) + 100)
    first, second = sources[is_start[targets]], targets[is_start[targets]]
    for missed_count in range(1, max_gap + 1):
        first, second = first[predecessors[first] >= 0], second[predecessors[first] >= 0]
        is_absorbed = has_absorbed(motion, predecessors, candidates.take(predecessors[first], 0), first, second)
        cost = _HIDDEN_COST + missed_count * np.where(is_absorbed, MISS_COST, -np.log(miss_rate))
        triples.append(np.stack([predecessors[first], first, second])[:, cost < _MAX_HIDDEN_COST])
        costs.append(cost[cost < _MAX_HIDDEN_COST])
        first = predecessors[first]
    mothers, first, second = stacked = np.hstack(triples)
    offsets = (motion.states.take(first, 0) + motion.states.take(second, 0))[:, :AREA] / 2
    is_near = (offsets - motion.predict_positions(mothers)) ** 2 @ scales[:AREA] ** -2 < _MAX_DISTANCE**2
    return stacked[:, is_near], np.concatenate(costs)[is_near]


def _extract_features(context: TrackContext, mothers: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    motion, areas = context.motion, context.motion.detections.states[:, AREA]
    daughters = motion.states.take(first, 0), motion.states.take(second, 0)
    means, differences = (daughters[0] + daughters[1]) / 2, daughters[0] - daughters[1]
    features = [
        *(means[:, :AREA] - motion.predict_positions(mothers)).T,
        np.log(np.maximum(np.hypot(*differences[:, :AREA].T), 0.01)),
        (areas[first] + areas[second]) / 2,
        differences[:, AREA],
        means[:, INTENSITY] - motion.states[mothers, INTENSITY],
        differences[:, INTENSITY],
        *context.history.take(mothers, 0).T,
        (context.growth[first] + context.growth[second]) / 2,
    ]
    return np.stack(features).T


def _fit_features(context: TrackContext) -> tuple[np.ndarray, np.ndarray]:
    """Return the centers and scales of the features: the prior's, moved toward those of the provisional divisions."""
    centers, scales = _PRIOR.T.copy()
    scales[:AREA] = np.hypot(scales[:AREA], context.motion.scales[:AREA])
    if count := len(context.divisions.source):
        features, weight = _extract_features(context, *context.divisions[:3]), count / (count + _PRIOR_DIVISION_COUNT)
        centers += weight * np.where(_IS_CENTERED, 0, np.median(features, axis=0) - centers)
        scales = np.sqrt((1 - weight) * scales**2 + weight * estimate_scales(features - centers) ** 2)
    return centers.astype(np.float32), scales.astype(np.float32)


def _score_features(
    context: TrackContext, triples: np.ndarray, centers: np.ndarray, scales: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the log density of the daughters' positions, and the log-likelihood ratio of the appearances."""
    features = _extract_features(context, *triples)
    squares = ((features - centers) / scales) ** 2
    log_densities = compute_t_log_density(squares[:, AREA:], 1, 6) - np.log(scales[AREA:])
    geometry = compute_t_log_density(squares[:, 0] + squares[:, 1], AREA) - np.log(scales[:AREA]).sum()
    geometry += log_densities[:, 0] - np.log(np.pi) - 2 * features[:, AREA]  # from a log distance to a vector
    null = _compute_null_densities(context.history, triples[0])
    null += _compute_null_densities(context.motion.states[:, AREA : INTENSITY + 1], triples[1:]).sum(axis=0)
    null += compute_t_log_density((features[:, -1] / _PRIOR[-1, 1]) ** 2, 1) - np.log(_PRIOR[-1, 1])
    return geometry, log_densities[:, 1:].sum(axis=1) - null


def _compute_null_densities(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the log density of `values[rows]` under a t distribution of all `values`."""
    center = np.median(values[:: len(values) // 1000 + 1], axis=0)
    scales = np.maximum(estimate_scales(values - center), _MIN_NULL_SCALE)
    squares = (values - center) ** 2 @ scales**-2.0
    return compute_t_log_density(squares[rows], len(scales), 2) - np.log(scales).sum()
