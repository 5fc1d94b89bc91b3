import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from medml.config.tables import Table
from medml.errors import MedmlError, MedmlWarning
from medml.io.feature_tables.read import read_feature_table
from medml.io.samples import read_feature_names, read_samples, write_samples
from medml.schema.features import Samples

GENES = pd.DataFrame({"TP53": [1.5, 2.0, np.nan], "SET": [1.234, -4.0, 1e-5]})
IDS = ["007", "7", "1E05"]


@pytest.fixture
def read_table(tmp_path):
    def write_csv(name, table):
        text = table.replace("|", "\n") if isinstance(table, str) else table.to_csv(index=False)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    def read_text_or_frame(table, sheet=None, keep=(), **settings):
        sheet = sheet and write_csv("sheet.csv", sheet)
        return read_feature_table(Table(path=write_csv("table.csv", table), sample_sheet=sheet, **settings), keep)

    return read_text_or_frame


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("id,class,TP53,SET|007,a,1.5,1.234|7,None,2,-4|1E05,,,1e-5", {}),
        ("TP53;Class;SET;ID|1,5;a;1,234;007|2;None;-4;7|NA;;1E-05;1E05", {}),
        ('"","class","TP53","SET"|"007","a",1.5,1.234|"7","None",2,-4|"1E05",NA,NA,1e-05', {}),
        ("gene,007,7,1E05|class,a,None,|TP53,1.5,2,|SET,1.234,-4,1e-5", {"samples_in": "columns"}),
        (
            "007\t7\t1E05|TP53\t1.5\t2\tNA|SET\t1.234\t-4\t1e-5",
            {"samples_in": "columns", "sheet": "class,Sample|None,7|,1E05|a,007"},
        ),
    ],
)
def test_all_orientations_and_dialects_give_equal_samples(read_table, text, settings):
    samples = read_table(text, label="class", **settings)
    assert samples.metadata.to_dict("list") == {"id": IDS, "label": ["a", "None", ""]}
    pd.testing.assert_frame_equal(samples.features, GENES)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "tsv.gz"])
def test_binary_and_compressed_formats(tmp_path, suffix):
    table, path = GENES.assign(id=IDS), tmp_path / f"table.{suffix}"
    write = {"xlsx": table.to_excel, "parquet": table.to_parquet, "tsv.gz": table.to_csv}[suffix]
    write(path, index=False, **({"sep": "\t"} if "tsv" in suffix else {}))
    samples = read_feature_table(Table(path=path))
    assert samples.metadata["id"].tolist() == IDS
    pd.testing.assert_frame_equal(samples.features, GENES)


def test_non_feature_columns_become_metadata(read_table, tmp_path):
    index = np.arange(12)
    features = {
        "x": index * 0.5,
        "time": index * 3,
        "ID1": index**2,
        "sex": ["f", "m"] * 6,
        "smoker": ["No", "yes"] * 6,
    }
    metadata_columns = {
        "PatientID": index // 2,
        "subject": index // 3,
        "fold": index % 3,
        "n": index + 1,
        "centroid_x": index * 1.5,
        "Metadata_dose": index * 0.25,
        "finding": [f"case {letter}" for letter in "abcdefghijkl"],
        "seen": ["2024-01-02", "2024-02-03"] * 6,
        "hospital": index % 2,
        "age": index * 2,
    }
    samples = read_table(pd.DataFrame(features | metadata_columns), keep=["Hospital", "absent"], metadata=["AGE"])
    assert list(samples.features) == list(features)
    assert list(samples.metadata) == ["id", *metadata_columns, "Hospital"]
    assert samples.metadata["id"].tolist() == [str(row + 1) for row in index]
    assert samples.features["sex"].cat.categories.tolist() == ["f", "m"]
    assert samples.features["smoker"].tolist() == [0, 1] * 6

    write_samples(samples, tmp_path / "samples.parquet")
    restored = read_samples(tmp_path / "samples.parquet")
    pd.testing.assert_frame_equal(restored.features, samples.features)
    pd.testing.assert_frame_equal(restored.metadata, samples.metadata)


