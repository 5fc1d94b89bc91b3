"""Kernel ridge regression."""

import numpy as np

from medml.learn.estimator import DataSummary, Estimator, GridValues, TrainingData, make_log_grid
from medml.learn.predictors import KernelPredictor


class KernelLeastSquares(Estimator):
    """Kernel ridge regression, f(x) = k(x)ᵀ (K + lam·I)⁻¹ y, on the centered outcome or class indicators.

    Parameters
    ----------
    lam : float
        The L2 penalty.
    kernel : {"rbf", "poly", "linear"}
        exp(-gamma |x - y|²), (gamma x·y + 1)^degree, or x·y.
    gamma : float
        The kernel coefficient.
    degree : int
        The degree of the polynomial kernel.
    task : {"classification", "regression"}
        Whether the target holds classes or numbers.
    class_weight : "balanced", dict or None
        Equal total weight per class, a weight per class label, or equal weight per sample. Regression ignores it.

    Examples
    --------
    >>> KernelLeastSquares(lam=0.1).fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]).predict([[4.5]]).tolist()
    ['b']
    """

    lam: float = 1.0
    kernel: str = "rbf"
    gamma: float = 1.0
    degree: int = 2

    path_parameter = "lam"
    max_samples = 3000
    stores_samples = True

    def make_default_grid(self, summary: DataSummary) -> GridValues:
        gamma = summary.base_gamma
        if self.kernel == "linear":
            return {"lam": make_log_grid(100 / gamma, 0.01 / gamma, 5)}
        if self.kernel == "poly":
            return {"degree": [2, 3], "gamma": make_log_grid(gamma, gamma, 1), "lam": make_log_grid(100, 0.01, 5)}
        return {"gamma": make_log_grid(gamma / 4, gamma * 4, 3), "lam": make_log_grid(10, 0.01, 4)}

    def fit_path(self, data: TrainingData, values: list[float]) -> list[KernelPredictor]:
        kernel, mean = (self.kernel, self.gamma, self.degree), data.target_means
        gram = data.compute_gram(*kernel)
        # For so few penalties, one solve each is faster than an eigendecomposition.
        coefs = [np.linalg.solve(gram + np.diag(lam / data.weights), data.Y - mean) for lam in values]
        return [KernelPredictor(*kernel, data.X, coef, mean) for coef in coefs]
