"""The `labels` step: collects the samples that a label file, a table column or the plate map labels."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from medml.config import Config
from medml.design.names import resolve_name_collision
from medml.errors import MedmlError, format_truncated_list, suggest_closest_name, warn
from medml.io.labels.read import read_labels
from medml.io.layouts import get_image_root
from medml.io.platemaps.exclusions import find_exclusion_reasons
from medml.io.platemaps.join import join_platemap
from medml.io.platemaps.read import read_platemap
from medml.io.results import write_table
from medml.io.samples import read_samples, write_samples
from medml.io.tables.categories import normalize_categories
from medml.io.tables.columns import require_column
from medml.schema.design import PLATE_WELL_KEY
from medml.schema.features import Samples, concatenate_samples
from medml.steps.files import Paths, write_json
lazy from medml.steps.label_lineages import add_lineages
lazy from medml.steps.label_matching import match_labels

MAX_LABELED_SAMPLES = 100_000  # a plate map can label millions of nuclei


def collect_labels(inputs: Paths, outputs: Paths, config: Config) -> None:
    labels_by_id = _match_label_file(inputs, outputs, config) if config.images and config.images.labels else None
    samples, summary = select_labeled_samples(inputs["samples"], config, labels_by_id)
    if labels_by_id is not None:
        samples = add_lineages(samples, inputs, config)
    write_samples(samples, outputs["samples"], allow_packing=True)
    write_json(summary, outputs["facts"])


def select_labeled_samples(
    paths: list[Path], config: Config, labels_by_id: pd.DataFrame | None
) -> tuple[Samples, dict[str, Any]]:
    """Return the labelled samples and a summary. `labels_by_id` has a label file's columns, indexed by nucleus."""
    platemap = _resolve_platemap(paths, read_platemap(config.platemap), config.train.unit) if config.platemap else None
    if labels_by_id is not None and config.images and config.images.labels:
        samples = _read_rows(paths, lambda metadata: metadata["id"].isin(labels_by_id.index))
        columns = labels_by_id.drop(columns=["image", "x", "y"]).loc[samples.metadata["id"]].reset_index(drop=True)
        samples, source = _add_metadata(samples, columns, "label_"), config.images.labels.name
    elif config.train.label and platemap is not None:
        samples = _label_from_platemap(paths, platemap, config)
        source = f"the plate map's column '{config.train.label}'"
    else:
        samples, source = _read_rows(paths, lambda metadata: metadata["label"] != ""), "the table's label column"
    samples = _drop_excluded_wells(samples, config)
    if platemap is not None:
        variables = _look_up_variables(samples.metadata, platemap)
        samples = _add_metadata(samples, variables.drop(columns=samples.metadata.columns, errors="ignore"), "platemap_")
    labels = samples.metadata["label"]
    for name in set(config.train.exclude) - set(labels):
        suggestion = suggest_closest_name(name, sorted(set(labels)))
        raise MedmlError(f"train.exclude: there is no class '{name}'. {suggestion}")
    is_excluded = labels.isin(config.train.exclude)
    if not len(samples := samples.take(~is_excluded)):
        raise MedmlError(f"No sample has a label from {source}, or train.exclude leaves none.")
    excluded_counts = labels[is_excluded].value_counts().to_dict()
    return samples, {"source": source, "labelled": len(samples), "excluded": excluded_counts}


def _read_rows(paths: list[Path], predicate: Callable[[pd.DataFrame], pd.Series]) -> Samples:
    """Read the samples whose metadata satisfies `predicate`. Features are read only from shards that have any."""
    masks = {path: predicate(read_samples(path, []).metadata) for path in paths}
    paths = [path for path, mask in masks.items() if mask.any()] or list(masks)[:1]
    return concatenate_samples(read_samples(path).take(masks[path]) for path in paths)


def _match_label_file(inputs: Paths, outputs: Paths, config: Config) -> pd.DataFrame:
    assert config.images and config.images.labels
    path = config.images.labels
    rows = read_labels(path)
    matches = match_labels(rows, inputs["segments"], get_image_root(config.images.path))
    write_table(pd.concat([rows[["image", "x", "y", "label"]], matches], axis=1), outputs["attached"])
    write_table(rows.assign(reason=matches["reason"])[matches["id"] == ""], outputs["unmatched"])
    return index_labels_by_id(rows, matches, path)


