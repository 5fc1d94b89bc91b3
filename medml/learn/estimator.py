"""The base class of the models. It imports scikit-learn, so modules that prediction needs import this one lazily."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import ClassifierTags, RegressorTags, Tags, TargetTags, compute_sample_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from medml.errors import MedmlError
from medml.learn.predictors import Predictor, compute_kernel, score_path
from medml.learn.solvers.microaggregation import aggregate_samples
from medml.numerics.pairwise import compute_squared_distances

_CHOICES = {
    "metric": ("euclidean", "cosine", "pearson"),
    "kernel": ("rbf", "poly", "linear"),
    "penalty": ("l2", "l1", "none"),
    "basis": ("samples", "centers"),
}
_MAX_CENTER_COUNT = 300
_ROW_CHUNK_SIZE = 2048

type GridValues = dict[str, Sequence[Any]]


@dataclass(frozen=True)
class TrainingData:
    """The arrays of one fit."""

    X: np.ndarray
    Y: np.ndarray  # an indicator column per class that occurs, or the outcome as one column
    weights: np.ndarray  # mean 1
    is_classification: bool

    @property
    def is_wide(self) -> bool:
        return self.X.shape[1] > len(self.X)

    def center_arrays(self, rows: slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """Return A and B such that |B - A b|² is the weighted mean squared error of b at the optimal intercept."""
        root, A = np.sqrt(self.weights[rows] / len(self.X))[:, None], self.X[rows] - self.feature_means
        A *= root
        return A, root * (self.Y[rows] - self.target_means)

    def compute_covariances(self) -> tuple[np.ndarray, np.ndarray]:
        """Return AᵀA and BᵀA of `center_arrays`, without a copy of all rows."""
        gram, covariances = np.zeros((self.X.shape[1],) * 2), np.zeros((self.Y.shape[1], self.X.shape[1]))
        for A, B in map(self.center_arrays, self.row_chunks):
            gram += A.T @ A
            covariances += B.T @ A
        return gram, covariances

    @property
    def row_chunks(self) -> list[slice]:
        return [slice(start, start + _ROW_CHUNK_SIZE) for start in range(0, len(self.X), _ROW_CHUNK_SIZE)]

    @cached_property
    def target_means(self) -> np.ndarray:
        return self.average_rows(self.Y)

    @cached_property
    def target_variance(self) -> float:
        """The mean over the outputs."""
        return float(self.average_rows((self.Y - self.target_means) ** 2).mean())

    @cached_property
    def feature_means(self) -> np.ndarray:
        return self.average_rows(self.X)

    def average_rows(self, values: np.ndarray) -> np.ndarray:
        return self.weights @ values / len(values)

    def compute_gram(self, kernel: str, gamma: float, degree: int) -> np.ndarray:
        if kernel != "rbf":
            return compute_kernel(self.X, self.X, kernel, gamma, degree)
        exponents = self._squared_distances * -gamma
        return np.exp(exponents, out=exponents)

    @cached_property
    def aggregated_samples(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Centers of clusters within classes, and their squared distances from the samples and from each other."""
        centers = aggregate_samples(self.X, self.Y.argmax(axis=1), _MAX_CENTER_COUNT)
        return centers, compute_squared_distances(self.X, centers), compute_squared_distances(centers)

    @cached_property
    def _squared_distances(self) -> np.ndarray:
        """Cached for all values of gamma in a grid."""
        return compute_squared_distances(self.X)


class DataSummary(NamedTuple):
    """The statistics that a default grid may use. None relates features to labels, so none leaks."""

    sample_count: int
    feature_count: int
    feature_std: float  # root mean variance after scaling
    target_std: float

    @property
    def base_gamma(self) -> float:
        """The reciprocal of the total variance."""
        return 1 / (self.feature_count * self.feature_std**2)

    def make_l1_penalties(self, count: int) -> list[float]:
        """Start at the penalty at which a perfectly correlated feature enters the model."""
        start = self.target_std * self.feature_std
        return make_log_grid(start, start * (0.01 if self.feature_count > self.sample_count else 0.002), count)


