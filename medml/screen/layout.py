"""The layout of a screen as arrays, and the positions at which treatments are mixed enough to show an artifact."""

from functools import cached_property

import numpy as np
import pandas as pd

from medml.schema.design import ControlRole, Normalization, WellStatus

MIN_LINE_TREATMENTS = 5  # With fewer, the mean of a row or column is the effect of its treatments.
MIN_LIBRARY_CONDITIONS = 24
MIN_LIBRARY_TREATMENTS = 8
MIN_PLATE_SAMPLES = 12


class PlateLayout:
    """The columns of a design table that normalization reads. Each array has one entry per well."""

    def __init__(self, table: pd.DataFrame, normalization: Normalization) -> None:
        self.table, self.normalization = table, normalization
        self.groups = pd.factorize(table["baseline_group"])[0]
        self.is_reference = table["is_reference"].to_numpy()
        self.is_negative = (table["role"] == ControlRole.NEGATIVE).to_numpy()
        self.is_scorable = (table["status"] != WellStatus.UNSCORABLE).to_numpy()
        self.axes = table["row"].to_numpy(), table["column"].to_numpy()
        self.positions = self.axes[0] * (self.axes[1].max(initial=0) + 1) + self.axes[1]
        self.conditions = table["condition"].to_numpy() + 1  # 0 unless tested
        self.is_sample = self.conditions > 0

    @cached_property
    def plates(self) -> np.ndarray:
        return self.table["plate"].to_numpy()

    @cached_property
    def treatments(self) -> np.ndarray:
        return pd.factorize(self.table["treatment"])[0]

    @cached_property
    def units(self) -> np.ndarray:
        """Codes that the replicates of a condition share. Any other well has its own."""
        return np.where(self.is_sample, self.conditions, self.conditions.max() + 1 + np.arange(len(self.groups)))

    @cached_property
    def edge_distances(self) -> np.ndarray:
        """The number of used rows or columns between a well and the nearest edge."""
        return np.min([distance for axis in self.axes for distance in (axis - axis.min(), axis.max() - axis)], axis=0)

    @cached_property
    def dose_ranks(self) -> np.ndarray:
        """The rank of each dose in its series, from 0."""
        return self.table["dose"].groupby(self.table["series"]).rank("dense").fillna(1).to_numpy(int) - 1

    @cached_property
    def is_low_dose(self) -> np.ndarray:
        """Flags the samples that are presumed inactive: the lowest third of each dose series, or all without doses."""
        return self.is_sample & (3 * self.dose_ranks < self._count_distinct(self.dose_ranks, self.table["series"] + 1))

    @cached_property
    def is_library(self) -> bool:
        """Whether there are enough samples, in all and per plate, to estimate a null distribution from them."""
        mask = self.is_low_dose
        return bool(
            len(np.unique(self.conditions[mask])) >= MIN_LIBRARY_CONDITIONS
            and len(np.unique(self.treatments[mask])) >= MIN_LIBRARY_TREATMENTS
            and np.median(np.bincount(self.groups[mask])[self.groups[mask]]) >= MIN_PLATE_SAMPLES
        )

    @cached_property
    def lines(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For rows and for columns: whether the well's line holds mixed treatments, and whether it holds any sample."""
        lines = []
        for axis in self.axes:
            codes = self.groups * (axis.max() + 1) + axis
            treatment_counts = self._count_distinct(self.treatments, codes)
            lines.append(
                ((treatment_counts >= MIN_LINE_TREATMENTS) & ~self._is_dose_ordered(codes), treatment_counts > 0)
            )
        return lines

    @cached_property
    def has_ordered_doses(self) -> bool:
        """Whether the dose follows the row or the column."""
        return any(self._is_dose_ordered(self.groups * (axis.max() + 1) + axis).any() for axis in self.axes)

    @cached_property
    def is_position_mixed(self) -> np.ndarray:
        """Flags the samples whose position holds many treatments over the plates (Makarenkov et al. 2007)."""
        is_mixed = self._count_distinct(self.treatments, self.positions) >= 2 * MIN_LINE_TREATMENTS
        return is_mixed & self.is_sample & ~self._is_dose_ordered(self.positions)

    @cached_property
    def is_position_fixed(self) -> np.ndarray:
        """Flags the wells whose position holds the same treatment on every plate."""
        return self._count_distinct(self.treatments, self.positions) == 1

    @cached_property
    def has_separate_controls(self) -> bool:
        """Whether most negative controls lie in rows or columns without samples."""
        return any(np.mean(~has_samples[self.is_negative]) > 0.5 for _, has_samples in self.lines)

    def _is_dose_ordered(self, codes: np.ndarray) -> np.ndarray:
        """Flag the levels of `codes` that hold samples, if a typical level holds few of the doses of a series."""
        if not self.dose_ranks[self.is_sample].any():
            return np.zeros(len(codes), bool)
        rank_counts = self._count_distinct(self.dose_ranks, codes)
        return (rank_counts > 0) & (np.median(rank_counts[self.is_sample]) <= min(2, self.dose_ranks.max()))

    def _count_distinct(self, values: np.ndarray, codes: np.ndarray | pd.Series) -> np.ndarray:
        """Return, for each well, the number of distinct `values` among the samples with its code."""
        codes, size = np.asarray(codes), values.max() + 1
        pairs = np.unique((codes * size + values)[self.is_sample])
        return np.bincount(pairs // size, minlength=codes.max() + 1)[codes]

    @cached_property
    def reagent_sets(self) -> np.ndarray:
        """A code for the conditions of each treatment and dose; 0 unless tested."""
        return np.where(self.is_sample, self.table.groupby(["treatment", "dose"], dropna=False).ngroup() + 1, 0)
