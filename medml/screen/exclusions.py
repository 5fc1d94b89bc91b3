"""Data that must stay out of well statistics: blurred or saturated fields, and copies of a plate."""

import numpy as np
import pandas as pd

from medml.errors import MedmlError, warn
from medml.schema.design import Design
from medml.schema.fields import FIELD_KEY

MIN_RELATIVE_FOCUS = 0.5  # of the plate's median
MIN_NUCLEI = 5  # With fewer, focus is not measurable.
MAX_SATURATION = 0.01  # fraction of pixels
_MAX_RELATIVE_SATURATION = 5  # times the plate's upper quartile
_MIN_DISTINCT_ROWS = 8  # Fewer values can be equal by chance.


def find_defective_fields(fields: pd.DataFrame) -> pd.Series:
    """Return "blurred", "saturated" or "" for each row of images.csv. Both are relative to the field's plate."""
    metrics = fields.reindex(columns=["focus", "saturation", "objects"]).astype(float)
    has_nuclei = metrics["objects"] >= MIN_NUCLEI
    median_focus = metrics["focus"].where(has_nuclei).groupby(fields["plate"]).transform("median")
    is_blurred = has_nuclei & (metrics["focus"] < MIN_RELATIVE_FOCUS * median_focus)
    typical_saturation = metrics["saturation"].groupby(fields["plate"]).transform("quantile", 0.75)
    is_saturated = metrics["saturation"] > np.maximum(MAX_SATURATION, _MAX_RELATIVE_SATURATION * typical_saturation)
    return pd.Series(np.select([is_blurred, is_saturated], ["blurred", "saturated"], ""), fields.index)


def blank_excluded_fields(metadata: pd.DataFrame, excluded: pd.DataFrame) -> pd.DataFrame:
    """Return `metadata` with no well for the rows of the `excluded` fields, so that no well aggregates them."""
    if excluded.empty:
        return metadata
    keys = [
        pd.MultiIndex.from_frame(table.reindex(columns=["well", *FIELD_KEY], fill_value=""))
        for table in (metadata, excluded)
    ]
    return metadata.assign(well=metadata["well"].mask(keys[0].isin(keys[1]), ""))


def find_copied_plates(keys: pd.DataFrame, values: pd.DataFrame) -> dict[str, str]:
    """Map each plate whose `values` equal those of an earlier plate, well for well, to that plate."""
    if values.columns.empty:
        return {}
    value_hashes = pd.util.hash_pandas_object(values, index=False).set_axis(keys.index)
    row_hashes = pd.util.hash_pandas_object(keys[["well", "time"]].assign(values=value_hashes), index=False)
    is_informative = value_hashes.groupby(keys["plate"]).nunique() >= _MIN_DISTINCT_ROWS
    digests = row_hashes.groupby(keys["plate"]).sum()[is_informative]
    originals = digests.index.to_series().groupby(digests).transform("first")
    return originals[originals != originals.index].to_dict()


def describe_copies(design: Design, copies: dict[str, str]) -> pd.Series:
    """Return the `exclusion` of each well. Raise if a copy has other treatments than its original."""
    table, has_treatments = design.table, bool(design.settings.by)
    layouts = table[table["is_tested"]].groupby("plate")["condition"].agg(tuple)
    for copy, original in copies.items():
        message = f"Plate '{copy}' has the same values as plate '{original}' in every well"
        if layouts.get(copy) != layouts.get(original) and has_treatments:
            raise MedmlError(f"{message}, but other treatments. List the one that is a copy in screen.exclude.")
        warn(f"{message}, so it is excluded as a copy.")
    return ("excluded: copy of plate " + table["plate"].map(copies).astype("str")).fillna("")
