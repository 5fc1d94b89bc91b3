"""Scenes without noise: a warped real field or an empty one, with pasted nuclei, cytoplasm and debris."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from training.datasets import Field
from training.sprites import Sprite, blur_image, make_texture, sample_log_uniform

SIDE = 256  # scenes have twice the network's resolution
MAX_PASTE_COUNT = 130


class Scene(NamedTuple):
    image: np.ndarray  # float32
    labels: np.ndarray  # uint16
    is_annotated: np.ndarray  # uint8: 0 where the image is the reflection of a real field


def make_empty_scene() -> Scene:
    return Scene(np.zeros((SIDE, SIDE), np.float32), np.zeros((SIDE, SIDE), np.uint16), np.ones((SIDE, SIDE), np.uint8))


def sample_affine(rng: Generator, scale: float, source_center: np.ndarray, target_center: np.ndarray) -> np.ndarray:
    """Return a random rotation and stretch, times `scale`, that maps one center to the other."""
    angle, stretch = rng.uniform(0, 2 * np.pi), np.exp(rng.normal(0, 0.07))
    cos, sin = np.cos(angle), np.sin(angle)
    linear = scale * np.array([[cos * stretch, -sin * stretch], [sin / stretch, cos / stretch]])
    return np.column_stack([linear, target_center - linear @ source_center])


def warp_field(field: Field, diameter: float, rng: Generator) -> Scene:
    """Return a random part of `field`, scaled so that its nuclei are `diameter` pixels wide."""
    image, labels, scale = field.image, field.labels, diameter / field.diameter
    if scale < 0.6:  # avoids aliasing
        size = [max(2, round(scale * side)) for side in image.shape[::-1]]
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        labels, scale = cv2.resize(labels, size, interpolation=cv2.INTER_NEAREST_EXACT), 1
    sides = np.array(image.shape[::-1])
    margin = np.minimum(0.4 * SIDE / scale, sides / 2)
    matrix = sample_affine(rng, scale, rng.uniform(margin, sides - margin), np.full(2, SIDE / 2))
    return Scene(
        cv2.warpAffine(image, matrix, (SIDE, SIDE), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT),
        cv2.warpAffine(labels, matrix, (SIDE, SIDE), flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT),
        cv2.warpAffine(np.ones(image.shape, np.uint8), matrix, (SIDE, SIDE), flags=cv2.INTER_NEAREST),
    )


def paste_sprites(scene: Scene, sprites: list[Sprite], diameter: float, coverage: float, rng: Generator) -> None:
    """Paste up to `coverage` times as many nuclei as would tile `scene`, some of them touching."""
    count = min(int(rng.poisson(coverage * (SIDE / diameter + 1) ** 2)), MAX_PASTE_COUNT)
    size_sd, brightness_sd = rng.uniform(0.03, 0.25), sample_log_uniform(rng, 0.05, 0.9)
    clustering, max_overlap, additivity = rng.uniform(-0.3, 0.7), rng.uniform(0, 0.25), max(rng.uniform(-1, 1), 0)
    dim_fraction = 0.4 if rng.random() < 0.08 else 0.01
    seam_depth = max(rng.uniform(-0.5, 0.6), 0)
    label, centers = int(scene.labels.max()), []
    # Random positions leave gaps, so a confluent sheet is built on a lattice.
    positions = rng.uniform(-0.3 * diameter, SIDE + 0.3 * diameter, (count, 2))
    if coverage > 1:
        positions, clustering, max_overlap = sample_lattice(rng, diameter * rng.uniform(0.9, 1.3)), 0, 0.3
        size_sd /= 2
    for center in positions:
        sprite = sprites[rng.integers(len(sprites))]
        size = diameter * (sample_log_uniform(rng, 0.3, 3.2) if rng.random() < 0.04 else rng.lognormal(0, size_sd))
        if centers and rng.random() < clustering:
            angle, distance = rng.uniform(0, 2 * np.pi), rng.uniform(0.35, 0.58) * (size + diameter)
            center = centers[rng.integers(len(centers))] + distance * np.array([np.cos(angle), np.sin(angle)])
        scale, sides = size / sprite.diameter, np.array(sprite.image.shape[::-1])
        start, stop = (np.clip(center + sign * 0.62 * scale * sides.max(), 0, SIDE).astype(int) for sign in (-1, 1))
        if (stop <= start).any():
            continue
        matrix, box_size = sample_affine(rng, scale, (sides - 1) / 2, center - start), (stop - start).tolist()
        image, labels = (array[start[1] : stop[1], start[0] : stop[0]] for array in scene[:2])
        mask = cv2.warpAffine(sprite.mask, matrix, box_size) > 0.5
        if np.count_nonzero(labels[mask]) > max_overlap * np.count_nonzero(mask):
            continue
        brightness = (
            sample_log_uniform(rng, 0.04, 0.2) if rng.random() < dim_fraction else rng.lognormal(0, brightness_sd)
        )
        patch = brightness * cv2.warpAffine(sprite.image, matrix, box_size)
        label += 1
        if seam_depth and labels[mask].any():
            paste_adjacent_nucleus(image, labels, patch, mask, label, seam_depth)
        else:
            labels[mask & ((labels == 0) | (patch > image))] = label
            image[:] = np.maximum(image, patch) + additivity * np.minimum(image, patch)
        centers.append(center)


def paste_adjacent_nucleus(
    image: np.ndarray, labels: np.ndarray, patch: np.ndarray, mask: np.ndarray, label: int, seam_depth: float
) -> None:
    """Paste `patch` so that it meets its neighbors along a dark, flat seam, as in a binuclear cell."""
    old_depth, new_depth = (cv2.distanceTransform(m.view(np.uint8), cv2.DIST_L2, 3) for m in (labels > 0, mask))
    is_new, is_overlap = new_depth > old_depth, mask & (labels > 0)
    seam = is_overlap * np.maximum(1 - np.abs(new_depth - old_depth).clip(max=4) / 4, 0)
    image[:] = np.where(is_overlap, np.where(is_new, patch, image), np.maximum(image, patch)) * (1 - seam_depth * seam)
    labels[is_new] = label


def sample_lattice(rng: Generator, spacing: float) -> np.ndarray:
    """Return the points, in random order, of a jittered and sheared lattice that covers the scene."""
    radius = min(int(0.8 * SIDE / spacing) + 1, 9)
    points = np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1).T.astype(float)
    points[:, 0] += rng.uniform(0, 0.5) * points[:, 1]
    points += rng.normal(0, rng.uniform(0, 0.12), points.shape) + rng.random(2)
    matrix = sample_affine(rng, spacing, np.zeros(2), np.full(2, SIDE / 2))
    points = points @ matrix[:, :2].T + matrix[:, 2]
    return rng.permutation(points[(np.abs(points - SIDE / 2) < (SIDE + spacing) / 2).all(axis=1)])


def add_cytoplasm(scene: Scene, diameter: float, rng: Generator) -> None:
    """Add dim, textured stain around the nuclei."""
    distance = cv2.distanceTransform((scene.labels == 0).view(np.uint8), cv2.DIST_L2, 3) / diameter
    extent = rng.uniform(0.2, 0.9) * np.exp(0.5 * make_texture(rng, diameter, SIDE))
    stain = np.clip(rng.uniform(1, 5) * np.maximum(extent - distance, 0) / extent, 0, 1)
    stain *= np.exp(rng.uniform(0, 0.25) * make_texture(rng, max(2, diameter / 5), SIDE))
    nucleus_level = np.quantile(scene.image[scene.labels > 0], 0.25) if scene.labels.any() else 0
    scene.image[:] += rng.uniform(0.05, 0.6) * nucleus_level * stain


def add_debris(scene: Scene, diameter: float, rng: Generator) -> None:
    """Add specks under a fifth of `diameter` wide, and sometimes a fiber."""
    layer = np.zeros_like(scene.image)
    for center in rng.integers(SIDE, size=(int(sample_log_uniform(rng, 1, 40)), 2)).tolist():
        cv2.circle(layer, center, int(rng.uniform(0, 0.09) * diameter), sample_log_uniform(rng, 0.1, 2.5), cv2.FILLED)
    if rng.random() < 0.2:
        start, middle, end = rng.uniform(-SIDE / 2, 1.5 * SIDE, (3, 2))
        t = np.linspace(0, 1, 30)[:, None]
        points = ((1 - t) ** 2 * start + 2 * t * (1 - t) * middle + t**2 * end).astype(np.int32)
        cv2.polylines(layer, [points], False, sample_log_uniform(rng, 0.2, 3), int(rng.integers(1, 7)))
    scene.image[:] += blur_image(layer, rng.uniform(0.5, 1.5))


def compute_edge_distance(rng: Generator) -> np.ndarray:
    """Return each pixel's signed distance outside a large random circle that crosses the scene."""
    radius, angle = sample_log_uniform(rng, SIDE, 20 * SIDE), rng.uniform(0, 2 * np.pi)
    x, y = (rng.uniform(0, SIDE, 2) + radius * np.array([np.cos(angle), np.sin(angle)])).tolist()
    axis = np.arange(SIDE, dtype=np.float32)
    return np.hypot(axis - x, axis[:, None] - y) - radius


def add_wall(scene: Scene, rng: Generator) -> None:
    """Add the fluorescent wall of a well, with no nuclei on it or beyond it."""
    distance, width = compute_edge_distance(rng), sample_log_uniform(rng, 3, 40)
    inside = np.clip(-distance / 4 - 0.4 * width, 0, 1)
    scene.labels[inside < 0.5] = 0
    grain = np.exp(rng.uniform(0, 0.35) * make_texture(rng, sample_log_uniform(rng, 6, 60), SIDE))
    wall = sample_log_uniform(rng, 0.2, 5) * grain * np.exp(-0.5 * np.minimum((distance / width) ** 2, 50))
    medium = rng.uniform(-0.1, 0.4) * np.clip(0.5 - distance / (2 * width), 0, 1)
    scene.image[:] = scene.image * inside + wall + medium + 0.1
