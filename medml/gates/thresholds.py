"""The automatic threshold between a negative and a positive population, either of which may be rare or absent."""

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.interpolate import make_interp_spline

from medml.errors import MedmlError
from medml.gates.density import estimate_cofactor, estimate_counts
from medml.numerics.robust import MAD_TO_SD

MAX_VALLEY_RATIO = 0.75  # of the density of the lower of the two modes
MIN_VALLEY_Z = 3.0
FENCE_SD = 4.0
MIN_NEGATIVE_FRACTION = 0.05
_GAP_SIGNIFICANCE = 0.01
_SPACING_COUNT = 30  # below a gap, from which the scale of the tail is estimated
_MAX_TAIL_COUNT = 1000
_MAX_LEVEL_COUNT = 100  # With more, the kernel is wider than their steps.
_MAX_EFFECTIVE_COUNT = 2000  # more values do not narrow the kernel, as fine structure is no population


def estimate_threshold(values: ArrayLike, is_upper: bool = True) -> float:
    """Estimate the threshold that separates two populations, or else one population from its outliers.

    The threshold is the deepest significant valley of a kernel density estimate, on an asinh scale. If there is no
    valley, it is 4 robust standard deviations from the median, so that almost no value of a single population passes.
    A significant gap in the tail lowers it, so that a population too small to form a mode is found too.
    Discrete values that are not whole numbers, such as logarithms of counts, are first mapped to whole numbers.

    Parameters
    ----------
    values : array_like, shape (cell_count,)
        One feature of all cells. Non-finite values are ignored.
    is_upper : bool
        Whether the positive cells have the higher values.

    Returns
    -------
    threshold : float
        In the unit of `values`.

    Raises
    ------
    MedmlError
        If no value is finite.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> values = np.concatenate([rng.normal(10, 2, 900), rng.normal(80, 10, 100)])
    >>> int((values > estimate_threshold(values)).sum())
    100
    """
    values = np.asarray(values, float)
    if not len(values := np.sort(values[np.isfinite(values)])):
        raise MedmlError("values has no finite number to estimate a threshold from.")
    if values[0] == values[-1]:
        return float(values[0] + (1 if is_upper else -1) * (abs(values[0]) or 1))
    sign = 1 if is_upper else -1
    tail_gap = _find_tail_gap(values if is_upper else -values[::-1])
    levels, level_counts = np.unique(values, return_counts=True)
    if (levels % 1).any() and _is_discrete(level_counts):  # Each level of a transformed count would form a mode.
        steps = _count_steps(levels)
        threshold = make_interp_spline(steps, levels, k=1)(estimate_threshold(steps.repeat(level_counts), is_upper))
        return float(sign * min(sign * threshold, tail_gap))
    cofactor = estimate_cofactor(values)
    scaled = np.arcsinh(values / cofactor)
    lower, median, upper = np.quantile(scaled, [0.25, 0.5, 0.75])
    step = _estimate_step(values, cofactor)
    std = min(_estimate_population_sd(scaled), MAD_TO_SD * (upper - lower) / 2 or np.inf)
    bandwidth = max(0.9 * std * min(len(values), _MAX_EFFECTIVE_COUNT) ** -0.2, 0.6 * step)  # Silverman's rule
    grid, counts = estimate_counts(scaled, bandwidth)
    modes = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    # A local count of n has a variance of n / √2.
    z = np.where(counts < MAX_VALLEY_RATIO * modes, modes - counts, 0) / np.sqrt((modes + counts) / np.sqrt(2) + 1e-9)
    # The fence is the farther of those on both scales, as the population may be symmetric on either.
    quartile = upper if is_upper else lower
    scaled_fence = median + sign * FENCE_SD * max(MAD_TO_SD * abs(quartile - median), step)
    center, edge, fence = cofactor * np.sinh([median, quartile, scaled_fence])
    fence = sign * max(sign * fence, sign * center + FENCE_SD * MAD_TO_SD * abs(edge - center))
    fence = sign * min(sign * fence, tail_gap)
    if z.max() < MIN_VALLEY_Z:
        return float(fence)
    deepest = np.flatnonzero((z > z.max() - 0.05) & (modes == modes[z.argmax()]))  # the middle of an empty gap
    valley = cofactor * np.sinh(grid[deepest[len(deepest) // 2]])
    # A small mode on the negative side, such as debris, does not make the main population positive.
    if 0 < (sign * values < sign * valley).mean() < MIN_NEGATIVE_FRACTION:
        return estimate_threshold(values[sign * values > sign * valley], is_upper)
    return float(sign * min(sign * valley, sign * fence))


def _is_discrete(level_counts: np.ndarray) -> bool:
    """Return whether the distinct values, which occur `level_counts` times, are few and mostly repeated."""
    return 2 < len(level_counts) <= _MAX_LEVEL_COUNT and np.median(level_counts) > 1


def _count_steps(levels: np.ndarray) -> np.ndarray:
    """Return the step count up to each of the sorted `levels`. The adjacent gaps give the step size in a gap."""
    gaps = np.pad(np.diff(levels), 1, mode="edge")
    return np.cumulative_sum(np.rint(gaps[1:-1] / np.maximum(gaps[:-2], gaps[2:])).clip(1), include_initial=True)


def _find_tail_gap(ordered: np.ndarray) -> float:
    """Return the middle of the lowest significant gap in the upper tail of the sorted values, or infinity.

    Near a population's maximum, the spacings times their ranks are exponential with one scale (Weissman 1978). Each
    gap is tested against the spacings below it, so the test needs no minimum number of values above it.
    """
    gap_count = min(len(ordered) // 20, _MAX_TAIL_COUNT)
    if not 0 < gap_count < len(ordered) - _SPACING_COUNT:
        return np.inf
    tail = ordered[::-1][: gap_count + _SPACING_COUNT + 1]
    spacings = -np.diff(tail)
    scales = np.correlate(spacings[1:], np.arange(1.0, _SPACING_COUNT + 1)) / _SPACING_COUNT
    # Values that cluster on a lattice, such as counts or their ratios, have steps in the population's center too.
    central_step = np.diff(ordered[len(ordered) // 2 : -gap_count]).max()
    resolution = max(spacings[spacings > 0].min(initial=np.inf), central_step)
    (gaps,) = np.nonzero(spacings[:gap_count] > -np.log(_GAP_SIGNIFICANCE) * np.maximum(scales, resolution))
    return float(tail[gaps[-1] : gaps[-1] + 2].mean()) if len(gaps) else np.inf


def _estimate_population_sd(ordered: np.ndarray) -> float:
    """Return the SD of one population, whether the sorted values hold one or two, from Otsu's split of them."""
    sizes, sums = np.arange(1, len(ordered)), np.cumsum(ordered - ordered.mean())[:-1]
    within_variance = ordered.var() - (sums**2 / sizes / sizes[::-1]).max()
    return np.sqrt(max(within_variance, 1e-6 * ordered.var()) / (1 - 2 / np.pi))  # splitting a normal removes 2 / π


def _estimate_step(values: np.ndarray, cofactor: float) -> float:
    """Return the largest gap, on the asinh scale, between consecutive levels of whole numbers; else 0."""
    if (values % 1).any():
        return 0.0
    level = np.abs(values).min()
    return float(np.arcsinh((level + 1) / cofactor) - np.arcsinh(level / cofactor))
