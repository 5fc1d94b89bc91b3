"""Differential expression: limma's linear model and moderated t test (Smyth 2004), for each feature and class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special
lazy from scipy.interpolate import CubicSpline
lazy from scipy.optimize import brentq

from medml.numerics.anova import combine_codes, compute_group_means
from medml.numerics.chunks import list_chunks
from medml.numerics.multiple_testing import adjust_p_values

_MIN_PRIOR_DF = 1  # Below this, the variances have nothing in common, as when features have different units.
_MAX_PAIRED_SUBJECTS = 500
_CHUNK_VALUE_COUNT = 1 << 18


@dataclass(frozen=True)
class DifferentialResult:
    """The tests of all features.

    Attributes
    ----------
    table : DataFrame
        `feature`, `class`, `log_fc`, `t`, `p`, `q` (Benjamini-Hochberg, within the class) and `mean`. The statistics
        are NaN where the samples do not determine the difference.
    prior_df : float
        The degrees of freedom that each feature borrows from the others; 0 for ordinary t tests.
    unit_count : int
        The number of independent observations, after each subject's repeats are averaged.
    is_paired : bool
        Whether classes were compared within subjects.
    """

    table: pd.DataFrame
    prior_df: float
    unit_count: int
    is_paired: bool


def compare_classes(
    features: pd.DataFrame,
    labels: Sequence | np.ndarray | pd.Series,
    batches: Sequence | np.ndarray | pd.Series | None = None,
    subjects: np.ndarray | None = None,
    *,
    is_regression: bool = False,
    has_trend: bool = False,
) -> DifferentialResult:
    """Test each feature for a difference between each class and the average of the other classes.

    Parameters
    ----------
    features : DataFrame, shape (sample_count, feature_count)
        Numbers, usually log2 expression; NaN where missing.
    labels : array_like, shape (sample_count,)
        Each sample's class or, with `is_regression`, a number whose slope is tested.
    batches : array_like, shape (sample_count,), optional
        A categorical covariate.
    subjects : ndarray of int, shape (sample_count,), optional
        A subject's samples of one class are averaged. If most subjects have several classes, the test is paired.
    is_regression : bool
        Whether `labels` are numbers.
    has_trend : bool
        Whether the prior variance depends on the mean, as it does for log counts (limma-trend; Law et al. 2014).

    Returns
    -------
    result : medml.learn.differential.DifferentialResult
        Its `table` has a row per feature and class, with the difference `log_fc`, `t`, `p` and `q`.

    Examples
    --------
    >>> features = pd.DataFrame({"TP53": [1.0, 2.0, 3.0, 5.0, 6.0, 7.0]})
    >>> compare_classes(features, list("aaabbb")).table[["class", "log_fc", "t"]].round(2).values.tolist()
    [['a', -4.0, -4.9], ['b', 4.0, 4.9]]
    """
    values = features.to_numpy(float)
    classes, codes = np.unique(np.asarray(labels), return_inverse=True)
    if is_regression:
        scale = np.std(outcome := classes[codes].astype(float)) or 1
        design = np.column_stack([(outcome - outcome.mean()) / scale, np.ones(len(codes))])
        classes, contrasts = np.array([""]), np.array([[1 / scale, 0]])
    else:
        design = np.eye(len(classes))[codes]
        contrasts = (len(classes) * np.eye(len(classes)) - 1) / max(len(classes) - 1, 1)
    if batches is not None:
        design = np.hstack([design, _encode_levels(np.asarray(batches))])
    is_paired = False
    if subjects is not None and len(np.unique(subjects)) < len(subjects):
        values, design, is_paired = _average_repeats(values, design, subjects, codes)
    contrasts = np.pad(contrasts, ((0, 0), (0, design.shape[1] - contrasts.shape[1])))
    estimates, unscaled_variances, variances, df, means = _fit_linear_models(values, design, contrasts)
    variances, prior_df = _moderate_variances(variances, df, means if has_trend else None)
    t = estimates / np.sqrt(unscaled_variances * np.where(variances > 0, variances, np.nan))
    p = 2 * special.stdtr(np.minimum(df + prior_df, df.sum()), -np.abs(t))
    q = np.array([adjust_p_values(pd.Series(row)) for row in p])
    table = pd.DataFrame({"feature": features.columns.take(np.tile(np.arange(len(df)), len(classes)))})
    table["class"] = pd.Index(classes.tolist()).repeat(len(df))
    statistics = {"log_fc": estimates, "t": t, "p": p, "q": q, "mean": np.broadcast_to(means, t.shape)}
    table = table.assign(**{name: array.ravel() for name, array in statistics.items()})
    return DifferentialResult(table, prior_df, len(values), is_paired)


def _encode_levels(values: np.ndarray) -> np.ndarray:
    levels, codes = np.unique(values, return_inverse=True)
    return codes[:, None] == np.arange(1, len(levels))


def _average_repeats(
    values: np.ndarray, design: np.ndarray, subjects: np.ndarray, codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return a row per subject and class, with a term per subject if the design is paired."""
    subjects = combine_codes(subjects)
    units = combine_codes(subjects, codes)
    design, subjects = compute_group_means(design, units), subjects[np.unique(units, return_index=True)[1]]
    unit_counts = np.bincount(subjects)
    if is_paired := np.mean(unit_counts > 1) > 0.5 and len(unit_counts) <= _MAX_PAIRED_SUBJECTS:
        design = np.hstack([design, _encode_levels(subjects)])
    means = np.empty((len(design), values.shape[1]))
    for chunk in list_chunks(values.shape[1], len(values), _CHUNK_VALUE_COUNT):
        block = values[:, chunk]
        fractions = compute_group_means(np.isfinite(block) * 1.0, units)
        means[:, chunk] = compute_group_means(np.nan_to_num(block), units) / np.where(fractions > 0, fractions, np.nan)
    return means, design, bool(is_paired)