def index_labels_by_id(rows: pd.DataFrame, matches: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Return the first row of each nucleus. Warn about unmatched rows, and raise if all are."""
    if count := (matches["id"] == "").sum():
        groups = rows["image"][matches["id"] == ""].groupby(matches["reason"])
        causes = format_truncated_list(f"{reason} ({len(group):,}, as in {group.iloc[0]})" for reason, group in groups)
        if count == len(rows):
            raise MedmlError(f"No label of {path} found its nucleus: {causes}. `image` is relative to images.path.")
        warn(f"{count:,} of {len(rows):,} labels found no nucleus: {causes}. labels/unmatched.csv lists them.")
    is_first_match = (matches["id"] != "") & ~matches["id"].duplicated()
    return rows[is_first_match].set_axis(matches["id"][is_first_match])


def _label_from_platemap(paths: list[Path], platemap: pd.DataFrame, config: Config) -> Samples:
    assert config.platemap and config.train.label
    column = require_column(platemap, config.train.label, config.platemap.path)

    def get_labels(metadata: pd.DataFrame) -> pd.Series:
        return _look_up_variables(metadata, platemap)[column]

    def is_labeled(metadata: pd.DataFrame) -> pd.Series:
        return (get_labels(metadata) != "") & ~metadata.get("border", pd.Series(False, metadata.index))

    count = sum(is_labeled(read_samples(path, []).metadata).sum() for path in paths)
    if (fraction := min(1.0, MAX_LABELED_SAMPLES / max(count, 1))) < 1:
        warn(f"The plate map labels {count:,} samples. A seeded subsample of {fraction:.1%} is used for training.")

    def is_sampled(metadata: pd.DataFrame) -> pd.Series:
        hashes = pd.util.hash_pandas_object(metadata["id"], index=False, hash_key=f"{config.seed:016d}")
        return is_labeled(metadata) & (hashes / 2**64 <= fraction)

    samples = _read_rows(paths, is_sampled)
    labels = normalize_categories(get_labels(samples.metadata), f"the plate map's column '{column}'")
    return Samples(samples.metadata.assign(label=labels), samples.features)


def _resolve_platemap(paths: list[Path], platemap: pd.DataFrame, unit: str) -> pd.DataFrame:
    """Return a row per well of the whole study, because the plates that a map applies to depend on all plate names.

    Profiles of wells and treatments already have the variables, so the result then has no key columns.
    """
    wells = pd.concat(read_samples(path, []).metadata.filter(PLATE_WELL_KEY).drop_duplicates() for path in paths)
    if unit != "sample" or "well" not in wells:
        return platemap.drop(columns=PLATE_WELL_KEY)
    wells = wells.reindex(columns=PLATE_WELL_KEY, fill_value="").drop_duplicates(ignore_index=True)
    with warnings.catch_warnings(action="ignore"):  # the `profiles` step warns once about unmatched wells
        return join_platemap(wells, platemap)


def _look_up_variables(metadata: pd.DataFrame, platemap: pd.DataFrame) -> pd.DataFrame:
    """Return the variables of `platemap`, a result of `_resolve_platemap`, for each sample."""
    if "well" not in platemap:
        return metadata.reindex(columns=platemap.columns, fill_value="")
    variables = platemap.columns.drop(PLATE_WELL_KEY)
    wells = metadata.reindex(columns=PLATE_WELL_KEY, fill_value="")
    return wells.merge(platemap, "left", PLATE_WELL_KEY)[variables].set_axis(metadata.index)


def _drop_excluded_wells(samples: Samples, config: Config) -> Samples:
    if not config.screen.exclude or "well" not in samples.metadata:
        return samples
    with warnings.catch_warnings(action="ignore"):  # an excluded well need not have labels
        well_keys = samples.metadata.reindex(columns=PLATE_WELL_KEY, fill_value="")
        is_excluded = find_exclusion_reasons(well_keys, config.screen.exclude) != ""
    if is_excluded.any():
        warn(f"{is_excluded.sum():,} labelled samples lie in wells of screen.exclude, and were left out.")
    return samples.take(~is_excluded)


def _add_metadata(samples: Samples, columns: pd.DataFrame, prefix: str) -> Samples:
    """Append `columns` to the metadata, adding `prefix` to each name that collides with an existing column."""
    existing = {*samples.metadata.columns, *samples.features.columns}
    columns = columns.rename(columns=lambda name: resolve_name_collision(name, existing, prefix))
    return Samples(pd.concat([samples.metadata, columns], axis=1), samples.features)
