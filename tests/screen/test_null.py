import numpy as np
import pytest

from medml.screen.null import fit_empirical_null, fit_variance_prior


def test_empirical_null_recovers_the_inactive_majority():
    rng = np.random.default_rng(0)
    null = fit_empirical_null(np.r_[rng.normal(0.5, 2, 7000), rng.normal(15, 2, 3000)], min_std=1)
    assert (null.mean, null.std) == pytest.approx((0.5, 2), abs=0.08)


@pytest.mark.parametrize("prior_df", [4, 6, np.inf])
def test_variance_prior_recovers_its_degrees_of_freedom(prior_df):
    rng = np.random.default_rng(0)
    variances = 1 if np.isinf(prior_df) else 0.7 * prior_df / rng.chisquare(prior_df, 3000)
    prior = fit_variance_prior(variances * rng.chisquare(3, 3000) / 3, np.full(3000, 3))
    assert prior == pytest.approx((1 if np.isinf(prior_df) else 0.7, prior_df), rel=0.1)
