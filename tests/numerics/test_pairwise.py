import numpy as np
from scipy.spatial.distance import cdist

from medml.numerics.pairwise import compute_squared_distances


def test_distances_equal_scipy_far_from_the_origin_and_duplicates_are_exactly_zero():
    rows = np.random.default_rng(0).normal(1e6, 1, (60, 9))
    rows[7] = rows[3]
    rows[8] = rows[3] + 1e-6
    np.testing.assert_allclose(compute_squared_distances(rows), cdist(rows, rows, "sqeuclidean"), rtol=1e-8, atol=0)
    np.testing.assert_allclose(
        compute_squared_distances(rows[:9], rows), cdist(rows[:9], rows, "sqeuclidean"), rtol=1e-8
    )


def test_integer_inputs_give_exact_distances():
    rows = np.random.default_rng(0).integers(0, 5, (40, 7))
    assert np.array_equal(compute_squared_distances(rows), cdist(rows, rows, "sqeuclidean"))


def test_empty_input_gives_an_empty_matrix():
    assert compute_squared_distances(np.zeros((0, 3)), np.ones((2, 3))).shape == (0, 2)
