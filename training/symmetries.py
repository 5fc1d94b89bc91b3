"""The eight symmetries of a square, for augmentation and for the teacher's ensemble."""

import torch

from training.network import UNet, predict_logits

SYMMETRY_COUNT = 8


def apply_symmetry(images: torch.Tensor, index: int) -> torch.Tensor:
    return (images.mT if index % 2 else images).rot90(index // 2, (-2, -1)).contiguous()


@torch.no_grad()
def predict_mean_maps(network: UNet, image: torch.Tensor) -> torch.Tensor:
    """Return the mean of the probabilities that `network` predicts from each symmetry of `image`."""
    indices = range(SYMMETRY_COUNT)
    probabilities = predict_logits(network, torch.stack([apply_symmetry(image, index) for index in indices])).sigmoid()
    # An odd index is a reflection, which is its own inverse.
    return torch.stack([apply_symmetry(probabilities[i], i if i % 2 else -i) for i in indices]).mean(0)
