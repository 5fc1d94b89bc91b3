"""Temperature scaling of out-of-fold scores to class probabilities."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from medml.learn.dataset import compute_prior_weights
from medml.learn.solvers.log_loss import compute_log_loss
from medml.learn.thresholds import Threshold


@dataclass(frozen=True)
class Calibration:
    """Probabilities are softmax(slope · scores + offsets). A class that scores -inf was absent from training."""

    slope: float
    offsets: np.ndarray
    threshold: Threshold | None = None

    def compute_probabilities(self, scores: np.ndarray) -> np.ndarray:
        return softmax(self.slope * scores + self.offsets, axis=1)

    def classify_samples(self, scores: np.ndarray) -> np.ndarray:
        """Return the index of the class with the highest score, unless there is a threshold."""
        if self.threshold:
            return self.threshold.classify_samples(self.compute_probabilities(scores))
        return scores.argmax(axis=1)

    def get_threshold(self, positive_index: int) -> float:
        """Return the probability from which the positive one of two classes is predicted."""
        return self.threshold.probability if self.threshold else float(softmax(self.offsets)[positive_index])


def fit_calibration(scores: np.ndarray, labels: np.ndarray, priors: np.ndarray) -> tuple[Calibration, float]:
    """Return the calibration and its log loss.

    It has only two parameters, so that few samples suffice: the slope, and a multiplier of log(priors) for the offsets.
    """
    weights, is_scored = compute_prior_weights(labels, priors), np.isfinite(scores[np.arange(len(labels)), labels])
    scores, labels, weights = np.ascontiguousarray(scores[is_scored].T), labels[is_scored], weights[is_scored]
    count, is_finite, log_priors = len(labels), np.isfinite(scores), np.log(priors / priors.max())
    margins = np.where(is_finite, scores - scores.max(axis=0), 0)
    scale = np.sqrt((margins**2).sum() / max(margins.size, 1))
    if not scale:
        return Calibration(1e-6, log_priors), np.inf
    terms = np.array([margins / scale, np.broadcast_to(log_priors[:, None], margins.shape)])
    smoothing = 1 / (count + 2)  # Label smoothing (Platt 1999) bounds the slope when classes are separable.
    indicators = labels == np.arange(len(priors))[:, None]
    targets = (1 - smoothing) * indicators + smoothing * is_finite / is_finite.sum(axis=0)
    x, loss = _minimize_log_loss(terms, is_finite, targets, weights / weights.sum(), np.array([1e-3, 1]) / count)
    return Calibration(x[0] / scale, x[1] * log_priors), float(loss)


def _minimize_log_loss(
    terms: np.ndarray, is_finite: np.ndarray, targets: np.ndarray, weights: np.ndarray, penalty: np.ndarray
) -> tuple[np.ndarray, float]:
    """Minimize the cross-entropy of softmax(x · terms) subject to x[0] > 0, by Newton's method."""
    # scipy.optimize.minimize stops at other iterates, which changes the probabilities and the tie-breaking by log loss.
    design, weighted_targets, class_mask = terms.reshape(2, -1), targets * weights, np.where(is_finite, 0, -1e9)

    def evaluate_loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        loss, p = compute_log_loss((x @ design).reshape(targets.shape) + class_mask, weighted_targets, weights)
        return loss + penalty @ x**2 / 2, p

    x = np.array([1.0, 0.0])
    loss, p = evaluate_loss(x)
    for _ in range(50):
        gradient = design @ (p * weights - weighted_targets).ravel() + penalty * x
        deviations = (terms - (terms * p).sum(axis=1, keepdims=True)).reshape(2, -1)
        hessian = (deviations * (p * weights).ravel()) @ deviations.T + np.diag(penalty)
        step = np.linalg.solve(hessian, gradient)
        if step[0] > 0.9 * x[0]:  # Uninformative scores: the slope may approach 0, but must stay positive.
            step = np.array([0.9 * x[0], (gradient[1] - hessian[0, 1] * 0.9 * x[0]) / hessian[1, 1]])
        if abs(gradient @ step) < 1e-7:
            break
        while (trial := evaluate_loss(x - step))[0] > loss:
            step /= 2
        x, (loss, p) = x - step, trial
    return x, loss
