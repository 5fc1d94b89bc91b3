import numpy as np
import pandas as pd
import pytest

from medml.errors import MedmlError
from medml.learn import build_experiment

ROWS = np.arange(24)
FEATURES = pd.DataFrame({"area": ROWS * 1.0, "intensity": ROWS % 5 * 1.0, "Patient": ROWS // 4, "fold": ROWS // 12})
METADATA = pd.DataFrame({"label": ["a", "b"] * 12, "site": "x"})


def test_group_and_split_columns_are_not_features():
    experiment = build_experiment(FEATURES, METADATA, split="FOLD", boundary=["intensity", "area"])
    assert experiment.encoder.features == ["area", "intensity"]
    assert experiment.grouping.codes.tolist() == (ROWS // 4).tolist()
    assert experiment.splits[0].outer.tolist() == (ROWS // 12).tolist()
    assert experiment.boundary_columns == [1, 0]


def test_too_many_classes_raise():
    rows = pd.Series(np.arange(4002))
    with pytest.raises(MedmlError, match="2,001 classes, and the limit is 2,000"):
        build_experiment(pd.DataFrame({"area": rows % 7.0}), pd.DataFrame({"label": (rows // 2).map("c{}".format)}))


def test_column_equal_to_label_is_not_a_group():
    experiment = build_experiment(FEATURES[["area"]], METADATA.assign(patient=METADATA["label"]))
    assert experiment.grouping.group_count == len(ROWS)


@pytest.mark.parametrize(
    ("metadata", "settings", "message"),
    [
        (METADATA.assign(label="a"), {}, "two classes"),
        (METADATA.assign(label=["c"] * 4 + ["a", "b"] * 10), {}, "at least two patients.*'c'"),
        (METADATA, {"group": "site"}, "one site"),
        (METADATA, {"group": "sit"}, "cv.group.*Did you mean 'site'"),
        (METADATA, {"split": "folds"}, "cv.split.*Did you mean 'fold'"),
        (METADATA, {"split": "site"}, "holds only 'x'"),
        (METADATA, {"feature_names": ["volume"]}, "train.features.*no feature 'volume'"),
        (METADATA, {"feature_names": ["fold"], "split": "fold"}, "no feature to train on"),
        (METADATA, {"boundary": ["area", "Patient"]}, "cv.boundary.*no numeric feature 'Patient'"),
        (METADATA, {"folds": 1}, "at least 2"),
        (METADATA, {"folds": "loo"}, "got 'loo'"),
        (METADATA, {"folds": 1001}, "limit is 1,000"),
        (METADATA, {"outcome": np.ones(24)}, "not all equal"),
    ],
)
def test_invalid_setup_raises_before_fitting(metadata, settings, message):
    with pytest.raises(MedmlError, match=message):
        build_experiment(FEATURES, metadata, **settings)
