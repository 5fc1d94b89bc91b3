"""A model's result in words, from the facts.json of cv or validation. The terminal and the report share these."""

from collections.abc import Mapping, Sequence
from typing import Any

from medml.report.formatting import format_fixed, format_number, format_percent, join_names

METRIC_NAMES = {"balanced_accuracy": "balanced accuracy", "accuracy": "accuracy", "r2": "R²"}

type Summary = Mapping[str, Any]


def format_estimate(summary: Summary, column: str, interval_name: str = "") -> str:
    """Return a metric of the model `best` with its interval, as '91% (85% to 95%)'."""
    formatter = format_fixed if column in ("r2", "auc") else format_percent
    value, low, high = (formatter(summary["best"][column + suffix]) for suffix in ("", "_low", "_high"))
    return f"{value} ({interval_name}{low} to {high})"


def compute_chance(summary: Summary, class_sizes: Sequence[float]) -> float:
    """Return the headline metric of guessing, given the tested samples per class; 0 for a regression."""
    if not summary["classes"]:
        return 0.0
    if summary["metric"] == "accuracy":
        return max(class_sizes) / sum(class_sizes)
    return 1 / sum(size > 0 for size in class_sizes)


def is_above_chance(summary: Summary, chance: float) -> bool:
    """With fewer than 19 permutations p cannot reach 0.05, so the smallest attainable p counts as significant."""
    low, max_p = summary["best"][f"{summary['metric']}_low"], max(0.05, 1.5 / (summary.get("permutations", 0) + 1))
    return bool(low is not None and low > chance and summary["best"].get("p_permutation", 0) <= max_p)


def describe_threshold(summary: Summary) -> str:
    """Return a sentence on the threshold and its sensitivity and specificity, or "" unless there are two classes."""
    if summary["positive_class"] is None:
        return ""
    origin = ""
    if isinstance(summary["threshold"], dict):
        ((metric, rate),) = summary["threshold"].items()
        origin = f", chosen on training data for a {metric} of {format_percent(rate)}"
    return (
        f"At a threshold of {format_number(summary['best']['threshold'])} on the probability of "
        f"'{summary['positive_class']}'{origin}, sensitivity is {format_estimate(summary, 'sensitivity')} and "
        f"specificity {format_estimate(summary, 'specificity')}."
    )


def describe_lost_labels(summary: Summary) -> str:
    """Return a sentence on the labels that found no nucleus, or "" if there are none."""
    if not (lost := summary["lost_labels"]):
        return ""
    names = sorted(lost, key=lambda name: -lost[name][0] / lost[name][1])
    counts = join_names((f"{name} {lost[name][0]:,} of {lost[name][1]:,}" for name in names), 20)
    effect = "count as errors" if summary["lost_labels_are_errors"] else "are not scored"
    return f"Labels that found no nucleus {effect}: {counts if summary['classes'] else format(lost[names[0]][0], ',')}."


def describe_qualifiers(summary: Summary) -> list[str]:
    """Return the sentences that must accompany the headline metric."""
    return list(filter(None, [describe_lost_labels(summary), describe_threshold(summary)]))
