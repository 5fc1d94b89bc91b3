"""The analysis of a whole screen, from a table of wells to its result tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from medml.design.screen import find_design_columns
from medml.design.table import build_design
from medml.errors import MedmlError, format_truncated_list, warn
from medml.schema.design import COUNT_COLUMNS, FAILED, WELL_KEY, ControlRole, Design, DesignSettings, WellStatus
from medml.screen.average_precision import compute_components, score_profiles
from medml.screen.curves import fit_series_curves
from medml.screen.hits import PROFILE, call_hits, list_source_wells, summarize_conditions, summarize_reagents
from medml.screen.layout import PlateLayout
from medml.screen.profiles import normalize_profiles, remove_position_effects
from medml.screen.quality import compute_plate_quality, warn_about_quality
from medml.screen.scoring import NullSource, score_readout
from medml.screen.wells import select_readouts

_GROUP_KEY = ["plate", "block", "time"]
_MIN_SMOOTHED_TIME_POINTS = 20
_SMOOTHING_WINDOW = 5  # time points
_SCORE_COLUMNS = ["value", "percent_of_control", "center", "z", "t", "df", "strength", "position_z"]


@dataclass(frozen=True)
class ScreenResult:
    """The result tables of `analyze_screen`.

    They have the columns that docs/reference/outputs.md lists for the CSV files of the same names, with `treatment`,
    `reagent` and `block` in place of the plate map's column names.

    Attributes
    ----------
    design : Design
        The inferred design, with the plate map's columns in `design.annotations`.
    scores : DataFrame
        One row per readout, well and time point, indexed like `design.table`: its columns, and `readout`, `value`,
        `center` (the baseline), `percent_of_control`, `z`, `position_z`, `t`, `df` and `is_outlier`.
    wells : DataFrame
        One row per well and time point, in the order of the input: status, raw readouts and z scores.
    plates : DataFrame
        Quality metrics per plate, block, time point and readout.
    hits : DataFrame
        One row per treatment and readout, best first.
    reagents : DataFrame
        One row per reagent and readout.
    conditions : DataFrame
        One row per set of replicates, readout and time point.
    curves, curve_points : DataFrame
        One row per dose series and readout, and one per readout and fitted well: see `select_curve_points`.
    noise : DataFrame
        The transform, the null and its standard deviations per readout and time point.
    """

    design: Design
    scores: pd.DataFrame
    wells: pd.DataFrame
    plates: pd.DataFrame
    hits: pd.DataFrame
    reagents: pd.DataFrame
    conditions: pd.DataFrame
    curves: pd.DataFrame
    curve_points: pd.DataFrame
    noise: pd.DataFrame


def analyze_screen(
    wells: pd.DataFrame,
    readouts: Sequence[str] | None = None,
    *,
    fdr: float = 0.05,
    direction: str = "both",
    min_effect: float = 0.0,
    primary: str | None = None,
    design: Design | None = None,
    **settings: Any,
) -> ScreenResult:
    """Normalize the wells of a screen, assess its plates, call hits and fit dose curves.

    Parameters
    ----------
    wells : DataFrame
        One row per well and time point, with the columns:

        - `well` (such as "A01"), and optionally `plate` and `time`;
        - the plate map's: every non-numeric column, and numeric ones that `settings` names or whose name denotes a
          treatment, reagent, dose or block;
        - the readouts: the other numeric columns. `count` is the number of cells and `fraction_<name>` a fraction
          of them;
        - optionally `fields`, `cells` and `exclusion`, as for `medml.design.table.build_design`.
    readouts : sequence of str, optional
        The columns to score. The default is that of the config key `screen.readouts`.
    fdr : float
        The largest q value of a hit.
    direction : {"both", "up", "down"}
        The sign of the effects that are tested.
    min_effect : float
        The smallest absolute effect of a hit, as a fraction of the baseline.
    primary : str, optional
        The readout whose hits are listed first.
    design : Design, optional
        An existing design with the rows of `wells`. It replaces `settings`, and `wells` then holds only readouts.
    **settings
        The fields of `medml.schema.design.DesignSettings`, named like the config keys: `by`, `reagent`, `dose`,
        `dose_scale`, `role`, `within`, `factors`, `negative`, `positive`, `treatment`, `normalize` and `min_cells`.
        `factors`, `negative`, `positive` and `treatment` are lists. Omitted ones are inferred.

    Returns
    -------
    result : ScreenResult

    Raises
    ------
    MedmlError
        If the design is invalid, a readout does not exist, or treatment and position cannot be separated.

    Examples
    --------
    >>> wells = pd.DataFrame({
    ...     "well": ["A01", "A02", "A03", "A04", "B01", "B02", "B03", "B04"],
    ...     "compound": ["DMSO"] * 4 + ["taxol", "taxol", "aspirin", "aspirin"],
    ...     "signal": [10.1, 9.8, 10.0, 10.3, 15.2, 14.9, 10.4, 9.9],
    ... })
    >>> analyze_screen(wells, ["signal"], negative=["DMSO"]).hits[["treatment", "effect", "hit"]]
      treatment  effect    hit
    0     taxol     5.0   True
    1   aspirin     0.1  False
    """
    values = wells.reset_index(drop=True).drop(columns=[*WELL_KEY, *COUNT_COLUMNS], errors="ignore")
    if design is None:
        configured = DesignSettings(**settings)
        values = values.drop(columns="exclusion", errors="ignore")
        design_columns = set(find_design_columns(list(values), configured)) - set(readouts or ())
        annotations = values.drop(columns=values.select_dtypes("number").columns.difference(design_columns))
        design, values = build_design(wells, annotations, configured), values.drop(columns=list(annotations))
    if direction not in ("both", "up", "down"):
        raise MedmlError(f"direction must be 'both', 'up' or 'down', got {direction!r}.")
    readouts = select_readouts(readouts, design.table[["count"]], list(values), primary)
    scalar_readouts = [name for name in readouts if name != PROFILE or name in values]

    scalars = values.assign(count=design.table["count"])[scalar_readouts]
    scores, noise = _score_readouts(design, scalars, pd.DataFrame(columns=["readout"]))
    plates = compute_plate_quality(scores)
    failed = plates[plates["status"] == FAILED]
    if len(failed):  # A failed plate must not enter the tests, nor the variance and the null that the others share.
        scores, noise = _score_readouts(design, scalars, failed)
    conditions = summarize_conditions(scores)
    if scalar_readouts != readouts:
        components = compute_components(normalize_profiles(values, design)[0], design)
        components = components[~_match_plates(design.table.loc[components.index], failed)]
        profile_tests = score_profiles(*remove_position_effects(components, design), design)
        conditions = pd.concat([conditions, profile_tests], ignore_index=True)
    reagents = summarize_reagents(conditions, direction)
    independent_readouts = list(set(scalar_readouts) - set(noise["readout"][noise["null"] == NullSource.CONTROLS]))
    hits = call_hits(reagents, fdr, min_effect, primary, independent_readouts)
    hits["source_wells"] = hits["treatment"].map(list_source_wells(design.table))
    curves, curve_points = fit_series_curves(scores, conditions, fdr, direction, min_effect)
    warn_about_quality(plates)
    if len(untested := hits.groupby("readout")["p"].count().loc[lambda test_count: test_count == 0].index):
        warn(f"Nothing could be tested for {format_truncated_list(untested)}: zero variance, or too few wells.")
    reagents = reagents.loc[:, :"p"].sort_values(["readout", "treatment", "reagent"])
    shown = values[[name for name in scalar_readouts if name in values]] if scalar_readouts != readouts else values
    well_table, conditions = (
        _summarize_wells(design.table, shown, scores),
        conditions.drop(columns=["p_up", "p_down", "strength"]),
    )
    return ScreenResult(design, scores, well_table, plates, hits, reagents, conditions, curves, curve_points, noise)


def _score_readouts(design: Design, values: pd.DataFrame, failed: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the tables `scores` and `noise` for each column of `values`, without the `failed` rows of `plates`."""
    table = design.table
    is_measured = table["status"].isin([WellStatus.OK, WellStatus.UNSCORABLE])
    # Counts are scaled to the median number of fields, so that an unreadable field is not read as cell loss.
    field_counts = table["fields"].where(table["fields"] > 0)
    counts = table["count"].where(np.isfinite) * (field_counts.median() / field_counts).fillna(1)
    counts = counts.where(is_measured | (table["status"] == WellStatus.FEW_CELLS))
    reference_counts = counts.where(table["is_reference"]).groupby(table["baseline_group"]).transform("median")
    table = table.assign(cell_loss=1 - counts / reference_counts.where(reference_counts > 0))
    is_automatic, is_negative = design.settings.normalize == "auto", table["role"] == ControlRole.NEGATIVE
    time_rows = table.groupby("time", sort=False).indices
    time_order = table.drop_duplicates("time").sort_values("time_value", kind="stable")["time"]
    layouts = {time: PlateLayout(table.iloc[time_rows[time]], design.normalization) for time in time_order}
    # An empty table gives the columns, if the only readout is the profile.
    empty = table[:0].assign(readout="", is_outlier=False, **dict.fromkeys(_SCORE_COLUMNS, np.nan))
    scores, noise = [empty], []
    for readout in values:
        value = counts if readout == "count" else values[readout].astype(float).where(np.isfinite).where(is_measured)
        controls = value.where(is_negative).groupby(table["baseline_group"]).transform("mean").to_numpy()
        smoothed = _smooth_time_courses(value, table).to_numpy()
        scored = np.where(_match_plates(table, failed[failed["readout"] == readout]), np.nan, smoothed)
        for time, layout in layouts.items():
            rows = time_rows[time]
            columns, noise_model = score_readout(readout, scored[rows], layout, is_automatic)
            reference = np.where(np.isnan(controls[rows]), columns["center"], controls[rows])
            percent = 100 * scored[rows] / np.where(reference > 0, reference, np.nan)
            scores.append(
                layout.table.assign(readout=readout, value=smoothed[rows], percent_of_control=percent, **columns)
            )
            noise.append({"readout": readout, "time": time, **noise_model})
    return pd.concat(scores[1:] or scores), pd.DataFrame(noise, columns=None if noise else ["readout", "time", "null"])


