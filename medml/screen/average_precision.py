"""The readout `profile`: how well replicates retrieve each other among negative controls (Kalinin et al. 2025)."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from medml.errors import MedmlError
from medml.schema.design import ControlRole, Design
from medml.screen.hits import PROFILE

_MAX_CORRELATION = 0.9
_MAX_MISSING_FRACTION = 0.05
_CHUNK_SIZE = 4_000_000  # values


def compute_mean_average_precision(
    profiles: ArrayLike,
    conditions: ArrayLike,
    plates: ArrayLike,
    is_control: ArrayLike,
    permutation_count: int = 10_000,
    seed: int = 0,
) -> pd.DataFrame:
    """Compute each condition's mean average precision (mAP) against the negative controls, and its p value.

    Each well ranks its replicates and the controls of its own plate by cosine similarity. Controls win ties.

    Parameters
    ----------
    profiles : array_like, shape (well_count, feature_count)
        Finite, normalized features.
    conditions, plates : array_like, shape (well_count,)
        Labels that replicates share, and that a well shares with its controls. A missing condition is not scored.
    is_control : array_like of bool, shape (well_count,)
        True for the negative controls, which are ranked against but not scored.
    permutation_count : int
        The number of random rankings in the null distribution, which is that of copairs.
    seed : int
        Seeds the random rankings. It changes `p`, but not `map`.

    Returns
    -------
    result : DataFrame
        `map`, `p` and the number of `wells`, indexed by the conditions that have replicates and controls.

    Examples
    --------
    >>> profiles = [[1, 0], [1, 0.1], [0, 1], [-1, 0]]
    >>> compute_mean_average_precision(profiles, list("aacc"), [1] * 4, [False, False, True, True])["map"].to_dict()
    {'a': 1.0}
    """
    vectors, is_control = np.array(profiles, float), np.asarray(is_control, bool)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-300)
    (codes, names), plate_codes = pd.factorize(pd.Series(conditions)), pd.factorize(pd.Series(plates))[0]
    wells = pd.DataFrame({"query": np.arange(len(codes)), "code": codes})[~is_control & (codes >= 0)]
    pairs = wells.merge(wells.rename(columns={"query": "match"})).query("query != match")
    queries, matches = pairs["query"].to_numpy(), pairs["match"].to_numpy()
    similarities, controls_ahead = np.empty(len(pairs)), np.empty(len(pairs))
    control_counts = np.bincount(plate_codes, is_control).astype(int)
    for plate, rows in pairs.groupby(plate_codes[queries]).indices.items():
        controls = vectors[is_control & (plate_codes == plate)]
        for chunk in np.array_split(rows, len(rows) * max(controls.shape) // _CHUNK_SIZE + 1):
            similarities[chunk] = np.einsum("ij,ij->i", vectors[queries[chunk]], vectors[matches[chunk]])
            distinct, index = np.unique(queries[chunk], return_inverse=True)
            controls_ahead[chunk] = ((vectors[distinct] @ controls.T)[index] >= similarities[chunk, None]).sum(axis=1)
    ranks = pd.Series(-similarities).groupby(queries).rank("first")
    precisions = (ranks / (ranks + controls_ahead)).groupby(queries).agg(["mean", "size"])
    precisions = precisions.assign(code=codes[precisions.index], controls=control_counts[plate_codes[precisions.index]])
    precisions = precisions[precisions["controls"] > 0]
    result = precisions.groupby("code")["mean"].agg(map="mean", wells="size")

    # Conditions with the same numbers of replicates and controls share one null distribution.
    sizes: dict[int, list[tuple[int, int]]] = {}
    for code, match_count, control_count in precisions[["code", "size", "controls"]].to_numpy().tolist():
        sizes.setdefault(code, []).append((match_count, control_count))
    codes_by_sizes: dict[tuple[tuple[int, int], ...], list[int]] = {}
    for code, well_sizes in sizes.items():
        codes_by_sizes.setdefault(tuple(sorted(well_sizes)), []).append(code)
    distinct_sizes = {size for well_sizes in codes_by_sizes for size in well_sizes}
    nulls = {size: _sample_null(*size, permutation_count, seed) for size in distinct_sizes}
    p_values = pd.Series(np.nan, result.index)
    for key, members in codes_by_sizes.items():
        null = np.mean([nulls[size] for size in key], axis=0)
        exceeding = permutation_count - np.searchsorted(null, result["map"][members] - 1e-12)
        p_values[members] = (exceeding + 1) / (permutation_count + 1)
    return result.assign(p=p_values)[["map", "p", "wells"]].set_axis(names[result.index])


def _sample_null(match_count: int, control_count: int, permutation_count: int, seed: int) -> np.ndarray:
    """Return the sorted average precisions of random rankings."""
    rng = np.random.default_rng(seed)
    # The numbers of controls between successive matches are Dirichlet-multinomial.
    gaps = rng.multinomial(control_count, rng.dirichlet(np.ones(match_count + 1), permutation_count))
    ranks = np.arange(1, match_count + 1)
    return np.sort((ranks / (ranks + gaps[:, :-1].cumsum(axis=1))).mean(axis=1))


def select_features(profiles: pd.DataFrame) -> list[str]:
    """Return the nearly complete features, without those that correlate above 0.9 with an earlier one that is kept."""
    complete = profiles.loc[:, (profiles.isna().mean() <= _MAX_MISSING_FRACTION) & (profiles.std() > 0)].fillna(0)
    is_redundant = np.abs(np.atleast_2d(np.corrcoef(complete, rowvar=False))) > _MAX_CORRELATION
    is_kept = np.zeros(complete.shape[1], bool)
    for index in range(len(is_kept)):
        is_kept[index] = not (is_redundant[index] & is_kept).any()
    return list(complete.columns[is_kept])


def compute_components(profiles: pd.DataFrame, design: Design) -> pd.DataFrame:
    """Rotate the selected features to their principal axes, which leaves every cosine similarity unchanged."""
    has_controls = (design.table["role"][profiles.index] == ControlRole.NEGATIVE).any()
    if profiles.shape[1] < 2 or len(features := select_features(profiles)) < 2 or not has_controls:
        raise MedmlError("screen.readouts: 'profile' needs negative controls and at least 2 uncorrelated features.")
    values = profiles[features].fillna(0).to_numpy()
    axes = np.linalg.eigh(values.T @ values).eigenvectors[:, ::-1][:, : len(values)]
    names = [f"{PROFILE} (component {number})" for number in range(1, axes.shape[1] + 1)]
    return pd.DataFrame(values @ axes, profiles.index, names)


def _test_mean_profiles(
    profiles: pd.DataFrame, position_variances: pd.DataFrame, codes: pd.Series, is_control: pd.Series
) -> pd.Series:
    """Test whether the norm of each condition's mean profile exceeds its error, by the method of Dempster (1958).

    Replicates share the error of their position effect, which a permutation test takes for a treatment effect.
    """
    cells = profiles.groupby(codes.mask(is_control, -1))
    df = (cells.size() - 1).sum()
    error_variances = ((profiles - cells.transform("mean")) ** 2).sum() / df
    grouped = profiles.groupby(codes)
    variances = position_variances.groupby(codes).mean()
    variances += np.outer(1 / grouped.size() + 1 / is_control.sum(), error_variances)
    effective_df = variances.sum(axis=1) ** 2 / (variances**2).sum(axis=1)
    ratios = (grouped.mean() ** 2).sum(axis=1) / variances.sum(axis=1)
    return special.fdtrc(effective_df, effective_df * df, ratios)


def score_profiles(profiles: pd.DataFrame, position_variances: pd.DataFrame, design: Design) -> pd.DataFrame:
    """Return rows like those of `summarize_conditions`, from the results of `remove_position_effects`.

    `effect` is the mAP. Where position effects are uncertain, the mean profile must be significant too.
    """
    table = design.table.loc[profiles.index]
    is_control = table["role"] == ControlRole.NEGATIVE
    codes = design.table.groupby(["condition", "time"], sort=False).ngroup().where(design.table["is_tested"])
    groups = table["baseline_group"]
    result = compute_mean_average_precision(profiles, codes[table.index], groups, is_control)
    if position_variances.any(axis=None):
        mean_p = _test_mean_profiles(profiles, position_variances, codes[table.index], is_control)
        is_uncertain = position_variances.any(axis=1).groupby(codes).any()
        result["p"] = np.fmax(result["p"], mean_p.where(is_uncertain).reindex(result.index))
    grouped = design.table.groupby(codes)
    tests = grouped[["condition", "time", "treatment", "reagent", "stratum", "dose", "series"]].first()
    tests = tests.assign(readout=PROFILE, count=grouped["count"].mean(), effect=result["map"], p_up=result["p"])
    tests["strength"] = -special.ndtri(tests["p_up"].clip(upper=0.5))
    return tests.assign(wells=result["wells"].reindex(tests.index, fill_value=0))
