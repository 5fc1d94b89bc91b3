"""What a well's tracks contribute to a screen: durations, the division rate, speed, and fates after mitosis."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from medml.track.phases import estimate_median_duration
from medml.track.tables import Fate

_MIN_PHASE_COUNT, _MIN_MITOSIS_COUNT = 3, 5
_MITOTIC_NAME = re.compile(
    r"(?i)(early|late)?[ _-]?((pro|pro-?meta|meta|ana|telo)(phase.*)?|mito(sis|tic|ses)|m([ _-]?phase)?|dividing)"
)


class Mitosis(NamedTuple):
    """The classes or gates that make up mitosis, and the `name` of their union: "" if there are none."""

    name: str
    members: list[str]


def identify_mitosis(classes: Sequence[str], gates: Sequence[str]) -> Mitosis:
    """Select the gates, or else the classes, that are named after mitosis or one of its stages."""
    members = list(filter(_MITOTIC_NAME.fullmatch, gates)) or list(filter(_MITOTIC_NAME.fullmatch, classes))
    union_name = "all_mitosis" if "mitosis" in (*classes, *gates) else "mitosis"
    return Mitosis(union_name if len(members) > 1 else "".join(members), members)


def list_readouts(classes: Sequence[str], gates: Sequence[str]) -> list[str]:
    """Return the names of the readouts of a study with these `classes` and `gates`."""
    states, fates = [*classes, *gates], []
    if mitosis := identify_mitosis(classes, gates).name:
        states.append(mitosis)
        fates = [Fate.DIVIDED, *(name for name in classes if not _MITOTIC_NAME.fullmatch(name))]
    names = ["division_rate", "speed", *(f"duration_{name}" for name in states), *(f"fate_{name}" for name in fates)]
    return list(dict.fromkeys(names))


def compute_readouts(
    tracks: pd.DataFrame, phases: pd.DataFrame, classes: Sequence[str] = (), mitosis: str = ""
) -> dict[str, float]:
    """Summarize the tracks and phases of one well.

    Parameters
    ----------
    tracks : DataFrame
        `duration`, `fate`, `points` and `speed`, as from `summarize_tracks`.
    phases : DataFrame
        As from `find_phases`, with the state's name in `class`, and the class that followed it in `next_class`.
    classes : sequence of str
        The classes, for which a `fate_<class>` is computed.
    mitosis : str
        The value of `class` that denotes mitosis.

    Returns
    -------
    readouts : dict of str to float
        `division_rate`, per cell and unit of time; `speed`, the mean over all points; `duration_<class>`, the median
        of at least three phases; and of at least five mitoses whose end was observed, the fraction `fate_divided` and
        the fractions `fate_<class>`.

    Examples
    --------
    >>> tracks = pd.DataFrame({"duration": [30, 10], "fate": ["divided", "lost"], "points": [3, 2], "speed": 1.0})
    >>> compute_readouts(tracks, pd.DataFrame(columns=["class", "has_start", "has_end"]))
    {'division_rate': 0.025, 'speed': 1.0}
    """
    readouts, measured = {}, tracks.dropna(subset="speed")
    if exposure := tracks["duration"].sum():
        readouts["division_rate"] = float((tracks["fate"] == Fate.DIVIDED).sum() / exposure)
    if len(measured):
        readouts["speed"] = float(np.average(measured["speed"], weights=measured["points"] - 1))
    for name, rows in phases.groupby("class"):
        if rows["has_start"].sum() >= _MIN_PHASE_COUNT:
            readouts[f"duration_{name}"] = estimate_median_duration(rows)[0]
    if (
        len(mitoses := phases[(phases["class"] == mitosis) & phases["has_start"] & phases["has_end"]])
        >= _MIN_MITOSIS_COUNT
    ):
        readouts[f"fate_{Fate.DIVIDED}"] = float(mitoses["has_division"].mean())
        readouts |= {f"fate_{name}": float((mitoses["next_class"] == name).mean()) for name in classes}
    return readouts
