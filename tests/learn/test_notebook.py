"""`nested_cv` in isolation. tests/test_tutorials.py compares it with a run."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from medml.errors import MedmlError, MedmlWarning
from medml.learn import Lasso
from medml.learn.notebook import nested_cv

PATIENTS = np.repeat(np.arange(40), 4)
RNG = np.random.default_rng(0)
# Each patient's rows are near duplicates, and the labels are independent of the features.
FEATURES = pd.DataFrame(RNG.normal(size=(40, 6))[PATIENTS] + RNG.normal(0, 0.01, (160, 6)), 1000 - np.arange(160))
LABELS = PATIENTS % 2
ONE_NEIGHBOR = {"knn": {"k": 1}}
X, Y = make_classification(300, 8, n_informative=5, n_classes=3, random_state=0)


def test_patient_column_prevents_group_leakage():
    ungrouped = nested_cv(FEATURES, LABELS, ONE_NEIGHBOR, group="none")
    grouped = nested_cv(FEATURES, LABELS, ONE_NEIGHBOR, pd.DataFrame({"patient": PATIENTS}))
    assert (ungrouped.group, grouped.group) == ("sample", "patient")
    assert ungrouped.summary["accuracy"].min() > 0.95
    assert grouped.summary["accuracy"].max() < 0.7
    best = grouped.predictions.query("model == 'best'")
    assert best["id"].tolist() == FEATURES.index.tolist()
    assert best.groupby(PATIENTS)["fold"].nunique().max() == 1


def test_reduced_fold_count_warns():
    with pytest.warns(MedmlWarning, match="4 folds, not 5"):
        nested_cv(FEATURES, LABELS, ONE_NEIGHBOR, pd.DataFrame({"site": PATIENTS % 8}), group="site")


@pytest.mark.parametrize(
    ("features", "labels", "models", "message"),
    [
        (FEATURES, LABELS, ["laso"], "Did you mean 'lasso'"),
        (FEATURES, LABELS, [], "Choose from"),
        (FEATURES, LABELS, [SVC(), SVC(C=2)], "two entries named 'svc'"),
        (FEATURES, LABELS, {"best": SVC()}, "'best' is reserved"),
        (FEATURES, LABELS, [LinearRegression()], "must be a scikit-learn classifier"),
        (FEATURES, LABELS, {"svc": SVC}, "must be a scikit-learn classifier"),
        (FEATURES, LABELS, {"knn": {"metric": "manhattan"}}, "metric must be one of"),
        (FEATURES, LABELS[1:], ONE_NEIGHBOR, "159 labels"),
        (FEATURES, [None, np.nan, "", *LABELS[3:]], ONE_NEIGHBOR, "3 rows have no label"),
        (FEATURES.assign(patient=PATIENTS), LABELS, ONE_NEIGHBOR, "move them to the metadata: patient"),
    ],
)
def test_invalid_arguments_raise(features, labels, models, message):
    with pytest.raises(MedmlError, match=message):
        nested_cv(features, labels, models)


def get_predictions(result, model):
    return result.predictions[result.predictions["model"] == model]


@pytest.mark.parametrize(
    "classifier",
    [RandomForestClassifier(10, random_state=1), SVC(decision_function_shape="ovo"), LogisticRegression(), Lasso()],
    ids=repr,
)
@pytest.mark.parametrize("class_count", [2, 3])
def test_sklearn_classifier_matches_cross_val_predict(classifier, class_count):
    y = Y % class_count
    predictions = get_predictions(nested_cv(X, y, {"model": classifier}), "model")
    splits = PredefinedSplit(predictions["fold"].astype(int))
    expected = cross_val_predict(make_pipeline(StandardScaler(), classifier), X, y, cv=splits)
    assert predictions["predicted"].astype(int).tolist() == expected.tolist()
    probabilities = predictions.filter(like="p_").to_numpy()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-6)
    assert probabilities[np.arange(len(y)), y].mean() > 1 / class_count + 0.1
    assert not hasattr(classifier, "classes_")


def test_sklearn_grid_matches_nested_grid_search():
    """With equal class sizes, the weighted error is 1 - accuracy. The other outer folds are the inner folds."""
    rows = np.concatenate([np.flatnonzero(label == Y)[:95] for label in range(3)])
    features, y, grid = X[rows], Y[rows], {"C": [0.1, 30], "gamma": [0.01, 0.15]}
    predictions = get_predictions(nested_cv(features, y, [(SVC(), grid)]), "svc")
    folds, selected = predictions["fold"].astype(int).to_numpy(), set()
    for fold in range(1, 6):
        is_train = folds != fold
        pipeline = make_pipeline(StandardScaler(), SVC())
        search = GridSearchCV(pipeline, {f"svc__{key}": grid[key] for key in grid}, cv=PredefinedSplit(folds[is_train]))
        search.fit(features[is_train], y[is_train])
        assert (search.cv_results_["rank_test_score"] == 1).sum() == 1  # Tie-breaking rules differ.
        expected = search.predict(features[~is_train])
        assert predictions["predicted"][~is_train].astype(int).tolist() == expected.tolist()
        selected.add(search.best_index_)
    assert selected != {0}


def test_names_and_estimators_are_compared_together():
    step = LogisticRegression()
    pipeline = Pipeline([("model", SVC())]), [{"model": [step]}, {"model__C": [1, 10]}]
    result = nested_cv(X, Y, ["lda", RandomForestClassifier(5), pipeline])
    assert result.summary["model"].tolist() == ["lda", "randomforestclassifier", "pipeline", "best"]
    assert result.summary["accuracy"].min() > 0.5
    assert not hasattr(step, "classes_")


def test_seed_determines_unseeded_classifier():
    first, second = (nested_cv(X, Y, RandomForestClassifier(3), seed=1).predictions for _ in range(2))
    pd.testing.assert_frame_equal(first, second)


class SignClassifier(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[(X[:, 0] > 0).astype(int)]


def test_classifier_without_scores_is_calibrated_from_predictions():
    labels = np.arange(100) % 2
    predictions = get_predictions(
        nested_cv(labels[:, None] * 1.0, labels, [SignClassifier()], trusted_features=["0"]), "best"
    )
    assert predictions["p_1"].to_numpy() == pytest.approx(labels, abs=0.05)
