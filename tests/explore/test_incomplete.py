"""Distances from the features that both samples have."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial import distance
from sklearn.metrics import mutual_info_score
from sklearn.metrics.pairwise import nan_euclidean_distances

from medml.errors import MedmlError, MedmlWarning
from medml.explore import distances
from medml.explore.incomplete import impute_from_neighbors
from medml.explore.precomputed import convert_to_distances
from medml.explore.preprocessing import PointEncoder

RNG = np.random.default_rng(0)
POINTS = np.where(RNG.random((9, 60)) < 0.3, np.nan, RNG.normal(5, 2, (9, 60)).round())
PAIR_DISTANCES = {
    "euclidean": lambda a, b: distance.euclidean(a, b) * (60 / len(a)) ** 0.5,
    "manhattan": lambda a, b: distance.cityblock(a, b) * 60 / len(a),
    "minkowski": lambda a, b: distance.minkowski(a, b, 3) * (60 / len(a)) ** (1 / 3),
    "chebyshev": distance.chebyshev,
    "cosine": distance.cosine,
    "pearson": distance.correlation,
    "spearman": lambda a, b: 1 - stats.spearmanr(a, b).statistic,
    "tanimoto": distance.jaccard,
    "shared_fraction": lambda a, b: 1 - np.mean(a * b),
    "mutual_information": lambda a, b: (
        1 - mutual_info_score(a, b) / stats.entropy(np.bincount((2 * a + b).astype(int)))
    ),
}


@pytest.mark.parametrize("metric", PAIR_DISTANCES)
def test_each_metric_equals_its_value_on_the_common_features(metric):
    points = POINTS % 2 if metric in list(PAIR_DISTANCES)[-3:] else POINTS
    expected = [PAIR_DISTANCES[metric](a[~np.isnan(a + b)], b[~np.isnan(a + b)]) for a, b in combinations(points, 2)]
    np.testing.assert_allclose(distances(points, metric), expected, atol=1e-10)


def test_scaling_uses_only_observed_values():
    features = pd.DataFrame(POINTS).add_prefix("f")
    expected = distance.squareform(
        nan_euclidean_distances(stats.zscore(POINTS, ddof=1, nan_policy="omit")), checks=False
    )
    np.testing.assert_allclose(distances(PointEncoder.fit(features, "zscore").transform(features)), expected)


def test_pair_without_a_common_feature():
    with pytest.warns(MedmlWarning, match="no feature in common"):
        assert distances([[1, np.nan], [np.nan, 1], [2, 4]], "chebyshev").tolist() == [2, 1, 3]


def test_imputation_takes_the_values_of_the_own_group():
    points = np.repeat([[-1.0] * 10, [1.0] * 10], 8, axis=0)
    incomplete = np.where(np.isin(np.arange(16), [0, 15])[:, None] & (np.arange(10) > 2), np.nan, points)
    np.testing.assert_allclose(impute_from_neighbors(incomplete, distances(incomplete)), points)


def test_similarity_with_a_failed_sample_is_no_distance():
    matrix = np.pad(np.eye(4) / 2 + 0.5, (0, 1))
    with pytest.raises(MedmlError, match="similarity"):
        convert_to_distances(matrix, list("abcde"), "distance")
