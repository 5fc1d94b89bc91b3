"""Aggregation of cells to wells, and selection of readouts. Per-well tables are indexed by plate, well and time."""

import re
from collections.abc import Iterable, Sequence
from enum import StrEnum

import numpy as np
import pandas as pd

from medml.design.column_roles import LOCATION_PATTERN, find_count_column
from medml.design.names import deduplicate_names, normalize_name
from medml.design.well_keys import parse_times
from medml.errors import MedmlError, suggest_closest_name, warn
from medml.schema.design import WELL_KEY
from medml.schema.fields import READABLE
from medml.schema.predictions import Predictions
from medml.screen.hits import PROFILE

_MAX_DEFAULT_FEATURES = 8
_DEFAULT_FEATURE = re.compile(
    r"(cell_)?area|eccentricity|(?!(cell|cytoplasm)_\w+_lightness)(\w+_)?lightness|.+_nuclear_ratio"
)
_CELLPROFILER_COUNT = re.compile(r"(Image_)?Count_")  # a column of the per-image table
# The prefix names the object; ExportToSpreadsheet's files have none.
_CELLPROFILER_FEATURE = re.compile(r"(?P<prefix>(.+_)?)(AreaShape_(Area|Eccentricity)|Intensity_MeanIntensity_\w+)")


class RowKind(StrEnum):
    """What a row of the input describes. `WELLS` includes tables with one row per field."""

    CELLS = "cells"
    WELLS = "wells"


def _get_well_keys(metadata: pd.DataFrame) -> list[pd.Series]:
    """Return each row's plate, well and time; "" for a column that `metadata` lacks."""
    return [metadata[name] if name in metadata else pd.Series("", metadata.index, name=name) for name in WELL_KEY]


def _select_cells(metadata: pd.DataFrame, keep_border: bool) -> pd.Series:
    """Flag the cells to aggregate. A nucleus that touches the image border has a truncated size and shape."""
    drop_border = not keep_border and "border" in metadata and metadata["border"].dtype == bool
    return ~metadata["border"] if drop_border else pd.Series(True, metadata.index)


def count_cells(metadata: pd.DataFrame, keep_border: bool) -> pd.DataFrame:
    """Return per well the `count` of all cells, and the number of `cells` in its medians and fractions."""
    return _select_cells(metadata, keep_border).groupby(_get_well_keys(metadata)).agg(count="size", cells="sum")


def count_imaged_wells(fields: pd.DataFrame, plates: Iterable[pd.DataFrame], keep_border: bool) -> pd.DataFrame:
    """Count the cells in the metadata `plates` per well of `fields`: 0 without nuclei, NaN without a readable field."""
    field_counts = (fields["status"] == READABLE).groupby(_get_well_keys(fields)).sum()
    counts = pd.concat(count_cells(metadata, keep_border) for metadata in plates)
    counts = counts.reindex(field_counts.index, fill_value=0).astype(float)
    return _sort_wells(counts.mask(field_counts == 0, axis=0).assign(fields=field_counts), fields["well"], "fields")


def summarize_table_wells(
    metadata: pd.DataFrame, features: pd.DataFrame, keep_border: bool, images: pd.DataFrame | None = None
) -> tuple[pd.DataFrame, pd.DataFrame, RowKind]:
    """Return each well's counts, the metadata that are constant within every well, and the kind of the rows.

    `images` has the metadata of each image in which the cells of `metadata` were sought, including the empty ones.
    """
    keys = _get_well_keys(metadata)
    grouped = metadata.loc[:, ~metadata.columns.str.fullmatch(LOCATION_PATTERN)].groupby(keys)
    annotations = grouped.first().loc[:, (grouped.nunique() <= 1).all()]
    count_column = find_table_count_column([*features, *metadata]) or "count"
    are_images = _CELLPROFILER_COUNT.match(count_column) and not metadata.columns.str.contains("Object_?Number").any()
    if not are_images and metadata.reindex(columns=[*WELL_KEY, "site"], fill_value="").duplicated().mean() > 0.1:
        counts = count_cells(metadata, keep_border)
        if images is not None and len(images):  # else the number of fields is unknown: an empty one has no rows
            by_well = images.groupby(_get_well_keys(images))
            if counts.index.isin(by_well.size().index).all():
                counts = counts.reindex(by_well.size().index, fill_value=0).assign(fields=by_well.size())
                of_images = by_well.first().reindex(columns=annotations.columns)
                annotations = pd.concat([annotations, of_images.drop(annotations.index)]).fillna("")
        return _sort_wells(counts, keys[1], "rows"), annotations, RowKind.CELLS
    rows = features.join(metadata)
    site_column = next((name for name in rows if normalize_name(name) == "sitecount"), "")  # from pycytominer
    totals = {"count": rows.get(count_column, np.nan), "fields": rows.get(site_column, 1)}
    counts = pd.DataFrame(totals, rows.index).apply(pd.to_numeric, errors="coerce").groupby(keys).sum(min_count=1)
    annotations = annotations.drop(columns=[count_column, site_column], errors="ignore")
    return _sort_wells(counts, keys[1], "rows"), annotations, RowKind.WELLS