@dataclass_transform(kw_only_default=True, eq_default=False)
@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(BaseEstimator):
    """A classifier or regressor that can fit a whole regularization path at once.

    A subclass declares its parameters as dataclass fields, sets `path_parameter`, and implements `make_default_grid`
    and `fit_path`. No model scales features or imputes missing values.
    """

    task: str = "classification"
    class_weight: str | dict | None = "balanced"

    path_parameter: ClassVar[str]  # the parameter that `fit_path` varies
    is_probabilistic: ClassVar[bool] = False  # whether scores are class log-probabilities, which excludes regression
    is_sparse: ClassVar[bool] = False  # whether fitting selects features
    is_calibrated: ClassVar[bool] = False  # whether the probabilities are to be reported as fitted
    stores_samples: ClassVar[bool] = False  # whether training samples can be read from a fitted model
    max_samples: ClassVar[int | None] = None  # cross-validation subsamples larger training sets

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(cls, kw_only=True, eq=False, repr=False)

    def __sklearn_tags__(self) -> Tags:
        if self.task == "regression":
            return Tags("regressor", TargetTags(required=True), regressor_tags=RegressorTags())
        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    def make_default_grid(self, summary: DataSummary) -> GridValues:
        """Return the values to search for each tuned parameter."""
        raise NotImplementedError

    def fit_path(self, data: TrainingData, values: list[Any]) -> Sequence[Predictor]:
        """Return a predictor for each value of `path_parameter`. `values` is ordered by increasing model complexity."""
        raise NotImplementedError

    def validate_choices(self) -> None:
        """Raise MedmlError if a string parameter has an unknown value."""
        tasks = ("classification",) if self.is_probabilistic else ("classification", "regression")
        for name, choices in {"task": tasks, **_CHOICES}.items():
            if (value := vars(self).get(name, choices[0])) not in choices:
                raise MedmlError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}.")

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like, shape (sample_count, feature_count)
            Finite feature values.
        y : array-like, shape (sample_count,)
            Class labels, or numbers if `task` is "regression".

        Returns
        -------
        self
            With `predictor_`, `n_features_in_` and, for classification, `classes_` set.
        """
        self.validate_choices()
        matrix, target = validate_data(self, X, y, dtype=np.float64)
        if is_classifier(self):
            check_classification_targets(target)
            self.classes_, codes = np.unique(target, return_inverse=True)
            weights = compute_sample_weight(self.class_weight, target)
            data = TrainingData(matrix, np.eye(len(self.classes_))[codes], weights / weights.mean(), True)
        else:
            data = TrainingData(matrix, target[:, None].astype(np.float64), np.ones(len(target)), False)
        (self.predictor_,) = self.fit_path(data, [getattr(self, self.path_parameter)])
        return self

    def _compute_scores(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return score_path([self.predictor_], validate_data(self, X, dtype=np.float64, reset=False))[0]

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the class with the highest score, or the predicted number, for each row of `X`."""
        scores = self._compute_scores(X)
        return self.classes_[scores.argmax(axis=1)] if is_classifier(self) else scores[:, 0]

    @available_if(is_classifier)
    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return scores of shape (sample_count, class_count); for two classes, the second score minus the first."""
        scores = self._compute_scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    @available_if(lambda self: self.is_probabilistic)
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return probabilities of shape (sample_count, class_count), in the order of `classes_`."""
        return softmax(self._compute_scores(X), axis=1)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy, or R² for regression."""
        return (ClassifierMixin if is_classifier(self) else RegressorMixin).score(self, X, y, sample_weight)


def make_log_grid(start: float, stop: float, count: int) -> list[float]:
    """Return log-spaced values, rounded to three digits so that result tables show the exact values."""
    return [float(f"{value:.3g}") for value in np.geomspace(start, stop, count)]
