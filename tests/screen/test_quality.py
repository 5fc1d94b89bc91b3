import numpy as np
import pandas as pd
import pytest
from scipy import stats

from medml.errors import MedmlWarning
from medml.screen import analyze_screen
from medml.screen.quality import warn_about_quality
from medml.simulate.wells import simulate_wells


@pytest.fixture(scope="module")
def result():
    wells = simulate_wells(0, gene_count=368, plate_count=2, hit_count=60, readout="area")
    wells.loc[wells["gene"].between("G000", "G007"), ["role", "area"]] = "positive", 0.0
    wells["area"] += (wells["role"] == "positive") * np.random.default_rng(0).normal(400, 10, len(wells))
    wells["area"] += 15 * ((wells["plate"] == "P1") & (wells["row"].isin([0, 15]) | wells["column"].isin([0, 23])))
    with pytest.warns(MedmlWarning):
        return analyze_screen(wells, ["area"])


def test_assay_window_matches_its_definitions(result):
    scores, plates = result.scores, result.plates
    low, high = (scores.query(f"plate == 'P2' and role == '{role}'")["value"] for role in ("negative", "positive"))
    mads = sum(stats.median_abs_deviation(values, scale="normal") for values in (low, high))
    assert plates["z_prime"][1] == pytest.approx(1 - 3 * (low.std() + high.std()) / (high.mean() - low.mean()))
    assert plates["robust_z_prime"][1] == pytest.approx(1 - 3 * mads / (high.median() - low.median()), abs=1e-5)
    assert plates["ssmd"][1] == pytest.approx((high.mean() - low.mean()) / np.sqrt(low.var() + high.var()))


def test_replicate_correlation_and_kruskal_wallis_match_scipy(result):
    scores, plates = result.scores, result.plates
    pairs = scores[scores["is_tested"]].pivot(index="treatment", columns="plate", values="z")
    np.testing.assert_allclose(plates["replicate_r"], stats.pearsonr(pairs["P1"], pairs["P2"]).statistic)
    rows = scores.query("plate == 'P2' and role != 'positive'").eval("z = z + position_z").groupby("row")["z"]
    assert plates["row_p"][1] == pytest.approx(stats.kruskal(*(z for _, z in rows)).pvalue)


def test_edge_effect_is_reported_before_its_removal(result):
    with pytest.warns(MedmlWarning, match="removed from area on plate P1"):
        warn_about_quality(result.plates)
    assert result.plates["edge_effect"][0] > 1 > abs(result.plates["edge_effect"][1])


@pytest.mark.filterwarnings("ignore::medml.errors.MedmlWarning")
@pytest.mark.parametrize("control_count", [1, 4])
def test_plate_with_inactive_positive_controls_fails(control_count):
    wells = simulate_wells(0, gene_count=30, control_count=2 * control_count, plate_count=12)
    is_positive = (wells["role"] == "negative") & (wells.index % 2 == 0)
    wells["role"] = wells["role"].mask(is_positive, "positive")
    wells["area"] *= np.where(is_positive & (wells["plate"] != "P5"), 0.3, 1)
    wells["area"] *= np.where((wells["plate"] == "P5") & (wells["role"] == "sample"), np.linspace(1, 9, len(wells)), 1)
    result = analyze_screen(wells, ["area"])
    expected = analyze_screen(wells.query("plate != 'P5'"), ["area"]).hits
    columns = ["treatment", "p", "effect", "wells", "percent_of_control"]
    pd.testing.assert_frame_equal(result.hits[columns], expected[columns])
    plates = result.plates.set_index("plate")
    assert list(plates.index[plates["status"] == "failed"]) == ["P5"]
    assert plates["is_pooled"].eq(control_count == 1).all()
    assert plates["z_prime"].median() == pytest.approx(1 - 3 * 1.3 * 0.03 / 0.7, abs=0.08)


@pytest.mark.filterwarnings("ignore::medml.errors.MedmlWarning")
def test_single_inactive_control_does_not_fail_a_plate_whose_samples_are_reproduced():
    wells = simulate_wells(0, gene_count=30, control_count=2, plate_count=6)
    is_positive = (wells["role"] == "negative") & (wells.index % 2 == 0)
    wells["role"] = wells["role"].mask(is_positive, "positive")
    wells["area"] *= np.where((is_positive & (wells["plate"] != "P5")) | wells["gene"].isin(["G001", "G002"]), 0.3, 1)
    assert analyze_screen(wells, ["area"]).plates["status"].eq("ok").all()
