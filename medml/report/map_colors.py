"""The columns by which a map can be colored, and the groups of points that each gives."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from medml.io.samples import read_feature_names, read_samples
from medml.report.drawing import sample_colormap
from medml.report.feature_names import format_feature_names
from medml.report.formatting import format_number
from medml.report.names import sort_names
from medml.report.palette import LIGHT_GRAY, LegendEntry, make_group_entry
from medml.report.results import Results
lazy from medml.io.feature_tables.annotations import read_feature_annotations, resolve_feature_names

MAX_DEFAULT_COLUMNS = 12
MAX_CATEGORIES = 24
_BIN_COUNT = 6


def iter_colorings(results: Results) -> Iterator[tuple[str, pd.Series, list[LegendEntry]]]:
    """Yield each column's name, its samples' groups by id, and their legend: `mds.color_by`, the batch, the rest."""
    if not (path := results.paths.get("distance/samples.parquet")):
        return
    metadata = read_samples(path, []).metadata.set_index("id")
    columns = _read_requested_columns(results, metadata)
    if results.config.table:
        batch = results.get_summary("preprocess")["batch"]
        names = sorted(metadata.columns.drop(["label", *columns], errors="ignore"), key=lambda name: name != batch)
        informative = [name for name in names if _is_informative(metadata[name].astype("str").fillna(""))]
        columns |= {name: metadata[name] for name in informative[:MAX_DEFAULT_COLUMNS]}
    for name, values in columns.items():
        yield name, *_group_values(values.astype("str").fillna(""))


def _read_requested_columns(results: Results, metadata: pd.DataFrame) -> dict[str, pd.Series]:
    """A table's features are read whole, because the map may use only some of them."""
    requested = results.config.mds.color_by
    columns = {name: metadata[name] for name in requested if name in metadata}
    if others := [name for name in requested if name not in metadata]:
        is_table = results.config.table and results.get_summary("distance")["unit"] == "sample"
        path = results.paths["features/table.parquet" if is_table else "distance/samples.parquet"]
        symbols = read_feature_annotations(results.paths.get("preprocess/feature_annotations.csv"))["symbol"]
        names = resolve_feature_names(others, pd.Index([*read_feature_names(path), *metadata]), symbols, "mds.color_by")
        samples = read_samples(path, names.difference(metadata.columns).tolist())
        table = metadata.join(samples.features.set_axis(samples.metadata["id"]))
        columns |= dict(zip(format_feature_names(results, names), (table[name] for name in names), strict=True))
    return columns


def _is_informative(text: pd.Series) -> bool:
    """Names and constants make no groups."""
    is_numeric = pd.to_numeric(text[text != ""], errors="coerce").notna().all()
    return text.nunique() > 1 and bool(is_numeric or text.nunique() <= len(text) / 2)


def _group_values(text: pd.Series) -> tuple[pd.Series, list[LegendEntry]]:
    """Many numbers are binned by quantile. Of many names, the most frequent get a color."""
    numbers, counts = (
        pd.to_numeric(text, errors="coerce").replace([np.inf, -np.inf], np.nan),
        text[text != ""].value_counts(),
    )
    if numbers.notna().sum() == counts.sum() and len(counts) > 2 * _BIN_COUNT:
        bins = numbers.groupby(numbers.rank(pct=True).mul(_BIN_COUNT).pipe(np.ceil))
        text = bins.transform("min").map(format_number) + " to " + bins.transform("max").map(format_number)
        names = text[numbers.dropna().sort_values().index].unique()
        legend = list(
            map(LegendEntry, names, sample_colormap("viridis", np.linspace(0, 0.95, len(names))), strict=True)
        )
    else:
        ordered = sort_names(counts.index[:MAX_CATEGORIES])
        legend = [make_group_entry(name, index) for index, name in enumerate(ordered)]
    text = text.where(text.isin([entry.name for entry in legend]), "")
    return text, [*legend, *([LegendEntry("other or missing", LIGHT_GRAY)] if (text == "").any() else [])]
