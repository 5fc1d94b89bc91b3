"""Normalization: a center per baseline group, and one variance pooled over all groups.

Arrays have one entry per well. `groups` holds integer codes, `mask` selects wells, and `relative_variance` is a well's
variance divided by that of a well of median size.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from medml.design.table import MIN_REFERENCE_COUNT
from medml.numerics.robust import MAD_TO_SD
from medml.schema.design import Normalization
from medml.screen.layout import PlateLayout

_MAD_EFFICIENCY = 0.37  # A MAD of n values is as precise as a standard deviation of 0.37 n values.


class SumOfSquares(NamedTuple):
    """A sum of squares and its degrees of freedom."""

    total: float
    df: float

    @property
    def variance(self) -> float:
        return self.total / self.df if self.df > 0 else np.nan


class Baseline(NamedTuple):
    center: np.ndarray  # the expected value without treatment; NaN if the group has too few references
    center_variance: np.ndarray  # relative, like `relative_variance`
    sum_of_squares: SumOfSquares  # of the references about their centers
    mask: np.ndarray  # the references that are neither missing nor outliers


def fit_baseline(
    values: np.ndarray, layout: PlateLayout, relative_variance: np.ndarray, min_std: float = 0
) -> Baseline:
    """Fit the weighted mean of the non-outlying controls, or the median or median polish of all references."""
    groups, mask = layout.groups, layout.is_reference & np.isfinite(values)
    if layout.normalization == Normalization.NEGATIVE:
        mask &= ~find_outliers(values, groups, mask, relative_variance, min_std)
    mask &= sum_by_group(mask, groups) >= MIN_REFERENCE_COUNT[layout.normalization]
    precision = sum_by_group(mask / relative_variance, groups)
    center_variance = 1 / np.where(precision > 0, precision, np.nan)
    if layout.normalization == Normalization.NEGATIVE:
        center = average_by_group(values, groups, mask / relative_variance)
        return Baseline(center, center_variance, sum_squared_deviations(values, groups, mask, relative_variance), mask)

    center, quantile = compute_group_medians(values, groups, mask), 0.5
    if layout.normalization == Normalization.B_SCORE:  # Its residuals are too peaked for the MAD.
        center, quantile = center + fit_median_polish(values - center, layout, mask), 0.8
    df = _MAD_EFFICIENCY * (mask.sum() - len(np.unique(groups[mask])))
    deviations = (np.abs(values - center) / np.sqrt(relative_variance))[mask]
    std = np.quantile(deviations, quantile) / special.ndtri((1 + quantile) / 2) if mask.any() else np.nan
    return Baseline(center, center_variance * np.pi / 2, SumOfSquares(std**2 * df, df), mask)


def sum_by_group(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return, for each well, the sum over its group."""
    return np.bincount(groups, values)[groups]


def average_by_group(values: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return, for each well, the weighted mean of its group. Values with weight 0 may be NaN."""
    total = sum_by_group(weights, groups)
    return sum_by_group(np.where(weights > 0, values, 0) * weights, groups) / np.where(total > 0, total, np.nan)


def compute_group_medians(
    values: np.ndarray, groups: np.ndarray, mask: np.ndarray, leave_one_out: bool = False
) -> np.ndarray:
    """Return, for each well, the median of its group's wells in `mask`; with `leave_one_out`, of the others."""
    order = np.flatnonzero(mask)[np.argsort(values[mask])]
    order = order[np.argsort(groups[order].astype(np.min_scalar_type(groups.max(initial=0))), kind="stable")]
    sizes = np.bincount(groups[mask], minlength=groups.max(initial=0) + 1)
    starts, counts = (np.cumsum(sizes) - sizes)[groups], sizes[groups] - (mask & leave_one_out)
    median_indices = np.array([starts + (counts - 1) // 2, starts + counts // 2])
    if leave_one_out:
        median_indices[:, order] += median_indices[:, order] >= np.arange(len(order))
    return np.append(values[order], np.nan)[np.where(counts > 0, median_indices, -1)].mean(axis=0)


def sum_squared_deviations(
    values: np.ndarray, groups: np.ndarray, mask: np.ndarray, relative_variance: np.ndarray
) -> SumOfSquares:
    """Return the weighted within-group sum of squares of the wells in `mask`."""
    squares = (values - average_by_group(values, groups, mask / relative_variance)) ** 2 / relative_variance
    return SumOfSquares(float(squares[mask].sum()), mask.sum() - len(np.unique(groups[mask])))


def find_outliers(
    values: np.ndarray, groups: np.ndarray, mask: np.ndarray, relative_variance: np.ndarray, min_std: float
) -> np.ndarray:
    """Flag the wells in `mask` that are outliers in their group. About 1% of outlier-free data sets have any flagged.

    A robust scale selects candidates, which prevents masking, and a t test against the other wells confirms them. The
    robust scale alone is too imprecise: it would trim valid wells and bias the variance downward.
    """
    order = np.flatnonzero(mask)[np.argsort(groups[mask], kind="stable")]
    first, second = order[:-1], order[1:]
    # Successive differences, unlike deviations from the median, are unbiased in groups of two or three.
    differences = np.abs(values[first] - values[second]) / np.sqrt(relative_variance[first] + relative_variance[second])
    differences = differences[groups[first] == groups[second]]
    if len(differences) < 3:
        return np.zeros_like(mask)
    deviations = np.abs(values - compute_group_medians(values, groups, mask)) / np.sqrt(relative_variance)
    is_candidate = mask & (deviations > 3 * max(MAD_TO_SD * np.median(differences), min_std))
    inliers = sum_squared_deviations(values, groups, mask & ~is_candidate, relative_variance)
    if not is_candidate.any() or inliers.df < 2:
        return np.zeros_like(mask)
    std = max(np.sqrt(inliers.variance), min_std) * np.sqrt(1 + 1 / sum_by_group(mask, groups).clip(1))
    return is_candidate & (deviations > -special.stdtrit(inliers.df, 0.001 / mask.sum()) * std)


def fit_median_polish(residuals: np.ndarray, layout: PlateLayout, mask: np.ndarray) -> np.ndarray:
    """Return each well's row effect plus column effect, by Tukey's median polish of its group's wells in `mask`.

    The last sweep uses leave-one-out medians. Otherwise many residuals are exactly 0, the variance is underestimated,
    and half of all null screens report a hit.
    """
    codes = [layout.groups * (index.max(initial=0) + 1) + index for index in layout.axes]
    masks = [mask & (sum_by_group(mask, code) >= 4) for code in codes]  # Fewer wells would absorb their own effects.
    effects = np.zeros((2, len(residuals)))
    for axis in (0, 1) * 10:
        effects[axis] = np.nan_to_num(compute_group_medians(residuals - effects[1 - axis], codes[axis], masks[axis]))
    final = [compute_group_medians(residuals - effects[1 - axis], codes[axis], masks[axis], True) for axis in (0, 1)]
    return np.nan_to_num(final).sum(axis=0)
