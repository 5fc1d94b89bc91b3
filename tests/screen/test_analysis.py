import doctest

import numpy as np
import pandas as pd
import pytest

from medml.design import groups, table
from medml.errors import MedmlError
from medml.screen import analysis, analyze_screen, average_precision, dose_response, profiles, select_curve_points
from medml.simulate.wells import READOUTS, simulate_wells


@pytest.mark.parametrize("module", [analysis, average_precision, dose_response, profiles, groups, table])
def test_docstring_examples(module):
    result = doctest.testmod(module)
    assert result.attempted > 0
    assert result.failed == 0


def test_numeric_keys_and_doses_are_not_readouts():
    doses = np.tile([0, 0, 0.01, 0.1, 0.3, 1, 3, 10, 100], 2)
    wells = pd.DataFrame({"plate": np.repeat([1, 2], 9), "well": [f"B{index % 9 + 1}" for index in range(18)]})
    signal = 10 * doses / (doses + 1) + np.random.default_rng(0).normal(0, 0.1, 18)
    wells = wells.assign(time=24, compound="a", dose=doses, signal=signal).set_axis([7] * 18)
    result = analyze_screen(wells)
    assert list(result.design.annotations) == ["compound", "dose"]
    assert result.hits[["treatment", "readout", "time", "hit"]].to_numpy().tolist() == [["a", "signal", "24", True]]
    assert result.curves["ec50"].item() == pytest.approx(1, rel=0.1)
    np.testing.assert_array_equal(result.wells["signal"], signal)


def test_curve_points_list_each_control_once_and_reproduce_the_fits():
    doses, rng = [0.01, 0.1, 0.3, 1, 3, 10, 100], np.random.default_rng(0)
    plates = {"p1": "ab", "p2": "bc", "p3": "cd"}
    rows = [(plate, name, dose) for plate in plates for name in plates[plate] for dose in doses]
    wells = pd.DataFrame(rows + [(plate, "DMSO", 0) for plate in plates] * 5, columns=["plate", "compound", "dose"])
    wells["well"] = [f"B{index + 1}" for index in wells.groupby("plate").cumcount()]
    offsets = wells["plate"].map({"p1": 10, "p2": 13, "p3": 19})
    wells["signal"] = offsets + 10 * wells["dose"] / (wells["dose"] + 1) + rng.normal(0, 0.1, len(wells))
    result = analyze_screen(wells, ["signal"], normalize="negative")
    assert len(result.curve_points) == len(wells)
    assert result.curve_points["series"].isna().sum() == 15
    selected = list(select_curve_points(result.curve_points, result.curves[["readout", "series"]].to_numpy()))
    assert [(points["dose"] == 0).sum() for points in selected] == [5, 10, 10, 5]
    refitted = [dose_response.fit_dose_curve(points["dose"], points["value"]) for points in selected]
    np.testing.assert_allclose([(fit.ec50, fit.start) for fit in refitted], result.curves[["ec50", "start"]], rtol=1e-6)


def test_existing_design_gives_the_same_tables():
    wells = simulate_wells(0, gene_count=20, hit_count=2)
    expected = analyze_screen(wells, READOUTS, fdr=0.1)
    result = analyze_screen(wells[READOUTS], READOUTS, fdr=0.1, design=expected.design)
    pd.testing.assert_frame_equal(result.hits, expected.hits)
    pd.testing.assert_frame_equal(result.plates, expected.plates)


def test_excluded_well_is_listed_but_not_scored():
    wells = simulate_wells(0, gene_count=20)
    wells.loc[0, "exclusion"] = "excluded: bubble"
    result = analyze_screen(wells, ["area"]).wells
    assert result["status"][:2].tolist() == ["excluded: bubble", "ok"]
    assert result.index[result["z_area"].isna()].tolist() == [0]


def test_unknown_readout_raises():
    with pytest.raises(MedmlError, match=r"no 'aera'\. Did you mean 'area'"):
        analyze_screen(simulate_wells(0, gene_count=5), ["aera"])
