"""The error variance of wells, and a moderated t test of each condition. `conditions` is 0 for an untested well."""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from medml.screen.baseline import SumOfSquares, average_by_group, find_outliers, sum_by_group
from medml.screen.null import VariancePrior


class ConditionMeans(NamedTuple):
    """The statistics of each well's condition; `mean` is NaN for a well that is not tested."""

    mean: np.ndarray
    variance: np.ndarray  # of the mean, if the pooled variance holds
    variance_ratio: np.ndarray  # the variance of the replicates over the pooled variance
    df: np.ndarray  # of `variance_ratio`

    def moderate_variance(self, prior: VariancePrior, pooled_df: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the posterior variance of each mean, and its degrees of freedom (Smyth 2004).

        A variance that is an outlier under `prior` is not shrunk, as in Phipson et al. (2016).
        """
        weight = self.df / (self.df + prior.df)
        ratios, df = (
            weight * self.variance_ratio + (1 - weight) * prior.scale,
            np.minimum(self.df + prior.df, pooled_df),
        )
        return self.variance * np.where(self.flag_discordant(prior, pooled_df), self.variance_ratio, ratios), df

    def flag_discordant(self, prior: VariancePrior, pooled_df: float) -> np.ndarray:
        """Flag the conditions whose variance is in the upper 1% of its distribution under `prior`."""
        limits = special.fdtri(np.arange(self.df.max(initial=0) + 1).clip(1), min(prior.df, pooled_df), 0.99)
        return self.variance_ratio > prior.scale * limits[self.df.astype(int)]


def find_strongest_wells(residuals: np.ndarray, means: ConditionMeans, conditions: np.ndarray) -> np.ndarray:
    """Flag the well of each condition that lies farthest in the direction of its mean."""
    strengths, maxima = (
        np.nan_to_num(residuals * np.sign(means.mean), nan=-np.inf),
        np.full(conditions.max() + 1, -np.inf),
    )
    np.maximum.at(maxima, conditions, strengths)
    return np.isfinite(means.mean) & (strengths == maxima[conditions])


def average_conditions(
    residuals: np.ndarray,
    variance: np.ndarray,
    center_variance: np.ndarray,
    conditions: np.ndarray,
    groups: np.ndarray,
    mask: np.ndarray,
) -> ConditionMeans:
    """Return each condition's weighted mean over `mask`, with a variance that includes the error of the baselines."""
    is_tested = (conditions > 0) & np.isfinite(residuals + variance)
    weights = np.where(mask := mask & is_tested, 1 / variance, 0)
    mean = np.where(is_tested, average_by_group(residuals, conditions, weights), np.nan)
    plate_weights = sum_by_group(weights, np.unique(conditions * (groups.max() + 1) + groups, return_inverse=True)[1])
    total_weight = np.where(is_tested, sum_by_group(weights, conditions), np.nan)
    mean_variance = (1 + average_by_group(plate_weights * center_variance, conditions, weights)) / total_weight
    df = (sum_by_group(mask, conditions) - 1).clip(0)
    squares = np.where(mask, (residuals - mean) ** 2 / (variance + center_variance), 0)
    return ConditionMeans(mean, mean_variance, sum_by_group(squares, conditions) / df.clip(1), df)


def compute_replicate_ss(
    residuals: np.ndarray, conditions: np.ndarray, groups: np.ndarray, relative_variance: np.ndarray, min_std: float
) -> SumOfSquares:
    """Return the residual sum of squares of an additive model of condition (0: untested) and plate."""
    mask = (conditions > 0) & np.isfinite(residuals)
    mask &= ~find_outliers(residuals, conditions, mask, relative_variance, min_std)
    mask &= sum_by_group(mask, conditions) > 1
    if not mask.any():
        return SumOfSquares(0.0, 0)
    residuals, weights = residuals[mask], 1 / relative_variance[mask]
    conditions, groups = (np.unique(codes[mask], return_inverse=True)[1] for codes in (conditions, groups))
    for codes in (conditions, groups) * 5:
        residuals = residuals - average_by_group(residuals, codes, weights)
    # The model's rank is the node count of the condition-plate graph minus its number of connected components.
    node_count = conditions.max() + groups.max() + 2
    graph = sparse.coo_array((weights, (conditions, conditions.max() + 1 + groups)), shape=(node_count, node_count))
    df = len(residuals) - node_count + connected_components(graph, directed=False, return_labels=False)
    return SumOfSquares(float((residuals**2 * weights).sum()) if df else 0.0, df)


def pool_variances(controls: SumOfSquares, replicates: SumOfSquares) -> SumOfSquares:
    """Pool both, unless the controls vary more: replicates that share a position cannot show position effects."""
    is_testable = controls.df > 0 and replicates.variance > 0
    if is_testable and special.fdtrc(controls.df, replicates.df, controls.variance / replicates.variance) < 0.01:
        return controls
    return SumOfSquares(controls.total + replicates.total, controls.df + replicates.df)
