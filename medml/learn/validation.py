"""External validation: the evaluation of a saved model on labelled samples."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from medml.errors import format_truncated_list, warn
from medml.learn.evaluation import Evaluation, ModelOutput
from medml.learn.saved_model import FittedPipeline
from medml.learn.thresholds import find_positive_class


def evaluate_predictions(
    pipeline: FittedPipeline,
    predictions: pd.DataFrame,
    labels: pd.Series,
    groups: np.ndarray,
    positive_class: str | None,
    lost_counts: Mapping[str, int],
    seed: int,
) -> Evaluation:
    """Score the `predictions` of `pipeline`. A label that is none of its classes is an error, and is warned of."""
    if not pipeline.classes:
        output = ModelOutput(predictions["predicted"].to_numpy()[None], np.zeros((len(labels), 0)))
        return Evaluation(labels.to_numpy(), [], groups, {"best": output}, None, seed, lost_counts)
    spellings = {name.casefold(): name for name in pipeline.classes} | {name: name for name in pipeline.classes}
    labels = labels.map(lambda name: spellings.get(name) or spellings.get(name.casefold(), name))
    classes = pd.Index([*pipeline.classes, *sorted(set(labels) - set(pipeline.classes))])
    if len(unknown := classes[len(pipeline.classes) :]):
        warn(
            f"The model has no class {format_truncated_list(map(repr, unknown))}, so {labels.isin(unknown).sum():,} "
            f"labelled samples count as errors. Its classes are {format_truncated_list(pipeline.classes)}. Rename the "
            "labels, or list them under train.exclude."
        )
    positive_index = find_positive_class(pipeline.classes, positive_class)
    threshold = np.nan if positive_index is None else pipeline.calibration.get_threshold(positive_index)
    probabilities = predictions.reindex(columns="p_" + classes, fill_value=0.0).to_numpy()
    output = ModelOutput(classes.get_indexer(pd.Index(predictions["predicted"]))[None], probabilities, threshold)
    y = classes.get_indexer(pd.Index(labels))
    return Evaluation(y, classes.tolist(), groups, {"best": output}, positive_index, seed, lost_counts)
