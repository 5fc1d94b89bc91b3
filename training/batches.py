"""Batches from a replay buffer, as an example takes about as long to make as to learn."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np
import torch

from training.datasets import load_sets
from training.examples import LAYER_COUNT, SIDE, make_example
from training.network import UNet
from training.sprites import make_sprite_banks
from training.symmetries import SYMMETRY_COUNT, apply_symmetry, predict_mean_maps

BATCH_SIZE = 16
CHUNK_SIZE = 64  # new examples
STEPS_PER_CHUNK = 24
BUFFER_SIZE = 128 * CHUNK_SIZE
TEACHER_WEIGHT = 0.5  # of the teacher's probabilities in the targets


def generate_batches(
    archive_path: Path, sprite_count: int, seed: int, teacher: UNet | None = None
) -> Iterator[torch.Tensor]:
    """Yield batches without end. Each example depends on `seed` and its index alone.

    A `teacher` softens the targets of real fields, whose outlines are noisy. Simulated targets are exact.
    """
    sets = load_sets(archive_path)
    banks = make_sprite_banks(sets, sprite_count, np.random.default_rng(seed))
    buffer = torch.empty((BUFFER_SIZE, LAYER_COUNT, SIDE, SIDE), dtype=torch.float16)
    for start in count(0, CHUNK_SIZE):
        for index in range(start, start + CHUNK_SIZE):
            array, is_real = make_example(sets, banks, np.random.default_rng([seed, index]))
            example = torch.from_numpy(array).float()
            if teacher is not None and is_real:
                example[1:5].lerp_(predict_mean_maps(teacher, example[:1]), TEACHER_WEIGHT)
            buffer[index % BUFFER_SIZE] = example
        for step in range(STEPS_PER_CHUNK):
            batch = buffer[torch.randint(min(start + CHUNK_SIZE, BUFFER_SIZE), (BATCH_SIZE,))]
            yield apply_symmetry(batch, step % SYMMETRY_COUNT).float()
