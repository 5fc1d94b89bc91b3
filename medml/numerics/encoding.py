"""One-hot encoding, imputation and scaling of feature tables: fitted to some rows, and applied to any."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from medml.errors import MedmlError, format_truncated_list
from medml.numerics.chunks import split_rows
from medml.numerics.robust import MAD_TO_SD

Scale = Literal["zscore", "robust", "none"]


@dataclass(frozen=True)
class OneHotEncoder:
    """Outputs the numeric features, then an indicator per level of each categorical one. Matches columns by name."""

    numeric_features: list[str]
    levels: dict[str, list[str]]

    @classmethod
    def fit(cls, features: pd.DataFrame) -> OneHotEncoder:
        levels = {name: sorted(map(str, features[name].dropna().unique())) for name in _find_text_columns(features)}
        return cls([name for name in features.columns.tolist() if name not in levels], levels)

    @property
    def features(self) -> list[str]:
        """The names of the input columns."""
        return [*self.numeric_features, *self.levels]

    @property
    def columns(self) -> list[str]:
        """The names of the output columns."""
        indicators = [f"{name}={level}" for name, levels in self.levels.items() for level in levels]
        return [*self.numeric_features, *indicators]

    def transform(self, features: pd.DataFrame) -> np.ndarray:
        """Return a float64 matrix, non-finite at missing values. All indicators of an unknown level are 0."""
        available = set(features.columns.tolist())
        if missing := [name for name in self.features if name not in available]:
            raise MedmlError(f"The model requires features that these samples lack: {format_truncated_list(missing)}.")
        numeric_table = features[self.numeric_features]
        if names := _find_text_columns(numeric_table):
            raise MedmlError(f"Features that were numeric in training hold text here: {format_truncated_list(names)}.")
        blocks = [numeric_table.to_numpy(np.float64, na_value=np.nan)]
        for name, levels in self.levels.items():
            indicators = pd.Index(levels).get_indexer(features[name].astype(str))[:, None] == np.arange(len(levels))
            blocks.append(np.where(features[name].isna().to_numpy()[:, None], np.nan, indicators))
        return np.hstack(blocks) if self.levels else blocks[0]


@dataclass(frozen=True)
class ImputingScaler:
    """Replaces missing and infinite values by the column's median, then centers and scales each column."""

    fill_values: np.ndarray
    center: np.ndarray
    scale_factor: np.ndarray  # 0 for a constant column, which is then 0 for new samples too

    @classmethod
    def fit(cls, matrix: np.ndarray, scale: Scale = "zscore", ddof: int = 1, impute: bool = True) -> ImputingScaler:
        """Estimate each column's median, center and scale. Robust scaling uses the SD where the MAD is 0.

        `ddof` is 1 in R's `scale`, and 0 in glmnet and scikit-learn. `impute=False` skips the medians, which take
        half of the time; all values must then be finite, here and in `transform`.
        """
        medians = _compute_medians(matrix) if impute or scale == "robust" else np.full(matrix.shape[1], np.nan)
        if scale == "none":
            return cls(medians, np.zeros_like(medians), np.ones_like(medians))
        matrix = _impute_values(matrix, medians) if impute or scale == "robust" else matrix
        center = matrix.mean(axis=0)
        deviations = (chunk - center for chunk in split_rows(matrix))
        std = np.sqrt(sum(np.einsum("ij,ij->j", chunk, chunk) for chunk in deviations) / max(len(matrix) - ddof, 1))
        has_variance = std > 1e-12 * np.abs(center)
        if scale == "robust":
            robust_std = MAD_TO_SD * _compute_medians(np.abs(matrix - medians))
            center, std = medians, np.where(robust_std > 1e-9 * std, robust_std, std)
        return cls(medians, center, np.divide(1.0, std, out=np.zeros_like(std), where=has_variance))

    @classmethod
    def fit_observed(cls, matrix: np.ndarray, scale: Scale) -> ImputingScaler:
        """Estimate each column's center and scale from its finite values. `transform` then leaves NaN for the rest."""
        is_finite = np.isfinite(matrix)
        no_fill = np.full(matrix.shape[1], np.nan)
        if scale == "none" or is_finite.all():
            return replace(cls.fit(matrix, scale, impute=False), fill_values=no_fill)
        counts = is_finite.sum(axis=0)
        means = np.where(is_finite, matrix, 0).sum(axis=0) / counts.clip(1)
        scaler = cls.fit(_impute_values(matrix, means), impute=False)
        center, factor = means, scaler.scale_factor * np.sqrt((counts - 1).clip(0) / max(len(matrix) - 1, 1))
        if scale == "robust":
            center = _compute_medians(matrix)
            robust_std = MAD_TO_SD * _compute_medians(np.abs(matrix - center))
            factor = np.divide(1, robust_std, out=factor, where=robust_std * factor > 1e-9)
        return cls(no_fill, center, factor)

    def take_columns(self, indices: np.ndarray) -> ImputingScaler:
        return ImputingScaler(self.fill_values[indices], self.center[indices], self.scale_factor[indices])

    def transform(self, matrix: np.ndarray, overwrite: bool = False) -> np.ndarray:
        """With `overwrite`, the result replaces the values of `matrix` if that is float64 in row-major order."""
        scaled = np.array(matrix, np.float64, order="C", copy=None if overwrite else True)
        for chunk in split_rows(scaled):
            np.subtract(_impute_values(chunk, self.fill_values), self.center, out=chunk)
            chunk *= self.scale_factor
        return scaled


