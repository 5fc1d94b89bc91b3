"""The wells that the step `profiles` reads, from the cells of images or from the rows of a table."""

from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from medml.config import Config
from medml.design.column_roles import FIELD_KEY_NAMES, PLATE_NAMES
from medml.design.well_keys import WellKeyRule, infer_well_key_rule
from medml.errors import format_truncated_list, warn
from medml.io.feature_tables.cellprofiler import read_image_table, select_analyzed_images
from medml.io.results import read_result
from medml.io.samples import read_feature_names, read_samples
from medml.io.tables.columns import find_column
from medml.io.tables.well_columns import find_well_columns, parse_well_names
from medml.schema.design import WELL_KEY
from medml.schema.fields import FIELD_COLUMNS
from medml.screen import wells as aggregation
from medml.screen.exclusions import blank_excluded_fields, find_defective_fields
from medml.steps.cell_readouts import blank_filtered_cells, filter_table_cells, group_shards
from medml.steps.files import Paths

_CHUNK_SIZE = 20_000_000  # values; a large table of cells is read in chunks of columns


@dataclass(frozen=True)
class WellData:
    """`counts` is indexed by plate, well and time. `features`, `annotations` and `exclusions` have its rows."""

    counts: pd.DataFrame
    features: pd.DataFrame
    annotations: pd.DataFrame  # the columns of an input table that are constant within wells
    row_kind: aggregation.RowKind
    exclusions: pd.Series | str = ""
    excluded_fields: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=[*FIELD_COLUMNS, "reason"]))
    key_rule: WellKeyRule = field(default_factory=WellKeyRule)
    source_plates: dict[str, str] = field(default_factory=dict)  # the plate map's name for each repeat of a plate
    class_fractions: list[str] = field(default_factory=list)  # the features from table.class_counts


def read_image_wells(inputs: Paths, config: Config) -> WellData:
    fields, keep_border = read_result(inputs["fields"], text=["time", "site", "status"]), config.profiles.keep_border
    fields["reason"] = "" if config.profiles.keep_defective_fields else find_defective_fields(fields)
    if len(excluded := fields[fields["reason"] != ""].reindex(columns=[*FIELD_COLUMNS, "reason"])):
        warn(
            f"{len(excluded):,} blurred or saturated fields are excluded from well statistics "
            f"(profiles/excluded_fields.csv): {format_truncated_list(excluded['image'], 3)}."
        )
    fields["status"] = fields["status"].mask(fields["reason"] != "", fields["reason"])

    def read_metadata(group: dict[int, Path]) -> pd.DataFrame:
        tables = {index: read_samples(path, []).metadata for index, path in group.items()}
        return pd.concat(
            [blank_filtered_cells(blank_excluded_fields(tables[index], excluded), inputs, index) for index in tables],
            ignore_index=True,
        )

    shards = group_shards(inputs["samples"])
    counts = aggregation.count_imaged_wells(fields, map(read_metadata, shards), keep_border)
    medians = (_read_medians(list(group.values()), read_metadata(group), keep_border) for group in shards)
    features = pd.concat(table.drop(index="", level="well", errors="ignore") for table in medians)
    features = features.reindex(counts.index).reset_index(drop=True)
    is_defective = counts.index.isin(pd.MultiIndex.from_frame(excluded[WELL_KEY])) & (counts["fields"] == 0).to_numpy()
    exclusions = pd.Series("", features.index).mask(is_defective, "excluded: blurred or saturated fields")
    return WellData(counts, features, features[[]], aggregation.RowKind.CELLS, exclusions, excluded)


def read_table_wells(inputs: Paths, config: Config) -> WellData:
    (path,), keep_border = inputs["samples"], config.profiles.keep_border
    names = read_feature_names(path)
    # A class that never occurs is a constant column, which the step `features` has dropped.
    classes = [name for key in (config.table.class_counts if config.table else ()) if (name := find_column(names, key))]
    count_column = aggregation.find_table_count_column(names)
    samples = read_samples(path, classes or ([count_column] if count_column else []))
    rule = infer_well_key_rule(samples.metadata, config.screen.replicate)
    metadata = rule.apply(samples.metadata)
    images = _read_images(config, samples.metadata, rule)
    counts, annotations, row_kind = aggregation.summarize_table_wells(metadata, samples.features, keep_border, images)
    omitted = [*classes, count_column] if row_kind == aggregation.RowKind.WELLS or classes else []
    if inputs.get("filter"):
        metadata, filtered_counts = filter_table_cells(metadata, counts, row_kind, inputs, keep_border)
        counts = counts.assign(**filtered_counts)  # keeps the number of fields
    features, fractions = _read_medians([path], metadata, keep_border, omitted), pd.DataFrame()
    if classes:
        counts, fractions = aggregation.summarize_class_counts(metadata, samples.features)
        features, row_kind = (
            fractions.join(features.drop(columns=list(fractions), errors="ignore")),
            aggregation.RowKind.WELLS,
        )
    source_plates = {}
    if rule.replicate:
        source_plates = dict(zip(metadata["plate"], samples.metadata.get("plate", [""] * len(metadata)), strict=True))
    features, annotations = (table.reindex(counts.index).reset_index(drop=True) for table in (features, annotations))
    return WellData(
        counts,
        features,
        annotations,
        row_kind,
        key_rule=rule,
        source_plates=source_plates,
        class_fractions=list(fractions),
    )


def _read_images(config: Config, metadata: pd.DataFrame, rule: WellKeyRule) -> pd.DataFrame | None:
    """Return CellProfiler's images under the column names of the cells' `metadata`, if they are listed with wells."""
    if not config.table or "ImageNumber" not in metadata or "well" not in metadata:
        return None
    images = select_analyzed_images(read_image_table(config.table.path, config.table.image_table), metadata)
    aliases = {"plate": PLATE_NAMES, **FIELD_KEY_NAMES}
    sources = {name: find_column(images, *aliases.get(name, [name])) for name in metadata}
    columns = {name: images[source] for name, source in sources.items() if source}
    well_columns = find_well_columns(images)
    if not well_columns or (rule.replicate and rule.replicate not in columns):
        return None
    if metadata["well"].str.isdecimal().all():  # numbered wells are kept as they are
        return rule.apply(pd.DataFrame(columns))
    wells = parse_well_names(images[well_columns].replace("NA", ""), config.table.image_table or config.table.path)
    return rule.apply(pd.DataFrame(columns | {"well": wells}))


def _read_medians(
    paths: list[Path], metadata: pd.DataFrame, keep_border: bool, omitted: Container = ()
) -> pd.DataFrame:
    """`metadata` has the rows of all `paths`, in order."""
    names = [name for name in read_feature_names(paths[0]) if name not in omitted]
    width, medians = _CHUNK_SIZE // (len(metadata) + 1) + 1, []
    for start in range(0, len(names) or 1, width):
        chunk = pd.concat(read_samples(path, names[start : start + width]).features for path in paths)
        medians.append(aggregation.compute_well_medians(metadata, chunk.set_axis(metadata.index), keep_border))
    return pd.concat(medians, axis=1)
