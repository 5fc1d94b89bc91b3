"""Inference with the segmentation network. training/README.md describes how it was trained."""

from functools import cache
from itertools import pairwise, product
from threading import Lock
from typing import NamedTuple

import cv2
import numpy as np
from numba import njit

from medml import get_bundle_directory

WEIGHTS_PATH = get_bundle_directory() / "resources/segmentation/nuclei.onnx"
LOGIT_SCALE = 512  # maps store logits times this, as int16, which halves the memory of a large field
MAP_COUNT = 4  # the fields of Maps, then the scale map
STRIDE = 16  # of the coarsest layer
BLOCK_SIDE = 4  # the network has an output channel per map and pixel of a block
MAX_TILE_SIDE = 1536
TILE_MARGIN = 144  # at least the radius of the receptive field, so that tiling does not change the result
_NETWORK_LOCK = Lock()  # a cv2.dnn.Net stores its input and activations, so threads must not share it at once


class Maps(NamedTuple):
    """Logits per pixel, times LOGIT_SCALE."""

    foreground: np.ndarray  # the pixel is in a nucleus
    distance: np.ndarray  # its distance to the boundary of its nucleus, over the maximum in that nucleus
    contact: np.ndarray  # it is next to two nuclei


def predict_maps(image: np.ndarray, max_tile_side: int = MAX_TILE_SIDE) -> Maps:
    """Run the network on `image`, a result of `normalize_contrast`."""
    return Maps(*_run_network(image, np.s_[:3], max_tile_side))


def predict_scale_map(image: np.ndarray) -> np.ndarray:
    """Return each pixel's probability that it is in a nucleus, and that typical nuclei are about 16 pixels wide."""
    return compute_probabilities(*_run_network(image, np.s_[3:], MAX_TILE_SIDE))


def _run_network(image: np.ndarray, map_indices: slice, max_tile_side: int) -> list[np.ndarray]:
    network = _load_network()
    maps = [np.empty(image.shape, np.int16) for _ in range(MAP_COUNT)[map_indices]]
    for (top, bottom), (left, right) in product(*(_split_axis(side, max_tile_side) for side in image.shape)):
        y, x = min(top, TILE_MARGIN), min(left, TILE_MARGIN)
        tile = image[top - y : bottom + TILE_MARGIN, left - x : right + TILE_MARGIN]
        tile = cv2.copyMakeBorder(tile, 0, -len(tile) % STRIDE, 0, -tile.shape[1] % STRIDE, cv2.BORDER_CONSTANT)
        with _NETWORK_LOCK:
            network.setInput(tile[None, None])
            for channels, output in zip(np.split(network.forward()[0], MAP_COUNT)[map_indices], maps, strict=True):
                _shuffle_pixels(channels, y // BLOCK_SIDE, x // BLOCK_SIDE, output, top, bottom, left, right)
    return maps


def compute_probabilities(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits * np.float32(0.5 / LOGIT_SCALE))


@cache
def _load_network() -> cv2.dnn.Net:
    return cv2.dnn.readNetFromONNX(np.fromfile(WEIGHTS_PATH, np.uint8))


def _split_axis(length: int, max_tile_side: int) -> list[tuple[int, int]]:
    """Return the start and stop of each tile. Starts are multiples of STRIDE."""
    tile_count = -(-length // max_tile_side)
    return list(pairwise([*range(0, length, -(-length // (tile_count * STRIDE)) * STRIDE), length]))


@njit(cache=True)
def _shuffle_pixels(
    channels: np.ndarray, row: int, column: int, out: np.ndarray, top: int, bottom: int, left: int, right: int
) -> None:
    """Fill `out[top:bottom, left:right]` from the blocks of `channels` that start at `row` and `column`."""
    for y in range(bottom - top):
        for offset in range(BLOCK_SIDE):
            source = channels[y % BLOCK_SIDE * BLOCK_SIDE + offset, row + y // BLOCK_SIDE, column:]
            target = out[top + y, left + offset : right : BLOCK_SIDE]
            for x in range(len(target)):
                target[x] = min(max(source[x] * np.float32(LOGIT_SCALE), np.float32(-32000)), np.float32(32000))
