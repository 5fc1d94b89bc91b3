"""Aggregation of well scores to conditions, reagents and treatments, and control of the false discovery rate."""

from enum import StrEnum

import numpy as np
import pandas as pd
from scipy import special

from medml.numerics.multiple_testing import adjust_p_values

PROFILE = "profile"  # the readout of all features together
_TAILS = ["p_up", "p_down"]


class Evidence(StrEnum):
    """The support for a treatment's effect. The values are the column `evidence` of screen/hits.csv."""

    CONFIRMED = "confirmed"
    SINGLE_REAGENT = "single_reagent"
    DISCORDANT = "discordant"
    UNREPLICATED = "unreplicated"


def summarize_conditions(scores: pd.DataFrame) -> pd.DataFrame:
    """Return one row per readout, condition and time point: its t test and the means over its scored wells."""
    wells = scores[scores["is_tested"]]
    is_scored = wells["t"].notna()
    wells = wells.assign(mean=wells["value"].where(is_scored), baseline=wells["center"].where(is_scored))
    wells["effect"] = wells["mean"] - wells["baseline"]
    grouped = wells.groupby(["readout", "condition", "time"], sort=False)
    names = wells.loc[grouped.cumcount() == 0, ["treatment", "reagent", "stratum", "dose", "series"]]
    statistics = ["mean", "baseline", "effect", "z", "count", "cell_loss", "percent_of_control", "strength"]
    means = grouped[["t", "df", *statistics]].mean()
    tests = names.set_axis(means.index).join(means).assign(se=grouped["effect"].sem(), wells=grouped["t"].count())
    tail = special.stdtr(tests["df"], -tests["t"].abs())
    tests["p_up"], tests["p_down"] = tail.where(tests["t"] > 0, 1 - tail), tail.where(tests["t"] < 0, 1 - tail)
    return tests.reset_index()


def summarize_reagents(conditions: pd.DataFrame, direction: str) -> pd.DataFrame:
    """Return one row per readout, treatment and reagent, at the dose, time point and stratum of its smallest p value.

    The one-sided p values are multiplied by the number of comparisons (Bonferroni), which is valid under any
    correlation. A reagent without a test is reported at the dose and time point of its largest cell loss.
    """
    keys, tests = ["readout", "treatment", "reagent"], conditions.copy()
    if direction != "both":
        tests.loc[tests["readout"] != PROFILE, "p_down" if direction == "up" else "p_up"] = np.nan
    tests["p"] = _combine_tails(tests)
    codes = tests.groupby(keys, sort=False).ngroup()
    for tail in _TAILS:
        p_values = tests[tail].groupby(codes)
        tests[tail] = (p_values.transform("min") * p_values.transform("count")).clip(1e-300, 1)
    tests["total_wells"] = tests["wells"].groupby([codes, tests["time"]]).transform("sum")
    order = np.lexsort((-tests["cell_loss"], -tests["t"].abs(), tests["p"]))
    reagents = tests.iloc[order[~codes.iloc[order].duplicated()]].assign(p=_combine_tails)
    statistics = ["effect", "z", "dose", "time", "stratum", "count", "cell_loss", "wells", "percent_of_control", "p"]
    return reagents[[*keys, *statistics, *_TAILS, "baseline", "strength", "total_wells"]]


