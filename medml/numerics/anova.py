"""Analysis of variance of many columns at once."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc
lazy from scipy.sparse import csr_array


class GroupEffect(NamedTuple):
    """`fraction` is the adjusted fraction of variance that groups explain (epsilon squared); 1 if they explain all."""

    fraction: float
    p: float


def compute_group_means(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return the mean row of `values` for each of the codes 0, 1, 2, ..."""
    return csr_array((1 / np.bincount(codes)[codes], (codes, np.arange(len(codes))))) @ values


def subtract_group_means(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return values - compute_group_means(values, codes)[codes]


def combine_codes(*factors: np.ndarray) -> np.ndarray:
    """Number the distinct combinations of integer codes from 0."""
    codes = np.zeros(len(factors[0]), int)
    for factor in factors:
        codes = np.unique(codes * (np.ptp(factor) + 1) + factor, return_inverse=True)[1]
    return codes


def measure_group_effect(values: np.ndarray, groups: np.ndarray, strata: np.ndarray | None = None) -> GroupEffect:
    """Test whether rows of one group are more alike than other rows of their stratum.

    The F test pools the columns of `values`, with Box's (1954) correction for their correlation.
    """
    strata = np.zeros(len(groups), int) if strata is None else combine_codes(strata)
    cells = combine_codes(strata, groups)
    between_df, within_df = cells.max() - strata.max(), len(cells) - cells.max() - 1
    residuals = subtract_group_means(values, strata)
    total, within = np.sum(residuals**2), np.sum(subtract_group_means(residuals, cells) ** 2)
    if not (between_df and within_df and total > 1e-12):
        return GroupEffect(0.0, 1.0)
    gram = residuals @ residuals.T if len(residuals) < residuals.shape[1] else residuals.T @ residuals
    dimension = total**2 / np.sum(gram**2)
    ratio = max(total - within, 0) / between_df / max(within / within_df, 1e-12 * total)
    fraction = 1 - within / within_df / (total / (between_df + within_df))
    return GroupEffect(float(fraction), float(fdtrc(between_df * dimension, within_df * dimension, ratio)))
