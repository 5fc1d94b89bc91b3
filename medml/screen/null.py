"""Empirical Bayes estimates: the null distribution of many z scores, and the prior of many variances."""

from typing import NamedTuple

import numpy as np
from scipy import special

_TRUNCATION = 3.0  # standard deviations
_TRUNCATED_VARIANCE = special.chdtr(3, _TRUNCATION**2) / special.chdtr(1, _TRUNCATION**2)
_NULL_EFFICIENCY = 0.6  # of the truncated variance, relative to the sample variance of normal data
_MAX_VARIANCE_COUNT = 4000  # the prior is fitted to an evenly spaced subset


class EmpiricalNull(NamedTuple):
    """A normal distribution, and the degrees of freedom of its estimated standard deviation."""

    mean: float
    std: float
    df: float


class VariancePrior(NamedTuple):
    """A scaled inverse chi-squared distribution. With infinite `df`, all variances equal `scale`."""

    scale: float = 1.0
    df: float = np.inf


def compute_group_modes(values: np.ndarray, groups: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return, for each well, the median of the shortest half of its group's values in `mask` (the shorth)."""
    modes = np.full(groups.max(initial=0) + 1, np.nan)
    order = np.flatnonzero(mask)[np.argsort(groups[mask], kind="stable")]
    codes, starts = np.unique(groups[order], return_index=True)
    for code, members in zip(codes, np.split(values[order], starts[1:]), strict=False):
        members.sort()
        span = len(members) // 2
        first = np.argmin(members[span:] - members[: len(members) - span])
        modes[code] = (members[first + span // 2] + members[first + (span + 1) // 2]) / 2
    return modes[groups]


def fit_empirical_null(values: np.ndarray, min_std: float = 0) -> EmpiricalNull:
    """Fit a truncated normal distribution to the central peak of `values` (Efron 2004).

    The interval starts at the shortest half and is updated until it is stable, so hits need only be a minority. A
    positive `min_std` is the theoretical standard deviation, which is both the initial value and a lower bound.
    """
    values = values[np.isfinite(values)]
    if len(values) < 3:
        return EmpiricalNull(0.0, min_std or np.nan, np.nan)
    mean = compute_group_modes(values, np.zeros(len(values), int), np.ones(len(values), bool))[0]
    std, inlier_count = min_std or np.median(np.abs(values - mean)) / special.ndtri(0.75), 0
    for _ in range(30):
        inliers = values[np.abs(values - mean) <= _TRUNCATION * std]
        if len(inliers) == inlier_count or len(inliers) < 2:
            break
        mean, inlier_count = inliers.mean(), len(inliers)
        std = max(np.sqrt(inliers.var(ddof=1) / _TRUNCATED_VARIANCE), min_std)
    return EmpiricalNull(float(mean), float(std), _NULL_EFFICIENCY * max(inlier_count - 1, 1))


def fit_variance_prior(ratios: np.ndarray, df: np.ndarray, max_ratio: float = np.inf) -> VariancePrior:
    """Fit the prior of Smyth (2004) by maximum likelihood to sample variances, as `ratios` to the pooled variance.

    Ratios below 1/2 are censored, because ties in counts would pass for differences in variance, and those above
    `max_ratio` are truncated as outliers. The prior is degenerate unless equal variances are rejected at the 5% level.
    """
    step = len(ratios) // _MAX_VARIANCE_COUNT + 1
    ratios, df = (array[ratios < max_ratio][::step] for array in (ratios, df))
    all_df, all_counts = np.unique(df, return_counts=True)
    is_censored = ratios < 0.5
    censored_df, censored_counts = np.unique(df[is_censored], return_counts=True)
    ratios, df, scales = ratios[~is_censored], df[~is_censored], np.geomspace(0.25, 1.5, 14)[:, None]
    if len(ratios) < 8:
        return VariancePrior()
    prior_dfs = [1e4, 50, 25, 14, 9, 6, 4, 3]
    distinct_df, df_counts = np.unique(df, return_counts=True)

    def compute_log_likelihoods(prior_df: float) -> np.ndarray:
        odds = df * ratios / (prior_df * scales)
        densities = (df / 2 * np.log(odds) - (df + prior_df) / 2 * np.log1p(odds)).sum(axis=1)
        densities -= special.betaln(distinct_df / 2, prior_df / 2) @ df_counts
        densities -= np.log(special.fdtr(all_df, prior_df, min(max_ratio, 1e9) / scales)) @ all_counts
        return densities + np.log(special.fdtr(censored_df, prior_df, 0.5 / scales)) @ censored_counts

    log_likelihoods = np.array([compute_log_likelihoods(prior_df) for prior_df in prior_dfs])
    row, column = np.unravel_index(log_likelihoods.argmax(), log_likelihoods.shape)
    if 2 * (log_likelihoods.max() - log_likelihoods[0].max()) < special.chdtri(1, 0.1):
        return VariancePrior()
    return VariancePrior(float(scales[column, 0]), prior_dfs[row])
