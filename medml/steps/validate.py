"""predict, for a saved model and labelled samples: their predictions, scored as cv scores its own."""

import pandas as pd

from medml.config import Config
from medml.design.groups import infer_groups
from medml.errors import MedmlError
from medml.io.models import read_model
from medml.io.results import write_table
from medml.io.samples import read_samples
from medml.io.tables.number_parsing import parse_numeric_column
from medml.learn.fold_models import FoldModels
from medml.learn.validation import evaluate_predictions
from medml.steps.files import Paths, write_json
from medml.steps.training_data import count_lost_labels, get_feature_settings, read_raw_counts, resolve_group


def validate_model(inputs: Paths, outputs: Paths, config: Config) -> None:
    assert config.predict.model
    model, samples = read_model(config.predict.model), read_samples(inputs["samples"])
    model.check_settings(get_feature_settings(config))
    metadata, classes = samples.metadata, model.pipeline.classes
    counts = read_raw_counts(inputs, metadata["id"])
    features = (
        samples.features
        if counts is None
        else counts.join(samples.features.drop(columns=counts.columns, errors="ignore"))
    )
    predictions, _ = FoldModels([], []).predict(model, features, metadata)
    labels = metadata["label"]
    if not classes:
        labels = parse_numeric_column(metadata, "label", "predict.model predicts a number, but in the labels")
    try:
        grouping = infer_groups(metadata, resolve_group(config.cv.group, list(metadata)))
    except MedmlError:
        if config.cv.group != "auto":
            raise
        grouping = infer_groups(metadata, "none")  # All samples are of one group, which the intervals then describe.
    positive_class = config.train.positive_class or model.metadata.get("positive_class")
    lost_counts = count_lost_labels(inputs, config, is_classification=bool(classes))
    evaluation = evaluate_predictions(
        model.pipeline, predictions, labels, grouping.codes, positive_class, lost_counts, config.seed
    )
    for name in outputs.keys() - {"predictions", "facts"}:
        write_table(evaluation.tables.get(name, pd.DataFrame(columns=["model"])), outputs[name])
    table = metadata.filter(["id", "image"]).assign(model="best")
    table["label"] = pd.Index(evaluation.classes).take(evaluation.y) if classes else labels
    write_table(table.join(predictions.drop(columns="out_of_fold")), outputs["predictions"])
    summary = {
        "tested": len(samples),
        "classes": {name: int((evaluation.y == index).sum()) for index, name in enumerate(evaluation.classes)},
        "group": grouping.name,
        "groups": grouping.group_count,
        "repeats": 1,
        "threshold": model.metadata.get("threshold_target"),
        **evaluation.describe_scores(model.metadata.get("weights", "balanced") == "balanced"),
    }
    write_json(summary, outputs["facts"])
