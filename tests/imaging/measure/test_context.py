import numpy as np
import pytest
from scipy import ndimage

from medml.imaging.measure import measure_objects
from medml.imaging.measure.sampling import OUTSIDE, sample_pattern


def draw_ellipses(*nuclei, zoom=1):
    """Return the label image and the image of ellipses (x, y, x semi-axis, y semi-axis, intensity)."""
    y, x = np.mgrid[: 100 * zoom, : 100 * zoom] / zoom
    labels, image = np.zeros(x.shape, np.int32), np.zeros(x.shape)
    for label, (cx, cy, a, b, intensity) in enumerate(nuclei, 1):
        inside = np.hypot((x - cx) / a, (y - cy) / b) <= 1
        labels[inside], image[inside] = label, intensity
    return labels, ndimage.gaussian_filter(image, zoom)


def measure_first_object(labels, image):
    return measure_objects(labels, {"dna": image}, ["shape", "context"]).iloc[0]


def test_isolated_nucleus_is_its_own_group():
    row = measure_first_object(*draw_ellipses((50, 50, 10, 8, 100)))
    assert (row[["crowding", "group_members", "neighbour_count", "nearest_twin", "seam_share"]] == 0).all()
    assert (row.group_share, row.group_compactness) == (1, row.compactness)


def test_split_pair_has_group_shape_of_merged_pair():
    labels, image = draw_ellipses((41, 50, 10, 10, 100), (59, 50, 10, 10, 100))
    split, merged = measure_first_object(labels, image), measure_first_object(labels > 0, image)
    for name in ("log_area", "compactness", "elongation", "concavity", "dent_1", "dent_2"):
        assert split[f"group_{name}"] == pytest.approx(merged[name])
    assert split.group_members == pytest.approx(np.log(2))
    assert split.seam_share > 0.2
    assert split.seam_brightness == pytest.approx(1, abs=0.15)


def test_anaphase_pair_is_similar_parallel_and_side_by_side():
    sister = measure_first_object(*draw_ellipses((40, 50, 3, 8, 200), (58, 50, 3, 8, 200)))
    crossed = measure_first_object(*draw_ellipses((40, 50, 3, 8, 200), (58, 50, 8, 3, 200)))
    unrelated = measure_first_object(*draw_ellipses((40, 50, 3, 8, 200), (62, 50, 11, 11, 60)))
    assert sister.nearest_twin == pytest.approx(1)
    assert sister.nearest_distance == pytest.approx(18 / np.sqrt(sister.area / np.pi))
    assert sister.nearest_parallel > 0 > crossed.nearest_parallel
    assert sister.nearest_in_line < 0
    assert unrelated.nearest_twin < 0.05
    assert unrelated.nearest_larger > 0 > unrelated.nearest_brighter


def test_blur_widens_the_halo():
    labels, image = draw_ellipses((50, 50, 12, 12, 100))
    sharp, blurred = (
        measure_first_object(labels, image),
        measure_first_object(labels, ndimage.gaussian_filter(image, 3)),
    )
    assert blurred.halo_mean_out3 > 3 * sharp.halo_mean_out3
    assert blurred.near_ridge_1 < sharp.near_ridge_1


def test_patch_and_zone_features_are_magnification_invariant():
    nuclei = (45.3, 50.2, 12, 9, 100), (66, 55, 8, 8, 150)
    small, large = (
        measure_first_object(*draw_ellipses(*nuclei, zoom=zoom)).filter(regex="^(wide|zone_mean)_") for zoom in (2, 5)
    )
    smooth = [name for name in small.index if "peaks" not in name]
    np.testing.assert_allclose(small[smooth].astype(float), large[smooth].astype(float), atol=0.1)


def test_patch_slopes_match_scipy(field, table):
    image, axis = field[1].astype(float), np.arange(-20.5, 21) / 8
    for row in table.itertuples():
        y, x = np.sqrt(row.area / np.pi) * np.array(np.meshgrid(axis, axis, indexing="ij"))
        patch = ndimage.map_coordinates(image, [row.y + y, row.x + x], order=1, mode="nearest") / row.lightness
        for scale, sigma in enumerate((0.7, 1.4, 2.8), 1):
            smoothed, weights = (
                ndimage.gaussian_filter(plane, sigma, mode="constant", truncate=8) for plane in (patch, patch * 0 + 1)
            )
            slope = np.hypot(*np.gradient(smoothed / weights))
            for extent, radius in (("near", 1.5), ("wide", 2.5)):
                expected = np.log(slope[np.hypot(axis, axis[:, None]) < radius].mean() + 1e-4)
                assert getattr(row, f"{extent}_slope_{scale}") == pytest.approx(expected, abs=1e-4)


def test_sample_pattern_matches_scipy():
    rng = np.random.default_rng(0)
    origins, scales, pattern = (rng.uniform(-2, 4, (count, 2)) @ [1, 1j] for count in (20, 20, 25))
    points = origins[:, None] + np.outer(scales, pattern)
    image, labels = rng.random((7, 9), np.float32), rng.integers(0, 9, (7, 9), np.int32)
    values, point_labels = sample_pattern(image, labels, origins, scales, pattern)
    expected = ndimage.map_coordinates(image, [points.imag, points.real], order=1, mode="nearest")
    np.testing.assert_allclose(values, expected, atol=1e-6)
    expected = ndimage.map_coordinates(labels, [points.imag, points.real], order=0, mode="grid-constant", cval=OUTSIDE)
    np.testing.assert_array_equal(point_labels, expected)
