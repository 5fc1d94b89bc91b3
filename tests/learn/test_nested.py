from dataclasses import replace

import numpy as np
import pytest
from sklearn.feature_selection import f_classif
from sklearn.svm import SVC

from medml.design.groups import Grouping
from medml.learn import nested
from medml.learn.calibration import Calibration
from medml.learn.curves import compute_learning_curve
from medml.learn.dataset import Dataset, compute_explained_variance
from medml.learn.decision_boundary import (
    compute_decision_boundary,
    compute_single_feature_errors,
    select_discriminative_features,
)
from medml.learn.folds import make_stratified_splits
from medml.learn.grid import ParameterGrid
from medml.learn.nested import TuningResult, apply_one_se_rule, cross_validate


def simulate_two_classes(common, rare, features=3, separation=2.0, **settings):
    y = np.repeat([0, 1], [common, rare])
    X = np.random.default_rng(0).normal(size=(len(y), features))
    X[:, 0] += separation * y
    return Dataset(X, y, ["common", "rare"], **settings)


def make_splits(dataset, count=5):
    return make_stratified_splits(dataset, Grouping("sample", np.arange(len(dataset))), count, 0)


def run_nested_cv(dataset, model, splits=None):
    return cross_validate(dataset, ParameterGrid.from_name(model, {}, dataset.summary), splits or make_splits(dataset))[
        0
    ]


@pytest.mark.parametrize("folds", [3, 5])
def test_test_fold_does_not_leak_into_its_model(folds):
    dataset = simulate_two_classes(40, 30, features=30, select=5)
    splits = make_splits(dataset, folds)
    probe, *others = np.flatnonzero(splits.outer == 0)
    matrix, y = dataset.matrix.copy(), dataset.y.copy()
    matrix[others] *= 100
    y[others] = np.roll(y[others], len(others) // 2)
    before, after = (
        run_nested_cv(dataset, "ridge", splits),
        run_nested_cv(replace(dataset, matrix=matrix, y=y), "ridge", splits),
    )
    assert (before.probabilities[probe] == after.probabilities[probe]).all()
    assert (before.probabilities[splits.outer == 1] != after.probabilities[splits.outer == 1]).any()


@pytest.mark.parametrize("model", ["ridge", "lda", "svm_linear", "knn"])
def test_rare_class_has_high_recall_and_calibrated_probability(model):
    dataset = simulate_two_classes(900, 100)
    result = run_nested_cv(dataset, model)
    assert result.predicted[dataset.y == 1].mean() > 0.7
    posterior = 1 / (1 + 9 * np.exp(2 - 2 * dataset.matrix[:, 0]))
    assert np.abs(result.probabilities[:, 1] - posterior).mean() < 0.05
    assert result.probabilities[:, 1].mean() == pytest.approx(0.1, abs=0.015)


def test_unweighted_fit_has_low_rare_class_recall():
    dataset = simulate_two_classes(900, 100, balanced=False)
    assert run_nested_cv(dataset, "lda").predicted[dataset.y == 1].mean() < 0.6


def test_noise_gives_low_confidence():
    assert (
        run_nested_cv(simulate_two_classes(100, 100, features=150, separation=0), "least_squares")
        .probabilities.max(axis=1)
        .mean()
        < 0.6
    )


def test_one_se_rule_prefers_earlier_model():
    def make_tuning(*samples):
        return TuningResult(0, np.isin(np.arange(100), samples) * 1.0, Calibration(1, np.zeros(2)))

    dataset = simulate_two_classes(50, 50)
    assert apply_one_se_rule(dataset, [make_tuning(1, 2, 3), make_tuning(4, 5)]) == 0
    assert apply_one_se_rule(dataset, [make_tuning(*range(12)), make_tuning(0, 1), make_tuning(0)]) == 1


def test_large_dataset_is_tuned_on_subsample_and_fully_tested(monkeypatch):
    dataset = simulate_two_classes(900, 100, separation=3)
    monkeypatch.setattr(nested, "MAX_TUNING_SAMPLES", 300)
    result = run_nested_cv(dataset, "lda")
    assert np.bincount(dataset.y[~np.isnan(result.tunings[-1].losses)]).tolist() == [200, 100]
    assert (result.predicted == dataset.y).mean() > 0.9
    assert result.probabilities[:, 1].mean() == pytest.approx(0.1, abs=0.02)


def test_two_samples_per_class_give_valid_probabilities():
    dataset = simulate_two_classes(2, 2, separation=50, features=1)
    assert run_nested_cv(dataset, "svm_rbf").probabilities.sum(axis=1) == pytest.approx(1)


def test_explained_variance_ranks_as_f_test():
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(50, 40)), rng.integers(3, size=50)
    assert (np.argsort(compute_explained_variance(X, np.eye(3)[y])) == np.argsort(f_classif(X, y)[0])).all()


@pytest.mark.parametrize(("features", "expected"), [(300, True), (2, False)])
def test_learning_curve_gain_detects_benefit_of_more_labels(features, expected):
    dataset = simulate_two_classes(200, 200, features)
    curve = compute_learning_curve(
        dataset, ParameterGrid.from_name("lda", {"shrinkage": 1}, dataset.summary), make_splits(dataset)
    )
    assert curve["samples"].tolist() == [40, 80, 160, 320]
    assert (curve["gain"] > curve["gain_se"]).iloc[-1] == expected


def test_single_feature_error_approaches_bayes_error():
    dataset = simulate_two_classes(900, 300)
    np.testing.assert_allclose(
        compute_single_feature_errors(dataset, make_splits(dataset).outer), [0.159, 0.5, 0.5], atol=0.04
    )
    assert select_discriminative_features(dataset, 3)[0] == 0


def test_boundary_support_vectors_match_libsvm():
    dataset = simulate_two_classes(50, 50, features=2, scale="none")
    lattice, points, _ = compute_decision_boundary(
        dataset, [0, 1], "svm_linear", {"C": 1.0}, make_splits(dataset).outer
    )
    svm = SVC(kernel="linear").fit(dataset.matrix, dataset.y)
    assert points["row"][points["support"]].tolist() == sorted(svm.support_)
    np.testing.assert_allclose(
        lattice["margin"], np.abs(svm.decision_function(lattice[["x", "y"]].to_numpy())), atol=0.01
    )


def test_constant_feature_is_not_selected_without_scaling():
    dataset = simulate_two_classes(40, 30, scale="none", select=1)
    dataset.matrix[:, 2] = 0.1
    assert dataset.fit_grid(ParameterGrid.from_name("lda", {}, dataset.summary), np.arange(70)).columns.tolist() == [0]
