"""Training examples: a random scene as a random microscope would image it, and the maps to predict."""

import cv2
import numpy as np
from numpy.random import Generator

from training import scenes
from training.datasets import Field
from training.package import clip_hot_pixels, normalize_contrast
from training.scenes import Scene
from training.sprites import Sprite, blur_image, make_texture, sample_log_uniform

SIDE = scenes.SIDE // 2
LAYER_COUNT = 7  # the input, four maps, and the loss weights of the first three maps and of the fourth
REFERENCE_DIAMETER = 16  # pixels: where the map `scale` peaks
SET_PROBABILITIES = (0.52, 0.24, 0.24)
BANK_PROBABILITIES = {"simulated": 0.56, "real": 0.28, "flat": 0.08, "demo": 0.08}
SEGMENTED_DIAMETERS = (4.5, 64)  # beyond these, only the map `scale` is trained


def halve_image(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image.astype(np.float32), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def sample_diameter(rng: Generator) -> float:
    """Return a typical nucleus diameter in the network's pixels: usually the working one."""
    low, high = ((10.5, 23), (4.5, 64), (2, 150))[rng.choice(3, p=[0.76, 0.16, 0.08])]
    return sample_log_uniform(rng, low, high)


def compose_scene(
    sets: list[list[Field]], banks: dict[str, list[Sprite]], diameter: float, rng: Generator
) -> tuple[Scene, bool]:
    """Return a scene with nuclei `diameter` pixels wide, and whether it is based on a real field."""
    if is_real := rng.random() < 0.62:
        fields = sets[rng.choice(len(sets), p=SET_PROBABILITIES)]
        # A field with more nuclei is drawn more often.
        weights = np.sqrt([field.labels.size / field.diameter**2 for field in fields])
        scene = scenes.warp_field(fields[rng.choice(len(fields), p=weights / weights.sum())], diameter, rng)
        scene.image[:] = np.sign(scene.image) * np.abs(scene.image) ** rng.lognormal(0, 0.15)
        if rng.random() < 0.3:
            scenes.paste_sprites(scene, banks["simulated"], diameter, 0.12, rng)
    else:
        scene = scenes.make_empty_scene()
        if rng.random() < 0.88:
            sprites = banks[rng.choice(list(BANK_PROBABILITIES), p=list(BANK_PROBABILITIES.values()))]
            scenes.paste_sprites(scene, sprites, diameter, sample_log_uniform(rng, 0.03, 1.6), rng)
        scene.image[:] = blur_image(scene.image, max(0.4, min(diameter, 60) * sample_log_uniform(rng, 0.01, 0.09)))
    if rng.random() < 0.1:  # chromatin texture
        grain_size = max(2, diameter * sample_log_uniform(rng, 0.06, 0.2))
        scene.image[:] *= np.exp(rng.uniform(0.1, 0.5) * make_texture(rng, grain_size, scenes.SIDE))
    if rng.random() < (0.08 if is_real else 0.25):
        scenes.add_cytoplasm(scene, diameter, rng)
    if rng.random() < (0.05 if is_real else 0.2):
        scenes.add_debris(scene, min(diameter, 32), rng)
    if rng.random() < 0.06:
        scenes.add_wall(scene, rng)
    return scene, is_real


def simulate_optics(image: np.ndarray, rng: Generator) -> np.ndarray:
    """Add defocus, scattered light, shading, background and saturation."""
    if rng.random() < 0.25:
        image = blur_image(image, sample_log_uniform(rng, 0.4, 1.8))
    if rng.random() < 0.3:
        image = image + rng.uniform(0, 0.5) * blur_image(image, rng.uniform(2, 6))
    if rng.random() < 0.4:
        image = image * np.exp(rng.uniform(0, 0.4) * make_texture(rng, 100, SIDE))
    if rng.random() < 0.1:
        image = np.minimum(image, rng.uniform(0.5, 1.5))
    if rng.random() < 0.4:
        image = image + sample_log_uniform(rng, 0.01, 0.4) * make_texture(rng, rng.uniform(70, 250), SIDE)
    return image


def make_vignette(rng: Generator, row_count: int, column_count: int) -> np.ndarray:
    """Return a peak of illumination that is as wide as the field, and may lie outside it."""
    y, x = (np.linspace(-1, 1, side) - rng.normal(0, 0.7) for side in (row_count, column_count))
    return np.exp(-sample_log_uniform(rng, 0.1, 0.7) * (y[:, None] ** 2 + x**2))


def simulate_camera(image: np.ndarray, rng: Generator) -> np.ndarray:
    """Add shot and read noise, stripes, hot pixels, quantization and JPEG compression."""
    sd = sample_log_uniform(rng, 0.004, 0.12) if rng.random() < 0.88 else rng.uniform(0.1, 0.4)
    noise = rng.standard_normal(image.shape, dtype=np.float32)
    if rng.random() < 0.3:
        noise = blur_image(noise, sample_log_uniform(rng, 0.4, 3))
        noise *= min(1, 0.06 / sd) / noise.std()
    if rng.random() < 0.05:
        noise += rng.uniform(0, 2) * min(1, 0.06 / sd) * rng.standard_normal((SIDE, 1), dtype=np.float32)
    image = image + sd * noise * np.sqrt(1 + rng.uniform(0, 2) * np.clip(image, 0, 3))
    if rng.random() < 0.05:
        image[tuple(rng.integers(SIDE, size=(2, rng.integers(1, 12))))] += sample_log_uniform(rng, 0.5, 30)
    if rng.random() < 0.15:
        step = min(sd * sample_log_uniform(rng, 0.3, 5), 0.1)
        levels = np.rint(image / step + rng.uniform(0, 8))
        if rng.random() < 0.5 and levels.max() < 256:
            options = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50 if step > 0.03 else 25, 95))]
            levels = cv2.imdecode(
                cv2.imencode(".jpg", levels.clip(0).astype(np.uint8), options)[1], cv2.IMREAD_GRAYSCALE
            )
        image = step * levels
    return image.astype(np.float32)


