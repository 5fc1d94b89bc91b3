"""Profiles: all features of a well or treatment, as deviations from the plate's baseline in control SDs."""

import numpy as np
import pandas as pd

from medml.design.names import deduplicate_names
from medml.schema.design import WELL_KEY, ControlRole, Design, Normalization, WellStatus
from medml.screen.baseline import average_by_group, compute_group_medians, fit_baseline, sum_by_group
from medml.screen.layout import PlateLayout
from medml.screen.mixed_model import fit_mixed_model
from medml.screen.multivariate_position import refit_line_effects
from medml.screen.position import fit_position_effects
from medml.screen.transforms import estimate_resolution

_CORRECTED_COMPONENT_COUNT = 80  # the rows and columns of a 1,536-well plate span no more directions


def normalize_profiles(features: pd.DataFrame, design: Design) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Center each feature on its plate's baseline, and divide it by the standard deviation of the references.

    The standard deviation is pooled over plates, because the few controls of one plate estimate it imprecisely.

    Parameters
    ----------
    features : DataFrame, shape (well_count, feature_count)
        Numeric features, indexed like `design.table`.
    design : Design
        From `medml.design.table.build_design`, or `ScreenResult.design`.

    Returns
    -------
    profiles : DataFrame
        The wells that have status "ok" and a baseline, under their original index, without constant features.
    baselines : DataFrame
        `sd` and `centre`, in the feature's unit, per `plate`, `block`, `time` and `feature`.

    Examples
    --------
    >>> from medml.design.screen import DesignSettings
    >>> from medml.design.table import build_design
    >>> wells = pd.DataFrame({"well": ["A01", "A02", "A03", "A04"], "drug": ["DMSO", "DMSO", "DMSO", "taxol"]})
    >>> design = build_design(wells, wells, DesignSettings())
    >>> profiles, baselines = normalize_profiles(pd.DataFrame({"area": [9, 10, 11, 15]}), design)
    >>> print(profiles["area"][3], baselines["centre"][0])
    5.0 10.0
    """
    table = design.table[design.table["status"] == WellStatus.OK]
    layout, relative_variance = PlateLayout(table, design.normalization), np.ones(len(table))
    profiles, centers, stds = {}, {}, {}
    for name, column in features.loc[table.index].items():
        values = column.to_numpy(float)
        min_std = estimate_resolution(values) / 2
        baseline = fit_baseline(values, layout, relative_variance, min_std)
        residuals = values - baseline.center
        if not min_std or not np.isfinite(residuals).any():
            continue
        if layout.normalization == Normalization.NEGATIVE:
            # Leave-one-out residuals: controls that lie closer to 0 than any sample can would leak their label.
            residuals[baseline.mask] /= 1 - baseline.center_variance[baseline.mask]
        std = np.sqrt(baseline.sum_of_squares.variance)
        stds[name] = max(std if std > min_std / 1000 else np.sqrt(np.nanmean(residuals**2)), min_std)
        profiles[name], centers[name] = residuals / stds[name], baseline.center
    keys = [table["plate"], table["block"], table["time"]]
    group_centers = pd.DataFrame(centers, table.index).groupby(keys, sort=False).median()
    feature_stds = pd.DataFrame({"feature": list(stds), "sd": list(stds.values())})
    baselines = group_centers.index.to_frame(index=False).merge(feature_stds, how="cross")
    baselines["centre"] = group_centers.to_numpy().ravel()
    return pd.DataFrame(profiles, table.index).dropna(how="all"), baselines


def remove_position_effects(components: pd.DataFrame, design: Design) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Correct the leading principal components of profiles, in which effects too weak for one feature add up.

    Also return the variance of the error that `fit_mixed_model` leaves in the mean of each well's condition.
    """
    corrected, variances, table = components.copy(), 0 * components, design.table.loc[components.index]
    if design.settings.normalize != "auto":
        return corrected, variances
    for _, wells in table.groupby("time"):
        layout, leading = PlateLayout(wells, design.normalization), components.loc[wells.index]
        raw, names = leading.to_numpy(), components.columns[:_CORRECTED_COMPONENT_COUNT]
        values, variance, is_control = raw.copy(), np.zeros_like(raw), layout.is_negative
        if layout.is_library:
            for index, name in enumerate(names):
                values[:, index] = _correct_component(raw[:, index], layout, name)
            values = refit_line_effects(raw, values, layout)
        for index in range(len(names)):
            removed = raw[:, index] - values[:, index] if layout.is_library else None
            fit = fit_mixed_model(values[:, index], layout, is_control, np.ones(len(raw)), 0, removed, len(names))
            values[:, index], variance[:, index] = values[:, index] - fit.effects, fit.variance
        corrected.loc[wells.index], variances.loc[wells.index] = values, variance
    return corrected, variances


def _correct_component(values: np.ndarray, layout: PlateLayout, name: str) -> np.ndarray:
    groups, is_control = layout.groups, layout.is_negative
    # In a library, the samples of a row are unrelated. Their activity then adds noise to its mean, but no bias.
    is_reference = layout.is_sample | (is_control & layout.has_ordered_doses)
    center = np.nan_to_num(compute_group_medians(values, groups, is_reference))
    position = fit_position_effects(values - center, layout, is_reference, is_reference, 0, name)
    if not (position.any() or layout.has_separate_controls):
        return values
    values = values - position
    control_counts = sum_by_group(is_control, groups)
    residuals = values - np.nan_to_num(average_by_group(values, groups, is_control * 1.0))
    # An offset of controls that have their own rows or columns cannot be told from their position, so it is no effect.
    samples = values - np.nan_to_num(compute_group_medians(values, groups, layout.is_low_dose))
    leave_one_out = residuals * control_counts / (control_counts - 1).clip(1)
    return np.where(is_control, leave_one_out, samples if layout.has_separate_controls else residuals)


def average_replicates(profiles: pd.DataFrame, design: Design) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the annotations that each treatment's wells share, and their mean profile, indexed by a unique id."""
    table, columns = design.table.loc[profiles.index], list(design.settings.treatment or ("plate", "well"))
    variables = table[[key for key in WELL_KEY if key in (*columns, "time")]].join(design.annotations)
    is_treated = (table["is_tested"] | (table["role"] == ControlRole.POSITIVE)) & variables[columns].ne("").any(axis=1)
    keys, variables = deduplicate_names(*columns, "time"), variables[is_treated]
    codes = variables.groupby(keys, sort=False).ngroup()
    grouped = variables.groupby(codes)
    annotations = grouped.first().where(grouped.nunique() == 1, "")
    names = pd.Series([" ".join(filter(None, row)) for row in annotations[keys].to_numpy()], dtype="str")
    occurrence = names.groupby(names).cumcount() + 1
    ids = pd.Index(names.where(occurrence == 1, names + " #" + occurrence.astype(str)))
    return annotations.set_axis(ids), profiles[is_treated].groupby(codes).mean().set_axis(ids)
