"""The row and column effects that a library's replicates share, from a robust fit to all components at once.

Active samples add error to the correction of each single component. Replicates in one position share that error, and
over many components it makes them look alike. A whole profile, unlike one component, shows which samples are active.
"""

import numpy as np
import pandas as pd
from scipy import linalg

from medml.numerics.robust import MAD_TO_SD
from medml.screen.layout import PlateLayout
from medml.screen.position import MIN_LINE_SHIFT

_ITERATION_COUNT = 3
_INACTIVE_QUANTILE = 0.1  # of the samples' squared norms; the samples up to it have weight 1


def refit_line_effects(raw: np.ndarray, corrected: np.ndarray, layout: PlateLayout) -> np.ndarray:
    """Refit the row, column and edge effects on the conditions' means by iteratively reweighted least squares.

    As in multivariate t regression, a condition's weight is inversely proportional to the squared norm of its
    residual. An inactive condition has a large weight in its own fit, so its residual does not exceed its noise.

    Parameters
    ----------
    raw, corrected : ndarray, shape (well_count, component_count)
        The profiles before and after `fit_position_effects` has corrected each component.
    layout : PlateLayout

    Returns
    -------
    residuals : ndarray, shape (well_count, component_count)
        `corrected`, with the new estimates subtracted instead of the former.
    """
    terms = [np.where(is_mixed, axis, -1) for axis, (is_mixed, _) in zip(layout.axes, layout.lines, strict=True)]
    if not layout.has_ordered_doses:
        terms.append(layout.edge_distances.clip(max=2))
    means = np.array([_average_conditions(values, layout) for values in (raw, corrected)])
    is_shifted = np.any([_find_shifted_lines(corrected, axis, layout) for axis in layout.axes], axis=0)
    residuals, is_reference = corrected.copy(), layout.is_sample & ~is_shifted
    for _ in range(_ITERATION_COUNT):
        norms = (_average_conditions(residuals, layout) ** 2).sum(axis=1)
        floor = np.quantile(norms[layout.is_sample], _INACTIVE_QUANTILE)
        weights = np.divide(floor, norms, out=np.ones(len(norms)), where=norms > floor) * is_reference
        for rows in pd.Series(layout.groups).groupby(layout.groups).indices.values():
            indicators = np.hstack([term[rows, None] == np.unique(term[rows][term[rows] >= 0]) for term in terms])
            errors = _fit_errors(means[:, rows], indicators, weights[rows], layout.units[rows])
            if (is_control := layout.is_negative[rows]).any():
                # The controls remain the baseline, unless their offset cannot be told from their position.
                errors[is_control | (not layout.has_separate_controls)] -= errors[is_control].mean(axis=0)
            residuals[rows] = corrected[rows] - errors
    return residuals


def _find_shifted_lines(corrected: np.ndarray, axis: np.ndarray, layout: PlateLayout) -> np.ndarray:
    """Flag the wells of lines whose shift `fit_position_effects` has kept as the effect of their treatments."""
    samples, lines = corrected[layout.is_sample], layout.groups * (axis.max() + 1) + axis
    deviations = pd.DataFrame(samples - np.median(samples, axis=0))
    shifts = deviations.groupby(lines[layout.is_sample]).median().abs()
    is_outlying = (shifts > MIN_LINE_SHIFT * MAD_TO_SD * deviations.abs().median()).any(axis=1)
    return np.isin(lines, shifts.index[is_outlying])


def _average_conditions(values: np.ndarray, layout: PlateLayout) -> np.ndarray:
    return pd.DataFrame(values).groupby(layout.units).transform("mean").to_numpy()


def _fit_errors(means: np.ndarray, indicators: np.ndarray, weights: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Return the new effects minus the former for one plate, from its raw and corrected `means`; 0 if too small."""
    if not (weights.any() and indicators.size):
        return np.zeros_like(means[0])
    centers, scale = np.average(means, 1, weights, keepdims=True), np.sqrt(weights)[:, None]
    predictors, responses = indicators - np.average(indicators, 0, weights), scale * (means - centers)
    inverse, rank = linalg.pinv(scale * predictors, rtol=1e-9, return_rank=True)
    if (residual_df := len(np.unique(units[weights > 0])) - rank - 1) < 1:
        return np.zeros_like(means[0])
    raw_effects, remaining_effects = inverse @ responses
    fitted_ss = ((scale * predictors @ raw_effects) ** 2).sum(axis=0)
    noise_ss = ((responses[0] ** 2).sum(axis=0) - fitted_ss) * rank / residual_df
    # James-Stein shrinkage: the fraction of the fitted effects that is noise stays in the profiles.
    noise_fraction = np.divide(noise_ss, fitted_ss, out=np.ones_like(noise_ss), where=fitted_ss > noise_ss.clip(0))
    return centers[1] + predictors @ (remaining_effects - noise_fraction * raw_effects)
