import numpy as np
import pandas as pd
import pytest

from medml.design.table import build_design
from medml.design.wells import format_well_name
from medml.errors import MedmlError, MedmlWarning
from medml.schema.design import ControlRole, DesignSettings, Normalization, WellStatus

pytestmark = pytest.mark.filterwarnings("ignore::medml.errors.MedmlWarning")


def make_design(annotations, well_columns=None, **settings):
    """Build the design of one plate whose wells A01, A02, ... have these annotations."""
    annotations = pd.DataFrame(annotations, dtype="str")
    names = [f"A{index + 1:02d}" for index in annotations.index]
    wells = pd.DataFrame({"plate": "P", "well": names} | (well_columns or {}))
    return build_design(wells, annotations, DesignSettings(**settings))


def test_columns_are_inferred_from_their_names():
    design = make_design(
        {
            "siRNA Identifier": ["", "s1", "s2", ""],
            "Gene Identifier": ["", "5347", "5347", ""],
            "Gene Symbol": ["", "PLK1", "PLK1", ""],
            "Control Type": ["Negative control", "", "", "pos_ctrl"],
        }
    )
    settings = design.settings
    assert (settings.by, settings.reagent, settings.role) == ("Gene Symbol", "siRNA Identifier", "Control Type")
    assert list(design.table["role"]) == ["negative", "", "", "positive"]


def test_non_constant_column_is_preferred():
    assert make_design({"gene_name": ["NF1", "NF1"], "genotype": ["WT", "Null"]}).settings.by == "genotype"


def test_vehicle_has_priority_over_untreated_and_neither_is_tested():
    table = make_design({"Metadata_Compound": ["DMSO", "untreated", "taxol", ""]}).table
    assert list(table["role"]) == ["negative", "", "", ""]
    assert list(table["is_tested"]) == [False, False, True, False]


@pytest.mark.parametrize(("genes", "expected"), [(["X", "X", "Y"], ["control"]), (["X", "KIF11", "Y"], [])])
def test_generic_control_is_negative_only_if_it_is_one_treatment(genes, expected):
    assert make_design({"gene": genes, "role": ["control", "control", "sample"]}).settings.negative == expected


def test_configured_controls_are_matched_in_any_column():
    design = make_design({"gene": ["A", "B", "C"], "line": ["parental", "ko", "ko"]}, by="GENE", negative=["Parental"])
    assert list(design.table["role"]) == ["negative", "", ""]


def test_misspelled_names_raise_with_a_suggestion():
    annotations = {"gene": ["siNeg", "A"]}
    with pytest.raises(MedmlError, match=r"screen\.by.*Did you mean 'gene'"):
        make_design(annotations, by="genes")
    with pytest.raises(MedmlError, match=r"screen\.negative.*Did you mean 'siNeg'"):
        make_design(annotations, negative=["siNge"])


def test_without_recognized_columns_each_well_is_compared_with_all_samples():
    with pytest.warns(MedmlWarning, match="median sample"):
        design = make_design({"vendor": ["a", "b", "c"], "operator": ["x", "x", "y"]})
    assert list(design.table["treatment"]) == ["A01", "A02", "A03"]
    assert design.normalization is Normalization.SAMPLES


def test_blocks_with_their_own_controls_are_dose_series():
    annotations = {"block": list("aaabbb"), "role": ["negative", "negative", "dosed"] * 2, "dose": ["0", "0", "1"] * 2}
    settings = make_design(annotations).settings
    assert (settings.by, settings.within, settings.treatment) == ("block", "block", ["block", "dose"])


def test_doses_are_converted_to_one_unit_and_dose_zero_is_the_control():
    table = make_design({"drug": list("AAAAA"), "dose": ["1 uM", "500 nM", "0,5 µM", "0", "high"]}).table
    assert table["dose"].tolist()[:4] == [1, 0.5, 0.5, 0]
    assert table["condition"][1] == table["condition"][2] != table["condition"][4] >= 0
    assert table["role"][3] == ControlRole.NEGATIVE
    with pytest.raises(MedmlError, match="both uM and ng/ml"):
        make_design({"drug": ["A", "A"], "dose": ["1", "2"], "dose_unit": ["uM", "ng/ml"]})


