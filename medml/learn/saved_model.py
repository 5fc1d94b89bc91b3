"""The final model, which predicts from its own arrays without scikit-learn."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from medml.errors import MedmlError
from medml.learn.calibration import Calibration
from medml.learn.dataset import Dataset, FittedGrid
from medml.learn.grid import ParameterGrid
from medml.learn.nested import MAX_TUNING_SAMPLES
from medml.learn.novelty import Drift, MarkerDetector, NoveltyDetector, compute_bounds
from medml.learn.predictors import LinearPredictor
from medml.numerics.encoding import OneHotEncoder
from medml.numerics.read_counts import CountNormalizer

_CHUNK_SIZE = 1 << 20  # feature values
_MIN_FEATURES_FOR_MARKERS = 20
_MAX_DIAMETER_RATIO = 1.25
_MAX_ESTIMATED_DIAMETER_RATIO = 1.4  # Estimates vary with the phenotypes. Common objectives differ by 1.5 or more.


@dataclass(frozen=True)
class FittedPipeline:
    encoder: OneHotEncoder  # of only the features on which the predictor depends
    fits: FittedGrid  # with one predictor
    calibration: Calibration
    classes: list[str]  # empty for regression
    normalizer: CountNormalizer | None = None  # for a model of read counts
    count_features: list[str] | None = None  # the genes from which `normalizer` estimates the library size

    @classmethod
    def fit(
        cls, encoder: OneHotEncoder, dataset: Dataset, grid: ParameterGrid, calibration: Calibration, rows: np.ndarray
    ) -> FittedPipeline:
        """Fit a grid of one combination to `rows`."""
        fits = dataset.fit_grid(grid, rows, always_impute=True).drop_inactive_columns()
        sources = np.repeat(
            encoder.features, [1] * len(encoder.numeric_features) + list(map(len, encoder.levels.values()))
        )
        normalizer, count_features = fits.normalizer, None
        if normalizer:
            count_features = sources[normalizer.columns].tolist()
            normalizer = replace(normalizer, columns=np.arange(len(count_features)))
        selected = set(sources[fits.columns].tolist())
        levels = {name: levels for name, levels in encoder.levels.items() if name in selected}
        encoder = OneHotEncoder([name for name in encoder.numeric_features if name in selected], levels)
        indices = np.cumsum([name in selected for name in sources]) - 1
        fits = replace(fits, columns=indices[fits.columns], normalizer=None)
        return cls(encoder, fits, calibration, list(dataset.classes), normalizer, count_features)

    def encode_features(self, features: pd.DataFrame) -> np.ndarray:
        """Return the encoder's columns, with read counts normalized."""
        matrix = self.encoder.transform(features)
        if not (self.normalizer and self.count_features):
            return matrix
        if (count := features.columns.isin(self.count_features).sum()) < len(self.count_features) / 2:
            raise MedmlError(
                f"The model estimates each sample's library size from {len(self.count_features):,} genes, but these "
                f"samples have only {count:,} of them. Give the counts of all genes."
            )
        values = self.normalizer.transform(features.reindex(columns=self.count_features).to_numpy(float))
        indices = pd.Index(self.count_features).get_indexer_for(self.encoder.columns)
        return np.where(indices >= 0, values[:, indices], matrix)

    @property
    def columns(self) -> list[str]:
        return np.array(self.encoder.columns)[self.fits.columns].tolist()

    def predict(self, features: pd.DataFrame) -> pd.DataFrame:
        """Return `predicted` and `p_<class>`, with the index of `features`."""
        scores = [self.fits.compute_scores(self.encode_features(chunk))[0] for chunk in _split_rows(features)]
        return self.decode_scores(np.concatenate(scores)).set_axis(features.index)

    def decode_scores(self, scores: np.ndarray) -> pd.DataFrame:
        if not self.classes:
            return pd.DataFrame({"predicted": scores[:, 0]})
        # Rounded, because the last digits of a matrix product depend on the chunking of rows.
        table = pd.DataFrame(self.calibration.compute_probabilities(scores).round(9), columns=self.classes)
        predicted = pd.Series(self.classes, dtype=str, name="predicted").take(self.calibration.classify_samples(scores))
        return pd.concat([predicted.set_axis(table.index), table.add_prefix("p_")], axis=1)

    def get_coefficients(self, positive_index: int | None = None) -> pd.DataFrame | None:
        """Return a linear model's coefficients, for raw and for scaled features. None for other models.

        They include the calibration: the softmax of the classes' sums is the probabilities. With `positive_index`, the
        other class's coefficients are 0, so that the positive class's are log odds.
        """
        fit, scaler = self.fits.predictors[0], self.fits.scaler
        if not isinstance(fit, LinearPredictor) or fit.degree > 1 or (fit.is_pairwise and len(fit.intercept) > 1):
            return None
        scaled = np.vstack([fit.intercept, fit.coef]) * ([1, -1] if fit.is_pairwise else 1)
        if self.classes:
            scaled *= self.calibration.slope
            scaled[0] += self.calibration.offsets[self.fits.is_class_in_training]
        if positive_index is not None and scaled.shape[1] == 2:
            scaled = scaled - scaled[:, [1 - positive_index]]
        raw = scaled[1:] * scaler.scale_factor[:, None]
        outputs = np.array(self.classes or [""])[self.fits.is_class_in_training]
        index = pd.MultiIndex.from_product([["(intercept)", *self.columns], outputs], names=["feature", "class"])
        values = {"coefficient": np.vstack([scaled[0] - scaler.center @ raw, raw]).ravel(), "scaled": scaled.ravel()}
        return pd.DataFrame(values, index).reset_index()


