"""The random forest."""

from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from medml.learn.estimator import DataSummary, Estimator, GridValues, TrainingData
from medml.learn.predictors import ForestPredictor


class Forest(Estimator):
    """Breiman's random forest. Each split tries the square root of the features, or a third of them for regression.

    Parameters
    ----------
    min_leaf : int
        The minimum number of samples in a leaf.
    trees : int
        The number of trees.
    task : {"classification", "regression"}
        Whether the target holds classes or numbers.
    class_weight : "balanced", dict or None
        Equal total weight per class, a weight per class label, or equal weight per sample. Regression ignores it.

    Examples
    --------
    >>> Forest().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]).predict([[4.5]]).tolist()
    ['b']
    """

    min_leaf: int = 1
    trees: int = 100

    path_parameter = "min_leaf"
    max_samples = 10_000
    stores_samples = True  # A small leaf's thresholds enclose its samples.

    def make_default_grid(self, summary: DataSummary) -> GridValues:
        return {"min_leaf": [5, 1]}

    def fit_path(self, data: TrainingData, values: list[int]) -> list[ForestPredictor]:
        path = []
        for min_leaf in values:
            settings = {"n_estimators": self.trees, "min_samples_leaf": min_leaf, "random_state": 0}
            if data.is_classification:
                forest = RandomForestClassifier(**settings).fit(data.X, data.Y.argmax(axis=1), data.weights)
            else:
                forest = RandomForestRegressor(**settings, max_features=1 / 3).fit(data.X, data.Y[:, 0])
            path.append(_export_trees([tree.tree_ for tree in forest.estimators_], data.is_classification))
        return path


def _export_trees(trees: list[Any], is_classification: bool) -> ForestPredictor:
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = np.vstack([np.c_[tree.children_left, tree.children_right] for tree in trees])
    is_leaf, offsets = children[:, :1] < 0, np.repeat(roots, [tree.node_count for tree in trees])[:, None]
    return ForestPredictor(
        roots,
        np.where(is_leaf, np.arange(len(children))[:, None], children + offsets),
        np.concatenate([tree.feature for tree in trees]).clip(0),
        np.concatenate([tree.threshold for tree in trees]),
        np.vstack([tree.value.reshape(tree.node_count, -1) for tree in trees]),
        max(tree.max_depth for tree in trees),
        is_classification,
    )
