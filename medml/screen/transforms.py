"""Power transforms that make a readout's errors symmetric, and the dependence of their variance on well size.

Hits lie far in the tail of a t distribution, where the skewness of counts and fractions would cause false positives.
`sizes` are cell or field counts relative to the median well.
"""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
from scipy import special

from medml.screen.baseline import average_by_group

MIN_NULL_WELL_COUNT = 30
_MAX_FITTED_COUNT = 20_000  # wells; the transform of a larger screen is fitted to evenly spaced plates
_PRIOR_DF = 30  # the weight of the pooled variance in each plate's estimate


class ReadoutKind(StrEnum):
    COUNT = "count"
    FRACTION = "fraction"
    CONTINUOUS = "continuous"


def estimate_resolution(values: np.ndarray) -> float:
    """Return the distance from the median value to the nearest distinct value, or 0 if there is none."""
    ordered = np.sort(values[np.isfinite(values)])
    differences = np.abs(ordered - ordered[len(ordered) // 2]) if len(ordered) else ordered
    return float(differences[differences > 0].min()) if differences.any() else 0.0


@dataclass(frozen=True)
class VarianceStabilizer:
    kind: ReadoutKind
    power: float | None  # Box-Cox; a fraction x gives f(x) - f(1 - x). None if values can be negative.
    resolution: float  # the smallest possible difference between values
    offset: float  # added to values, so that 0 has a finite transform
    sampling_fraction: float = 1.0  # the fraction of a median well's variance that is proportional to 1 / size

    @classmethod
    def from_readout(cls, readout: str, values: np.ndarray, cell_count: float) -> VarianceStabilizer:
        """Return the default transform for `readout`, given the median `cell_count` of a well (NaN if unknown)."""
        levels, resolution = np.unique(values[np.isfinite(values)]), estimate_resolution(values)
        if not len(levels) or levels[0] < 0 or levels[-1] == 0:
            return cls(ReadoutKind.CONTINUOUS, None, resolution, 0.0)
        if readout == "count":
            return cls(ReadoutKind.COUNT, 1 / 3, 1.0, 3 / 8)
        if readout.startswith("fraction_") and levels[-1] <= 1 and cell_count > 0:
            return cls(ReadoutKind.FRACTION, 1 / 2, 1 / cell_count, 3 / 8 / cell_count)
        if readout.startswith("fate_") and levels[-1] <= 1 and resolution > 0:  # a fraction of five or more mitoses
            return cls(ReadoutKind.FRACTION, 1 / 2, min(resolution, 1 / 5), 3 / 8 * min(resolution, 1 / 5))
        offset = 0.0 if levels[0] > 0 else max(3 / 8 * resolution, float(np.median(levels)) / 100)
        return cls(ReadoutKind.CONTINUOUS, 1.0 if levels[0] > 0 else 1 / 2, resolution, offset)

    def transform(self, values: np.ndarray) -> np.ndarray:
        if self.power is None:
            return values
        complement = special.boxcox(1 - values + self.offset, self.power) if self.kind == ReadoutKind.FRACTION else 0
        return special.boxcox(values + self.offset, self.power) - complement

    def invert(self, transformed: np.ndarray) -> np.ndarray:
        if self.power is None:
            return transformed
        if self.kind == ReadoutKind.FRACTION:
            grid = np.sin(np.linspace(0, np.pi / 2, 4001)) ** 2
            return np.interp(transformed, self.transform(grid), grid)
        lower_bound = special.boxcox(self.offset, self.power)
        return special.inv_boxcox(np.maximum(transformed, lower_bound), self.power) - self.offset

    def compute_derivative(self, values: np.ndarray) -> np.ndarray:
        if self.power is None:
            return np.ones_like(values)
        complement = (1 - values + self.offset) ** (self.power - 1) if self.kind == ReadoutKind.FRACTION else 0
        return (values + self.offset) ** (self.power - 1) + complement

    def compute_relative_variance(self, sizes: np.ndarray) -> np.ndarray:
        return 1 - self.sampling_fraction + self.sampling_fraction / sizes

    def compute_min_variance(self, centers: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Return the Poisson, binomial or rounding variance of wells at `centers`, on the transformed scale."""
        if self.kind == ReadoutKind.COUNT:
            centers = centers.clip(1)
            variance = centers / sizes
        elif self.kind == ReadoutKind.FRACTION:
            centers = centers.clip(min(self.resolution, 0.5), max(1 - self.resolution, 0.5))  # at least one cell
            variance = centers * (1 - centers) * self.resolution / sizes
        else:
            variance = np.full_like(centers, (self.resolution / 2) ** 2)
        return variance * self.compute_derivative(centers) ** 2

    def fit(self, values: np.ndarray, centers: np.ndarray, groups: np.ndarray, sizes: np.ndarray) -> VarianceStabilizer:
        """Return the maximum a posteriori transform for null wells about their `centers`. Weak priors favor `self`."""
        if len(values) < MIN_NULL_WELL_COUNT or np.ptp(values) == 0:
            return self
        step = len(values) // _MAX_FITTED_COUNT + 1
        values, centers, groups, sizes = (
            array[groups % step == groups[0] % step] for array in (values, centers, groups, sizes)
        )
        is_censored = np.mean((values == 0) | ((values == 1) & (self.kind == ReadoutKind.FRACTION))) > 0.05
        powers = [None] if self.power is None else np.arange(7) / 6
        fractions = np.arange(5) / 4 if np.ptp(sizes) > 0 else [self.sampling_fraction]

        def compute_log_posterior(candidate: VarianceStabilizer) -> float:
            variance = candidate.compute_relative_variance(sizes)
            residuals = candidate.transform(values) - candidate.transform(centers)
            pooled, ratios, counts = _estimate_group_variances(residuals, groups, variance)
            deviance = len(values) * np.log(pooled) + (counts + _PRIOR_DF) @ np.log(ratios) + np.log(variance).sum()
            log_prior = 2 * candidate.sampling_fraction - 2 * ((candidate.power or 0) - (self.power or 0)) ** 2
            return float(-deviance / 2 + np.log(candidate.compute_derivative(values)).sum() + log_prior)

        def compute_skewness(candidate: VarianceStabilizer) -> float:
            residuals = candidate.transform(values) - candidate.transform(centers)
            residuals -= residuals.mean()
            return np.mean(residuals**3) / max(residuals.std() ** 3, 1e-300)

        best = max((replace(self, sampling_fraction=fraction) for fraction in fractions), key=compute_log_posterior)
        if is_censored and self.power is not None:
            # With many values on a bound, the likelihood has no maximum. Symmetry is the criterion (Hinkley 1975).
            candidates = [replace(best, power=power) for power in (1 / 2, 1 / 3, 1 / 6)]
            return next((each for each in candidates if compute_skewness(each) < 0), candidates[-1])
        return max((replace(best, power=power) for power in powers), key=compute_log_posterior)


def estimate_plate_variances(
    values: np.ndarray, groups: np.ndarray, relative_variance: np.ndarray, is_null: np.ndarray
) -> np.ndarray | float:
    """Return each well's ratio of plate variance to pooled variance, or 1 unless Bartlett's test is significant."""
    if is_null.sum() < MIN_NULL_WELL_COUNT:
        return 1.0
    _, ratios, well_counts = _estimate_group_variances(values[is_null], groups[is_null], relative_variance[is_null])
    p_value = special.chdtrc(np.count_nonzero(well_counts) - 1, -(well_counts + _PRIOR_DF) @ np.log(ratios))
    return np.append(ratios, 1)[groups.clip(max=len(ratios))] if p_value < 0.01 else 1.0


def _estimate_group_variances(
    values: np.ndarray, groups: np.ndarray, relative_variance: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the pooled variance, each group's ratio to it (shrunk toward 1), and each group's well count."""
    well_counts, residuals = np.bincount(groups), values - average_by_group(values, groups, 1 / relative_variance)
    squares = np.bincount(groups, residuals**2 / relative_variance)
    pooled = max(squares.sum() / len(values), 1e-300)
    return pooled, (_PRIOR_DF + squares / pooled) / (_PRIOR_DF + well_counts), well_counts
