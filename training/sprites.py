"""Single nuclei to paste into scenes: simulated ones of the shapes that the public sets lack, and real ones."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from scipy import ndimage

from training.datasets import Field
from training.package import demo_simulator

SIDE = 112
DIAMETER = 32.0  # of a typical simulated interphase nucleus
Y, X = np.mgrid[:SIDE, :SIDE].astype(np.float32) - SIDE // 2


class Sprite(NamedTuple):
    image: np.ndarray  # float32, about 1 in an interphase nucleus
    mask: np.ndarray  # float32, 0 or 1
    diameter: float  # of a typical nucleus at the sprite's magnification


def sample_log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def blur_image(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def make_texture(rng: Generator, scale: float, side: int = SIDE) -> np.ndarray:
    """Return smooth noise of about unit variance, with grains `scale` pixels wide."""
    noise = rng.standard_normal((int(side / scale) + 2,) * 2, dtype=np.float32)
    return cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC)


def compute_radius(length: float, width: float, x: float = 0, y: float = 0, angle: float = 0) -> np.ndarray:
    """Return a map that is 0 at the center of an ellipse and 1 on its boundary."""
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return np.hypot(((X - x) * cos + (Y - y) * sin) / length, ((Y - y) * cos - (X - x) * sin) / width)


def close_mask(mask: np.ndarray, radius: int) -> np.ndarray:
    """Return the largest component of the closing of `mask`, without holes."""
    footprint = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    closed = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_CLOSE, footprint)
    contours = sorted(cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea)
    return cv2.drawContours(np.zeros_like(closed), contours[-1:], -1, 1, cv2.FILLED) > 0


def render_chromatin(rng: Generator, radius: np.ndarray) -> np.ndarray:
    """Return interphase chromatin where `radius` is below 1, with nucleoli, chromocenters or a bright rim."""
    inside = np.minimum(radius, 1)
    image = (1 - rng.uniform(0, 0.55) * inside ** rng.uniform(2, 5)) * np.exp(
        sample_log_uniform(rng, 0.02, 0.35) * make_texture(rng, rng.uniform(1.5, 5))
        + rng.uniform(0, 0.15) * make_texture(rng, 14)
    )
    if rng.random() < 0.6:
        image *= 1 - rng.uniform(0.1, 0.8) * np.clip(2 * make_texture(rng, 7) - 1.6, 0, 1) * (inside < 0.8)
    if rng.random() < 0.2:
        image *= 1 + rng.uniform(0.3, 2) * np.clip(3 * make_texture(rng, 3.5) - 4, 0, 1)
    if rng.random() < 0.12:
        image *= 1.2 - rng.uniform(0.3, 1.05) * np.clip((rng.uniform(0.5, 0.9) - inside) * 5, 0, 1)
    return image * (radius < 1)


def render_interphase(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Round, elongated, bent or indented."""
    elongation = float(np.exp(abs(rng.normal(0, 0.17))) if rng.random() < 0.88 else rng.uniform(1.3, 2.1))
    bend = rng.normal(0, 0.008) * X**2
    radius = np.hypot(X / elongation, (Y + bend) * elongation) / 16 + rng.uniform(0, 0.09) * make_texture(rng, 12)
    if rng.random() < 0.12:
        radius += np.maximum(1 - compute_radius(rng.uniform(3, 8), rng.uniform(8, 16), 0, 16 / elongation), 0)
    radius = np.abs(radius)
    return render_chromatin(rng, radius), close_mask(radius < 1, 0)


