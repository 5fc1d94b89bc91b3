"""The first studies and the library's examples run as their pages have them, on smaller data."""

import contextlib
import shlex
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist
from scipy.stats import zscore
from sklearn.metrics import adjusted_rand_score

from medml import get_bundle_directory
from medml.config.learn import DEFAULT_MODELS, DEFAULT_OPTIONS
from medml.learn.notebook import nested_cv
from medml.simulate import write_study
from tests.manual import read_code_blocks

DOCS = get_bundle_directory() / "docs"
BIOPSIES = pd.read_csv(get_bundle_directory() / "config/examples/breast_cancer.csv")
FIELD = "plate1/plate1_A01_s1_w1.tif"


def run_commands(commands, medml, directory):
    for command in commands.splitlines():
        program, *arguments = shlex.split(command)
        assert program == "medml"
        medml(*arguments, cwd=directory)


def execute_cells(cells, directory):
    """The variables that the code leaves behind."""
    variables = {}
    with contextlib.chdir(directory):
        for _, code in cells:
            exec(code, variables)
    return SimpleNamespace(**variables)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def pilot(home, medml):
    demo, study = home / "demo", home / "pilot"
    write_study(demo, wells=12, size=192, labels=60)
    shutil.copytree(demo / "images", study / "plates")
    for language, text in read_code_blocks(DOCS / "tutorials/image-study.md"):
        if language == "sh":
            run_commands(text, medml, study)
        elif language == "yaml":
            for made_by_the_reader in demo.glob("*.csv"):
                shutil.copy(made_by_the_reader, study)
            (study / "config.yaml").write_text(text)
    return study / "results"


@pytest.fixture(scope="module")
def biopsies(home, medml):
    study = home / "biopsies"
    study.mkdir()
    BIOPSIES[::5].to_csv(study / "samples.csv", index=False)
    BIOPSIES[1::25].drop(columns="diagnosis").to_csv(study / "new.csv", index=False)
    for language, text in read_code_blocks(DOCS / "tutorials/table-study.md"):
        if language == "sh":
            run_commands(text, medml, study)
        elif "predict" in text:
            (study / "new.yaml").write_text(text)
        else:
            assert yaml.safe_load((study / "config.yaml").read_text()) == yaml.safe_load(text)
    return study / "results"


@pytest.fixture(scope="module")
def notebook(home, pilot, biopsies):
    return execute_cells(read_code_blocks(DOCS / "how-to/use-python.md"), home)


def test_the_image_study(pilot):
    for name in ("medml_check.png", "label.html", "report.html", "train/model.npz"):
        assert (pilot / name).exists()
    assert {"count", "fraction_apoptosis"} <= set(pd.read_csv(pilot / "screen/hits.csv")["readout"])


def test_the_table_study(biopsies):
    assert pd.read_csv(biopsies / "cv/summary.csv", index_col="model").loc["best", "accuracy"] > 0.85
    new = pd.read_csv(biopsies.parent / "new_results/predict/predictions.csv").merge(BIOPSIES, on="id")
    assert len(new) == 23
    assert (new["predicted"] == new["diagnosis"]).mean() > 0.85


def test_reading_a_table(notebook):
    assert np.allclose(notebook.features, BIOPSIES.iloc[::5, 2:])
    assert notebook.labels.tolist() == BIOPSIES["diagnosis"][::5].tolist()


def test_measuring_an_image(notebook, home):
    truth = pd.read_csv(home / "demo/truth/nuclei.csv").query("image == @FIELD")
    assert len(notebook.nuclei) == pytest.approx(len(truth), rel=0.2)
    assert notebook.nuclei["area"].sum() == np.count_nonzero(notebook.label_image)


def test_exploring(notebook):
    pairs = pdist(zscore(notebook.features, ddof=1))
    assert np.allclose(notebook.pairs, pairs)
    expected = hierarchy.fcluster(hierarchy.ward(pairs), notebook.clustering.clusters.max() + 1, "maxclust")
    assert adjusted_rand_score(notebook.clustering.clusters, expected) == 1
    assert notebook.rating == "weak"
    assert np.corrcoef(pdist(notebook.embedding.points), pairs)[0, 1] > 0.95
    assert 0 < notebook.embedding.stress < 0.15


def test_cross_validating(notebook, biopsies):
    run = pd.read_csv(biopsies / "cv/summary.csv", index_col="model")
    assert notebook.result.summary.set_index("model").loc["lasso"].to_dict() == pytest.approx(
        run.loc["lasso"].to_dict()
    )
    assert notebook.score > 0.85


@pytest.mark.filterwarnings("ignore:Cross-validation has . folds")
def test_nested_cv_gives_the_tables_of_a_run(pilot):
    labelled = pd.read_parquet(pilot / "labels/samples.parquet")
    run = {name: pd.read_csv(pilot / f"cv/{name}.csv") for name in ("summary", "predictions")}
    features = labelled.loc[:, "area":]
    models = {name: DEFAULT_OPTIONS.get(name, {}) for name in ["ensemble", *DEFAULT_MODELS]}
    result = nested_cv(features, labelled["label"], models, labelled.drop(columns=list(features)))
    assert result.group == "well"
    pd.testing.assert_frame_equal(result.summary, run["summary"])
    predictions = result.predictions.astype({"fold": int})
    pd.testing.assert_frame_equal(predictions, run["predictions"][list(predictions)], atol=1e-6)


def test_scoring_a_screen(notebook):
    assert notebook.screen.hits.set_index("treatment")["hit"].to_dict() == {"taxol": True, "aspirin": False}


def test_applying_a_model(notebook, pilot):
    labels = pd.read_csv(pilot / "labels/attached.csv").set_index("id")["label"]
    predicted = notebook.predictions["predicted"].set_axis(notebook.cells["id"])
    known = labels[labels.index.isin(predicted.index)]
    assert set(notebook.cells["well"]) == {"A01"}
    assert (predicted[known.index] == known).mean() > 0.7
    assert np.allclose(notebook.predictions.filter(like="p_").sum(axis=1), 1)


def test_reading_results(notebook, pilot):
    assert notebook.genes["gene"].tolist() == pd.read_csv(pilot / "screen/hits.csv")["gene"].tolist()
    assert notebook.summary["model"].iloc[-1] == "best"


def test_reading_hits_keeps_their_names(tmp_path):
    """The small screen has no hits, so these are written here."""
    for name, text in {
        "pilot/results/screen/hits.csv": "gene,hit\n007,True\nNA,True\n'+drug,True\nTP53,False\n",
        "biopsies/results/cv/summary.csv": "model\nbest\n",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    assert execute_cells(read_code_blocks(DOCS / "how-to/use-python.md")[-1:], tmp_path).hits["gene"].tolist() == [
        "007",
        "NA",
        "+drug",
    ]
