"""Detection of features that record the outcome or identify samples, and so would not exist for a new sample."""

from collections.abc import Collection
from functools import cached_property

import numpy as np
import pandas as pd

from medml.errors import MedmlError
from medml.numerics.anova import compute_group_means, measure_group_effect
from medml.numerics.chunks import split_rows

_MIN_SAMPLE_COUNT = 20
_MIN_LEVEL_COUNT = 8  # of an identifier
_MAX_SPAN_RATIO = 1.25  # of a counter's range to its number of values
_MAX_INCOMPLETE_FEATURES = 100  # With more, values are missing below an assay's detection limit, which is a signal.
_MAX_P = 1e-3


class FeatureAudit:
    """Compares each feature with the labels.

    Parameters
    ----------
    features : DataFrame, shape (sample_count, feature_count)
        Unscaled, in the order of the table's rows.
    y : ndarray, shape (sample_count,)
        Indices into `classes`, or numbers.
    classes : list of str
        Empty for regression.
    """

    def __init__(self, features: pd.DataFrame, y: np.ndarray, classes: list[str]) -> None:
        self.y, self.classes = y, classes
        numeric = features.select_dtypes(["number", "bool"])
        text = features.drop(columns=numeric.columns)
        self.names = np.array([*numeric.columns, *text.columns], object)
        self.is_text = np.arange(len(self.names)) >= numeric.shape[1]
        codes = [np.where(column.isna(), np.nan, pd.factorize(column)[0]) for _, column in text.items()]
        self.values = np.vstack([numeric.to_numpy(float, na_value=np.nan).T, *codes]).T
        self.values[np.isinf(self.values)] = np.nan
        self.level_counts = _count_levels(self.values)

    @cached_property
    def is_label_constant(self) -> np.ndarray:
        """Whether, for each feature, all samples with one value have one label."""
        strata = np.unique(self.y, return_inverse=True)[1]
        if not self.classes and strata.max() > len(strata) / 2:
            return self.level_counts == len(strata)
        blocks = np.split(np.argsort(strata), np.cumsum(np.bincount(strata))[:-1])
        return np.sum([_count_levels(self.values, rows) for rows in blocks], axis=0) == self.level_counts

    @cached_property
    def is_counter(self) -> np.ndarray:
        """Whether each feature is a running number: integers that are sorted, or nearly consecutive."""
        is_counter = ~self.is_text & self.is_label_constant & (self.level_counts >= _MIN_LEVEL_COUNT)
        is_counter &= (self.values[:20] % 1 == 0).all(axis=0)
        values, counts = self.values[:, is_counter], self.level_counts[is_counter]
        steps = np.diff(values, axis=0)
        is_sorted = ((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)) & (len(values) >= _MIN_SAMPLE_COUNT)
        is_dense = np.ptp(values, axis=0) < _MAX_SPAN_RATIO * counts
        is_counter[is_counter] = (values % 1 == 0).all(axis=0) & (is_sorted | is_dense)
        return is_counter

    def find_repeated_features(self) -> tuple[list[str], list[str]]:
        """Return the features whose values each recur with one label: the identifiers, then the others."""
        is_repeated = (self.level_counts > max(len(self.classes), 3)) & (self.level_counts <= len(self.y) / 2)
        is_repeated &= self.is_label_constant
        for index in np.flatnonzero(is_repeated):  # A count that is 0 in one whole class has few values too.
            is_repeated[index] = np.unique(self.values[:, index], return_counts=True)[1].max() <= len(self.y) / 3
        is_identifier = self.is_counter | (self.is_text & (self.level_counts >= _MIN_LEVEL_COUNT))
        return self.names[is_repeated & is_identifier].tolist(), self.names[is_repeated & ~is_identifier].tolist()

    def reject_leaks(self, ignored_features: Collection[str]) -> None:
        """Raise MedmlError if a feature that is not in `ignored_features` is the outcome in another form."""
        if len(self.y) < _MIN_SAMPLE_COUNT:
            return
        reasons = self._find_row_numbers()
        if self.classes:
            reasons |= self._find_missing_classes() | self._find_label_copies()
        if leaks := [f"'{name}' {reason}" for name, reason in reasons.items() if name not in ignored_features]:
            raise MedmlError(
                f"A feature reveals the label, so the error estimate would be false: {'; '.join(leaks[:10])}. List it "
                "under table.metadata. If it is measured before the label is known, list it under table.features."
            )

    def _find_row_numbers(self) -> dict[str, str]:
        targets = np.eye(len(self.classes))[self.y] if self.classes else self.y[:, None]
        reasons = {}
        for name, values in zip(self.names[self.is_counter], self.values[:, self.is_counter].T, strict=True):
            bins = np.argsort(np.argsort(values, kind="stable")) * min(len(values) // 5, 20) // len(values)
            if measure_group_effect(targets, bins).p < _MAX_P:
                reasons[name] = "is a row number or a serial number, and the labels follow its order"
        return reasons

    def _find_missing_classes(self) -> dict[str, str]:
        is_missing = np.isnan(self.values)
        columns = np.flatnonzero(is_missing.any(axis=0))
        if not 0 < len(columns) <= _MAX_INCOMPLETE_FEATURES:
            return {}
        is_missing, sizes, reasons = is_missing[:, columns] * 1.0, np.bincount(self.y)[:, None], {}
        inside = compute_group_means(is_missing, self.y).round(9)
        outside = ((is_missing.sum(axis=0) - inside * sizes) / (len(self.y) - sizes)).round(6)
        contrasts = np.abs(inside - outside)
        is_exact = (inside % 1 == 0) | (outside % 1 == 0)
        for label, column in np.argwhere((contrasts >= np.where(is_exact, 0.5, 0.9)) & (sizes >= 5)):
            if measure_group_effect(is_missing[:, [column]], (self.y == label) * 1).p < _MAX_P / contrasts.size:
                reasons[self.names[columns[column]]] = (
                    f"is missing for {inside[label, column]:.0%} of the class '{self.classes[label]}' and for "
                    f"{outside[label, column]:.0%} of the other samples"
                )
        return reasons

    def _find_label_copies(self) -> dict[str, str]:
        max_counts = np.where(self.is_text, len(self.y) / 5, len(self.classes))
        is_copy = self.is_label_constant & (self.level_counts >= len(self.classes)) & (self.level_counts <= max_counts)
        is_copy &= np.isfinite(self.values).mean(axis=0) >= 0.9
        if np.log2(len(self.names)) > np.bincount(self.y).min() - 2:  # Among so many features, one matches by chance.
            return {}
        return dict.fromkeys(self.names[is_copy], "has no value that occurs in two classes")


def _count_levels(values: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """Return the number of distinct values, other than NaN, in `rows` of each column."""
    chunks = (np.sort(np.ascontiguousarray(chunk[:, rows]), axis=1) for chunk in split_rows(values.T))
    return np.concatenate([(chunk[:, 1:] > chunk[:, :-1]).sum(axis=1) + ~np.isnan(chunk[:, 0]) for chunk in chunks])
