"""The saved model's file. Users keep these files, so the schema's stored names never change within a format."""

from pathlib import Path
from zipfile import BadZipFile

import pandas as pd

from medml.errors import MedmlError
from medml.io.archives import Schema, derive_schema, read_archive, write_archive
from medml.learn.calibration import Calibration
from medml.learn.dataset import FittedGrid
from medml.learn.fold_models import FoldModels
from medml.learn.nested import NestedCVResult, TuningResult
from medml.learn.novelty import MarkerDetector, NoveltyDetector
from medml.learn.predictors import (
    EnsemblePredictor,
    ForestPredictor,
    KernelPredictor,
    LinearPredictor,
    NeighborsPredictor,
)
from medml.learn.saved_model import FittedPipeline, SavedModel
from medml.learn.thresholds import Threshold
from medml.numerics.encoding import ImputingScaler, OneHotEncoder
from medml.numerics.read_counts import CountNormalizer

MODEL_FORMAT = 2  # It adds optional fields and kinds to format 1, so one schema reads both.


def _parse_fields(spec: str) -> dict[str, str]:
    """Parse space-separated fields in stored order: `stored_name=attribute`, or one name if the two are equal."""
    return {field.split("=")[0]: field.split("=")[-1] for field in spec.split()}


_MODEL_FIELDS = "scorer=pipeline familiar=novelty_detector settings about=metadata marker_detector bounds"
_NOVELTY_FIELDS = "factor=inverse_std centres=centers axes=components remainder=noise_variance limit=threshold"
MODEL_SCHEMA: Schema = {
    "FrozenModel": (SavedModel, _parse_fields(_MODEL_FIELDS)),
    "Familiar": (NoveltyDetector, _parse_fields(_NOVELTY_FIELDS)),
    "Scorer": (FittedPipeline, _parse_fields("coding=encoder fits calibration classes normalizer count_features")),
    "Coding": (OneHotEncoder, _parse_fields("numeric=numeric_features levels")),
    "Scaling": (ImputingScaler, _parse_fields("fill=fill_values centre=center factor=scale_factor")),
    "Fits": (FittedGrid, _parse_fields("columns scaling=scaler paths learnt=is_class_in_training")),
    "Linear": (LinearPredictor, _parse_fields("coef intercept degree pairs=is_pairwise")),
    "KernelSum": (KernelPredictor, _parse_fields("kernel gamma degree points coef intercept pairs=is_pairwise")),
    "Neighbours": (NeighborsPredictor, _parse_fields("metric k points targets weights classifies=is_classification")),
    "Calibration": (Calibration, _parse_fields("slope offsets threshold")),
    "MarkerDetector": (MarkerDetector, _parse_fields("columns centers inverse_std threshold")),
    "CountNormalizer": (CountNormalizer, _parse_fields("columns reference max_library_size")),
    "Threshold": (Threshold, _parse_fields("positive_index probability")),
    "Forest": (ForestPredictor, _parse_fields("roots children features thresholds values depth is_classification")),
    "Ensemble": (EnsemblePredictor, _parse_fields("members is_classification")),
}
# For the intermediate files of cv, train and predict.
INTERMEDIATE_SCHEMA: Schema = {**MODEL_SCHEMA, **derive_schema(FoldModels, NestedCVResult, TuningResult)}


def write_model(model: SavedModel, path: Path) -> None:
    """A model that was read from an older format is written in that format."""
    write_archive({"format": model.metadata.get("format", MODEL_FORMAT), "model": model}, path, MODEL_SCHEMA)


def read_model(path: str | Path) -> SavedModel:
    """Read a saved model, without executing code from the file or importing scikit-learn.

    Parameters
    ----------
    path : str or Path
        A run's ``train/model.npz``.

    Returns
    -------
    model : medml.learn.SavedModel

    Raises
    ------
    MedmlError
        If the file is corrupt, is not a model, or has a newer format.
    """
    try:
        if (version := read_archive(path, None)["format"]) > MODEL_FORMAT:
            raise MedmlError(
                f"{path} has model format {version}, but the newest here is {MODEL_FORMAT}. Upgrade medml."
            )
        model = read_archive(path, MODEL_SCHEMA)["model"]
        model.predict(pd.DataFrame(float("nan"), [0], model.features))  # Raises if array shapes are inconsistent.
    except MedmlError:
        raise
    except (OSError, EOFError, BadZipFile, LookupError, TypeError, ValueError, AttributeError) as error:
        raise MedmlError(f"{path} is damaged, or is not a model that medml wrote. Use train/model.npz.") from error
    return model
