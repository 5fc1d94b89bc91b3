"""Discrimination, calibration and clinical utility of predicted probabilities."""

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from medml.learn.metrics import compute_wilson_interval

_MAX_BIN_COUNT = 10
_MIN_BIN_SIZE = 10
_DECISION_THRESHOLDS = np.arange(1, 100) / 100


def estimate_auc(y: np.ndarray, probabilities: np.ndarray, groups: np.ndarray, is_grouped: bool) -> dict[str, float]:
    """Return the mean one-vs-rest AUC with its 95% interval.

    The variance is DeLong's (1988). Summing each sample's influence within `groups` extends it to clustered samples
    (Obuchowski 1997), for which `is_grouped` also replaces the normal quantile by Student's.
    """
    groups, areas, influences = np.unique_inverse(groups)[1], [], np.zeros(len(y))
    for label in np.unique(y) if np.ptp(y) else ():
        scores, is_positive = probabilities[:, label], y == label
        positive_placements = _compute_placements(scores[is_positive], scores[~is_positive])
        negative_placements = 1 - _compute_placements(scores[~is_positive], scores[is_positive])
        areas.append(area := positive_placements.mean())
        for mask, placements in ((is_positive, positive_placements), (~is_positive, negative_placements)):
            count = np.count_nonzero(np.bincount(groups[mask]))
            influences[mask] += (placements - area) / mask.sum() * np.sqrt(count / (count - 1) if count > 1 else np.nan)
    if not areas:
        return dict.fromkeys(["auc", "auc_low", "auc_high"], np.nan)
    quantile = stdtrit(groups.max(), 0.975) if is_grouped else ndtri(0.975)
    half_width = quantile * np.linalg.norm(np.bincount(groups, influences)) / len(areas)
    auc, low, high = (np.mean(areas) + np.array([0, -half_width, half_width])).clip(0, 1).tolist()
    return {"auc": auc, "auc_low": low, "auc_high": high}


def _compute_placements(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the fraction of `others` below each of `scores`. Ties count half."""
    others = np.sort(others)
    return (np.searchsorted(others, scores, "left") + np.searchsorted(others, scores, "right")) / (2 * len(others))


def compute_brier_score(y: np.ndarray, probabilities: np.ndarray, positive_index: int | None) -> float:
    """Return the mean squared error of the positive class's probability, or else its sum over all classes."""
    errors = ((probabilities - (y[:, None] == np.arange(probabilities.shape[1]))) ** 2).mean(axis=0)
    return float(errors.sum() if positive_index is None else errors[positive_index])


def compute_calibration_curve(is_positive: np.ndarray, probability: np.ndarray) -> pd.DataFrame:
    """Return the mean probability and the observed frequency, with Wilson's interval, in quantile bins."""
    bin_count = np.clip(len(probability) // _MIN_BIN_SIZE, 2, _MAX_BIN_COUNT)
    order = np.argsort(probability)
    is_positive, probability = is_positive[order], probability[order]
    quantiles = np.searchsorted(probability, probability) * bin_count // max(len(probability), 1)
    bins = np.cumsum(np.diff(quantiles, prepend=0) > 0)
    counts = np.bincount(bins)
    predicted, observed = np.bincount(bins, probability) / counts, np.bincount(bins, is_positive) / counts
    low, high = compute_wilson_interval(observed, counts)
    columns = {"predicted": predicted, "observed": observed, "observed_low": low, "observed_high": high}
    return pd.DataFrame({"samples": counts, **columns}).round(6)


def compute_decision_curve(is_positive: np.ndarray, probability: np.ndarray) -> pd.DataFrame:
    """Return the net benefit (Vickers and Elkin 2006) of treating from each probability, and of treating everyone."""
    thresholds, count = _DECISION_THRESHOLDS[: None if len(probability) else 0], max(len(probability), 1)
    true_positives, false_positives = (
        mask.sum() - np.searchsorted(np.sort(probability[mask]), thresholds) for mask in (is_positive, ~is_positive)
    )
    odds = thresholds / (1 - thresholds)
    net_benefit = (true_positives - false_positives * odds) / count
    treat_all = (is_positive.sum() - (~is_positive).sum() * odds) / count
    return pd.DataFrame({"threshold": thresholds, "net_benefit": net_benefit, "treat_all": treat_all}).round(6)