@dataclass(frozen=True)
class Encoder:
    """Converts a feature table to a finite, scaled matrix: one-hot encoding, median imputation, then scaling.

    Examples
    --------
    >>> features = pd.DataFrame({"age": [30, None, 50], "sex": ["f", "m", "f"]})
    >>> encoder = Encoder.fit(features, "none")
    >>> encoder.columns
    ['age', 'sex=f', 'sex=m']
    >>> encoder.transform(features)[1]
    array([40.,  0.,  1.])
    """

    one_hot_encoder: OneHotEncoder
    scaler: ImputingScaler

    @classmethod
    def fit(cls, features: pd.DataFrame, scale: Scale = "zscore") -> Encoder:
        """Estimate the levels, medians and scales of a table.

        Parameters
        ----------
        features : DataFrame, shape (sample_count, feature_count)
            Non-numeric columns are categorical. NaN and infinite values are missing.
        scale : {"zscore", "robust", "none"}
            Standardize by the mean and SD (divisor n - 1), by the median and MAD, or not at all.

        Returns
        -------
        encoder : Encoder
        """
        one_hot_encoder = OneHotEncoder.fit(features)
        return cls(one_hot_encoder, ImputingScaler.fit(one_hot_encoder.transform(features), scale))

    @property
    def columns(self) -> list[str]:
        """The names of the output columns: the numeric features, then `feature=level` for each level."""
        return self.one_hot_encoder.columns

    def transform(self, features: pd.DataFrame) -> np.ndarray:
        """Encode, impute and scale a table with the fitted parameters.

        Parameters
        ----------
        features : DataFrame
            Must contain the fitted columns, in any order. Other columns are ignored.

        Returns
        -------
        points : ndarray of float64, shape (sample_count, len(columns))
        """
        return self.scaler.transform(self.one_hot_encoder.transform(features))


def _find_text_columns(features: pd.DataFrame) -> list[str]:
    candidates = features.dtypes.loc[lambda dtypes: dtypes != np.float64]  # avoids a call per column of a wide table
    return [name for name, dtype in candidates.items() if not pd.api.types.is_numeric_dtype(dtype)]


def _impute_values(matrix: np.ndarray, fill_values: np.ndarray) -> np.ndarray:
    is_finite = np.isfinite(matrix)
    return matrix if is_finite.all() else np.where(is_finite, matrix, fill_values)


def _compute_medians(matrix: np.ndarray) -> np.ndarray:
    """Return the median of each column's finite values, or 0. One sort is many times faster than `np.nanmedian`."""
    ordered = np.array(matrix.T, order="C")
    is_finite = np.isfinite(ordered)
    counts, ordered[~is_finite] = is_finite.sum(axis=1), np.inf
    ordered.sort(axis=1)
    columns = np.arange(len(ordered))
    return np.where(counts > 0, (ordered[columns, (counts - 1) // 2] + ordered[columns, counts // 2]) / 2, 0.0)
