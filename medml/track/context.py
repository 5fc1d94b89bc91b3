"""What the provisional tracks say about each nucleus over the few steps before and after it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from medml.track.assignment import Events, find_predecessors
from medml.track.detections import AREA, INTENSITY
from medml.track.motion import MotionModel

_STEP_COUNT = 4


@dataclass(frozen=True)
class TrackContext:
    """The array properties have a row per detection."""

    motion: MotionModel
    events: Events

    @cached_property
    def links(self) -> Events:
        return self.events.take(np.flatnonzero(self.events.sibling < 0))

    @cached_property
    def divisions(self) -> Events:
        return self.events.take(np.flatnonzero(self.events.sibling >= 0))

    @cached_property
    def predecessors(self) -> np.ndarray:
        return find_predecessors(self.events, len(self.motion.states))

    @cached_property
    def _successors(self) -> np.ndarray:
        """The next nucleus of the same track, or -1."""
        successors = np.full(len(self.motion.states), -1)
        successors[self.links.source] = self.links.target
        return successors

    @cached_property
    def _track_ends(self) -> tuple[np.ndarray, np.ndarray]:
        """The earliest and the latest nucleus of the same track within the context."""
        indices = np.arange(len(self.motion.states))
        previous, following = indices.copy(), indices.copy()
        previous[self.links.target], following[self.links.source] = self.links.source, self.links.target
        earliest, latest = previous, following
        for _ in range(_STEP_COUNT - 1):
            earliest, latest = previous[earliest], following[latest]
        return earliest, latest

    @cached_property
    def history(self) -> np.ndarray:
        """The area and intensity, minus those of the track's earliest nucleus."""
        values = self.motion.states[:, AREA : INTENSITY + 1]
        return values - values.take(self._track_ends[0], 0)

    @cached_property
    def growth(self) -> np.ndarray:
        """The area of the track's latest nucleus, minus this one's."""
        return self.motion.states[self._track_ends[1], AREA] - self.motion.states[:, AREA]

    def is_young(self, nuclei: np.ndarray) -> np.ndarray:
        """Return whether the track began within the context, after the first frame."""
        earliest = self._track_ends[0][nuclei]
        return (self.predecessors[earliest] < 0) & (self.motion.detections.steps[earliest] > 0)

    def is_daughter(self, nuclei: np.ndarray) -> np.ndarray:
        """Return whether the track began with a division within the context."""
        return self.motion.is_newborn[self._track_ends[0][nuclei]]

    def is_ending(self, nuclei: np.ndarray) -> np.ndarray:
        """Return whether the track ends within the context, without a division and before the last frame."""
        latest, detections = self._track_ends[1][nuclei], self.motion.detections
        is_last = (self._successors[latest] < 0) & ~self._is_mother[latest]
        return is_last & (detections.steps[latest] < detections.step_count - 1)

    @cached_property
    def _is_mother(self) -> np.ndarray:
        return np.bincount(self.divisions.source, minlength=len(self.motion.states)) > 0

    def measure_separations(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the largest distance of each pair of nuclei over the next steps, relative to the sum of the radii."""
        positions, radii = self.motion.states[:, :AREA].T, np.exp(self.motion.detections.states[:, AREA] / 2) / 2
        # A pair that the provisional events divide one step later cannot be followed, but does separate.
        separations = np.where(self._is_mother[first] | self._is_mother[second], np.inf, 0)
        for _ in range(_STEP_COUNT):
            distances = np.hypot(*(values[first] - values[second] for values in positions))
            separations = np.maximum(separations, distances / (radii[first] + radii[second]))
            is_pair = (self._successors[first] >= 0) & (self._successors[second] >= 0)
            first, second = (np.where(is_pair, self._successors[nuclei], nuclei) for nuclei in (first, second))
        return separations
