"""cell_readouts: each well's gate fractions and feature means. Also the effect of profiles.filter on wells."""

from collections.abc import Iterable, Sequence
from itertools import starmap
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
lazy from scipy.cluster.hierarchy import DisjointSet

from medml.config import Config
from medml.design.names import deduplicate_names
from medml.design.well_keys import WellKeyRule
from medml.errors import MedmlError
from medml.io.results import read_result
from medml.io.samples import read_feature_names, read_samples
from medml.schema.design import WELL_KEY
from medml.schema.features import Samples, concatenate_samples
from medml.screen.exclusions import blank_excluded_fields
from medml.screen.wells import RowKind, compute_well_means, compute_well_medians, count_cells
from medml.steps.files import Paths, read_json

FILTER_COLUMN = "passes"


def aggregate_cells(inputs: Paths, outputs: Paths, config: Config) -> None:
    keep_border, tables = read_json(inputs["facts"])["keep_border"], []
    means, medians, features = _select_columns(inputs["samples"][0], config)

    def read_shard(index: int, path: Path) -> Samples:
        samples = read_samples(path, [name for name in means if name in features])
        values = samples.features.join(samples.metadata)[means].astype(float).add_prefix("mean_")
        if flag_paths := inputs.get("flags"):
            values = pd.read_parquet(flag_paths[index]).drop(columns="id").add_prefix("fraction_").join(values)
        return Samples(assign_wells(samples.metadata, inputs, index), values)

    for group in group_shards(inputs["samples"]):
        cells = concatenate_samples(starmap(read_shard, group.items()))
        well_medians = compute_well_medians(cells.metadata, cells.metadata[medians], keep_border)
        tables.append(compute_well_means(cells.metadata, cells.features, keep_border).join(well_medians))
    pd.concat(tables).drop(index="", level="well", errors="ignore").reset_index().to_parquet(outputs["readouts"])


def list_cell_readouts(sample_path: Path, gates: Iterable[str], config: Config) -> list[str]:
    """Return the names of the readouts that `aggregate_cells` computes."""
    means, medians, _ = _select_columns(sample_path, config)
    return [*(f"fraction_{name}" for name in gates), *(f"mean_{name}" for name in means), *medians]


def _select_columns(sample_path: Path, config: Config) -> tuple[list[str], list[str], set[str]]:
    """Return the columns whose means are readouts, the sizes in micrometres whose medians are, and all features."""
    features, requested = set(read_feature_names(sample_path)), [config.screen.primary, *(config.screen.readouts or ())]
    sizes = [
        name for name in pq.read_schema(sample_path).names if name.endswith(("_um", "_um2")) and name not in features
    ]
    means = [
        name.removeprefix("mean_") for name in requested if name and name.startswith("mean_") and name not in features
    ]
    means = [
        *(f"{name}_count" for name in config.segment.spots),
        *(name for name in means if name in features or name in sizes),
    ]
    return deduplicate_names(*means), [name for name in sizes if name in requested], features


def join_readouts(readouts: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    others = others.drop(columns=WELL_KEY, errors="ignore")
    if len(duplicates := readouts.columns.intersection(others.columns)):
        raise MedmlError(f"Two readouts are named '{duplicates[0]}'. If a gate has the name of a class, rename it.")
    return readouts.join(others)


def group_shards(paths: Sequence[Path]) -> list[dict[int, Path]]:
    """Group the files that share a well, with their indices. A batch holds a whole well only if the paths name it."""
    if len(paths) == 1:
        return [dict(enumerate(paths))]
    keys = [pd.read_parquet(path, columns=["plate", "well"]).drop_duplicates() for path in paths]
    wells = pd.concat(keys, keys=range(len(paths))).query("well != ''")
    shards = wells.index.get_level_values(0).to_series(index=wells.index)
    first_shards = shards.groupby([wells["plate"], wells["well"]]).transform("first")
    components = DisjointSet(range(len(paths)))
    for pair in set(zip(shards, first_shards, strict=True)):
        components.merge(*pair)
    return [{index: paths[index] for index in sorted(component)} for component in components.subsets()]


def assign_wells(metadata: pd.DataFrame, inputs: Paths, index: int) -> pd.DataFrame:
    """Return shard `index`'s `metadata` with the well keys that `profiles` used: no well for a cell that it omitted."""
    rule = WellKeyRule(**read_json(inputs["facts"])["well_keys"])
    excluded = read_result(inputs["excluded_fields"], ["site", "time"])
    return blank_filtered_cells(blank_excluded_fields(rule.apply(metadata), excluded), inputs, index)


def blank_filtered_cells(metadata: pd.DataFrame, inputs: Paths, index: int) -> pd.DataFrame:
    """Return shard `index`'s `metadata` with no well for the cells that fail profiles.filter."""
    if not (paths := inputs.get("filter")):
        return metadata
    return metadata.assign(well=metadata["well"].where(pd.read_parquet(paths[index])[FILTER_COLUMN].to_numpy(), ""))


def filter_table_cells(
    metadata: pd.DataFrame, counts: pd.DataFrame, row_kind: RowKind, inputs: Paths, keep_border: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a table's `metadata` and `counts` after profiles.filter. A well without a passing cell has count 0."""
    if row_kind != RowKind.CELLS:
        raise MedmlError("profiles.filter selects cells, but the table's rows are wells or fields. Use screen.exclude.")
    metadata = blank_filtered_cells(metadata, inputs, 0)
    return metadata, count_cells(metadata, keep_border).reindex(counts.index, fill_value=0)
