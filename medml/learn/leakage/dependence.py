"""Groups that only the data shows: duplicates, and any factor whose samples share a label and resemble each other."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from medml.design.group_detection import GroupFactor, GroupKind
from medml.design.groups import Grouping, merge_groups
from medml.errors import MedmlError, format_truncated_list
from medml.learn.leakage.confounding import MAX_LABEL_P, MIN_BATCH_FRACTION
from medml.learn.leakage.duplicates import find_duplicates
from medml.numerics.anova import (
    GroupEffect,
    combine_codes,
    compute_group_means,
    measure_group_effect,
    subtract_group_means,
)
from medml.numerics.encoding import ImputingScaler

_MAX_TEST_SAMPLES = 10_000
_MAX_FEATURE_P = 0.001
# The fraction of the labels' variance that a factor must explain.
_MIN_FRACTION = 0.25
_CONFOUNDED_FRACTION = 0.9  # A batch then counts even if its samples do not resemble each other.
_MIN_LEVEL_COUNT = 4  # A factor with fewer levels, such as sex, describes the population rather than samples of it.
_MIN_LEVEL_COUNT_WITH_CONTROL = 8


class DependenceTest:
    """Extends a grouping by the dependence between samples.

    Parameters
    ----------
    matrix : ndarray, shape (sample_count, feature_count)
        Unscaled features; not finite where missing.
    y : ndarray, shape (sample_count,)
        Indices into `classes`, or numbers.
    classes : sequence of str
        Empty for regression.
    is_configured : bool
        Whether the user named the groups, which may then be merged but never split.
    """

    def __init__(self, matrix: np.ndarray, y: np.ndarray, classes: Sequence[str], is_configured: bool) -> None:
        self.is_configured = is_configured
        self.y, self.classes = y, np.array(classes)
        self.strata = y if len(classes) else np.zeros(len(y), int)
        self.points = ImputingScaler.fit(matrix, impute=not np.isfinite(matrix).all()).transform(matrix)
        self.rows = np.sort(np.random.default_rng(0).permutation(len(y))[:_MAX_TEST_SAMPLES])
        targets = y[self.rows, None] == np.arange(len(classes)) if len(classes) else y[self.rows, None]
        self.targets = ImputingScaler.fit(targets * 1.0, impute=False).transform(targets * 1.0)

    def add_duplicates(self, grouping: Grouping) -> Grouping:
        """Return `grouping` with each set of duplicate or near-duplicate rows in one group."""
        codes = find_duplicates(self.points, self.y if len(self.classes) else None)
        evidence = f"{(codes >= 0).sum():,} labelled samples are duplicates or near duplicates of others"
        return self._add_factor(grouping, GroupFactor(GroupKind.COLUMN, "duplicate set", codes, []), evidence, True)

    def add_factors(self, grouping: Grouping, factors: Sequence[GroupFactor], identifiers: Sequence[str]) -> Grouping:
        """Return `grouping` merged with each factor that leaks the label: those that explain most of it first.

        The factors named in `identifiers` need not resemble each other in the features.

        Raises
        ------
        MedmlError
            If no fold can hold out a batch or another such factor, and still train on every class.
        """
        effects = [(self._measure_label_effect(grouping, factor), factor) for factor in factors]
        effects.sort(key=lambda pair: (-round(pair[0].fraction, 1), pair[1].kind != GroupKind.BATCH))
        for effect, factor in effects:
            if factor.name in identifiers or (effect.fraction > 0 and self._is_leaking(grouping, factor)):
                evidence = f"The label is confounded with '{factor.name}'"
                grouping = self._add_factor(grouping, factor, evidence, effect.fraction >= _CONFOUNDED_FRACTION)
        return grouping

    def add_batches(self, grouping: Grouping, factor: GroupFactor) -> Grouping:
        """Return `grouping` with each batch in one group, unless a class would then lie in a single group."""
        merged = merge_groups(grouping.codes, factor.codes)
        if merged.max() == grouping.codes.max() or self._find_confined_classes(merged).any():
            return grouping
        if merged.max() + 1 == factor.group_count:
            return Grouping(factor.name, merged, factor.columns, grouping.warnings)
        return Grouping(f"{grouping.name} and {factor.name}", merged, grouping.columns, grouping.warnings)

    def _measure_label_effect(self, grouping: Grouping, factor: GroupFactor) -> GroupEffect:
        """Test at the level of the present groups, because their samples are not independent."""
        is_batch, is_known = factor.kind == GroupKind.BATCH, factor.codes[self.rows] >= 0
        levels, labels = factor.codes[self.rows[is_known]], np.unique_inverse(self.y[self.rows[is_known]])[1]
        if not (2 if is_batch else _MIN_LEVEL_COUNT) <= (level_count := len(np.unique(levels))) < len(levels):
            return GroupEffect(0.0, 1.0)
        # A factor that the label determines is the label under other names, unless each level has its own number.
        is_derived = combine_codes(levels, labels).max() == labels.max()
        if is_derived and not is_batch and (len(self.classes) or level_count <= labels.max()):
            return GroupEffect(0.0, 1.0)
        return _measure_unit_effect(self.targets[is_known], grouping.codes[self.rows[is_known]], levels, 0 * levels)

    def _is_leaking(self, grouping: Grouping, factor: GroupFactor) -> bool:
        is_batch, effect = factor.kind == GroupKind.BATCH, self._measure_label_effect(grouping, factor)
        if is_batch and effect.fraction >= _CONFOUNDED_FRACTION:
            return True
        if effect.p > MAX_LABEL_P or effect.fraction < (MIN_BATCH_FRACTION if is_batch else _MIN_FRACTION):
            return False
        rows = self.rows[factor.codes[self.rows] >= 0]
        units = grouping.codes[rows], factor.codes[rows], self.strata[rows]
        return _measure_unit_effect(self._compute_residuals(rows), *units).p < _MAX_FEATURE_P

    def _compute_residuals(self, rows: np.ndarray) -> np.ndarray:
        """Return the features without the label's effect, with unit length so that no outlier dominates."""
        residuals = subtract_group_means(self.points[rows], combine_codes(self.strata[rows]))
        if not len(self.classes):
            outcome = self.y[rows] - self.y[rows].mean()
            residuals -= np.outer(outcome, outcome @ residuals / (outcome @ outcome))
        residuals = ImputingScaler.fit(residuals, impute=False).transform(residuals)
        return residuals / np.linalg.norm(residuals, axis=1, keepdims=True).clip(1e-9)

    def _add_factor(self, grouping: Grouping, factor: GroupFactor, evidence: str, is_required: bool) -> Grouping:
        codes, samples = factor.codes, np.arange(len(self.y))
        if merge_groups(grouping.codes, codes).max() == grouping.codes.max():
            return grouping
        messages = [*grouping.warnings]
        if (is_confined := self._find_confined_classes(merge_groups(samples, codes))).any():
            names = format_truncated_list(f"'{name}'" for name in self.classes[is_confined])
            problem = f"{evidence}, and these classes lie in a single {factor.name}: {names}."
            if factor.kind == GroupKind.BATCH:
                raise MedmlError(
                    f"{problem} No test can tell them from the effect of their {factor.name}. Label each class in "
                    f"another {factor.name}, or list it under train.exclude. To accept an optimistically biased "
                    f"estimate, set cv.group: {grouping.columns[-1] if grouping.columns else 'none'}."
                )
            messages.append(f"{problem} Their scores do not show how the model does on another {factor.name}.")
            if factor.group_count < _MIN_LEVEL_COUNT_WITH_CONTROL:  # subtypes of the classes
                return replace(grouping, warnings=messages)
            codes = np.where(is_confined[self.strata], -1, codes)  # such as the one solvent among many compounds
        merged, own_groups = merge_groups(grouping.codes, codes), merge_groups(samples, codes)
        if self._find_confined_classes(merged).any():
            problem = f"{evidence}, but no folds keep both each {factor.name} and each {grouping.name} whole."
            is_related = measure_group_effect(self.targets, grouping.codes[self.rows]).p <= MAX_LABEL_P
            if not (is_related or self.is_configured):
                merged = own_groups
                messages.append(f"The label is unrelated to the {grouping.plural_name}, so these may span folds.")
            elif is_required:
                raise MedmlError(f"{problem} Remove any duplicates, label more samples, or change cv.group.")
            else:
                advice = f"The score is for a new {grouping.name}; it may be lower for a new {factor.name}."
                return replace(grouping, warnings=[*grouping.warnings, f"{problem} {advice}"])
        name, columns = f"{grouping.name} and {factor.name}", grouping.columns
        if merged.max() == own_groups.max():
            name, columns = factor.name, factor.columns
        messages.append(f"{evidence}, so each {factor.name} is kept in one fold.")
        return Grouping(name, merged, columns, messages)

    def _find_confined_classes(self, groups: np.ndarray) -> np.ndarray:
        first_rows = np.unique(combine_codes(self.strata, groups), return_index=True)[1]
        return np.bincount(self.strata[first_rows]) < 2


def _measure_unit_effect(values: np.ndarray, groups: np.ndarray, levels: np.ndarray, strata: np.ndarray) -> GroupEffect:
    """Measure the effect of `levels` on the mean of `values` in each combination of group, level and stratum."""
    units = combine_codes(groups, levels, strata)
    first_rows = np.unique(units, return_index=True)[1]
    return measure_group_effect(compute_group_means(values, units), levels[first_rows], strata[first_rows])
