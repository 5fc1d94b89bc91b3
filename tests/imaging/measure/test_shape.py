import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist
from scipy.special import eval_jacobi
from skimage.measure import regionprops

from medml.imaging.measure import measure_columns
from medml.imaging.measure.zernike import ORDERS

REGIONPROPS_COLUMNS = [
    "area",
    "eccentricity",
    "perimeter",
    "solidity",
    "area_convex",
    "axis_major_length",
    "axis_minor_length",
]


@pytest.mark.parametrize("name", REGIONPROPS_COLUMNS)
def test_shape_matches_scikit_image(assert_matches, name):
    assert_matches(name, lambda region: region[name])


def test_position_columns_match_scikit_image(assert_matches, field):
    assert_matches(["y", "x"], lambda region: region.centroid)
    assert_matches("border", lambda region: min(*region.bbox[:2], *np.subtract(field[0].shape, region.bbox[2:])) <= 1)


@given(arrays(np.int32, st.tuples(st.integers(2, 9), st.integers(2, 9)), elements=st.integers(0, 3), fill=st.nothing()))
def test_random_label_images_match_scikit_image(labels):
    columns = measure_columns(labels, {"dna": labels}, ["shape"])
    for name in ("area", "perimeter", "area_convex", "axis_major_length"):
        np.testing.assert_allclose(columns[name], [region[name] for region in regionprops(labels)], atol=1e-6)


def test_hu_moments_agree_with_scikit_image(table, regions):
    roots = table[["hu_1", *(f"hu_{k}_root" for k in range(2, 8))]].to_numpy()
    expected = np.array([region.moments_hu for region in regions])
    expected[:, 6] = np.abs(expected[:, 6])
    np.testing.assert_allclose(np.sign(roots) * np.abs(roots) ** [1, 2, 2, 2, 4, 3, 4], expected, rtol=1e-6, atol=1e-20)


def test_feret_diameters_match_qhull(assert_matches):
    def compute_feret_diameters(region):
        points = (region.coords[:, None] + [[0, 0.5], [0, -0.5], [0.5, 0], [-0.5, 0]]).reshape(-1, 2)
        hull = ConvexHull(points)
        vertices = points[hull.vertices]
        return np.ptp(vertices @ hull.equations[:, :2].T, axis=0).min(), pdist(vertices).max()

    assert_matches(["caliper_min", "caliper_max"], compute_feret_diameters)


def test_convexity_defects_equal_notch_depths():
    labels = np.ones((41, 41), np.int32)
    for depth, notch in ((9, labels), (4, labels[::-1])):
        for row in range(depth):
            notch[row, 20 - 2 * (depth - 1 - row) : 21 + 2 * (depth - 1 - row)] = 0
    columns = measure_columns(labels, {"dna": labels}, ["shape"])
    radius = np.sqrt(labels.sum() / np.pi)
    assert [columns[f"dent_{k}"][0] ** 2 * radius for k in (1, 2, 3)] == pytest.approx([9.5, 4.5, 0.5])


def compute_zernike_reference(region, weights, n, m):
    z = (region.coords - region.centroid) @ [1j, 1]
    radius = np.abs(z).max() + 0.5
    polynomial = (z / radius) ** m * eval_jacobi((n - m) // 2, m, 0, 1 - 2 * np.abs(z / radius) ** 2)
    return np.abs((weights * polynomial).sum()) / (np.pi * radius**2)


def test_zernike_moments_agree_with_jacobi_polynomials(assert_matches):
    orders = [order for order in ORDERS if order != (1, 1)]
    assert_matches(
        [f"zernike_{n}_{m}" for n, m in orders], lambda r: [compute_zernike_reference(r, 1, *order) for order in orders]
    )


def test_pattern_columns_are_zernike_moments_of_relative_intensity(table, regions):
    for n, m in ((1, 1), (2, 0), (4, 2)):
        expected = [
            compute_zernike_reference(r, r.image_intensity[r.image] / r.intensity_mean - 1, n, m) for r in regions
        ]
        np.testing.assert_allclose(table[f"pattern_{n}_{m}"] ** 2, expected, atol=1e-6)
