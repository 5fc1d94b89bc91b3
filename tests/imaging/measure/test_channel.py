import cp_measure.core.measureobjectintensity as cp_intensity
import cv2
import numpy as np
import pytest
from scipy import ndimage, stats
from skimage.feature import graycomatrix, graycoprops
from skimage.morphology import closing, opening

from medml.imaging.measure import measure_columns, measure_objects
from medml.imaging.measure.granularity import RADII
from medml.imaging.measure.texture import DISTANCES, LEVEL_COUNT


def get_pixels(region):
    return region.image_intensity[region.image]


def quantize_region(region, levels):
    """Return the region's bounding box in `levels` equal bins between its minimum and maximum."""
    span = np.ptp(get_pixels(region)) or 1
    return ((region.image_intensity - region.intensity_min) * levels // span).clip(0, levels - 1).astype(np.uint8)


def test_intensity_agrees_with_scikit_image_and_scipy(assert_matches):
    assert_matches(
        ["lightness", "intensity_sd", "intensity_min", "intensity_max", "intensity_sum"],
        lambda r: [r.intensity_mean, r.intensity_std, r.intensity_min, r.intensity_max, get_pixels(r).sum()],
    )
    assert_matches(
        ["intensity_p25", "intensity_median", "intensity_p75"], lambda r: np.percentile(get_pixels(r), [25, 50, 75])
    )
    assert_matches("intensity_mad", lambda r: stats.median_abs_deviation(get_pixels(r)))
    assert_matches("skewness", lambda r: stats.skew(get_pixels(r)) if r.area > 1 else 0)
    assert_matches("log_kurtosis", lambda r: np.log(stats.kurtosis(get_pixels(r), fisher=False)) if r.area > 1 else 0)
    assert_matches("standard_p95", lambda r: np.percentile(stats.zscore(get_pixels(r)), 95) if r.area > 1 else 0)
    assert_matches(
        "mass_offset",
        lambda r: 2 * np.hypot(*np.subtract(r.centroid_weighted, r.centroid)) / r.equivalent_diameter_area,
    )


def test_edge_agrees_with_cp_measure(field, table):
    labels, image = (np.pad(plane, 1) for plane in field)  # cp_measure ignores edges on the image border
    expected = cp_intensity.get_intensity(np.searchsorted(np.unique(labels), labels), image.astype(float))
    np.testing.assert_allclose(table["edge_mean"], expected["Intensity_MeanIntensityEdge"], rtol=1e-6)
    np.testing.assert_allclose(table["edge_sd"], expected["Intensity_StdIntensityEdge"], rtol=1e-6)


def test_quantiles_of_negative_values_match_numpy():
    image = np.random.default_rng(0).normal(size=(2, 50)).astype(np.float32)
    columns = measure_columns(np.array([[1] * 50, [2] * 50]), {"dna": image}, ["intensity"])
    np.testing.assert_allclose(columns["intensity_p25"], np.percentile(image, 25, axis=1), rtol=1e-6)
    np.testing.assert_allclose(columns["intensity_mad"], stats.median_abs_deviation(image, axis=1), rtol=1e-6)


def compute_marginal_entropy(p, bins):
    return stats.entropy(np.bincount(bins.ravel(), p.ravel()), base=2)


@pytest.mark.parametrize("distance", DISTANCES)
def test_texture_agrees_with_scikit_image_and_haralicks_formulas(table, regions, distance):
    actual = table.filter(regex=f"^texture_.*_{distance}$").rename(columns=lambda name: name[8 : name.rindex("_")])
    for region, (_, row) in zip(regions, actual.iterrows(), strict=True):
        levels = (quantize_region(region, LEVEL_COUNT) + 1) * region.image
        axial = graycomatrix(levels, [distance], [0, np.pi / 2], LEVEL_COUNT + 1, symmetric=True)
        diagonal = graycomatrix(
            levels, [distance * 2**0.5], [np.pi / 4, 3 * np.pi / 4], LEVEL_COUNT + 1, symmetric=True
        )
        counts = (axial + diagonal).sum(axis=3, keepdims=True)[1:, 1:]
        if not counts.any():
            assert (row == 0).all()
            continue
        p = counts[..., 0, 0] / counts.sum()
        a, b = np.indices(p.shape)
        joint, marginal = stats.entropy(p.ravel(), base=2), compute_marginal_entropy(p, a)
        expected = {
            name: graycoprops(counts, name).item()
            for name in ("energy", "contrast", "correlation", "variance", "homogeneity")
        } | {
            "sum_average": np.average(a + b, weights=p),
            "sum_variance": np.cov((a + b).ravel(), aweights=p.ravel(), ddof=0).item(),
            "sum_entropy": compute_marginal_entropy(p, a + b),
            "entropy": joint,
            "difference_variance": np.cov(abs(a - b).ravel(), aweights=p.ravel(), ddof=0).item(),
            "difference_entropy": compute_marginal_entropy(p, abs(a - b)),
            "information_1": (joint - 2 * marginal) / marginal,
            "information_2": np.sqrt(1 - np.exp(-2 * (2 * marginal - joint))),
        }
        assert row.to_dict() == pytest.approx(expected, abs=1e-6)


def test_texture_is_invariant_to_intensity_offset(field, table):
    labels, image = field
    shifted = measure_objects(labels, {"dna": image + np.uint16(50_000)}, ["texture"]).filter(like="texture_")
    np.testing.assert_array_equal(shifted, table[shifted.columns])


# scikit-image 0.27 announces a new default for `mode`, which this test passes explicitly.
@pytest.mark.filterwarnings("ignore:`skimage.morphology")
@pytest.mark.parametrize(("name", "operation"), [("grains", opening), ("holes", closing)])
def test_granularity_agrees_with_scikit_image(name, operation):
    image = ndimage.gaussian_filter(np.random.default_rng(2).random((30, 40)), 1)
    image = np.rint(255 * (image - image.min()) / np.ptp(image)).astype(np.uint8)
    columns = measure_columns(np.ones(image.shape, int), {"dna": image}, ["granularity"])
    disks = [np.hypot(*np.ogrid[-radius : radius + 1, -radius : radius + 1]) < radius + 0.3 for radius in RADII]
    means = [image.mean(), *(operation(image, disk, mode="ignore").mean() for disk in disks)]
    actual = [columns[f"{name}_{radius}"][0] ** 2 for radius in RADII]
    np.testing.assert_allclose(actual, np.abs(np.diff(means)) * 255 / 256 / image.mean(), rtol=1e-6)


def test_curvature_agrees_with_the_eigenvalues_of_the_hessian():
    labels = np.pad(np.ones((30, 30), int), 9)
    image = np.random.default_rng(3).uniform(1, 9, labels.shape) * labels
    columns = measure_columns(labels, {"dna": image}, ["granularity"])
    blurred, weight = (ndimage.gaussian_filter(plane, 1.4, radius=4) for plane in (image, labels * 1.0))
    smooth = blurred / (weight + 1e-30) / image[labels > 0].mean()
    dy, dx = np.gradient(smooth)
    yy, xx = (ndimage.correlate1d(smooth, [1, -2, 1], axis) for axis in (0, 1))
    xy = np.gradient(dx, axis=0)
    low, high = np.linalg.eigvalsh(np.array([[xx, xy], [xy, yy]]).transpose(2, 3, 0, 1)[labels > 0]).T
    expected = {"slope": np.hypot(dy, dx)[labels > 0], "ridge": -low, "blob": -high, "valley": high, "pit": low}
    for name, values in expected.items():
        assert columns[f"inner_{name}_2"][0] == pytest.approx(np.log(values.clip(0).mean() + 1e-4), abs=1e-4)


def test_inner_families_ignore_pixels_outside_object(field, table):
    labels, image = field
    last = labels == labels.max()
    families = ["shape", "zernike", "intensity", "texture", "granularity", "radial"]
    isolated = measure_objects(labels * last, {"dna": image * last}, families)
    np.testing.assert_allclose(
        isolated.astype(float), table[isolated.columns].tail(1).astype(float), rtol=1e-4, atol=1e-4
    )


def test_thickness_matches_opencv(assert_matches):
    def compute_thickness(region):
        distances = cv2.distanceTransform(np.pad(region.image, 2).astype(np.uint8), cv2.DIST_L2, 5)
        return distances.max() / np.sqrt(region.area / np.pi)

    assert_matches("thickness", compute_thickness, tolerance=1e-5)


def test_shell_means_match_radial_gradient():
    distance = np.hypot(*np.ogrid[-25:26, -25:26])
    columns = measure_columns(distance <= 20, {"dna": distance}, ["radial"])
    # Five annuli of a cone, whose mean over the disk is two thirds of its height.
    outer, inner = np.arange(5, 0, -1) / 5, np.arange(4, -1, -1) / 5
    expected = (outer**3 - inner**3) / (outer**2 - inner**2) - 1
    assert [columns[f"shell_excess_{k}"][0] for k in range(1, 6)] == pytest.approx(expected, abs=0.03)
    assert columns["bright_spread"][0] > 0


def test_ring_and_correlation_agree_with_a_distance_transform(field):
    labels, dna = field
    gfp = np.roll(dna, 3, axis=1) // 2
    table = measure_objects(labels, {"dna": dna, "gfp": gfp}, ["ring"])
    for row in table.itertuples():
        inside = labels == row.object
        is_near = ndimage.distance_transform_edt(~inside) <= max(2, 0.4 * np.sqrt(row.area / np.pi))
        ring = is_near & (labels == 0)
        assert row.gfp_lightness == pytest.approx(gfp[inside].mean())
        if ring.any():
            assert (row.gfp_ring_mean, row.gfp_ring_sd) == pytest.approx((gfp[ring].mean(), gfp[ring].std()))
            assert row.gfp_ring_log_ratio == pytest.approx(np.log2(gfp[inside].mean() / gfp[ring].mean()))
        assert row.gfp_correlation == pytest.approx(np.corrcoef(dna[inside | ring], gfp[inside | ring])[0, 1])
