"""The association of the label with the batch."""

import numpy as np
import pandas as pd

from medml.numerics.anova import GroupEffect, measure_group_effect

MAX_LABEL_P = 0.01
MIN_BATCH_FRACTION = 0.1  # of the labels' variance


def measure_confounding(labels: pd.Series, batches: pd.Series) -> GroupEffect:
    """Return the fraction of the variance of `labels`, classes or floats, that `batches` explain, and its p value."""
    targets = (labels.to_frame() if labels.dtype.kind == "f" else pd.get_dummies(labels)).to_numpy(float)
    return measure_group_effect(targets / np.maximum(targets.std(axis=0), 1e-300), pd.factorize(batches)[0])


def is_confounded(effect: GroupEffect) -> bool:
    return effect.p <= MAX_LABEL_P and effect.fraction >= MIN_BATCH_FRACTION
