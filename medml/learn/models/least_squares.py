"""Ordinary least squares on the features or their polynomials."""

from dataclasses import replace
from math import comb

from medml.errors import MedmlError
from medml.learn.estimator import DataSummary, Estimator, GridValues, TrainingData
from medml.learn.predictors import LinearPredictor, expand_polynomial
from medml.learn.solvers.ridge import fit_ridge_path
from medml.numerics.encoding import ImputingScaler

MAX_TERMS = 3000


class LeastSquares(Estimator):
    """Least squares for the outcome or for each class indicator; the minimum-norm solution if it is not unique.

    Parameters
    ----------
    degree : int
        The degree of the polynomial in the features, which may have up to 3,000 terms.
    task : {"classification", "regression"}
        Whether the target holds classes or numbers.
    class_weight : "balanced", dict or None
        Equal total weight per class, a weight per class label, or equal weight per sample. Regression ignores it.

    Examples
    --------
    >>> LeastSquares().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]).predict([[4.5]]).tolist()
    ['b']
    """

    degree: int = 1

    path_parameter = "degree"

    def make_default_grid(self, summary: DataSummary) -> GridValues:
        return {"degree": [1]}

    def fit_path(self, data: TrainingData, values: list[int]) -> list[LinearPredictor]:
        feature_count, degree = data.X.shape[1], max(values)
        if degree > 1 and comb(feature_count + degree, degree) > MAX_TERMS:
            raise MedmlError(
                f"least_squares: degree {degree} of {feature_count:,} features gives more than {MAX_TERMS:,} terms. "
                "Lower the degree, set train.select, or use kernel_least_squares with kernel: poly."
            )
        return [_fit_polynomial(data, degree) for degree in values]


def _fit_polynomial(data: TrainingData, degree: int) -> LinearPredictor:
    X = expand_polynomial(data.X, degree)
    if X.shape[1] >= len(X):  # The minimum-norm solution depends on the scale of the terms, so it is kept.
        return replace(fit_ridge_path(replace(data, X=X), [0.0])[0], degree=degree)
    # A term on a small scale would fall below the rank cutoff.
    factor = ImputingScaler.fit(X, impute=False).scale_factor
    (fit,) = fit_ridge_path(replace(data, X=X * factor), [0.0])
    return replace(fit, coef=fit.coef * factor[:, None], degree=degree)