@dataclass(frozen=True)
class SavedModel:
    """A trained model, as `medml.io.models.read_model` returns it.

    Attributes
    ----------
    features : list of str
        The columns that `predict` reads. For read counts, these include the genes that give the library size.
    settings : dict
        The config keys and values under which the training features were computed.
    metadata : dict
        The model's name, hyperparameters, classes and training set size.
    """

    pipeline: FittedPipeline
    novelty_detector: NoveltyDetector
    settings: dict[str, Any] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)
    marker_detector: MarkerDetector | None = None
    bounds: np.ndarray | None = None  # (2, columns), of the scaled features

    @classmethod
    def fit(
        cls,
        pipeline: FittedPipeline,
        encoder: OneHotEncoder,
        dataset: Dataset,
        folds: np.ndarray,
        grid: ParameterGrid | None = None,
    ) -> SavedModel:
        """Add novelty detection to a pipeline that was fitted to the rows of `dataset` where `folds` is not -1.

        With the pipeline's `grid`, each fold repeats its feature selection, which would otherwise bias the thresholds.
        """
        rows = dataset.subsample_rows(np.flatnonzero(folds >= 0), MAX_TUNING_SAMPLES)
        columns = pd.Index(encoder.columns).get_indexer_for(pipeline.encoder.columns)
        matrix = dataset.matrix[rows]
        if pipeline.normalizer:
            count_columns = pd.Index(encoder.columns).get_indexer_for(pipeline.count_features)
            matrix = replace(pipeline.normalizer, columns=count_columns).transform(matrix)
        X, folds = pipeline.fits.transform(matrix[:, columns]), folds[rows]
        fold_matrices = [X] * len(np.unique(folds))
        if grid and X.shape[1] < dataset.matrix.shape[1]:
            fits = (dataset.fit_grid(grid, rows[folds != fold]).drop_inactive_columns() for fold in np.unique(folds))
            fold_matrices = [fit.transform(dataset.matrix[rows]) for fit in fits]
        data = X, dataset.y[rows] if dataset.classes else np.zeros(len(rows)), folds, fold_matrices
        has_markers = dataset.classes and X.shape[1] >= _MIN_FEATURES_FOR_MARKERS
        marker_detector = MarkerDetector.fit(*data) if has_markers else None
        return cls(pipeline, NoveltyDetector.fit(*data), {}, {}, marker_detector, compute_bounds(X))

    @property
    def features(self) -> list[str]:
        return list(dict.fromkeys([*self.pipeline.encoder.features, *(self.pipeline.count_features or ())]))

    def predict(self, features: pd.DataFrame) -> tuple[pd.DataFrame, Drift]:
        """Predict samples, and flag those outside the training distribution.

        Parameters
        ----------
        features : DataFrame, shape (sample_count, column_count)
            Unscaled features or raw read counts, matched by name. Missing values are imputed by the training medians.

        Returns
        -------
        predictions : DataFrame
            ``predicted``, ``p_<class>`` and ``unfamiliar``, with the index of `features`. ``unfamiliar`` marks a
            sample that is far from every class, has a value far outside the training range, or lacks most values.
        drift : Drift
            Counts of novel and incomplete samples, and each feature's sum of residuals.
        """
        fits, scores, flags, drift = self.pipeline.fits, [], [], Drift()
        for chunk in _split_rows(features):
            matrix = self.pipeline.encode_features(chunk)
            X, missing_counts = fits.transform(matrix), (~np.isfinite(matrix)).sum(axis=1)
            distances, residual_sums = self.novelty_detector.score_samples(X)
            scores.append(fits.compute_scores(X, is_transformed=True)[0])
            is_novel = (distances > self.novelty_detector.threshold) | (missing_counts > matrix.shape[1] / 2)
            if self.marker_detector:
                is_novel |= self.marker_detector.score_samples(X) > self.marker_detector.threshold
            if self.bounds is not None:
                is_novel |= (X.clip(*self.bounds) != X).any(axis=1)
            flags.append(is_novel)
            drift += Drift(len(X), int(flags[-1].sum()), int(np.count_nonzero(missing_counts)), residual_sums)
        table = self.pipeline.decode_scores(np.concatenate(scores)).assign(unfamiliar=np.concatenate(flags))
        return table.set_axis(features.index), drift

    def check_settings(self, settings: dict[str, Any]) -> None:
        """Raise MedmlError if a key of `settings` had another value in training."""
        for key in sorted(self.settings.keys() & settings.keys()):
            old, new = self.settings[key], settings[key]
            is_diameter = isinstance(old, float) and isinstance(new, float)
            if max(old / new, new / old) > _MAX_DIAMETER_RATIO if is_diameter else old != new:
                raise MedmlError(
                    f"The model was trained with {key}: {str(old).lower()}, but this study has {str(new).lower()}, so "
                    "the features are not comparable. Set the same value, or train a new model."
                )

    def check_diameter(self, diameter: float, source: str) -> None:
        """Raise MedmlError if the nuclei of `source` have another scale than those of every training plate."""
        low, high = self.metadata.get("diameters") or (diameter, diameter)
        if not low / _MAX_ESTIMATED_DIAMETER_RATIO <= diameter <= high * _MAX_ESTIMATED_DIAMETER_RATIO:
            nearest = min(max(diameter, low), high)
            raise MedmlError(
                f"The model was trained on nuclei with a diameter of {nearest:.0f} pixels, but those of {source} have "
                f"{diameter:.0f}. At another magnification the features are not comparable, so train a new model. If "
                f"the pixel size is the same, set segment.diameter: {nearest:.0f}."
            )


def _split_rows(features: pd.DataFrame) -> list[pd.DataFrame]:
    row_count = max(256, _CHUNK_SIZE // features.shape[1])
    return [features.iloc[start : start + row_count] for start in range(0, max(len(features), 1), row_count)]
