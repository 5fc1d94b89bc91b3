"""The support vector machine with a polynomial kernel."""

from medml.learn.estimator import DataSummary, GridValues, make_log_grid
from medml.learn.solvers.svm import Svm


class SvmPoly(Svm):
    """A support vector machine with the kernel (gamma x·y + 1)^degree.

    Classification is one-vs-one. Regression ignores errors below 0.1 standard deviations of the outcome.

    Parameters
    ----------
    C : float
        The cost of margin violations.
    gamma : float
        The kernel coefficient.
    degree : int
        The degree of the kernel.
    tol : float
        The convergence threshold of the KKT conditions, as in libsvm.
    task : {"classification", "regression"}
        Whether the target holds classes or numbers.
    class_weight : "balanced", dict or None
        Equal total weight per class, a weight per class label, or equal weight per sample. Regression ignores it.

    Examples
    --------
    >>> SvmPoly(degree=3).fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]).predict([[4.5]]).tolist()
    ['b']
    """

    gamma: float = 1.0
    degree: int = 2

    kernel = "poly"
    stores_samples = True

    def make_default_grid(self, summary: DataSummary) -> GridValues:
        gammas = make_log_grid(summary.base_gamma, summary.base_gamma, 1)
        return {"degree": [2, 3], "gamma": gammas, "C": [0.01, 0.1, 1, 10]}
