import json
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax

from medml.config import Config
from medml.config.learn import Train
from medml.errors import MedmlError, MedmlWarning
from medml.io.archives import write_archive
from medml.io.models import read_model, write_model
from medml.io.samples import write_samples
from medml.learn.calibration import Calibration
from medml.learn.dataset import Dataset
from medml.learn.fold_models import FoldModels
from medml.learn.grid import ParameterGrid
from medml.learn.saved_model import FittedPipeline, SavedModel
from medml.numerics.encoding import OneHotEncoder
from medml.schema.features import Samples
from medml.steps.predict import predict_samples
from tests.studies import declare_outputs

FIXTURES = Path(__file__).parents[1] / "compatibility/format_1/minimal_models"


def simulate_cells(count, seed, priors=(0.5, 0.3, 0.2)):
    rng = np.random.default_rng(seed)
    y = rng.choice(3, count, p=priors)
    table = pd.DataFrame(rng.normal(size=(count, 5)) + 5 * np.eye(5)[y], columns=list("vwxyz"))
    return table.assign(batch=pd.Categorical(rng.choice(["old", "new"], count))), y


def fit_model(name, count=600, select=None, **overrides):
    table, y = simulate_cells(count, 0)
    encoder = OneHotEncoder.fit(table)
    dataset = Dataset(encoder.transform(table), y, ["a", "b", "c"], select=select)
    grid = ParameterGrid.from_name(name, overrides, dataset.summary)
    calibration = Calibration(3.0, np.log([1, 0.6, 0.4]))
    pipeline = FittedPipeline.fit(encoder, dataset, grid[len(grid.combinations) // 2], calibration, np.arange(count))
    model = SavedModel.fit(pipeline, encoder, dataset, np.arange(count) % 5)
    return replace(model, settings={"preprocess.background": True, "segment.diameter": 20.0})


@pytest.mark.parametrize("name", ["lda", "knn", "svm_linear", "svm_rbf", "forest", "ensemble"])
def test_saved_model_matches_columns_by_name(tmp_path, name):
    model, (table, y) = fit_model(name), simulate_cells(300, 1)
    write_model(model, tmp_path / "model.npz")
    loaded = read_model(tmp_path / "model.npz")
    predictions = loaded.predict(table.iloc[:, ::-1].assign(other=1.0))[0]
    pd.testing.assert_frame_equal(predictions, model.predict(table)[0])
    assert (predictions["predicted"] == np.array(["a", "b", "c"])[y]).mean() > 0.97
    assert list(loaded.predict(table[:0])[0].dtypes) == list(predictions.dtypes)


def test_only_selected_features_are_required():
    model, (table, _) = fit_model("lda", select=3), simulate_cells(10, 1)
    assert model.features == ["v", "w", "x"]
    with pytest.raises(MedmlError, match="lack: w"):
        model.predict(table.drop(columns="w"))


@pytest.mark.parametrize("name", ["ridge", "lasso", "lda", "logistic"])
def test_raw_coefficients_reproduce_probabilities(name):
    pipeline, (table, _) = fit_model(name).pipeline, simulate_cells(10, 1)
    weights = pipeline.get_coefficients().pivot(index="feature", columns="class", values="coefficient")
    values = pd.get_dummies(table, prefix_sep="=").assign(**{"(intercept)": 1})[weights.index].astype(float)
    np.testing.assert_allclose(softmax(values @ weights, axis=1), pipeline.predict(table).filter(like="p_"), atol=1e-8)


def test_sparse_model_requires_only_features_with_a_coefficient():
    model, (table, y) = fit_model("lasso", **{"lambda": 0.1}), simulate_cells(100, 1)
    assert model.features == ["v", "w", "x"]
    assert (model.predict(table[model.features])[0]["predicted"] == np.array(["a", "b", "c"])[y]).mean() > 0.95
    assert len(fit_model("lasso", **{"lambda": 100}).predict(table)[0]) == 100  # It has no nonzero coefficient.


@pytest.mark.parametrize("entry", Train().models, ids=lambda entry: entry.name)
def test_selectable_default_model_holds_no_training_row(entry, tmp_path):
    model, (table, _) = fit_model(entry.model, count=90, **entry.grid), simulate_cells(90, 0)
    write_model(model, tmp_path / "model.npz")
    rows = model.pipeline.fits.transform(model.pipeline.encoder.transform(table))
    with np.load(tmp_path / "model.npz") as archive:
        arrays = [array for array in archive.values() if array.shape[1:] == rows.shape[1:]]
    assert (cdist(rows, np.vstack(arrays)).min() < 0.01) == entry.compare_only


def test_nuclei_of_another_scale_raise():
    model = replace(fit_model("lda"), metadata={"diameters": [20.0, 22.0]})
    model.check_diameter(27, "plate 1")
    for diameter in (10, 40):
        with pytest.raises(MedmlError, match=f"plate 1 have {diameter}.*magnification"):
            model.check_diameter(diameter, "plate 1")


def fit_lda(table, y):
    encoder, rows = OneHotEncoder.fit(table), np.arange(len(y))
    dataset = Dataset(encoder.transform(table), y, list(map(str, np.unique(y))))
    grid, calibration = ParameterGrid.from_name("lda", {"shrinkage": 1}, dataset.summary), Calibration(1, np.zeros(1))
    return SavedModel.fit(FittedPipeline.fit(encoder, dataset, grid, calibration, rows), encoder, dataset, rows % 5)


def test_unseen_class_is_flagged_among_many_noisy_features():
    rng, y = np.random.default_rng(1), np.r_[np.arange(140) % 3, np.full(20, 3)]
    values = rng.normal(size=(160, 800)) * rng.uniform(0.7, 1.3, (160, 1)) + 3 * (np.arange(800) // 15 == y[:, None])
    table = pd.DataFrame(values).add_prefix("gene")
    flags = fit_lda(table[:100], y[:100]).predict(table[100:])[0]["unfamiliar"]
    assert flags[:40].sum() <= 4
    assert flags[40:].sum() >= 18


def test_value_far_below_a_skewed_range_is_flagged():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 10))).add_prefix("f").assign(level=70 + rng.exponential(30, 400))
    new = pd.DataFrame(0.0, range(2), table.columns).assign(level=[65, 7])
    assert fit_lda(table, np.arange(400) % 2).predict(new)[0]["unfamiliar"].tolist() == [False, True]


