"""The multinomial log loss."""

import numpy as np

_MIN_SCORE = -40  # avoids subnormal float32 values, which are slow


def compute_log_loss(scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the loss and the probabilities. Each column of `scores` is shifted in place.

    `scores` and `targets` are (classes, samples), and each column of `targets` sums to the sample's weight.
    """
    scores -= scores.max(axis=0)
    p = np.exp(np.maximum(scores, _MIN_SCORE))
    totals = p.sum(axis=0)
    p /= totals
    return weights @ np.log(totals) - np.vdot(targets, scores), p
