"""The phases of the cell cycle, from the histogram of integrated DNA intensity."""

import numpy as np
from numpy.typing import ArrayLike

from medml.errors import MedmlError
from medml.gates.density import estimate_counts

# All are in units of log2 DNA content.
BANDWIDTH = 0.05
PEAK_DISTANCES = (0.8, 1.15)  # from G1 to G2; nominally 1
MIN_OUTER_MARGIN = 0.35  # from the G1 peak down to sub-G1, and from the G2 peak up to polyploid
_G2_WEIGHT = 0.9  # below 1, so that a single peak is G1


def estimate_phase_boundaries(dna_content: ArrayLike) -> np.ndarray:
    """Estimate the four DNA contents that separate sub-G1, G1, S, G2/M and polyploid cells.

    G1 and G2 are the best pair of peaks a factor of about 2 apart, whichever is higher. Each extends 2 standard
    deviations of the G1 peak towards the other, and at most a third of the way.

    Parameters
    ----------
    dna_content : array_like, shape (cell_count,)
        The integrated, background-subtracted DNA intensity of cycling cells of one staining.

    Returns
    -------
    boundaries : ndarray, shape (4,)
        Ascending, in the unit of `dna_content`.

    Raises
    ------
    MedmlError
        If no value is positive.

    Examples
    --------
    >>> content = np.repeat([100, 200], [700, 300]) * np.random.default_rng(0).lognormal(0, 0.05, 1000)
    >>> estimate_phase_boundaries(content).round(-1)
    array([ 80., 110., 180., 250.])
    """
    values = np.asarray(dna_content, float)
    if not len(logs := np.log2(values[np.isfinite(values) & (values > 0)])):
        raise MedmlError("The DNA content has no positive value.")
    bandwidth = BANDWIDTH * max(2000 / len(logs), 1) ** 0.2
    grid, counts = estimate_counts(logs, bandwidth, margin=PEAK_DISTANCES[1])
    # Roots favor two moderate peaks over one high peak, so that a population arrested in G2 is not taken for G1.
    scores = np.sqrt(counts) + _G2_WEIGHT * np.sqrt(np.interp(grid + 1, grid, counts))
    nearby = np.flatnonzero(np.abs(grid - grid[scores.argmax()]) < 0.2)
    g1 = nearby[counts[nearby].argmax()]
    nearby = np.flatnonzero((grid > grid[g1] + PEAK_DISTANCES[0]) & (grid < grid[g1] + PEAK_DISTANCES[1]))
    g2 = nearby[counts[nearby].argmax()]
    distance = grid[g2] - grid[g1] if nearby[0] < g2 < nearby[-1] else 1.0
    half_width = grid[g1] - grid[:g1][counts[:g1] < counts[g1] / 2].max(
        initial=grid[0]
    )  # S phase widens the other side
    sd = np.sqrt(max((half_width / 1.1774) ** 2 - bandwidth**2, BANDWIDTH**2))
    inner, outer = min(2 * sd, distance / 3), max(3 * sd, MIN_OUTER_MARGIN)
    return 2 ** (grid[g1] + np.array([-outer, inner, distance - inner, distance + outer]))
