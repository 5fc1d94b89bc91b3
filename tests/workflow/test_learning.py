"""The steps cv, train and predict."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml

from medml.config import Config
from medml.errors import MedmlWarning
from medml.io.models import read_model
from medml.io.samples import write_samples
from medml.schema.features import Samples
from medml.steps.cv import compare_models
from medml.steps.cv_folds import prepare_experiment
from medml.steps.cv_model import cross_validate_model
from medml.steps.train import train_model
from medml.steps.validate import validate_model


@pytest.fixture
def run_study(medml, tmp_path):
    """Return a function that runs a table study up to a step, and returns its output directory or error message."""

    def run_step(name, table, step, status=0, label="class", **settings):
        directory = tmp_path / name
        directory.mkdir(exist_ok=True)
        table.to_csv(directory / "table.csv", index=False)
        source = {"path": "table.csv"} | ({"label": label} if label else {})
        (directory / "config.yaml").write_text(yaml.safe_dump({"table": source, **settings}))
        process = medml("run", directory / "config.yaml", step, "--cores", 1, status=status)
        return " ".join((process.stdout + process.stderr).split()) if status else directory / "results"

    return run_step


def read_summary(results):
    return pd.read_csv(results / "cv/summary.csv", index_col="model")


def read_facts(results):
    return json.loads((results / "cv/facts.json").read_text())


def make_table(matrix, **columns):
    ids = {"id": [f"s{row}" for row in range(len(matrix))]}
    return pd.concat([pd.DataFrame(ids | columns), pd.DataFrame(matrix.round(3)).add_prefix("f")], axis=1)


def test_default_models_classify_khan_test_set(run_study, reference):
    train, test = (pd.read_csv(reference / f"tables/khan_{part}.csv.gz") for part in ("train", "test"))
    training_results = run_study("train", train, "train")
    assert len(read_summary(training_results)) == 9
    assert pd.read_csv(training_results / "cv/predictions.csv").groupby("id")["fold"].nunique().max() == 1
    saved_model = {"label": None, "predict": {"model": str(training_results / "train/model.npz")}}
    shuffled = test[["id", *test.columns[:1:-1]]]
    predictions = pd.read_csv(run_study("test", shuffled, "predict", **saved_model) / "predict/predictions.csv")
    assert (predictions["predicted"] != test["class"]).sum() <= 1
    assert predictions.filter(like="p_").sum(axis=1).tolist() == pytest.approx([1] * 20)

    single_row = pd.read_csv(run_study("test", shuffled[:1], "predict", **saved_model) / "predict/predictions.csv")
    pd.testing.assert_frame_equal(single_row, predictions[:1])
    assert predictions["unfamiliar"].sum() <= 3
    model = read_model(training_results / "train/model.npz")
    assert model.predict(pd.read_csv(reference / "tables/khan_non_srbct.csv.gz"))[0]["unfamiliar"].sum() >= 4
    gene = model.features[0]
    assert gene in run_study("test", shuffled.drop(columns=gene), "predict", status=2, **saved_model)
    positive = shuffled.iloc[:, 1:].abs()
    assert "preprocess.log" in run_study(
        "test", positive, "predict", status=2, preprocess={"log": "log1p"}, **saved_model
    )


def test_feature_selection_on_noise_scores_at_chance(run_study):
    noise = make_table(np.random.default_rng(0).normal(size=(60, 5000)), **{"class": ["a", "b"] * 30})
    settings = {"train": {"select": 20, "models": ["ridge", "knn"]}, "cv": {"repeats": 2, "permutations": 5}}
    results = run_study("noise", noise, "cv", **settings)
    assert read_summary(results)["accuracy"].max() < 0.66
    assert read_summary(results).loc["best", "accuracy_low"] < 0.5
    assert 1 / 6 < read_summary(results).loc["best", "p_permutation"] <= 1
    assert pd.read_csv(results / "cv/selected_features.csv")["stability"].median() < 0.3


def test_well_effects_score_at_chance_unless_ungrouped(run_study):
    rng, wells = np.random.default_rng(0), np.arange(480) // 10
    cells = rng.normal(size=(48, 20))[wells] + 0.3 * rng.normal(size=(480, 20))
    labels = np.where(np.arange(480) % 10 == 0, "", np.array(["a", "b"])[wells % 2])
    table = make_table(cells, plate=wells // 12, well=[f"A{well % 12 + 1}" for well in wells], **{"class": labels})
    train = {"models": ["lda", "knn"]}

    grouped = run_study("wells", table, "predict", train=train)
    assert (read_facts(grouped)["group"], read_facts(grouped)["groups"]) == ("well", 48)
    assert read_summary(grouped)["accuracy"].max() < 0.66
    unlabelled = pd.read_csv(grouped / "predict/predictions.csv")[::10]
    assert unlabelled["out_of_fold"].all()
    assert (unlabelled["predicted"] == ["a", "b"] * 24).mean() < 0.7

    assert (
        read_summary(run_study("wells", table, "cv", train=train, cv={"group": "none"})).loc["best", "accuracy"] > 0.95
    )


def test_holdout_errors_match_published_prostate_values(run_study, reference):
    models = ["least_squares", {"lasso": {"lambda": 0.209}}, "lda"]
    settings = {"train": {"task": "regression", "models": models}, "cv": {"split": "train"}}
    results = run_study("prostate", pd.read_csv(reference / "tables/prostate.csv"), "predict", label="lpsa", **settings)
    assert read_summary(results)["mse"].round(3)[:-1].to_dict() == {"least_squares": 0.521, "lasso": 0.479}
    tested = pd.read_csv(results / "cv/predictions.csv").query("model == 'best'").set_index("id")["predicted"]
    predicted = pd.read_csv(results / "predict/predictions.csv", index_col="id")["predicted"]
    np.testing.assert_allclose(predicted[tested.index], tested)  # the saved model is the one that was tested


def test_steps_run_as_plain_calls_and_match_column_spellings(tmp_path):
    rows = np.arange(60)
    features = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["Mean Area", "noise"])
    features["Mean Area"] += 8 * (rows % 2)
    metadata = pd.DataFrame({"id": rows, "label": np.where(rows % 2, "b", "a"), "Run Date": rows // 10}).astype(str)
    inputs = {"samples": tmp_path / "samples.parquet", "shards": [tmp_path / "lda.npz"]}
    write_samples(Samples(metadata, features), inputs["samples"])
    config = Config(train={"features": ["mean_area"]}, cv={"group": "run_date"})
    tables = "predictions summary choices complexity learning_curve single_features roc classes confusion coefficients"
    tables += " boundaries boundary_points"
    outputs = {name: tmp_path / name for name in [*tables.split(), "choice_archive", "facts", "model", "fold_models"]}

    inputs["experiment"] = tmp_path / "experiment.npz"
    prepare_experiment(inputs, inputs, config)
    cross_validate_model(inputs, {"shard": inputs["shards"][0]}, config, {"model": "lda"})
    compare_models(inputs, outputs, config)
    facts = json.loads(outputs["facts"].read_text())
    assert (facts["group"], facts["groups"], facts["best"]["accuracy"]) == ("Run Date", 6, 1)
    train_model(inputs | {"choice_archive": outputs["choice_archive"]}, outputs, config)
    predictions, _ = read_model(outputs["model"]).predict(features[["Mean Area"]])
    assert predictions["predicted"].tolist() == metadata["label"].tolist()


def run_steps(directory, entries, **inputs):
    """Run cv and train on labels that only a nonlinear model can learn, and return the outputs."""
    values = np.random.default_rng(0).normal(size=(100, 2))
    metadata = pd.DataFrame({"id": np.arange(100), "label": np.where(np.abs(values[:, 0]) > 0.7, "b", "a")}).astype(str)
    inputs |= {"samples": directory / "samples.parquet", "shards": []}
    write_samples(Samples(metadata, pd.DataFrame(values, columns=["u", "v"])), inputs["samples"])
    config = Config(train={"models": entries, "exclude": ["debris"]})
    inputs["experiment"] = directory / "experiment.npz"
    prepare_experiment(inputs, inputs, config)
    for entry in config.train.models:
        inputs["shards"].append(directory / f"{entry.name}.npz")
        cross_validate_model(inputs, {"shard": inputs["shards"][-1]}, config, entry.model_dump())
    names = "predictions summary choices complexity learning_curve single_features classes coefficients paths"
    names += " boundaries boundary_points choice_archive facts model fold_models"
    outputs = {name: directory / name for name in names.split()}
    compare_models(inputs, outputs, config)
    train_model(inputs | outputs, outputs | {"facts": directory / "train_facts"}, config)
    return outputs


def test_compared_model_is_not_selected_and_listed_model_warns_of_samples(tmp_path):
    outputs = run_steps(tmp_path, ["lda", {"knn": {"compare_only": True}}])
    scores = pd.read_csv(outputs["summary"], index_col="model")["accuracy"]
    assert scores["best"] == scores["lda"] < scores["knn"] - 0.2
    assert read_model(outputs["model"]).metadata["name"] == "lda"
    with pytest.warns(MedmlWarning, match="holds feature values and labels of training samples"):
        run_steps(tmp_path, ["lda", "knn"])


@pytest.mark.parametrize(("lost_count", "is_counted"), [(1, False), (20, True)])
def test_lost_labels_are_reported_and_count_as_errors_if_frequent(tmp_path, lost_count, is_counted):
    rows = [("b", "no nucleus within one radius")] * lost_count + [("a", "no such image")] * 9
    rows += [("debris", "no nucleus within one radius"), ("a", "")]
    pd.DataFrame(rows, columns=["label", "reason"]).to_csv(tmp_path / "attached.csv", index=False)
    outputs = run_steps(tmp_path, ["lda"], attached=tmp_path / "attached.csv")
    facts, predictions = json.loads(outputs["facts"].read_text()), pd.read_csv(outputs["predictions"])[:100]
    assert facts["lost_labels"] == {"b": [lost_count, lost_count + facts["classes"]["b"]]}
    correct_count = (predictions["label"] == predictions["predicted"]).sum()
    assert facts["best"]["accuracy"] == pytest.approx(correct_count / (100 + is_counted * lost_count))


def test_validation_counts_a_class_unknown_to_the_model_as_errors(tmp_path):
    model_path = run_steps(tmp_path, [{"svm_rbf": {"basis": "centers"}}])["model"]
    metadata = pd.DataFrame({"id": list("12345"), "label": ["a", "A", "b", "b", "other"]})
    write_samples(Samples(metadata, pd.DataFrame({"u": [0, 0.1, 1.5, 0, 0], "v": 0.0})), tmp_path / "new.parquet")
    outputs = {name: tmp_path / f"new_{name}" for name in ("summary", "predictions", "facts")}
    with pytest.warns(MedmlWarning, match="no class 'other'"):
        validate_model({"samples": tmp_path / "new.parquet"}, outputs, Config(predict={"model": model_path}))
    summary = pd.read_csv(outputs["summary"])
    assert list(summary) == list(pd.read_csv(tmp_path / "summary"))
    assert summary.loc[0, ["accuracy", "sensitivity", "specificity"]].tolist() == [0.6, 0.5, 1]
