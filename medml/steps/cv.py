"""cv: aggregate the models' results, and score the selection among them."""

from typing import Any

import numpy as np
import pandas as pd

from medml.config import Config
from medml.errors import format_truncated_list, warn
from medml.io.archives import read_archive, write_archive
from medml.io.experiments import read_experiment
from medml.io.feature_tables.annotations import add_symbols, read_feature_annotations
from medml.io.models import INTERMEDIATE_SCHEMA
from medml.io.results import write_table
from medml.learn.comparison import Comparison
from medml.learn.decision_boundary import compute_single_feature_errors
from medml.learn.evaluation import concatenate_by_model
from medml.learn.nested import MAX_TUNING_SAMPLES
from medml.steps.files import Paths, write_json
from medml.steps.training_data import count_lost_labels

# For the tables to which no model may contribute a row.
_EMPTY_TABLE_HEADERS = {
    "paths": "model,lambda,feature,class,coefficient",
    "boundaries": "model,x,y,predicted,margin,gamma",
    "boundary_points": "model,id,x,y,label,support,gamma",
    "selected_features": "model,feature,stability,final",
}


def compare_models(inputs: Paths, outputs: Paths, config: Config) -> None:
    experiment = read_experiment(inputs["experiment"])
    for message in experiment.warnings:
        warn(message)
    shards = {path.stem: read_archive(path, INTERMEDIATE_SCHEMA) for path in inputs["shards"]}
    results = {name: shard["results"] for name, shard in shards.items()}
    compared_models = [name for name, shard in shards.items() if shard["summary"]["compare_only"]]
    lost_counts = count_lost_labels(inputs, config, is_classification=bool(experiment.dataset.classes))
    comparison = Comparison(experiment, results, compared_models, lost_counts)
    _write_scores(outputs, comparison)
    _write_diagnostics(outputs, comparison, shards, read_feature_annotations(inputs.get("annotations")))
    _write_choices(outputs, comparison, shards)
    write_json(_build_summary(config, comparison, shards), outputs["facts"])


def _write_scores(outputs: Paths, comparison: Comparison) -> None:
    ids = comparison.experiment.metadata.filter(["id", "image"])
    predictions = comparison.get_predictions(ids)
    write_table(predictions[list(dict.fromkeys([*ids, *predictions]))], outputs["predictions"])
    for name, table in (comparison.evaluation.tables | {"summary": comparison.summary}).items():
        if name in outputs:
            write_table(table, outputs[name])
    if comparison.experiment.permutations:
        errors = pd.DataFrame(comparison.errors)[comparison.repeats :]
        write_table(errors.melt(var_name="model", value_name="error"), outputs["permutations"])


def _write_diagnostics(
    outputs: Paths, comparison: Comparison, shards: dict[str, Any], annotations: pd.DataFrame
) -> None:
    experiment = comparison.experiment
    for name in _EMPTY_TABLE_HEADERS.keys() & outputs.keys():
        outputs[name].write_text(_EMPTY_TABLE_HEADERS[name] + "\n")
    for name in next(iter(shards.values()))["tables"]:
        table = concatenate_by_model({model: pd.DataFrame(shard["tables"][name]) for model, shard in shards.items()})
        if "row" in table:
            table.insert(1, "id", experiment.metadata["id"].to_numpy()[table.pop("row")])
        if name == "boundaries":
            table = table.astype({"x": np.float32, "y": np.float32})  # Halves the number of digits.
        if len(table):
            write_table(add_symbols(table, annotations), outputs[name])
    selected = {model: columns for model in shards if (columns := shards[model]["selected_columns"]) is not None}
    if tables := {model: comparison.compute_selection_stability(model, selected[model]) for model in selected}:
        write_table(add_symbols(concatenate_by_model(tables), annotations), outputs["selected_features"])
    errors = compute_single_feature_errors(experiment.dataset, experiment.splits[0].final)
    table = pd.DataFrame({"feature": experiment.encoder.columns, "error": errors})
    if experiment.dataset.count_columns is not None:  # without the genes that no model uses
        table = table[experiment.dataset.normalize_counts().matrix.any(axis=0)]
    write_table(add_symbols(table.sort_values("error", kind="stable"), annotations), outputs["single_features"])


def _write_choices(outputs: Paths, comparison: Comparison, shards: dict[str, Any]) -> None:
    """Write each outer fold's selected model, then the final one: as a table, and as an archive for train."""
    folds, choices, rows = [*comparison.experiment.splits[0].names, "final"], [], []
    for fold, name, tuning in zip(folds, comparison.choices, comparison.results["best"][0].tunings, strict=True):
        summary = shards[name]["summary"]
        params = summary["options"] | summary["grid"][tuning.index]
        choice = {"name": name, "setting": params, "calibration": tuning.calibration}
        choices.append(choice | {key: summary[key] for key in ("model", "stores_samples")})
        rows.append({"fold": fold, "model": name, **params})
    write_archive(choices, outputs["choice_archive"], INTERMEDIATE_SCHEMA)
    write_table(pd.DataFrame(rows), outputs["choices"])


def _build_summary(config: Config, comparison: Comparison, shards: dict[str, Any]) -> dict[str, Any]:
    experiment, dataset, cv = comparison.experiment, comparison.dataset, config.cv
    splits, scheme = experiment.splits[0], "folds" if isinstance(cv.folds, int) else str(cv.folds)
    if cv.split:
        scheme = "holdout" if splits.is_holdout else "given"
    learning_curve = shards[comparison.choices[-1]]["tables"]["learning_curve"]
    return {
        "task": config.train.task,
        "samples": len(dataset),
        "tested": len(comparison.test_rows),
        "features": len(experiment.encoder.features),
        "classes": {name: int((dataset.y == index).sum()) for index, name in enumerate(dataset.classes)},
        "group": experiment.grouping.name,
        "groups": experiment.grouping.group_count,
        "scheme": scheme,
        "split": cv.split,
        "folds": len(splits.names),
        "inner_folds": len(set(splits.get_inner_folds(0).tolist()) - {-1}),
        "repeats": comparison.repeats,
        "permutations": experiment.permutations,
        "scale": dataset.scale,
        "select": dataset.select,
        "weights": config.train.weights,
        "error": "mean squared error" if not dataset.classes else "weighted error" if dataset.balanced else "error",
        "chosen": comparison.choices[-1],
        "threshold": config.train.threshold,
        **comparison.evaluation.describe_scores(dataset.balanced),
        "best": comparison.summary.set_index("model").loc["best"].to_dict(),  # with the permutation p value
        "baseline": comparison.score_baseline(),
        "more_labels_help": learning_curve["gain"][-1] > learning_curve["gain_se"][-1],
        "models": {name: shard["summary"] for name, shard in shards.items()},
        "caps": _describe_caps(len(dataset), {name: shard["summary"]["max_samples"] for name, shard in shards.items()}),
        "notes": experiment.warnings,
    }


def _describe_caps(count: int, limits: dict[str, int | None]) -> list[str]:
    """Return a sentence for each subsampling limit that applied to `count` samples."""
    caps = []
    if count > MAX_TUNING_SAMPLES:
        caps.append(f"Settings and models were chosen on {MAX_TUNING_SAMPLES:,} of the {count:,} labelled samples.")
    for limit in sorted({limit for limit in limits.values() if limit and limit < count}):
        models = format_truncated_list(name for name in limits if limits[name] == limit)
        caps.append(f"At most {limit:,} samples trained {models}.")
    return caps
