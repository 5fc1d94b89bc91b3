"""Least squares with an L1 penalty."""

import numpy as np

from medml.learn.estimator import DataSummary, Estimator, GridValues, TrainingData
from medml.learn.predictors import LinearPredictor
from medml.learn.solvers.active_set import solve_lasso_path
from medml.learn.solvers.ridge import add_intercepts
from medml.learn.solvers.working_set import Solution, solve_on_working_sets


class Lasso(Estimator):
    """Minimizes RSS + 2n · lam · |b|₁, for the outcome or for each class indicator.

    Parameters
    ----------
    lam : float
        The L1 penalty; glmnet's ``lambda``.
    tol : float
        The convergence threshold; glmnet's ``thresh``.
    task : {"classification", "regression"}
        Whether the target holds classes or numbers.
    class_weight : "balanced", dict or None
        Equal total weight per class, a weight per class label, or equal weight per sample. Regression ignores it.

    Examples
    --------
    >>> Lasso(lam=0.05).fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]).predict([[4.5]]).tolist()
    ['b']
    """

    lam: float = 0.01
    tol: float = 1e-8

    path_parameter = "lam"
    is_sparse = True

    def make_default_grid(self, summary: DataSummary) -> GridValues:
        return {"lam": summary.make_l1_penalties(25)}

    def fit_path(self, data: TrainingData, values: list[float]) -> list[LinearPredictor]:
        penalties, tol = np.array(values, float), self.tol * data.target_variance
        if not data.is_wide:
            gram, covariances = data.compute_covariances()
            return add_intercepts(data, _solve_outputs(gram, covariances, np.zeros_like(covariances), penalties, tol))
        A, B = data.center_arrays()

        def solve_batch(columns: np.ndarray, start: Solution, batch: np.ndarray) -> Solution:
            coefs = _solve_outputs(columns.T @ columns, start.residuals @ columns, start.coef, batch, tol)
            return Solution(coefs, np.zeros(coefs.shape[:2]), B.T - coefs @ columns.T)

        start = Solution(np.zeros((B.shape[1], A.shape[1])), np.zeros(B.shape[1]), B.T)
        return add_intercepts(data, solve_on_working_sets(A, start, penalties, solve_batch)[0])


def _solve_outputs(
    gram: np.ndarray, negative_gradients: np.ndarray, coefs: np.ndarray, penalties: np.ndarray, tol: float
) -> np.ndarray:
    """Return coefficients of shape (penalties, outputs, features)."""
    per_feature, starts = np.outer(penalties, np.ones(len(gram))), zip(negative_gradients, coefs, strict=True)
    return np.stack([solve_lasso_path(gram, gradient, coef, per_feature, tol) for gradient, coef in starts], axis=1)
