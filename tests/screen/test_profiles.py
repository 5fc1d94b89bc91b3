import numpy as np
import pandas as pd
import pytest

from medml.design.table import build_design
from medml.errors import MedmlError, MedmlWarning
from medml.schema.design import DesignSettings
from medml.schema.predictions import Predictions
from medml.screen import normalize_profiles
from medml.screen.profiles import average_replicates
from medml.screen.wells import aggregate_predictions, compute_well_medians, count_cells, select_readouts
from medml.simulate.wells import simulate_wells


@pytest.fixture(scope="module")
def wells():
    return simulate_wells(0, gene_count=10, control_count=6, plate_count=4)


@pytest.fixture(scope="module")
def design(wells):
    return build_design(wells, wells[["gene", "role"]], DesignSettings())


def test_profiles_are_centered_per_plate_and_scaled_by_the_pooled_std(wells, design):
    profiles, baselines = normalize_profiles(wells[["area"]].assign(constant=3.0), design)
    controls, is_sample = wells.query("role == 'negative'").groupby("plate")["area"], wells["role"] == "sample"
    expected = (wells["area"] - wells["plate"].map(controls.mean())) / np.sqrt(controls.var().mean())
    assert list(profiles) == ["area"]
    np.testing.assert_allclose(profiles["area"][is_sample], expected[is_sample])
    np.testing.assert_allclose(baselines["centre"], controls.mean())


def test_controls_and_null_samples_have_equal_variance(wells, design):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(len(wells), 300)))
    mean_squares = (normalize_profiles(noise, design)[0] ** 2).mean(axis=1).groupby(wells["role"]).mean()
    assert mean_squares["negative"] == pytest.approx(mean_squares["sample"], rel=0.1)


def test_treatments_keep_shared_annotations_and_have_unique_ids():
    wells = pd.DataFrame({"well": ["A01", "A02", "A03"], "drug": ["a", "a", "a 1"], "dose": ["1", "1", ""]})
    design = build_design(wells, wells.assign(day=["x", "y", "x"]), DesignSettings(normalize="samples"))
    annotations, profiles = average_replicates(pd.DataFrame({"area": [1.0, 3, 5]}), design)
    assert annotations["day"].to_dict() == {"a 1": "", "a 1 #2": "x"}
    assert profiles["area"].to_dict() == {"a 1": 2, "a 1 #2": 5}


def test_border_nuclei_are_counted_but_not_aggregated():
    cells = pd.DataFrame({"well": "A01", "border": [False, False, True], "predicted": ["a", "a", "b"]})
    areas, probabilities = pd.DataFrame({"area": [10, 20, 1]}), pd.DataFrame(0.5, cells.index, ["a", "b"])
    predictions = Predictions(cells, cells["predicted"], probabilities, probabilities["a"], cells["border"])
    assert count_cells(cells, keep_border=False).to_numpy().tolist() == [[3, 2]]
    assert aggregate_predictions(predictions, is_per_cell=True, keep_border=False).to_numpy().tolist() == [[1, 0]]
    assert [compute_well_medians(cells, areas, keep_border)["area"].item() for keep_border in (False, True)] == [15, 10]


def test_default_readouts():
    counts, features = pd.DataFrame({"count": [5.0]}), [f"f{index}" for index in range(20)]
    assert select_readouts(None, counts.assign(fraction_a=0.0), features) == ["count", "fraction_a"]
    preferred = ["area", "gfp_lightness", "gfp_correlation"]
    assert select_readouts(None, counts, [*features, "texture_correlation", *preferred]) == ["count", *preferred]
    with pytest.warns(MedmlWarning, match="first 8 of 20"):
        assert select_readouts(None, counts * np.nan, features) == features[:8]
    with pytest.raises(MedmlError, match="need labels or a model"):
        select_readouts(["fraction_a"], counts, features)
