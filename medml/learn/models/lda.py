"""Linear discriminant analysis."""

import numpy as np

from medml.learn.estimator import DataSummary, Estimator, GridValues, TrainingData
from medml.learn.predictors import LinearPredictor
from medml.learn.solvers.ridge import compute_spectrum


class Lda(Estimator):
    """Linear discriminant analysis, with the pooled covariance shrunk towards its diagonal.

    Parameters
    ----------
    shrinkage : float in [0, 1]
        0 is ``MASS::lda``, and 1 is diagonal LDA.
    task : "classification"
        The model has no regression form.
    class_weight : "balanced", dict or None
        Equal total weight per class, a weight per class label, or equal weight per sample.

    Examples
    --------
    >>> Lda(shrinkage=0.5).fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]).predict([[4.5]]).tolist()
    ['b']
    """

    shrinkage: float = 0.0

    path_parameter = "shrinkage"
    is_probabilistic = True

    def make_default_grid(self, summary: DataSummary) -> GridValues:
        return {"shrinkage": [1, 0.9, 0.7, 0.5, 0.3, 0.1, 0.03, 0.01, 0.001]}

    def fit_path(self, data: TrainingData, values: list[float]) -> list[LinearPredictor]:
        X, Y, center, log_priors = data.X, data.Y, data.feature_means, np.log(data.target_means)
        means = Y.T @ X / Y.sum(axis=0)[:, None]
        residuals, residual_df = Y @ -means, max(len(X) - len(means), 1)
        residuals += X
        means -= center
        # The lower bound keeps the weight of a feature without within-class variance finite.
        std = np.maximum(
            np.sqrt(np.einsum("ij,ij->j", residuals, residuals) / residual_df), 1e-3 * np.abs(means).max(axis=0)
        )
        inverse_std = np.divide(1, std, out=np.zeros_like(std), where=std > 1e-12 * np.abs(center))[:, None]
        residuals *= inverse_std.T / np.sqrt(residual_df)
        variances, components = compute_spectrum(residuals, cutoff=1e-10)
        projected_means = components.T @ (inverse_std * means.T)
        null_space_means = inverse_std * means.T - components @ projected_means
        path = []
        for shrinkage in values:
            coef = components @ (projected_means / ((1 - shrinkage) * variances + shrinkage)[:, None])
            coef = inverse_std * (coef + null_space_means / shrinkage if shrinkage else coef)
            path.append(LinearPredictor(coef, log_priors - ((center + means / 2) * coef.T).sum(axis=1)))
        return path
