"""Position effects in rows and columns whose samples cannot be presumed inactive on average.

This is the row-column mixed model of field trials. Each condition has a fixed effect on each plate, so only the
differences among controls and among replicates estimate the random effects of position, and no treatment effect is
removed. The variances are estimated by restricted maximum likelihood (REML; Patterson and Thompson 1971). What the
layout leaves undetermined is the prediction error variance (Henderson 1975), which the test of a condition includes.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from medml.numerics.robust import MAD_TO_SD
from medml.screen.baseline import average_by_group, compute_group_medians, find_outliers, sum_by_group
from medml.screen.layout import PlateLayout
from medml.screen.position import estimate_level_variance

_VARIANCE_RATIOS = np.r_[0, np.geomspace(0.01, 1000, 41)]  # of a term to the wells' error
_LIKELIHOOD_RATIO_TAIL = 0.05  # of chi-squared; a test of zero variance has half this level
_MIN_ERROR_DF = 10  # With fewer, a term would fit the noise.
_MIN_LEVEL_TREATMENTS = 3  # Two active treatments often share a line by chance.
_SIGNIFICANCE = 0.01


class _Term(IntEnum):
    """The variance components, in the order of their selection."""

    EDGE = 0
    ROW_GRADIENT = 1
    COLUMN_GRADIENT = 2
    ROW = 3
    COLUMN = 4


_TRANSPOSED_TERMS = [_Term.EDGE, _Term.COLUMN_GRADIENT, _Term.ROW_GRADIENT, _Term.COLUMN, _Term.ROW]


class PositionFit(NamedTuple):
    """Arrays have one entry per well."""

    effects: np.ndarray
    variance: np.ndarray  # of the mean of `effects` over the well's condition, relative to the baseline
    df_fraction: float = 1.0  # of the degrees of freedom of the error that the fit leaves


class _NormalEquations(NamedTuple):
    """The cross products of predictors and values within conditions. The first axis is over independent plates."""

    matrix: np.ndarray
    vector: np.ndarray
    total_ss: float
    df: int

    def compute_covariance(self, ratios: np.ndarray) -> np.ndarray:
        """Return the posterior covariance of the effects, whose prior variances are `ratios`, over the error's."""
        covariance, (rows, columns) = np.zeros_like(self.matrix), np.ix_(*[np.flatnonzero(ratios)] * 2)
        covariance[:, rows, columns] = np.linalg.inv(self.matrix[:, rows, columns] + np.diag(1 / ratios[ratios > 0]))
        return covariance

    def estimate_ratios(self, terms: np.ndarray, min_deviance: float) -> np.ndarray:
        """Return each term's variance over the error's, or 0 if not significant. `terms` has one per predictor."""
        ratios = np.zeros(len(_Term))
        if self.df < _MIN_ERROR_DF:
            return ratios
        for _ in range(2):  # coordinate ascent
            for term in np.unique(terms):
                ratios[term] = 0
                deviances = self._compute_deviances(ratios[terms], terms == term)
                if deviances.max() - deviances[0] > min_deviance:
                    ratios[term] = _VARIANCE_RATIOS[deviances.argmax()]
            if not ratios.any():
                break
        return ratios

    def transfer_ratios(self, estimates: np.ndarray, terms: np.ndarray, max_ratio: float) -> np.ndarray:
        """Raise each term's ratio to that of the other axis, up to `max_ratio`, unless the data reject it."""
        ratios = estimates.copy()
        for term in np.unique(terms):
            index = np.searchsorted(_VARIANCE_RATIOS, min(estimates[_TRANSPOSED_TERMS[term]], max_ratio))
            if _VARIANCE_RATIOS[index] > ratios[term]:
                deviances = self._compute_deviances(np.where(terms == term, 0, estimates[terms]), terms == term)
                if deviances[index] >= deviances.max() - special.chdtri(1, _LIKELIHOOD_RATIO_TAIL):
                    ratios[term] = _VARIANCE_RATIOS[index]
        return ratios

    def _compute_deviances(self, ratios: np.ndarray, is_term: np.ndarray) -> np.ndarray:
        """Return twice the gain in log likelihood if the predictors in `is_term` have each of `_VARIANCE_RATIOS`."""
        covariance, cross = self.compute_covariance(ratios), self.matrix[:, is_term]
        effects = np.matvec(covariance, self.vector)
        eigenvalues, axes = np.linalg.eigh(cross[..., is_term] - cross @ covariance @ cross.mT)
        squares = np.vecmat(self.vector[:, is_term] - np.matvec(cross, effects), axes).ravel() ** 2
        gains = _VARIANCE_RATIOS[:, None] * eigenvalues.ravel().clip(0)
        explained_ss = _VARIANCE_RATIOS * (squares / (1 + gains)).sum(axis=1)
        unexplained = (1 - explained_ss / (self.total_ss - np.vdot(effects, self.vector))).clip(1e-12)
        return -np.log1p(gains).sum(axis=1) - self.df * np.log(unexplained)


