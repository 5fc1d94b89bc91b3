"""Metrics of out-of-fold predictions, with 95% confidence intervals from a cluster bootstrap."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit

from medml.numerics.counting import count_pairs

RESAMPLE_COUNT = 2000
_MAX_GROUPS = 1000  # More groups are pooled at random, which gives the same interval in less time.
_MAX_ROC_POINTS = 200
_Z = 1.959964

type Metrics = dict[str, np.ndarray]


class Bootstrap:
    """A fixed set of resamples of groups, so that all models are scored on the same ones."""

    def __init__(self, groups: np.ndarray, seed: int) -> None:
        rng, groups = np.random.default_rng(seed), np.unique(groups, return_inverse=True)[1]
        self.groups = rng.permutation(groups.max() + 1)[groups] % _MAX_GROUPS
        self.group_count = count = int(self.groups.max()) + 1
        self.draws = rng.multinomial(count, np.full(count, 1 / count), RESAMPLE_COUNT).astype(float)
        # The expanded percentile interval (Hesterberg 2015) corrects the undercoverage with few groups.
        self.tail = ndtr(np.sqrt(count / (count - 1)) * stdtrit(count - 1, 0.025)) if count > 1 else 0.0

    def compute_intervals(self, sums: np.ndarray, compute_metrics: Callable[[np.ndarray], Metrics]) -> Metrics:
        """Return (estimate, low, high) for each metric of the column totals of `sums`, which has a row per group."""
        with np.errstate(divide="ignore", invalid="ignore"):
            metrics = compute_metrics(np.vstack([sums.sum(axis=0), self.draws @ sums]))
        intervals = {}
        for name, values in metrics.items():
            values = np.where(np.isfinite(values), values, values[0])
            intervals[name] = np.array([values[0], *np.quantile(values, [self.tail, 1 - self.tail], axis=0)])
        return intervals


def score_classification(
    labels: np.ndarray, predicted: np.ndarray, classes: Sequence[str], bootstrap: Bootstrap
) -> tuple[dict[str, float], pd.DataFrame]:
    """Return the overall metrics and those per class. `predicted` has a row per repeat, and -1 for no prediction."""
    groups, shape = bootstrap.groups, (bootstrap.group_count, len(classes))
    correct_rows = np.nonzero(predicted == labels)[1]
    true_positives = count_pairs(groups[correct_rows], labels[correct_rows], shape) / len(predicted)
    support = count_pairs(groups, labels, shape)
    positives = count_pairs(groups, predicted + 1, (shape[0], shape[1] + 1))[:, 1:] / len(predicted)
    intervals = bootstrap.compute_intervals(np.hstack([true_positives, support, positives]), _compute_class_metrics)
    counts = support.sum(axis=0)
    macro_size = np.count_nonzero(counts) ** 2 / (1 / counts[counts > 0]).sum()  # effective sample size
    overall = _widen_intervals(intervals, accuracy=len(labels), balanced_accuracy=macro_size, macro_f1=macro_size)
    by_class = _widen_intervals(intervals, precision=positives.sum(axis=0), recall=counts, f1=counts)
    table = pd.DataFrame({"class": classes, "samples": counts.astype(int), **by_class})
    return {name: float(value) for name, value in overall.items()}, table


def _compute_class_metrics(sums: np.ndarray) -> Metrics:
    true_positives, support, positives = np.split(sums, 3, axis=1)
    recall, f1 = true_positives / support, np.where(support > 0, 2 * true_positives / (support + positives), np.nan)
    return {
        "accuracy": true_positives.sum(axis=1) / support.sum(axis=1),
        "balanced_accuracy": np.nanmean(recall, axis=1),
        "macro_f1": np.nanmean(f1, axis=1),
        "precision": true_positives / positives,
        "recall": recall,
        "f1": f1,
    }


def _widen_intervals(intervals: Metrics, **sample_sizes: float | np.ndarray) -> Metrics:
    """Widen intervals to contain Wilson's, because the bootstrap interval of a perfect score has zero width."""
    widened = {}
    for name, sample_size in sample_sizes.items():
        p, low, high = intervals[name]
        wilson_low, wilson_high = compute_wilson_interval(p, sample_size)
        low, high = np.minimum(low, wilson_low), np.maximum(high, wilson_high)
        widened[name] = np.array([p, np.minimum(low, p), np.maximum(high, p)]).clip(0, 1)
    return _flatten_intervals(widened)


def compute_wilson_interval(p: np.ndarray, sample_size: float | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    c = _Z**2 / np.maximum(sample_size, 1e-9)
    center, half_width = (p + c / 2) / (1 + c), np.sqrt(c * p * (1 - p) + c**2 / 4) / (1 + c)
    return (center - half_width).clip(0, 1), (center + half_width).clip(0, 1)


def score_regression(outcome: np.ndarray, predicted: np.ndarray, bootstrap: Bootstrap) -> dict[str, float]:
    def compute_metrics(sums: np.ndarray) -> Metrics:
        mse, mae, mean, mean_square = sums[:, 1:].T / sums[:, 0]
        return {"mse": mse, "rmse": np.sqrt(mse), "mae": mae, "r2": 1 - mse / (mean_square - mean**2)}

    errors, centered = predicted - outcome, outcome - outcome.mean()
    terms = [np.ones(len(outcome)), (errors**2).mean(axis=0), np.abs(errors).mean(axis=0), centered, centered**2]
    sums = np.column_stack([np.bincount(bootstrap.groups, term) for term in terms])
    metrics = _flatten_intervals(bootstrap.compute_intervals(sums, compute_metrics))
    return {name: float(value) for name, value in metrics.items()}


def _flatten_intervals(intervals: Metrics) -> Metrics:
    return {name + end: intervals[name][row] for name in intervals for row, end in enumerate(("", "_low", "_high"))}


def count_confusions(labels: np.ndarray, predicted: np.ndarray, classes: Sequence[str]) -> pd.DataFrame:
    """Return the confusion matrix in long form, summed over the repeats."""
    size = len(classes)
    counts = count_pairs(labels, predicted, (size, size)).ravel()
    return pd.DataFrame({"label": np.repeat(classes, size), "predicted": np.tile(classes, size), "count": counts})


def compute_roc_curve(is_positive: np.ndarray, probability: np.ndarray) -> pd.DataFrame:
    """Return evenly spaced points of the ROC curve with the area under the full curve, or no rows if undefined."""
    # sklearn.metrics.roc_curve takes longer to import than a study's curves take to compute.
    if is_positive.all() or not is_positive.any():
        return pd.DataFrame(columns=["false_positive_rate", "true_positive_rate", "auc"], dtype=float)
    order = np.argsort(-probability)
    ends = np.flatnonzero(np.diff(probability[order], append=-1))
    fpr, tpr = (np.append(0, np.cumsum(mask[order])[ends]) / mask.sum() for mask in (~is_positive, is_positive))
    points = np.unique(np.searchsorted(fpr + tpr, np.linspace(0, 2, _MAX_ROC_POINTS)))
    curve = pd.DataFrame({"false_positive_rate": fpr[points], "true_positive_rate": tpr[points]})
    return curve.round(5).assign(auc=np.trapezoid(tpr, fpr))
