"""Least squares with an L2 penalty."""

import numpy as np

from medml.learn.estimator import DataSummary, Estimator, GridValues, TrainingData, make_log_grid
from medml.learn.predictors import LinearPredictor
from medml.learn.solvers.ridge import fit_ridge_path


class Ridge(Estimator):
    """Minimizes RSS + n · lam / sd(y) · |b|², for the outcome or for each class indicator.

    Parameters
    ----------
    lam : float
        The L2 penalty; glmnet's ``lambda``.
    task : {"classification", "regression"}
        Whether the target holds classes or numbers.
    class_weight : "balanced", dict or None
        Equal total weight per class, a weight per class label, or equal weight per sample. Regression ignores it.

    Examples
    --------
    >>> Ridge(lam=0.1).fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]).predict([[4.5]]).tolist()
    ['b']
    """

    lam: float = 1.0

    path_parameter = "lam"

    def make_default_grid(self, summary: DataSummary) -> GridValues:
        scale = summary.target_std * summary.feature_std**2 * max(1, summary.feature_count / summary.sample_count)
        return {"lam": make_log_grid(100 * scale, 1e-4 * scale, 25)}

    def fit_path(self, data: TrainingData, values: list[float]) -> list[LinearPredictor]:
        target_std = np.sqrt(data.target_variance) or 1.0
        return fit_ridge_path(data, [lam / target_std for lam in values])
