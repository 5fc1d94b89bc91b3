"""Four-parameter logistic dose curves, with a profile-likelihood interval for the EC50."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

MIN_DOSE_COUNT = 4
_HILL_RANGE = (0.3, 10.0)
_HILLS = np.geomspace(*_HILL_RANGE, 80)
_LOG_EC50_MARGIN = np.log(100)  # The search extends this far beyond the lowest and highest dose.


class DoseCurve(NamedTuple):
    """The curve `start + (end - start) / (1 + (ec50 / dose) ** hill)`.

    Attributes
    ----------
    ec50, ec50_low, ec50_high : float
        The EC50 and its 95% interval, in the unit of the doses. An open interval ends at 0 or inf.
    hill, start, end : float
        The Hill slope, and the responses at dose 0 and at infinite dose.
    direction : {"rising", "falling", "flat"}
    r_squared, p : float
        The coefficient of determination, and the p value of the F test against a constant.
    status : {"ok", "incomplete", "no response"}
        "incomplete" if the doses do not bound the EC50; "no response" if p > 0.05, and the EC50 is then NaN.
    """

    ec50: float
    ec50_low: float
    ec50_high: float
    hill: float
    start: float
    end: float
    direction: str
    r_squared: float
    p: float
    status: str


def evaluate_hill_curve(doses: np.ndarray, ec50: float, hill: float, start: float, end: float) -> np.ndarray:
    """Return the response of a `DoseCurve` with these parameters at `doses`."""
    return start + (end - start) * special.expit(hill * (_compute_log_doses(doses) - np.log(ec50)))


def fit_dose_curve(doses: np.ndarray, values: np.ndarray) -> DoseCurve:
    """Fit a four-parameter logistic curve by least squares.

    The two plateaus have a closed form, so the fit is a grid search over EC50 and slope, and needs no initial value.

    Parameters
    ----------
    doses : ndarray, shape (well_count,)
        Non-negative doses of at least five wells, with at least four distinct positive values.
    values : ndarray, shape (well_count,)
        The finite response of each well.

    Returns
    -------
    curve : medml.screen.dose_response.DoseCurve
        A named tuple of the EC50 with its 95% interval, the other parameters, and the fit's `p` and `status`.

    Examples
    --------
    >>> doses = np.array([0, 0.1, 0.3, 1, 3, 10, 30])
    >>> curve = fit_dose_curve(doses, 100 * doses / (doses + 2))
    >>> print(f"{curve.ec50:.1f}", curve.direction)
    2.0 rising
    """
    levels, level_index, well_counts = np.unique(doses, return_inverse=True, return_counts=True)
    mean, df = values.mean(), len(values) - 4
    log_doses, sums = _compute_log_doses(levels), np.bincount(level_index, values - mean)
    total_ss = float(((values - mean) ** 2).sum())

    def fit_plateaus(basis: _Basis) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the residual sum of squares, the amplitude and the start at each log EC50 and slope."""
        products = basis.centered @ sums
        amplitudes = products / basis.squared_norms
        return np.maximum(total_ss - amplitudes * products, 0), amplitudes, mean - amplitudes * basis.means

    min_log_dose, max_log_dose = log_doses[levels > 0][[0, -1]]
    grid, basis = _build_initial_basis(tuple(log_doses), tuple(well_counts))
    (rss, amplitudes, starts), log_ec50s, hills = fit_plateaus(basis), grid, _HILLS
    profile_rss = rss.min(axis=1)
    for _ in range(4):
        log_ec50s, hills = map(_refine_grid, (log_ec50s, hills), np.unravel_index(rss.argmin(), rss.shape), strict=True)
        rss, amplitudes, starts = fit_plateaus(_build_basis(log_doses, well_counts, log_ec50s, hills))
    best = np.unravel_index(rss.argmin(), rss.shape)
    min_rss, amplitude, start, log_ec50 = rss[best], amplitudes[best], starts[best], log_ec50s[best[0]]

    unexplained = float(min_rss / total_ss) if total_ss > 0 else 1.0
    p, r_squared = float(special.betainc(df / 2, 3 / 2, unexplained)), 1 - unexplained
    if p > 0.05:
        return make_flat_curve(mean, r_squared, p)

    # The square root of the excess RSS is nearly linear in log EC50, so linear interpolation is accurate.
    excess = np.sqrt((profile_rss - min_rss).clip(0))
    threshold = np.sqrt(min_rss / df * special.fdtri(1, df, 0.95))
    sides = np.flatnonzero(grid < log_ec50)[::-1], np.flatnonzero(grid > log_ec50)
    low, high = (_find_last_crossing(log_ec50, grid[side], excess[side], threshold) for side in sides)
    is_bounded = np.isfinite(low) and np.isfinite(high) and min_log_dose <= log_ec50 <= max_log_dose
    direction, status = "rising" if amplitude > 0 else "falling", "ok" if is_bounded else "incomplete"
    low, high = np.exp(low) if np.isfinite(low) else 0.0, np.exp(high) if np.isfinite(high) else np.inf
    hill, end = hills[best[1]], start + amplitude
    return DoseCurve(np.exp(log_ec50), low, high, hill, start, end, direction, r_squared, p, status)


def make_flat_curve(mean: float, r_squared: float, p: float) -> DoseCurve:
    return DoseCurve(np.nan, np.nan, np.nan, np.nan, mean, mean, "flat", r_squared, p, "no response")


class _Basis(NamedTuple):
    """Logistic curves from 0 to 1, for each log EC50 and slope. The last axis of `centered` is the dose."""

    centered: np.ndarray
    means: np.ndarray
    squared_norms: np.ndarray


def _build_basis(log_doses: np.ndarray, well_counts: np.ndarray, log_ec50s: np.ndarray, hills: np.ndarray) -> _Basis:
    curves = (1 + np.tanh(hills[:, None] / 2 * (log_doses - log_ec50s[:, None, None]))) / 2
    means = curves @ (well_counts / well_counts.sum())
    centered = curves - means[..., None]
    return _Basis(centered, means, np.maximum(centered**2 @ well_counts.astype(float), 1e-20))


@lru_cache(maxsize=8)  # Most series of a screen have the same doses.
def _build_initial_basis(log_doses: tuple[float, ...], well_counts: tuple[int, ...]) -> tuple[np.ndarray, _Basis]:
    finite = [log_dose for log_dose in log_doses if np.isfinite(log_dose)]
    grid = np.linspace(finite[0] - _LOG_EC50_MARGIN, finite[-1] + _LOG_EC50_MARGIN, 161)
    return grid, _build_basis(np.array(log_doses), np.array(well_counts), grid, _HILLS)


def _compute_log_doses(doses: np.ndarray) -> np.ndarray:
    return np.log(doses, out=np.full(len(doses), -np.inf), where=doses > 0)


def _refine_grid(grid: np.ndarray, index: np.intp) -> np.ndarray:
    return np.linspace(grid[max(int(index) - 3, 0)], grid[min(int(index) + 3, len(grid) - 1)], 25)


def _find_last_crossing(origin: float, grid: np.ndarray, excess: np.ndarray, threshold: float) -> float:
    """Return where `excess`, which is 0 at `origin`, last rises through `threshold`; NaN if it ends below it."""
    grid, excess = np.append(origin, grid), np.append(0, excess)
    last = np.flatnonzero(excess <= threshold)[-1]
    return np.nan if last == len(grid) - 1 else np.interp(threshold, excess[last : last + 2], grid[last : last + 2])
