"""Wells from the tables of CellProfiler and pycytominer, and from batches of images that share a well."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from medml.config import Config
from medml.errors import MedmlError
from medml.io.feature_tables.read import read_feature_table
from medml.io.results import write_table
from medml.io.samples import write_samples
from medml.schema.features import Samples
from medml.screen.wells import select_readouts
from medml.steps.cell_readouts import aggregate_cells
from medml.steps.wells import read_image_wells, read_table_wells

IMAGES = pd.DataFrame(
    {
        "ImageNumber": range(1, 7),
        "Metadata_Plate": "P",
        "Metadata_Well": ["A1", "A1", "A1", "A2", "A3", "A3"],
        "Metadata_Drug": ["DMSO", "DMSO", "DMSO", "weak", "lethal", "lethal"],
        "Metadata_T": 0,
        "Count_Nuclei": [3, 0, 2, 4, 0, 0],
    }
)
NUCLEI = pd.DataFrame(
    [
        (image, number + 1, 100.5 + number)
        for image, count in enumerate(IMAGES["Count_Nuclei"], 1)
        for number in range(count)
    ],
    columns=["ImageNumber", "ObjectNumber", "AreaShape_Area"],
)


def read_wells(directory, **table):
    config = Config(table=table)
    write_samples(read_feature_table(config.table), directory / "samples.parquet")
    return read_table_wells({"samples": [directory / "samples.parquet"]}, config)


def list_counts(wells):
    return wells.counts.reset_index()[["well", "time", "count", "fields"]].to_numpy().tolist()


def write_database(path, *prefixes):
    with closing(sqlite3.connect(path)) as database:
        for prefix in prefixes:
            IMAGES.rename(columns=lambda name: name if name == "ImageNumber" else f"Image_{name}").to_sql(
                f"{prefix}Per_Image", database, index=False
            )
            NUCLEI.to_sql(f"{prefix}Per_Nuclei", database, index=False)
            NUCLEI.to_sql(f"{prefix}Per_Experiment", database, index=False)
    return path


def write_spreadsheets(directory, images, nuclei):
    images.to_csv(directory / "Image.csv", index=False)
    nuclei.to_csv(directory / "Nuclei.csv", index=False)
    return {"path": directory / "Nuclei.csv", "image_table": directory / "Image.csv"}


@pytest.mark.parametrize("prefix", [None, "", "Experiment1_", "My_Experiment_", "Relationship_"])
def test_empty_images_and_wells_are_counted(tmp_path, prefix):
    if prefix is None:
        wells = read_wells(tmp_path, **write_spreadsheets(tmp_path, IMAGES, NUCLEI))
    else:
        wells = read_wells(tmp_path, path=write_database(tmp_path / "a.db", prefix))
    assert list_counts(wells) == [["A01", "", 5, 3], ["A02", "", 4, 1], ["A03", "", 0, 2]]
    assert wells.annotations.filter(like="Drug").iloc[:, 0].tolist() == ["DMSO", "weak", "lethal"]


def test_wells_that_were_removed_from_the_objects_are_not_dead(tmp_path):
    wells = read_wells(tmp_path, **write_spreadsheets(tmp_path, IMAGES, NUCLEI.query("ImageNumber != 4")))
    assert list_counts(wells) == [["A01", "", 5, 3], ["A03", "", 0, 2]]


def test_metadata_t_is_the_time_point(tmp_path):
    wells = read_wells(tmp_path, **write_spreadsheets(tmp_path, IMAGES.assign(Metadata_T=[0, 1, 1, 0, 0, 0]), NUCLEI))
    assert list_counts(wells)[:2] == [["A01", "0", 3, 1], ["A01", "1", 2, 2]]


def test_two_experiments_in_one_database_raise(tmp_path):
    with pytest.raises(MedmlError, match="several experiments"):
        read_wells(tmp_path, path=write_database(tmp_path / "a.db", "A_", "B_"))


@pytest.mark.parametrize("name", ["Count_Nuclei", "Count_Blobs"])
def test_rows_of_the_image_table_are_fields(tmp_path, name):
    IMAGES.rename(columns={"Count_Nuclei": name}).to_csv(tmp_path / "Image.csv", index=False)
    wells = read_wells(tmp_path, path=tmp_path / "Image.csv")
    assert list_counts(wells) == [["A01", "", 5, 3], ["A02", "", 4, 1], ["A03", "", 0, 2]]


def test_pycytominer_site_count_is_the_number_of_fields(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Metadata_Well,Metadata_Site_Count,Metadata_Object_Count,area\nA1,9,90,.1\nA2,4,40,.2\n"
    )
    assert list_counts(read_wells(tmp_path, path=tmp_path / "a.csv")) == [["A01", "", 90, 9], ["A02", "", 40, 4]]


def test_track_label_is_no_feature(tmp_path):
    table = write_spreadsheets(tmp_path, IMAGES, NUCLEI.assign(TrackObjects_Label_50=7, TrackObjects_Lifetime_50=3))
    assert list(read_feature_table(Config(table=table).table).features) == [
        "AreaShape_Area",
        "TrackObjects_Lifetime_50",
    ]


@pytest.mark.parametrize("prefixes", [[""], ["Cells_", "Nuclei_"], ["Blobs_Mean_Spots_", "Blobs_"]])
def test_default_readouts_are_those_of_the_primary_object(prefixes):
    names = [*(f"Texture_{index}" for index in range(9)), "AreaShape_Area", "Intensity_MeanIntensity_GFP"]
    readouts = select_readouts(None, pd.DataFrame({"count": [1]}), [p + name for p in prefixes for name in names])
    assert readouts == ["count", *(prefixes[-1] + name for name in names[-2:])]


def test_well_that_spans_batches_has_one_median(tmp_path):
    keys = {"image": "a", "plate": "P", "well": "A01", "site": "", "time": ""}
    write_table(pd.DataFrame([keys | {"status": "ok"}] * 2), tmp_path / "images.csv")
    paths = [tmp_path / "1.parquet", tmp_path / "2.parquet"]
    for path, areas in zip(paths, ([1.0, 2.0], [3.0, 8.0, 9.0]), strict=True):
        write_samples(Samples(pd.DataFrame([keys] * len(areas)), pd.DataFrame({"area": np.array(areas)})), path)
    config = Config(images={"path": tmp_path}, profiles={"keep_defective_fields": True})
    wells = read_image_wells({"fields": tmp_path / "images.csv", "samples": paths}, config)
    assert (list_counts(wells), wells.features["area"].tolist()) == ([["A01", "", 5, 2]], [3])


def test_well_that_spans_batches_has_one_gate_fraction(tmp_path):
    inputs = {"samples": [], "flags": [], "facts": tmp_path / "facts.json", "excluded_fields": tmp_path / "fields.csv"}
    inputs["facts"].write_text('{"keep_border": true, "well_keys": {}}')
    inputs["excluded_fields"].write_text("image,plate,well,site,time\n")
    for index, (well, flags) in enumerate([("A01", [True]), ("A02", [True]), ("A01", [False] * 3)]):
        cells = pd.DataFrame({"id": "", "image": "a", "plate": "P", "well": well, "site": "", "time": "", "g": flags})
        inputs["samples"].append(tmp_path / f"{index}.parquet")
        inputs["flags"].append(tmp_path / f"flags{index}.parquet")
        write_samples(Samples(cells.drop(columns="g"), cells[[]].assign(area=1.0)), inputs["samples"][-1])
        cells[["id", "g"]].to_parquet(inputs["flags"][-1])
    aggregate_cells(inputs, {"readouts": tmp_path / "readouts.parquet"}, Config(images={"path": tmp_path}))
    readouts = pd.read_parquet(tmp_path / "readouts.parquet")
    assert sorted(readouts[["well", "fraction_g"]].to_numpy().tolist()) == [["A01", 0.25], ["A02", 1]]
