import cv2
import numpy as np
import pytest

from medml.imaging import apply_flat_field, estimate_flat_field, field_quality, subtract_background

Y, X = np.mgrid[:320, :400]
SHADING = 1 - 0.25 * ((X / 200 - 0.9) ** 2 + 0.6 * (Y / 160 - 1) ** 2)
SHADING /= SHADING.mean()


def make_cell_mask(seed, radius=7, count=60):
    rng = np.random.default_rng(seed)
    mask = np.zeros(X.shape, np.uint8)
    for index in rng.permutation(80)[:count]:
        x, y = rng.integers(8, 32, 2)
        cv2.circle(mask, (int(index % 10 * 40 + x), int(index // 10 * 40 + y)), radius, 1, -1)
    return mask


def simulate_field(seed, background=200, offset=0, shading=SHADING):
    return np.random.default_rng(seed).poisson((background + 1000.0 * make_cell_mask(seed)) * shading) + offset


def test_background_is_removed_without_bias_and_cytoplasm_is_kept():
    nuclei, bodies = make_cell_mask(0, count=30), make_cell_mask(0, radius=22, count=30)
    image = np.random.default_rng(0).normal(1000 * SHADING + 80.0 * bodies, 10)
    result = subtract_background(image, nuclei, 14)
    assert result.dtype == np.float32
    assert result[bodies == 0].mean() == pytest.approx(0, abs=1)
    assert result[bodies > nuclei].mean() == pytest.approx(80, abs=2)
    assert np.abs(cv2.blur(result - 80.0 * bodies, (25, 25))).max() < 6


def test_area_that_was_not_imaged_does_not_lower_the_background():
    nuclei, is_gap = make_cell_mask(0), (X < 100) & (Y < 90) | (X > 380)
    result = subtract_background(np.where(is_gap, 0, simulate_field(0, 2000, shading=1)), nuclei * ~is_gap, 14)
    assert not result[is_gap].any()
    assert result[(nuclei > 0) & ~is_gap].mean() == pytest.approx(1000, abs=10)


def test_nucleus_that_fills_crop_keeps_its_intensity():
    mask = (np.hypot(X - 32, Y - 32) < 30)[:64, :64]
    image = np.random.default_rng(0).normal(20 + 100 * mask, 3)
    assert subtract_background(image, mask, 25)[mask].mean() == pytest.approx(100, abs=1)


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (50, 50)])
@pytest.mark.parametrize("diameter", [None, 8, 100])
def test_constant_image_becomes_zero(shape, diameter):
    result = subtract_background(np.full(shape, 9, np.uint8), np.zeros(shape, np.int32), diameter)
    np.testing.assert_allclose(result, np.zeros(shape), atol=1e-4)


@pytest.mark.parametrize(("background", "offset"), [(200, 0), (50, 100)])
def test_flat_field_recovers_shading_with_any_camera_offset(background, offset):
    flat = estimate_flat_field((simulate_field(seed, background, offset) for seed in range(12)), 14)
    np.testing.assert_allclose(apply_flat_field(SHADING, flat), 1, atol=0.04)


def test_flat_field_ignores_additive_shading():
    flat = estimate_flat_field((simulate_field(seed, 0, shading=1) + 100 * SHADING for seed in range(12)), 14)
    np.testing.assert_allclose(apply_flat_field(np.ones(X.shape), flat), 1, atol=0.02)


def test_flat_field_is_none_for_uninformative_fields():
    fields = [simulate_field(seed) for seed in range(10)]
    assert estimate_flat_field(fields, 14) is not None
    assert estimate_flat_field(fields[:4], 14) is None
    assert estimate_flat_field(fields, None) is None
    assert estimate_flat_field([image[:64, :64] for image in fields], 14) is None
    assert estimate_flat_field([*fields, fields[0][:300]], 14) is None
    assert estimate_flat_field([simulate_field(seed, background=1) for seed in range(10)], 14) is None
    assert estimate_flat_field([simulate_field(seed, shading=1) for seed in range(10)], 14) is None


def test_correction_is_independent_of_dtype():
    results = []
    for dtype in (np.uint16, np.float32):
        fields = [simulate_field(seed).astype(dtype) for seed in range(8)]
        results.append(
            subtract_background(apply_flat_field(fields[0], estimate_flat_field(fields, 14)), make_cell_mask(0), 14)
        )
    np.testing.assert_array_equal(*results)


def measure_focus(sigma, count=60, intensity=1000.0):
    image = cv2.GaussianBlur(intensity * make_cell_mask(0, count=count), (0, 0), sigma)
    return field_quality(np.random.default_rng(0).normal(100 + image, 10))["focus"]


def test_focus_depends_on_blur_but_not_cell_count_or_intensity():
    assert measure_focus(0.7) > 1.3 * measure_focus(2) > 2 * measure_focus(4)
    assert measure_focus(1, count=10) == pytest.approx(measure_focus(1), rel=0.1)
    assert measure_focus(1, intensity=150.0) == pytest.approx(measure_focus(1), rel=0.1)
    assert measure_focus(1, count=0) == 0


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
@pytest.mark.parametrize("max_value", [4095, 3000])
def test_saturation_is_fraction_of_clipped_pixels(dtype, max_value):
    image = 4 * simulate_field(0)
    assert field_quality(image.astype(dtype))["saturation"] == 0
    assert field_quality(image.clip(0, max_value).astype(dtype))["saturation"] == (image >= max_value).mean()


def test_quality_of_constant_fields():
    assert field_quality(np.zeros((20, 20))) == {"focus": 0, "saturation": 0}
    assert field_quality(np.full((20, 20), 255)) == {"focus": 0, "saturation": 1}
