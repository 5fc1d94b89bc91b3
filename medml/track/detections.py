"""The nuclei of one movie as arrays, in units that do not depend on the magnification or the camera."""

from dataclasses import dataclass
from functools import cached_property
from math import lgamma, log, pi

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

AREA, INTENSITY = 2, 3  # columns of `Detections.states`; the position precedes them
_MIN_INTENSITY = 0.05  # relative to the median; background subtraction can leave a nucleus at or below 0


@dataclass(frozen=True)
class Detections:
    """Nuclei sorted by frame.

    Attributes
    ----------
    steps : ndarray of int, shape (count,)
        The rank of the frame among those that have a nucleus, so that a blank frame interrupts no track.
    step_lengths : ndarray, shape (step_count,)
        The time from each step to the next, relative to the median.
    states : ndarray of float32, shape (count, 5)
        x and y in median nuclear diameters, the logarithms of area and intensity, and the eccentricity.
    bounds : ndarray, shape (2, 2)
        The lowest and the highest x and y of the field.
    diameter : float
        The median nuclear diameter, in pixels.
    """

    steps: np.ndarray
    step_lengths: np.ndarray
    states: np.ndarray
    bounds: np.ndarray
    diameter: float

    @classmethod
    def from_table(cls, table: pd.DataFrame, shape: tuple[int, int] | None) -> Detections:
        frames, steps = np.unique(table["frame"].to_numpy(int), return_inverse=True)
        lengths = np.diff(frames) / np.median(np.diff(frames)) if len(frames) > 1 else []
        columns = table.reindex(columns=["x", "y", "area", "lightness", "eccentricity"], fill_value=1.0)
        x, y, area, intensity, eccentricity = columns.to_numpy(float).T
        diameter = 2 * np.sqrt(np.median(area) / np.pi)
        intensity = np.maximum(intensity / (np.median(abs(intensity)) or 1), _MIN_INTENSITY)
        states = [x / diameter, y / diameter, np.log(area / np.median(area)), np.log(intensity), eccentricity]
        bounds = [(0, 0), shape[::-1]] if shape else [(x.min(), y.min()), (x.max(), y.max())]
        return cls(
            steps,
            np.r_[lengths, 1],
            np.asarray(np.column_stack(states), np.float32),
            np.array(bounds) / diameter,
            diameter,
        )

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def step_count(self) -> int:
        return len(self.step_lengths)

    @cached_property
    def step_starts(self) -> np.ndarray:
        return np.searchsorted(self.steps, np.arange(self.step_count + 1))

    def get_margins(self, positions: np.ndarray) -> np.ndarray:
        """Return the distance of `positions` from the edge of the field; negative outside it."""
        margins = np.minimum(positions - self.bounds[0], self.bounds[1] - positions)
        return np.minimum(margins[:, 0], margins[:, 1])


def find_neighbors(
    positions: np.ndarray, steps: np.ndarray, query_positions: np.ndarray, query_steps: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the `count` nearest points of each query's step, or -1, and the distances to them."""
    if not (len(positions) and len(query_positions)):
        return np.full((len(query_steps), count), -1), np.full((len(query_steps), count), np.inf)
    separation = 4.0 * max(abs(positions).max(), abs(query_positions).max()) + 1
    tree = KDTree(np.column_stack([positions, steps * separation]), balanced_tree=False, compact_nodes=False)
    queries = np.column_stack([query_positions, query_steps * separation])
    distances, indices = tree.query(queries, range(1, count + 1), distance_upper_bound=0.9 * separation)
    return np.where(indices < len(positions), indices, -1), distances


def compute_t_log_density(squared_distances: np.ndarray, dimension: int, degrees: float = 4) -> np.ndarray:
    """Return the log density of a standard multivariate t distribution at the given squared Mahalanobis distances."""
    constant = lgamma((degrees + dimension) / 2) - lgamma(degrees / 2) - dimension / 2 * log(degrees * pi)
    return constant - (degrees + dimension) / 2 * np.log(1 + squared_distances / degrees)  # faster than log1p


def estimate_scales(residuals: np.ndarray) -> np.ndarray:
    """Return the scale of a t distribution with 4 degrees of freedom per column, from the median absolute value."""
    return np.median(abs(residuals[:: len(residuals) // 2000 + 1]), axis=0) / 0.741