def test_changed_feature_settings_raise():
    model = fit_model("lda")
    model.check_settings({"preprocess.background": True, "segment.diameter": 22.0, "preprocess.log": "none"})
    for changed in ({"preprocess.background": False}, {"segment.diameter": 40.0}):
        with pytest.raises(MedmlError, match=next(iter(changed))):
            model.check_settings(changed)


def test_drift_detects_feature_shift_but_not_prior_shift():
    model, (table, _) = fit_model("lda"), simulate_cells(2000, 1, priors=(0, 0.02, 0.98))

    def summarize_drift(table):
        return model.predict(table)[1].summarize_drift(model.pipeline.columns)

    assert summarize_drift(table)["verdict"] == "ok"
    assert 0.002 < summarize_drift(table)["unfamiliar"] / 2000 < 0.03
    shifted = summarize_drift(table.assign(z=table["z"] + 4))
    assert shifted["verdict"] == "drifted"
    assert list(shifted["largest_shifts"]) == ["z"]


def test_outliers_and_mostly_missing_samples_are_flagged():
    table, _ = simulate_cells(4, 1)
    table.loc[0, "z"], table.loc[1, "z"], table.loc[2, list("vwxyz")] = 30, np.inf, np.nan
    predictions, drift = fit_model("lda").predict(table)
    assert predictions["unfamiliar"].tolist() == [True, False, True, False]
    assert drift.incomplete_count == 2