def render_constricted(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """A peanut or a nucleus with a bud. Its chromatin is continuous across the waist, unlike that of two nuclei."""
    length, waist_position, side = rng.uniform(18, 29), abs(rng.normal(0, 6)), rng.uniform(0.3, 1)
    width = rng.uniform(10, 15) * (1 - rng.uniform(0, 0.2) * np.tanh((X - waist_position) / 6))
    notch = np.exp(-(np.abs((X - waist_position) / rng.uniform(2, 7)) ** 1.5)) * np.where(Y > 0, 1, side)
    y = (Y + rng.normal(0, 0.005) * X**2) / (width * (1 - rng.uniform(0.15, 0.7) * notch))
    radius = np.abs(np.hypot(np.abs(X / length) ** 1.6, y) + rng.uniform(0, 0.07) * make_texture(rng, 12))
    return render_chromatin(rng, radius), close_mask(radius < 1, 0)


def render_flat(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Saturated or schematic."""
    elongation = float(np.exp(rng.choice([0, 0.2]) * rng.normal()))
    mask = compute_radius(16 * elongation, 16 / elongation) < 1
    return mask.astype(np.float32), mask


def render_defocused(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    image = blur_image(render_interphase(rng)[0].astype(np.float32), rng.uniform(3, 10))
    return image, image > 0.45 * image.max()


def sample_lobes(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the complex centers and the radii of three or more unequal lobes, in a chain or a cluster."""
    typical_radius, radius_sd = rng.uniform(5.5, 13), rng.uniform(0.1, 0.6)
    area, angle_sd = np.pi * rng.uniform(300, 1100), sample_log_uniform(rng, 0.5, 6)
    centers, radii = np.array([rng.uniform(-20, 0) + 0j]), np.array([typical_radius])
    for _ in range(200):
        parent = rng.integers(max(len(radii) - 4, 0), len(radii))
        radius = np.clip(typical_radius * rng.lognormal(0, radius_sd), 3.5, 15)
        distance = (radius + radii[parent]) * rng.uniform(0.55, 0.88)
        center = centers[parent] + distance * np.exp(1j * rng.normal(0, angle_sd))
        if abs(center) + 1.4 * radius < SIDE / 2 and (abs(centers - center) > (radii + radius) / 2).all():
            centers, radii = np.append(centers, center), np.append(radii, radius)
        if len(radii) > 2 and np.pi * radii @ radii > area:
            break
    return centers, radii


def render_lobed(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Lobes that are each smaller than a nucleus. Together they may be polyploid."""
    radii = []
    for center, lobe_radius in zip(*sample_lobes(rng), strict=True):
        length, width = (lobe_radius * rng.uniform([0.9, 0.75], [1.35, 1.1])).tolist()
        radii.append(compute_radius(length, width, float(center.real), float(center.imag), rng.uniform(0, np.pi)))
    radius = np.abs(np.min(radii, axis=0) + rng.uniform(0, 0.13) * make_texture(rng, 7))
    # A fold is a dark line that, unlike the seam between two nuclei, fades within the object.
    folds = np.exp(-((make_texture(rng, 16) / 0.2) ** 2)) * np.clip(make_texture(rng, 12), 0, 1)
    densities = np.tensordot(rng.lognormal(0, rng.uniform(0, 0.5), len(radii)), np.array(radii) < 1, 1)
    overlap = np.where(densities > 0, densities, 1) ** rng.uniform(0, 0.6)
    mask = close_mask(radius < 1, 1)
    return render_chromatin(rng, radius) * overlap * (1 - rng.uniform(0, 0.6) * folds) * mask, mask


def render_prophase(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Coarse, granular chromatin in an intact nucleus."""
    image, mask = render_interphase(rng)
    image = image * np.exp(rng.uniform(0.3, 0.65) * make_texture(rng, rng.uniform(2, 5.5)))
    return image * rng.uniform(0.8, 1.4) / image[mask].mean(), mask


def render_decondensing(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Clumps of chromatin in a ragged mass, as after a mitotic arrest."""
    radius = compute_radius(rng.uniform(13, 22), rng.uniform(10, 17)) + rng.uniform(0.1, 0.25) * make_texture(rng, 8)
    mask = close_mask(radius < 1, 2)
    image = (radius < 1) * np.exp(rng.uniform(0.2, 0.6) * make_texture(rng, rng.uniform(4, 9)))
    return image * rng.uniform(1, 2) / image[mask].mean() * mask, mask


def sample_chromosome_centers(rng: Generator, count: int) -> np.ndarray:
    """Return complex positions in a cloud, a horseshoe, a metaphase plate or an anaphase mass."""
    disk = np.sqrt(rng.random(count)) * np.exp(2j * np.pi * rng.random(count))
    match rng.choice(["cloud", "horseshoe", "plate", "anaphase"], p=[0.27, 0.23, 0.38, 0.12]):
        case "cloud":
            return rng.uniform(8, 22) * disk.real + 1j * rng.uniform(8, 18) * disk.imag
        case "horseshoe":
            arc = np.exp(1j * np.linspace(0, rng.uniform(0.9, 2) * np.pi, count))
            return rng.uniform(7, 16) * arc + rng.uniform(2, 5) * disk
        case "plate":
            x = np.linspace(-1, 1, count) * rng.uniform(10, 20)
            plate = x + 1j * rng.normal(0, 0.015) * x**2 + rng.uniform(1, 5.5) * disk
            pole_angles = rng.uniform(0, np.pi, rng.choice([1, 2, 3], p=[0.85, 0.08, 0.07]))
            return plate * np.exp(1j * rng.choice(pole_angles, count))
    return rng.uniform(7, 12) * disk.real + 2j * disk.imag


def render_mitotic(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Condensed chromosomes, of uneven density."""
    image, max_arm_length = np.zeros((SIDE, SIDE), np.float32), rng.uniform(1.5, 5)
    for center in sample_chromosome_centers(rng, int(rng.integers(25, 70))):
        arm = rng.uniform(0.5, max_arm_length) * np.exp(2j * np.pi * rng.random())
        start, end = (
            (round(tip.real) + SIDE // 2, round(tip.imag) + SIDE // 2) for tip in (center - arm, center + arm)
        )
        image += cv2.line(np.zeros_like(image), start, end, rng.uniform(0.6, 1.2), 2)
    mask = close_mask(image > 0, 4)
    image = image ** rng.uniform(0.2, 0.9) + rng.uniform(0, 0.5) * mask.astype(np.float32)
    image = blur_image(image * np.exp(rng.uniform(0, 0.25) * make_texture(rng, 8)), rng.uniform(0.5, 1.3))
    return image * rng.uniform(1, 3) / image[mask].mean(), mask


def render_apoptotic(rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """One pyknotic body, or a cluster of fragments."""
    count, max_offset = int(rng.integers(1, 12)), rng.uniform(6, 16)
    image = np.zeros((SIDE, SIDE), np.float32)
    for x, y in rng.uniform(-max_offset, max_offset, (count, 2)).tolist():
        size = max(1.6, rng.uniform(5, 11) / count**0.45)
        image = np.maximum(image, rng.uniform(0.8, 3) * (compute_radius(size, size * rng.uniform(0.7, 1), x, y) < 1))
    mask = close_mask(image > 0, 9)
    return np.maximum(image, rng.uniform(0, 0.5)) * mask, mask


RENDERER_PROBABILITIES = {
    render_interphase: 0.37,
    render_constricted: 0.08,
    render_defocused: 0.04,
    render_lobed: 0.14,
    render_prophase: 0.06,
    render_decondensing: 0.05,
    render_mitotic: 0.19,
    render_apoptotic: 0.07,
}


def make_sprite(image: np.ndarray, mask: np.ndarray, diameter: float) -> Sprite:
    """Crop `image` and `mask` to where either is significant."""
    x, y, width, height = cv2.boundingRect((mask | (image > 0.01)).astype(np.uint8))
    box = np.s_[y : y + height, x : x + width]
    return Sprite(np.pad(image[box].astype(np.float32), 1), np.pad(mask[box].astype(np.float32), 1), diameter)


def cut_real_sprites(field: Field) -> Iterator[Sprite]:
    """Yield the nuclei of `field` that touch neither another nucleus nor the border."""
    for label, box in enumerate(ndimage.find_objects(field.labels), 1):
        if box is None or any(
            s.start < 3 or s.stop > side - 3 for s, side in zip(box, field.labels.shape, strict=True)
        ):
            continue
        box = tuple(slice(s.start - 3, s.stop + 3) for s in box)
        labels, image = field.labels[box], field.image[box]
        mask = labels == label
        support = ndimage.binary_dilation(mask, iterations=2)
        if mask.sum() > 0.25 * field.diameter**2 and not labels[support & ~mask].any():
            signal = np.maximum(image - np.quantile(image[~mask], 0.2), 0) * blur_image(support.astype(np.float32), 0.7)
            yield make_sprite(signal / max(signal[mask].mean(), 0.05), mask, field.diameter)


def make_sprite_banks(sets: list[list[Field]], count: int, rng: Generator) -> dict[str, list[Sprite]]:
    """Return sprites by origin. `count` is the number of simulated ones."""
    renderers = list(RENDERER_PROBABILITIES)
    indices = rng.choice(len(renderers), count, p=list(RENDERER_PROBABILITIES.values()))
    classes = rng.choice(list(demo_simulator["CLASS_APPEARANCES"]), count // 8, p=[0.5, 0.125, 0.125, 0.125, 0.125])
    appearances = demo_simulator["sample_appearances"](classes.tolist(), rng)
    tiles = demo_simulator["NucleusRenderer"](rng).render_tiles(appearances, rng.uniform(0, np.pi, len(classes)), rng)
    return {
        "real": [sprite for fields in sets for field in fields for sprite in cut_real_sprites(field)],
        "simulated": [make_sprite(*renderers[index](rng), DIAMETER) for index in indices],
        "flat": [make_sprite(*render_flat(rng), DIAMETER) for _ in range(count // 32)],
        "demo": [make_sprite(tile, close_mask(tile > 0.35 * np.median(tile[tile > 0]), 1), 20) for tile in tiles],
    }
