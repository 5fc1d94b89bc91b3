"""Clinical statistics on simulated patients. The expected values are those of R 4.5.3 and pROC 1.19.1."""

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss

from medml.errors import MedmlError, MedmlWarning
from medml.learn import build_experiment
from medml.learn.clinical import compute_brier_score, compute_calibration_curve, compute_decision_curve, estimate_auc
from medml.learn.fold_models import fit_final_models
from medml.learn.grid import ParameterGrid
from medml.learn.nested import cross_validate
from medml.learn.odds_ratios import estimate_odds_ratios
from medml.learn.thresholds import find_positive_class

ROWS = np.arange(1, 81)
FEATURES = pd.DataFrame({"x1": (50 + 10 * np.sin(ROWS * 1.7)).round(1), "x2": np.cos(ROWS**2).round(2)})
FEATURES["g"] = np.array(list("abc"))[ROWS * 7 % 3]
Y = ((FEATURES["x1"] - 50) / 10 + FEATURES["x2"] + FEATURES["g"].eq("c") + 2 * np.sin(ROWS**3) > 0.8).to_numpy(int)
METADATA = pd.DataFrame({"label": np.array(["healthy", "disease"])[Y]})
SCORES = np.outer(FEATURES["x1"].round(), [-1, 1])


def cross_validate_model(experiment, model, setting):
    """Return the nested result and the final pipeline."""
    grid = ParameterGrid.from_name(model, setting, experiment.dataset.summary)
    result, _ = cross_validate(experiment.dataset, grid, experiment.splits[0])
    choices = [{"model": model, "setting": setting, "calibration": tuning.calibration} for tuning in result.tunings]
    return result, fit_final_models(experiment, choices)[0].pipeline


def test_auc_interval_matches_proc():
    # ci.auc(roc(y, round(x1), direction = "<"), method = "delong")
    expected = {"auc": 0.774670018856, "auc_low": 0.670361908174, "auc_high": 0.878978129539}
    assert estimate_auc(Y, SCORES, ROWS, False) == pytest.approx(expected, abs=1e-10)


def test_copies_within_groups_do_not_narrow_auc_interval():
    copies = np.tile(np.arange(80), 5)
    assert estimate_auc(Y[copies], SCORES[copies], copies, True) == pytest.approx(estimate_auc(Y, SCORES, ROWS, True))


def test_odds_ratios_match_glm():
    # fit <- glm(y ~ x1 + x2 + g, binomial); exp(coef(fit)), exp(confint.default(fit)) and the p values of summary(fit)
    expected = [
        [1.188629631935, 1.08915870586, 1.29718506065, 0.000106493014207],
        [1.879093672750, 0.846948782290, 4.16907504303, 0.120803750495384],
        [0.396139725981, 0.104876313228, 1.49630243160, 0.172054773722292],
        [2.846790983679, 0.729665438433, 11.10675999971, 0.132012701092083],
    ]
    table = estimate_odds_ratios(build_experiment(FEATURES, METADATA))
    assert table["feature"].tolist() == ["x1", "x2", "g=b", "g=c"]
    np.testing.assert_allclose(table.iloc[:, 3:], expected, rtol=1e-5)


