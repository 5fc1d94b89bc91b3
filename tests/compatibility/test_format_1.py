"""Files that release 0.1.0 wrote on Python 3.11, all from simulated data. Never regenerate them.

models/          a model of each predictor kind for a table and for images, with input features and its predictions
minimal_models/  models with a categorical feature and no metadata
labels.csv       an export of the labelling page; the labels are the simulator's, and four arbitrary ones
study.tar.xz     an image study's config, labels, plate map and output directory, without its images
"""

import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from medml.io.archives import read_archive
from medml.io.labels.read import read_labels
from medml.io.models import read_model, write_model
from medml.io.results import read_result
from medml.io.samples import read_samples
from medml.simulate import write_study

FIXTURES = Path(__file__).with_name("format_1")


@pytest.fixture
def study_directory(tmp_path):
    with tarfile.open(FIXTURES / "study.tar.xz") as archive:
        archive.extractall(tmp_path)
    return tmp_path


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("models/*.npz")), ids=lambda path: path.stem)
def test_model_gives_the_stored_predictions(path):
    features = pd.read_csv(path.with_name(f"{path.stem.partition('_')[0]}_features.csv"))
    predictions, _ = read_model(path).predict(features)
    pd.testing.assert_frame_equal(predictions, pd.read_csv(path.with_suffix(".csv")), rtol=0, atol=1e-6)


@pytest.mark.parametrize("name", ["least_squares", "knn", "svm_rbf"])
def test_minimal_model_gives_the_stored_predictions(name):
    expected = json.loads((FIXTURES / "minimal_models/expected.json").read_text())
    predictions, _ = read_model(FIXTURES / f"minimal_models/{name}.npz").predict(pd.DataFrame(expected["features"]))
    pd.testing.assert_frame_equal(predictions, pd.DataFrame(expected[name]))


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("models/*.npz")), ids=lambda path: path.stem)
def test_model_is_written_back_with_the_same_stored_names(path, tmp_path):
    write_model(read_model(path), tmp_path / "model.npz")
    assert read_archive(tmp_path / "model.npz", None) == read_archive(path, None)


def test_exported_label_file_is_read_whole():
    expected = pd.read_csv(FIXTURES / "labels.csv", keep_default_na=False)
    assert read_labels(FIXTURES / "labels.csv")[list(expected)].to_numpy().tolist() == expected.to_numpy().tolist()


def test_every_table_of_the_output_directory_opens(study_directory):
    results = study_directory / "results"
    csv_paths = list(results.rglob("*.csv"))
    assert len(csv_paths) > 50
    for path in csv_paths:
        assert read_result(path).shape == pd.read_csv(path).shape
    object_count = read_result(results / "images.csv")["objects"].sum()
    (samples,) = map(read_samples, results.glob("features/*.parquet"))
    assert len(samples) == len(pd.read_parquet(results / "predict")) == object_count
    assert len(read_model(results / "train/model.npz").predict(samples.features)[0]) == object_count
    assert (
        len(read_samples(results / "labels/samples.parquet"))
        == read_result(results / "labels/attached.csv")["id"].ne("").sum()
    )


def test_study_reruns_in_its_output_directory(study_directory, medml):
    results = study_directory / "results"
    write_study(study_directory / "simulation", wells=12, size=192, labels=60)
    (study_directory / "simulation/images").rename(study_directory / "images")
    (results / "cv/notes.txt").write_text("user's file")
    expected = read_result(results / "cv/summary.csv")
    (results / "screen/hits.csv").write_text("edited")
    medml("run", study_directory / "config.yaml")
    # The masks differ from the release's, so the scores are compared with a run in an empty directory.
    medml("run", study_directory / "config.yaml", "cv", "--out", study_directory / "clean")
    summary = read_result(results / "cv/summary.csv")
    pd.testing.assert_frame_equal(summary, read_result(study_directory / "clean/cv/summary.csv"))
    assert set(summary) >= set(expected)
    assert summary["model"].equals(expected["model"])
    assert (results / "cv/notes.txt").read_text() == "user's file"
    assert len(list(results.glob("features/*"))) == 1
    assert [path.read_text() for path in results.glob("user_edits/**/*.*")] == ["edited"]
