import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer

from medml.config.load import load_config
from medml.errors import MedmlError
from medml.io.feature_tables.read import read_feature_table
from medml.steps.table import filter_features, preprocess_table
from tests.studies import declare_outputs

EXAMPLES = Path(__file__).parents[2] / "config" / "examples"


@pytest.fixture
def write_config(tmp_path):
    (tmp_path / "counts.csv").write_text(
        "id,class,ward,a,flat,b,none,sex\ns1,x,1,0,5,inf,,f\ns2,y,2,3,5,1,,m\ns3,x,1,7,5,15,,f\n"
    )

    def write_with_log(log):
        text = f"table: {{path: counts.csv, label: class}}\npreprocess: {{log: {log}}}\ncv: {{group: ward}}\n"
        (tmp_path / "config.yaml").write_text(text)
        return tmp_path / "config.yaml"

    return write_with_log


@pytest.mark.filterwarnings("ignore::medml.errors.MedmlWarning")
def test_logarithm_is_applied_and_uninformative_features_are_dropped(write_config, tmp_path):
    config, results = load_config(write_config("log2p1")), tmp_path / "results"
    outputs = declare_outputs(results / "preprocess", "table.parquet", "columns.csv", "annotations.csv", "facts.json")
    preprocess_table({}, outputs, config, config.named_columns)
    filter_features(
        outputs, declare_outputs(results, "preprocess/dropped.csv", features="features/table.parquet"), config
    )
    table = pd.read_parquet(results / "features")
    assert list(table) == ["id", "label", "ward", "a", "b", "sex"]
    np.testing.assert_allclose(table[["a", "b"]], [[0, np.nan], [2, 1], [3, 4]])
    assert pd.read_csv(results / "preprocess/dropped.csv").to_numpy().tolist() == [
        ["flat", "constant"],
        ["none", "empty"],
    ]
    summary = json.loads((results / "preprocess/facts.json").read_text())
    assert (summary["metadata"], summary["infinite"]) == (["id", "label", "ward"], 1)


def test_logarithm_of_zero_raises(write_config, tmp_path):
    with pytest.raises(MedmlError, match=r"minimum of a is 0.*is a measurement, use log2p1"):
        preprocess_table({}, {}, load_config(write_config("log2")))


def test_example_table_equals_scikit_learn_dataset():
    samples, expected = read_feature_table(load_config(EXAMPLES / "breast_cancer.yaml").table), load_breast_cancer()
    np.testing.assert_array_equal(samples.features, expected.data)
    assert samples.metadata["label"].tolist() == expected.target_names[expected.target].tolist()


def test_saved_model_predicts_a_single_new_sample(medml, tmp_path):
    rows = [f"s{row},{'xy'[row % 2]},{row % 2 + row / 100},{'abc'[row % 3]},{'12'[row // 10]}b" for row in range(20)]
    (tmp_path / "old.csv").write_text("\n".join(["id,class,size,kind,stage", *rows]))
    (tmp_path / "old.yaml").write_text("table: {path: old.csv, label: class}\ntrain: {models: lda}\n")
    (tmp_path / "new.csv").write_text("id,stage,kind,size\nnew,3,,1.1\n")
    (tmp_path / "new.yaml").write_text("table: {path: new.csv}\npredict: {model: old/train/model.npz}\n")
    medml("run", tmp_path / "old.yaml", "train", "--cores", 1, "--out", tmp_path / "old")
    medml("run", tmp_path / "new.yaml", "predict", "--cores", 1)
    assert pd.read_csv(tmp_path / "results/predict/predictions.csv")["predicted"].tolist() == ["y"]
