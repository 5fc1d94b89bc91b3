from concurrent.futures import ThreadPoolExecutor
from itertools import product

import cv2
import numpy as np
import pytest
from hypothesis import given, reject
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from skimage.measure import regionprops
from skimage.morphology import local_maxima

from benchmarks.segmentation import compute_pooled_f1
from medml.errors import MedmlError
from medml.imaging import estimate_diameter, segment_nuclei
from medml.imaging.contrast import normalize_contrast
from medml.imaging.network import WEIGHTS_PATH, predict_maps
from medml.imaging.polarity import DarkNucleiError
from medml.imaging.watershed import find_basins
from training.datasets import list_images, read_annotated_image


def make_ellipse_labels(diameter, spacing=2.0):
    """Return the true label image of 36 simulated nuclei."""
    rng = np.random.default_rng(0)
    pitch = int(spacing * diameter)
    truth = np.zeros((6 * pitch + diameter,) * 2, np.int32)
    for i in range(36):
        center = (diameter / 2 + pitch * (i % 6 + 0.5), diameter / 2 + pitch * (i // 6 + 0.5))
        cv2.ellipse(truth, (center, (diameter * 1.12, diameter / 1.12), rng.uniform(0, 180)), i + 1, -1)
    return truth


def render_image(truth, intensities=(100,), noise=5.0, sigma=0.8, texture_sigma=0.0):
    rng = np.random.default_rng(1)
    signal = np.r_[0, np.resize(intensities, truth.max())][truth].astype(float)
    if texture_sigma:
        texture = cv2.GaussianBlur(rng.normal(size=truth.shape), (0, 0), texture_sigma)
        signal *= np.exp(0.5 * texture / texture.std())
    return cv2.GaussianBlur(signal, (0, 0), sigma) + 100 + rng.normal(0, noise, truth.shape)


def compress_jpeg(image, quality):
    data = cv2.imencode(".jpg", image.clip(0, 255).round().astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return cv2.imdecode(data, cv2.IMREAD_GRAYSCALE)


def read_images(directory, selection):
    return [cv2.imread(str(path), cv2.IMREAD_ANYDEPTH) for path in sorted(directory.iterdir())[selection]]


@pytest.mark.parametrize("diameter", [8, 14, 30, 70, 150])
def test_diameter_and_labels_are_accurate_at_any_size(diameter):
    truth = make_ellipse_labels(diameter)
    image = render_image(truth)
    expected = 2 * np.sqrt((truth > 0).sum() / 36 / np.pi)
    assert estimate_diameter([image]) == pytest.approx(expected, rel=0.06, abs=1)
    assert compute_pooled_f1([truth], [segment_nuclei(image)], 0.8) == 1


@pytest.mark.parametrize(
    ("diameter", "spacing", "conditions"),
    [
        pytest.param(30, 1.3, {"intensities": (100, 2000, 100, 2000, 2000)}, id="dim beside bright"),
        pytest.param(15, 1.05, {"intensities": (70, 150, 100, 120, 90)}, id="touching"),
        pytest.param(70, 2, {"texture_sigma": 3.5, "sigma": 2}, id="textured"),
        pytest.param(30, 2, {"intensities": (20,), "noise": 10}, id="noisy"),
        pytest.param(20, 2, {"noise": 0, "sigma": 0.01}, id="noise-free"),
    ],
)
def test_f1_is_high_in_difficult_conditions(diameter, spacing, conditions):
    truth = make_ellipse_labels(diameter, spacing)
    assert compute_pooled_f1([truth], [segment_nuclei(render_image(truth, **conditions))], 0.5) > 0.95


def test_saturated_jpeg_is_segmented():
    truth = make_ellipse_labels(24, 1.4)
    assert compute_pooled_f1([truth], [segment_nuclei(compress_jpeg(render_image(truth, (500,)) - 100, 60))], 0.7) == 1


def test_atypical_nuclei_are_not_split():
    truth = make_ellipse_labels(30, 3)
    truth[np.isin(truth, (1, 2, 3, 4))] = 0
    cv2.ellipse(truth, ((60, 60), (22, 7), 30), 1, -1)  # a metaphase plate
    for x, y in ((143, 54), (157, 54), (150, 66)):  # lobes
        cv2.circle(truth, (x, y), 10, 2, -1)
    for x, y in ((235, 55), (244, 56), (239, 64), (248, 65)):  # fragments
        cv2.circle(truth, (x, y), 3, 3, -1)
    cv2.ellipse(truth, ((330, 60), (75, 55), 0), 4, -1)  # a giant nucleus
    image = render_image(truth, [400, 100, 400] + [100] * 33)
    image[55:65, 325:335] -= 70  # its nucleolus
    part_counts, coverages = [], []
    for offset, rotation_count in product(range(5), range(4)):  # The result depends on the phase of the network's grid.
        labels = np.rot90(segment_nuclei(np.rot90(image[offset:, offset:], rotation_count)), -rotation_count)
        objects = [labels[truth[offset:, offset:] == label] for label in (1, 2, 3, 4)]
        part_counts.append([len(set(pixels) - {0}) for pixels in objects])
        coverages.append([np.mean(pixels > 0) for pixels in objects])
        assert labels.max() == 32 + sum(part_counts[-1])
        assert labels[60 - offset, 330 - offset] == labels[60 - offset, 310 - offset] > 0
    plate, lobes, fragments, giant = np.mean(np.equal(part_counts, 1), axis=0)
    assert plate == lobes == giant == 1
    assert fragments >= 0.8
    assert np.median(coverages, axis=0).min() > 0.95


def test_nuclei_on_the_border_are_kept():
    truth = make_ellipse_labels(30)[45:, 45:]
    assert compute_pooled_f1([truth], [segment_nuclei(render_image(truth))], 0.7) == 1


@pytest.mark.parametrize("diameter", [10, 90])
def test_nuclei_from_a_third_to_three_times_the_diameter_are_found(diameter):
    truth = make_ellipse_labels(diameter)
    assert (
        compute_pooled_f1([truth], [segment_nuclei(render_image(truth, texture_sigma=diameter / 30), 30)], 0.5) > 0.95
    )


def test_noisy_nuclei_that_fill_their_crops_are_found():
    truth = make_ellipse_labels(50)
    image = render_image(truth, noise=15, texture_sigma=1.5)
    crops = [image[y - 32 : y + 32, x - 32 : x + 32] for y in range(75, 600, 100) for x in (75, 175)]
    diameter = estimate_diameter(crops)
    assert diameter == pytest.approx(50, rel=0.15)
    for crop in crops:
        labels = segment_nuclei(crop, diameter)
        assert (labels.max(), labels[32, 32]) == (1, 1)


def test_diameter_is_robust_to_debris():
    image = render_image(make_ellipse_labels(50))
    for center in np.random.default_rng(0).integers(len(image), size=(400, 2)).tolist():
        cv2.circle(image, center, 2, 300, -1)
    assert estimate_diameter([image]) == pytest.approx(50, rel=0.1)


def test_wall_of_well_is_not_segmented():
    truth = np.pad(make_ellipse_labels(20), ((0, 0), (0, 140)))
    y, x = np.indices(truth.shape)
    wall = 150 * np.exp(-0.5 * ((np.hypot(x + 400, y - 130) - 730) / 7) ** 2) * (1 + 0.2 * np.sin(y / 6))
    assert compute_pooled_f1([truth], [segment_nuclei(render_image(truth) + wall)], 0.7) == 1


@pytest.mark.parametrize("diameter", [None, 20])
@pytest.mark.parametrize("spacing", [4, 2, 1.45])
def test_dark_nuclei_raise(diameter, spacing):
    with pytest.raises(MedmlError, match="dark on a bright background"):
        segment_nuclei(255 - render_image(make_ellipse_labels(20, spacing)), diameter)


def test_confluent_nuclei_are_not_taken_for_a_bright_background():
    truth = make_ellipse_labels(20, 1.1)[10:-10, 10:-10]
    assert compute_pooled_f1([truth], [segment_nuclei(render_image(truth, (90, 120, 100), noise=2))], 0.5) > 0.9


def test_mosaic_gaps_have_no_nuclei():
    truth = np.tile(np.pad(make_ellipse_labels(14)[7:63, 7:63], 32), (3, 3))
    image = render_image(truth, (600,), noise=8) + 2000
    is_gap = np.kron([[1, 0, 1], [0, 0, 0], [1, 0, 1]], np.ones((120, 120))) > 0
    labels = segment_nuclei(np.where(is_gap, 0, image))
    assert labels.max() == 5 * 4
    assert not labels[is_gap].any()


def test_background_clipped_to_zero_is_no_gap():
    truth = make_ellipse_labels(60)
    assert compute_pooled_f1([truth], [segment_nuclei(render_image(truth) * (truth > 0))], 0.8) == 1


def test_tiling_and_thread_count_do_not_change_the_maps():
    image = normalize_contrast(render_image(make_ellipse_labels(16, 1.1)).astype(np.float32))
    image = np.tile(image, (6, 5))
    thread_count = cv2.getNumThreads()
    try:
        cv2.setNumThreads(1)
        expected = predict_maps(image)
        cv2.setNumThreads(3)
        np.testing.assert_array_equal(predict_maps(image), expected)
    finally:
        cv2.setNumThreads(thread_count)
    np.testing.assert_array_equal(predict_maps(image, max_tile_side=256), expected)


def test_concurrent_calls_give_the_sequential_result():
    images = [render_image(make_ellipse_labels(diameter)) for diameter in range(14, 26)]
    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(segment_nuclei, images))
    for image, labels in zip(images, results, strict=True):
        np.testing.assert_array_equal(labels, segment_nuclei(image))


def test_weights_are_under_3_mb():
    assert WEIGHTS_PATH.stat().st_size < 3e6


def make_blank_fields():
    rng = np.random.default_rng(0)
    y, x = np.mgrid[:400, :400] / 400
    illumination, noise = np.exp(-2 * ((x - 0.5) ** 2 + (y - 0.4) ** 2)), rng.normal(size=x.shape)
    return {
        "black": 0 * x,
        "constant": 0 * x + 7,
        "gaussian": 100 + 5 * noise,
        "quantised": (10 + 0.3 * noise).round(),
        "quantised and flat-fielded": (10 + 0.3 * noise).round() / (0.7 + 0.3 * illumination),
        "photons": rng.poisson(1, x.shape),
        "jpeg": compress_jpeg(10 + 2 * noise, 75),
        "coarse jpeg": compress_jpeg(20 + 5 * noise, 30),
        "correlated": 100 + cv2.GaussianBlur(10 * noise, (0, 0), 2),
        "vignetted": rng.poisson(2000 * illumination),
        "sloping": rng.poisson(100 + 3000 * x),
        "striped": 100 + 2 * noise + 3 * noise[:, :1],
        "padded": (100 + 5 * noise) * (x > 0.5),
        "hot pixels": 100 + 3 * noise + 4000 * (rng.random(x.shape) < 1e-4),
    }


@pytest.mark.parametrize(("name", "image"), make_blank_fields().items(), ids=make_blank_fields())
def test_blank_fields_have_no_nuclei(name, image):
    assert estimate_diameter([image]) is None
    assert [segment_nuclei(image, diameter).max() for diameter in (None, 8, 20, 60)] == [0, 0, 0, 0]


def test_labels_are_independent_of_dtype_scale_and_memory_layout():
    image = render_image(make_ellipse_labels(20, 1.05), (70, 120, 100)).round().astype(np.uint8)
    expected = segment_nuclei(image)
    assert expected.max() > 30
    uint16_image = image.astype(np.uint16)
    for variant in (
        uint16_image * 16,
        uint16_image * 257,
        image / 256,
        image.astype(np.float32),
        uint16_image.astype(">u2"),
        image.T.copy().T,
    ):
        np.testing.assert_array_equal(segment_nuclei(variant), expected)


def test_non_finite_pixels_do_not_change_nucleus_count():
    image = render_image(make_ellipse_labels(20))
    image[:3], image[5, 5] = np.nan, np.inf
    assert segment_nuclei(image).max() == 36


@given(
    arrays(np.uint8, st.tuples(st.integers(1, 40), st.integers(1, 40))),
    st.sampled_from([None, 0.5, 6, 20, 1000]),
)
def test_labels_are_consecutive_and_input_is_unmodified(image, diameter):
    before = image.copy()
    try:
        labels = segment_nuclei(image, diameter)
    except DarkNucleiError:
        reject()
    assert (labels.shape, labels.dtype) == (image.shape, np.int32)
    assert set(labels.ravel()) - {0} == set(range(1, labels.max() + 1))
    np.testing.assert_array_equal(image, before)


def test_invalid_argument_raises():
    with pytest.raises(MedmlError, match=r"shape \(8, 8, 3\)"):
        segment_nuclei(np.zeros((8, 8, 3)))
    with pytest.raises(MedmlError, match="positive number"):
        segment_nuclei(np.zeros((8, 8)), -3)


def test_diameter_is_estimated_from_corner_of_large_field():
    field = np.full((300, 5000), 100.0)
    field[:260, -260:] = render_image(make_ellipse_labels(20))
    assert estimate_diameter([field]) == pytest.approx(21, rel=0.06)


def test_watershed_has_a_basin_for_each_maximum_that_scikit_image_finds():
    elevation = cv2.GaussianBlur(np.random.default_rng(0).random((80, 90), np.float32), (0, 0), 2)
    labels, peaks = find_basins(elevation, np.ones(elevation.shape, bool))
    np.testing.assert_array_equal(np.sort(peaks[1:]), np.sort(elevation[local_maxima(elevation)]))
    np.testing.assert_array_equal([elevation[labels == n].max() for n in range(1, len(peaks))], peaks[1:])


def test_f1_counts_false_positives_and_false_negatives():
    truth, predicted = np.array([[1, 1, 1, 2, 2, 0]]), np.array([[1, 1, 0, 0, 0, 2]])
    assert (compute_pooled_f1([truth], [predicted], 0.5), compute_pooled_f1([truth], [predicted], 0.7)) == (0.5, 0)


@pytest.mark.parametrize(("name", "min_f1"), [("dsb2018_fluo", 0.91), ("bbbc039", 0.94), ("kromp_nuclei", 0.83)])
def test_f1_on_held_out_images(reference, name, min_f1):
    paths = list_images(reference / "images" / name, held_out=True)
    assert not set(paths) & set(list_images(reference / "images" / name, held_out=False))
    images, truths = zip(*map(read_annotated_image, paths), strict=True)
    assert compute_pooled_f1(truths, [segment_nuclei(image) for image in images], 0.5) >= min_f1


def test_f1_on_a_set_that_was_not_trained_on(reference):
    directory = reference / "images/coelho2009_u2os"
    images, truths = (read_images(directory / kind, np.s_[:]) for kind in ("images", "masks"))
    diameter = estimate_diameter(images[:4])
    assert compute_pooled_f1(truths, [segment_nuclei(image, diameter) for image in images], 0.5) >= 0.93


def test_stained_cytoplasm_is_not_merged_into_nuclei(reference):
    image = cv2.imread(str(reference / "images/bbbc013_translocation/images/Channel2-06-A-06.png"), 0)
    labels = segment_nuclei(image)
    assert labels.max() > 180
    assert min(region.solidity for region in regionprops(labels)) > 0.6


def test_tight_crops_have_their_central_nucleus(reference):
    crops = read_images(reference / "images/mitocheck_crops/images", np.s_[::6])
    diameter = estimate_diameter(crops[::4])
    assert np.mean([segment_nuclei(crop, diameter)[23:42, 23:42].any() for crop in crops]) >= 0.99


def test_an_embryo_is_not_taken_for_one_nucleus(reference):
    (path,) = (reference / "images/dsb2018_fluo/images").glob("a102535b0e*")
    assert estimate_diameter([read_annotated_image(path)[0]]) == pytest.approx(12, rel=0.2)
