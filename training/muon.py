"""Muon (Jordan et al. 2024) for convolution kernels, as torch.optim.Muon accepts only matrices."""

import torch

MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


class Muon:
    """Steps along the orthogonalized momentum, scaled to the RMS of an AdamW update to share its learning rate."""

    def __init__(self, kernels: list[torch.Tensor], weight_decay: float) -> None:
        self.kernels, self.weight_decay = kernels, weight_decay
        self.momenta = [torch.zeros_like(kernel) for kernel in kernels]

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        for kernel, momentum in zip(self.kernels, self.momenta, strict=True):
            momentum.lerp_(kernel.grad, 1 - MOMENTUM)
            update = orthogonalize_matrix(kernel.grad.lerp(momentum, MOMENTUM).flatten(1))
            update = 0.2 * max(update.shape) ** 0.5 * update.reshape(kernel.shape)
            kernel.sub_(learning_rate * update.add_(kernel, alpha=self.weight_decay))


def orthogonalize_matrix(matrix: torch.Tensor) -> torch.Tensor:
    """Return `matrix` with its singular values set to about 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize_matrix(matrix.T).T
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
