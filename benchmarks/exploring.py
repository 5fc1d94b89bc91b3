"""Distances, clustering and MDS against SciPy, scikit-learn and R's vegan, on simulated tables."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy.cluster import hierarchy as scipy_hierarchy
from scipy.optimize import isotonic_regression
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata
from sklearn.cluster import KMeans
from sklearn.manifold import MDS, ClassicalMDS
from sklearn.metrics import silhouette_samples

from benchmarks.harness import MEDML, print_table, time_interleaved, write_config
from medml.explore import classical_mds, distances, iterative_mds, linkage
from medml.explore.kmeans import fit_kmeans
from medml.explore.proximity import BINARY_METRICS
from medml.explore.validity import compute_silhouettes

SCIPY_METRICS = {
    "euclidean": "euclidean",
    "manhattan": "cityblock",
    "minkowski": "minkowski",
    "chebyshev": "chebyshev",
    "cosine": "cosine",
    "pearson": "correlation",
    "spearman": "correlation",
    "tanimoto": "jaccard",
    "shared_fraction": "russellrao",
}

SAMPLE_COUNTS = 500, 2000, 5000
MONOMDS_SCRIPT = """
arguments <- commandArgs(TRUE); n <- as.integer(arguments[4]); suppressMessages(library(vegan))
d <- structure(readBin(arguments[1], "double", n * (n - 1) / 2), Size = n, class = "dist")
start <- matrix(readBin(arguments[2], "double", 2 * n), n, byrow = TRUE)
seconds <- system.time(fit <- monoMDS(d, start, k = 2, model = "global"))
writeBin(c(t(fit$points)), arguments[3]); cat(seconds[[1]] + seconds[[2]])
"""


def simulate_points(sample_count, feature_count=100):
    """Five overlapping clusters in eight latent dimensions, projected to the features, with Gaussian noise."""
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(5, 8))[rng.integers(5, size=sample_count)] + rng.normal(size=(sample_count, 8))
    return latent @ rng.normal(size=(8, feature_count)) + 2 * rng.normal(size=(sample_count, feature_count))


def compute_stress(points, input_distances, nonmetric):
    """Stress-1 by one formula for all implementations, because each reports a different quantity."""
    embedded = pdist(points)
    if nonmetric:
        embedded = embedded[np.argsort(input_distances)]
        disparities = isotonic_regression(embedded).x
    else:
        disparities = input_distances * (embedded @ input_distances) / (input_distances @ input_distances)
    return np.linalg.norm(embedded - disparities) / np.linalg.norm(embedded)


def format_times(medml_seconds, peer_seconds):
    return [f"{medml_seconds:.3g}", f"{peer_seconds:.3g}", f"{peer_seconds / medml_seconds:.1f}x"]


def compute_scipy_distances(points, metric, r=3):
    points = rankdata(points, axis=1) if metric == "spearman" else points
    return pdist(points, SCIPY_METRICS[metric], **({"p": r} if metric == "minkowski" else {}))


def compare_distances(points):
    for metric, r in [*((metric, 3) for metric in SCIPY_METRICS), ("minkowski", 1.5)]:
        values = points > 0 if metric in BINARY_METRICS else points
        calls = partial(distances, values, metric, r), partial(compute_scipy_distances, values, metric, r)
        np.testing.assert_allclose(distances(values[:100], metric, r), compute_scipy_distances(values[:100], metric, r))
        yield f"minkowski, r = {r}" if metric == "minkowski" else metric, time_interleaved(*calls, budget=2)
    for metric in ("euclidean", "pearson"):
        seconds = time_interleaved(
            lambda metric=metric: linkage(distances(points, metric), "average", overwrite=True),
            lambda metric=metric: scipy_hierarchy.linkage(compute_scipy_distances(points, metric), "average"),
        )
        yield f"{metric} and average linkage", seconds


def compare_clustering(points):
    points, input_distances, ks = points - points.mean(axis=0), distances(points), range(2, 11)

    def run_medml_kmeans():
        return [fit_kmeans(points, k, np.random.default_rng(0)).clusters for k in ks]

    def compute_sklearn_silhouettes():
        square = squareform(input_distances)
        return [silhouette_samples(square, clusters, metric="precomputed") for clusters in partitions]

    partitions = run_medml_kmeans()
    calls_by_name = {
        "k-means": (run_medml_kmeans, lambda: [KMeans(k, n_init=10, random_state=0).fit(points) for k in ks]),
        "silhouettes": (partial(compute_silhouettes, input_distances, partitions), compute_sklearn_silhouettes),
    }
    for name, calls in calls_by_name.items():
        yield name, time_interleaved(*calls, budget=2)


def compare_mds(points, method):
    input_distances, nonmetric, embeddings = pdist(points), method == "nonmetric", {}
    square = squareform(input_distances)

    def run_medml():
        start = classical_mds(input_distances).points
        embeddings["medml"] = (
            start if method == "classical" else iterative_mds(input_distances, start, nonmetric).points
        )

    def run_sklearn():
        options = {"metric_mds": not nonmetric, "init": "classical_mds", "n_init": 1}
        estimator_class = ClassicalMDS if method == "classical" else partial(MDS, **options)
        embeddings["scikit-learn"] = estimator_class(2, metric="precomputed").fit_transform(square)

    iterative_mds(np.ones(3), np.eye(3, 2), True)  # compiles the kernels before the timing
    calls = [run_medml] if nonmetric and len(points) > 2000 else [run_medml, run_sklearn]
    medml_seconds, *sklearn_seconds = time_interleaved(*calls, budget=4)
    seconds_by_peer = dict(zip(["scikit-learn"], sklearn_seconds, strict=False))
    if nonmetric and (result := run_monomds(input_distances, classical_mds(input_distances).points)):
        seconds_by_peer["vegan monoMDS"], embeddings["vegan monoMDS"] = result
    elif nonmetric:
        yield [method, f"{len(points):,}", "vegan monoMDS", f"{medml_seconds:.3g}", "not run", "", "", ""]
    stress = {name: f"{compute_stress(value, input_distances, nonmetric):.5f}" for name, value in embeddings.items()}
    for name, seconds in seconds_by_peer.items():
        yield [method, f"{len(points):,}", name, *format_times(medml_seconds, seconds), stress["medml"], stress[name]]


def run_monomds(input_distances, start):
    """Return the CPU seconds and the embedding, or None if R or vegan is not installed."""
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "library(vegan)"], capture_output=True).returncode
    ):
        return None
    with tempfile.TemporaryDirectory() as directory:
        script, *paths = (Path(directory) / name for name in ("mds.R", "distances", "start", "embedding"))
        script.write_text(MONOMDS_SCRIPT)
        input_distances.tofile(paths[0])
        start.tofile(paths[1])
        seconds = float(subprocess.check_output(["Rscript", script, *paths, str(len(start))]))
        return seconds, np.fromfile(paths[2]).reshape(-1, 2)


def print_times_by_sample_count(compare_implementations):
    rows = defaultdict(list)
    for sample_count in SAMPLE_COUNTS:
        for name, (medml_seconds, peer_seconds) in compare_implementations(simulate_points(sample_count)):
            rows[name].append(f"{medml_seconds:.2g} ({peer_seconds / medml_seconds:.1f}x)")
    header = ["Work", *(f"{sample_count:,} samples" for sample_count in SAMPLE_COUNTS)]
    print_table(header, ([name, *row] for name, row in rows.items()))


def benchmark_distances_and_linkage():
    """Distances and linkage.

    medml's seconds, and the ratio against scipy, on 100 simulated features. scipy has no mutual information.
    """
    print_times_by_sample_count(compare_distances)


def benchmark_kmeans_and_silhouettes():
    """k-means and silhouettes.

    medml's seconds, and the ratio against scikit-learn, on 100 simulated features, for each k from 2 to 10 with 10
    restarts. medml compares the restarts on 1,000 samples, and scikit-learn on all.
    """
    print_times_by_sample_count(compare_clustering)


def benchmark_mds():
    """MDS.

    On 100 simulated features, with every embedding's stress-1 by one formula. monoMDS receives the classical embedding
    as its initialization, which medml's time includes. scikit-learn's non-metric MDS, the slower peer, is omitted above
    2,000 samples.
    """
    cases = [(method, count) for method in ("classical", "metric", "nonmetric") for count in SAMPLE_COUNTS]
    header = ["Method", "Samples", "Peer", "medml, s", "Peer, s", "Ratio", "medml's stress", "Peer's stress"]
    print_table(header, (row for method, count in cases for row in compare_mds(simulate_points(count), method)))


def benchmark_memory():
    """Clustering 20,000 samples.

    100 simulated features, by `medml run CONFIG cluster` on one core. The memory is the peak resident set size, summed
    over all its processes. It includes the memory-mapped distance file.
    """
    config = write_config("study", "table: {path: table.parquet}\ndistance: {max_samples: 20000}")
    pd.DataFrame(simulate_points(20_000)).add_prefix("feature").to_parquet(config.with_name("table.parquet"))
    command = [sys.executable, *MEDML, "run", config, "cluster", "--cores", "1"]
    process, peak_bytes, start = psutil.Popen(command, stdout=subprocess.DEVNULL), 0, time.perf_counter()
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            process_tree = [process, *process.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in process_tree))
        time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    print_table(["Wall seconds", "Peak GB"], [[f"{time.perf_counter() - start:.0f}", f"{peak_bytes / 1e9:.2f}"]])
