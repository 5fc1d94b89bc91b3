"""Whole cells: propagation, segmentation, another tool's masks, and the features of the compartments."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from skimage.measure import regionprops_table

from medml.errors import MedmlError
from medml.imaging import match_cells, measure_cells, measure_objects, segment_cells, subtract_background
from medml.imaging.measure.compartments import measure_compartments
from medml.imaging.propagation import propagate_labels

ROWS, COLUMNS = np.mgrid[:240, :240]
DIAMETER = 16


def draw_disks(centers, radii):
    labels = np.zeros(ROWS.shape, np.int32)
    for label, ((y, x), radius) in enumerate(zip(centers, np.broadcast_to(radii, len(centers)), strict=True), 1):
        labels[np.hypot(ROWS - y, COLUMNS - x) < radius] = label
    return labels


def correct_stain(signal, nuclei):
    return subtract_background(np.random.default_rng(0).poisson(100 + signal), nuclei, DIAMETER)


def compute_iou(first, second):
    return (first & second).sum() / (first | second).sum()


def test_propagation_equals_scipy_dijkstra():
    rng, side = np.random.default_rng(0), 24
    image, seeds = rng.integers(0, 9, (side, side)).astype(np.float32), np.zeros((side, side), np.int32)
    seeds.flat[sources := [30, 200, 410, 570]] = [1, 2, 3, 4]
    graph = sparse.lil_array((side**2, side**2))
    for (y, x), (dy, dx) in ((pixel, step) for pixel in np.ndindex(side, side) for step in np.ndindex(3, 3)):
        v, u = y + dy - 1, x + dx - 1
        if 0 <= v < side and 0 <= u < side and image[v, u] > 0 and not seeds[v, u] and (v, u) != (y, x):
            rise = image[v, u] - image[y, x]
            graph[y * side + x, v * side + u] = (17 if v != y and u != x else 12) + 12 * max(2 * rise, -0.5 * rise)
    distances = dijkstra(graph.tocsr(), indices=sources)
    labels = propagate_labels(seeds, image, np.zeros(5), 2, 0.5).ravel()
    is_reached = np.isfinite(distances.min(0))
    assert np.array_equal(labels > 0, is_reached)
    assert np.array_equal(distances[labels - 1, np.arange(side**2)][is_reached], distances.min(0)[is_reached])


@pytest.mark.parametrize("gain", [1e-4, 1, 300])
def test_sparse_cells_match_their_stain_at_any_scale(gain):
    centers = [(50, 50), (60, 170), (170, 110)]
    nuclei, truth = draw_disks(centers, 8), draw_disks(centers, [20, 28, 35])
    stain = np.array([0, 300, 500, 900])[truth] * (np.hypot(ROWS - 170, COLUMNS - 130) > 6)  # with a vacuole
    cells = segment_cells(gain * correct_stain(stain, nuclei), nuclei, DIAMETER)
    assert min(compute_iou(cells == label, truth == label) for label in (1, 2, 3)) > 0.88
    assert cells[170, 130] == 3


def test_cells_meet_at_the_dim_seam_rather_than_midway():
    nuclei = draw_disks([(120, 80), (120, 160)], 8)
    stain = 500.0 * ((abs(ROWS - 120) < 25) & (abs(COLUMNS - 120) < 60)) * np.where(abs(COLUMNS - 100) < 2, 0.6, 1)
    cells = segment_cells(correct_stain(stain, nuclei), nuclei, DIAMETER)
    assert (cells[100:140, 65:97] == 1).all()
    assert (cells[100:140, 104:175] == 2).all()


def test_confluent_field_without_background_is_covered():
    centers = [(y, x) for y in range(15, 240, 30) for x in range(15, 240, 30)]
    nuclei, truth = draw_disks(centers, 8), ROWS // 30 * 8 + COLUMNS // 30 + 1
    cells = segment_cells(correct_stain(np.full(ROWS.shape, 500), nuclei), nuclei, DIAMETER)
    assert (cells == truth).mean() > 0.9


def test_unstained_cell_gets_a_rim_and_any_channel_counts():
    centers = [(60, 60), (170, 170)]
    nuclei, truth = draw_disks(centers, 8), draw_disks(centers, 25)
    first, second, blank = (correct_stain(400 * (truth == label), nuclei) for label in (1, 2, 3))
    assert (nuclei == 2).sum() < (segment_cells([first, blank], nuclei, DIAMETER) == 2).sum() < 2 * (nuclei == 2).sum()
    assert compute_iou(segment_cells([first, second], nuclei, DIAMETER) > 0, truth > 0) > 0.85
    assert not segment_cells(first, nuclei * 0, DIAMETER).any()


def test_given_cells_take_the_labels_of_their_nuclei():
    cells = np.array([[9, 9, 9, 9, 9, 9, 0, 4, 4, 0, 0, 7, 7]])
    nuclei = np.array([[0, 2, 0, 0, 1, 0, 0, 0, 0, 3, 0, 0, 4]])
    assert match_cells(cells, nuclei).tolist() == [[2, 2, 2, 1, 1, 1, 0, 0, 0, 3, 0, 4, 4]]


def test_compartments_equal_scikit_image_and_numpy():
    centers, rng = [(50, 50), (150, 150), (20, 200)], np.random.default_rng(0)
    nuclei, cells = draw_disks(centers, 8), draw_disks(centers, [20, 30, 25])
    channels = {name: rng.gamma(3, 20, ROWS.shape).astype(np.float32) for name in ("dna", "cell", "gfp")}
    channels["gfp"] += channels["cell"] + 100 * (nuclei > 0)
    table = measure_cells(nuclei, cells, channels)
    for prefix, labels in (("", nuclei), ("cell_", cells), ("cytoplasm_", cells * (nuclei == 0))):
        expected = regionprops_table(labels, channels["gfp"], ["area", "perimeter", "intensity_mean"])
        assert np.allclose(
            table[[prefix + name for name in ("area", "perimeter", "gfp_lightness")]].T, [*expected.values()]
        )
        values = channels["cell"][labels == 2], channels["gfp"][labels == 2]
        assert table[f"{prefix}correlation_cell_gfp"][1] == pytest.approx(np.corrcoef(*values)[0, 1], rel=1e-5)
        assert table[f"{prefix}gfp_intensity_p25"][1] == pytest.approx(np.quantile(values[1], 0.25), rel=1e-5)
    assert np.allclose(table["gfp_nuclear_ratio"], table["gfp_lightness"] / table["cytoplasm_gfp_lightness"])
    assert table["border"].tolist() == [False, False, True]
    released = measure_objects(nuclei, channels).drop(columns="border")
    pd.testing.assert_frame_equal(table[list(released)], released)


def test_cell_without_cytoplasm_has_finite_features():
    nuclei = draw_disks([(50, 50), (50, 64)], 8)
    table = measure_cells(nuclei, nuclei, {"dna": nuclei > 0, "gfp": 5 * (nuclei > 0), "blank": nuclei * 0})
    assert np.isfinite(table.astype(float)).all(axis=None)
    assert table[["gfp_nuclear_ratio", "blank_nuclear_ratio"]].to_numpy().tolist() == [[1, 1], [1, 1]]


def test_ring_gives_the_nuclear_ratio_without_cells():
    nuclei = draw_disks([(50, 50)], 8)
    assert measure_compartments(nuclei, None, {"dna": nuclei, "gfp": 10 + 30 * nuclei}, None)["gfp_nuclear_ratio"] == 4


def test_unmatched_cells_raise():
    nuclei = draw_disks([(50, 50)], 8)
    with pytest.raises(MedmlError, match="match_cells"):
        measure_cells(nuclei, 2 * nuclei, {"dna": nuclei})
