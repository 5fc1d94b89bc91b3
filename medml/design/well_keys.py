"""The meaning of a table's plate and time columns: repeats of a plate, units of time, and times of reading."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from medml.design.column_roles import LOCATION_PATTERN
from medml.design.screen import filter_names
from medml.errors import MedmlError, suggest_closest_name, warn
from medml.schema.design import WELL_KEY

_REPLICATE_PATTERN = (
    "(bio(logical)?|tech(nical)?|plate)?(replicate|replica|rep|repeat|run|experiment|batch)(no|nr|num|number|id)?"
)
_HOURS_BY_UNIT = {
    "ms": 1 / 3_600_000,
    "s|secs?|seconds?": 1 / 3600,
    "m|mins?|minutes?": 1 / 60,
    "h|hrs?|hours?|hpi|hpf": 1,
    "d|days?|dpi|dpf": 24,
    "w|wks?|weeks?": 168,
}
_MAX_TIME_POINTS_PER_READ = 16


@dataclass(frozen=True)
class WellKeyRule:
    """How the rows of a table map to plates and time points."""

    replicate: str | None = None  # the column that distinguishes repeats of one plate
    has_read_times: bool = False  # `time` says when the instrument reached each well

    def apply(self, metadata: pd.DataFrame) -> pd.DataFrame:
        """Return `metadata` with a plate per repeat, and with each cycle of reads at the time of its first well."""
        if self.replicate:
            repeats = f"{self.replicate} " + metadata[self.replicate].astype("str")
            metadata = metadata.assign(
                plate=metadata["plate"] + " (" + repeats + ")" if "plate" in metadata else repeats
            )
        if self.has_read_times:
            keys = metadata.reindex(columns=WELL_KEY, fill_value="")
            hours = parse_times(keys["time"]).fillna(keys["time"].rank())
            cycles = hours.groupby([keys["plate"], keys["well"]]).rank("dense")
            first_times = keys["time"][hours.groupby(cycles).idxmin()].set_axis(np.unique(cycles))
            metadata = metadata.assign(time=cycles.map(first_times) if len(first_times) > 1 else "")
        return metadata


def infer_well_key_rule(metadata: pd.DataFrame, replicate: str | None) -> WellKeyRule:
    """Validate or infer the column `replicate`, and detect read times, in a table of cells, fields or wells."""
    if "well" not in metadata:
        return WellKeyRule()
    if replicate and replicate not in metadata:
        hint = suggest_closest_name(replicate, metadata)
        raise MedmlError(f"screen.replicate: the table has no column '{replicate}'. {hint}")
    rule = WellKeyRule(replicate or _find_replicate_column(metadata))
    reads = rule.apply(metadata).reindex(columns=WELL_KEY, fill_value="").drop_duplicates()
    plates = reads.groupby("plate").agg(times=("time", "nunique"), wells=("well", "nunique"), reads=("time", "size"))
    times_per_read = plates["times"] * plates["wells"] / plates["reads"]
    is_sequential = (plates["wells"] >= 6) & (
        times_per_read > np.minimum(plates["wells"] / 3, _MAX_TIME_POINTS_PER_READ)
    )
    is_timestamp = (plates["reads"] == plates["wells"]).all() and reads["time"].str.contains(r"\d:\d\d").all()
    if is_sequential.mean() > 0.5 or (is_timestamp and reads["time"].nunique() >= max(len(plates), 2)):
        warn("The column 'time' gives the time at which each well was read, so it does not separate time points.")
        return WellKeyRule(rule.replicate, has_read_times=True)
    return rule


def _find_replicate_column(metadata: pd.DataFrame) -> str | None:
    """Return a column named like a replicate that differs within wells. Raise if another one may be that column."""
    keys = metadata.reindex(columns=["plate", "well"], fill_value="")
    wells = keys.groupby(["plate", "well"]).ngroup()
    for name in filter_names(metadata, _REPLICATE_PATTERN):
        if (metadata[name].groupby(wells).nunique() > 1).mean() > 0.1:
            return name
    row_counts = metadata.groupby([name for name in (*WELL_KEY, "site") if name in metadata]).size()
    if 1 < (row_count := row_counts.min()) == row_counts.max():
        for name in metadata.columns[~metadata.columns.str.fullmatch(LOCATION_PATTERN)].drop("label", errors="ignore"):
            values = metadata[name].astype("str")
            is_crossed = values.nunique() == row_count and (values.groupby(wells).nunique() == row_count).all()
            if is_crossed and not values.str.fullmatch(r"\d+").all():
                raise MedmlError(
                    f"Each well has one row for each value of '{name}'. If these are separate plates, set "
                    f"screen.replicate: {name}. If they are fields of a well, rename the column to 'site'."
                )
    return None


def parse_times(texts: pd.Series) -> pd.Series:
    """Return plain numbers as they are, durations such as '30 min', 'day 2' or '1:30:00' in hours, and else NaN."""
    codes, distinct = pd.factorize(texts)
    names = pd.Series(distinct, dtype="str").str.strip().str.lower().str.replace(",", ".")
    names = names.str.replace(r"^(days?|d|weeks?|hours?)[ _]?([\d.]+)$", r"\2\1", regex=True)
    times = pd.to_numeric(names.str.replace(r"^(t|tp|time)[ _=]?", "", regex=True), errors="coerce").astype(float)
    parts = names.str.extractall(r"(-?\d*\.?\d+)[ _]*([a-z]+)")
    hours = pd.Series(np.nan, parts.index)
    for pattern, factor in _HOURS_BY_UNIT.items():
        hours = hours.mask(parts[1].str.fullmatch(pattern), parts[0].astype(float) * factor)
    clock = names.str.extract(r"^(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?$").astype(float)
    times = times.fillna(hours.groupby(level=0).sum(skipna=False)).fillna(
        clock[0] + clock[1] / 60 + clock[2].fillna(0) / 3600
    )
    return pd.Series(times.to_numpy()[codes], texts.index)
