"""The positive class of a two-class problem, and the probability from which it is predicted."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from medml.design.names import match_ignoring_case, strip_punctuation
from medml.errors import MedmlError, suggest_closest_name

_NEGATIVE_NAMES = ("control", "ctrl", "healthy", "normal", "benign", "negative", "neg", "wt", "alive", "no", "false")

# A probability, or a rate to attain.
type ThresholdTarget = float | Mapping[Literal["sensitivity", "specificity"], float]


@dataclass(frozen=True)
class Threshold:
    """The class `positive_index` is predicted if its probability is at least `probability`."""

    positive_index: int
    probability: float

    def classify_samples(self, probabilities: np.ndarray) -> np.ndarray:
        is_positive = probabilities[:, self.positive_index].round(9) >= self.probability
        return np.where(is_positive, self.positive_index, 1 - self.positive_index)


def select_threshold(target: ThresholdTarget, positive_index: int, y: np.ndarray, scores: np.ndarray) -> Threshold:
    """Return the threshold whose expected sensitivity or specificity on new samples attains `target`.

    `scores` are out-of-fold probabilities of the positive class. A new sample is below the k-th smallest of n others
    with probability k / (n + 1), as in conformal prediction.
    """
    if not isinstance(target, Mapping):
        return Threshold(positive_index, target)
    ((metric, rate),) = target.items()
    is_sensitivity = metric == "sensitivity"
    ordered = np.sort(scores[(y == positive_index) == is_sensitivity]).round(9)
    if not len(ordered):
        raise MedmlError(f"train.threshold: a fold has no sample on which to measure the {metric}. Label more.")
    rank = int(np.clip((1 - rate) * (len(ordered) + 1) + 1e-9, 1, len(ordered)))
    return Threshold(positive_index, float(ordered[rank - 1] if is_sensitivity else round(ordered[-rank] + 1e-9, 9)))


def find_positive_class(classes: Sequence[str], name: str | None) -> int | None:
    """Return the index of the class `name`; by default the second, unless that is evidently the negative class.

    Returns None unless there are two classes.
    """
    if name is None:
        if len(classes) != 2:
            return None
        first, second = classes
        return int(_is_negative_class(first, second) or not _is_negative_class(second, first))
    if len(classes) != 2:
        raise MedmlError(f"train.positive_class requires two classes, got {len(classes)}. See train.exclude.")
    if not (matches := match_ignoring_case(name, classes)):
        raise MedmlError(f"train.positive_class: there is no class '{name}'. {suggest_closest_name(name, classes)}")
    return classes.index(matches[0])


def _is_negative_class(name: str, other_name: str) -> bool:
    """Return whether `name` starts with a word such as 'healthy', or negates `other_name` as 'untreated' does."""
    is_negation = re.fullmatch(f"(non|un){re.escape(strip_punctuation(other_name))}", strip_punctuation(name))
    return bool(is_negation) or re.split(r"[\W_]", name.lower())[0] in (*_NEGATIVE_NAMES, "non", "not")