@pytest.mark.parametrize("row_count", [0, 3])
def test_packed_features_round_trip(tmp_path, row_count):
    values = np.random.default_rng(0).normal(size=(row_count, 3000))
    values[values > 2] = np.nan
    features = pd.DataFrame(values).add_prefix("gene")
    samples = Samples(pd.DataFrame({"id": pd.Series(list("abc")[:row_count], dtype="str")}), features)
    write_samples(samples, path := tmp_path / "samples.parquet", allow_packing=True)
    assert pd.read_parquet(path).shape == (row_count, 2)
    assert read_feature_names(path) == list(features)
    pd.testing.assert_frame_equal(read_samples(path).features, features)
    pd.testing.assert_frame_equal(read_samples(path, ["gene7", "gene2"]).features, features[["gene7", "gene2"]])
    pd.testing.assert_frame_equal(read_samples(path, []).metadata, samples.metadata)
    pd.testing.assert_frame_equal(read_samples(path).metadata, samples.metadata)


def test_settings_override_inferred_roles(read_table):
    features = read_table("id,fold,stage|a,1,1|b,2,2|c,3,2b", features="fold", categories="stage").features
    assert features.to_dict("list") == {"fold": [1, 2, 3], "stage": ["1", "2", "2b"]}


@pytest.mark.parametrize(("decimal", "values"), [("comma", [1.234, 5678]), ("point", [1234, 5.678])])
def test_configured_decimal_separator(read_table, decimal, values):
    assert read_table("id\tv|a\t1,234|b\t5.678", decimal=decimal).features["v"].tolist() == values


def test_plate_well_and_site_columns_are_normalized(read_table):
    samples = read_table(
        "Metadata_Plate,Metadata_Well,Site,x,gene,dose,area|007,a1,1,2.5,PLK1,0.5,3|007,A1,2,9,PLK1,0.5,4"
    )
    assert list(samples.features) == ["area"]
    assert samples.metadata.loc[1, ["id", "plate", "well", "site", "gene"]].tolist() == ["2", "007", "A01", "2", "PLK1"]


def test_duplicate_ids_become_subjects(read_table):
    with pytest.warns(MedmlWarning, match="'id' has repeated"):
        metadata = read_table("id,v|a,1|a,2|b,3").metadata
    assert metadata.to_dict("list") == {"id": ["1", "2", "3"], "subject": ["a", "a", "b"]}


def test_transposed_table_with_duplicates_dates_and_annotations(read_table):
    text = "gene,about,Length,s1,s2|A,first,900,1,2|2-Sep,second,800,3,4|A,third,700,5,6"
    with pytest.warns(MedmlWarning) as caught:
        samples = read_table(text, samples_in="columns")
    assert samples.features.to_dict("list") == {"A": [1, 2], "2-Sep": [3, 4], "A (2)": [5, 6]}
    messages = " ".join(str(warning.message) for warning in caught)
    assert all(phrase in messages for phrase in ("about, Length", "row 3, column 1: '2-Sep' is a date", "names repeat"))


def test_samples_absent_from_sample_sheet_are_kept(read_table):
    with pytest.warns(MedmlWarning) as caught:
        samples = read_table(
            "id,v|a,1|b,2", sheet="id,class,age,weight|c,x,50,60|a,y,40,70", label="class", features="age"
        )
    assert samples.metadata.to_dict("list") == {"id": ["a", "b"], "label": ["y", ""], "weight": ["70", ""]}
    np.testing.assert_array_equal(samples.features, [[1, 40], [2, np.nan]])
    assert [str(warning.message)[-2:] for warning in caught] == ["b.", "c."]


def test_numeric_labels_are_normalized(read_table):
    labels = read_table("id;y;v|a;0,5;1|b;1;2|c;1.0;3|d;NA;4", label="y").metadata["label"]
    assert labels.tolist() == ["0.5", "1", "1", ""]


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("id,v|a,1||b,high|c,3", {}, "row 4, column 2: 'high' is not a number, but 'v'"),
        ("g,a,b,c|v,1,high,3|w,1,2,3", {"samples_in": "columns"}, "row 2, column 3: 'high'"),
        ("id,v|a,1 mg|b,2 mg|c,3 mg|d,4 mg", {}, "'1 mg' is not a number"),
        ("id,v,w|a,1,2|b,3", {}, "row 3 has 2 cells"),
        ("a,0.5,0.1,0.7|b,1,2,3", {}, "Add a row of column names"),
        ("name,v|a,1|a,2", {"id": "name"}, "row 3, column 1: the id 'a' is a duplicate"),
        ("id,v|a,1|,2", {}, "row 3, column 1: the id is missing"),
        ("id,class,v|a,x,1", {"label": "clas"}, "table.label names. Did you mean 'class'"),
        ("id,patient|a,1|b,2", {}, "has no features"),
        ("id,v|a,1|b,2", {"sheet": "id,k|x,1|y,2"}, "No column of .* holds the table's ids"),
        ("id,v|a,1|b,2", {"sheet": "id,k|a,1|a,2"}, "row 3: the id 'a' is a duplicate"),
    ],
)
def test_invalid_table_raises_with_location(read_table, text, settings, message):
    with pytest.raises(MedmlError, match=message):
        read_table(text, **settings)


