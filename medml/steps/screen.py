"""The step `screen`: score the wells' readouts, assess the plates, call hits and fit dose curves."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from medml.config import Config
from medml.design.names import resolve_name_collision
from medml.io.predictions import read_predictions
from medml.io.results import write_table
from medml.io.samples import read_feature_names, read_samples
from medml.schema.design import WELL_KEY, Design, DesignSettings
from medml.schema.predictions import Predictions, concatenate_predictions
from medml.screen.analysis import analyze_screen
from medml.screen.hits import PROFILE
from medml.screen.scoring import NullSource
from medml.screen.wells import RowKind, aggregate_predictions, select_readouts
from medml.steps.cell_readouts import assign_wells, group_shards, join_readouts
from medml.steps.files import Paths, read_class_names, read_json, write_json


def call_hits(inputs: Paths, outputs: Paths, config: Config) -> None:
    """Write the result tables of `analyze_screen` under the plate map's column names.

    Each of `inputs["readouts"]` is a Parquet file of another step, with a row per `plate`, `well` and `time` (all
    text), and a column per readout.
    """
    profiles, table = read_json(inputs["facts"]), pd.read_parquet(inputs["layout"])
    derived = table[["count"]].join(read_samples(inputs["raw"], profiles["class_fractions"]).features)
    if paths := inputs.get("predictions"):
        is_per_cell = profiles["rows"] == RowKind.CELLS and config.train.unit == "sample"
        classes = read_class_names(inputs)
        shards = (_read_well_predictions(group, classes, inputs) for group in group_shards(paths))
        predictions = pd.concat(aggregate_predictions(shard, is_per_cell, profiles["keep_border"]) for shard in shards)
        predictions = predictions.drop(index="", level="well", errors="ignore")
        derived = derived.join(predictions.reindex(pd.MultiIndex.from_frame(table[WELL_KEY])).set_axis(table.index))
    for readout_table in map(pd.read_parquet, inputs.get("readouts", [])):
        derived = join_readouts(derived, table[WELL_KEY].merge(readout_table, "left", WELL_KEY))
    screen, features = config.screen, read_feature_names(inputs["raw"])
    readouts = select_readouts(screen.readouts, derived, features, screen.primary)
    names = features if PROFILE in readouts else readouts
    raw = read_samples(inputs["raw"], [name for name in names if name not in derived])
    normalize = "auto" if profiles["is_automatic"] else profiles["normalize"]
    settings = DesignSettings(**profiles["design"], normalize=normalize, min_cells=profiles["min_cells"])
    design = Design(table, raw.metadata.drop(columns=["id", *WELL_KEY]), settings)
    options = {key: getattr(screen, key) for key in ("fdr", "direction", "min_effect", "primary")}
    result = analyze_screen(derived.join(raw.features), readouts, design=design, **options)

    annotations = design.annotations.rename(columns=lambda name: resolve_name_collision(name, result.wells))
    write_table(table[WELL_KEY].join([annotations, result.wells.drop(columns=WELL_KEY)]), outputs["wells"])
    by = settings.by or ("treatment" if settings.dose else "well")
    column_names = {"treatment": by, "reagent": settings.reagent, "block": settings.within}
    column_names["stratum"] = " / ".join(settings.factors or ())
    design_columns = {
        name: _write_design_table(getattr(result, name), column_names, outputs[name])
        for name in ("plates", "hits", "reagents", "conditions", "curves", "curve_points", "noise")
    }
    hits = result.hits[result.hits["hit"]]
    summary = {
        "by": by,
        "design_columns": design_columns,
        "annotation_columns": list(annotations),
        "readouts": readouts,
        **options,
        "tested": result.hits["treatment"][result.hits["p"].notna()].nunique(),
        "hits": hits["treatment"].nunique(),
        "hits_per_readout": {name: int((hits["readout"] == name).sum()) for name in readouts},
        "sample_null_readouts": list(result.noise["readout"][result.noise["null"] == NullSource.SAMPLES].unique()),
        "curves": len(result.curves),
    }
    write_json(summary, outputs["facts"])


def _read_well_predictions(paths: dict[int, Path], classes: list[str], inputs: Paths) -> Predictions:
    shards = {index: read_predictions(path, classes) for index, path in paths.items()}
    return concatenate_predictions(
        replace(shard, metadata=assign_wells(shard.metadata, inputs, index)) for index, shard in shards.items()
    )


def _write_design_table(table: pd.DataFrame, names: dict[str, str | None], path: Path) -> dict[str, str]:
    """Write the columns in `names` under their new names, or not at all if that is None. Return the names written."""
    reserved = set(table) - set(names)
    table = table.drop(columns=[column for column, name in names.items() if not name], errors="ignore")
    renaming = {column: resolve_name_collision(name, reserved) for column, name in names.items() if name}
    write_table(table.rename(columns=renaming), path)
    return {column: name for column, name in renaming.items() if column in table}
