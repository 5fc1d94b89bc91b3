"""Multinomial logistic regression with an L2 penalty, an L1 penalty or none."""

import numpy as np

from medml.learn.estimator import DataSummary, Estimator, GridValues, TrainingData, make_log_grid
from medml.learn.predictors import LinearPredictor
from medml.learn.solvers.glm import fit_glm
from medml.learn.solvers.multinomial import fit_l2_path
lazy from medml.learn.solvers.proximal_newton import fit_l1_path


class Logistic(Estimator):
    """Multinomial logistic regression with an L2 or L1 penalty, or with none.

    A penalized fit has coefficients for every class, even of two, as in glmnet's multinomial family.

    Parameters
    ----------
    lam : float
        The penalty; glmnet's ``lambda``.
    penalty : {"l2", "l1", "none"}
        Adds lam · |b|² / 2 or lam · |b|₁ to the mean log loss. "none" is R's ``glm``: `class_weight` then changes
        only the intercepts.
    tol : float
        The convergence threshold of the gradient.
    task : "classification"
        The model has no regression form.
    class_weight : "balanced", dict or None
        Equal total weight per class, a weight per class label, or equal weight per sample.

    Examples
    --------
    >>> Logistic(penalty="l1").fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]).predict([[4.5]]).tolist()
    ['b']
    """

    lam: float = 0.01
    penalty: str = "l2"
    tol: float = 2e-5

    path_parameter = "lam"
    is_probabilistic = True

    @property
    def is_sparse(self) -> bool:  # type: ignore[override]
        return self.penalty == "l1"

    @property
    def is_calibrated(self) -> bool:  # type: ignore[override]
        return self.penalty == "none"

    @property
    def max_samples(self) -> int | None:  # type: ignore[override]
        return 10_000 if self.is_sparse else None

    def make_default_grid(self, summary: DataSummary) -> GridValues:
        if self.is_calibrated:
            return {"lam": [0.0]}
        scale = summary.feature_std**2 * max(1, summary.feature_count / summary.sample_count)
        return {"lam": summary.make_l1_penalties(12) if self.is_sparse else make_log_grid(3 * scale, 1e-4 * scale, 10)}

    def fit_path(self, data: TrainingData, values: list[float]) -> list[LinearPredictor]:
        if self.is_calibrated:
            return [_fit_unpenalized(data)] * len(values)
        path = (fit_l1_path if self.is_sparse else fit_l2_path)(data, values, self.tol)
        return [LinearPredictor(coef, intercept - data.feature_means @ coef) for coef, intercept in path]


def _fit_unpenalized(data: TrainingData) -> LinearPredictor:
    fit, coef = fit_glm(data.X, data.Y), np.zeros((data.X.shape[1], data.Y.shape[1]))
    coef[fit.is_estimable, 1:] = fit.coef[1:]
    return LinearPredictor(coef, np.append(0, fit.coef[0]) + np.log(data.target_means / data.Y.mean(axis=0)))
