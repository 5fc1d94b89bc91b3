"""Sentinels, detection limits and spellings of a missing value."""

import numpy as np
import pandas as pd
import pytest

from medml.config.tables import Table
from medml.errors import MedmlError
from medml.io.feature_tables.read import read_feature_table
from medml.io.tables.categories import normalize_categories
from tests.expression import simulate_counts

pytestmark = pytest.mark.filterwarnings("ignore::medml.errors.MedmlWarning")
MEASURED = ["2.5", "3", "7.5", "4", "6", "5"]


@pytest.fixture
def read_table(tmp_path):
    def read_frame(frame, **settings):
        frame.rename(index="s{}".format).to_csv(tmp_path / "table.csv", index_label="id")
        return read_feature_table(Table(path=tmp_path / "table.csv", **settings))

    return read_frame


@pytest.mark.parametrize(
    ("cells", "settings", "expected"),
    [
        (["<0.5", "< 0,5", "≤1", ">100", "<-2"], {}, [0.25, 0.25, 0.5, 100, -2]),
        (["<0.5"] * 20, {}, [0.25] * 20),
        (["BLQ", "not detected", "<LOD"], {}, [0, 0, 0]),
        (["#DIV/0!", "[Not Available]", "unknown", "--", "ND"], {}, [np.nan] * 5),
        (["-999", "-9999.0"], {}, [np.nan] * 2),
        (["999", "99", "99"], {}, [np.nan] * 3),
        (["999", "1200", "-9"], {}, [999, 1200, -9]),
        (["-999", "-700"], {}, [-999, -700]),
        (["-999"], {"literal_values": [-999]}, [-999]),
        (["-1.0", "void"], {"missing_values": [-1, "void"]}, [np.nan] * 2),
        (["ND"] * 3 + ["Undetermined"], {"censored_values": {"ND": 0, "Undetermined": 40}}, [0, 0, 0, 40]),
        (["ND"] * 3, {"missing_values": ["ND"]}, [np.nan] * 3),
    ],
)
def test_special_cells(read_table, cells, settings, expected):
    values = read_table(pd.DataFrame({"x1": [*cells, *MEASURED]}), **settings).features["x1"]
    np.testing.assert_equal(values.to_numpy(), [*expected, *map(float, MEASURED)])


def test_99_among_percentages_is_a_measurement(read_table):
    assert read_table(pd.DataFrame({"oxygen": [96, 97, 99, 99]})).features["oxygen"].tolist() == [96, 97, 99, 99]


def test_frequent_nd_raises(read_table):
    with pytest.raises(MedmlError, match="not done, or not detected"):
        read_table(pd.DataFrame({"x1": ["ND"] * 3 + MEASURED}))


def test_bins_stay_categories(read_table):
    ages = read_table(pd.DataFrame({"age": ["<50", "50-60", ">60"] * 4})).features["age"]
    assert set(ages.cat.categories) == {"<50", "50-60", ">60"}


@pytest.mark.parametrize(
    ("labels", "settings", "expected"),
    [
        (["a", "NA", "n/a", "[Not Available]", "None"], {}, ["a", "", "", "", "None"]),
        (["EU", "NA"], {"literal_values": ["NA"]}, ["EU", "NA"]),
        (["++", "--"], {}, ["++", "--"]),
        (["1.5", "2", "-999"], {}, ["1.5", "2", ""]),
        (["0", "1", "9"], {"missing_values": [9]}, ["0", "1", ""]),
    ],
)
def test_missing_labels_are_no_class(read_table, labels, settings, expected):
    samples = read_table(pd.DataFrame({"y1": labels, "x1": 1.5}), label="y1", **settings)
    assert samples.metadata["label"].tolist() == expected


@pytest.mark.parametrize("transform", [np.exp2, np.asarray])
def test_detached_zeros_are_missing(read_table, transform):
    rng = np.random.default_rng(0)
    is_zero = rng.random((10, 40)) < 0.1
    features = read_table(pd.DataFrame(transform(rng.normal(25, 2, (10, 40))) * ~is_zero).add_prefix("p")).features
    assert (features.isna() == is_zero).all(axis=None)


def test_counts_keep_their_zeros_and_nines(read_table):
    counts = simulate_counts(4, 5000).assign(g0=[1, 2, 99, 99])
    for values in (counts, np.log1p(counts)):
        np.testing.assert_allclose(read_table(values).features, values)


@pytest.mark.parametrize(
    ("values", "class_count"),
    [("AA Aa aa", 3), ("Aa aa", 2), ("AaBb aabb Aabb", 3), ("A/A A/a", 2), ("AB Ab aB ab", 4), ("A a", 2),
     ("WT wt KO", 2), ("M m F", 2), ("AA aa White", 2), ("DMSO dmso", 1)],
)  # fmt: skip
def test_case_separates_only_alleles(values, class_count):
    assert normalize_categories(pd.Series(values.split()), "x").nunique() == class_count
