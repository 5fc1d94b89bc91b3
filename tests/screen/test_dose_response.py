import numpy as np
import pytest
from scipy import optimize, stats

from medml.screen.dose_response import evaluate_hill_curve, fit_dose_curve

DOSES = np.repeat([0, *np.geomspace(0.01, 100, 9)], 3)


def simulate_response(seed, ec50=1.5, hill=1.3, start=10, end=2, std=0.5):
    return (
        start
        + (end - start) * DOSES**hill / (DOSES**hill + ec50**hill)
        + np.random.default_rng(seed).normal(0, std, 30)
    )


def test_fit_and_interval_match_scipy():
    values = simulate_response(0)
    curve = fit_dose_curve(DOSES, values)
    expected = optimize.curve_fit(evaluate_hill_curve, DOSES, values, p0=[1, 1, 10, 2])[0]
    np.testing.assert_allclose([curve.ec50, curve.hill, curve.start, curve.end], expected, rtol=1e-3)
    assert (curve.direction, curve.status) == ("falling", "ok")
    min_rss = ((values - evaluate_hill_curve(DOSES, *expected)) ** 2).sum()
    for ec50 in (curve.ec50_low, curve.ec50_high):
        constrained = optimize.least_squares(
            lambda params, ec50=ec50: evaluate_hill_curve(DOSES, ec50, *params) - values, expected[1:]
        )
        assert (2 * constrained.cost - min_rss) / (min_rss / 26) == pytest.approx(stats.f.ppf(0.95, 1, 26), rel=0.05)


def test_interval_has_nominal_coverage():
    curves = [fit_dose_curve(DOSES, simulate_response(seed)) for seed in range(200)]
    assert 0.9 <= np.mean([curve.ec50_low < 1.5 < curve.ec50_high for curve in curves]) <= 0.99


def test_flat_response_has_no_ec50():
    for values in (simulate_response(0, end=10), np.ones(30)):
        curve = fit_dose_curve(DOSES, values)
        assert curve.status == "no response"
        assert np.isnan(curve.ec50)


def test_curve_without_plateau_has_an_open_interval():
    curve = fit_dose_curve(DOSES, simulate_response(0, ec50=2000, hill=1, end=300))
    assert (curve.status, curve.direction, curve.ec50_high) == ("incomplete", "rising", np.inf)


def test_noise_free_data_give_the_exact_ec50():
    assert fit_dose_curve(DOSES, simulate_response(0, std=0)).ec50 == pytest.approx(1.5, rel=1e-3)
