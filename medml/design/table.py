"""Builds the design table from the wells and the plate map's columns."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from medml.design.doses import parse_doses
from medml.design.factors import has_own_controls, infer_factors
from medml.design.names import deduplicate_names
from medml.design.screen import find_untreated_markers, infer_design_settings
from medml.design.well_keys import parse_times
from medml.design.wells import parse_well_position
from medml.errors import MedmlError, format_truncated_list, warn
from medml.schema.design import COUNT_COLUMNS, WELL_KEY, ControlRole, Design, DesignSettings, Normalization, WellStatus

MIN_REFERENCE_COUNT = {Normalization.NEGATIVE: 2, Normalization.SAMPLES: 3, Normalization.B_SCORE: 3}


def build_design(wells: pd.DataFrame, annotations: pd.DataFrame, settings: DesignSettings) -> Design:
    """Infer and validate the design of a screen. It requires no measurements.

    Parameters
    ----------
    wells : DataFrame
        One row per well and time point, with the column `well` (such as "A01"). Optional columns: `plate`, `time`,
        `fields` (readable fields), `count` (all cells), `cells` (those aggregated into readouts; default: `count`) and
        `exclusion` (text; a non-empty value excludes the well). Other columns are ignored.
    annotations : DataFrame
        The plate map's columns for the same rows. Any `plate`, `well` or `time` column is ignored.
    settings : DesignSettings
        The configured keys. The others are inferred.

    Returns
    -------
    design : Design
        Rows are in the order of `wells`, indexed from 0.

    Raises
    ------
    MedmlError
        If a well name is missing, invalid or repeated, a configured column or negative control does not exist, or a
        dose is ambiguous.

    Examples
    --------
    >>> wells = pd.DataFrame({"well": ["A01", "A02", "A03"], "drug": ["DMSO", "DMSO", "taxol"]})
    >>> build_design(wells, wells, DesignSettings()).table["role"].tolist()
    ['negative', 'negative', '']
    """
    wells = wells.reset_index(drop=True)
    annotations = annotations.drop(columns=WELL_KEY, errors="ignore").set_axis(wells.index).astype("str").fillna("")
    table = wells.reindex(columns=[*WELL_KEY, "exclusion"]).astype("str").fillna("")
    table["row"], table["column"] = _parse_well_positions(table)
    table["time_value"] = parse_times(table["time"])
    table[COUNT_COLUMNS] = wells.reindex(columns=COUNT_COLUMNS).astype(float)
    table["cells"] = table["cells"].fillna(table["count"])

    variables = table[["plate", "well"]].join(annotations)
    has_configured_treatment, settings = bool(settings.treatment), infer_design_settings(variables, settings)
    _assign_treatments(table, variables, settings)
    is_negative = table["role"] == ControlRole.NEGATIVE
    factors = infer_factors(variables, is_negative, settings) if settings.factors is None else settings.factors
    blocks = [name for name in factors if has_own_controls(variables, is_negative, name) or not is_negative.any()]
    blocks = deduplicate_names(settings.within, *blocks)
    treatment = (
        settings.treatment if has_configured_treatment else deduplicate_names(*settings.treatment or (), *factors)
    )
    settings = replace(settings, factors=factors, within=next(iter(blocks), None), treatment=treatment)
    table["block"], table["stratum"] = _join_columns(variables, blocks), _join_columns(variables, factors)
    table["baseline_group"] = table.groupby(["plate", "block", "time"], sort=False).ngroup()
    _assign_conditions(table, variables, settings)

    normalization = _select_normalization(table, settings.normalize)
    table["is_reference"] = table["role"] == ControlRole.NEGATIVE
    if normalization != Normalization.NEGATIVE:
        table["is_reference"] |= table["is_tested"]
    median_cells = table["cells"][table["is_reference"] & (table["cells"] > 0)].median()
    min_cells = settings.min_cells or (20 if math.isnan(median_cells) else min(20, math.ceil(median_cells / 3)))
    _assign_status(table, normalization, min_cells)
    return Design(table, annotations, replace(settings, min_cells=min_cells))


def format_plate_names(table: pd.DataFrame) -> pd.Series:
    """Return "plate P1" or "plate P1 (block)" for each row."""
    return ("plate " + table["plate"]).str.strip() + (" (" + table["block"] + ")").where(table["block"] != "", "")


def _parse_well_positions(table: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Validate the well keys, and return each well's row and column from 0. Row AA follows row Z."""
    if (table["well"] == "").all():
        raise MedmlError("The samples have no wells. Add a group `well` to images.pattern, or a table column.")
    codes, names = pd.factorize(table["well"])
    positions = pd.DataFrame(np.array(list(map(parse_well_position, names)))[codes], columns=["row", "column"])
    if len(repeated := table["well"][positions.join(table[["plate", "time"]]).duplicated()]):
        raise MedmlError(f"Well {repeated.iloc[0]} has several rows for one plate and time. Aggregate them to one row.")
    return positions["row"], positions["column"]