def test_grouped_odds_ratios_match_sandwich_estimate():
    # With U <- rowsum(model.matrix(fit) * (y - fitted(fit)), patient), the covariance is V %*% crossprod(U) %*% V.
    table = estimate_odds_ratios(build_experiment(FEATURES, METADATA.assign(patient=(ROWS - 1) // 4)))
    expected = [1.11045924508, 0.853319560155, 0.121336101823, 1.04278744794]
    np.testing.assert_allclose(table["odds_ratio_low"], expected, rtol=1e-5)


def test_separable_classes_have_no_odds_ratios():
    with pytest.warns(MedmlWarning, match="separate the classes"):
        assert estimate_odds_ratios(build_experiment(FEATURES.assign(x2=FEATURES["x2"] + 5 * Y), METADATA)).empty


@pytest.mark.parametrize("balanced", [True, False])
def test_unpenalized_model_has_the_probabilities_and_coefficients_of_glm(balanced):
    experiment = build_experiment(FEATURES, METADATA, balanced=balanced)
    _, pipeline = cross_validate_model(experiment, "logistic", {"penalty": "none"})
    assert pipeline.predict(FEATURES)["p_disease"][:3].tolist() == pytest.approx([0.77340396, 0.57179055, 0.11117404])
    coefficients = pipeline.get_coefficients(0).query("`class` == 'disease'")["coefficient"]
    expected = [0.000195922815937, 1.188629631935, 1.879093672750, 0.396139725981, 2.846790983679]
    np.testing.assert_allclose(np.exp(coefficients), expected, rtol=1e-6)


def test_linear_svm_coefficients_are_log_odds():
    _, pipeline = cross_validate_model(build_experiment(FEATURES[["x1", "x2"]], METADATA), "svm_linear", {"C": 1})
    intercept, *slopes = pipeline.get_coefficients(0).query("`class` == 'disease'")["coefficient"]
    expected = 1 / (1 + np.exp(-intercept - FEATURES[["x1", "x2"]] @ slopes))
    np.testing.assert_allclose(pipeline.predict(FEATURES)["p_disease"], expected, atol=1e-8)


def test_brier_score_and_calibration_curve_match_sklearn():
    probability = np.random.default_rng(0).random(80)
    assert compute_brier_score(Y, np.c_[1 - probability, probability], 1) == pytest.approx(
        brier_score_loss(Y, probability)
    )
    curve = compute_calibration_curve(Y == 1, probability)[["observed", "predicted"]]
    np.testing.assert_allclose(curve.T, calibration_curve(Y, probability, n_bins=8, strategy="quantile"), atol=1e-6)


def test_net_benefit_weights_false_positives_by_threshold_odds():
    curve = compute_decision_curve(np.array([1, 1, 0, 0, 0], bool), np.array([0.9, 0.1, 0.2, 0.6, 0.1]))
    assert curve.set_index("threshold").loc[0.2].tolist() == pytest.approx([(1 - 2 / 4) / 5, (2 - 3 / 4) / 5])


@pytest.mark.parametrize("metric", ["sensitivity", "specificity"])
def test_threshold_from_inner_folds_attains_target_on_new_samples(metric):
    y = np.arange(6000) % 3 // 2
    features = pd.DataFrame(np.random.default_rng(0).normal(size=(6000, 3)) + 0.6 * y[:, None]).add_prefix("f")
    experiment = build_experiment(features[:900], pd.DataFrame({"label": y[:900].astype(str)}), threshold={metric: 0.9})
    result, pipeline = cross_validate_model(experiment, "lda", {"shrinkage": 0.5})
    is_tested = y == (metric == "sensitivity")
    assert (result.predicted == y[:900])[is_tested[:900]].mean() == pytest.approx(0.9, abs=0.02)
    assert (pipeline.predict(features)["predicted"].astype(int) == y)[is_tested].mean() == pytest.approx(0.9, abs=0.03)
    assert len({tuning.calibration.threshold for tuning in result.tunings}) == 6


def test_positive_class_defaults_to_the_second_unless_that_is_negative():
    assert [find_positive_class(names, None) for names in (["0", "1"], ["case", "Control"], list("abc"))] == [
        1,
        0,
        None,
    ]


@pytest.mark.parametrize("negative", ["non-infected", "not_infected", "healthy_donor", "noninfected", "uninfected"])
def test_negated_class_is_not_positive(negative):
    assert find_positive_class(["infected", negative], None) == 0
    assert find_positive_class([negative, "infected"], None) == 1


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        (METADATA["label"], {"positive_class": "diseas"}, "Did you mean 'disease'"),
        (ROWS % 3, {"positive_class": "1"}, "positive_class requires two classes"),
        (ROWS % 3, {"threshold": 0.5}, "threshold requires two classes"),
    ],
)
def test_invalid_clinical_settings_raise(labels, settings, message):
    with pytest.raises(MedmlError, match=message):
        build_experiment(FEATURES, pd.DataFrame({"label": labels}, dtype=str), **settings)