def _match_plates(table: pd.DataFrame, plates: pd.DataFrame) -> np.ndarray:
    """Flag the wells of `table` whose plate, block and time point are in `plates`."""
    if plates.empty:
        return np.zeros(len(table), bool)
    return pd.MultiIndex.from_frame(table[_GROUP_KEY]).isin(pd.MultiIndex.from_frame(plates[_GROUP_KEY]))


def _smooth_time_courses(values: pd.Series, table: pd.DataFrame) -> pd.Series:
    """Return the centered moving average of each well of a long time-lapse (Neumann et al. 2010), else `values`."""
    if table["time_value"].nunique() < _MIN_SMOOTHED_TIME_POINTS or table["time_value"].isna().any():
        return values
    wells, times = table.groupby(["plate", "well"]).ngroup(), np.unique(table["time_value"], return_inverse=True)[1]
    matrix = np.full((times.max() + 1, wells.max() + 1), np.nan)
    matrix[times, wells] = values
    averages = pd.DataFrame(matrix).rolling(_SMOOTHING_WINDOW, center=True, min_periods=1).mean().to_numpy()
    return values.mask(values.notna(), averages[times, wells].clip(values.min(), values.max()))


def _summarize_wells(table: pd.DataFrame, values: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """Return one row per well and time point: its role, status, counts, raw `values` and z scores."""
    status = table["status"].mask(table["status"] == WellStatus.EXCLUDED, table["exclusion"])
    keys = table[WELL_KEY].assign(control=table["role"], status=status)
    by_readout = dict(list(scores[["readout", "z", "percent_of_control"]].groupby("readout", sort=False)))
    z_scores = pd.DataFrame({f"z_{readout}": wells["z"] for readout, wells in by_readout.items()}, table.index)
    percents = {f"percent_of_control_{readout}": wells["percent_of_control"] for readout, wells in by_readout.items()}
    outlier_in = scores["readout"][scores["is_outlier"]].groupby(level=0).agg("; ".join)
    wells = pd.concat([keys, table[COUNT_COLUMNS].round().astype("Int64"), values, z_scores], axis=1)
    return wells.assign(outlier_in=outlier_in.reindex(table.index, fill_value=""), **percents)
