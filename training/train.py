"""Train a teacher and distill it, on the CPU: `python -m training.train ARCHIVE WEIGHTS`."""

import argparse
from collections.abc import Iterator
from copy import deepcopy
from itertools import islice
from pathlib import Path

import cv2
import torch
from torch.nn import functional

from training.batches import generate_batches
from training.muon import Muon
from training.network import UNet, export_onnx, predict_logits

CHECKPOINT_INTERVAL = 1000  # steps
WARMUP_STEP_COUNT = 300
DECAY_FRACTION = 0.6  # of the steps
TEACHER_LEARNING_RATE, STUDENT_LEARNING_RATE = 4e-3, 2e-3
WEIGHT_DECAY = 0.02
MAP_WEIGHTS = torch.tensor([1.0, 2.0, 3.0, 0.3])


def compute_losses(network: UNet, batch: torch.Tensor) -> torch.Tensor:
    """Return the weighted cross-entropy of each map."""
    logits = predict_logits(network, batch[:, :1])
    losses = functional.binary_cross_entropy_with_logits(logits, batch[:, 1:5], reduction="none")
    return torch.cat([(losses[:, :3] * batch[:, 5:6]).mean((0, 2, 3)), (losses[:, 3:] * batch[:, 6:]).mean((0, 2, 3))])


def train_network(
    network: UNet, batches: Iterator[torch.Tensor], step_count: int, peak_learning_rate: float, weights_path: Path
) -> None:
    """Minimize the loss, with a linear warm-up and a linear decay to zero. Write the weights at intervals."""
    # Muon suits the dense kernels of hidden layers: not the head, nor depthwise kernels, biases and gains.
    kernels = [p for p in network.parameters() if p.ndim == 4 and p.shape[1] > 1 and p is not network.head.weight]
    others = [p for p in network.parameters() if not any(p is kernel for kernel in kernels)]
    muon = Muon(kernels, WEIGHT_DECAY)
    adam = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.005, fused=True)
    mean_losses = torch.zeros_like(MAP_WEIGHTS)
    for step, batch in enumerate(islice(batches, step_count), 1):
        network.zero_grad()
        losses = compute_losses(network, batch)
        (losses @ MAP_WEIGHTS).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        learning_rate = peak_learning_rate * min(step / WARMUP_STEP_COUNT, 1, (1 - step / step_count) / DECAY_FRACTION)
        adam.param_groups[0]["lr"] = learning_rate
        muon.step(learning_rate)
        adam.step()
        mean_losses.lerp_(losses.detach(), 0.002)
        if step % CHECKPOINT_INTERVAL == 0 or step == step_count:
            print(f"step {step}: losses {mean_losses.numpy().round(4)}", flush=True)
            export_onnx(network, weights_path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path, help="written by training.datasets")
    parser.add_argument("weights", type=Path, help="the ONNX file to write")
    parser.add_argument("--teacher-steps", type=int, default=36_000)
    parser.add_argument("--student-steps", type=int, default=18_000)
    parser.add_argument("--sprites", type=int, default=4000, help="the number of simulated nuclei")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    cv2.setNumThreads(0)
    torch.set_flush_denormal(True)
    torch.manual_seed(arguments.seed)
    batches = generate_batches(arguments.archive, arguments.sprites, arguments.seed)
    teacher = UNet().to(memory_format=torch.channels_last)
    train_network(teacher, batches, arguments.teacher_steps, TEACHER_LEARNING_RATE, arguments.weights)
    student = deepcopy(teacher)
    batches = generate_batches(arguments.archive, arguments.sprites, arguments.seed + 1, teacher.eval())
    train_network(student, batches, arguments.student_steps, STUDENT_LEARNING_RATE, arguments.weights)


if __name__ == "__main__":
    main()
