"""Nested cross-validation against GridSearchCV, penalty paths against cv.glmnet, and Khan's test set."""

import json
import shutil
import subprocess
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import log_softmax
from sklearn.base import BaseEstimator
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.harness import REFERENCE, print_table, time_interleaved
from medml.config.learn import DEFAULT_MODELS, Train
from medml.design.groups import Grouping
from medml.learn.dataset import Dataset
from medml.learn.experiment import build_experiment, encode_classes
from medml.learn.fold_models import fit_final_models
from medml.learn.folds import make_stratified_splits
from medml.learn.grid import ParameterGrid
from medml.learn.nested import cross_validate, search_grid, select_best_model

TABLES = REFERENCE / "tables"
CV_GLMNET = """
suppressMessages(library(glmnet))
arguments <- commandArgs(TRUE)
data <- as.matrix(read.csv(arguments[1], header = FALSE))
y <- if (arguments[2] == "gaussian") data[, 2] else factor(data[, 2])
X <- data[, -(1:2)]
alpha <- as.numeric(arguments[3])
lambda <- glmnet(X, y, arguments[2], alpha = alpha)$lambda
run <- function() cv.glmnet(X, y, family = arguments[2], alpha = alpha, lambda = lambda, foldid = data[, 1] + 1)
seconds <- c()
while (length(seconds) < 6 && sum(seconds) < 4) seconds <- c(seconds, sum(system.time(fit <- run())[1:2]))
if (length(seconds) > 1) seconds <- seconds[-1]
cat("[", median(seconds), ", [", paste(fit$lambda, collapse = ","), "], [", paste(fit$cvm, collapse = ","), "]]")
"""


class DiagonalShrinkageCovariance(BaseEstimator):
    def __init__(self, shrinkage):
        self.shrinkage = shrinkage

    def fit(self, X):
        covariance = np.cov(X, rowvar=False, bias=True)
        self.covariance_ = (1 - self.shrinkage) * covariance + self.shrinkage * np.diag(np.diag(covariance))
        return self


def compute_tie_breaking_weights(distances):
    return np.ones_like(distances) - 1e-9 * np.arange(distances.shape[1])


class ReferenceModel(BaseEstimator):
    """A StandardScaler and the scikit-learn equivalent of a medml model with arguments parameters."""

    def __init__(self, model, params=None):
        self.model, self.params = model, params

    def fit(self, X, y):
        params, self.scaler_ = self.params, StandardScaler().fit(X)
        self.classes_ = np.unique(y)
        indicator = (y[:, None] == self.classes_) * 1.0
        self.fitted_ = {
            "lasso": lambda: Lasso(params["lambda"], max_iter=100_000, precompute=len(X) > X.shape[1]),
            "least_squares": LinearRegression,
            "ridge": lambda: Ridge(len(y) * params["lambda"] / np.sqrt(indicator.var(axis=0).mean())),
            "lda": lambda: LinearDiscriminantAnalysis(
                "lsqr", covariance_estimator=DiagonalShrinkageCovariance(**params)
            ),
            "logistic": lambda: LogisticRegression(alpha=len(y) * params["lambda"], max_iter=5000),
            "svm_linear": lambda: SVC(kernel="linear", **params),
            "knn": lambda: KNeighborsClassifier(params["k"], weights=compute_tie_breaking_weights),
            "svm_rbf": lambda: SVC(**params),
        }[self.model]()
        self.fitted_.fit(
            self.scaler_.transform(X), indicator if self.model in ("lasso", "least_squares", "ridge") else y
        )
        return self

    def predict(self, X):
        predicted = self.fitted_.predict(self.scaler_.transform(X))
        return self.classes_[predicted.argmax(axis=1)] if predicted.ndim == 2 else predicted

    def score(self, X, y):
        return np.sum(self.predict(X) == y)  # a count, so that the folds are pooled


def run_nested_grid_search(dataset, model, grid, splits, result):
    """Run a search in each outer fold, and one for the final model. Ties are broken as in medml's result."""

    def fit_search(folds, refit):
        rows = folds >= 0
        searcher = GridSearchCV(
            ReferenceModel(model),
            {"params": grid.combinations},
            cv=PredefinedSplit(folds[rows]),
            refit=refit,
            error_score="raise",
        )
        return searcher.fit(dataset.matrix[rows], dataset.y[rows])

    def select_index(medml_index, results):
        scores = results["mean_test_score"]
        return medml_index if np.isclose(scores[medml_index], scores.max()) else int(scores.argmax())

    predicted = np.empty_like(dataset.y)
    for fold in range(len(splits.names)):
        searcher = fit_search(splits.get_inner_folds(fold), partial(select_index, result.tunings[fold].index))
        predicted[splits.outer == fold] = searcher.predict(dataset.matrix[splits.outer == fold])
    fit_search(splits.outer, refit=False)
    return predicted


