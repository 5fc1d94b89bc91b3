"""Plate quality metrics: the assay window, the correlation with replicates, and position effects."""

import numpy as np
import pandas as pd
from scipy import special

from medml.design.table import format_plate_names
from medml.errors import format_truncated_list, warn
from medml.numerics.robust import MAD_TO_SD
from medml.schema.design import FAILED, ControlRole, WellStatus

_MIN_REPLICATE_R = 0.5
_POSITIONS = ("edge", "row", "column")


def compute_plate_quality(scores: pd.DataFrame) -> pd.DataFrame:
    """Return one row per readout and baseline group of `ScreenResult.scores`."""
    scores = scores.reset_index(drop=True)
    scores["group"] = scores.groupby(["readout", "baseline_group"], sort=False).ngroup()
    plates = scores.groupby("group")[["plate", "block", "time", "readout"]].first()
    plates["status"] = np.where(scores.groupby("group")["z"].count() > 0, WellStatus.OK, WellStatus.UNSCORABLE)
    metrics = [_compute_assay_window(scores), _correlate_replicates(scores), _compute_position_effects(scores)]
    plates = plates.join(metrics)
    plates["position_correction"] = scores["position_z"].abs().groupby(scores["group"]).max()
    baselines = scores["center"].groupby(scores["group"]).median()
    is_collapsed = _find_failed_plates(plates, baselines)
    plates = _pool_assay_windows(plates, baselines, (plates["status"] == WellStatus.OK) & ~is_collapsed)
    # A single control well may fail by itself. Samples that agree with their replicates show that the assay worked.
    is_single = plates[["negatives", "positives"]].min(axis=1) == 1
    is_failed = is_collapsed & ~(is_single & (plates["replicate_r"] >= _MIN_REPLICATE_R))
    return plates.assign(status=plates["status"].mask(is_failed, FAILED)).reset_index(drop=True)


def _get_scales(plates: pd.DataFrame, baselines: pd.Series) -> pd.Series:
    """Return what each plate's readout is proportional to: its baseline if all are clearly positive, else 1."""
    grouped = baselines.groupby([plates["readout"], plates["time"]])
    return baselines.where(grouped.transform("min") > grouped.transform("median").abs() / 10, 1)


def _find_failed_plates(plates: pd.DataFrame, baselines: pd.Series) -> pd.Series:
    """Flag the plates whose controls fail to separate, in a readout that separates them on a typical plate."""
    keys = [plates["readout"], plates["time"]]
    windows = (plates["positive_mean"] - plates["negative_mean"]) / _get_scales(plates, baselines)
    typical = windows.groupby(keys).transform("median")
    robust_std = MAD_TO_SD * (windows - typical).abs().groupby(keys).transform("median")
    is_collapsed = (
        (windows / typical < 1 / 3) & (typical.abs() > 4 * robust_std) & (windows.groupby(keys).transform("count") > 2)
    )
    best_z_primes = plates["z_prime"].groupby(keys).transform("quantile", 0.75)
    return is_collapsed | ((plates["z_prime"] < 0) & (plates["robust_z_prime"] < 0) & (best_z_primes >= 0.4))


def _pool_assay_windows(plates: pd.DataFrame, baselines: pd.Series, is_typical: pd.Series) -> pd.DataFrame:
    """Complete Z' and SSMD where a plate has a single control of a kind, with that kind's SD across the plates."""
    keys, scales = [plates["readout"], plates["time"]], _get_scales(plates, baselines)
    stds, mads, is_pooled = [], [], plates["z_prime"].isna()
    for role in (ControlRole.NEGATIVE, ControlRole.POSITIVE):
        is_included = (plates[f"{role}s"] == 1) & is_typical
        normalized = ((plates[f"{role}_mean"] - baselines) / scales).where(is_included)
        grouped = normalized.groupby(keys)
        factors = scales.where(grouped.transform("count") > 2)
        mad = MAD_TO_SD * (normalized - grouped.transform("median")).abs().groupby(keys).transform("median")
        stds.append(plates[f"{role}_sd"].fillna(grouped.transform("std") * factors))
        mads.append(plates[f"{role}_sd"].fillna(mad * factors))
    difference = (plates["positive_mean"] - plates["negative_mean"]).replace(0, np.nan)
    z_primes = 1 - 3 * sum(stds) / difference.abs()
    return plates.assign(
        z_prime=plates["z_prime"].fillna(z_primes),
        robust_z_prime=plates["robust_z_prime"].fillna(1 - 3 * sum(mads) / difference.abs()),
        ssmd=plates["ssmd"].fillna(difference / np.hypot(*stds).replace(0, np.nan)),
        is_pooled=is_pooled & z_primes.notna(),
    )


