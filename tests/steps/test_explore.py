"""The distance, cluster and MDS steps, called directly in the workflow's order."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from medml.config import Config
from medml.errors import MedmlError, MedmlWarning
from medml.io.results import read_result
from medml.io.samples import write_samples
from medml.schema.features import Samples
from medml.steps import shards
from medml.steps.cluster import build_tree, cluster_samples
from medml.steps.distance import compute_distances, import_distances, select_samples
from medml.steps.mds import embed_samples
from tests.studies import declare_outputs

ALL_METHODS = {
    "cluster": {
        "methods": ["single", "average", "centroid", "ward", "kmeans"],
        "trees": ["spanning_tree", "neighbour_joining"],
    },
    "mds": {"methods": ["classical", "metric", "nonmetric"]},
}
MATRIX_FILE_NAMES = ("distances.npy", "matrix.csv", "diagnosis.csv", "facts.json")
TABLE_NAMES = {"cluster": ("assignments", "merges", "samples", "clusters", "agreement"), "mds": ("coordinates", "fit")}


def run_steps(output_directory, values, labels=None, file_count=1, metric="euclidean", **settings):
    output_directory.mkdir(exist_ok=True)
    config, features = Config.model_validate(settings), pd.DataFrame(values).add_prefix("f")
    samples = Samples(pd.DataFrame({"id": [f"={row:03d}+x" for row in range(len(values))]}, dtype=str), features)
    paths = [output_directory / f"{index}.parquet" for index in range(file_count)]
    for path, rows in zip(paths, np.array_split(np.arange(len(samples)), file_count), strict=True):
        write_samples(samples.take(rows), path)
    if labels is not None:
        write_samples(Samples(samples.metadata.assign(label=labels), features), output_directory / "labels.parquet")
    inputs = declare_outputs(
        output_directory / "distance", "samples.parquet", table="samples.csv", sample_facts="facts.json"
    )
    select_samples({"samples": paths, "labels": next(output_directory.glob("labels.parquet"), None)}, inputs, config)
    matrix_paths = declare_outputs(output_directory / "distance" / metric, *MATRIX_FILE_NAMES)
    compute_distances(inputs, matrix_paths, config, metric)
    inputs |= matrix_paths | {"all_samples": paths}
    for step, name, methods in (
        (cluster_samples, "cluster", config.cluster.methods),
        (build_tree, "cluster", config.cluster.trees),
        (embed_samples, "mds", config.mds.methods),
    ):
        for method in methods:
            newick = {} if name == "mds" or method == "kmeans" else {"newick": f"{metric}.{method}.nwk"}
            outputs = declare_outputs(output_directory / name, shard=f"parts/{metric}.{method}", **newick)
            step(inputs, outputs, config, metric, method)
    for step, name in ((shards.aggregate_clusters, "cluster"), (shards.aggregate_embeddings, "mds")):
        outputs = declare_outputs(
            output_directory / name, "facts.json", *(f"{table}.csv" for table in TABLE_NAMES[name])
        )
        step({"shards": sorted(output_directory.glob(f"{name}/parts/*"))}, outputs, config)
    return output_directory


def read_runs(output_directory, step):
    text = (output_directory / step / "facts.json").read_text()
    return {run["method"]: run for run in json.loads(text, parse_constant=pytest.fail)["runs"]}


def test_subsample_includes_rare_class_and_kmeans_assigns_all_samples_for_any_file_split(tmp_path):
    true_clusters = np.repeat([0, 1, 2], [700, 496, 4])
    values = np.random.default_rng(0).normal(size=(1200, 6)) + 30 * np.tile(np.eye(3), 2)[true_clusters]
    single_file, split_files = (
        run_steps(
            tmp_path / str(file_count), values, true_clusters.astype(str), file_count, distance={"max_samples": 100}
        )
        for file_count in (1, 7)
    )
    for path in [*single_file.glob("*/*.csv"), *single_file.glob("*/*.nwk")]:
        assert path.read_bytes() == (split_files / path.relative_to(single_file)).read_bytes()
    assert read_result(single_file / "distance/samples.csv")["label"].value_counts()[2] == 4
    assignments = read_result(single_file / "cluster/assignments.csv").groupby("method")
    assert assignments.get_group("kmeans")["cluster"].tolist() == (true_clusters + 1).tolist()
    assert assignments.get_group("kmeans")["id"].iloc[-1] == "=1199+x"
    assert len(assignments.get_group("average")) == 100
    assert read_runs(single_file, "cluster")["kmeans"]["assigned_sizes"] == [700, 496, 4]
    assert read_runs(single_file, "cluster")["average"]["adjusted_rand"] == 1


def test_k_above_the_distinct_sample_count_is_reduced_with_a_warning(tmp_path):
    with pytest.warns(MedmlWarning, match="cluster.k is 5, but there are only 3 distinct samples"):
        run_steps(tmp_path, np.tile(np.eye(3), (4, 1)), cluster={"k": 5})
    assert [run["k"] for run in read_runs(tmp_path, "cluster").values()] == [3, 3]


def test_linkage_does_not_modify_the_distance_file(tmp_path):
    values = np.random.default_rng(0).normal(size=(20, 3))
    run_steps(tmp_path, values, distance={"scale": "none"}, cluster={"methods": ["single", "ward"]})
    assert np.load(tmp_path / "distance/euclidean/distances.npy") == pytest.approx(pdist(values))


def test_matrix_exceeding_memory_raises(tmp_path):
    with pytest.raises(MedmlError, match=r"500,000 samples would need 2,000\.0 GB"):
        run_steps(tmp_path, np.zeros((500_000, 1)), distance={"max_samples": 10**6})


@pytest.mark.parametrize("sample_count", [0, 1])
def test_too_few_samples_give_empty_tables(tmp_path, sample_count):
    with pytest.warns(MedmlWarning, match="at least 2 samples"):
        run_steps(tmp_path, np.ones((sample_count, 3)), file_count=2, **ALL_METHODS)
    for name in ("cluster/assignments", "cluster/merges", "mds/coordinates", "mds/fit"):
        assert pd.read_csv(tmp_path / f"{name}.csv")["method"].empty
    assert all(run["skipped"] for run in read_runs(tmp_path, "cluster").values())


@pytest.mark.filterwarnings("ignore::medml.errors.MedmlWarning", "error::RuntimeWarning")
@pytest.mark.parametrize(
    "values",
    [np.eye(2), np.eye(3), np.ones((6, 3)), np.ones((3, 0)), [[1, np.nan], [np.nan] * 2, [7, np.inf]]],
    ids=["two", "three", "identical", "featureless", "missing"],
)
def test_degenerate_inputs_give_finite_results_and_unsupported_clusters(tmp_path, values):
    run_steps(tmp_path, values, **ALL_METHODS)
    assert len(read_result(tmp_path / "cluster/assignments.csv")) == 5 * len(values)
    assert np.isfinite(read_result(tmp_path / "mds/coordinates.csv")[["dim1", "dim2"]]).all(axis=None)
    assert set(read_result(tmp_path / "mds/fit.csv").query("dimensions == 2")["grade"]) == {"perfect"}
    assert read_runs(tmp_path, "cluster")["kmeans"]["verdict"] == "not supported"


def test_constant_row_under_pearson_warns_with_its_id(tmp_path):
    values = [[1, 2, 4], [5, 5, 5], [3, 1, 0], [0, 9, 1]]
    with pytest.warns(MedmlWarning, match=r"undefined .*: =001\+x\."):
        run_steps(tmp_path, values, metric="pearson", distance={"scale": "none"}, cluster={"methods": "average"})
    assert read_result(tmp_path / "distance/pearson/matrix.csv")["=001+x"].tolist() == pytest.approx([1, 0, 1, 1])


def test_collapsed_nonmetric_embedding_warns(tmp_path):
    values = np.random.default_rng(0).normal(size=(30, 9)) + 8 * np.repeat(np.eye(3, 9), 10, axis=0)
    with pytest.warns(MedmlWarning, match="collapsed"):
        run_steps(tmp_path, values, distance={"scale": "none"}, cluster={"methods": []}, mds={"methods": "nonmetric"})


def test_asymmetric_matrix_is_averaged_with_its_transpose(tmp_path):
    (tmp_path / "m.csv").write_text(",a,b,c\na,0,3,4\nb,5,0,4\nc,4,4,0\n")
    outputs = declare_outputs(tmp_path / "distance/given", *MATRIX_FILE_NAMES, table="ids.csv", sample_facts="ids.json")
    with pytest.warns(MedmlWarning, match=r"d\(b, a\) = 5, but d\(a, b\) = 3"):
        import_distances({}, outputs, Config.model_validate({"distances": {"path": tmp_path / "m.csv"}}))
    assert np.load(tmp_path / "distance/given/distances.npy").tolist() == [4, 4, 4]
