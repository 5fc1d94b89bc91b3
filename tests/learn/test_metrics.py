import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from medml.learn.metrics import Bootstrap, compute_roc_curve, count_confusions, score_classification, score_regression

RNG = np.random.default_rng(0)
LABELS = RNG.choice(3, 300, p=[0.6, 0.3, 0.1])
PREDICTED = np.where(RNG.random(300) < 0.7, LABELS, RNG.integers(3, size=300))
SAMPLE_BOOTSTRAP = Bootstrap(np.arange(300), 0)


def test_classification_metrics_match_sklearn():
    overall, by_class = score_classification(LABELS, PREDICTED[None], list("abc"), SAMPLE_BOOTSTRAP)
    assert overall["accuracy"] == pytest.approx(metrics.accuracy_score(LABELS, PREDICTED))
    assert overall["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(LABELS, PREDICTED))
    assert overall["macro_f1"] == pytest.approx(metrics.f1_score(LABELS, PREDICTED, average="macro"))
    expected = metrics.precision_recall_fscore_support(LABELS, PREDICTED, average=None)
    np.testing.assert_allclose(by_class[["precision", "recall", "f1", "samples"]].T, expected)
    counts = count_confusions(LABELS, PREDICTED[None], list("abc"))["count"]
    assert counts.tolist() == metrics.confusion_matrix(LABELS, PREDICTED).ravel().tolist()


def test_regression_metrics_match_sklearn():
    outcome = RNG.normal(1000, 5, 300)
    predicted = outcome + RNG.normal(size=300)
    scores = score_regression(outcome, predicted[None], SAMPLE_BOOTSTRAP)
    assert scores["rmse"] == pytest.approx(metrics.root_mean_squared_error(outcome, predicted))
    assert scores["mae"] == pytest.approx(metrics.mean_absolute_error(outcome, predicted))
    assert scores["r2_low"] < scores["r2"] == pytest.approx(metrics.r2_score(outcome, predicted))


def test_roc_curve_with_ties_matches_sklearn():
    probability = (RNG.random(300) + (LABELS == 0) / 2).round(1)
    curve = compute_roc_curve(LABELS == 0, probability)
    assert curve["auc"].tolist() == pytest.approx([metrics.roc_auc_score(LABELS == 0, probability)] * len(curve))
    expected = metrics.roc_curve(LABELS == 0, probability, drop_intermediate=False)[:2]
    np.testing.assert_allclose(curve[["false_positive_rate", "true_positive_rate"]].T, expected, atol=1e-5)


def test_perfect_score_has_wilson_interval():
    overall, _ = score_classification(LABELS, LABELS[None], list("abc"), SAMPLE_BOOTSTRAP)
    assert overall["accuracy_low"] == pytest.approx(binomtest(300, 300).proportion_ci(method="wilson").low)


def test_intervals_reach_nominal_coverage_only_with_group_resampling():
    """Each of ten wells has its own accuracy, with mean 0.75."""
    wells, labels, rng = np.arange(300) // 30, np.arange(300) % 2, np.random.default_rng(1)
    covered = {Bootstrap(wells, 0): 0, SAMPLE_BOOTSTRAP: 0}
    for _ in range(100):
        is_correct = rng.random(300) < rng.beta(3, 1, 10)[wells]
        for bootstrap in covered:
            overall, _ = score_classification(
                labels, np.where(is_correct, labels, 1 - labels)[None], ["a", "b"], bootstrap
            )
            covered[bootstrap] += overall["accuracy_low"] <= 0.75 <= overall["accuracy_high"]
    by_well, by_sample = covered.values()
    assert by_well >= 90
    assert by_sample < 75
