"""Properties of every registered model."""

import doctest
import inspect

import numpy as np
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.utils.estimator_checks import check_estimator

import medml.learn
from medml.config.learn import CLASSIFICATION_ONLY_MODELS, MODELS
from medml.errors import MedmlError
from medml.learn.dataset import Dataset
from medml.learn.grid import ParameterGrid
from medml.learn.models.knn import Knn
from medml.learn.models.least_squares import LeastSquares
from medml.learn.models.logistic import Logistic
from medml.learn.models.svm_rbf import SvmRbf

RNG = np.random.default_rng(0)
LABELS = np.repeat([0, 1, 2], [60, 40, 20])
X = RNG.normal(size=(120, 4)) + 2.5 * np.eye(4)[LABELS]
X_TEST = RNG.normal(size=(200, 4)) * 2
OUTCOME = 100 + 10 * X[:, 0] - 5 * X[:, 1] + RNG.normal(size=120)
DATASET = Dataset(X, LABELS, ["a", "b", "c"])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {}) for name in MODELS),
        *((name, {"task": "regression"}) for name in MODELS if name not in CLASSIFICATION_ONLY_MODELS),
        ("logistic", {"penalty": "l1"}),
    ],
    ids=str,
)
def test_model_passes_sklearn_estimator_checks(name, options):
    model = getattr(medml.learn, name.title().replace("_", ""))(**options)
    if name == "forest":
        model.set_params(trees=10)
    results = check_estimator(model, on_fail=None, on_skip=None)
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}
    assert sum(result["status"] == "passed" for result in results) > 45


@pytest.mark.parametrize("name", [name for name in medml.learn.__all__ if name != "SavedModel"])
def test_docstring_example_passes(name):
    export = getattr(medml.learn, name)
    (example,) = doctest.DocTestFinder(recurse=False).find(export, globs=vars(inspect.getmodule(export)))
    failed, attempted = doctest.DocTestRunner().run(example)
    assert failed == 0 < attempted


@pytest.mark.parametrize("name", CLASSIFICATION_ONLY_MODELS)
def test_regression_with_classification_only_model_raises(name):
    with pytest.raises(MedmlError, match="task must be one of 'classification', got 'regression'"):
        getattr(medml.learn, name.title())(task="regression").fit(X, OUTCOME)


@pytest.mark.parametrize("name", MODELS)
def test_model_works_in_pipeline_and_grid_search(name):
    grid = ParameterGrid.from_name(name, {}, DATASET.summary)
    values = {f"{name.replace('_', '')}__{key}": values[-2:] for key, values in grid.values.items()}
    search = GridSearchCV(make_pipeline(StandardScaler(), clone(grid.model)), values, cv=2, error_score="raise")
    assert is_classifier(grid.model)
    assert search.fit(X, np.array(["a", "b", "c"])[LABELS]).best_score_ > 0.6


@pytest.mark.parametrize("name", [name for name in MODELS if name not in CLASSIFICATION_ONLY_MODELS])
def test_regression_explains_linear_outcome(name):
    dataset = Dataset(X, OUTCOME)
    grid = ParameterGrid.from_name(name, {}, dataset.summary)
    train, test = np.arange(0, 120, 2), np.arange(1, 120, 2)
    assert is_regressor(clone(grid.model).set_params(task="regression"))
    assert (
        dataset.compute_error(dataset.fit_grid(grid, train).compute_scores(X[test]), test).min() < 0.25 * OUTCOME.var()
    )


