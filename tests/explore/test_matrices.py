"""Condensed and precomputed matrices, metric axioms, and subsampling."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import pdist, squareform

from medml.errors import MedmlError
from medml.explore import condensed
from medml.explore.metric_axioms import MAX_SUBSET_COUNT, check_metric_axioms
from medml.explore.precomputed import convert_to_distances
from medml.explore.sampling import subsample_ids


def check_axioms_by_name(distances, ids=None, **options):
    ids = ids or [str(i) for i in range(condensed.count_samples(distances))]
    return {check.condition: check for check in check_metric_axioms(distances, ids, **options)}


@pytest.mark.parametrize("sample_count", [2, 5, 128, 129, 300])
def test_condensed_operations_equal_square_matrix_operations(sample_count):
    rng = np.random.default_rng(sample_count)
    distances, columns = rng.random(sample_count * (sample_count - 1) // 2), rng.random((sample_count, 3))
    all_indices, indices = np.arange(sample_count), np.arange(0, sample_count, 2)
    square = squareform(distances)
    assert np.array_equal(condensed.to_square(distances), square)
    assert np.array_equal(condensed.from_square(square), distances)
    assert np.array_equal(condensed.lookup_distances(distances, all_indices[:, None], all_indices), square)
    assert np.array_equal(condensed.select_samples(distances, indices), squareform(square[np.ix_(indices, indices)]))
    assert np.array_equal(square[condensed.get_pair_indices(np.arange(len(distances)), sample_count)], distances)
    assert np.allclose(condensed.compute_matrix_product(distances, columns), square @ columns)


def test_triangle_violations_are_counted_with_the_largest_as_example():
    triangle = check_axioms_by_name(np.array([15.0, 18, 10, 4, 3, 5]), ["House", "Harvard", "MIT", "BWH"])["triangle"]
    assert (triangle.holds, triangle.violations, triangle.checked, triangle.exhaustive) == (False, 2, 4, True)
    assert triangle.example == "d(House, MIT) = 18 exceeds d(House, BWH) + d(MIT, BWH) = 10 + 5"


@pytest.mark.parametrize("sample_count", [12, 200])
def test_each_matrix_type_satisfies_exactly_its_axioms(sample_count):
    points = np.random.default_rng(0).normal(size=(sample_count, 3))
    distances_by_axioms = {
        "symmetry": pdist(points, "sqeuclidean"),
        "symmetry triangle": pdist(points),
        "symmetry triangle four_point": pdist(points[:, :1]),
        "symmetry triangle ultrametric four_point": cophenet(linkage(points)),
    }
    for expected, distances in distances_by_axioms.items():
        assert [name for name, check in check_axioms_by_name(distances).items() if check.holds] == expected.split()


def test_sampled_violation_fraction_approximates_the_exact_one():
    square = squareform(pdist(np.random.default_rng(0).normal(size=(130, 3)), "sqeuclidean"))
    violation_count = np.count_nonzero(square[:, None, :] > square[:, :, None] + square[None] + 1e-9) / 2
    triangle = check_axioms_by_name(squareform(square))["triangle"]
    assert (triangle.checked, triangle.exhaustive) == (MAX_SUBSET_COUNT, False)
    assert triangle.share == pytest.approx(violation_count / (130 * 129 * 128 / 6), abs=0.005)


def test_symmetry_violations_are_counted():
    symmetry = check_axioms_by_name(np.ones(3), input_matrix=np.array([[0, 1, 2], [1, 0, 1], [1, 1, 0.0]]))["symmetry"]
    assert (symmetry.violations, symmetry.checked, symmetry.example) == (1, 3, "d(0, 2) = 2, but d(2, 0) = 1")


@pytest.mark.parametrize(
    ("diagonal", "value", "expected"), [(1, 0.25, 0.75), (np.nan, -0.5, 1.5), (100, 80, 20), (np.inf, 80, 0)]
)
def test_similarities_are_subtracted_from_their_maximum(diagonal, value, expected):
    matrix = np.array([[diagonal, value], [value, diagonal]])
    assert convert_to_distances(matrix, "ab", "similarity")[0].tolist() == [[0, expected], [expected, 0]]


@pytest.mark.parametrize(
    ("diagonal", "value", "message"),
    [(1, 0.3, "distances.kind"), (0, -1, "negative between 'a' and 'b'"), (0, np.nan, "no finite value")],
)
def test_invalid_distance_matrix_raises(diagonal, value, message):
    with pytest.raises(MedmlError, match=message):
        convert_to_distances(np.array([[diagonal, value], [value, diagonal]]), "ab", "distance")


IDS = pd.Series([f"cell {number}" for number in range(3000)])
LABELS = pd.Series(["rare"] * 4 + ["common"] * 2996, IDS)


@given(st.lists(st.integers(0, 3000), max_size=4), st.integers(0, 2**32 - 1))
def test_subsample_includes_rare_classes_and_is_invariant_to_order_and_chunking(split_indices, seed):
    shuffled, bounds = IDS.sample(frac=1, random_state=seed), [0, *sorted(split_indices), 3000]
    chunks = [shuffled.iloc[start:stop] for start, stop in pairwise(bounds)]
    selected_ids, total_count = subsample_ids(chunks, 50, seed, LABELS[shuffled])
    assert (selected_ids, total_count) == subsample_ids([IDS], 50, seed, LABELS)
    assert (len(selected_ids), total_count) == (50, 3000)
    assert set(IDS[:4]) <= selected_ids


def test_subsample_depends_on_seed_and_is_uniform():
    first, second = (subsample_ids([IDS], 1000, seed)[0] for seed in (0, 1))
    assert 280 < len(first & second) < 390
    assert 450 < IDS[:1500].isin(first).sum() < 550
