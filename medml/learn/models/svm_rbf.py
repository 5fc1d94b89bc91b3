"""The support vector machine with a radial basis function kernel."""

from collections.abc import Sequence

import numpy as np

from medml.learn.estimator import DataSummary, GridValues, TrainingData, make_log_grid
from medml.learn.predictors import KernelPredictor
from medml.learn.solvers.ridge import decompose_gram
from medml.learn.solvers.svm import Svm


class SvmRbf(Svm):
    """A support vector machine with the kernel exp(-gamma |x - y|²), as in e1071 and scikit-learn.

    Classification is one-vs-one. Regression ignores errors below 0.1 standard deviations of the outcome.

    Parameters
    ----------
    C : float
        The cost of margin violations.
    gamma : float
        The kernel coefficient.
    basis : {"samples", "centers"}
        What the model stores: support vectors, or up to 300 centers that each average 3 or more samples. With
        "centers" it is a reduced SVM (Lee and Mangasarian 2001), fitted on the Nyström approximation of the kernel.
    tol : float
        The convergence threshold of the KKT conditions, as in libsvm.
    task : {"classification", "regression"}
        Whether the target holds classes or numbers.
    class_weight : "balanced", dict or None
        Equal total weight per class, a weight per class label, or equal weight per sample. Regression ignores it.

    Examples
    --------
    >>> SvmRbf(gamma=0.5).fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]).predict([[4.5]]).tolist()
    ['b']
    """

    gamma: float = 1.0
    basis: str = "samples"

    kernel = "rbf"

    @property
    def stores_samples(self) -> bool:  # type: ignore[override]
        return self.basis == "samples"

    def make_default_grid(self, summary: DataSummary) -> GridValues:
        gammas = make_log_grid(summary.base_gamma / 16, summary.base_gamma * 16, 5)
        # In high dimensions, samples are too far apart for the narrowest kernel.
        return {"gamma": gammas if summary.feature_count <= 10 else gammas[:-1], "C": [0.25, 1, 4, 16, 64]}

    def fit_path(self, data: TrainingData, values: list[float]) -> Sequence[KernelPredictor]:
        if self.stores_samples:
            return super().fit_path(data, values)
        centers, sample_distances, center_distances = data.aggregated_samples
        eigenvalues, eigenvectors = decompose_gram(np.exp(-self.gamma * center_distances), cutoff=1e-10)
        whitening = eigenvectors / np.sqrt(eigenvalues)
        embedding = np.exp(-self.gamma * sample_distances) @ whitening
        return [
            KernelPredictor("rbf", self.gamma, 1, centers, whitening @ weights, intercept, data.is_classification)
            for weights, intercept in self.solve_embedded_path(embedding, data, values)
        ]
