"""Read counts: their recognition, edgeR's normalization, and its place inside the folds and the saved model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from medml.design.counts import find_count_features
from medml.errors import MedmlError
from medml.io.models import read_model, write_model
from medml.learn.calibration import Calibration
from medml.learn.experiment import build_experiment
from medml.learn.fold_models import fit_final_models
from medml.learn.grid import ParameterGrid
from medml.learn.nested import search_grid
from medml.numerics.read_counts import find_expressed_genes, normalize_counts
from tests.expression import simulate_counts


def build_count_experiment(counts, **options):
    metadata = pd.DataFrame({"label": ["a", "b"] * (len(counts) // 2)})
    counts = counts.reset_index(drop=True)
    features = pd.DataFrame(normalize_counts(counts.to_numpy()), columns=counts.columns)
    return build_experiment(features, metadata, counts=counts, **options)


def test_filter_and_log_cpm_equal_edger():
    """edgeR 3.40.2: `k <- filterByExpr(x, group = g); cpm(calcNormFactors(DGEList(x[k, ])), log = TRUE)`."""
    counts = simulate_counts(depth_ratio=2, fold_change=8).to_numpy()
    kept = np.flatnonzero(find_expressed_genes(counts, np.array([6, 6])))
    assert (len(kept), (kept + 1).sum()) == (222, 33067)
    values = normalize_counts(counts[:, kept])
    expected = [13.9834182, 16.8863908, 13.2254292, 16.18132, 13.7518869, 16.1467027, 13.361096, 16.4522525]
    np.testing.assert_allclose(values[:8, 0], expected, atol=1e-6)
    np.testing.assert_allclose([values.sum(), (values**2).sum()], [26622.4161, 279778.03465], atol=1e-4)


def test_only_counts_are_recognized():
    rng, counts = np.random.default_rng(0), simulate_counts(20, 600).to_numpy()
    assert find_count_features(counts).all()
    assert find_count_features(counts + (counts > 0) * (rng.random(counts.shape) < 0.3) * 0.37).all()  # as RSEM's
    assert find_count_features(np.c_[counts, rng.normal(25, 3, 20)]).tolist() == [True] * 600 + [False]
    others = [np.log1p(counts), counts / counts.sum(axis=1, keepdims=True) * 1e6, load_digits().data * 15]
    others += [rng.integers(0, 3, (50, 2000)), rng.poisson(0.1, (50, 1000)), rng.normal(140, 3, (50, 40)).round()]
    assert not any(find_count_features(values * 1.0).any() for values in others)


def test_a_fit_ignores_the_test_samples():
    dataset, rows = build_count_experiment(simulate_counts(20, fold_change=3)).dataset, np.arange(12)
    altered = replace(dataset, matrix=np.r_[dataset.matrix[:13], 50 * dataset.matrix[13:, ::-1]])
    grid = ParameterGrid.from_name("ridge", {"lambda": [1.0]}, dataset.summary)
    scores = [data.fit_grid(grid, rows).compute_scores(data.matrix)[0, 12] for data in (dataset, altered)]
    np.testing.assert_allclose(*scores)


def test_a_kernel_cannot_learn_the_depth():
    """After scaling alone, the noise of the shallow class gives an accuracy above 0.9."""
    experiment = build_count_experiment(simulate_counts(60, 2000, depth_ratio=5))
    dataset = experiment.dataset
    search = search_grid(dataset, ParameterGrid.from_name("svm_rbf", {}, dataset.summary), experiment.splits[0].final)
    assert (search.scores.argmax(axis=-1) == dataset.y[search.rows]).mean(axis=1).max() < 0.7


@pytest.mark.parametrize("options", [{"select": 5}, {"feature_names": ["g0", "g1", "g2"]}])
def test_saved_model_normalizes_each_new_sample_alone(tmp_path, options):
    experiment = build_count_experiment(simulate_counts(30, depth_ratio=2, fold_change=6), **options)
    choice = {"model": "ridge", "setting": {"lambda": 0.1}, "calibration": Calibration(1.0, np.zeros(2))}
    write_model(fit_final_models(experiment, [choice] * 6)[0], tmp_path / "model.npz")
    model, new = read_model(tmp_path / "model.npz"), simulate_counts(10, depth_ratio=0.2, fold_change=6, seed=1)
    assert len(model.pipeline.encoder.features) <= 5
    predictions = model.predict(new)[0]
    assert predictions["predicted"].tolist() == ["a", "b"] * 5
    pd.testing.assert_frame_equal(model.predict(new.iloc[3:4, ::-1])[0], predictions[3:4])
    assert model.predict(new.iloc[:, :200])[0]["predicted"].equals(predictions["predicted"])
    with pytest.raises(MedmlError, match="library size"):
        model.predict(new.iloc[:, :25])
