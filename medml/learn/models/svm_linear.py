"""The linear support vector machine."""

from medml.learn.estimator import DataSummary, GridValues, TrainingData, make_log_grid
from medml.learn.predictors import LinearPredictor
from medml.learn.solvers.svm import Svm


class SvmLinear(Svm):
    """A support vector machine with the kernel x·y.

    Classification is one-vs-one. Regression ignores errors below 0.1 standard deviations of the outcome.

    Parameters
    ----------
    C : float
        The cost of margin violations.
    tol : float
        The convergence threshold of the KKT conditions, as in libsvm.
    task : {"classification", "regression"}
        Whether the target holds classes or numbers.
    class_weight : "balanced", dict or None
        Equal total weight per class, a weight per class label, or equal weight per sample. Regression ignores it.

    Examples
    --------
    >>> SvmLinear(C=10).fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]).predict([[4.5]]).tolist()
    ['b']
    """

    kernel = "linear"

    def make_default_grid(self, summary: DataSummary) -> GridValues:
        return {"C": make_log_grid(0.1 * summary.base_gamma, 30 * summary.base_gamma, 6)}

    def fit_path(self, data: TrainingData, values: list[float]) -> list[LinearPredictor]:
        path = self.solve_embedded_path(data.X, data, values)
        return [LinearPredictor(coef, intercept, is_pairwise=data.is_classification) for coef, intercept in path]
