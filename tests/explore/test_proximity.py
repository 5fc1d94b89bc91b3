import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist, squareform
from scipy.stats import entropy, rankdata
from sklearn.metrics import mutual_info_score

from medml.errors import MedmlError, MedmlWarning
from medml.explore.preprocessing import choose_scale, encode_binary_points
from medml.explore.proximity import BINARY_METRICS, METRIC_DEFINITIONS, distances, find_degenerate_rows
from medml.numerics.encoding import Encoder

pytestmark = pytest.mark.filterwarnings("ignore:Mutual information")
TRUE_METRICS = ["euclidean", "manhattan", "minkowski", "chebyshev", "tanimoto", "mutual_information"]
INTEGER_MATRICES = arrays(float, st.tuples(st.integers(3, 8), st.integers(1, 30)), elements=st.integers(-9999, 9999))


def convert_for_metric(values, metric):
    return values % 2 if metric in BINARY_METRICS else values / 7


@pytest.mark.parametrize(
    ("metric", "column"),
    [
        ("euclidean", "euclidean"),
        ("manhattan", "manhattan"),
        ("minkowski", "minkowski3"),
        ("chebyshev", "maximum"),
        ("cosine", "cosine_dist"),
        ("pearson", "pearson_dist"),
        ("spearman", "spearman_dist"),
    ],
)
def test_khan_equals_r(feature_tables, read_r_result, metric, column):
    assert_allclose(distances(feature_tables["khan"], metric), read_r_result("dist_khan.csv.gz")[column], rtol=1e-8)


def test_scaled_khan_equals_r(feature_tables, read_r_result):
    scaled = Encoder.fit(feature_tables["khan"]).transform(feature_tables["khan"])
    assert_allclose(distances(scaled), read_r_result("dist_khan.csv.gz")["euclidean_scaled"], rtol=1e-8)


def test_zoo_equals_r(read_table, read_r_result):
    zoo = read_table("zoo.csv").drop(columns=["class", "legs"]).to_numpy()
    expected = read_r_result("similarity_zoo.csv.gz")
    for metric in ("tanimoto", "cosine"):
        assert_allclose(1 - distances(zoo, metric), expected[f"{metric}_sim"], atol=1e-9)
    assert_allclose(1 - distances(zoo, "shared_fraction"), expected["fraction_shared"], atol=1e-9)
    marginal_entropy = entropy([zoo.mean(axis=1), 1 - zoo.mean(axis=1)])
    joint_entropy = np.add.outer(marginal_entropy, marginal_entropy)[np.triu_indices(len(zoo), 1)] - expected["mi_nats"]
    assert_allclose(distances(zoo, "mutual_information"), 1 - expected["mi_nats"] / joint_entropy, atol=1e-8)


def test_mutual_information_uses_bins_of_equal_frequency():
    rows = np.random.default_rng(0).lognormal(size=(2, 300)).cumsum(axis=0)
    a, b = (pd.qcut(row, 6, labels=False) for row in rows)
    mutual_information = mutual_info_score(a, b)
    assert distances(rows, "mutual_information")[0] == pytest.approx(
        1 - mutual_information / (2 * np.log(6) - mutual_information)
    )


def test_mutual_information_of_few_features_warns():
    with pytest.warns(MedmlWarning, match="only 4 features"):
        distances(np.eye(4), "mutual_information")


@pytest.mark.parametrize(
    ("metric", "r", "scipy_metric"),
    [
        ("euclidean", 2, "euclidean"),
        ("manhattan", 1, "cityblock"),
        ("chebyshev", 1, "chebyshev"),
        ("pearson", 1, "correlation"),
        *(("minkowski", r, "minkowski") for r in (0.1, 1, 2.5, 4, 32)),
    ],
)
def test_distances_across_several_blocks_equal_scipy(metric, r, scipy_metric):
    rows = np.random.default_rng(0).normal(100, 1, (257, 7))
    expected = pdist(rows, scipy_metric, **({"p": r} if metric == "minkowski" else {}))
    assert_allclose(distances(rows, metric, r), expected, rtol=1e-9)


def test_spearman_uses_average_ranks_for_ties():
    rows = np.random.default_rng(0).integers(0, 4, (20, 12))
    assert_allclose(distances(rows, "spearman"), pdist(rankdata(rows, axis=1), "correlation"), atol=1e-12)


@given(INTEGER_MATRICES, st.sampled_from(TRUE_METRICS))
def test_true_metrics_satisfy_the_triangle_inequality(values, metric):
    square = squareform(distances(convert_for_metric(values, metric), metric))
    assert (square >= 0).all()
    assert (square[:, None, :] <= square[:, :, None] + square[None] + 1e-9 * square.max()).all()


@given(INTEGER_MATRICES, st.sampled_from(list(METRIC_DEFINITIONS)), st.randoms())
def test_distances_are_invariant_to_row_order(values, metric, random):
    rows, order = convert_for_metric(values, metric), random.sample(range(len(values)), len(values))
    expected = squareform(distances(rows, metric))[np.ix_(order, order)]
    assert_allclose(squareform(distances(rows[order], metric)), expected, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("metric", [name for name in METRIC_DEFINITIONS if name != "shared_fraction"])
def test_duplicates_have_exactly_zero_distance(metric):
    rows = np.random.default_rng(0).normal(1000, 1, (150, 37))
    rows = rows > 1000 if metric == "tanimoto" else rows
    square = squareform(distances(np.vstack([rows, rows]), metric))
    assert np.array_equal(square == 0, np.tile(np.eye(150, dtype=bool), (2, 2)))


def test_constant_rows_are_uncorrelated_with_other_rows():
    rows = np.array([[0.1, 0.1, 0.1], [1, 2, 4], [7, 7, 7]])
    assert find_degenerate_rows(rows, "pearson").tolist() == [True, False, True]
    assert_allclose(distances(rows, "pearson"), [1, 0, 1])


def test_binary_columns_accept_text_and_missing_values():
    features = pd.DataFrame({"fever": pd.Categorical(["Yes", "no", None, "yes"]), "cough": [0, np.nan, 1, 0]})
    np.testing.assert_equal(encode_binary_points(features, "tanimoto"), [[1, 0], [0, np.nan], [np.nan, 1], [1, 0]])
    with pytest.raises(MedmlError, match="other values: legs, sex"):
        encode_binary_points(features.assign(legs=[0, 2, 4, 4], sex=pd.Categorical(list("mfmf"))), "tanimoto")


@pytest.mark.parametrize(
    ("metric", "scale", "max_value", "is_normalized", "expected"),
    [
        ("euclidean", "auto", 1, False, "zscore"),
        ("euclidean", "auto", 2, True, "none"),
        ("euclidean", "robust", 2, True, "robust"),
        ("tanimoto", "zscore", 1, False, "none"),
        ("mutual_information", "auto", 1, False, "none"),
        ("mutual_information", "auto", 2, False, "zscore"),
    ],
)
def test_scale_depends_on_metric_and_normalization(metric, scale, max_value, is_normalized, expected):
    assert choose_scale(pd.DataFrame({"feature": [0, max_value]}), metric, scale, is_normalized) == expected


@pytest.mark.parametrize(("value", "metric", "message"), [(np.inf, "chebyshev", "finite"), (2, "tanimoto", "0 and 1")])
def test_invalid_values_raise(value, metric, message):
    with pytest.raises(MedmlError, match=message):
        distances(np.array([[0, 1], [1, value]]), metric)
