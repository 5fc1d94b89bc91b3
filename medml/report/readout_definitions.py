"""The definitions of a screen's readouts, with their units."""

import re
from typing import Any

from medml.report.results import Results

# Patterns of an image study's feature names, with definitions that may refer to their groups. The first match wins.
_FEATURE_DEFINITIONS = {
    r"area": "the area of the nucleus, in pixels",
    r"eccentricity": "the eccentricity of the nucleus, from 0 for a circle to 1 for a line",
    r"lightness": "the mean intensity of the nuclear stain in the nucleus, in camera counts",
    r"(cell|cytoplasm)_area": r"the area of the \1, in pixels",
    r"(cell|cytoplasm)_area_um2": r"the area of the \1, in µm²",
    r"area_um2": "the area of the nucleus, in µm²",
    r"(.+)_nuclear_ratio": r"the mean of \1 in the nucleus over its mean in the cytoplasm. It has no unit",
    r"(cell|cytoplasm)_(.+)_lightness": r"the mean intensity of \2 in the \1, in camera counts",
    r"(.+)_lightness": r"the mean intensity of \1 in the nucleus, in camera counts",
    r"(.+)_correlation": (
        r"Pearson's r of \1 with the nuclear stain, over the nucleus and a ring around it. It has no unit, and runs "
        "from −1 (in the cytoplasm) to 1 (in the nucleus)"
    ),
}


def define_readout(results: Results, readout: str) -> str:
    """Return what `readout` measures in a well, with its unit, as a phrase that ends in a full stop."""
    profiles, is_image_study = results.get_summary("profiles"), bool(results.config.images)
    prefix, _, suffix = readout.partition("_")
    if readout == "count":
        return f"the number of {'nuclei' if is_image_study else 'cells'} in the well."
    if readout == "profile":
        return (
            "all features together: how well replicates find each other among the negative controls, as a mean average "
            "precision from 0 to 1."
        )
    if prefix == "fraction" and (gate := results.config.gates.get(suffix)):
        return f"the share of the well's cells for which {gate}. Effects are in percentage points."
    if prefix == "fraction" and suffix in results.classes:
        return f"the share of the well's cells that the model calls '{suffix}'. Effects are in percentage points."
    if prefix == "fraction":
        return f"the share of the well's cells that are '{suffix}'. Effects are in percentage points."
    if prefix == "p" and suffix in results.classes:
        return f"the model's probability of the class '{suffix}', from 0 to 1."
    if readout == "predicted" and results.model:
        return "the model's prediction, in the unit of its labels."
    if (units := results.get_summary("track")) and (definition := _define_track_readout(readout, units)):
        return definition
    if prefix == "mean" and (spots := suffix.removesuffix("_count")) in results.config.segment.spots:
        return f"the mean number of spots ({spots}) per cell."
    if prefix == "mean" and profiles["rows"] == "cells":
        statistic, readout = "the well's mean of ", suffix
    else:
        statistic = "the well's median of " if profiles["rows"] == "cells" else ""
    if not is_image_study:
        return f"{statistic}the table's column '{readout}', in that column's unit."
    for pattern, definition in _FEATURE_DEFINITIONS.items():
        if match := re.fullmatch(pattern, readout):
            return f"{statistic}{match.expand(definition)}."
    return f"{statistic}the feature '{readout}', which the manual's page on features defines."


def _define_track_readout(readout: str, units: dict[str, Any]) -> str:
    """`units` is the summary of the step `track`. Return "" for a readout that does not come from tracks."""
    prefix, _, suffix = readout.partition("_")
    time_unit = units["time_unit"]
    if prefix == "duration":
        return f"the median time that a cell spends in '{suffix}', in {time_unit}s."
    if prefix == "fate":
        outcome = "ended in a division" if suffix == "divided" else f"were followed by '{suffix}'"
        return f"the share of the well's mitoses that {outcome}, from 0 to 1."
    if readout == "division_rate":
        return f"divisions per cell and {'frame' if time_unit == 'frame' else 'hour'}."
    return f"the mean speed of the nuclei, in {units['length_unit']} per {time_unit}." if readout == "speed" else ""