def compare_with_grid_search(title, dataset, models=DEFAULT_MODELS):
    splits, rows, total = make_ungrouped_splits(dataset), [], np.zeros(2)
    for model in models:
        grid = ParameterGrid.from_name(model, {}, dataset.summary)
        result, predictions = cross_validate(dataset, grid, splits)[0], []
        seconds = time_interleaved(
            partial(cross_validate, dataset, grid, splits),
            lambda: predictions.append(run_nested_grid_search(dataset, model, grid, splits, result)),  # noqa: B023
            budget=1,
        )
        total += seconds
        rows.append(
            [
                model,
                len(grid.combinations),
                *format_timings(*seconds),
                f"{np.mean(result.predicted == predictions[0]):.1%}",
            ]
        )
    header = ["Model", "Settings", "medml, s", "GridSearchCV, s", "Ratio", "Same predictions"]
    print_table(header, [*rows, ["together", "", *format_timings(*total), ""]], title)


def time_penalty_paths():
    """Penalty paths.

    A path and its 5-fold cross-validation on Khan's table, against R's cv.glmnet without its start-up. The first two
    are least squares, for one class against the rest.
    """
    khan = make_unweighted_dataset(read_table("khan_train.csv.gz"))
    rows, folds = [], np.arange(len(khan)) % 5
    one_class = Dataset(khan.matrix, (khan.y == khan.classes.index("EWS")) * 1.0)
    for name, dataset, alpha, model, options in (
        ("ridge", one_class, 0, "ridge", {}),
        ("lasso", one_class, 1, "lasso", {}),
        ("multinomial ridge", khan, 0, "logistic", {}),
        ("multinomial lasso", khan, 1, "logistic", {"penalty": "l1"}),
    ):
        if (glmnet_result := run_cv_glmnet(dataset, folds, alpha)) is None:
            rows.append([name, "", "", "not run", "", ""])
            continue
        seconds, lambdas, expected = glmnet_result
        grid = ParameterGrid.from_name(model, options | {"lambda": lambdas}, dataset.summary)
        (medml_seconds,) = time_interleaved(partial(compute_path_errors, dataset, grid, folds), budget=4)
        difference = np.abs(compute_path_errors(dataset, grid, folds) - expected).max() / max(expected)
        rows.append([name, len(lambdas), *format_timings(medml_seconds, seconds), f"{difference:.1%}"])
    header = ["Path", "Lambdas", "medml, s", "cv.glmnet, s", "Ratio", "Largest difference of the CV curves"]
    print_table(header, rows)


def compute_path_errors(dataset, grid, folds):
    dataset.fit_grid(grid, np.arange(len(dataset)))
    search = search_grid(dataset, grid, folds)
    if not dataset.classes:
        return dataset.compute_error(search.scores, search.rows)
    return -2 * log_softmax(search.scores, axis=2)[:, np.arange(len(dataset)), dataset.y[search.rows]].mean(axis=1)


def run_cv_glmnet(dataset, folds, alpha):
    """Return R's CPU seconds (excluding start-up and input), its lambdas and its CV errors."""
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as directory:
        data, script = Path(directory, "data.csv"), Path(directory, "run.R")
        np.savetxt(data, np.column_stack([folds, dataset.y, dataset.matrix]), "%.8g", ",")
        script.write_text(CV_GLMNET)
        family = "multinomial" if dataset.classes else "gaussian"
        process = subprocess.run(["Rscript", script, data, family, str(alpha)], capture_output=True, text=True)
    return None if process.returncode else json.loads(process.stdout)


def cross_validate_entries(experiment, entries):
    """Return each entry's result, and the result of selecting among those that can be saved, with its choices."""
    dataset, splits = experiment.dataset, experiment.splits[0]
    grids = {entry.name: ParameterGrid.from_name(entry.model, entry.grid, dataset.summary) for entry in entries}
    results = {name: cross_validate(dataset, grid, splits)[0] for name, grid in grids.items()}
    candidates = [entry for entry in entries if not entry.compare_only]
    best, indices = select_best_model(dataset, splits, [results[entry.name] for entry in candidates])
    choices = []
    for entry, tuning in zip((candidates[index] for index in indices), best.tunings, strict=True):
        setting = entry.grid | grids[entry.name].combinations[tuning.index]
        choices.append({"model": entry.model, "setting": setting, "calibration": tuning.calibration})
    return results | {"best": best}, choices


