"""Position effects, and the choice between the samples and the controls as the null, on simulated 96-well plates."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

from medml.design.table import build_design
from medml.design.wells import format_well_name
from medml.errors import MedmlError, MedmlWarning
from medml.schema.design import DesignSettings
from medml.screen import analyze_screen
from medml.screen.layout import PlateLayout
from medml.screen.mixed_model import fit_mixed_model

pytestmark = pytest.mark.filterwarnings("ignore::medml.errors.MedmlWarning")

ROWS, COLUMNS = np.divmod(np.arange(96), 12)
IS_EDGE = np.isin(ROWS, [0, 7]) | np.isin(COLUMNS, [0, 11])


def simulate_plates(shifts, control_columns=(0, 11), **annotations):
    """Return three replicate plates whose readout `x` is standard normal plus `shifts`."""
    rng, is_control = np.random.default_rng(0), np.isin(COLUMNS, control_columns)
    wells = pd.DataFrame({"well": list(map(format_well_name, ROWS, COLUMNS, strict=True))})
    wells = wells.assign(**{"compound": wells["well"]} | annotations)
    wells["compound"] = wells["compound"].mask(is_control, "DMSO")
    return pd.concat(wells.assign(plate=plate, x=rng.normal(size=96) + shifts) for plate in "123")


def find_hits(wells, **settings):
    return set(analyze_screen(wells, ["x"], **settings).hits.query("hit")["treatment"])


@pytest.mark.parametrize(
    "shifts",
    [-3.0 * IS_EDGE, -1.5 * (COLUMNS == 0), 0.5 * COLUMNS, 2.0 * COLUMNS, 5.0 * (ROWS == 2)],
    ids=["edge", "controls", "gradient", "steep gradient", "row"],
)
def test_position_effect_is_not_a_hit(shifts):
    wells = simulate_plates(shifts + 6.0 * (np.arange(96) == 52), control_columns=[0])
    assert find_hits(wells) == {"E05"}
    assert len(find_hits(wells, normalize="negative") | find_hits(wells, normalize="samples")) > 3


@pytest.mark.parametrize("active_rows", [[3], [0, 1]])
def test_rows_sorted_by_function_are_hits_if_their_controls_are_not_shifted(active_rows):
    is_active = np.isin(ROWS, active_rows) & ~np.isin(COLUMNS, [0, 11])
    wells = simulate_plates(-5.0 * is_active)
    expected, hits = set(wells["well"][:96][is_active]), find_hits(wells)
    assert expected <= hits
    assert len(hits - expected) <= 2


@pytest.mark.parametrize(
    ("shifts", "message"), [(6.0 * (COLUMNS == 4), "column 5"), (7.0 * (COLUMNS > 0), "nearly all")]
)
def test_confounded_layout_raises(shifts, message):
    with pytest.raises(MedmlError, match=f"cannot be separated.*{message}"):
        analyze_screen(simulate_plates(shifts, control_columns=[0]), ["x"])


def test_dose_series_along_rows_keep_their_ec50():
    doses = np.where(np.isin(COLUMNS, [0, 11]), 0, 3.0**COLUMNS)
    wells = simulate_plates(-20 * doses / (doses + 500) * (ROWS > 0), compound=ROWS.astype(str), dose=doses)
    curves = analyze_screen(wells, ["x"]).curves.set_index("treatment")
    assert curves["status"].to_dict() == {"0": "no response"} | dict.fromkeys("1234567", "ok")
    np.testing.assert_allclose(curves["ec50"][1:], 500, rtol=0.45)
    assert curves["ec50"].median() == pytest.approx(500, rel=0.15)


def test_controls_are_the_null_if_the_majority_is_active():
    shifts = np.random.default_rng(1).uniform(4, 10, 96) * (COLUMNS > 0)
    result = analyze_screen(simulate_plates(shifts, control_columns=[0]), ["x"])
    assert result.noise["null"].item() == "controls"
    assert result.hits["hit"].all()


def test_error_that_replicates_share_widens_the_null():
    wells = simulate_plates(
        np.random.default_rng(1).permutation(special.ndtri((np.arange(96) + 0.5) / 96)) * (COLUMNS > 0),
        control_columns=[0],
    )
    assert analyze_screen(wells, ["x"]).noise["shared_sd"].item() == pytest.approx(1, abs=0.3)
    assert not find_hits(wells)
    assert len(find_hits(wells, normalize="negative")) > 3


@pytest.mark.parametrize(
    "shifts", [-3.0 * IS_EDGE, 4.0 * (ROWS == 2), 0.8 * ROWS + 0.2 * COLUMNS], ids=["edge", "row", "gradient"]
)
@pytest.mark.parametrize("width", [2, 5], ids=["library", "few treatments"])
def test_position_effect_in_lines_with_few_treatments_is_not_a_hit(shifts, width):
    compounds = np.char.add("c", (ROWS * 10 + np.minimum((COLUMNS - 1) // width, 3)).astype(str))
    wells = simulate_plates(shifts + 6.0 * (compounds == "c41"), compound=compounds)
    assert find_hits(wells) == {"c41"}
    assert len(find_hits(wells, normalize="negative")) > 2


def test_shifted_row_without_controls_is_withheld_with_its_cause():
    compounds = np.where(ROWS == 7, "DMSO", np.char.add("c", (ROWS * 10 + COLUMNS // 4).astype(str)))
    wells = simulate_plates(5.0 * (ROWS == 2) + 5.0 * (compounds == "c41"), control_columns=[], compound=compounds)
    with pytest.warns(MedmlWarning, match="cannot be separated in x for c20, c21,? (and )?c22"):
        assert find_hits(wells) == {"c41"}


def test_weak_effect_of_a_row_is_kept_if_its_controls_are_not_shifted():
    is_active = (ROWS == 3) & ~np.isin(COLUMNS, [0, 11])
    for shifts, expected in ((2.5 * is_active, 2.5), (2.5 * (ROWS == 3), 0)):
        hits = analyze_screen(simulate_plates(shifts), ["x"]).hits
        assert hits["effect"][hits["treatment"].str.startswith("D")].mean() == pytest.approx(expected, abs=0.6)


def test_row_effect_in_lines_with_few_treatments_is_no_profile_hit():
    rng, compounds = np.random.default_rng(1), np.char.add("c", (ROWS * 10 + (COLUMNS - 1) // 5).astype(str))
    wells = simulate_plates(0, compound=compounds).reset_index(drop=True)
    shifts = rng.normal(0, 0.7, (8, 12))[ROWS] + np.outer(compounds == "c41", rng.normal(0, 1.5, 12))
    wells = wells.join(pd.DataFrame(rng.normal(size=(288, 12)) + np.tile(shifts, (3, 1))).add_prefix("x"))
    assert analyze_screen(wells, ["profile"]).hits.query("hit")["treatment"].tolist() == ["c41"]
    assert analyze_screen(wells, ["profile"], normalize="negative").hits["hit"].sum() > 3


def test_mixed_model_matches_generalized_least_squares():
    wells = simulate_plates(np.random.default_rng(1).normal(0, 2, 8)[ROWS], compound=ROWS.astype(str))[:96]
    design = build_design(wells, wells[["compound"]], DesignSettings())
    layout, values = PlateLayout(design.table, design.normalization), wells["x"].to_numpy()
    fit = fit_mixed_model(values, layout, layout.is_negative, np.ones(96), 0)

    # The textbook form, with dense matrices: y ~ N(X b, s2 (I + g Z Z')), and g by REML.
    fixed, same_row = pd.get_dummies(layout.conditions).to_numpy(float), np.equal.outer(ROWS, ROWS)

    def fit_gls(ratio):
        precision = np.linalg.inv(np.eye(96) + ratio * same_row)
        covariance = np.linalg.inv(fixed.T @ precision @ fixed)
        residuals = values - fixed @ (means := covariance @ fixed.T @ precision @ values)
        variance = residuals @ precision @ residuals / 87
        deviance = 87 * np.log(variance) - np.linalg.slogdet(precision)[1] - np.linalg.slogdet(covariance)[1]
        return deviance, means, variance * covariance, variance

    _, means, covariance, variance = min(map(fit_gls, np.geomspace(0.1, 100, 100)), key=lambda each: each[0])
    corrected = pd.Series(values - fit.effects).groupby(layout.conditions).mean().to_numpy()
    np.testing.assert_allclose(corrected[1:] - corrected[0], means[1:] - means[0], atol=0.1)
    expected = covariance[1, 1] - 2 * covariance[0, 1] + covariance[0, 0]
    assert fit.variance[1] + variance * (1 / 10 + 1 / 16) == pytest.approx(expected, rel=0.15)