@pytest.mark.parametrize(
    ("name", "overrides"),
    [*((name, {}) for name in MODELS), ("logistic", {"penalty": "l1"}), ("least_squares", {"degree": [1, 3]})],
)
def test_path_matches_separate_fits(name, overrides):
    grid, rows = ParameterGrid.from_name(name, overrides, DATASET.summary), np.arange(120)
    path_scores = DATASET.fit_grid(grid, rows).compute_scores(X)
    for index in (0, len(path_scores) // 2, len(path_scores) - 1):
        np.testing.assert_allclose(
            DATASET.fit_grid(grid[index], rows).compute_scores(X)[0], path_scores[index], atol=0.02, rtol=0.02
        )


@pytest.mark.parametrize("name", MODELS)
def test_degenerate_features_give_finite_scores(name):
    matrix = np.column_stack([X, X[:, 0], np.full(120, 0.1), np.full(120, np.nan), LABELS == 0])
    matrix[::7, 1] = np.inf
    for dataset in (Dataset(matrix, LABELS, "abc"), Dataset(matrix[:, 5:7], LABELS, "abc")):
        scores = dataset.fit_grid(ParameterGrid.from_name(name, {}, dataset.summary), np.arange(100)).compute_scores(
            dataset.matrix
        )
        assert np.isfinite(scores[..., :2]).all()
        assert (scores[..., 2] == -np.inf).all()


@pytest.mark.parametrize(
    ("model", "reference"),
    [
        (SvmRbf(C=2, gamma=0.3), SVC(C=2, gamma=0.3, class_weight="balanced")),
        (Logistic(lam=0.01), LogisticRegression(alpha=1.2, class_weight="balanced", tol=1e-8)),
        (SvmRbf(class_weight={0: 0.5, 1: 1, 2: 2.5}), SVC(gamma=1, class_weight={0: 0.5, 1: 1, 2: 2.5})),
        (Knn(k=1, metric="pearson"), KNeighborsClassifier(1, metric="correlation")),
        (Knn(k=1, metric="cosine"), KNeighborsClassifier(1, metric="cosine")),
    ],
)
def test_class_weights_and_metrics_match_sklearn(model, reference):
    assert (model.fit(X, LABELS).predict(X_TEST) == reference.fit(X, LABELS).predict(X_TEST)).all()


def test_regression_matches_sklearn():
    y = (OUTCOME - OUTCOME.mean()) / OUTCOME.std()
    for model, reference in (
        (SvmRbf(task="regression"), SVR(gamma=1)),
        (Knn(task="regression"), KNeighborsRegressor()),
    ):
        np.testing.assert_allclose(model.fit(X, y).predict(X_TEST), reference.fit(X, y).predict(X_TEST), atol=5e-3)


def test_too_many_polynomial_terms_raise():
    with pytest.raises(MedmlError, match="kernel_least_squares"):
        LeastSquares(degree=2).fit(np.eye(100), np.arange(100) % 2)


@pytest.mark.parametrize("classes", [2, 30])
def test_svm_decision_values_match_sklearn(classes):
    rng = np.random.default_rng(1)
    points, labels = rng.normal(size=(400, 4)), rng.integers(classes, size=400)
    model = SvmRbf(C=2, gamma=0.3, tol=1e-8).fit(points, labels)
    reference = SVC(C=2, gamma=0.3, tol=1e-8, class_weight="balanced", decision_function_shape="ovo").fit(
        points, labels
    )
    pairs = model.predictor_.compute_outputs(rbf_kernel(X_TEST, model.predictor_.points, gamma=0.3))
    np.testing.assert_allclose(-pairs[:, 0] if classes == 2 else pairs, reference.decision_function(X_TEST), atol=1e-5)
    assert (model.predict(X_TEST) == reference.predict(X_TEST)).all()


def test_least_squares_is_scale_invariant():
    units = np.array([1e-4, 1, 1e4, 1])
    expected = LinearRegression().fit(X, OUTCOME).predict(X_TEST)
    np.testing.assert_allclose(
        LeastSquares(task="regression").fit(X * units, OUTCOME).predict(X_TEST * units), expected
    )


@pytest.mark.parametrize("option", [{"metric": "manhattan"}, {"task": "regress"}])
def test_unknown_option_raises(option):
    with pytest.raises(MedmlError, match=f"{next(iter(option))} must be one of"):
        Knn(**option).fit(X, LABELS)


@pytest.mark.parametrize(("X_test", "message"), [(X_TEST * np.nan, "NaN"), (X_TEST[:, :3], "3 features")])
def test_invalid_prediction_input_raises(X_test, message):
    with pytest.raises(ValueError, match=message):
        LeastSquares().fit(X, LABELS).predict(X_test)


def test_forest_arrays_reproduce_sklearn():
    forest = RandomForestClassifier(20, random_state=0).fit(X, LABELS, sample_weight=np.ones(len(X)))
    scores = medml.learn.Forest(trees=20, class_weight=None).fit(X, LABELS).decision_function(X_TEST)
    np.testing.assert_allclose(np.exp(scores) - 1 / 20, forest.predict_proba(X_TEST), atol=1e-12)


def test_reduced_svm_agrees_with_sklearn_and_has_no_center_on_a_duplicated_sample():
    model = SvmRbf(gamma=0.1, basis="centers", class_weight=None).fit(X, LABELS)
    assert (model.predict(X_TEST) == SVC(gamma=0.1).fit(X, LABELS).predict(X_TEST)).mean() > 0.97
    centers = model.fit(X.repeat(3, axis=0), LABELS.repeat(3)).predictor_.points
    assert len(centers) <= len(X) / 3
    assert np.linalg.norm(centers[:, None] - X, axis=2).min() > 0.05


def test_svm_with_too_many_class_pairs_raises():
    dataset = Dataset(RNG.normal(size=(1500, 2)), np.arange(1500) % 300, list(map(str, range(300))))
    with pytest.raises(MedmlError, match="300 classes"):
        dataset.fit_grid(ParameterGrid.from_name("svm_rbf", {}, dataset.summary), np.arange(1500))
