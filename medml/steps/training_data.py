"""Shared by cv, train and predict: the experiment that a config defines, and the settings of a model's features."""

from typing import Any

import pandas as pd

from medml.config import Config
from medml.io.results import read_result
from medml.io.samples import read_samples
from medml.io.tables.columns import find_column
from medml.io.tables.number_parsing import parse_numeric_column
from medml.learn.experiment import Experiment, build_experiment
from medml.numerics.encoding import Scale
from medml.schema.features import Samples
from medml.schema.objects import NO_NUCLEUS_REASON
from medml.steps.files import Paths, read_json


def configure_experiment(
    samples: Samples, config: Config, perturbation: str | None = None, inputs: Paths | None = None
) -> Experiment:
    """Call `build_experiment` with the config's settings, whose column names may differ in case and punctuation.

    For the rows of a table, `inputs` has `table` and `table_facts`, the outputs of the step `preprocess`.
    """
    inputs = inputs or {}
    counts = read_raw_counts(inputs, samples.metadata["id"])
    if counts is not None:  # `features` drops the genes that are hardly expressed, but the config may name them.
        absent = counts.columns.intersection(config.train.features or []).difference(samples.features.columns)
        samples = Samples(samples.metadata, samples.features.join(counts[absent]))
    train, cv, features, metadata = config.train, config.cv, samples.features, samples.metadata
    columns, requested, outcome = [*metadata, *features], train.features or [], None
    listed = table.features if (table := config.table) else []  # Features of images are all measurements.
    if train.task == "regression":
        outcome = parse_numeric_column(metadata, "label", "train.task is regression, but in the labels").to_numpy()
    default_scale: Scale = "zscore" if train.unit == "sample" else "none"  # Profiles are already normalized.
    return build_experiment(
        features,
        metadata,
        outcome=outcome,
        feature_names=[name if name in features else find_column(features, name) or name for name in requested],
        trusted_features=[find_column(features, name) or name for name in listed] if table else list(features),
        counts=counts,
        batch=read_json(path)["batch"] if (path := inputs.get("table_facts")) else None,
        scale=default_scale if train.scale == "auto" else train.scale,
        select=train.select,
        balanced=train.weights == "balanced",
        positive_class=train.positive_class,
        threshold=train.threshold,
        group=resolve_group(cv.group, columns),
        perturbation=perturbation,
        folds=cv.folds,
        split=cv.split and (find_column(columns, cv.split) or cv.split),
        repeats=cv.repeats,
        permutations=cv.permutations,
        boundary=[find_column(features, name) or name for name in cv.boundary or []],
        seed=config.seed,
    )


def read_raw_counts(inputs: Paths, ids: pd.Series) -> pd.DataFrame | None:
    """Return the read counts of these samples, before any normalization; None unless the study has counts."""
    if not (path := inputs.get("table_facts")) or not (summary := read_json(path))["counts"]:
        return None
    samples = read_samples(inputs["table"])
    counts = samples.features.drop(columns=summary["covariates"])
    return counts.iloc[pd.Index(samples.metadata["id"]).get_indexer_for(ids)].reset_index(drop=True)


def select_features(features: pd.DataFrame, names: list[str] | None) -> pd.DataFrame:
    """Return the columns among `names`, or all."""
    return (
        features.loc[:, features.columns.isin([find_column(features, name) for name in names])] if names else features
    )


def resolve_group(group: str, columns: list[str]) -> str:
    return group if group in ("auto", "none") else find_column(columns, group) or group


def count_lost_labels(inputs: Paths, config: Config, is_classification: bool) -> dict[str, int]:
    """Count, per class, the labelled points in readable fields near which no nucleus was segmented."""
    if not (path := inputs.get("attached")):
        return {}
    rows = read_result(path, ["label", "reason"])
    labels = rows["label"][(rows["reason"] == NO_NUCLEUS_REASON) & ~rows["label"].isin(config.train.exclude)]
    return (labels if is_classification else labels.map(lambda _: "all")).value_counts().sort_index().to_dict()


def get_feature_settings(config: Config) -> dict[str, Any]:
    """Return the settings that must be equal for features of the same name to be comparable."""
    settings: dict[str, Any] = {"train.unit": config.train.unit}
    settings["preprocess.log"] = "none" if config.images else config.preprocess.log
    if config.images:
        for key in ("illumination", "background", "projection"):
            settings[f"preprocess.{key}"] = getattr(config.preprocess, key)
        if isinstance(config.segment.diameter, float):  # Another diameter implies another magnification.
            settings["segment.diameter"] = config.segment.diameter
    if config.train.unit != "sample":
        settings["screen.normalize"] = config.screen.normalize
    return settings