def _compute_assay_window(scores: pd.DataFrame) -> pd.DataFrame:
    """Compute Z', robust Z' (from medians and MADs) and SSMD from all controls, including outliers."""
    groups, medians, mads = scores["group"], [], []
    window: dict[str, pd.Series] = {}
    for role in (ControlRole.NEGATIVE, ControlRole.POSITIVE):
        values = scores["value"].where(scores["role"] == role)
        grouped = values.groupby(groups)
        window |= {f"{role}s": grouped.count(), f"{role}_mean": grouped.mean(), f"{role}_sd": grouped.std()}
        medians.append(grouped.median())
        mads.append(MAD_TO_SD * (values - grouped.transform("median")).abs().groupby(groups).median())
    difference = window["positive_mean"] - window["negative_mean"]
    window["z_prime"] = 1 - 3 * (window["positive_sd"] + window["negative_sd"]) / difference.abs()
    window["robust_z_prime"] = (1 - 3 * sum(mads) / (medians[1] - medians[0]).abs()).where(window["z_prime"].notna())
    window["ssmd"] = difference / np.hypot(window["positive_sd"], window["negative_sd"])
    window["outliers"] = scores["is_outlier"].groupby(groups).sum()
    return pd.DataFrame(window).replace([np.inf, -np.inf], np.nan)


def _correlate_replicates(scores: pd.DataFrame) -> pd.Series:
    """Compute Pearson's r between the z scores of a plate's samples and the mean z scores of their replicates."""
    z = scores["z"].where(scores["is_tested"])
    replicates = z.groupby([scores["readout"], scores["condition"], scores["time"]])
    replicate_z = (replicates.transform("sum") - z) / (replicates.transform("count") - 1).replace(0, np.nan)
    pairs = pd.DataFrame({"x": z.where(replicate_z.notna()), "y": replicate_z})
    pairs -= pairs.groupby(scores["group"]).transform("mean")
    sums = (pairs**2).assign(xy=pairs["x"] * pairs["y"], count=replicate_z.notna()).groupby(scores["group"]).sum()
    return (sums["xy"] / np.sqrt(sums["x"] * sums["y"])).where(sums["count"] >= 3).rename("replicate_r")


def _compute_position_effects(scores: pd.DataFrame) -> pd.DataFrame:
    """Compute differences of uncorrected median z: edge wells minus the others, and row and column ranges."""
    scores = scores[["group", "row", "column", "is_tested", "role"]].assign(
        z=scores["z"] + scores["position_z"].fillna(0)
    )
    positions, by_plate = scores[["row", "column"]], scores.groupby("group")[["row", "column"]]
    is_edge = ((positions == by_plate.transform("min")) | (positions == by_plate.transform("max"))).any(axis=1)
    is_included = scores["z"].notna() & (scores["is_tested"] | (scores["role"] == ControlRole.NEGATIVE))
    wells, effects = scores.assign(edge=is_edge)[is_included], {}
    ranks = wells["z"].groupby(wells["group"]).rank()
    ranks -= ranks.groupby(wells["group"]).transform("mean")
    for position in _POSITIONS:
        medians = wells.groupby(["group", position])["z"].median().groupby("group")
        effect = medians.last() - medians.first() if position == "edge" else medians.max() - medians.min()
        effects[f"{position}_effect"] = effect.where(medians.size() > 1)
        effects[f"{position}_p"] = _compute_kruskal_wallis_p(ranks, wells[position], wells["group"])
    return pd.DataFrame(effects)


def _compute_kruskal_wallis_p(ranks: pd.Series, levels: pd.Series, groups: pd.Series) -> pd.Series:
    """Return each group's p value of the Kruskal-Wallis test across its `levels`, from centered `ranks`."""
    # Calling scipy.stats.kruskal per group takes 3 times as long for 12 groups, and 10 times for 400.
    between_ss = (ranks.groupby([groups, levels]).transform("mean") ** 2).groupby(groups).sum()
    df = levels.groupby(groups).nunique() - 1
    return special.chdtrc(df.where(df > 0), between_ss / ranks.groupby(groups).var())


def warn_about_quality(plates: pd.DataFrame) -> None:
    """Warn about failed plates, overlapping or outlying controls, unscored readouts and removed position effects."""
    names = format_plate_names(plates)

    def list_plates(mask: pd.Series) -> str:
        return format_truncated_list(names[mask].unique())

    if affected := list_plates(plates[["z_prime", "robust_z_prime"]].max(axis=1).groupby(names).transform("max") < 0):
        warn(f"No readout separates the controls (Z' is below 0) on {affected}.")
    if affected := list_plates((plates["status"] == WellStatus.UNSCORABLE) & (plates["negatives"] >= 2)):
        warn(f"A readout was not scored on {affected}: inconsistent controls or zero variance (screen/plates.csv).")
    if affected := list_plates(plates["outliers"] > 0):
        warn(f"Outlying negative controls on {affected} are excluded from the baseline (outlier_in, screen/wells.csv).")
    if affected := list_plates(plates["status"] == FAILED):
        readouts = format_truncated_list(plates["readout"][plates["status"] == FAILED].unique())
        warn(
            f"The controls failed on {affected} (screen/plates.csv), so {readouts} was not scored there. If only the "
            "control wells are at fault, list them in screen.exclude."
        )
    if affected := list_plates(is_corrected := plates["position_correction"] > 1):
        readouts = format_truncated_list(plates["readout"][is_corrected].unique())
        warn(f"Position effects of over 1 SD were removed from {readouts} on {affected}.")
