import base64

import cv2
import numpy as np
import pytest
from skimage.draw import disk
from skimage.measure import grid_points_in_poly

from medml.report.crops import MAX_CROP_SIZE, compute_white_levels, encode_data_uri, extract_crops, render_crop


def create_field(*disks, size=300):
    """Return an image with background 100, and its label image, from (x, y, radius, intensity) tuples."""
    image, label_image = np.full((size, size), 100, np.uint16), np.zeros((size, size), np.int32)
    for label, (x, y, radius, intensity) in enumerate(disks, start=1):
        pixels = disk((y, x), radius, shape=label_image.shape)
        image[pixels], label_image[pixels] = 100 + intensity, label
    return image, label_image


def test_corner_crop_is_centered_and_zero_padded():
    image, label_image = create_field((6, 292, 5, 700))
    (crop,) = extract_crops([image], label_image, [(1, 6.0, 292.0)], 40)
    expected = np.zeros((40, 40))
    expected[disk((20, 20), 5)] = 700
    assert np.array_equal(crop.pixels[0], expected)
    assert (crop.point, crop.white_levels.tolist()) == ((6, 292), [700])


@pytest.mark.parametrize("window_size", [80, 240])
def test_boundary_excludes_adjacent_nucleus(window_size):
    image, label_image = create_field((150, 140, 30, 500), (205, 140, 24, 900))
    (crop,) = extract_crops([image], label_image, [(1, 150, 140)], window_size)
    assert crop.pixels.shape == (1, min(window_size, MAX_CROP_SIZE), min(window_size, MAX_CROP_SIZE))
    polygon_mask = grid_points_in_poly(crop.pixels[0].shape, crop.boundary[:, ::-1] - 0.5)
    expected_mask = np.isclose(crop.pixels[0], 500)
    assert (polygon_mask & expected_mask).sum() / (polygon_mask | expected_mask).sum() > 0.9


def test_point_of_ring_is_foreground_pixel():
    image, label_image = create_field((50, 50, 14, 500), (50, 50, 8, 500))
    (crop,) = extract_crops([image], label_image, [(1, 50, 50)], 48)
    assert label_image[crop.point[::-1]] == 1


def test_thumbnails_share_white_levels_with_blank_channel_and_nan():
    image, label_image = create_field((50, 50, 10, 400), (150, 50, 10, 800))
    blank = np.zeros(image.shape, np.float32)
    blank[45, 45] = np.nan
    crops = list(extract_crops([image, blank], label_image, [(1, 50, 50), (2, 150, 50)], 48))
    uris = [encode_data_uri(render_crop(crop, compute_white_levels(crops))) for crop in crops]
    dim, bright = (cv2.imdecode(np.frombuffer(base64.b64decode(uri.split(",")[1]), np.uint8), 1) for uri in uris)
    assert dim[21:28, 21:28].mean() == pytest.approx(255 * 400 / 760, abs=4)
    assert bright[21:28, 21:28].mean() > 245


def test_crop_has_its_own_cell_and_spots():
    image, nuclei = create_field((100, 100, 8, 500), (130, 100, 8, 500))
    cells = create_field((100, 100, 15, 0), (130, 100, 15, 0))[1]
    spots = np.array([[1, 103, 96], [2, 128, 100]])
    (crop,) = extract_crops([image], nuclei, [(1, 100, 100)], 80, cells, spots)
    assert np.hypot(*(crop.cell_boundary - 40.5).T) == pytest.approx(14.5, abs=1)
    assert crop.spots.tolist() == [[43.5, 36.5]]
    assert crop.format_boundary_path().count("M") == 3


def test_five_bright_stains_do_not_add_up_to_white():
    image, nuclei = create_field((100, 100, 20, 500))
    (crop,) = extract_crops([image * (nuclei == 0), *[image] * 4], nuclei, [(1, 100, 100)], 64)
    assert render_crop(crop, crop.white_levels)[32, 32].min() < 128


def test_channel_of_noise_stays_dark():
    image, nuclei = create_field((100, 100, 20, 500))
    (crop,) = extract_crops([image, np.random.default_rng(0).poisson(100, image.shape)], nuclei, [(1, 100, 100)], 64)
    assert render_crop(crop, crop.white_levels, channel=1)[:8].mean() < 30
