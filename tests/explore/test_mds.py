import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from sklearn.isotonic import isotonic_regression
from sklearn.manifold import ClassicalMDS

from medml.explore.classical import classical_mds, compute_eigenvalues, is_euclidean
from medml.explore.isotonic import IsotonicRegressor
from medml.explore.iterative import iterative_mds
from medml.explore.stress import classify_stress, fit_proportional_stress, suggest_dimension_count


def compute_reference_stress(points, distances, nonmetric):
    """A reference implementation of Kruskal's stress-1."""
    embedded = pdist(points)
    if nonmetric:
        embedded = embedded[np.lexsort([embedded, distances])]
        disparities = isotonic_regression(embedded)
    else:
        disparities = distances * (embedded @ distances) / (distances @ distances)
    return np.linalg.norm(embedded - disparities) / np.linalg.norm(embedded)


def fit_embedding(distances, dimensions, nonmetric):
    return iterative_mds(distances, classical_mds(distances, dimensions).points, nonmetric)


@pytest.mark.parametrize("dataset", ["eurodist", "ekman", "khan"])
def test_classical_equals_r(distance_matrices, read_r_result, dataset):
    expected, points = read_r_result("cmdscale.json")[dataset], classical_mds(distance_matrices[dataset], 4).points
    signs = np.sign((points * expected["points"]).sum(axis=0))
    assert_allclose(points * signs, expected["points"], rtol=1e-7, atol=1e-7)
    assert_allclose(compute_eigenvalues(distance_matrices[dataset]), expected["eig"], atol=1e-9 * expected["eig"][0])
    assert is_euclidean(distance_matrices[dataset]) == (dataset == "khan")


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "correlation"])
def test_lanczos_equals_the_full_decomposition(metric):
    features = np.random.default_rng(0).normal(size=(300, 40))
    expected = ClassicalMDS(5, metric=metric).fit_transform(features)
    actual = classical_mds(pdist(features, metric), 5).points
    assert_allclose(actual * np.sign((actual * expected).sum(axis=0)), expected, atol=1e-6 * expected.max())


@pytest.mark.parametrize("shape", [(3, 3), (12, 12), (6, 6, 6)])
def test_repeated_eigenvalues_are_resolved_and_surplus_axes_are_zero(shape):
    grid = np.argwhere(np.ones(shape))
    points = classical_mds(pdist(grid), 5).points
    assert_allclose(pdist(points[:, : len(shape)]), pdist(grid))
    assert not points[:, len(shape) :].any()


def test_proportional_stress_equals_reference_in_each_dimension():
    distances = pdist(np.random.default_rng(0).normal(size=(30, 6)), "cityblock")
    points = classical_mds(distances, 4).points
    expected = [compute_reference_stress(points[:, :count], distances, False) for count in range(1, 5)]
    assert_allclose(fit_proportional_stress(distances, points)[0], expected)


@pytest.mark.parametrize("dataset", ["eurodist", "ekman", "khan"])
@pytest.mark.parametrize("dimensions", [2, 3, 4])
@pytest.mark.parametrize("nonmetric", [False, True])
def test_stress_is_not_higher_than_in_r(distance_matrices, read_r_result, dataset, dimensions, nonmetric):
    row = read_r_result("mds_stress.csv").set_index(["data", "dim"]).loc[dataset, dimensions]
    embedding = fit_embedding(distance_matrices[dataset], dimensions, nonmetric)
    r_stresses = row[["smacof_ordinal_primary", "monoMDS"] if nonmetric else ["smacof_ratio"]]
    assert embedding.stress <= r_stresses.min() + 0.001
    expected = compute_reference_stress(embedding.points, distance_matrices[dataset], nonmetric)
    assert embedding.stress == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("nonmetric", [False, True])
@pytest.mark.parametrize("unit", [1e-6, 1, 1000])
def test_planar_points_have_zero_stress_in_any_unit(nonmetric, unit):
    distances = unit * pdist(np.random.default_rng(0).normal(size=(150, 2)))
    embedding = fit_embedding(distances, 2, nonmetric)
    assert classify_stress(embedding.stress) == "perfect"
    assert_allclose(pdist(embedding.points), distances, atol=0.02 * unit)


def test_nonmetric_mds_inverts_a_monotonic_distortion():
    distances = pdist(np.random.default_rng(0).random((150, 2))) ** 3
    assert fit_embedding(distances, 2, True).stress < 0.002 < 0.1 < fit_embedding(distances, 2, False).stress


@pytest.mark.parametrize("decimals", [0, 2, 12])
def test_binned_isotonic_regression_approximates_exact_fit_with_ties(decimals):
    features = np.random.default_rng(0).normal(size=(150, 4))
    distances, embedded = pdist(features).round(decimals), pdist(features[:, :2])
    order = np.argsort(distances)
    exact_stress, binned_stress = (
        np.linalg.norm(embedded - IsotonicRegressor(distances, order, bin_count).fit_disparities(embedded))
        / np.linalg.norm(embedded)
        for bin_count in (None, 1000)
    )
    assert exact_stress == pytest.approx(compute_reference_stress(features[:, :2], distances, True))
    assert exact_stress - 1e-12 <= binned_stress < exact_stress + 0.001


@pytest.mark.parametrize("nonmetric", [False, True])
@pytest.mark.parametrize("features", [[[0], [1]], [[1], [1], [1]], [[0], [0], [1], [1]], [[1]] * 120])
def test_minimal_and_duplicate_inputs_are_embedded_exactly(nonmetric, features):
    embedding = fit_embedding(pdist(features), 3, nonmetric)
    assert classify_stress(embedding.stress) == "perfect"
    assert_allclose(pdist(embedding.points), pdist(features), atol=0.01)


def test_stress_grades_and_suggested_dimension_count():
    grades = [classify_stress(stress) for stress in (0, 0.0231, 0.05, 0.0722, 0.2)]
    assert grades == ["perfect", "excellent", "good", "fair", "poor"]
    assert suggest_dimension_count([0.27, 0.023, 0.012]) == 2
    assert suggest_dimension_count([0.276, 0.072, 0.067, 0.065]) == 2
    assert suggest_dimension_count([0.5, 0.3, 0.22, 0.17]) is None