def test_doses_without_treatment_column_are_one_series():
    table = make_design({"dose": ["0", "1", "2"]}).table
    assert list(table["role"]) == ["negative", "", ""]
    assert table["series"][1] == table["series"][2] >= 0


def test_none_means_untreated_only_in_the_treatment_column():
    annotations = {
        "gene": ["", "A", "B", "None"],
        "control": ["negative", "none", "none", "none"],
        "sirna": ["", "s", "none", ""],
    }
    assert list(make_design(annotations).table["is_tested"]) == [False, True, True, False]


@pytest.mark.parametrize(("other", "expected"), [("0.5 nM", 1250), ("0,5 nM", 1.25), ("0,625 nM", 1.25)])
def test_comma_in_dose_is_disambiguated_by_other_doses(other, expected):
    assert make_design({"drug": ["A", "A", ""], "dose": ["1,250 nM", other, ""]}).table["dose"][0] == expected


def test_ambiguous_comma_in_dose_raises():
    with pytest.raises(MedmlError, match="comma of 1,000"):
        make_design({"drug": ["A", "A"], "dose": ["1,000 nM", "100 nM"]})


def test_annotations_do_not_collide_with_design_columns():
    annotations = {"drug": ["DMSO", "DMSO", "a"], "status": list("xyz"), "count": list("123"), "row": list("QRS")}
    design = make_design(annotations, {"time": ["2", "2", "late"]})
    assert design.annotations.to_dict("list") == annotations
    assert design.table["status"].tolist() == [WellStatus.OK, WellStatus.OK, WellStatus.UNSCORABLE]
    assert design.table["count"].isna().all()
    np.testing.assert_array_equal(design.table["time_value"], [2, 2, np.nan])


def test_status_follows_exclusions_fields_and_cell_counts():
    wells = {
        "fields": [1, 1, 0, 0, 1, 1],
        "count": [30, 30, np.nan, np.nan, 9, 10],
        "exclusion": ["", "", "excluded: bubble", "", "", ""],
    }
    design = make_design({"drug": ["DMSO", "DMSO", *"abcd"]}, wells)
    assert design.settings.min_cells == 10
    assert design.table["status"].tolist() == ["ok", "ok", "excluded", "no readable image", "few cells", "ok"]


def test_well_positions_are_the_inverse_of_well_names():
    positions = [(row, column) for row in range(48) for column in range(72)]
    wells = pd.DataFrame({"well": [format_well_name(*position) for position in positions]})
    np.testing.assert_array_equal(build_design(wells, wells, DesignSettings()).table[["row", "column"]], positions)


@pytest.mark.parametrize(
    ("names", "message"), [(["", ""], "have no wells"), (["A01", "7"], "'7' is not a well"), (["A01", "a1"], "several")]
)
def test_invalid_wells_raise(names, message):
    with pytest.raises(MedmlError, match=message):
        make_design({"drug": ["a", "b"]}, {"well": names})


def test_logarithmic_doses_need_a_scale():
    annotations = {"drug": list("AAA"), "dose": ["-1", "0", "2"]}
    with pytest.raises(MedmlError, match="negative dose -1"):
        make_design(annotations)
    assert make_design(annotations, dose_scale="log2").table["dose"].tolist() == [0.5, 1, 4]
    assert make_design({"drug": list("AAA"), "log10_conc": annotations["dose"]}).table["dose"].tolist() == [0.1, 1, 100]


@pytest.mark.parametrize(("other", "is_tested"), [("high", True), ("taxol", False)])
def test_medium_is_a_treatment_beside_other_levels(other, is_tested):
    assert make_design({"condition": ["DMSO", "DMSO", other, "medium"]}).table["is_tested"][3] == is_tested


def test_crossed_column_with_its_own_controls_is_a_factor():
    design = make_design(
        {"drug": ["DMSO", "DMSO", "a", "b"] * 2, "model": list("XXXXYYYY"), "vendor": list("--uv--uv")}
    )
    assert design.settings.factors == ["model"]
    assert design.table["baseline_group"].tolist() == [0] * 4 + [1] * 4
    assert design.table["condition"].max() > design.table["condition"][3]


def test_cell_line_per_plate_is_not_pooled():
    annotations = {"drug": ["DMSO", "DMSO", "a"] * 2, "Cell line": list("XXXYYY")}
    table = make_design(annotations, {"plate": list("111222")}).table
    assert table["condition"][2] != table["condition"][5]
