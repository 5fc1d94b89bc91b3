"""The solvers against scikit-learn, SciPy and their optimality conditions, on degenerate inputs too."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import SVC, SVR

import medml.learn
from medml.learn.estimator import TrainingData
from medml.learn.solvers.neighbors import find_nearest_rows


def simulate_data(sample_count, feature_count, class_count=3):
    """Correlated features, of which one is a copy, one a sum of two others and one constant."""
    rng, y = np.random.default_rng(0), np.arange(sample_count) % class_count
    latent = rng.normal(size=(class_count, 5))[y] + rng.normal(size=(sample_count, 5))
    X = latent @ rng.normal(size=(5, feature_count)) / 2 + 0.2 * rng.normal(size=(sample_count, feature_count))
    X[:, 0], X[:, 1], X[:, 2] = X[:, 3], X[:, 4] + X[:, 5], 1
    weights = 1.0 + y
    return TrainingData(X, np.eye(class_count)[y], weights / weights.mean(), True)


@pytest.mark.parametrize("shape", [(200, 30, 3), (25, 700, 3), (40, 300, 2), (8, 8, 2)], ids=str)
@pytest.mark.parametrize(
    "model", [medml.learn.Lasso(tol=1e-18), medml.learn.Logistic(penalty="l1", tol=1e-7)], ids=["lasso", "logistic"]
)
def test_l1_path_meets_kkt_conditions(model, shape):
    data, penalties = simulate_data(*shape), np.geomspace(2, 1e-4, 20).tolist()
    fits = [*model.fit_path(data, penalties), *model.fit_path(data, penalties[-1:])]
    for penalty, fit in zip([*penalties, penalties[-1]], fits, strict=True):
        scores = data.X @ fit.coef + fit.intercept
        residuals = data.Y - (softmax(scores, axis=1) if model.is_probabilistic else scores)
        gradient = data.X.T * data.weights @ residuals / len(data.X)
        np.testing.assert_allclose(data.average_rows(residuals), 0, atol=1e-6)
        np.testing.assert_allclose(gradient[fit.coef != 0], penalty * np.sign(fit.coef[fit.coef != 0]), atol=1e-6)
        assert np.abs(gradient).max() < penalty + 1e-6


def test_logistic_matches_sklearn_beyond_the_exact_block_of_the_preconditioner():
    data = simulate_data(600, 320)
    fit = medml.learn.Logistic(tol=1e-6).fit_path(data, [1, 0.1, 0.01])[-1]
    reference = LogisticRegression(alpha=6, solver="newton-cg", tol=1e-10).fit(data.X, data.Y.argmax(1), data.weights)
    probabilities = softmax(data.X @ fit.coef + fit.intercept, axis=1)
    np.testing.assert_allclose(probabilities, reference.predict_proba(data.X), atol=1e-4)


def test_ridge_matches_sklearn_on_several_chunks_of_rows():
    data = simulate_data(5000, 10)
    (fit,) = medml.learn.Ridge().fit_path(data, [0.1])
    reference = Ridge(500 / np.sqrt(data.target_variance)).fit(data.X, data.Y, data.weights)
    np.testing.assert_allclose(data.X @ fit.coef + fit.intercept, reference.predict(data.X), atol=1e-9)


@pytest.mark.parametrize("offset", [0, 1000])
def test_warm_started_linear_svm_path_matches_libsvm(offset):
    data, costs = simulate_data(120, 8), [1e-4, 0.01, 0.1, 3]
    path = medml.learn.SvmLinear(tol=1e-7).fit_path(TrainingData(data.X + offset, data.Y, data.weights, True), costs)
    for cost, fit in zip(costs, path, strict=True):
        reference = SVC(kernel="linear", C=cost, tol=1e-7, decision_function_shape="ovo")
        expected = reference.fit(data.X, data.Y.argmax(axis=1), data.weights).decision_function(data.X)
        np.testing.assert_allclose((data.X + offset) @ fit.coef + fit.intercept, expected, atol=2e-3)


def test_warm_started_svm_regression_path_matches_libsvm():
    X, costs = simulate_data(150, 8).X, [0.01, 1, 30]
    y = np.sin(X[:, 0])
    y = (y - y.mean()) / y.std()
    path = medml.learn.SvmRbf(gamma=0.2, tol=1e-7).fit_path(TrainingData(X, y[:, None], np.ones(150), False), costs)
    expected = [SVR(gamma=0.2, C=cost, tol=1e-7).fit(X, y).predict(X) for cost in costs]
    np.testing.assert_allclose(path[0].score_path(path, X)[:, :, 0], expected, atol=1e-4)


@pytest.mark.parametrize("count", [1, 7, 503])
@pytest.mark.parametrize("kind", ["ties", "outlier", "near_duplicates", "huge", "constant"])
def test_nearest_rows_match_exhaustive_search(kind, count):
    values = np.random.default_rng(0).normal(size=(803, 6))
    values = {
        "ties": values.round(),
        "outlier": values * np.where(np.arange(803) % 400, 1, 1e9)[:, None],
        "near_duplicates": 1e3 * values[np.arange(803) % 5] + 1e-5 * values,
        "huge": 1e60 * values,
        "constant": 0 * values,
    }[kind]
    queries, points = values[:300], values[300:]
    expected = np.argsort(cdist(queries, points, "sqeuclidean"), axis=1, stable=True)[:, :count]
    np.testing.assert_array_equal(find_nearest_rows(queries, points, count), expected)