def fit_mixed_model(
    residuals: np.ndarray,
    layout: PlateLayout,
    is_baseline: np.ndarray,
    relative_variance: np.ndarray,
    min_std: float,
    removed: np.ndarray | None = None,
    fit_count: int = 1,
) -> PositionFit:
    """Fit edge, gradient, row and column effects that the plates share, and then those of each plate.

    `residuals` are relative to the mean of each plate's wells in `is_baseline`. In a library, `removed` is what
    `fit_position_effects` has subtracted from them, and the model has only the lines that this has left out. If one
    readout takes `fit_count` fits, the significance level of a term is divided by that (Bonferroni).
    """
    fit, groups = PositionFit(np.zeros(len(residuals)), np.zeros(len(residuals))), layout.groups
    is_modeled = [~is_mixed | (removed is None) for is_mixed, _ in layout.lines]
    if not any(mask[layout.is_sample].any() for mask in is_modeled):
        return fit
    predictors, terms = _build_predictors(layout, is_modeled, has_edge=removed is None)
    cells = np.unique(layout.conditions * (groups.max() + 1) + groups, return_inverse=True)[1]
    is_valid = (layout.is_sample | layout.is_negative) & np.isfinite(residuals + relative_variance)
    mask = is_valid & ~_find_isolated_outliers(residuals, layout, cells, is_valid, relative_variance, min_std)
    weights, df = np.where(mask, 1 / relative_variance, 0), mask.sum() - len(np.unique(cells[mask]))
    data = np.c_[predictors, np.where(mask, residuals, 0)]
    data = (data - _average_rows(data, cells, weights)[cells]) * np.sqrt(weights)[:, None]
    plate_rows = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    products = np.array([data[rows].T @ data[rows] for rows in plate_rows])
    matrices, vectors, total_ss = products[:, :-1, :-1], products[:, :-1, -1], products[:, -1, -1].sum()
    if not (df > 0 and total_ss > 0):
        return fit
    total_ss = max(total_ss, df * min_std**2)

    contrasts = predictors - _average_rows(predictors, groups, weights * is_baseline)[groups]
    shared = _NormalEquations(matrices.sum(axis=0)[None], vectors.sum(axis=0)[None], total_ss, df)
    min_deviance = special.chdtri(1, _LIKELIHOOD_RATIO_TAIL / fit_count)
    ratios = shared.estimate_ratios(terms, min_deviance)
    effects = shared.compute_covariance(ratios[terms])[0] @ shared.vector[0]
    unexplained = residuals - contrasts @ effects
    if removed is not None:
        unexplained += removed - average_by_group(removed, layout.edge_distances.clip(max=2), is_valid * 1.0)
    min_variances, max_variance = _estimate_variance_bounds(unexplained, layout, predictors, terms, min_std)
    precision = df / (total_ss - effects @ shared.vector[0])
    ratios = np.maximum(
        shared.transfer_ratios(ratios, terms, max_variance * precision)[terms], min_variances * precision
    )
    (covariance,) = shared.compute_covariance(ratios)
    effects = covariance @ shared.vector[0]

    remaining_ss = total_ss - 2 * effects @ shared.vector[0] + effects @ shared.matrix[0] @ effects
    plates = _NormalEquations(matrices, vectors - matrices @ effects, remaining_ss, df)
    plate_ratios = plates.estimate_ratios(terms, min_deviance)[terms] if len(matrices) > 1 else 0 * ratios
    if not (ratios.any() or plate_ratios.any()):
        return fit
    plate_covariances = plates.compute_covariance(plate_ratios)
    plate_effects = np.matvec(plate_covariances, plates.vector)
    error_variance = (total_ss - effects @ shared.vector[0] - np.vdot(plate_effects, plates.vector)) / df

    weights = np.where(is_valid, 1 / relative_variance, 0)
    means = _average_rows(contrasts, layout.conditions, weights)
    variance = np.vecdot(means @ covariance, means)[layout.conditions]
    cell_means, plate_variance = _average_rows(contrasts, cells, weights), np.zeros(len(groups))
    for rows, plate_covariance in zip(plate_rows, plate_covariances, strict=True):
        plate_variance[rows] = np.vecdot(cell_means[cells[rows]] @ plate_covariance, cell_means[cells[rows]])
    fractions = sum_by_group(weights, cells) / sum_by_group(weights, layout.conditions).clip(1e-300)
    variance += np.nan_to_num(average_by_group(fractions * plate_variance, layout.conditions, weights))
    model_df = np.vdot(covariance, shared.matrix) + np.vdot(plate_covariances, matrices)
    return PositionFit(
        np.vecdot(contrasts, (effects + plate_effects)[groups]),
        max(error_variance, min_std**2) * variance * layout.is_sample,
        max(1 - model_df / df, 1 / df),
    )


