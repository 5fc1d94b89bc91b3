"""Rendering of single nuclei. All classes share one parametric model, so that they overlap as real classes do."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

TILE_SIZE = 44  # pixels: the side of the square that contains one nucleus


class Appearance(NamedTuple):
    """The parameters of a nucleus. Each field is a number, or an array with a value per nucleus."""

    length: np.ndarray | float  # semi-axes, in pixels
    width: np.ndarray | float
    brightness: np.ndarray | float  # relative to interphase
    roughness: np.ndarray | float  # boundary displacement by chromosome arms
    speckle: np.ndarray | float
    condensation: np.ndarray | float  # condensed chromosomes
    fragmentation: np.ndarray | float  # fragments of collapsed chromatin
    nucleoli: np.ndarray | float


CLASS_APPEARANCES = {
    "interphase": Appearance(11.5, 8.8, 1.0, 0.01, 0.10, 0.03, 0.03, 0.5),
    "prophase": Appearance(10.3, 8.4, 1.5, 0.05, 0.10, 0.42, 0.04, 0.1),
    "metaphase": Appearance(13.0, 5.6, 1.85, 0.13, 0.06, 0.20, 0.03, 0.0),
    "anaphase": Appearance(8.6, 4.3, 1.8, 0.11, 0.06, 0.15, 0.03, 0.0),
    "apoptosis": Appearance(7.4, 6.5, 2.1, 0.06, 0.05, 0.08, 0.55, 0.0),
}
SIMILAR_CLASS = {
    "interphase": "prophase",
    "prophase": "interphase",
    "metaphase": "prophase",
    "anaphase": "metaphase",
    "apoptosis": "anaphase",
}


def sample_appearances(classes: list[str], rng: np.random.Generator) -> Appearance:
    """Sample each nucleus's parameters: its class mean, interpolated toward a similar class, with log-normal noise."""
    means = np.array([CLASS_APPEARANCES[name] for name in classes]).reshape(-1, len(Appearance._fields))
    similar_means = np.array([CLASS_APPEARANCES[SIMILAR_CLASS[name]] for name in classes]).reshape(means.shape)
    mixing = rng.beta(0.7, 2.8, (len(means), 1))
    mixing[[name == "interphase" for name in classes]] *= 0.4  # most of interphase is far from mitosis
    log_sd = Appearance(0.07, 0.07, 0.13, 0.2, 0.2, 0.2, 0.2, 0.2)
    values = (means + mixing * (similar_means - means)) * rng.lognormal(0, np.array(log_sd), means.shape)
    values[:, :2] *= rng.lognormal(0, 0.09, (len(means), 1))
    values[:, :2] = np.minimum(values[:, :2], 0.4 * TILE_SIZE)
    return Appearance(*values.T.astype(np.float32))


class NucleusRenderer:
    """Renders nuclei from random textures at three scales. Each nucleus uses a random window of each."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.fine, self.medium, self.coarse = (self._make_texture(scale, rng) for scale in (0.7, 1.2, 2.0))

    @staticmethod
    def _make_texture(scale: float, rng: np.random.Generator) -> np.ndarray:
        noise = rng.standard_normal((512, 512), dtype=np.float32)
        texture = cv2.GaussianBlur(noise, (0, 0), scale) - cv2.GaussianBlur(noise, (0, 0), 2.5 * scale)
        return sliding_window_view(texture / texture.std(), (TILE_SIZE, TILE_SIZE))

    def render_tiles(self, appearances: Appearance, angles: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return tiles of shape (nucleus_count, TILE_SIZE, TILE_SIZE). `angles` rotate the major axes, in radians."""

        def sample_tiles(tiles: np.ndarray) -> np.ndarray:
            rows, columns = rng.integers(len(tiles), size=(2, len(angles)))
            return tiles[rows, columns]

        params = Appearance(*(np.reshape(values, (-1, 1, 1)) for values in appearances))
        fine, medium, coarse, variation = map(sample_tiles, (self.fine, self.medium, self.coarse, self.coarse))
        x = np.arange(TILE_SIZE, dtype=np.float32) - TILE_SIZE // 2
        y = x[:, None]
        cos, sin = (function(angles).astype(np.float32)[:, None, None] for function in (np.cos, np.sin))
        radius = np.sqrt(((x * cos + y * sin) / params.length) ** 2 + ((y * cos - x * sin) / params.width) ** 2)
        edge = 1 + params.roughness * medium + 0.02 * variation + 0.2 * params.fragmentation * coarse
        mask = np.clip((edge - radius) * params.width + 0.5, 0, 1)
        thickness = 1.1 - 0.25 * np.minimum(radius, 1) ** 2
        log_texture = params.speckle * fine + params.condensation * np.tanh(medium)
        texture = np.exp(log_texture + params.fragmentation * np.tanh(1.5 * coarse))
        holes = np.clip(1.5 * (variation - 0.9), 0, 1) * np.clip(3 * (0.85 - radius), 0, 1)
        return params.brightness * mask * thickness * texture * (1 - np.minimum(params.nucleoli, 0.7) * holes)