def find_table_count_column(names: Sequence[str]) -> str | None:
    """Like `find_count_column`, and else CellProfiler's first count of objects, whatever the user called them."""
    return find_count_column(names) or next((name for name in names if _CELLPROFILER_COUNT.match(name)), None)


def summarize_class_counts(metadata: pd.DataFrame, class_counts: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return per well the number of `fields` (rows) and the `count` of all classes, and each `fraction_<class>`."""
    if len(invalid := class_counts.columns[(class_counts < 0).any()]):
        raise MedmlError(f"table.class_counts: the column '{invalid[0]}' has a negative number of cells.")
    keys = _get_well_keys(metadata)
    is_complete = class_counts.notna().all(axis=1)
    sums = class_counts.where(is_complete, axis=0).groupby(keys).sum(min_count=1)
    counts = pd.DataFrame({"count": sums.sum(axis=1, min_count=1), "fields": is_complete.groupby(keys).sum()})
    return _sort_wells(counts, keys[1], "rows"), sums.div(counts["count"], axis=0).add_prefix("fraction_")


def _sort_wells(counts: pd.DataFrame, input_wells: pd.Series, row_noun: str) -> pd.DataFrame:
    """Sort `counts` by plate, well and numeric time. Drop, and warn about, the input rows without a well."""
    if 0 < (missing_count := (input_wells == "").sum()) < len(input_wells):
        warn(f"{missing_count:,} of {len(input_wells):,} {row_noun} have no well, and are excluded from all readouts.")
    keys = counts.index.to_frame(index=False)
    keys = keys.assign(time_value=parse_times(keys["time"]))[keys["well"] != ""]
    return counts.iloc[keys.sort_values(["plate", "well", "time_value", "time"]).index]


def compute_well_medians(metadata: pd.DataFrame, features: pd.DataFrame, keep_border: bool) -> pd.DataFrame:
    mask = _select_cells(metadata, keep_border)
    return features.select_dtypes("number")[mask].groupby([key[mask] for key in _get_well_keys(metadata)]).median()


def compute_well_means(metadata: pd.DataFrame, values: pd.DataFrame, keep_border: bool) -> pd.DataFrame:
    mask = _select_cells(metadata, keep_border)
    return values[mask].groupby(_get_well_keys(metadata[mask])).mean()


def aggregate_predictions(predictions: Predictions, is_per_cell: bool, keep_border: bool) -> pd.DataFrame:
    """Return per well `fraction_<class>` for classified cells, else the median `p_<class>` or `predicted`."""
    metadata, classes = predictions.metadata, list(predictions.probabilities)
    if not (classes and is_per_cell):
        values = predictions.probabilities.add_prefix("p_") if classes else predictions.predicted.to_frame()
        return compute_well_medians(metadata, values.astype(float), keep_border)
    mask = _select_cells(metadata, keep_border)
    indicators = pd.DataFrame({f"fraction_{name}": predictions.predicted[mask] == name for name in classes})
    return indicators.groupby(_get_well_keys(metadata[mask])).mean()


def select_readouts(
    requested: Sequence[str] | None, derived: pd.DataFrame, features: Sequence[str], primary: str | None = None
) -> list[str]:
    """Validate `requested`, or select defaults, from `derived` (the count and the model's readouts) and `features`.

    The `primary` readout is always included, and comes first.
    """
    readouts = [name for name in derived if np.isfinite(derived[name]).any()]
    available = [*readouts, *features, PROFILE]
    for name in deduplicate_names(primary, *requested or ()):
        if name not in available:
            hint = suggest_closest_name(name, available)
            if name.startswith("fraction_") and derived.shape[1] < 2:
                hint = f"Class fractions need labels or a model. {hint}"
            key = "primary" if name == primary else "readouts"
            raise MedmlError(f"screen.{key}: the wells have no '{name}'. {hint}")
    return deduplicate_names(primary, *requested or _select_default_readouts(readouts, features))


def _select_default_readouts(readouts: list[str], features: Sequence[str]) -> list[str]:
    if set(readouts) - {"count"}:
        return readouts
    features = [name for name in features if name not in readouts]
    if len(features) <= _MAX_DEFAULT_FEATURES:
        return [*readouts, *features]
    preferred = {name.removesuffix("_lightness") + "_correlation" for name in features if name.endswith("_lightness")}
    preferred |= {name for name in features if _DEFAULT_FEATURE.fullmatch(name) or name.startswith("fraction_")}
    matches = list(filter(None, map(_CELLPROFILER_FEATURE.fullmatch, features)))
    prefixes = [match["prefix"] for match in matches]
    prefix = min(
        prefixes, key=lambda prefix: (prefix != "", "nuc" not in prefix.lower(), prefix.count("_")), default=""
    )
    preferred |= {match.string for match in matches if match["prefix"] == prefix}
    if preferred:
        return [*readouts, *(name for name in features if name in preferred)]
    warn(f"Only the first {_MAX_DEFAULT_FEATURES} of {len(features):,} features are scored. Set screen.readouts.")
    return [*readouts, *features[:_MAX_DEFAULT_FEATURES]]
