"""Distances, clustering and MDS through real Snakemake."""

import json

import numpy as np
import pandas as pd
import pytest
import tifffile
import yaml
from numpy.testing import assert_allclose


@pytest.fixture
def run_study(medml, tmp_path):
    """Runs a config, and returns its output directory."""

    def run_config(*steps, **config):
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(json.loads(json.dumps(config, default=str))))
        medml("run", tmp_path / "config.yaml", *steps)
        assert steps or (tmp_path / "results" / "report.html").exists()
        return tmp_path / "results"

    return run_config


def read_runs(output_directory, step):
    return {run["method"]: run for run in json.loads((output_directory / step / "facts.json").read_text())["runs"]}


def read_warnings(output_directory):
    return " ".join(json.loads((output_directory / "run.json").read_text())["warnings"])


def read_2d_stress(output_directory):
    return pd.read_csv(output_directory / "mds/fit.csv").query("dimensions == 2").set_index("method")


def test_khan_dendrograms_equal_r(run_study, reference):
    output_directory = run_study(
        table={"path": reference / "tables/khan_train.csv.gz", "label": "class"},
        distance={"metrics": ["euclidean", "pearson"], "scale": "none"},
        cluster={"k": 4},
        train={"models": ["lda"]},
    )
    expected = json.loads((reference / "tables/expected/hclust.json").read_text())
    merges, assignments = (pd.read_csv(output_directory / f"cluster/{name}.csv") for name in ("merges", "assignments"))
    for metric, dataset in {"euclidean": "khan", "pearson": "khan_pearson"}.items():
        query = f"metric == '{metric}' and method == 'average'"
        assert_allclose(merges.query(query)["height"], expected[dataset]["average"]["height"], rtol=1e-8)
        assert assignments.query(query)["cluster"].tolist() == expected[dataset]["average"]["cutree"]["4"]
    assert assignments.query("method == 'kmeans'")["metric"].tolist() == ["euclidean"] * 63
    assert read_runs(output_directory, "cluster")["average"]["adjusted_rand"] == pytest.approx(0.02141294069)
    assert read_runs(output_directory, "cluster")["average"]["verdict"] == "not supported"


def test_eurodist_trees_and_embeddings_equal_r(run_study, reference):
    output_directory = run_study(
        distances={"path": reference / "tables/eurodist.csv"},
        cluster={"methods": ["ward"], "trees": ["spanning_tree", "neighbour_joining"]},
        mds={"methods": ["classical", "metric", "nonmetric"]},
    )
    assert_allclose(
        read_2d_stress(output_directory).loc[["metric", "nonmetric"], "stress"], [0.0722, 0.0580], atol=1e-4
    )
    assert read_runs(output_directory, "mds")["classical"]["negative_eigenvalues"] == 9
    assert read_runs(output_directory, "mds")["classical"]["share_2d"] == pytest.approx(0.75375431551)
    assert read_runs(output_directory, "mds")["metric"]["suggested_dimensions"] == 2
    assert read_runs(output_directory, "cluster")["spanning_tree"]["length"] == 8521
    assert "'Hook of Holland':" in (output_directory / "cluster/given.neighbour_joining.nwk").read_text()
    assert "Ward linkage assumes Euclidean distances" in read_warnings(output_directory)
    shepard = pd.read_csv(output_directory / "mds/shepard.csv").query("method == 'nonmetric'")
    stress = np.linalg.norm(shepard["map_distance"] - shepard["disparity"]) / np.linalg.norm(shepard["map_distance"])
    assert stress == pytest.approx(read_2d_stress(output_directory).loc["nonmetric", "stress"])


def test_ekman_similarities_give_the_reference_nonmetric_stress(run_study, reference):
    matrix = {"path": reference / "tables/ekman_similarity.csv", "kind": "similarity"}
    fit = read_2d_stress(run_study(distances=matrix, mds={"methods": "nonmetric"})).loc["nonmetric"]
    assert (round(fit["stress"], 4), fit["grade"]) == (0.0231, "excellent")


def test_zoo_tanimoto_distances_equal_r_and_kmeans_is_skipped(run_study, reference):
    table = {"path": reference / "tables/zoo.csv", "metadata": ["legs", "class"]}
    output_directory = run_study(table=table, distance={"metrics": "tanimoto", "scale": "zscore"})
    expected = pd.read_csv(reference / "tables/expected/similarity_zoo.csv.gz")["tanimoto_sim"]
    assert_allclose(1 - np.load(output_directory / "distance/tanimoto/distances.npy"), expected, atol=1e-9)
    assert list(read_runs(output_directory, "cluster")) == ["average"]
    assert "k-means was not run on tanimoto" in read_warnings(output_directory)


def test_triangular_matrix_is_clustered_and_adding_a_method_reuses_cached_outputs(run_study, tmp_path):
    (tmp_path / "walks.csv").write_text(",House,Harvard,MIT,BWH\nHouse,,,,\nHarvard,15,,,\nMIT,18,4,,\nBWH,10,3,5,\n")
    output_directory = run_study(distances={"path": "walks.csv"})
    assert_allclose(pd.read_csv(output_directory / "cluster/merges.csv")["height"], [3, 4.5, 43 / 3])
    assert "breaks the triangle inequality in 2 of 4" in read_warnings(output_directory)

    cached_paths = [
        output_directory / "distance/given/distances.npy",
        output_directory / "cluster/given.average.nwk",
        output_directory / "mds/fit.csv",
    ]
    modification_times = [path.stat().st_mtime_ns for path in cached_paths]
    run_study("cluster", "mds", distances={"path": "walks.csv"}, cluster={"methods": ["average", "single"]})
    assert [path.stat().st_mtime_ns for path in cached_paths] == modification_times
    assert pd.read_csv(output_directory / "cluster/merges.csv")["height"].tolist()[3:] == [3, 4, 10]


def test_images_without_nuclei_give_empty_tables_and_a_warning(run_study, tmp_path):
    (tmp_path / "images").mkdir()
    tifffile.imwrite(tmp_path / "images/black.tif", np.zeros((64, 64), np.uint16))
    output_directory = run_study(images={"path": "images"})
    assert pd.read_csv(output_directory / "cluster/assignments.csv").empty
    assert "need at least 2 samples, and this study has 0" in read_warnings(output_directory)


def test_matrix_exceeding_memory_is_rejected_before_any_image_is_read(medml, tmp_path):
    (tmp_path / "config.yaml").write_text("images: {path: .}\ndistance: {max_samples: 1000000}")
    assert "1,000,000 samples would need 8,000.0 GB" in medml("run", tmp_path / "config.yaml", status=2).stderr
