"""Fold assignments: a fold index per sample, or -1 for a sample that is in no fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from medml.design.groups import Grouping
from medml.errors import MedmlError, format_truncated_list
from medml.learn.dataset import Dataset
from medml.numerics.counting import count_pairs

MAX_FOLDS = 1000
INNER_FOLD_COUNT = 5
_REUSABLE_FOLD_COUNTS = range(4, 11)


@dataclass(frozen=True)
class NestedSplits:
    """The outer folds, which all models share, and the inner folds of each."""

    outer: np.ndarray  # -1 marks a sample that is always in the training set
    names: list[str]
    strata: np.ndarray
    groups: np.ndarray
    seed: int
    warnings: list[str]

    def __post_init__(self) -> None:
        if (count := len(self.outer) - np.bincount(self.outer + 1)[1:].max()) < 2:
            raise MedmlError(f"A fold leaves {count} training sample; at least 2 are required. Label more samples.")

    @property
    def is_holdout(self) -> bool:
        """Whether there is a single test set, which is excluded from every fit."""
        return len(self.names) == 1

    @property
    def reuses_outer_folds(self) -> bool:
        """Whether the other outer folds are the inner folds, so that the fit without folds i and j serves both."""
        return len(self.names) in _REUSABLE_FOLD_COUNTS

    def get_inner_folds(self, fold: int) -> np.ndarray:
        if self.reuses_outer_folds:
            return np.where(self.outer == fold, -1, self.outer)
        rows, folds = np.flatnonzero(self.outer != fold), np.full(len(self.outer), -1)
        strata, groups = self.strata[rows], self.groups[rows]
        if (_count_distinct(groups, by=strata) > 1).sum() < min(2, strata.max() + 1):
            groups = np.arange(len(rows))  # Too few groups for grouped inner folds. Outer folds remain grouped.
        folds[rows] = _assign_folds(strata, groups, INNER_FOLD_COUNT, self.seed)
        return folds

    @property
    def has_ungrouped_inner_folds(self) -> bool:
        """Whether an outer fold leaves so few groups that one spans several inner folds."""
        inner = map(self.get_inner_folds, range(len(self.names) if len(self.names) < _REUSABLE_FOLD_COUNTS[0] else 0))
        return any(_count_distinct(folds[folds >= 0], by=self.groups[folds >= 0]).max() > 1 for folds in inner)

    @cached_property
    def final(self) -> np.ndarray:
        """The folds that tune the final model; -1 outside its training set."""
        return self.get_inner_folds(0) if self.is_holdout else self.outer


def validate_group_counts(y: np.ndarray, classes: Sequence[str], grouping: Grouping) -> np.ndarray:
    """Return the number of groups with each class, or of all groups for regression. Raise if a class is in one."""
    group_counts = _count_distinct(grouping.codes, by=y) if classes else np.array([grouping.group_count])
    if classes and group_counts.min() < 2:
        names = format_truncated_list(f"'{name}'" for name in np.array(classes)[group_counts < 2])
        units = grouping.plural_name
        hint = "If the labels are measurements, set train.task: regression."
        if grouping.name != "sample":
            hint = f"With cv.group: none, {units} span folds and the estimate is optimistically biased."
        raise MedmlError(
            f"Cross-validation requires each class in at least two {units}, but these classes are in one: {names}. "
            f"Label more {units}, or list the class under train.exclude. {hint}"
        )
    return group_counts


def make_stratified_splits(dataset: Dataset, grouping: Grouping, folds: int | str, seed: int) -> NestedSplits:
    """Return stratified group folds. `folds` is their number, or "leave_one_out"."""
    strata, unit, warnings = _get_strata(dataset), grouping.name, []
    group_counts = validate_group_counts(dataset.y, dataset.classes, grouping)
    min_count = group_counts.min()
    if folds == "leave_one_out":
        _validate_fold_count(grouping.group_count, f"cv.folds: leaving out one {unit} at a time")
        outer = grouping.codes
    elif isinstance(folds, str) or folds < 2:
        raise MedmlError(f"cv.folds must be an integer of at least 2 or 'leave_one_out', got {folds!r}.")
    else:
        _validate_fold_count(folds, "cv.folds")
        if min_count < folds:
            rarest = int(group_counts.argmin())
            cause = f"the class '{dataset.classes[rarest]}' is in" if dataset.classes else "there are"
            cause += f" only {min_count} {grouping.plural_name}"
            warnings.append(f"Cross-validation has {min_count} folds, not {folds}: {cause}.")
        outer = _assign_folds(strata, grouping.codes, min(folds, min_count), seed)
    return NestedSplits(outer, list(map(str, range(1, outer.max() + 2))), strata, grouping.codes, seed, warnings)


def make_predefined_splits(dataset: Dataset, grouping: Grouping, split: pd.Series, seed: int) -> NestedSplits:
    """Return the folds, or the single test set, that the column `split` defines."""
    source, values = f"cv.split: the column '{split.name}'", split.astype(str).fillna("").str.removesuffix(".0")
    if empty_count := int((values == "").sum()):
        raise MedmlError(f"{source} is empty for {empty_count:,} labelled samples. Give each sample a value.")
    outer, names = pd.factorize(values, sort=True)
    if len(names) < 2:
        raise MedmlError(f"{source} holds only '{names[0]}'. It requires at least 2 folds, or train and test.")
    if (is_test := _find_test_rows(values.str.lower(), str(split.name).lower())) is not None:
        outer, names = np.where(is_test, 0, -1), ["test"]
    _validate_fold_count(len(names), source)
    warnings = []
    if leaking_count := int((_count_distinct(outer + 1, by=grouping.codes) > 1).sum()):
        warnings.append(
            f"{source} puts samples of one {grouping.name} on both sides of a split, for {leaking_count:,} "
            f"{grouping.plural_name}. The estimate for new {grouping.plural_name} may be optimistically biased."
        )
    for index, label in enumerate(dataset.classes):
        if len(folds := np.unique(outer[dataset.y == index])) == 1 and folds[0] >= 0:
            warnings.append(f"{source} tests all of class '{label}' in one fold, which leaves it no training sample.")
    return NestedSplits(outer, list(names), _get_strata(dataset), grouping.codes, seed, warnings)


def _find_test_rows(values: pd.Series, name: str) -> pd.Series | None:
    """Return the test mask of a train/test column, or None for a column of folds."""
    levels = set(values)
    if any(level.startswith("train") for level in levels):
        if len(levels) > 2:
            listed = format_truncated_list(sorted(levels))
            raise MedmlError(f"cv.split: the column '{name}' may hold train and one other value, got {listed}.")
        return ~values.str.startswith("train")
    for true, false in (("1", "0"), ("true", "false"), ("yes", "no"), ("t", "f")):
        if levels == {true, false} and ("train" in name) != ("test" in name):
            return values == (true if "test" in name else false)
    return None


def _validate_fold_count(count: int, source: str) -> None:
    if count > MAX_FOLDS:
        raise MedmlError(f"{source} gives {count:,} folds; the limit is {MAX_FOLDS:,}. Set, for example, cv.folds: 10.")


def _assign_folds(strata: np.ndarray, groups: np.ndarray, fold_count: int, seed: int) -> np.ndarray:
    """Greedily assign each group, largest first, to the fold with the fewest samples of its strata."""
    groups = np.unique(groups, return_inverse=True)[1]
    counts, totals = count_pairs(groups, strata), np.maximum(np.bincount(strata), 1)
    weights = (counts / totals).max(axis=1)
    # The random factor makes repeats differ even if all group sizes are distinct.
    order = np.argsort(-weights * np.random.default_rng(seed).uniform(1, 2, len(weights)), kind="stable")
    # Lists, because each sample may be a group, and NumPy's call overhead would dominate.
    group_strata: list[list[tuple[int, int]]] = [[] for _ in order]
    for group, stratum, count in np.column_stack([*counts.nonzero(), counts[counts > 0]]).tolist():
        group_strata[group].append((stratum, count))
    fold_count = min(fold_count, len(order))
    fold_counts, fold_sizes, group_folds = [[0] * fold_count for _ in totals], [0] * fold_count, [0] * len(order)
    for group in order.tolist():
        (stratum, _), *others = group_strata[group]
        loads = (counts[group] / totals**2 @ fold_counts).round(14).tolist() if others else fold_counts[stratum]
        fold = group_folds[group] = min(zip(loads, fold_sizes, range(fold_count), strict=True))[-1]
        for stratum, count in group_strata[group]:
            fold_counts[stratum][fold] += count
            fold_sizes[fold] += count
    return np.take(group_folds, groups)


def _count_distinct(codes: np.ndarray, by: np.ndarray) -> np.ndarray:
    """Return the number of distinct `codes` for each value of `by`."""
    return np.bincount(pd.unique(by * (codes.max() + 1) + codes) // (codes.max() + 1))


def permute_labels(y: np.ndarray, groups: np.ndarray, seed: int | list[int]) -> np.ndarray:
    """Permute labels between the groups that have a single label, and within each other group."""
    rng = np.random.default_rng(seed)
    permuted = np.empty_like(y)
    permuted[np.argsort(groups, kind="stable")] = y[np.lexsort((rng.random(len(y)), groups))]
    group_labels = y[np.unique(groups, return_index=True)[1]]
    is_pure = np.bincount(groups, y != group_labels[groups]) == 0
    group_labels[is_pure] = rng.permutation(group_labels[is_pure])
    return np.where(is_pure[groups], group_labels[groups], permuted)


def _get_strata(dataset: Dataset) -> np.ndarray:
    """Return the classes, or the quartiles of a numeric outcome."""
    return dataset.y if dataset.classes else np.argsort(np.argsort(dataset.y, kind="stable")) * 4 // len(dataset)
