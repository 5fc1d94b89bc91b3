"""Scores of one readout at one time point: a z score per well and a t test per condition. The replicate is the well."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
from scipy import special

from medml.errors import MedmlError, format_truncated_list, warn
from medml.numerics.robust import MAD_TO_SD
from medml.schema.design import Normalization
from medml.screen.baseline import (
    SumOfSquares,
    average_by_group,
    compute_group_medians,
    find_outliers,
    fit_baseline,
    fit_median_polish,
    sum_by_group,
    sum_squared_deviations,
)
from medml.screen.layout import MIN_LIBRARY_CONDITIONS, MIN_LIBRARY_TREATMENTS, MIN_PLATE_SAMPLES, PlateLayout
from medml.screen.mixed_model import PositionFit, fit_mixed_model
from medml.screen.moderated_t import average_conditions, compute_replicate_ss, find_strongest_wells, pool_variances
from medml.screen.null import compute_group_modes, fit_empirical_null, fit_variance_prior
from medml.screen.position import fit_position_effects
from medml.screen.transforms import ReadoutKind, VarianceStabilizer, estimate_plate_variances

_MAX_VARIANCE_RATIO = 15
_MIN_ERROR_DF = 10
_GENOME_SCALE = 2000  # treatments; most of so many are inactive, whatever the controls show


class NullSource(StrEnum):
    """The wells that define no effect. The values are the column `null` of screen/noise.csv."""

    CONTROLS = "controls"
    SAMPLES = "samples"


@dataclass(frozen=True)
class _Fit:
    """Arrays have one entry per well, and are on the transformed scale."""

    center: np.ndarray  # includes `position`
    position: PositionFit
    residuals: np.ndarray
    z: np.ndarray
    t: np.ndarray
    df: np.ndarray
    strength: np.ndarray  # `t` with the pooled variance
    naive_t: np.ndarray  # `t` without the error of the position effects
    is_outlier: np.ndarray
    error_ss: SumOfSquares
    pooled_ss: SumOfSquares  # of the controls and replicates
    min_std: float  # of sampling or rounding
    shared_variance: float  # between inactive conditions, beyond the error of their replicates


@dataclass(frozen=True)
class _Scorer:
    readout: str
    values: np.ndarray
    sizes: np.ndarray  # cells or fields, relative to the median well
    layout: PlateLayout
    corrects_position: bool
    source: NullSource
    stabilizer: VarianceStabilizer
    relative_variance: np.ndarray
    is_null: np.ndarray

    def score_wells(self) -> _Fit:
        layout, relative_variance, groups = self.layout, self.relative_variance, self.layout.groups
        transformed = self.stabilizer.transform(self.values)
        medians = compute_group_medians(self.values, groups, layout.is_reference & np.isfinite(self.values))
        min_variance = self.stabilizer.compute_min_variance(medians, self.sizes)
        min_std = float(np.sqrt(np.nanmedian(min_variance))) if np.isfinite(min_variance).any() else 0.0
        fit_center = self._center_on_samples if self.source == NullSource.SAMPLES else self._center_on_controls
        center, position, center_variance = fit_center(transformed, min_std)
        residuals = transformed - center

        is_control = layout.is_negative & np.isfinite(residuals)
        is_outlier = find_outliers(residuals, groups, is_control, relative_variance, min_std)
        control_ss = sum_squared_deviations(residuals, groups, is_control & ~is_outlier, relative_variance)
        replicate_ss = compute_replicate_ss(residuals, layout.conditions, groups, relative_variance, min_std)
        error_ss = pooled_ss = pool_variances(control_ss, replicate_ss)
        if self.source == NullSource.CONTROLS and error_ss.df < _MIN_ERROR_DF:
            # A gene's reagents differ by at least the error, so their variance is a conservative estimate of it.
            reagent_ss = compute_replicate_ss(residuals, layout.reagent_sets, groups, relative_variance, min_std)
            error_ss = pool_variances(control_ss, reagent_ss)
        is_candidate = layout.is_low_dose & np.isfinite(residuals)
        first_wells = np.flatnonzero(is_candidate)[np.unique(layout.conditions[is_candidate], return_index=True)[1]]
        has_null = self.source == NullSource.SAMPLES and len(first_wells) >= MIN_LIBRARY_CONDITIONS
        if self.source == NullSource.SAMPLES and replicate_ss.df >= len(first_wells) / 3:
            error_ss = replicate_ss if has_null else error_ss
        elif self.source == NullSource.SAMPLES:  # Without replicates, the SD of the samples is the error.
            null = fit_empirical_null((residuals / np.sqrt(relative_variance))[is_candidate])
            error_ss = SumOfSquares(null.std**2 * null.df, null.df) if null.df > error_ss.df / 2 else error_ss
        if self.stabilizer.kind == ReadoutKind.CONTINUOUS and error_ss.variance <= (min_std / 1000) ** 2:
            error_ss = SumOfSquares(float(np.nanmean(residuals**2)) * error_ss.df, error_ss.df)

        error_ss = SumOfSquares(error_ss.total, error_ss.df * position.df_fraction)
        variance = np.maximum(error_ss.variance * relative_variance, min_variance)
        variance[variance == 0] = np.nan
        center_variance = max(error_ss.variance, min_std**2) * center_variance
        means = average_conditions(residuals, variance, center_variance, layout.conditions, groups, layout.is_sample)
        if len(replicated := first_wells[(means.df[first_wells] > 0) & np.isfinite(means.mean[first_wells])]):
            replicated = replicated[(sum_by_group(self.is_null, layout.conditions) > 0)[replicated]]
            prior = fit_variance_prior(means.variance_ratio[replicated], means.df[replicated], _MAX_VARIANCE_RATIO)
        else:  # Each control is a variance with 1 degree of freedom, so heavy tails lower the prior's.
            squares = (residuals - average_by_group(residuals, groups, is_control * 1.0)) ** 2 / variance
            squares = squares[is_control & ~is_outlier & np.isfinite(squares)]
            prior = fit_variance_prior(squares, np.ones(len(squares)))
        # Discordant replicates are tested without the strongest, so that no hit rests on one outlying well.
        is_dropped = means.flag_discordant(prior, error_ss.df) & find_strongest_wells(
            residuals, means, layout.conditions
        )
        is_dropped &= sum_by_group(is_dropped, layout.conditions) <= means.df
        kept = average_conditions(residuals, variance, center_variance, layout.conditions, groups, ~is_dropped)
        mean_variance, df = kept.moderate_variance(prior, error_ss.df)

        offset = shared_variance = 0.0
        if has_null and np.isfinite(typical_variance := np.median(means.variance[first_wells])):
            null = fit_empirical_null((means.mean / np.sqrt(means.variance + position.variance))[first_wells], 1)
            offset, shared_variance = null.mean * np.sqrt(typical_variance), (null.std**2 - 1) * typical_variance
            df = np.minimum(df, null.df if shared_variance else np.inf)
        added_variance = shared_variance + position.variance
        t = (kept.mean - offset) / np.sqrt(mean_variance + added_variance)
        strength, residuals = (kept.mean - offset) / np.sqrt(kept.variance + added_variance), residuals - offset
        z = residuals / np.sqrt(variance + center_variance + shared_variance)
        return _Fit(
            center + offset,
            position,
            residuals,
            z,
            t,
            df,
            strength,
            (kept.mean - offset) / np.sqrt(mean_variance + shared_variance),
            is_outlier,
            error_ss,
            pooled_ss,
            min_std,
            shared_variance,
        )

    def _center_on_controls(self, values: np.ndarray, min_std: float) -> tuple[np.ndarray, PositionFit, np.ndarray]:
        """Return each well's expected value, the position effect that it includes, and its relative variance."""
        layout, position = self.layout, PositionFit(np.zeros(len(values)), np.zeros(len(values)))
        baseline = fit_baseline(values, layout, self.relative_variance, min_std)
        if self.corrects_position:
            residuals = values - baseline.center
            position = fit_mixed_model(residuals, layout, layout.is_reference, self.relative_variance, min_std)
        if position.effects.any():
            baseline = fit_baseline(values - position.effects, layout, self.relative_variance, min_std)
        return baseline.center + position.effects, position, baseline.center_variance

    def _center_on_samples(self, values: np.ndarray, min_std: float) -> tuple[np.ndarray, PositionFit, np.ndarray]:
        """Like `_center_on_controls`, from a trimmed mean about the mode of each plate's samples."""
        layout, groups, is_finite = self.layout, self.layout.groups, np.isfinite(values)
        has_few_samples = sum_by_group(layout.is_low_dose & is_finite, groups) < MIN_PLATE_SAMPLES
        is_any = (layout.is_sample | layout.is_negative) & is_finite & layout.is_scorable
        mask = is_any & (layout.is_low_dose | has_few_samples)
        mask &= sum_by_group(mask, groups) >= 3
        mask &= self.is_null | (sum_by_group(mask & self.is_null, groups) < 3)
        center, position = compute_group_modes(values, groups, mask), np.zeros(len(values))
        fit = PositionFit(position, position)
        if not mask.any():
            return center, fit, center

        def refine_center(center: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            for _ in range(3):
                deviations = np.abs(values - position - center) / np.sqrt(self.relative_variance)
                is_inlier = mask & (deviations <= 3 * max(MAD_TO_SD * np.median(deviations[mask]), min_std))
                weights = np.where(sum_by_group(is_inlier, groups) > 0, is_inlier, mask) / self.relative_variance
                center = average_by_group(values - position, groups, weights)
            return center, 1 / np.where(np.isfinite(center), sum_by_group(weights, groups), np.nan)

        center, center_variance = refine_center(center)
        if layout.normalization == Normalization.B_SCORE:
            position = fit_median_polish(values - center, layout, is_any & np.isfinite(center))
        elif self.corrects_position:
            # Controls may differ from all samples, so they are used only where doses follow rows or columns.
            is_reference = is_any & np.isfinite(center) & (layout.is_sample | layout.has_ordered_doses)
            position = fit_position_effects(values - center, layout, is_reference, self.is_null, min_std, self.readout)
            fit = fit_mixed_model(values - center - position, layout, mask, self.relative_variance, min_std, position)
            position = position + fit.effects
        if position.any():
            center, center_variance = refine_center(center)
        if self.corrects_position:
            center = center + self._find_active_plates(values - position - center)
        return center + position, fit._replace(effects=position), center_variance

    def _find_active_plates(self, residuals: np.ndarray) -> np.ndarray:
        """Return the offset of the controls on plates where it is an outlier, as on a plate of essential genes."""
        groups, is_control = self.layout.groups, self.layout.is_negative & np.isfinite(residuals)
        is_control &= sum_by_group(is_control, groups) >= 4
        if len(np.unique(groups[is_control])) < 3:
            return np.zeros(len(groups))
        offsets = compute_group_medians(residuals, groups, is_control)
        std = MAD_TO_SD * np.median(np.abs(residuals - offsets)[is_control])
        offsets -= np.median(offsets[is_control])
        is_active = np.abs(offsets) > max(3 * std, 5 * MAD_TO_SD * np.median(np.abs(offsets[is_control])), 0)
        is_active &= std > 0
        for plate in np.unique(self.layout.plates[is_active]) if is_active.any() else ():
            warn(f"Most samples of plate '{plate}' differ from its controls in {self.readout}; they are its baseline.")
        return np.where(is_active, offsets, 0)


def score_readout(
    readout: str, values: np.ndarray, layout: PlateLayout, is_automatic: bool
) -> tuple[dict[str, np.ndarray], dict[str, object]]:
    """Score the `values` of the wells of `layout`. Return columns for its table, and a row of `noise`.

    If `is_automatic`, position effects are removed and the data select the `NullSource`. A first pass identifies the
    null wells, from which the second takes its transform, weights and position effects. The columns are `center` (the
    baseline, in the readout's unit), `z`, `t`, `df` and `strength` (of the well's condition), `position_z` (the
    removed effect) and `is_outlier` (a negative control that is excluded from the controls' mean and variance).
    """
    groups, sizes = layout.groups, layout.table["fields" if readout == "count" else "cells"].to_numpy(float)
    reference_sizes = sizes[layout.is_reference & np.isfinite(values) & (sizes > 0)]
    median_size = float(np.median(reference_sizes)) if len(reference_sizes) else np.nan
    sizes = np.where(sizes / median_size > 0, sizes / median_size, 1.0)
    stabilizer = VarianceStabilizer.from_readout(readout, values, median_size)
    has_controls = layout.normalization == Normalization.NEGATIVE
    source = NullSource.SAMPLES if not has_controls or (is_automatic and layout.is_library) else NullSource.CONTROLS
    size_variance, all_wells = stabilizer.compute_relative_variance(sizes), np.ones(len(values), bool)
    corrects_position = is_automatic and (has_controls or layout.is_library)
    scorer = _Scorer(readout, values, sizes, layout, corrects_position, source, stabilizer, size_variance, all_wells)
    fit = scorer.score_wells()
    if has_controls and source == NullSource.SAMPLES and _is_majority_active(layout, fit):
        scorer = replace(scorer, source=NullSource.CONTROLS)
        fit = scorer.score_wells()

    is_null = (np.abs(fit.z) < 5) & ((layout.is_negative & ~fit.is_outlier) | (np.abs(fit.t) < 3.5))
    centers = stabilizer.invert(fit.center).clip(np.fmin.reduce(values), np.fmax.reduce(values))
    stabilizer = stabilizer.fit(values[is_null], centers[is_null], groups[is_null], sizes[is_null])
    residuals = stabilizer.transform(values) - stabilizer.transform(centers)
    size_variance = stabilizer.compute_relative_variance(sizes)
    plate_variance = estimate_plate_variances(residuals, groups, size_variance, is_null)
    scorer = replace(scorer, stabilizer=stabilizer, relative_variance=size_variance * plate_variance, is_null=is_null)
    fit = scorer.score_wells()

    if (is_confounded := (np.abs(fit.naive_t) > 4) & (np.abs(fit.t) < 2)).any():
        warn(
            f"Treatment and position cannot be separated in {readout} for "
            f"{format_truncated_list(layout.table['treatment'][is_confounded].unique())}, so their differences are not "
            "significant. If position is not the cause, set screen.normalize: negative."
        )
    center, std = stabilizer.invert(fit.center), np.sqrt(fit.error_ss.variance)
    if scorer.source == NullSource.CONTROLS:
        if is_automatic:
            _reject_confounded_controls(readout, layout, fit)
        # The arithmetic mean, so that an effect is a difference of means.
        weights = (layout.is_negative & np.isfinite(fit.residuals) & ~fit.is_outlier) / scorer.relative_variance
        center = center + average_by_group(values - center, groups, weights)
    columns = {
        "center": center,
        "z": fit.z,
        "t": fit.t,
        "df": fit.df,
        "strength": fit.strength,
        "is_outlier": fit.is_outlier,
    }
    noise = {"power": stabilizer.power, "counting_share": stabilizer.sampling_fraction, "sd": std}
    noise |= {"df": fit.error_ss.df, "null": scorer.source, "shared_sd": np.sqrt(fit.shared_variance)}
    return columns | {"position_z": fit.position.effects / (std or np.nan)}, noise


def _is_majority_active(layout: PlateLayout, fit: _Fit) -> bool:
    """Compare the central peak of the samples with the negative controls, in SDs of controls and replicates."""
    if len(np.unique(layout.treatments[layout.is_sample])) >= _GENOME_SCALE and not layout.dose_ranks.any():
        return False
    if not (std := max(np.sqrt(fit.pooled_ss.variance), fit.min_std)) > 0:
        return False
    samples, controls = (fit.residuals[mask & np.isfinite(fit.z)] for mask in (layout.is_low_dose, layout.is_negative))
    if not len(samples) or not len(controls):
        return True
    margin = np.sqrt(special.fdtri(len(samples), fit.pooled_ss.df, 0.95))  # for the error of `std`
    offset, std_ratio = np.median(controls) / std, fit_empirical_null(samples).std / std / margin
    if layout.has_separate_controls:  # A gradient across the samples may continue to the controls' rows or columns.
        offset = np.sign(offset) * max(abs(offset) - np.nanmax(np.abs(fit.position.effects)) / std, 0)
    if (
        std_ratio > (1.5 if abs(offset) > 1 else 2.5)
        or abs(offset) > (4 if layout.has_separate_controls else 2) * margin
    ):
        return True
    # Controls in their own column may be shifted by position, but then no samples vary enough to resemble them.
    return bool(abs(offset) > 2 and np.mean(samples / std / offset > 0.75) > 0.12 and samples.std() > 1.3 * std)


def _reject_confounded_controls(readout: str, layout: PlateLayout, fit: _Fit) -> None:
    """Raise if many treatments differ alike from controls that have rows or columns of their own."""
    mask = layout.is_low_dose & np.isfinite(fit.t)
    if len(np.unique(layout.treatments[mask])) < MIN_LIBRARY_TREATMENTS or not layout.has_separate_controls:
        return
    # Position effects that were measured elsewhere on the plate may explain the difference.
    is_measured = np.abs(fit.position.effects).max() > np.sqrt(fit.error_ss.variance)
    z, t = fit.z[mask], (fit.t if is_measured else fit.naive_t)[mask]
    if np.mean(t * np.sign(np.median(t)) > 2) > 0.7 and np.abs(np.median(t)) > 3 and z.std() < 1.4:
        raise MedmlError(
            f"Treatment and position cannot be separated: nearly all treatments differ from the negative controls by "
            f"the same {np.median(z):+.1f} SD in {readout}, and the controls have rows or columns of their own. If the "
            "treatments are the cause, set screen.normalize: negative. If position is, set screen.normalize: samples."
        )
