"""Predictions, paths and errors against those of R: lm, MASS, class, e1071 and glmnet."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from medml.learn.curves import compute_validation_curve
from medml.learn.dataset import Dataset
from medml.learn.grid import ParameterGrid
from medml.learn.models.kernel_least_squares import KernelLeastSquares
from medml.learn.models.knn import Knn
from medml.learn.models.lasso import Lasso
from medml.learn.models.lda import Lda
from medml.learn.models.least_squares import LeastSquares
from medml.learn.models.logistic import Logistic
from medml.learn.models.ridge import Ridge
from medml.learn.models.svm_linear import SvmLinear
from medml.learn.models.svm_poly import SvmPoly
from medml.learn.models.svm_rbf import SvmRbf
from medml.learn.nested import search_grid, select_params

EXACT = {"tol": 1e-6}
MODELS = {
    "lsq": LeastSquares(),
    "lsq_quadratic": LeastSquares(degree=2),
    "lda": Lda(),
    **{f"knn_{k}": Knn(k=k) for k in (1, 3, 5, 7, 15, 31, 101)},
    **{f"svm_linear_C{C}": SvmLinear(C=C, **EXACT) for C in (0.01, 1)},
    **{f"svm_poly_{degree}": SvmPoly(degree=degree, **EXACT) for degree in (2, 4)},
    **{f"svm_rbf_lecturegamma_{g}": SvmRbf(gamma=g / 2, **EXACT) for g in (0.001, 0.005, 0.03, 0.1, 1, 2, 20, 200)},
    "svm_rbf_g0.1": SvmRbf(gamma=0.1, **EXACT),
    "svm_rbf_g1overp": SvmRbf(gamma=1 / 2308, **EXACT),
}
FILES = {
    "mixture": ("mixture.csv", "mixture_lattice.csv.gz", "predictions_mixture.csv.gz"),
    "vowel": ("vowel_train.csv", "vowel_test.csv", "predictions_vowel.csv"),
    "khan": ("khan_train.csv.gz", "khan_test.csv.gz", "predictions_khan.csv"),
}


@pytest.fixture(scope="module")
def read_table(reference):
    def read_file(name):
        path = reference / "tables" / name
        return json.loads(path.read_text()) if name.endswith(".json") else pd.read_csv(path)

    return read_file


def split_arrays(train, test):
    features = train.columns.drop(["id", "class"])
    return train[features].to_numpy(), train["class"].to_numpy(), test[features].to_numpy()


@pytest.mark.parametrize(("data", "count"), [("mixture", 22), ("vowel", 7), ("khan", 6)])
def test_predictions_match_r(read_table, data, count):
    train, test, expected = FILES[data]
    X, y, X_test = split_arrays(read_table(train), read_table(test))
    expected = read_table(f"expected/{expected}")
    names = expected.columns.intersection(MODELS)
    assert len(names) == count
    for name in names:
        model = MODELS[name].set_params(class_weight=None).fit(X, y)
        is_different = model.predict(X_test) != expected[name]
        if name.startswith("knn"):  # R breaks tied votes at random, and includes neighbors nearly tied with the kth.
            votes, distances = (
                np.sort(model.decision_function(X_test).reshape(len(X_test), -1)),
                np.sort(cdist(X_test, X, "sqeuclidean")),
            )
            margins = np.abs(votes[:, 0]) if votes.shape[1] == 1 else votes[:, -1] - votes[:, -2]
            is_different &= (margins > 1e-6) & (distances[:, model.k] > 1.0001 * distances[:, model.k - 1])
        assert not is_different.any(), name


def test_vowel_errors_match_published_values(read_table):
    test = read_table("vowel_test.csv")
    X, y, X_test = split_arrays(read_table("vowel_train.csv"), test)
    errors = [1 - model.fit(X, y).score(X_test, test["class"]) for model in (LeastSquares(), Lda(), Knn(k=1))]
    assert np.round(errors, 2).tolist() == [0.67, 0.56, 0.44]


def test_lda_posteriors_match_mass(read_table):
    X, y, X_test = split_arrays(read_table("vowel_train.csv"), read_table("vowel_test.csv"))
    expected = read_table("expected/lda_posterior_vowel.csv.gz").drop(columns="id")
    np.testing.assert_allclose(Lda().fit(X, y).predict_proba(X_test), expected, atol=1e-8)


@pytest.mark.parametrize(
    ("name", "kernel"),
    [("linear", {"kernel": "linear"}), ("poly_2", {"kernel": "poly"}), ("rbf_lecturegamma_2", {"kernel": "rbf"})],
)
def test_kernel_least_squares_matches_r(read_table, name, kernel):
    X, y, _ = split_arrays(read_table("mixture.csv"), read_table("mixture.csv"))
    expected = read_table("expected/extras.json")["kernel_lsq_mixture_fitted"][name]
    np.testing.assert_allclose(KernelLeastSquares(**kernel).fit(X, y).decision_function(X), expected, atol=1e-8)


def test_cross_validated_errors_match_r(read_table):
    X, y, _ = split_arrays(read_table("mixture.csv"), read_table("mixture.csv"))
    dataset = Dataset(X, y, ["0", "1"], scale="none", balanced=False)
    expected = read_table("expected/classifier_errors.csv").query("data == 'mixture'").set_index("model")
    grid = ParameterGrid.from_name("knn", {"k": [1, 3, 5, 7, 15, 31]}, dataset.summary)
    search = search_grid(dataset, grid, np.arange(200) % 10)
    table = compute_validation_curve(dataset, grid, search, dataset.fit_grid(grid, np.arange(200)), 0)
    rows = expected.loc[[f"knn_{k}" for k in table["k"]]]
    np.testing.assert_allclose(table[["train_error", "cv_error"]], rows[["train_error", "cv10_error"]])


@pytest.fixture(scope="module")
def prostate(read_table):
    table = read_table("prostate.csv")
    return table.iloc[:, 1:9].to_numpy(), table["lpsa"].to_numpy(), table["train"].to_numpy() == 1


def test_prostate_errors_match_published_values(prostate):
    X, y, train = prostate
    dataset = Dataset(X, y)
    for name, overrides, published in (("least_squares", {}, 0.521), ("lasso", {"lambda": 0.209}, 0.479)):
        fits = dataset.fit_grid(ParameterGrid.from_name(name, overrides, dataset.summary), np.flatnonzero(train))
        assert dataset.compute_error(fits.compute_scores(X[~train]), np.flatnonzero(~train)).round(3) == published


@pytest.mark.parametrize("model", [Lasso(tol=1e-20), Ridge()], ids=["lasso", "ridge"])
def test_coefficient_paths_match_glmnet(read_table, prostate, model):
    X, y, train = prostate
    expected = read_table("expected/glmnet_prostate.csv")
    name = type(model).__name__.lower()
    for rows, scale, matrix in (
        (name, "none", (X - X.mean(0)) / X.std(0, ddof=1)),
        (f"{name}_raw_standardize", "zscore", X),
    ):
        path = expected[expected["model"] == rows]
        fits = Dataset(matrix, y, scale=scale).fit_grid(
            ParameterGrid(model, {"lam": list(path["lambda"])}), np.flatnonzero(train)
        )
        coefs = np.array([fit.coef[:, 0] * fits.scaler.scale_factor for fit in fits.predictors])
        np.testing.assert_allclose(coefs, path.iloc[:, 3:11], atol=1e-6)
        errors = ((fits.compute_scores(matrix[~train])[..., 0] - y[~train]) ** 2).mean(axis=1)
        np.testing.assert_allclose(errors, path["test_mse"], atol=1e-6)


@pytest.mark.parametrize("name", ["lasso", "ridge"])
def test_selected_lambdas_match_cv_glmnet(read_table, prostate, name):
    X, y, train = prostate
    expected = read_table("expected/cv_glmnet.json")[f"prostate_{name}"]
    dataset = Dataset(X[train], y[train])
    grid = ParameterGrid.from_name(name, {"lambda": expected["lambda"]}, dataset.summary)
    search = search_grid(dataset, grid, np.arange(67) % 10)
    table = compute_validation_curve(
        dataset, grid, search, dataset.fit_grid(grid, np.arange(67)), select_params(dataset, search).index
    )
    np.testing.assert_allclose(table[["cv_error", "cv_se"]].T, [expected["cvm"], expected["cvsd"]], atol=2e-4)
    assert table["features"].tolist() == expected["nzero"]
    assert table["lambda"][table["minimum"]].item() == expected["lambda_min"]
    assert table["lambda"][table["one_se"]].item() == expected["lambda_1se"]


@pytest.mark.parametrize(("name", "penalty", "tolerance"), [("lasso", "l1", 2e-3), ("ridge", "l2", 1e-3)])
def test_multinomial_paths_match_glmnet(read_table, name, penalty, tolerance):
    X, y, X_test = split_arrays(read_table("khan_train.csv.gz"), read_table("khan_test.csv.gz"))
    X, X_test = (X - X.mean(axis=0)) / X.std(axis=0), (X_test - X.mean(axis=0)) / X.std(axis=0)
    summary = read_table("expected/glmnet_khan_summary.csv").query("model == @name")
    expected = read_table("expected/glmnet_khan_test_prob.csv").query("model == @name")
    for lam, genes in zip(summary["lambda"], summary["genes"], strict=True):
        model = Logistic(lam=lam, penalty=penalty, class_weight=None).fit(X, y)
        assert model.predictor_.coef.any(axis=1).sum() == genes
        np.testing.assert_allclose(
            model.predict_proba(X_test), expected[expected["lambda"] == lam].iloc[:, 3:], atol=tolerance
        )
    assert name == "ridge" or summary.set_index("lambda")["genes"][0.1] == 22
