"""The step `profiles`: aggregate cells to wells, build the design, normalize the wells and average replicates."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from medml.config import Config
from medml.design.names import resolve_name_collision
from medml.design.table import build_design
from medml.errors import MedmlWarning
from medml.io.platemaps.exclusions import find_exclusion_reasons
from medml.io.platemaps.join import join_platemap
from medml.io.platemaps.read import read_platemap
from medml.io.results import write_table
from medml.io.samples import write_samples
from medml.schema.design import COUNT_COLUMNS, WELL_KEY, ControlRole, Design, DesignSettings, WellStatus
from medml.schema.features import Samples
from medml.screen.exclusions import describe_copies, find_copied_plates
from medml.screen.profiles import average_replicates, normalize_profiles
from medml.screen.wells import RowKind, count_cells
from medml.steps.files import Paths, write_json
from medml.steps.wells import WellData, read_image_wells, read_table_wells

_RESERVED_COLUMNS = {"id", "control", "status", *WELL_KEY, *COUNT_COLUMNS}
_SCREEN_KEYS = ("by", "reagent", "dose", "role", "within", "factors", "negative", "positive")


def build_profiles(inputs: Paths, outputs: Paths, config: Config) -> None:
    """Write the design table, and the raw and normalized profiles of wells and treatments."""
    wells = read_image_wells(inputs, config) if inputs.get("fields") else read_table_wells(inputs, config)
    design, features = _read_design(config, wells), wells.features
    features.columns = [resolve_name_collision(name, _RESERVED_COLUMNS, "median_") for name in features]
    profiles, baselines = normalize_profiles(features, design)
    treatment_annotations, treatment_profiles = average_replicates(profiles, design)

    table, reserved = design.table, {*_RESERVED_COLUMNS, *features}
    column_names = {name: resolve_name_collision(name, reserved) for name in design.annotations}
    well_ids = pd.Index(
        (table["plate"] + "/" + table["well"] + "/" + table["time"]).str.removeprefix("/").str.removesuffix("/")
    )
    well_annotations = table[WELL_KEY].join(design.annotations).set_axis(well_ids)
    for name, annotations, values in (
        ("raw", well_annotations, features),
        ("wells", well_annotations.iloc[profiles.index], profiles),
        ("treatments", treatment_annotations, treatment_profiles),
    ):
        metadata = annotations.rename(columns=column_names).reset_index(names="id")
        write_samples(Samples(metadata, values.reset_index(drop=True)), outputs[name])
    table.to_parquet(outputs["layout"])
    write_table(wells.excluded_fields, outputs["excluded_fields"])
    write_table(baselines, outputs["baselines"])
    settings = asdict(design.settings)
    summary = {
        "design": {key: settings[key] for key in (*_SCREEN_KEYS, "treatment")},
        "found": [key for key in _SCREEN_KEYS if getattr(config.screen, key) is None and settings[key]],
        "normalize": design.normalization,
        "is_automatic": settings["normalize"] == "auto",
        "rows": wells.row_kind,
        "keep_border": config.profiles.keep_border,
        "well_keys": asdict(wells.key_rule),
        "class_fractions": wells.class_fractions,
        "min_cells": settings["min_cells"],
        "plates": table["plate"].nunique(),
        "wells": len(table.drop_duplicates(["plate", "well"])),
        "times": table["time"].nunique(),
        "status": table["status"].value_counts().to_dict(),
        "treatments": len(treatment_profiles),
        "treatment_columns": [column_names.get(name, name) for name in settings["treatment"] or ("plate", "well")],
        "features": profiles.shape[1],
        "constant_features": [name for name in features if name not in profiles],
    }
    write_json(summary, outputs["facts"])


def find_negative_cells(cells: pd.DataFrame, sample_paths: Sequence[Path], config: Config) -> np.ndarray:
    """Flag the rows of the metadata `cells` that are in negative control wells, except excluded ones."""
    with warnings.catch_warnings(action="ignore", category=MedmlWarning):  # `build_profiles` repeats them
        if config.table:
            wells = read_table_wells({"samples": sample_paths}, config)
        else:
            counts = count_cells(cells[cells["well"] != ""], True).assign(fields=1)
            empty = pd.DataFrame(index=range(len(counts)))
            wells = WellData(counts, empty, empty, RowKind.CELLS)
        table = _read_design(config, wells).table
    negatives = table[(table["role"] == ControlRole.NEGATIVE) & (table["status"] != WellStatus.EXCLUDED)]
    keys = wells.key_rule.apply(cells).reindex(columns=WELL_KEY, fill_value="")
    return pd.MultiIndex.from_frame(keys).isin(pd.MultiIndex.from_frame(negatives[WELL_KEY]))


def _read_design(config: Config, wells: WellData) -> Design:
    """Call `build_design` with the configured plate map and exclusions, and without the copies of a plate."""
    table = wells.counts.reset_index()
    keys = table[WELL_KEY].assign(plate=table["plate"].replace(wells.source_plates))
    annotations = join_platemap(keys, read_platemap(config.platemap)) if config.platemap else keys
    annotations = annotations.join(wells.annotations.drop(columns=list(annotations), errors="ignore"))
    table["exclusion"] = wells.exclusions
    if config.screen.exclude:
        reasons = find_exclusion_reasons(table[WELL_KEY], config.screen.exclude, keys["plate"])
        table["exclusion"] = reasons.where(reasons != "", table["exclusion"])
    values = {key: getattr(config.screen, key) for key in (*_SCREEN_KEYS, "normalize", "dose_scale")}
    settings = DesignSettings(**values, treatment=config.profiles.treatment, min_cells=config.profiles.min_cells)
    design = build_design(table, annotations, settings)
    is_included = (table["exclusion"] == "").groupby(table["plate"]).transform("any")
    if copies := find_copied_plates(table[is_included], wells.features.join(table["count"])[is_included]):
        reasons = describe_copies(design, copies)
        table["exclusion"] = reasons.where(reasons != "", table["exclusion"])
        return build_design(table, annotations, settings)
    return design
