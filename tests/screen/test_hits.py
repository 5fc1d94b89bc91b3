import numpy as np
import pandas as pd
import pytest

from medml.errors import MedmlWarning
from medml.screen import analyze_screen
from medml.screen.exclusions import describe_copies, find_copied_plates
from medml.simulate.wells import simulate_wells


@pytest.fixture(scope="module")
def wells():
    """G000 has two active siRNAs, G002 one of two, and each other gene a single one. G005 has one well."""
    wells = simulate_wells(0, gene_count=40).assign(sirna=lambda table: table["gene"])
    wells["area"] *= wells["sirna"].map({"G000": 1.5, "G001": 1.5, "G002": 1.5, "G004": 0.8, "G005": 1.5}).fillna(1)
    wells["gene"] = wells["gene"].replace({"G001": "G000", "G003": "G002"})
    return wells.query("gene != 'G005' or plate == 'P1'")


def test_evidence_and_order_of_hits(wells):
    hits = analyze_screen(wells, ["area"]).hits[:4]
    assert hits["hit"].all()
    assert hits["treatment"][2:].tolist() == ["G005", "G004"]
    hits = hits.set_index("treatment").loc[["G000", "G002", "G005", "G004"]]
    assert hits["evidence"].tolist() == ["confirmed", "discordant", "unreplicated", "single_reagent"]
    np.testing.assert_allclose(hits["percent_of_control"], [150, 150, 150, 80], rtol=0.06)


def test_only_a_hit_is_confirmed(wells):
    hits = analyze_screen(wells, ["area"], min_effect=2).hits.set_index("treatment")
    assert hits.loc["G000", ["agreeing", "hit", "evidence"]].tolist() == [2, False, ""]


@pytest.mark.parametrize(
    ("options", "expected"), [({"direction": "down"}, {"G004"}), ({"min_effect": 0.3}, {"G000", "G002", "G005"})]
)
def test_direction_and_min_effect_restrict_the_hits(wells, options, expected):
    assert set(analyze_screen(wells, ["area"], **options).hits.query("hit")["treatment"]) == expected


def test_primary_readout_is_added_and_listed_first(wells):
    wells = wells.assign(size=wells["area"] ** 0.5 + np.random.default_rng(0).normal(0, 0.5, len(wells)))
    assert analyze_screen(wells, ["area"], primary="size").hits["readout"][:2].tolist() == ["size", "size"]


def test_copied_plate_is_excluded(wells):
    wells = pd.concat([wells, wells.query("plate == 'P2'").assign(plate="P2 copy")], ignore_index=True).assign(time="")
    copies = find_copied_plates(wells, wells[["area"]])
    assert copies == {"P2 copy": "P2"}
    with pytest.warns(MedmlWarning, match="excluded as a copy"):
        reasons = describe_copies(analyze_screen(wells, ["area"]).design, copies)
    assert reasons.ne("").equals(wells["plate"] == "P2 copy")
