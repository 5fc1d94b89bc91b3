"""predict: score every sample, and test each plate for drift from the training distribution."""

from statistics import median
from typing import Any

from medml.config import Config
from medml.errors import format_truncated_list, warn
from medml.io.archives import read_archive
from medml.io.models import INTERMEDIATE_SCHEMA, read_model
from medml.io.predictions import write_predictions
from medml.io.samples import read_samples
from medml.learn.fold_models import FoldModels
from medml.learn.novelty import Drift, DriftVerdict
from medml.steps.files import Paths, write_json
from medml.steps.training_data import get_feature_settings
lazy from medml.io.segments import read_records


def predict_samples(inputs: Paths, outputs: Paths, config: Config) -> None:
    """Predict one plate of nuclei, file by file, or a whole table."""
    model = read_model(config.predict.model or inputs["model"])
    model.check_settings(get_feature_settings(config))
    records = [record for path in inputs.get("segments", []) for record in read_records(path)]
    if diameters := [record.diameter for record in records if record.objects and record.diameter]:
        model.check_diameter(median(diameters), f"plate {records[0].plate}" if records[0].plate else "these images")
    fold_models = read_archive(path, INTERMEDIATE_SCHEMA) if (path := inputs.get("fold_models")) else FoldModels([], [])
    drifts: dict[str, Drift] = {}
    for samples, output_path in zip(map(read_samples, inputs["samples"]), outputs["predictions"], strict=True):
        predictions, file_drifts = fold_models.predict(model, samples.features, samples.metadata)
        drifts |= {plate: drifts.get(plate, Drift()) + drift for plate, drift in file_drifts.items()}
        write_predictions(samples.metadata, predictions, output_path)
    summaries = [{"plate": plate} | drift.summarize_drift(model.pipeline.columns) for plate, drift in drifts.items()]
    write_json({"model": model.metadata | {"classes": model.pipeline.classes}, "plates": summaries}, outputs["drift"])
    for summary in summaries:
        _warn_of_drift(summary)


def _warn_of_drift(summary: dict[str, Any]) -> None:
    source = f"plate {summary['plate']}" if summary["plate"] else "the table"
    if summary["incomplete"]:
        warn(f"{summary['incomplete']:,} samples of {source} were predicted with training medians for missing values.")
    if summary["verdict"] is not DriftVerdict.OK:
        advice = "Do not trust" if summary["verdict"] is DriftVerdict.DRIFTED else "Take care with"
        shifted = f" Shifted features: {format_truncated_list(names)}." if (names := summary["largest_shifts"]) else ""
        warn(
            f"{advice} the predictions for {source}: {summary['unfamiliar']:,} of its {summary['samples']:,} samples "
            f"are outside the training distribution.{shifted} Label some of its samples, and train again."
        )
