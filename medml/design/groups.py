"""Groups for cross-validation: the samples of one subject, well, movie or image must not span folds."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from medml.design.group_detection import GroupKind, find_group_factors, find_lineage_factors, get_column_factor
from medml.errors import MedmlError

_MIN_GROUP_COUNT = 5


@dataclass(frozen=True)
class Grouping:
    """A partition of the samples into groups.

    Attributes
    ----------
    name : str
        What a group is, such as "patient", "well" or "sample".
    codes : ndarray of int, shape (sample_count,)
        The group of each sample, numbered from 0.
    columns : list of str
        The metadata columns that define the groups, if any do.
    warnings : list of str
        Messages about possible group leakage.
    """

    name: str
    codes: np.ndarray
    columns: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def plural_name(self) -> str:
        return self.name + ("es" if self.name.endswith(("ch", "x")) else "s")

    @property
    def group_count(self) -> int:
        return int(self.codes.max()) + 1


def infer_groups(metadata: pd.DataFrame, group: str = "auto", extra_column: str | None = None) -> Grouping:
    """Partition samples into the groups that cross-validation must not split.

    Parameters
    ----------
    metadata : DataFrame
        One row per labelled sample.
    group : str
        "auto" to detect the groups, "none" for one group per sample, or the name of a column.
    extra_column : str, optional
        A column that "auto" uses with the highest priority.

    Returns
    -------
    grouping : Grouping

    Examples
    --------
    >>> infer_groups(pd.DataFrame({"Patient ID": ["a", "b", "a"]})).codes
    array([0, 1, 0])
    """
    if group == "auto":
        factors = [get_column_factor(metadata, extra_column)] if extra_column else []
        factors += find_group_factors(metadata)
    else:
        factors = [] if group == "none" else [get_column_factor(metadata, group)]
        if factors and factors[0].group_count > 1:  # lineages come first, so they are never split
            factors = [*find_lineage_factors(metadata), *factors]
    codes, messages = np.arange(len(metadata)), []
    if not factors:
        return Grouping("sample", codes)
    usable_factors = [factor for factor in factors if factor.group_count > 1]
    if not usable_factors:
        raise MedmlError(
            f"cv.group is '{group}' and all labelled samples come from one {factors[-1].name}, but cross-validation "
            "requires at least 2 groups. Label samples of another, or set cv.group: none (optimistically biased)."
        )
    primary = usable_factors[0]
    codes, merged_factors = merge_groups(codes, primary.codes), [primary]
    for factor in usable_factors[1:]:
        merged_codes = merge_groups(codes, factor.codes)
        if merged_codes.max() + 1 < min(_MIN_GROUP_COUNT, codes.max() + 1, factor.group_count):
            messages.append(
                f"The groups of '{factor.name}' cut across those of '{primary.name}', so they can span folds. "
                "Set cv.group to group by them instead."
            )
        else:
            codes, merged_factors = merged_codes, [*merged_factors, factor]
    if equivalent := [factor for factor in merged_factors if factor.group_count == codes.max() + 1]:
        merged_factors = [min(equivalent, key=lambda factor: factor.kind in (GroupKind.WELL, GroupKind.IMAGE))]
    name = " and ".join(dict.fromkeys(factor.name for factor in merged_factors))
    if factors[0].group_count == 1:
        messages.append(
            f"All labelled samples come from one {factors[0].name}, so folds are grouped by {name}. The accuracy on "
            f"another {factors[0].name} may be lower."
        )
    if unknown_count := int((~np.isin(codes, codes[primary.codes >= 0])).sum()):
        messages.append(
            f"{unknown_count:,} labelled samples have no {primary.name} and are treated as other {primary.name}s. "
            "If they are not, the estimate is optimistically biased: add the missing values."
        )
    return Grouping(name, codes, merged_factors[0].columns, messages)


def merge_groups(groups: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return the finest partition that splits neither `groups` nor equal non-negative `codes`."""
    codes = np.where(codes < 0, codes.max() + 1 + np.arange(len(codes)), codes)
    merged, previous = groups, np.zeros(0)
    while not np.array_equal(merged, previous):
        previous = merged
        for key in (codes, groups):
            minimum = np.full(key.max() + 1, len(key))
            np.minimum.at(minimum, key, merged)
            merged = minimum[key]
    return np.unique(merged, return_inverse=True)[1]