def _build_predictors(
    layout: PlateLayout, is_modeled: list[np.ndarray], has_edge: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the predictors of the wells in `is_modeled`, which has a mask per axis, and the term of each predictor."""
    blocks = {_Term.EDGE.value: layout.edge_distances.clip(max=2)[:, None] == [0, 1, 2]} if has_edge else {}
    for index, (axis, mask) in enumerate(zip(layout.axes, is_modeled, strict=True)):
        if mask[layout.is_sample].any():
            blocks[_Term.ROW_GRADIENT + index] = (mask * (axis - axis.mean()) / (axis.std() or 1))[:, None]
            blocks[_Term.ROW + index] = mask[:, None] & (axis[:, None] == np.unique(axis[mask]))
    terms = np.repeat(list(blocks), [block.shape[1] for block in blocks.values()])
    return np.hstack(list(blocks.values()), dtype=float), terms


def _average_rows(matrix: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return a row per code: the weighted mean of its rows of `matrix`, or 0 if they have no weight."""
    fractions = weights / sum_by_group(weights, codes).clip(1e-300)
    return sparse.csr_array((fractions, (codes, np.arange(len(codes))))) @ matrix


def _find_isolated_outliers(
    residuals: np.ndarray,
    layout: PlateLayout,
    cells: np.ndarray,
    mask: np.ndarray,
    relative_variance: np.ndarray,
    min_std: float,
) -> np.ndarray:
    """Flag the outliers within `cells`, unless most of the controls, or of the samples, in their line are outliers."""
    is_isolated = is_outlier = find_outliers(residuals, cells, mask, relative_variance, min_std)
    for axis in layout.axes:
        codes = 2 * axis + layout.is_negative
        is_isolated = is_isolated & (sum_by_group(is_outlier, codes) < (sum_by_group(mask, codes) / 2).clip(2))
    return is_isolated


def _estimate_variance_bounds(
    residuals: np.ndarray, layout: PlateLayout, predictors: np.ndarray, terms: np.ndarray, min_std: float
) -> tuple[np.ndarray, float]:
    """Return bounds on the variances of the position effects in `residuals`, from the differences between treatments.

    The lower bound of a predictor is the square of the shift that its treatments share, if shifts follow the position.
    Related treatments may be adjacent, so it only widens the prior. The upper bound is the treatments' robust variance.
    """
    mask, variances = layout.is_low_dose & np.isfinite(residuals), np.zeros(len(terms))
    if not mask.any():
        return variances, np.inf
    treatments, first_wells = layout.treatments, np.unique(layout.treatments[mask], return_index=True)[1]
    values = np.c_[np.where(mask, residuals, 0), layout.edge_distances == 0, *layout.axes]
    means, *positions = _average_rows(values, treatments, mask * 1.0)[treatments[mask][first_wells]].T
    for term, position in zip((_Term.EDGE, _Term.ROW, _Term.COLUMN), positions, strict=True):
        levels = np.unique(position.round(6), return_inverse=True)[1]
        is_shared = np.bincount(levels)[levels] >= _MIN_LEVEL_TREATMENTS
        medians = np.nan_to_num(compute_group_medians(means, levels, is_shared))
        is_inlier = is_shared & ~find_outliers(means, levels, is_shared, np.ones(len(means)), min_std)
        if estimate_level_variance(means[is_inlier], levels[is_inlier], _SIGNIFICANCE)[0]:
            # A single treatment that is not shifted shows that its position is not the cause.
            minima, squares = np.full(levels.max() + 1, np.inf), np.zeros(treatments.max() + 1)
            np.minimum.at(minima, levels, np.abs(means))
            squares[treatments[mask][first_wells]] = np.minimum(np.abs(medians), 2 * minima[levels]) ** 2
            members = predictors[mask][:, terms == term]
            variances[terms == term] = squares[treatments[mask]] @ members / members.sum(axis=0).clip(1)
    return variances, (MAD_TO_SD * np.median(np.abs(means))) ** 2
