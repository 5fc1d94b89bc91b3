import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score
from sklearn.metrics.pairwise import cosine_similarity

from benchmarks.screens import read_nelisa_profiles
from medml.design.wells import format_well_name
from medml.errors import MedmlWarning
from medml.screen import analyze_screen, compute_mean_average_precision
from medml.screen.average_precision import select_features
from medml.simulate.wells import simulate_wells


def test_map_matches_scikit_learn():
    profiles = np.random.default_rng(0).normal(size=(12, 5))
    similarities = cosine_similarity(profiles)
    expected = np.mean(
        [average_precision_score(np.arange(11) < 3, np.delete(similarities[row], row)) for row in range(4)]
    )
    result = compute_mean_average_precision(profiles, ["a"] * 12, [1] * 12, np.arange(12) >= 4)
    assert result["map"].item() == pytest.approx(expected)


def test_p_value_of_a_perfect_pair_is_its_probability():
    profiles = np.r_[[[1, 0], [1, 0.01]], np.c_[-np.ones(9), np.arange(9)]]
    result = compute_mean_average_precision(profiles, ["a"] * 11, [1] * 11, np.arange(11) >= 2)
    assert result["p"].item() == pytest.approx(1 / 10, abs=0.01)


def test_map_matches_the_authors_values(reference):
    directory = reference / "profiles" / "nelisa_map"
    wells, features = read_nelisa_profiles(directory)
    expected = pd.read_csv(directory / "authors_map.csv", index_col="compound")
    result = compute_mean_average_precision(features, wells["compound"], wells["plate"], wells["is_control"])
    np.testing.assert_allclose(result["map"][expected.index], expected["mAP"], atol=1e-6, rtol=0)
    np.testing.assert_allclose(result["p"][expected.index], expected["p_value"], atol=0.02)


def test_redundant_constant_and_incomplete_features_are_dropped():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=["a", "b"])
    assert select_features(table.assign(c=-2 * table["a"], d=1.0, e=table["b"][:9] ** 2)) == ["a", "b"]


def test_profile_readout_finds_a_shift_in_many_features():
    wells = simulate_wells(0, gene_count=20, plate_count=5)[["plate", "well", "gene", "role"]]
    values = np.random.default_rng(0).normal(size=(len(wells), 60)) + 1.2 * (wells[["gene"]] == "G003").to_numpy()
    hits = analyze_screen(wells.join(pd.DataFrame(values).add_prefix("f")), ["profile"]).hits.query("hit")
    assert hits["treatment"].tolist() == ["G003"]
    assert hits["effect"].item() > 0.9


@pytest.mark.parametrize("has_control_column", [False, True])
@pytest.mark.parametrize("artifact", ["edge", "gradient"])
def test_replicates_that_share_only_their_position_are_not_active(artifact, has_control_column):
    wells, rng = simulate_wells(0, plate_count=4, has_control_column=has_control_column), np.random.default_rng(0)
    is_edge = wells["row"].isin([0, 15]) | wells["column"].isin([0, 23])
    shifts = np.outer(is_edge if artifact == "edge" else wells["column"] / 10, rng.normal(size=40))
    active_genes = [f"G00{index}" for index in range(10)]
    effects = sum(np.outer(wells["gene"] == gene, rng.normal(0, 2, 40)) for gene in active_genes)
    features = pd.DataFrame(rng.normal(size=shifts.shape) + shifts + effects).add_prefix("f")
    table = wells[["plate", "well", "gene", "role"]].join(features)
    corrected, uncorrected = (analyze_screen(table, ["profile"], normalize=name).hits for name in ("auto", "negative"))
    assert sorted(corrected.query("hit")["treatment"]) == active_genes
    assert (corrected["p"] < 0.05).sum() < (uncorrected["p"] < 0.05).sum()


@pytest.mark.parametrize(("has_control_column", "effect_std"), [(False, 1), (True, 1), (False, 4)])
def test_active_neighbors_do_not_make_inert_samples_hits(has_control_column, effect_std):
    wells, rng = simulate_wells(0, plate_count=4, has_control_column=has_control_column), np.random.default_rng(0)
    genes, names = pd.factorize(wells["gene"].where(wells["role"] == "sample"))
    effects = rng.normal(0, effect_std, (300, 80))[genes] * np.isin(genes, range(200))[:, None]
    shifts = rng.normal(0, 0.5, (16, 80))[wells["row"]] + rng.normal(0, 0.5, (24, 80))[wells["column"]]
    features = pd.DataFrame(rng.normal(size=shifts.shape) + shifts + effects).add_prefix("f")
    hits = analyze_screen(wells[["plate", "well", "gene", "role"]].join(features), ["profile"]).hits.query("hit")
    assert hits["treatment"].isin(names[:200]).sum() >= 195
    assert hits["treatment"].isin(names[200:]).sum() <= 5  # of 100, at a p value threshold of 0.033


def test_profile_that_a_row_of_samples_shares_but_not_its_controls_is_kept():
    rows, columns = np.tile(np.divmod(np.arange(384), 24), 4)
    names = list(map(format_well_name, rows, columns, strict=True))
    wells = pd.DataFrame({"plate": np.repeat([*"abcd"], 384), "well": names})
    wells["gene"], rng = wells["well"].mask((5 * rows + columns) % 12 == 0, "DMSO"), np.random.default_rng(0)
    is_active = (rows == 5) & (wells["gene"] != "DMSO")
    features = pd.DataFrame(rng.normal(size=(len(wells), 40)) + np.outer(is_active, rng.normal(0, 2, 40)))
    with pytest.warns(MedmlWarning, match="row F"):
        hits = analyze_screen(wells.join(features.add_prefix("f")), ["profile"]).hits.query("hit")
    assert set(hits["treatment"]) == set(wells["gene"][is_active])


def test_real_controls_in_one_position_are_not_active(reference):
    table = pd.read_parquet(reference / "profiles" / "nelisa_map" / "profiles.parquet")
    wells = pd.DataFrame({"plate": table["Metadata_nelisa_plate_id"], "well": table["Metadata_nelisa_well_loc"]})
    is_control = table["Metadata_control_type"] == "negcon"
    is_disguised = is_control & wells["well"].isin(sorted(wells["well"][is_control].unique())[1::2])
    wells["compound"] = (
        table["Metadata_broad_sample"].mask(is_control, "DMSO").mask(is_disguised, "at " + wells["well"])
    )
    hits = analyze_screen(wells.join(table.filter(regex="^(?!Metadata)")), ["profile"]).hits.query("hit")["treatment"]
    assert not hits.str.startswith("at ").any()
    assert len(hits) > 70
