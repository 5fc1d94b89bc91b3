"""Parsing of doses: decimal marks, units and logarithms."""

import math
import re

import pandas as pd

from medml.design.names import normalize_name
from medml.design.screen import filter_names
from medml.errors import MedmlError

_MOLAR_FACTORS = {"m": 1.0, "mm": 1e-3, "um": 1e-6, "µm": 1e-6, "μm": 1e-6, "nm": 1e-9, "pm": 1e-12}
_BASES = {"log10": 10.0, "log2": 2.0, "ln": math.e}


def parse_doses(variables: pd.DataFrame, column: str, scale: str, treatments: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return numeric doses (NaN for 'high' or "") and one unit per treatment: '500 nM' after '1 uM' is 0.5."""
    parts = variables[column].str.replace("−", "-").str.extract(r"(?i)^(-?\d*[.,]?\d+(?:e[-+]?\d+)?)\s*(\D*)$")
    doses, units = _parse_decimals(parts[0], column), parts[1].fillna("")
    if scale == "auto" and (match := re.search("log10|log2|^ln|log", normalize_name(column))):
        scale = "log10" if match[0] == "log" else match[0]
    if scale in _BASES:
        doses = _BASES[scale] ** doses
    elif (doses < 0).any():
        raise MedmlError(
            f"The column '{column}' has the negative dose {doses.min():g}. If the doses are logarithms, set "
            "screen.dose_scale to log10, log2 or ln."
        )
    for name in filter_names(variables, f"({re.escape(normalize_name(column))}|dose|conc)?units?"):
        units = units.where(units != "", variables[name])
    has_unit = (units != "") & (doses > 0)
    target_units = units.where(has_unit).groupby(treatments).transform("first").fillna("")
    differs = has_unit & (units.str.lower() != target_units.str.lower())
    source, target = (names[differs].str.lower().map(_MOLAR_FACTORS).astype(float) for names in (units, target_units))
    if (is_unconvertible := (source / target).isna()).any():
        row = is_unconvertible.idxmax()
        both = f"both {target_units[row]} and {units[row]}"
        raise MedmlError(f"The plate map gives '{column}' of {treatments[row]} in {both}. Use one unit.")
    doses[differs] = [float(f"{dose:.12g}") for dose in doses[differs] * (source / target)]
    return doses, target_units


def _parse_decimals(texts: pd.Series, column: str) -> pd.Series:
    """Parse numbers with a decimal point or comma. The other values must disambiguate one such as '1,000'."""
    is_ambiguous = texts.str.fullmatch(r"[1-9]\d{0,2},\d{3}", na=False)
    has_point, has_comma = (texts[~is_ambiguous].str.contains(mark, regex=False, na=False).any() for mark in ".,")
    if is_ambiguous.any() and has_point == has_comma:
        raise MedmlError(
            f"In the plate map's column '{column}', the comma of {texts[is_ambiguous].iloc[0]} may be a thousands or a "
            "decimal separator. Use a decimal point and no thousands separator."
        )
    return texts.mask(is_ambiguous & has_point, texts.str.replace(",", "")).str.replace(",", ".").astype(float)
