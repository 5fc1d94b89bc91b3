"""Touching nuclei that were segmented as one for some frames. Their separation resembles a division, but is none."""

import numpy as np

from medml.track.assignment import Events, find_predecessors
from medml.track.detections import AREA, INTENSITY, compute_t_log_density
from medml.track.motion import MotionModel

_MAX_DISTANCE = 1.0  # diameters, from where the lost nucleus was expected to the merged object
_MIN_AREA_GAIN = 0.5  # of the lost nucleus's area
_MAX_PARTITION_CHANGE = 0.12  # of the logarithms of area and intensity
_SEPARATION_SCALES = np.asarray(
    [0.4, 0.4, 0.25, 0.2], np.float32
)  # position, relative to the merged object; area; intensity


def find_merges(motion: MotionModel, events: Events, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the last nucleus of each track that a neighbor absorbed, and the merged object before it shrinks."""
    steps, count = motion.detections.steps, len(candidates)
    events = events.take(steps[events.target] == steps[events.source] + 1)
    predecessors, successors = find_predecessors(events, count), np.full(count, -1)
    successors[events.source] = events.target
    lost = np.flatnonzero((successors < 0) & (candidates[:, 0] >= 0))
    offsets = motion.states[candidates[lost], :AREA] - motion.predict_positions(lost)[:, None]
    distances = np.where(candidates[lost] >= 0, np.hypot(offsets[..., 0], offsets[..., 1]), np.inf)
    hosts, areas = candidates[lost, distances.argmin(axis=1)], np.exp(motion.states[:, AREA])
    has_grown = (predecessors[hosts] >= 0) & (areas[hosts] - areas[predecessors[hosts]] > _MIN_AREA_GAIN * areas[lost])
    is_merge = has_grown & (distances.min(axis=1) < _MAX_DISTANCE)
    merges = []
    for nucleus, host in zip(lost[is_merge], hosts[is_merge], strict=True):
        pair_area = areas[predecessors[host]] + areas[nucleus]
        while (successor := successors[host]) >= 0:
            if areas[successor] < areas[host] - _MIN_AREA_GAIN * areas[nucleus]:
                if areas[successor] < pair_area:
                    break
                merges.append((nucleus, host))  # of three or more nuclei, this one or another has separated
            host = successor
        merges.append((nucleus, host))
    lost, hosts = np.array(merges, int).reshape(-1, 2).T
    return lost, hosts


def score_separations(motion: MotionModel, lost: np.ndarray, hosts: np.ndarray, candidates: np.ndarray) -> Events:
    """Score links from the `lost` nuclei and their `hosts` to the nuclei that follow, however long the merge was."""
    dimension, areas = len(_SEPARATION_SCALES), np.exp(motion.states[:, AREA])
    sources, appearances = np.r_[lost, hosts], motion.states[np.r_[lost, hosts], AREA:dimension]
    appearances[len(lost) :, 0] = np.log(np.maximum(areas[hosts] - areas[lost], areas[hosts] / 4))
    hosts = np.tile(hosts, 2)
    rows, ranks = np.nonzero(candidates[hosts] >= 0)
    sources, targets = sources[rows], candidates[hosts[rows], ranks]
    expected = np.column_stack([motion.predict_positions(hosts[rows]), appearances[rows]])
    squares = (((motion.states[targets, :dimension] - expected) / _SEPARATION_SCALES) ** 2).sum(axis=1)
    scores = compute_t_log_density(squares, dimension) - np.log(_SEPARATION_SCALES).sum() + motion.start_costs[targets]
    return Events(sources, targets, np.full(len(rows), -1), np.asarray(scores + motion.end_costs[sources], np.float32))


def has_absorbed(
    motion: MotionModel, predecessors: np.ndarray, hosts: np.ndarray, sisters: np.ndarray, nuclei: np.ndarray
) -> np.ndarray:
    """Return whether one of each row of `hosts`, other than the sister, is near the nucleus and has gained its area."""
    areas, positions = np.exp(motion.states[:, AREA]), motion.states[:, :AREA]
    has_grown = areas[hosts] - areas[predecessors[hosts]] > _MIN_AREA_GAIN * areas[nuclei, None]
    is_near = sum((values[hosts] - values[nuclei, None]) ** 2 for values in positions.T) < _MAX_DISTANCE**2
    return (has_grown & is_near & (hosts >= 0) & (predecessors[hosts] >= 0) & (hosts != sisters[:, None])).any(axis=1)


def is_partition(motion: MotionModel, wholes: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return whether each pair together has the area and intensity of the whole, as if only the outline had changed."""
    areas, intensities = motion.states[:, AREA], motion.states[:, INTENSITY]
    area_changes = np.log(np.exp(areas[first]) + np.exp(areas[second])) - areas[wholes]
    intensity_changes = (intensities[first] + intensities[second]) / 2 - intensities[wholes]
    return np.maximum(abs(area_changes), abs(intensity_changes)) < _MAX_PARTITION_CHANGE
