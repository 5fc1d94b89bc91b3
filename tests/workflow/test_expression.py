"""Expression studies through Snakemake: read counts, and the bladder study against limma."""

import numpy as np
import pandas as pd
import pytest
import yaml

from medml.config.load import load_config
from medml.io.samples import write_samples
from medml.steps.design import StudyDesign
from medml.steps.differential import compare_features
from tests.expression import simulate_counts


def test_model_of_counts_validates_on_deeper_libraries(tmp_path, medml):
    for name, counts in (
        ("old", simulate_counts(20, fold_change=4)),
        ("new", 20 * simulate_counts(6, fold_change=4, seed=1)),
    ):
        counts.assign(label=["a", "b"] * (len(counts) // 2)).to_csv(tmp_path / f"{name}.csv", index_label="id")
    (tmp_path / "old.yaml").write_text("table: {path: old.csv, label: label}\ntrain: {models: [ridge], select: 10}")
    (tmp_path / "new.yaml").write_text(
        "table: {path: new.csv, label: label}\npredict: {model: results/train/model.npz}"
    )
    medml("run", "old.yaml", "train", cwd=tmp_path)
    medml("run", "new.yaml", "predict", "--out", "new", cwd=tmp_path)
    for name in ("validation", "predict"):
        predictions = pd.read_csv(tmp_path / "new" / name / "predictions.csv")
        assert predictions["predicted"].tolist() == ["a", "b"] * 3
        assert not predictions["unfamiliar"].all()


@pytest.mark.filterwarnings("ignore::medml.errors.MedmlWarning")
def test_bladder_study_equals_limma_without_a_batch_setting(tmp_path, reference):
    source = reference / "tables/bladder"
    table = {"path": str(source / "expression.csv.gz"), "sample_sheet": str(source / "samples.csv")}
    settings = {"table": table | {"samples_in": "columns", "label": "cancer"}, "train": {"exclude": ["Biopsy"]}}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(settings))
    design = StudyDesign(config := load_config(tmp_path / "config.yaml"))
    experiment, files = design.experiment, design.source_files
    assert (pd.Series(experiment.splits[0].outer).groupby(experiment.metadata["batch"]).nunique() == 1).all()
    write_samples(design.labeled_samples, files["samples"], allow_packing=True)
    files["coefficients"].write_text("feature,class,scaled\n")
    outputs = {name: tmp_path / name for name in ("features", "heat_map", "facts")}
    compare_features({**files, "table_facts": files["facts"]}, outputs, config)
    expected = pd.read_csv(source / "limma_cancer_against_normal.csv.gz", index_col="probe")
    actual = pd.read_csv(outputs["features"], index_col="feature").query("`class` == 'Cancer'").loc[expected.index]
    np.testing.assert_allclose(actual["t"], expected["t_with_batch"], atol=1e-5)
    np.testing.assert_allclose(actual["q"], expected["q_with_batch"], rtol=1e-5)
