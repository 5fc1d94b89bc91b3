"""Spots: detection, the study's threshold, and their assignment to nuclei."""

import cv2
import numpy as np
import pytest
from scipy.spatial import KDTree

from medml.errors import MedmlError
from medml.imaging import detect_spots, estimate_spot_scale
from medml.imaging.measure.spot_counts import assign_spots, select_compartment, summarize_spots
from medml.imaging.spots import Spots

ROWS, COLUMNS = np.mgrid[:192, :192]
MASK = np.hypot(ROWS % 48 - 24, COLUMNS % 48 - 24) < 18


def draw_field(seed, spot_count, diffuse=100, sigma=1.3):
    """Return 16 nuclei with `spot_count` spots each, and the spots' x and y."""
    rng = np.random.default_rng(seed)
    offsets = 11 * np.exp(2j * np.pi * np.arange(spot_count) / max(spot_count, 1))
    points = (np.add.outer(np.arange(24, 192, 48) * 1j, np.arange(24, 192, 48)).ravel()[:, None] + offsets).ravel()
    image = 100 + cv2.GaussianBlur(diffuse * MASK.astype(float), (0, 0), 1)
    for point in points:
        image += rng.uniform(300, 600) * np.exp(-(abs(COLUMNS + 1j * ROWS - point) ** 2) / 2 / sigma**2)
    return rng.poisson(image), np.c_[points.real, points.imag]


@pytest.mark.parametrize(("counts", "sigma"), [((0, 0, 1), 1.3), ((0, 9, 9, 9), 1.3), ((9,), 1.3), ((0, 3), 2.5)])
def test_one_threshold_fits_untreated_and_treated_fields(counts, sigma):
    fields = [draw_field(seed, count, sigma=sigma) for seed, count in enumerate(counts)]
    scale = estimate_spot_scale((image, MASK) for image, _ in fields)
    for image, points in fields:
        spots = detect_spots(image, *scale, MASK)
        assert len(spots.x) == len(points)
        assert (KDTree(np.c_[spots.x, spots.y]).query(points)[0] < 0.6).all()


def test_bright_nuclei_and_hot_pixels_are_no_spots():
    scale = estimate_spot_scale([(draw_field(0, 0)[0], MASK)])
    image = draw_field(1, 0, diffuse=30_000)[0]
    assert len(detect_spots(image, *scale).x) == 0
    image = draw_field(2, 0)[0]
    image[24, 24] = 60_000
    assert len(detect_spots(image, *scale).x) == 0


def test_contrast_is_about_the_height_and_needs_every_channel():
    first, second = (200 * np.exp(-((ROWS - 50) ** 2 + (COLUMNS - x) ** 2) / 18) for x in (50, 120))
    assert detect_spots(1000 + first + second, 3 * 2.355, 10).contrast == pytest.approx([200, 200], rel=0.1)
    assert detect_spots([first + second, first], 3 * 2.355, 10).x == pytest.approx([50])


@pytest.mark.parametrize("seed", range(4))
def test_noise_is_no_mode_of_spots(seed):
    noise = np.random.default_rng(seed).normal(100, 5, (400, 400))
    assert len(detect_spots(noise, *estimate_spot_scale([(noise, None)])).x) == 0


def test_dense_spots_in_every_field_need_a_threshold():
    rng = np.random.default_rng(0)
    image = rng.poisson(100 + cv2.GaussianBlur(2000.0 * rng.poisson(0.03, (200, 200)), (0, 0), 1.5))
    fields = [(image, np.ones(image.shape, bool))]
    with pytest.raises(MedmlError, match="Include untreated wells"):
        estimate_spot_scale(fields, size=3.4)
    assert estimate_spot_scale(fields, threshold=50).threshold == 50


def test_blank_field_has_no_spots():
    blank = np.zeros((20, 20))
    assert len(detect_spots(blank, *estimate_spot_scale([(blank, None)])).x) == 0


def test_spots_belong_to_their_cell_or_the_nearest():
    nuclei, cells = np.array([[0, 1, 0, 0, 0, 0, 0, 0, 3]]), np.array([[1, 1, 1, 1, 1, 0, 0, 0, 3]])
    spots = Spots(np.array([1.2, 4, 5, 7]), np.zeros(4), np.array([10.0, 20, 30, 40]))
    parents = assign_spots(spots, nuclei, cells)
    assert parents.tolist() == [1, 1, 1, 3]
    assert assign_spots(spots, nuclei * 0, None).tolist() == [0, 0, 0, 0]
    summary = summarize_spots(spots.contrast, parents, np.array([1, 2, 3]))
    assert (summary["count"].tolist(), summary["contrast"].tolist()) == ([3, 0, 1], [20, 0, 40])
    assert np.flatnonzero(select_compartment("cytoplasm", nuclei, cells)).tolist() == [0, 2, 3, 4]
