import numpy as np
import pandas as pd
import pytest

from medml.design.group_detection import is_group_column
from medml.design.groups import infer_groups
from medml.errors import MedmlError

ROWS = np.arange(48)


def make_metadata(**columns):
    return pd.DataFrame({"id": [f"s{row}" for row in ROWS], **columns}).astype(str)


def assert_groups(grouping, name, expected):
    assert grouping.name == name
    assert pd.factorize(grouping.codes)[0].tolist() == pd.factorize(expected)[0].tolist()


@pytest.mark.parametrize("name", ["subject", "Patient ID", "PatientID", "donor_no", "Metadata_Mouse", "label_movie"])
def test_group_column_names_are_recognized(name):
    assert is_group_column(name)


@pytest.mark.parametrize("name", ["patient_age", "ratio", "swelling", "donor_sex", "image_focus"])
def test_other_column_names_are_not_groups(name):
    assert not is_group_column(name)


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("patients/patient{group}_img{row}.tif", "patient"),
        ("Donor_{letter}/{row}.png", "donor"),
        ("Mouse{letter}_{row}.png", "mouse"),
        ("movies/movie-{group}-{row}.tif", "movie"),
        ("LT0003_40_W{group}_T{row:03}_X0407_Y0878.png", "movie"),
        ("spot{group}_t{row:02}.tif", "movie"),
        ("well{letter}01_{row}.tif", "well"),
    ],
)
def test_groups_are_parsed_from_file_names(pattern, name):
    images = [pattern.format(group=row // 6, letter="ABCDEFGH"[row // 6], row=row) for row in ROWS]
    assert_groups(infer_groups(make_metadata(image=images)), name, ROWS // 6)


@pytest.mark.parametrize("pattern", ["EWS-T{:02}", "ratio{}", "mouse_liver_{}", "rats_{}"])
def test_ids_without_group_keyword_give_one_group_per_sample(pattern):
    assert_groups(infer_groups(make_metadata(id=[pattern.format(row) for row in ROWS])), "sample", ROWS)


def test_well_groups_are_keyed_by_plate_and_well():
    metadata = make_metadata(plate=ROWS // 24, well=[f"A0{row // 6 % 4}" for row in ROWS], image=ROWS // 2)
    assert_groups(infer_groups(metadata), "well", ROWS // 6)
    assert_groups(infer_groups(metadata, "well"), "well", ROWS // 6)
    assert_groups(infer_groups(metadata, "image"), "image", ROWS // 2)
    assert_groups(infer_groups(metadata, "none"), "sample", ROWS)


def test_coarsest_factor_defines_the_groups():
    assert_groups(infer_groups(make_metadata(well=ROWS // 4, movie=ROWS // 2, patient=ROWS // 8)), "patient", ROWS // 8)
    assert_groups(infer_groups(make_metadata(well=ROWS // 4, movie=ROWS // 2)), "well", ROWS // 4)
    assert_groups(infer_groups(make_metadata(well=ROWS // 4, movie=ROWS // 4)), "movie", ROWS // 4)
    assert_groups(infer_groups(make_metadata(well=[""] * 48, image=ROWS // 4)), "image", ROWS // 4)


def test_crossed_factors_warn():
    grouping = infer_groups(make_metadata(well=ROWS // 6, movie=ROWS % 3))
    assert_groups(grouping, "well", ROWS // 6)
    assert "'movie' cut across" in grouping.warnings[0]


def test_samples_without_subject_are_grouped_by_well():
    grouping = infer_groups(make_metadata(donor=np.where(ROWS < 24, ROWS // 8, ""), well=ROWS // 4))
    assert_groups(grouping, "donor and well", np.where(ROWS < 24, ROWS // 8, ROWS // 4))


def test_single_subject_falls_back_to_wells_with_warning():
    grouping = infer_groups(make_metadata(donor="d1", well=ROWS // 4))
    assert_groups(grouping, "well", ROWS // 4)
    assert "one donor" in grouping.warnings[0]


def test_single_group_raises():
    with pytest.raises(MedmlError, match="one image"):
        infer_groups(make_metadata(image="a.tif", site="", well=""))


@pytest.mark.parametrize("pattern", ["xy{:02}t{:03}c1.tif", "pos{}_t{}.tif", "pos{}_t{:03}c1.tif"])
def test_frames_of_one_position_form_one_group(pattern):
    assert_groups(
        infer_groups(make_metadata(image=[pattern.format(*divmod(row, 6)) for row in ROWS])), "movie", ROWS // 6
    )


def test_time_lapse_site_is_a_movie_regardless_of_file_names():
    metadata = make_metadata(image=ROWS, plate="p", well="", site=ROWS // 6, time=ROWS % 6, object=1)
    assert_groups(infer_groups(metadata), "movie", ROWS // 6)


def test_patients_donors_and_controls_in_one_study():
    images = [f"{['patient', 'donor', 'control'][row // 16]}{row // 4 % 4}_{row}.tif" for row in ROWS]
    assert_groups(infer_groups(make_metadata(image=images)), "patient or donor", ROWS // 4)


def test_samples_with_unknown_subject_warn():
    grouping = infer_groups(make_metadata(patient=np.where(ROWS < 30, ROWS // 8, ""), image=ROWS // 4))
    assert "16 labelled samples have no patient" in grouping.warnings[0]


def test_incomplete_plate_column_does_not_split_wells():
    metadata = make_metadata(plate="p", well=ROWS // 6, label_plate=np.where(ROWS % 2, "P1", ""))
    assert_groups(infer_groups(metadata), "well", ROWS // 6)
