"""Conversion of a feature table to the matrix that a metric requires."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from medml.errors import MedmlError, format_truncated_list, warn
from medml.explore.proximity import BINARY_METRICS, find_degenerate_rows
from medml.numerics.encoding import ImputingScaler, OneHotEncoder, Scale

_BINARY_VALUES = {
    **dict.fromkeys(["1", "yes", "y", "true", "t", "present", "positive", "+"], 1.0),
    **dict.fromkeys(["0", "no", "n", "false", "f", "absent", "negative", "-"], 0.0),
}


@dataclass(frozen=True)
class PointEncoder:
    """One-hot encoding and scaling by the observed values. Missing values stay NaN."""

    one_hot_encoder: OneHotEncoder
    scaler: ImputingScaler

    @classmethod
    def fit(cls, features: pd.DataFrame, scale: Scale) -> PointEncoder:
        one_hot_encoder = OneHotEncoder.fit(features)
        return cls(one_hot_encoder, ImputingScaler.fit_observed(one_hot_encoder.transform(features), scale))

    def transform(self, features: pd.DataFrame) -> np.ndarray:
        return self.scaler.transform(self.one_hot_encoder.transform(features))


def select_top_variance(features: pd.DataFrame, count: int) -> pd.Index:
    """Return the `count` numeric features with the largest variance, in their original order."""
    variances = features.select_dtypes("number").replace([np.inf, -np.inf], np.nan).var()
    return variances.index[np.sort(np.argsort(-variances.fillna(0).to_numpy(), kind="stable")[:count])]


def choose_scale(features: pd.DataFrame, metric: str, scale: Scale | Literal["auto"], is_normalized: bool) -> Scale:
    """Resolve `distance.scale`. Binary metrics are never scaled; `auto` also exempts normalized profiles."""
    if metric in BINARY_METRICS:
        return "none"
    if scale != "auto":
        return scale
    is_binary = metric == "mutual_information" and not _binarize_features(features)[1]
    return "none" if is_binary or is_normalized else "zscore"


def prepare_points(features: pd.DataFrame, ids: list[str], metric: str, scale: Scale) -> np.ndarray:
    """Encode and scale the features, NaN where missing, and warn of the samples for which `metric` is undefined."""
    if len(ids) < 2 or features.empty:
        points = np.zeros((len(ids), 1))
    elif metric in BINARY_METRICS:
        points = encode_binary_points(features, metric)
    else:
        points = PointEncoder.fit(features, scale).transform(features)
    if len(ids) > 1 and (is_degenerate := find_degenerate_rows(points, metric)).any():
        warn(
            f"The {metric} distance is undefined for samples with constant values (distance.scale: {scale}): "
            f"{format_truncated_list(np.array(ids)[is_degenerate])}. It was set to 0 among them, and to 1 otherwise."
        )
    return points


def _binarize_features(features: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
    """Return the features as 0, 1 and NaN, and the names of the columns that contain any other value."""
    text = features.select_dtypes(exclude=["number", "bool"])
    parsed = text.map(lambda value: _BINARY_VALUES.get(str(value).lower(), -1.0), na_action="ignore").astype(float)
    values = features.assign(**parsed).to_numpy(np.float64, na_value=np.nan)
    is_valid = (values == 0) | (values == 1) | np.isnan(values)
    return values, features.columns[~is_valid.all(axis=0)].tolist()


def encode_binary_points(features: pd.DataFrame, metric: str) -> np.ndarray:
    """Return the 0/1 matrix for a binary metric. Missing values are NaN."""
    values, non_binary_columns = _binarize_features(features)
    if non_binary_columns:
        raise MedmlError(
            f"The metric {metric} requires 0/1 or yes/no columns, but these contain other values: "
            f"{format_truncated_list(non_binary_columns)}. List them under table.metadata, or change distance.metrics."
        )
    return values
