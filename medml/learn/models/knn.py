"""k-nearest neighbors."""

from medml.learn.estimator import DataSummary, Estimator, GridValues, TrainingData
from medml.learn.predictors import NeighborsPredictor, normalize_rows


class Knn(Estimator):
    """The class-weighted vote, or the mean outcome, of the k nearest training samples. Nearer neighbors break ties.

    Parameters
    ----------
    k : int
        The number of neighbors, capped at the number of training samples.
    metric : {"euclidean", "cosine", "pearson"}
        The distance between samples.
    task : {"classification", "regression"}
        Whether the target holds classes or numbers.
    class_weight : "balanced", dict or None
        Equal total weight per class, a weight per class label, or equal weight per sample. Regression ignores it.

    Examples
    --------
    >>> Knn(k=1).fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]).predict([[4.5]]).tolist()
    ['b']
    """

    k: int = 5
    metric: str = "euclidean"

    path_parameter = "k"
    max_samples = 10_000
    stores_samples = True

    def make_default_grid(self, summary: DataSummary) -> GridValues:
        max_k = max(1, summary.sample_count / 2)
        return {"k": [k for k in (1, 3, 5, 7, 9, 11, 15, 21, 31, 45, 69, 101) if k <= max_k]}

    def fit_path(self, data: TrainingData, values: list[int]) -> list[NeighborsPredictor]:
        points, ks = normalize_rows(data.X, self.metric), [min(k, len(data.X)) for k in values]
        return [NeighborsPredictor(self.metric, k, points, data.Y, data.weights, data.is_classification) for k in ks]