def _fit_linear_models(values: np.ndarray, design: np.ndarray, contrasts: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each contrast's estimates and unscaled variances, and each feature's residual variance, df and mean."""
    feature_count, (sample_count, term_count) = values.shape[1], design.shape
    estimates, unscaled_variances = np.empty((2, len(contrasts), feature_count))
    variances, df, means = np.empty((3, feature_count))
    complete_fit = _invert_grams((design.T @ design)[None], contrasts)
    has_large_grams = term_count > 30 and np.isnan(values).any()  # Each feature then has a matrix of its own.
    for chunk in list_chunks(feature_count, sample_count * (term_count if has_large_grams else 1), _CHUNK_VALUE_COUNT):
        block, counts, is_observed = values[:, chunk].T, sample_count, None
        sums, (inverses, ranks, unscaled) = block.sum(axis=1), complete_fit
        if not np.isfinite(sums).all():
            is_observed = np.isfinite(block)
            block, counts = np.where(is_observed, block, 0), is_observed.sum(axis=1)
            sums = block.sum(axis=1)
            inverses, ranks, unscaled = _invert_grams((design.T * is_observed[:, None]) @ design, contrasts)
        means[chunk] = sums / np.maximum(counts, 1)
        block = block - means[chunk, None]  # The design spans the intercept, and no contrast depends on it.
        block *= 1 if is_observed is None else is_observed
        coefficients = np.matvec(inverses, block @ design)
        total = np.einsum("ij,ij->i", block, block)
        squares = total - np.vecdot(coefficients, block @ design)
        df[chunk] = counts - ranks
        squares[squares <= 1e-13 * total + 1e-26 * counts * means[chunk] ** 2] = 0  # rounding error
        variances[chunk] = squares / df[chunk].clip(1)
        unscaled_variances[:, chunk] = unscaled.T
        estimates[:, chunk] = contrasts @ coefficients.T + 0 * unscaled.T
    return estimates, unscaled_variances, variances, df, means


def _invert_grams(grams: np.ndarray, contrasts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each X'X's pseudoinverse and rank, and each contrast's unscaled variance; NaN if it is not estimable."""
    eigenvalues, vectors = np.linalg.eigh(grams)
    is_nonzero = eigenvalues > 1e-10 * eigenvalues[:, -1:].clip(1)
    reciprocals = is_nonzero / np.where(is_nonzero, eigenvalues, 1)
    loadings = (contrasts @ vectors) ** 2
    is_estimable = np.matvec(loadings, ~is_nonzero * 1.0) < 1e-10 * (contrasts**2).sum(axis=1)
    variances = np.where(is_estimable, np.matvec(loadings, reciprocals), np.nan)
    return vectors * reciprocals[:, None] @ vectors.mT, is_nonzero.sum(axis=1), variances


def _moderate_variances(variances: np.ndarray, df: np.ndarray, means: np.ndarray | None) -> tuple[np.ndarray, float]:
    """Return the posterior variances and the prior's degrees of freedom, as limma's `squeezeVar` does."""
    is_known = df > 0
    if is_known.sum() < 3 or not np.median(variances[is_known]) > 0:
        return variances, 0.0
    clipped, halves = variances[is_known].clip(1e-5 * np.median(variances[is_known])), df[is_known] / 2
    logs = np.log(clipped) + np.log(halves) - special.digamma(halves)
    basis = np.ones((len(df), 1)) if means is None else _build_spline_basis(means, is_known)
    coefficients, _, rank, _ = np.linalg.lstsq(basis[is_known], logs)
    expected = basis @ coefficients
    distinct, counts = np.unique(halves, return_counts=True)
    excess = np.sum((logs - expected[is_known]) ** 2) / (len(logs) - rank)
    excess -= np.average(special.polygamma(1, distinct), weights=counts)
    if excess <= 1e-8:
        return np.full(len(df), clipped.mean()) if means is None else np.exp(expected), np.inf
    prior_df = 2 * brentq(lambda half: special.polygamma(1, half) - excess, 1e-4, 1e9)
    if prior_df < _MIN_PRIOR_DF:
        return variances, 0.0
    prior_variances = np.exp(expected + special.digamma(prior_df / 2) - np.log(prior_df / 2))
    return (df * variances + prior_df * prior_variances) / (df + prior_df), prior_df


def _build_spline_basis(x: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    """Span the natural cubic splines with up to four knots at quantiles of `x`."""
    knots = np.unique(np.quantile(x[is_known], np.linspace(0, 1, 1 + (is_known.sum() >= np.array([3, 6, 30])).sum())))
    if len(knots) < 2:
        return np.ones((len(x), 1))
    return CubicSpline(knots, np.eye(len(knots)), bc_type="natural")(x.clip(knots[0], knots[-1]))
