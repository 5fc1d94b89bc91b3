import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_samples

from medml.explore.clustering import cut_tree, partition_by_kmeans
from medml.explore.hierarchy import cut_dendrogram, linkage
from medml.explore.kmeans import fit_kmeans, project_onto_row_space, run_lloyd
from medml.explore.validity import compute_adjusted_rand, compute_silhouettes, verdict


def make_blobs(sizes, feature_count=5, separation=12):
    true_clusters = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(0).normal(size=(len(true_clusters), feature_count))
    return noise + separation * np.eye(feature_count)[true_clusters], true_clusters


def cluster_points(points, method, ks=range(2, 7)):
    distances = pdist(points)
    if method == "kmeans":
        return partition_by_kmeans(points, distances, ks, bootstraps=10)
    return cut_tree(linkage(distances, method), distances, method, ks, bootstraps=10)


def test_lloyd_equals_r(feature_tables, read_r_result):
    for case in read_r_result("kmeans.json"):
        points = feature_tables[case["data"]]
        (result,) = run_lloyd(points.to_numpy(), points.loc[case["start"]].to_numpy()[None])
        assert (result.clusters + 1).tolist() == case["cluster"]
        assert result.inertia == pytest.approx(case["tot_withinss"], rel=1e-8)
        if "centers" in case:
            assert_allclose(result.centers, case["centers"], atol=1e-8)


def test_empty_cluster_is_reinitialized():
    points, true_clusters = make_blobs([20, 20, 20])
    initial_centers = np.array([points[0], points[20], points[0] + 1000])
    assert compute_adjusted_rand(run_lloyd(points, initial_centers[None])[0].clusters, true_clusters) == 1


def test_subsampled_restarts_reach_scikit_learn_inertia():
    points, _ = make_blobs([2000, 600, 300, 70, 30], separation=6)
    expected_inertia = KMeans(5, n_init=10, random_state=0).fit(points).inertia_
    assert fit_kmeans(points, 5, np.random.default_rng(0)).inertia <= 1.01 * expected_inertia


def test_row_space_projection_preserves_distances():
    points = np.random.default_rng(0).normal(size=(6, 50))
    assert project_onto_row_space(points).shape == (6, 6)
    assert_allclose(pdist(project_onto_row_space(points)), pdist(points))


@pytest.mark.parametrize("method", ["single", "complete", "average", "centroid", "ward.D2"])
def test_silhouette_and_adjusted_rand_equal_r(distance_matrices, read_table, read_r_result, method):
    expected = read_r_result("hclust_summary.csv").set_index(["data", "method"]).loc["khan", method]
    clusters = cut_dendrogram(linkage(distance_matrices["khan"], method.removesuffix(".D2")), 4)
    (silhouettes,) = compute_silhouettes(distance_matrices["khan"], [clusters])
    assert silhouettes.mean() == pytest.approx(expected["silhouette_k4"], abs=1e-8)
    labels = read_table("khan_train.csv.gz")["class"].to_numpy()
    assert compute_adjusted_rand(clusters, labels) == pytest.approx(expected["ari_k4"], abs=1e-8)


def test_silhouettes_and_adjusted_rand_equal_scikit_learn():
    points, true_clusters = make_blobs([100, 150, 1, 49], separation=2)
    partitions = [true_clusters, np.arange(300) % 2]
    for clusters, silhouettes in zip(partitions, compute_silhouettes(pdist(points), partitions), strict=True):
        assert_allclose(silhouettes, silhouette_samples(points, clusters), atol=1e-9)
    expected = adjusted_rand_score(true_clusters, true_clusters // 2)
    assert compute_adjusted_rand(true_clusters, true_clusters // 2) == pytest.approx(expected)


@pytest.mark.parametrize("method", ["average", "ward", "kmeans"])
def test_separated_clusters_are_recovered_and_supported(method):
    points, true_clusters = make_blobs([40, 25, 15])
    clustering = cluster_points(points, method)
    assert clustering.clusters.tolist() == true_clusters.tolist()
    assert verdict(clustering.sizes, clustering.widths.mean(), clustering.stability) == ("supported", [])


@pytest.mark.parametrize("method", ["single", "average", "ward", "kmeans"])
def test_noise_is_not_supported(method):
    clustering = cluster_points(make_blobs([120], feature_count=10)[0], method)
    assert verdict(clustering.sizes, clustering.widths.mean(), clustering.stability)[0] == "not supported"


def test_stability_distinguishes_true_cluster_from_arbitrary_split():
    clustering = cluster_points(make_blobs([30, 120], feature_count=10)[0], "ward", ks=[4])
    assert clustering.stability[0] == 1
    assert clustering.stability[1:].max() < 0.6


def test_single_outlier_cluster_is_not_supported():
    clustering = cluster_points(make_blobs([99, 1], separation=50)[0], "average")
    rating, reasons = verdict(clustering.sizes, clustering.widths.mean(), clustering.stability)
    assert clustering.widths.mean() > 0.9
    assert rating == "not supported"
    assert "99 of the 100" in reasons[-1]


@pytest.mark.parametrize("method", ["average", "centroid", "kmeans"])
@pytest.mark.parametrize("distinct_count", [1, 2, 3])
def test_identical_samples_are_never_separated(method, distinct_count):
    points = np.tile(np.random.default_rng(0).normal(size=(distinct_count, 4)), (7, 1))
    assert cluster_points(points, method, ks=[5]).clusters.tolist() == list(range(distinct_count)) * 7