def compute_maps(labels: np.ndarray, diameter: float) -> list[np.ndarray]:
    """Return the four maps of medml.imaging.network as probabilities, at half the resolution of `labels`."""

    def find_other_labels(width: int) -> np.ndarray:
        footprint = np.ones((width, width), np.uint8)
        return cv2.dilate(labels, footprint) > cv2.erode(np.where(labels > 0, labels, np.uint16(65535)), footprint)

    distance = cv2.distanceTransform(((labels > 0) & ~find_other_labels(3)).view(np.uint8), cv2.DIST_L2, 5)
    np.minimum(distance, scenes.SIDE, out=distance)
    maxima = np.ones(int(labels.max()) + 1, np.float32)
    np.maximum.at(maxima, labels.ravel(), distance.ravel())
    foreground = halve_image(labels > 0)
    scale = float(np.exp(-0.5 * (np.log2(diameter / REFERENCE_DIAMETER) / 0.6) ** 2))
    return [foreground, halve_image(distance / maxima[labels]), halve_image(find_other_labels(7)), scale * foreground]


def compute_size_weights(labels: np.ndarray) -> np.ndarray:
    """Return a loss weight per pixel that is higher in and around small objects, which count as much as large ones."""
    areas = np.bincount(labels.ravel()) / 4
    weights = np.clip(10 / np.sqrt(areas + 1), 1, 3).astype(np.float32)
    weights[0] = 1
    return cv2.dilate(halve_image(weights[labels]), np.ones((3, 3), np.uint8))


def sample_crop(labels: np.ndarray, diameter: float, rng: Generator) -> tuple[int, ...]:
    """Return the top, left, height and width of a tight crop, usually around one nucleus of the full-size `labels`."""
    sides = np.clip(diameter * sample_log_uniform(rng, 1.05, 4) * rng.uniform(0.9, 1.1, 2), 10, SIDE).astype(int)
    center = rng.uniform(0, SIDE, 2)
    if labels.any() and rng.random() < 0.8:
        center = np.argwhere(labels == rng.choice(labels[labels > 0])).mean(axis=0) / 2
    return (*np.clip(center - sides / 2, 0, SIDE - sides).astype(int), *sides)


def make_example(sets: list[list[Field]], banks: dict[str, list[Sprite]], rng: Generator) -> tuple[np.ndarray, bool]:
    """Return an array of shape (LAYER_COUNT, SIDE, SIDE), and whether it is based on a real field."""
    diameter = sample_diameter(rng)
    scene, is_real = compose_scene(sets, banks, 2 * diameter, rng)
    image, labels = halve_image(scene.image), scene.labels
    is_blank = not labels.any()
    if not is_real or rng.random() < 0.5:
        image = simulate_optics(image, rng)
        if is_real or rng.random() < 0.93:
            image = simulate_camera(image, rng)
    if rng.random() < 0.3:  # as in a field that is not downsampled
        image = clip_hot_pixels(image)
    if rng.random() < 0.03:  # padding
        is_padding = scenes.compute_edge_distance(rng) > 0
        labels[is_padding] = 0
        image[is_padding[::2, ::2]] = np.median(image) - sample_log_uniform(rng, 0.02, 2)
    if rng.random() < 0.025 and (labels > 0).mean() < 0.45:  # dark on bright: the gaps are not nuclei
        image, labels = -image, np.zeros_like(labels)
    top, left, row_count, column_count = (
        sample_crop(labels, diameter, rng) if rng.random() < (0.3 if is_blank else 0.13) else (0, 0, SIDE, SIDE)
    )
    box = np.s_[top : top + row_count, left : left + column_count]
    if rng.random() < (0.3 if is_blank else 0.05):
        image[box] += sample_log_uniform(rng, 0.05, 10 if is_blank else 1) * make_vignette(rng, row_count, column_count)
    example = np.zeros((LAYER_COUNT, SIDE, SIDE), np.float16)  # a crop is padded with zeros, as in inference
    crop = example[:, :row_count, :column_count]
    # The field around a tile may have more or less contrast than the tile.
    floor_fraction = sample_log_uniform(rng, 0.12, 3 if is_blank and rng.random() < 0.5 else 0.35)
    crop[0] = normalize_contrast(image[box].copy(), floor_fraction)
    labels = labels[2 * top :, 2 * left :][: 2 * row_count, : 2 * column_count].copy()
    crop[1:5] = compute_maps(labels, diameter)
    crop[6] = scene.is_annotated[::2, ::2][box] * min(4, SIDE**2 / (row_count * column_count))
    if SEGMENTED_DIAMETERS[0] <= diameter <= SEGMENTED_DIAMETERS[1] or not labels.any():
        crop[5] = crop[6] * compute_size_weights(labels)
    return example, is_real
