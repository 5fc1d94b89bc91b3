import csv

import numpy as np
import pandas as pd
from hypothesis import example, given
from hypothesis import strategies as st

from medml.io.results import read_result, write_table
from medml.io.samples import read_samples, write_samples
from medml.schema.features import Samples
from tests.tables import read_table


def test_formulas_are_escaped_and_numbers_are_not(tmp_path):
    names = ["=1+1", "@SUM(A1)", "-ctrl", "\t=A1", "-1.5", "+", "a=b"]
    write_table(pd.DataFrame({"=name": pd.Categorical(names), "value": -2.0}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open() as file:
        first, second = zip(*csv.reader(file), strict=True)
    assert first == ("'=name", "'=1+1", "'@SUM(A1)", "'-ctrl", "'\t=A1", "-1.5", "+", "a=b")
    assert set(second[1:]) == {"-2.0"}
    assert read_table(tmp_path / "t.csv")["=name"].tolist()[:3] == names[:3]


def test_dtypes_round_trip(tmp_path):
    frame = pd.DataFrame(
        {"id": ["007", "1E05"], "gene": ["NA", ""], "p": [0.1 + 0.2, np.nan], "n": [1, 2], "hit": [True, False]}
    )
    write_table(frame, tmp_path / "t.csv")
    pd.testing.assert_frame_equal(read_result(tmp_path / "t.csv"), frame)


@example(names=["\r"])
@given(st.lists(st.text("'=+-@ 1a,\"\n\r\té", max_size=5), min_size=1, max_size=6))
def test_arbitrary_text_round_trips(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    write_table(pd.DataFrame({"name": names, "n": 1}), path)
    assert read_result(path, text=["name"])["name"].tolist() == names


def test_samples_round_trip_in_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr("medml.io.samples._CHUNK_VALUE_COUNT", 6)
    features = pd.DataFrame({"a": [1.5, np.nan, 3], "kind": pd.Categorical(list("xyx")), "n": [1, 2, 3]})
    features = features.assign(b=[4.0, 5, 6], c=[7.0, 8, 9])
    metadata = pd.DataFrame({"id": list("pqr"), "x": [0.5, 1, 2]})
    write_samples(Samples(metadata, features), path := tmp_path / "samples.parquet")
    pd.testing.assert_frame_equal(read_samples(path).metadata, metadata)
    pd.testing.assert_frame_equal(read_samples(path).features, features)
    pd.testing.assert_frame_equal(read_samples(path, ["c", "x", "n", "absent"]).features, features[["c", "n"]])
    assert read_samples(path, []).features.shape == (3, 0)
