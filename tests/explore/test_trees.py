import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.cluster.hierarchy import leaves_list
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import pdist, squareform

from medml.errors import MedmlError
from medml.explore import condensed
from medml.explore.dendrogram import compute_cophenetic_correlation, compute_leaf_order
from medml.explore.hierarchy import cut_dendrogram, linkage
from medml.explore.neighbor_joining import build_neighbor_joining_tree
from medml.explore.trees import Edges, build_spanning_tree, compute_dendrogram_edges, format_newick

METHODS = ["single", "complete", "average", "centroid", "ward"]
CASES = [(dataset, method) for dataset in ("khan", "mixture", "eurodist", "lecture") for method in METHODS]


def compute_path_lengths(edges, sample_count):
    """Condensed path lengths between leaves. Edges may be negative, so an offset is added and then subtracted."""
    node_count = len(edges.child) + 1
    offset_lengths, edge_counts = (
        shortest_path(coo_array((weights, edges[:2]), (node_count, node_count)).tocsr(), directed=False)
        for weights in (edges.length + 1000, np.ones(node_count - 1))
    )
    return squareform((offset_lengths - 1000 * edge_counts)[:sample_count, :sample_count], checks=False)


@pytest.mark.parametrize(("dataset", "method"), CASES + [("khan_pearson", method) for method in METHODS[:3]])
def test_heights_cuts_and_cophenetic_correlation_equal_r(distance_matrices, read_r_result, dataset, method):
    name = method.replace("ward", "ward.D2")
    expected, merges = read_r_result("hclust.json")[dataset][name], linkage(distance_matrices[dataset], method)
    assert_allclose(merges[:, 2], expected["height"], rtol=1e-8)
    for k, clusters in expected["cutree"].items():
        assert (pd.factorize(cut_dendrogram(merges, int(k)))[0] + 1).tolist() == clusters
    summary = read_r_result("hclust_summary.csv").set_index(["data", "method"]).loc[dataset, name]
    assert compute_cophenetic_correlation(merges, distance_matrices[dataset]) == pytest.approx(
        summary["cophenetic_cor"], abs=1e-8
    )
    assert np.array_equal(compute_leaf_order(merges), leaves_list(merges))


@pytest.mark.parametrize("method", METHODS)
def test_dendrogram_is_invariant_to_row_order(method):
    rng = np.random.default_rng(0)
    points, order = rng.normal(size=(40, 3)), rng.permutation(40)
    first, second = (
        squareform(compute_path_lengths(compute_dendrogram_edges(linkage(pdist(matrix), method)), 40))
        for matrix in (points, points[order])
    )
    assert_allclose(first[np.ix_(order, order)], second, atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_linkage_preserves_its_input_by_default(method):
    distances = np.random.default_rng(0).random(45)
    expected = distances.copy()
    merges = linkage(distances, method)
    assert np.array_equal(distances, expected)
    assert np.array_equal(linkage(distances, method, overwrite=True), merges)


def test_linkage_of_one_sample_has_no_merges():
    merges = linkage(np.empty(0), "average")
    assert merges.shape == (0, 4)
    assert compute_leaf_order(merges).tolist() == [0]


def test_linkage_rejects_a_square_matrix():
    with pytest.raises(MedmlError, match="condensed"):
        linkage(1 - np.eye(3), "average")


def test_cophenetic_correlation_of_constant_distances_is_nan():
    assert np.isnan(compute_cophenetic_correlation(linkage(np.full(10, 0.1), "average"), np.full(10, 0.1)))


@pytest.mark.parametrize("dataset", ["khan", "eurodist", "ekman", "lecture"])
def test_spanning_tree_and_neighbor_joining_equal_r(distance_matrices, read_r_result, dataset):
    distances, expected = distance_matrices[dataset], read_r_result("trees.csv").set_index("data").loc[dataset]
    spanning_tree, neighbor_tree = build_spanning_tree(distances), build_neighbor_joining_tree(distances)
    assert_allclose(
        spanning_tree.length, condensed.lookup_distances(distances, spanning_tree.parent, spanning_tree.child)
    )
    assert spanning_tree.length.sum() == pytest.approx(expected["mst_length"], rel=1e-8)
    assert neighbor_tree.length.sum() == pytest.approx(expected["nj_length"], rel=1e-8)
    assert (neighbor_tree.length < 0).sum() == expected["nj_negative_edges"]
    paths = read_r_result("nj_cophenetic.csv.gz").query("data == @dataset")["nj_cophenetic"]
    assert_allclose(compute_path_lengths(neighbor_tree, condensed.count_samples(distances)), paths, rtol=1e-8)


def test_spanning_tree_includes_zero_length_edges():
    assert sorted(build_spanning_tree(pdist([[0], [0], [3], [3]])).length) == [0, 0, 3]


@pytest.mark.parametrize("sample_count", [2, 3, 4, 30])
def test_neighbor_joining_recovers_an_additive_tree(sample_count):
    rng = np.random.default_rng(sample_count)
    topology = compute_dendrogram_edges(linkage(rng.random(sample_count * (sample_count - 1) // 2), "complete"))
    distances = compute_path_lengths(topology._replace(length=rng.random(2 * sample_count - 2)), sample_count)
    assert_allclose(compute_path_lengths(build_neighbor_joining_tree(distances), sample_count), distances, atol=1e-9)


def test_newick_quotes_names_and_labels_internal_nodes():
    tree = compute_dendrogram_edges(linkage(np.array([2.0, 6, 6]), "average"))
    assert format_newick(tree, ["a_1", "it's (b)", "c"]) == "(c:3,('a_1':1,'it''s (b)':1):2);\n"
    assert format_newick(build_spanning_tree(pdist([[0], [1], [3]])), "abc") == "((c:2)b:1)a;\n"


def test_newick_supports_depth_beyond_the_recursion_limit():
    chain = Edges(np.arange(4999), np.arange(1, 5000), np.ones(4999))
    assert format_newick(chain, ["x"] * 5000).startswith("(" * 4999 + "x:1)x:1)")


def test_unknown_linkage_method_suggests_the_closest_name():
    with pytest.raises(MedmlError, match="Did you mean 'ward'"):
        linkage(np.ones(3), "wards")