def call_hits(
    reagents: pd.DataFrame, fdr: float, min_effect: float, primary: str | None, independent_readouts: list[str]
) -> pd.DataFrame:
    """Return one row per readout and treatment: hits first, each part by the effect times t of the best reagent.

    If most treatments have several reagents, such a treatment is tested without its strongest (the partial conjunction
    test of Benjamini and Heller 2008), so one off-target reagent is not a hit. In a library of single reagents, a
    second one must not raise the standard. P values are combined by Fisher's method in `independent_readouts`, and
    elsewhere, as reagents share the error of a few controls, by Simes's.
    """
    reagents = reagents.reset_index(drop=True)
    grouped = reagents.groupby(["readout", "treatment"], sort=False)
    codes, hits = grouped.ngroup(), grouped[["dose", "time", "stratum"]].first(skipna=False).reset_index()
    hits["wells"], hits["reagents"] = grouped["wells"].sum().to_numpy(), grouped.size().to_numpy()
    needs_two = needs_two_reagents(hits["reagents"])
    is_independent = hits["readout"].isin(independent_readouts) & needs_two
    for tail in _TAILS:
        ranks = reagents[tail].groupby(codes).rank("first") - codes.map(needs_two)
        kept = reagents[tail].where(ranks > 0)
        simes = (kept / ranks).groupby(codes).min() * kept.groupby(codes).count()
        hits[tail] = _combine_by_fisher(kept, codes).where(is_independent, simes)
    hits["p"] = _combine_tails(hits)

    # The product of size and significance, like the pi value of Xiao et al. (2014).
    tails, sizes = hits[_TAILS].fillna(2), reagents["effect"].abs()
    scores = reagents["strength"] * sizes / sizes.where(sizes > 0).groupby(reagents["readout"]).transform("median")
    up = scores.where(reagents["p_up"].notna()).groupby(codes).max().fillna(-np.inf)
    down = (-scores).where(reagents["p_down"].notna()).groupby(codes).max().fillna(-np.inf)
    is_up = (tails["p_up"] < tails["p_down"]).where(hits["p"] < 0.05, up >= down)
    is_agreeing = reagents["p_up"].where(codes.map(is_up), reagents["p_down"]) <= 0.05
    hits["agreeing"] = is_agreeing.groupby(codes).sum()
    # Where one reagent suffices, the inactive others would halve the effect.
    is_reported = is_agreeing | codes.map(needs_two | (hits["agreeing"] == 0))
    statistics = reagents[["effect", "z", "count", "cell_loss", "percent_of_control", "baseline"]]
    hits = hits.join(statistics.where(is_reported, axis=0).groupby(codes).median())
    hits["q"] = compute_q_values(hits["p"], hits["readout"])
    hits["hit"] = (hits["q"] <= fdr) & ~(hits["effect"].abs() < min_effect * hits["baseline"].abs())
    evidence = {
        "": hits["p"].isna() | (hits["agreeing"] == 0),
        Evidence.CONFIRMED: hits["agreeing"] > 1,
        Evidence.DISCORDANT: grouped["p"].count().to_numpy() > 1,
        Evidence.UNREPLICATED: grouped["total_wells"].sum().to_numpy() < 2,
        Evidence.SINGLE_REAGENT: grouped["reagent"].first().to_numpy() != "",
    }
    hits["evidence"] = np.select(list(evidence.values()), list(evidence), Evidence.CONFIRMED)
    hits.loc[~hits["hit"] & (hits["evidence"] == Evidence.CONFIRMED), "evidence"] = ""
    order = np.lexsort((-hits["effect"].abs(), -up.where(is_up, down), hits["readout"] != primary, ~hits["hit"]))
    statistics = ["effect", "z", "p", "q", "hit", "reagents", "agreeing", "wells", "count", "cell_loss", "dose", "time"]
    columns = ["treatment", "readout", *statistics, "stratum", "percent_of_control", "evidence"]
    return hits.iloc[order][columns].reset_index(drop=True)


def needs_two_reagents(reagent_counts: pd.Series) -> pd.Series:
    """Flag the treatments with several reagents, if most have several."""
    return (reagent_counts > 1) & ((reagent_counts > 1).mean() > 0.5)


def list_source_wells(table: pd.DataFrame) -> pd.Series:
    """Return the wells of each tested treatment of a design table as text, such as "P1/A03; P2/A03"."""
    wells = table[table["is_tested"] & (table["exclusion"] == "")].drop_duplicates(["plate", "well"])
    names: dict[str, list[str]] = {}
    well_ids = (wells["plate"] + "/" + wells["well"]).str.removeprefix("/")
    for treatment, well_id in zip(wells["treatment"].tolist(), well_ids.tolist(), strict=True):
        names.setdefault(treatment, []).append(well_id)
    return pd.Series({treatment: "; ".join(texts) for treatment, texts in names.items()}, dtype="str")


def _combine_by_fisher(p_values: pd.Series, codes: pd.Series) -> pd.Series:
    chi_squared = (-2 * np.log(p_values)).groupby(codes)
    return special.chdtrc(2 * chi_squared.count().replace(0, np.nan), chi_squared.sum())


def _combine_tails(tests: pd.DataFrame) -> pd.Series:
    """Return the two-sided p value, or the one-sided one if the other is NaN."""
    side_count = tests["p_up"].notna().astype(int) + tests["p_down"].notna()
    return (side_count * np.fmin(tests["p_up"], tests["p_down"])).clip(upper=1)


def compute_q_values(p_values: pd.Series, readouts: pd.Series) -> pd.Series:
    """Apply Benjamini-Hochberg within each readout, with the readout's own adjusted p value as a lower bound.

    A readout's smallest q value is a p value for its global null hypothesis (Simes). Adjusting these across readouts
    keeps the probability of any hit in a null screen at the nominal rate, for any number of readouts.
    """
    q_values = p_values.groupby(readouts).transform(adjust_p_values)
    return np.maximum(q_values, readouts.map(adjust_p_values(q_values.groupby(readouts).min())).astype(float))