def test_cellprofiler_csv_gets_wells_from_the_image_table(tmp_path):
    (tmp_path / "Run_Image.csv").write_text("Count_Nuclei,ImageNumber,Metadata_Well\n1,1,A1\n1,2,B2\n")
    (tmp_path / "Run_Nuclei.csv").write_text(
        "ImageNumber,ObjectNumber,AreaShape_Area,AreaShape_Center_X,Location_Center_Y,Parent_Cells\n"
        "2,1,50,1.5,2.5,1\n1,1,60,3.5,4.5,2\n"
    )
    samples = read_feature_table(Table.model_validate({"path": "Run_Nuclei.csv"}, context={"directory": tmp_path}))
    assert samples.features.to_dict("list") == {"AreaShape_Area": [50, 60]}
    assert samples.metadata["well"].tolist() == ["B02", "A01"]


def test_cellprofiler_csv_with_two_header_rows(read_table):
    text = "Image,Nuclei,Nuclei,Cells,Cells|ImageNumber,ObjectNumber,AreaShape_Area,ObjectNumber,AreaShape_Area|"
    features = read_table(text + "1,1,5,1,50|1,2,6,2,60").features
    assert features.to_dict("list") == {"Nuclei_AreaShape_Area": [5, 6], "Cells_AreaShape_Area": [50, 60]}


def test_database_objects_are_joined_by_parent(tmp_path):
    tables = {
        "Image": {"ImageNumber": [1, 2], "Metadata_Well": ["A1", "A2"], "Count_Cells": [2, 0]},
        "Nuclei": {"ImageNumber": [1, 1, 2], "ObjectNumber": [1, 2, 1], "Area": [10, 20, 30]},
        "Cells": {"ImageNumber": [1, 1], "ObjectNumber": [1, 2], "Parent_Nuclei": [2, 1], "Area": [200, 100]},
        "Spots": {"ImageNumber": [1, 1], "ObjectNumber": [1, 2], "Parent_Nuclei": [1, 1], "Area": [1, 2]},
    }
    path = tmp_path / "plate #1?.sqlite"
    with closing(sqlite3.connect(path)) as database:
        for name, table in tables.items():
            pd.DataFrame(table).to_sql(name, database, index=False)
    with pytest.warns(MedmlWarning) as caught:
        samples = read_feature_table(Table(path=path))
    assert list(samples.features) == ["Nuclei_Area", "Cells_Area"]
    np.testing.assert_array_equal(samples.features, [[10, 100], [20, 200], [30, np.nan]])
    assert samples.metadata["well"].tolist() == ["A01", "A01", "A02"]
    assert [str(warning.message)[:18] for warning in caught] == ["1 of 3 Nuclei have", "Spots are not rela"]


def test_real_database_matches_its_csv_export(reference):
    directory = reference / "profiles/nf1_per_cell"
    samples = read_feature_table(Table(path=directory / "all_cellprofiler.sqlite", objects="nuclei"))
    exported = pd.read_csv(directory / "nuclei.csv.gz")
    np.testing.assert_allclose(samples.features, exported[samples.features.columns], rtol=1e-12)
    assert set(samples.metadata["plate"]) == {"001"}
    assert not samples.features.columns.str.contains("Location|Center_|Object_?Number|BoundingBoxM").any()


def test_category_with_too_many_levels_raises(read_table):
    table = pd.DataFrame({"x": np.arange(1001) % 7, "clinic": [f"c{index}" for index in range(1001)]})
    assert read_table(table[:1000], categories=["clinic"]).features["clinic"].nunique() == 1000
    with pytest.raises(MedmlError, match="'clinic' has 1,001 different values, and the limit is 1,000"):
        read_table(table, categories=["clinic"])


def test_features_keep_their_values_around_metadata_columns(read_table):
    features = read_table("a,patient,b,c,batch,d|1,7,2,3,1,4|5,8,6,7,2,8.5").features
    assert features.to_dict("list") == {"a": [1, 5], "b": [2, 6], "c": [3, 7], "d": [4, 8.5]}
