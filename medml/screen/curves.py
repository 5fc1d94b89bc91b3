"""The dose curves of all series of a screen."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from medml.schema.design import ControlRole
from medml.screen.dose_response import MIN_DOSE_COUNT, DoseCurve, fit_dose_curve, make_flat_curve
from medml.screen.hits import compute_q_values

_KEYS = ["treatment", "reagent", "readout", "series", "time", "unit"]


def fit_series_curves(
    scores: pd.DataFrame, conditions: pd.DataFrame, fdr: float, direction: str, min_effect: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Fit a curve per readout and dose series, at the time point of its largest |t|. Also return the fitted wells.

    Each well is shifted from its own baseline to the mean baseline of the series. Negative controls are dose 0. A
    series has an EC50 only if it would be a hit by itself, and its curve fits better than a constant.
    """
    wells = scores[scores["z"].notna()] if (scores["dose"] > 0).any() else scores[:0]
    wells = wells.assign(dose=wells["dose"].mask(wells["role"] == ControlRole.NEGATIVE, 0.0)).reset_index(drop=True)
    doses, residuals = wells["dose"].to_numpy(), (wells["value"] - wells["center"]).to_numpy()
    times, strengths, centers = pd.factorize(wells["time"])[0], wells["t"].abs().to_numpy(), wells["center"].to_numpy()
    groups = wells.groupby(["readout", "baseline_group"]).ngroup().to_numpy()
    controls = np.flatnonzero((wells["role"] == ControlRole.NEGATIVE) & ~wells["is_outlier"])
    controls_by_group = pd.Series(controls).groupby(groups[controls]).indices
    dosed = np.flatnonzero(wells["is_tested"] & (wells["dose"] > 0))
    responding = _find_responding_series(conditions[conditions["dose"] > 0], fdr, direction, min_effect)
    curves, first_rows, point_rows, point_values = [], [], [], []
    for key, indices in wells.iloc[dosed].groupby(["readout", "series"], sort=False).indices.items():
        rows = dosed[indices]
        rows = rows[times[rows] == times[rows[np.nan_to_num(strengths[rows]).argmax()]]]
        matched = [
            controls[controls_by_group[group]] for group in np.unique(groups[rows]) if group in controls_by_group
        ]
        fitted, dose_count = np.concatenate([*matched, rows]), len(np.unique(doses[rows]))
        if dose_count < MIN_DOSE_COUNT or len(fitted) <= MIN_DOSE_COUNT:
            continue
        values = residuals[fitted] + centers[rows].mean()
        curve = fit_dose_curve(doses[fitted], values)
        if key not in responding:
            curve = make_flat_curve(values.mean(), curve.r_squared, curve.p)
        curves.append((*curve, dose_count, len(rows)))
        first_rows.append(rows[0])
        point_rows.append(rows)
        point_values.append(values[-len(rows) :])
    keys = wells.iloc[first_rows][[*_KEYS, "stratum"]].reset_index(drop=True)
    fits = pd.DataFrame(curves, columns=[*DoseCurve._fields, "doses", "wells"])
    rows = np.concatenate([np.empty(0, int), *point_rows])
    used_controls = controls[np.isin(groups[controls], groups[rows])]
    points = wells.iloc[np.r_[used_controls, rows]].rename(columns={"center": "baseline"})
    points = points[[*_KEYS, "plate", "well", "dose", "value", "baseline", "baseline_group"]].reset_index(drop=True)
    points["value"] = np.concatenate([points["value"][: len(used_controls)], *point_values])
    points["series"] = points["series"].astype("Int64").where(points["dose"] > 0)
    return keys[_KEYS].join([fits, keys["stratum"]]), points


def select_curve_points(points: pd.DataFrame, keys: Iterable[tuple[str, int]]) -> Iterator[pd.DataFrame]:
    """Yield the wells that each curve was fitted to, with its negative controls shifted to its mean baseline.

    Parameters
    ----------
    points : DataFrame
        `ScreenResult.curve_points`, or screen/curve_points.csv. It lists each control once, without a `series`.
    keys : iterable of (str, int)
        The `readout` and `series` of each curve.

    Yields
    ------
    DataFrame
        Rows of `points`: the controls of the curve's baseline groups, and then its own wells.
    """
    controls, dosed = points[points["dose"] == 0], points[points["dose"] > 0]
    control_rows = controls.groupby(["readout", "baseline_group"]).indices
    dosed_rows = dosed.groupby(["readout", "series"]).indices
    for readout, series in keys:
        wells = dosed.iloc[dosed_rows[readout, series]]
        groups = np.unique(wells["baseline_group"])
        matched = controls.iloc[[row for group in groups for row in control_rows.get((readout, group), [])]]
        shifted = matched["value"] - matched["baseline"] + wells["baseline"].mean()
        yield pd.concat([matched.assign(value=shifted), wells])


def _find_responding_series(conditions: pd.DataFrame, fdr: float, direction: str, min_effect: float) -> set[tuple]:
    """Return the readout and code of each series whose strongest condition passes the criteria of a hit."""
    tails = conditions[{"both": ["p_up", "p_down"], "up": ["p_up"], "down": ["p_down"]}[direction]]
    is_large = ~(conditions["effect"].abs() < min_effect * conditions["baseline"].abs())
    p_values = (tails.min(axis=1) * tails.shape[1]).where(is_large, 1)
    grouped = p_values.groupby([conditions["readout"], conditions["series"]])
    series = (grouped.min() * grouped.count()).clip(upper=1).rename("p").reset_index()
    responding = series[compute_q_values(series["p"], series["readout"]) <= fdr]
    return set(zip(responding["readout"], responding["series"], strict=True))
