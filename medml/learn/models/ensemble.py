"""The mean of linear and nonlinear models."""

from dataclasses import replace

import numpy as np

from medml.learn.estimator import DataSummary, Estimator, GridValues, TrainingData
from medml.learn.models.lda import Lda
from medml.learn.models.logistic import Logistic
from medml.learn.models.ridge import Ridge
from medml.learn.models.svm_rbf import SvmRbf
from medml.learn.predictors import EnsemblePredictor

_MARGIN_SLOPE = 2.0  # converts the SVM's margins to log-probabilities


class Ensemble(Estimator):
    """The mean class probabilities of logistic regression, LDA and a reduced RBF SVM.

    For regression, it is the mean of ridge regression and the SVM.

    Parameters
    ----------
    lam : float
        The logistic regression's penalty. Those of the other members are proportional to it.
    task : {"classification", "regression"}
        Whether the target holds classes or numbers.
    class_weight : "balanced", dict or None
        Equal total weight per class, a weight per class label, or equal weight per sample. Regression ignores it.

    Examples
    --------
    >>> Ensemble().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]).predict([[4.5]]).tolist()
    ['b']
    """

    lam: float = 0.01

    path_parameter = "lam"
    max_samples = 5000

    def make_default_grid(self, summary: DataSummary) -> GridValues:
        return {"lam": [0.3, 0.03, 0.003]}

    def fit_path(self, data: TrainingData, values: list[float]) -> list[EnsemblePredictor]:
        variances, lams = data.X.var(axis=0), np.array(values)
        penalties = (lams * (variances.mean() or 1.0) * max(1, data.X.shape[1] / len(data.X))).tolist()
        svms = SvmRbf(gamma=1 / (variances.sum() or 1.0), basis="centers").fit_path(data, (0.3 / lams).tolist())
        if data.is_classification:
            slope = _MARGIN_SLOPE
            svms = [replace(fit, coef=slope * fit.coef, intercept=slope * fit.intercept) for fit in svms]
            linear = [
                Logistic(tol=1e-4).fit_path(data, penalties),
                Lda().fit_path(data, (3 * lams).clip(max=1).tolist()),
            ]
        else:
            linear = [Ridge().fit_path(data, [penalty * data.Y.std() for penalty in penalties])]
        paths = zip(*linear, svms, strict=True)
        return [EnsemblePredictor(list(members), data.is_classification) for members in paths]