def classify_tumors(seeds=5):
    """Tumours.

    A model frozen on Khan's 63 training tumours with default settings, applied to the 20 test tumours and to 5 samples
    of other kinds. The flag is `unfamiliar`. Its rule was chosen on the training tumours, by leaving out each class in
    turn. These 25 samples were scored for one earlier rule too.
    """
    train, test, others = (read_table(f"khan_{part}.csv.gz") for part in ("train", "test", "non_srbct"))
    rows = []
    for seed in range(seeds):
        experiment = make_experiment(train, seed)
        results, choices = cross_validate_entries(experiment, Train().models)
        model, _ = fit_final_models(experiment, choices)
        predictions, flagged = model.predict(test)[0], model.predict(others)[0]["unfamiliar"].sum()
        cv_errors = (results["best"].predicted != experiment.dataset.y).sum()
        counts = (predictions["predicted"] != test["class"]).sum(), predictions["unfamiliar"].sum(), flagged
        rows.append([seed, choices[-1]["model"], len(model.features), cv_errors, *counts])
    header = ["Seed", "Model", "Genes", "CV errors of 63", "Test errors of 20", "Flagged of 20", "Flagged of 5 others"]
    print_table(header, rows)


def compare_default_models():
    """Default models.

    Balanced accuracy by nested cross-validation. The defaults select only among models that store no sample. The next
    column may also select `knn` and the full `svm_rbf`.
    """
    tables = {name: read_table(name) for name in ("khan_train.csv.gz", "mixture.csv", "vowel_train.csv", "zoo.csv")}
    biopsies = pd.read_csv(Path(__file__).parents[1] / "config/examples/breast_cancer.csv", index_col=0)
    tables["breast_cancer.csv"], rows = biopsies.rename(columns={"diagnosis": "class"}), []
    for name, table in tables.items():
        experiment = make_experiment(table)
        settings = Train(), Train(models=DEFAULT_MODELS), Train(models="forest"), Train(models="ensemble")
        results = (cross_validate_entries(experiment, train.models)[0]["best"] for train in settings)
        scores = (balanced_accuracy_score(experiment.dataset.y, result.predicted) for result in results)
        rows.append([name.partition(".")[0], *(f"{score:.3f}" for score in scores)])
    print_table(["Table", "Defaults", "With stored samples", "`forest`", "`ensemble`"], rows)


def make_experiment(table, seed=0):
    metadata = pd.DataFrame({"id": table.index, "label": table["class"]})
    return build_experiment(table.drop(columns="class"), metadata, seed=seed)


def simulate_dataset(samples=800, features=100, classes=8):
    """Return overlapping classes with correlated features, like measurements of nuclei."""
    rng = np.random.default_rng(0)
    y = np.arange(samples) % classes
    latent = rng.normal(size=(classes, 15))[y] * 0.7 + rng.normal(size=(samples, 15))
    X = np.tanh(latent @ rng.normal(size=(15, features)) / 4) + 0.2 * rng.normal(size=(samples, features))
    return Dataset(X, y, list(map(str, range(classes))), balanced=False)


def read_table(name):
    return pd.read_csv(TABLES / name, index_col=0, dtype={"class": str})


def make_unweighted_dataset(table):
    return Dataset(table.drop(columns="class").to_numpy(), *encode_classes(table["class"]), balanced=False)


def make_ungrouped_splits(dataset):
    return make_stratified_splits(dataset, Grouping("sample", np.arange(len(dataset))), 5, dataset.seed)


def format_timings(seconds, reference_seconds):
    return f"{seconds:.3f}", f"{reference_seconds:.3f}", f"{reference_seconds / seconds:.1f}x"


def time_nested_cv():
    """Nested cross-validation.

    Five folds inside five, against scikit-learn's GridSearchCV. Both get the same grids and folds, scale inside each
    fold and weight no class. On Khan's table, LDA is left out, as scikit-learn's would swamp the total.
    """
    warnings.simplefilter("ignore")
    compare_with_grid_search("Vowels, 528 x 10, 11 classes", make_unweighted_dataset(read_table("vowel_train.csv")))
    compare_with_grid_search("Simulated, 800 x 100, 8 classes", simulate_dataset())
    models = [model for model in DEFAULT_MODELS if model != "lda"]
    compare_with_grid_search(
        "Khan, 63 x 2,308, 4 classes", make_unweighted_dataset(read_table("khan_train.csv.gz")), models
    )
