"""train: fit the model that cv selected to all labelled samples, and save it."""

from dataclasses import replace

import pandas as pd

import medml
from medml.config import Config
from medml.errors import warn
from medml.io.archives import read_archive, write_archive
from medml.io.experiments import read_experiment
from medml.io.feature_tables.annotations import add_symbols, read_feature_annotations
from medml.io.models import INTERMEDIATE_SCHEMA, MODEL_FORMAT, write_model
from medml.io.results import read_result, write_table
from medml.learn.fold_models import fit_final_models
from medml.learn.odds_ratios import estimate_odds_ratios
from medml.steps.files import Paths, write_json
from medml.steps.training_data import get_feature_settings


def train_model(inputs: Paths, outputs: Paths, config: Config) -> None:
    experiment = read_experiment(inputs["experiment"])
    choices = read_archive(inputs["choice_archive"], INTERMEDIATE_SCHEMA)
    model, fold_models = fit_final_models(experiment, choices)
    metadata = {
        "version": medml.__version__,
        "format": MODEL_FORMAT,
        "task": config.train.task,
        **{key: choices[-1][key] for key in ("name", "model", "setting", "stores_samples")},
        "classes": model.pipeline.classes,
        "samples": int((experiment.splits[0].final >= 0).sum()),
        "features": len(model.pipeline.encoder.features),
        "used_features": len(model.pipeline.fits.active_columns),
        "weights": config.train.weights,
    }
    if (positive_index := experiment.dataset.positive_index) is not None:
        metadata["positive_class"] = model.pipeline.classes[positive_index]
        metadata["threshold"] = model.pipeline.calibration.get_threshold(positive_index)
        metadata["threshold_target"] = config.train.threshold
    if normalizer := model.pipeline.normalizer:
        metadata["max_library_size"] = normalizer.max_library_size
        if normalizer.max_library_size:
            warn(
                "The sequencing depth goes with the label. So that models cannot learn it, they subsample each "
                f"library. The saved model keeps {normalizer.max_library_size:,.0f} reads."
            )
    if path := inputs.get("fields"):
        diameters = read_result(path).query("objects > 0").groupby("plate")["diameter"].median().dropna()
        metadata["diameters"] = [diameters.min(), diameters.max()] if len(diameters) else None
    if metadata["stores_samples"]:
        warn(
            f"train/model.npz holds feature values and labels of training samples, because the model {metadata['name']}"
            " predicts from them. Share it only with people who may see the data, or use the default train.models."
        )
    model = replace(model, settings=get_feature_settings(config), metadata=metadata)
    write_model(model, outputs["model"])
    write_json(metadata | {"settings": model.settings}, outputs["facts"])
    if (coefficients := model.pipeline.get_coefficients(positive_index)) is None:
        coefficients = pd.DataFrame(columns=["feature", "class", "coefficient", "scaled"])
    annotations = read_feature_annotations(inputs.get("annotations"))
    write_table(add_symbols(coefficients, annotations), outputs["coefficients"])
    if "odds_ratios" in outputs:
        write_table(add_symbols(estimate_odds_ratios(experiment), annotations), outputs["odds_ratios"])
    write_archive(fold_models, outputs["fold_models"], INTERMEDIATE_SCHEMA)