class PicklePayload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_corrupt_file_raises_without_executing_code(tmp_path):
    payload, valid_bytes = PicklePayload(tmp_path / "executed"), (FIXTURES / "knn.npz").read_bytes()
    np.savez(tmp_path / "object_array.npz", contents=np.array([payload], object))
    (tmp_path / "pickle.npz").write_bytes(pickle.dumps(payload))
    (tmp_path / "truncated.npz").write_bytes(valid_bytes[: len(valid_bytes) // 2])
    (tmp_path / "empty.npz").touch()
    write_archive({"format": 1, "model": {"$kind": "open", "fields": {}}}, tmp_path / "kind.npz", {})
    for path in tmp_path.glob("*.npz"):
        with pytest.raises(MedmlError, match=f"{path.name} is damaged"):
            read_model(path)
    assert not payload.path.exists()


def test_newer_format_raises(tmp_path):
    write_archive({"format": 3, "model": {"$kind": "Network", "fields": {}}}, tmp_path / "model.npz", {})
    with pytest.raises(MedmlError, match="Upgrade"):
        read_model(tmp_path / "model.npz")


def test_samples_of_training_well_get_its_fold():
    training = pd.DataFrame({"id": ["1", "2", "3"], "plate": "p", "well": ["A01", "A02", "A03"]})
    fold_models = FoldModels.from_folds([], training, np.array([1, 0, -1]), ["plate", "well"])
    metadata = pd.DataFrame({"id": list("12345"), "plate": list("ppppq"), "well": ["A01", "A02", "A03", "A01", "A01"]})
    assert fold_models.find_folds(metadata).tolist() == [1, 0, -1, 1, -1]


def test_drift_is_per_plate_and_excludes_border_nuclei(tmp_path):
    (table, _), rows = simulate_cells(400, 1), np.arange(400)
    metadata = pd.DataFrame({"id": rows.astype(str), "plate": np.where(rows % 2, "dim", "good"), "border": rows < 150})
    table["z"] -= 10 * (metadata["border"] | (metadata["plate"] == "dim"))
    write_samples(Samples(metadata, table), tmp_path / "samples.parquet")
    write_model(fit_model("lda"), tmp_path / "model.npz")
    inputs = {"samples": [tmp_path / "samples.parquet"], "model": tmp_path / "model.npz"}
    outputs = declare_outputs(tmp_path, "predict/predictions.csv", drift="drift/table.json")
    with pytest.warns(MedmlWarning, match="Do not trust the predictions for plate dim"):
        predict_samples(inputs, outputs | {"predictions": [outputs["predictions"]]}, Config())
    plates = json.loads((tmp_path / "drift/table.json").read_text())["plates"]
    assert {plate["plate"]: plate["verdict"] for plate in plates} == {"good": "ok", "dim": "drifted"}
    assert pd.read_csv(tmp_path / "predict/predictions.csv")["unfamiliar"][:150].all()


def test_model_trained_without_missing_values_imputes_medians():
    features = simulate_cells(100, 0)[0].drop(columns="batch")
    dataset = Dataset(features.to_numpy(), simulate_cells(100, 0)[1], ["a", "b", "c"])
    grid, calibration = ParameterGrid.from_name("lda", {"shrinkage": 0}, dataset.summary), Calibration(0.1, np.zeros(3))
    pipeline = FittedPipeline.fit(OneHotEncoder.fit(features), dataset, grid, calibration, np.arange(100))
    expected = pipeline.predict(features.assign(v=features["v"].median()))
    pd.testing.assert_frame_equal(pipeline.predict(features.assign(v=np.nan)), expected)


def test_prediction_does_not_import_sklearn():
    script = """
import sys
import pandas as pd
import medml.steps.predict
from medml.io.models import read_model
for path in sys.argv[1:]:
    model = read_model(path)
    model.predict(pd.DataFrame(float("nan"), [0], model.features))
print(sorted(name for name in sys.modules if name.startswith(("sklearn", "medml.learn.models."))))
"""
    paths = [FIXTURES / f"{name}.npz" for name in ("least_squares", "knn", "svm_rbf")]
    assert subprocess.check_output([sys.executable, "-c", script, *paths], text=True).strip() == "[]"
