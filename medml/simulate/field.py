"""Simulation of one field: cell positions, illumination, optics and camera noise."""

import cv2
import numpy as np

from medml.simulate.nuclei import TILE_SIZE, Appearance, NucleusRenderer, sample_appearances

PIXELS_PER_CELL = 1850
INTERPHASE_COUNTS = 620
BACKGROUND_COUNTS = 170
CAMERA_OFFSET = 100
CAMERA_MAXIMUM = 4095
ANAPHASE_OFFSET = 2.0  # from an anaphase cell's center to each chromosome set, in minor semi-axes


def make_illumination(size: int, rng: np.random.Generator) -> np.ndarray:
    """Return an illumination function: 1 at a point near the center, about 0.6 in the farthest corner."""
    axis = np.linspace(-1, 1, size, dtype=np.float32)
    x, y = rng.uniform(-0.25, 0.25, 2).tolist()
    return np.exp(-0.2 * ((axis - x) ** 2 + (axis[:, None] - y) ** 2))


def render_cells(
    classes: list[str], size: int, renderer: NucleusRenderer, rng: np.random.Generator
) -> tuple[np.ndarray, list[tuple[int, int, str]]]:
    """Return a noise-free image, and each nucleus's x, y and class. An anaphase cell has two nuclei."""
    appearances = sample_appearances(classes, rng)
    is_anaphase = np.array([name == "anaphase" for name in classes], dtype=bool)
    separations = np.where(is_anaphase, ANAPHASE_OFFSET * appearances.width, 0)
    centers = _sample_centers(np.sqrt(appearances.length * appearances.width) + 1.2 * separations, size, rng)
    angles = rng.uniform(0, np.pi, len(classes))
    offsets = separations[:, None] * np.column_stack([-np.sin(angles), np.cos(angles)])
    cells = np.concatenate([np.arange(len(classes)), np.flatnonzero(is_anaphase)])
    positions = np.rint(np.concatenate([centers + offsets, (centers - offsets)[is_anaphase]])).astype(int)
    is_inside = ((positions >= 0) & (positions < size)).all(axis=1)
    cells, positions = cells[is_inside], positions[is_inside]

    tiles = renderer.render_tiles(Appearance(*np.array(appearances)[:, cells]), angles[cells], rng)
    nuclei = [(x, y, classes[cell]) for (x, y), cell in zip(positions.tolist(), cells, strict=True)]
    return paste_tiles(tiles, positions, size), nuclei


def paste_tiles(tiles: np.ndarray, positions: np.ndarray, size: int) -> np.ndarray:
    """Return an image with each of `tiles` centered on its integer x and y."""
    image = np.zeros((size + TILE_SIZE, size + TILE_SIZE), np.float32)
    for tile, (x, y) in zip(tiles, positions, strict=True):
        # Adjacent nuclei deform and do not overlap, so their intensities do not add.
        patch = image[y : y + TILE_SIZE, x : x + TILE_SIZE]
        np.maximum(patch, tile, out=patch)
    return image[TILE_SIZE // 2 : -TILE_SIZE // 2, TILE_SIZE // 2 : -TILE_SIZE // 2]


def _sample_centers(radii: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return random centers of disks that may touch but not overlap, by rejection sampling."""
    centers = rng.uniform(0, size - 1, (len(radii), 2))
    pending = np.arange(len(radii))
    for _ in range(50):  # bounded, as a small field may have no solution
        if not len(pending):
            break
        distances = np.hypot(centers[pending, :1] - centers[:, 0], centers[pending, 1:] - centers[:, 1])
        overlaps = distances < radii[pending, None] + radii
        overlaps[:, pending] &= pending[:, None] > pending  # of two pending disks, accept the earlier
        pending = pending[overlaps.any(axis=1)]
        centers[pending] = rng.uniform(0, size - 1, (len(pending), 2))
    return centers


def simulate_camera(image: np.ndarray, illumination: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a 12-bit image with random defocus, scattered light, shot noise and read noise."""
    blurred = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.65, 0.9))
    scattered = 0.93 * blurred + 0.07 * cv2.blur(blurred, (11, 11))
    signal = illumination * (INTERPHASE_COUNTS * scattered + BACKGROUND_COUNTS)
    noise = np.sqrt(0.6 * signal + 25) * rng.standard_normal(image.shape, dtype=np.float32)
    return np.clip(np.rint(CAMERA_OFFSET + signal + noise), 0, CAMERA_MAXIMUM).astype(np.uint16)
