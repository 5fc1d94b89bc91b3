"""Odds ratios of an unpenalized logistic regression, with Wald intervals."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from medml.errors import warn
from medml.learn.experiment import Experiment
from medml.learn.solvers.glm import compute_information, fit_glm
from medml.numerics.anova import combine_codes, compute_group_means

COLUMNS = ["feature", "class", "reference", "odds_ratio", "odds_ratio_low", "odds_ratio_high", "p"]


def estimate_odds_ratios(experiment: Experiment) -> pd.DataFrame:
    """Return the odds ratio per unit of each feature, and of each level against the first, in the training samples.

    With groups, the standard errors are cluster-robust, as those of ``rms::robcov``. There is no row if the maximum
    likelihood estimate does not exist.
    """
    dataset, encoder = experiment.dataset, experiment.encoder
    rows = np.flatnonzero(experiment.splits[0].final >= 0)
    columns, scaler, X = dataset.fit_preprocessing(rows, normalizer=dataset.fit_normalizer(rows))
    names = pd.Index(encoder.columns)[columns]
    is_term = ~names.isin([f"{name}={levels[0]}" for name, levels in encoder.levels.items() if levels])
    is_term |= dataset.select is not None  # The reference level need not be among the selected columns.
    order = np.arange(len(dataset.classes))[:: -1 if dataset.positive_index == 0 else 1]
    Y = dataset.encode_targets(rows)[:, order]
    fit = fit_glm(X[:, is_term], Y)
    if not fit.has_converged:
        warn(
            "The features separate the classes completely, so unpenalized logistic regression has no finite odds "
            "ratios. Use fewer features (train.features), or a penalty."
        )
        return pd.DataFrame(columns=COLUMNS)
    covariance = np.linalg.pinv(compute_information(fit.design, fit.probabilities), hermitian=True)
    if (groups := combine_codes(experiment.grouping.codes[rows])).max() < len(rows) - 1:
        gradients = ((Y - fit.probabilities)[:, 1:, None] * fit.design[:, None]).reshape(len(rows), -1)
        influences = (compute_group_means(gradients, groups) * np.bincount(groups)[:, None]) @ covariance
        covariance = influences.T @ influences
    factors = scaler.scale_factor[is_term][fit.is_estimable, None]
    estimates = (fit.coef[1:] * factors).ravel()
    errors = (np.sqrt(covariance.diagonal()).reshape(fit.coef.shape[::-1]).T[1:] * factors).ravel()
    reference, *classes = np.array(dataset.classes)[order].tolist()
    index = pd.MultiIndex.from_product([names[is_term][fit.is_estimable], classes, [reference]], names=COLUMNS[:3])
    with np.errstate(over="ignore"):
        ratios = np.exp(estimates + np.outer(ndtri([0.5, 0.025, 0.975]), errors))
    return pd.DataFrame(np.c_[ratios.T, 2 * ndtr(-np.abs(estimates / errors))], index, COLUMNS[3:]).reset_index()
