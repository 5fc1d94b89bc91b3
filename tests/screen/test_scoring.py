"""Scoring and hit calling on simulated wells."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.screens import estimate_fdr_and_recall, estimate_null_rates
from medml.errors import MedmlWarning
from medml.numerics.multiple_testing import adjust_p_values
from medml.screen import analyze_screen
from medml.screen.baseline import compute_group_medians
from medml.screen.hits import compute_q_values
from medml.simulate.wells import simulate_wells


def simulate_normal_wells(seed=0, **options):
    """Simulate wells whose readout `x` is standard normal plus a plate effect."""
    wells, rng = simulate_wells(seed, **{"gene_count": 40, "control_count": 8} | options), np.random.default_rng(seed)
    return wells.assign(count=300, x=rng.normal(size=len(wells)) - 5 * pd.factorize(wells["plate"])[0])


def compute_hits(wells, readout="x", **settings):
    return analyze_screen(wells, [readout], **settings).hits.set_index("treatment")


def test_without_replicates_the_test_is_students_t_against_the_controls():
    wells = simulate_normal_wells(plate_count=1, gene_count=10)
    controls, samples = (wells.loc[wells["role"] == role] for role in ("negative", "sample"))
    expected = [stats.ttest_ind([value], controls["x"]).pvalue for value in samples["x"]]
    hits = compute_hits(wells).loc[samples["gene"]]
    np.testing.assert_allclose(hits["p"], expected)
    np.testing.assert_allclose(hits["effect"], samples["x"] - controls["x"].mean())
    np.testing.assert_allclose(hits["q"], stats.false_discovery_control(expected))


def test_variance_and_df_match_a_linear_model():
    wells = simulate_normal_wells().drop(index=[3, 50, 51]).reset_index(drop=True)
    # Controls and samples each get a level per plate, and each gene an effect.
    model = pd.get_dummies(pd.DataFrame({"level": wells["plate"] + wells["role"], "gene": wells["gene"]})).astype(float)
    coefficients, _, rank, _ = np.linalg.lstsq(model, wells["x"])
    noise = analyze_screen(wells, ["x"], normalize="negative").noise.iloc[0]
    assert noise["df"] == len(wells) - rank
    assert noise["sd"] ** 2 == pytest.approx(((wells["x"] - model @ coefficients) ** 2).sum() / noise["df"])


def test_null_screens_control_the_false_positive_rate():
    assert estimate_null_rates(15, gene_count=60, control_count=8)[0] <= 0.15


def test_simulated_hits_are_detected():
    false_discovery_rate, recall = estimate_fdr_and_recall(6, "area")
    assert false_discovery_rate <= 0.1
    assert recall >= 0.85


def test_single_cell_is_not_significant_when_all_controls_are_zero():
    wells = simulate_normal_wells(plate_count=1).assign(count=200, fraction_x=0.0)
    wells.loc[[0, 1], "fraction_x"] = 1 / 200, 40 / 200
    hits = compute_hits(wells, "fraction_x")
    assert list(hits.index[hits["hit"]]) == ["G001"]
    assert 0 < hits.loc["G000", "z"] < 2


def test_smallest_step_is_not_significant_without_cell_counts():
    wells = simulate_normal_wells().assign(count=np.nan, x=0.0)
    wells.loc[0, "x"] = 0.005
    wells.loc[wells["gene"] == "G001", "x"] = 0.2
    hits = compute_hits(wells)
    assert list(hits.index[hits["hit"]]) == ["G001"]


def test_well_with_few_cells_is_scored_on_count_only():
    wells = simulate_wells(0, gene_count=40)
    wells.loc[wells["gene"] == "G000", ["count", "fraction_mitotic"]] = 5, 1.0
    hits = analyze_screen(wells, ["count", "fraction_mitotic"]).hits.query("treatment == 'G000'").set_index("readout")
    assert hits["hit"].to_dict() == {"count": True, "fraction_mitotic": False}
    assert (hits["cell_loss"] > 0.95).all()


def test_small_well_requires_a_larger_effect():
    wells = simulate_wells(0, gene_count=40)
    wells.loc[wells["gene"] == "G000", "count"] = 25
    wells.loc[wells["gene"] <= "G001", "area"] = (
        wells.groupby("plate")["area"].transform("median").where(wells["gene"] != "").mul(1.12).fillna(wells["area"])
    )
    hits = compute_hits(wells, "area")
    assert hits.loc["G001", "hit"]
    assert not hits.loc["G000", "hit"]


def test_outlying_controls_do_not_change_p_values():
    wells = simulate_normal_wells()
    wells.loc[wells["gene"] == "G000", "x"] += 4
    outliers = wells[wells["role"] == "negative"].groupby("plate").head(1).index
    contaminated = wells.assign(x=wells["x"] + 50 * wells.index.isin(outliers))
    result = analyze_screen(contaminated, ["x"])
    assert list(result.scores.index[result.scores["is_outlier"]]) == list(outliers)
    np.testing.assert_allclose(result.hits["p"], compute_hits(wells.drop(index=outliers).reset_index(drop=True))["p"])
    assert result.hits["hit"][0]


def test_single_outlier_replicate_is_not_significant():
    wells = simulate_normal_wells()
    wells.loc[0, "x"] += 40
    assert compute_hits(wells).loc["G000", "p"] > 0.1


def test_plate_without_controls_is_unscorable():
    wells = simulate_normal_wells().query("plate != 'P2' or role == 'sample'").reset_index(drop=True)
    with pytest.warns(MedmlWarning, match="Too few negative controls to score plate P2"):
        result = analyze_screen(wells, ["x"])
    assert result.scores["z"].isna().eq(wells["plate"] == "P2").all()
    assert (result.hits["wells"] == 2).all()


def test_gene_requires_two_concordant_reagents():
    wells = simulate_normal_wells(gene_count=80).assign(sirna=lambda table: table["gene"])
    wells["gene"] = wells["gene"].map(lambda name: name and f"gene{int(name[1:]) // 4}")
    shifts = {"G000": 30, "G004": 5, "G005": 5, "G008": 10, "G009": -10}  # off-target; two agree; two disagree
    wells["x"] += wells["sirna"].map(shifts).fillna(0)
    hits = compute_hits(wells)
    assert list(hits.index[hits["hit"]]) == ["gene1"]
    assert hits.loc["gene1", ["reagents", "agreeing", "wells"]].tolist() == [4, 2, 12]


def test_time_course_is_scored_at_its_largest_t():
    wells = pd.concat([simulate_normal_wells(time).assign(time=str(time)) for time in range(10)], ignore_index=True)
    wells.loc[(wells["gene"] == "G000") & (wells["time"] == "6"), "x"] += 5
    result = analyze_screen(wells, ["x"])
    assert result.hits.loc[0, ["treatment", "time", "hit"]].tolist() == ["G000", "6", True]
    condition = result.conditions.query("treatment == 'G000' and time == '6'").iloc[0]
    assert result.hits["p"][0] == pytest.approx(10 * 2 * stats.t.sf(condition["t"], condition["df"]))


def test_b_score_removes_row_and_column_effects():
    wells = simulate_normal_wells(gene_count=368, control_count=16)
    wells["x"] += 4.0 * (wells["row"] == 0) - 4.0 * (wells["column"] == 23) + 5.0 * (wells["gene"] == "G000")
    assert compute_hits(wells, normalize="samples")["hit"].sum() > 20
    polished = compute_hits(wells, normalize="b_score")
    assert polished.index[0] == "G000"
    assert polished["hit"].sum() <= 2


def test_leave_one_out_group_medians():
    rng = np.random.default_rng(0)
    values, groups, mask = rng.normal(size=60), rng.integers(5, size=60), rng.random(60) < 0.8
    others = [mask & (groups == groups[well]) & (np.arange(60) != well) for well in range(60)]
    np.testing.assert_allclose(
        compute_group_medians(values, groups, mask, leave_one_out=True), [np.median(values[other]) for other in others]
    )


def test_q_values_are_adjusted_across_readouts():
    p = pd.Series([0.02, 0.9, 0.8, 0.7, 1e-6, 0.03, np.nan])
    readouts = pd.Series(list("aabbccc"))
    np.testing.assert_allclose(compute_q_values(p, readouts), [0.06, 0.9, 0.8, 0.8, 6e-6, 0.03, np.nan])
    np.testing.assert_allclose(adjust_p_values(p)[:6], stats.false_discovery_control(p[:6]))


def test_plate_with_higher_variance_has_comparable_z_scores():
    wells = simulate_normal_wells(gene_count=100, control_count=16, plate_count=6)
    wells["gene"] = wells["gene"].where(wells["gene"] == "", wells["plate"] + wells["gene"])  # no replicates
    wells["x"] *= np.where(wells["plate"] == "P1", 2, 1)
    z = analyze_screen(wells, ["x"]).scores.groupby(wells["plate"] == "P1")["z"].std()
    assert z[True] / z[False] < 1.3


def test_reagents_estimate_the_error_of_a_pilot_with_three_controls():
    genes = ["negative"] * 3 + [f"g{index}" for index in range(6) for _ in range(3)]
    signal = np.random.default_rng(0).normal(100, 1, len(genes)) + 6 * (np.array(genes) == "g2")
    wells = pd.DataFrame({"well": [f"A{column:02d}" for column in range(1, 22)], "gene": genes, "signal": signal})
    result = analyze_screen(wells.assign(sirna=list("abc") * 7), ["signal"])
    assert result.noise["df"].item() == 2 + 6 * 2
    assert result.hits.query("hit")["treatment"].tolist() == ["g2"]