def _join_columns(variables: pd.DataFrame, names: Sequence[str]) -> pd.Series | str:
    return reduce(lambda left, right: left + " / " + right, (variables[name] for name in names)) if names else ""


def _assign_treatments(table: pd.DataFrame, variables: pd.DataFrame, settings: DesignSettings) -> None:
    """Add the treatment, reagent, dose and role to `table`."""
    well_names = table["well"] if table["plate"].nunique() == 1 else table["plate"] + " " + table["well"]
    table["treatment"] = variables[settings.by] if settings.by else "dose series" if settings.dose else well_names
    table["reagent"] = variables[settings.reagent] if settings.reagent else ""
    treatment, table["dose"], table["unit"] = table["treatment"], np.nan, ""
    if settings.dose:
        table["dose"], table["unit"] = parse_doses(variables, settings.dose, settings.dose_scale, treatment)

    is_negative, is_positive = (settings.match_wells(variables, key) for key in (settings.negative, settings.positive))
    # Dose 0 means undosed only if the treatment also has positive doses: a plate map may give every siRNA dose 0.
    is_undosed = (table["dose"] == 0) & ((table["dose"] > 0).groupby(treatment).transform("any") | (treatment == ""))
    if not is_negative.any():
        is_negative = is_undosed & ~is_positive
    roles = [ControlRole.POSITIVE, ControlRole.NEGATIVE]
    table["role"] = np.select([is_positive, is_negative], roles, ControlRole.NONE)
    is_untreated = settings.match_wells(variables, find_untreated_markers(settings.get_markers(variables)))
    is_untreated |= treatment.str.casefold().isin(["", "none"])  # As a control type or reagent, 'none' marks a sample.
    table["is_tested"] = ~(is_negative | is_positive | is_undosed | is_untreated)


def _assign_conditions(table: pd.DataFrame, variables: pd.DataFrame, settings: DesignSettings) -> None:
    """Add the codes of replicates and of dose series to `table`."""
    factors = [variables[name] for name in settings.treatment or () if name not in (settings.by, settings.dose)]
    keys = [table["treatment"], table["reagent"], table["stratum"], *factors]
    dose = table["dose"].astype(str).where(table["dose"].notna(), variables[settings.dose] if settings.dose else "")
    for name, columns in {"condition": [*keys, dose], "series": keys}.items():
        table[name] = table.groupby(columns, sort=False).ngroup().where(table["is_tested"], -1)


def _select_normalization(table: pd.DataFrame, configured: str) -> Normalization:
    if configured != "auto":
        return Normalization(configured)
    control_counts = (table["role"] == ControlRole.NEGATIVE).groupby(table["baseline_group"]).sum()
    if (control_counts >= MIN_REFERENCE_COUNT[Normalization.NEGATIVE]).any():
        return Normalization.NEGATIVE
    warn(
        "No plate has two negative controls, so wells are compared with the median sample of their plate, "
        "which assumes that most treatments have no effect. If there are controls, name them in screen.negative."
    )
    return Normalization.SAMPLES


def _assign_status(table: pd.DataFrame, normalization: Normalization, min_cells: int) -> None:
    """Add `status` to `table`: the first condition that applies to each well."""
    is_excluded, is_unreadable = table["exclusion"] != "", table["fields"] == 0
    references = (table["is_reference"] & ~is_excluded & ~is_unreadable).groupby(table["baseline_group"])
    conditions = {
        WellStatus.EXCLUDED: is_excluded,
        WellStatus.NO_READABLE_IMAGE: is_unreadable,
        WellStatus.UNSCORABLE: references.transform("sum") < MIN_REFERENCE_COUNT[normalization],
        WellStatus.FEW_CELLS: table["cells"] < min_cells,
    }
    table["status"] = np.select(list(conditions.values()), list(conditions), WellStatus.OK)
    if len(plates := format_plate_names(table[(table["status"] == WellStatus.UNSCORABLE) & table["is_tested"]])):
        warn(
            f"Too few {'negative controls' if normalization == Normalization.NEGATIVE else 'samples'} to score "
            f"{format_truncated_list(plates.unique())}. These wells keep their raw readouts and are not tested."
        )
