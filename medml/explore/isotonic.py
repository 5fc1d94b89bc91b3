"""The isotonic regression of non-metric MDS. Tied distances may get unequal fits (Kruskal's primary approach)."""

import numpy as np
from numba import njit
from scipy.optimize import isotonic_regression


class IsotonicRegressor:
    """Fits embedding distances by a non-decreasing function of the input distances, which are sorted only once.

    With `bin_count`, pairs of similar rank are pooled into about that many bins, each with one fitted value. The
    regression then fits in the CPU cache. The error is small, because the exact step function has far fewer steps.
    """

    def __init__(self, distances: np.ndarray, order: np.ndarray, bin_count: int | None = None) -> None:
        """`order` is `np.argsort(distances)`."""
        pair_count = len(distances)
        bin_width = max(1, pair_count // (bin_count or pair_count))
        run_starts = np.flatnonzero(np.append(True, np.diff(distances[order]) > 1e-12 * distances[order[-1]]))
        run_lengths = np.diff(run_starts, append=pair_count)
        # In a run of ties longer than a bin, each pair is a bin, and every fit sorts them. Short runs are never split.
        long_starts, long_lengths = run_starts[run_lengths > bin_width], run_lengths[run_lengths > bin_width]
        self._tied_runs = np.repeat(np.arange(len(long_lengths)), long_lengths)
        ranks = np.arange(len(self._tied_runs)) + (long_starts + long_lengths - long_lengths.cumsum())[self._tied_runs]
        is_bin_edge = np.zeros(pair_count + 1, bool)
        if bin_width > 1:
            run_starts = run_starts[np.searchsorted(run_starts, np.arange(0, pair_count, bin_width), "right") - 1]
        is_bin_edge[run_starts] = is_bin_edge[ranks] = is_bin_edge[ranks + 1] = is_bin_edge[pair_count] = True
        self._bin_sizes = np.diff(np.flatnonzero(is_bin_edge)).astype(float)
        self._pair_bins = np.empty(pair_count, int)
        self._pair_bins[order] = np.cumsum(is_bin_edge[:-1]) - 1
        self._tied_pairs = order[ranks]
        self._tied_bins = self._pair_bins[self._tied_pairs]

    def fit_disparities(self, embedded_distances: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        if len(self._tied_pairs):
            values = embedded_distances[self._tied_pairs]
            order = np.argsort(self._tied_runs + values / (2 * values.max() or 1))
            self._pair_bins[self._tied_pairs[order]] = self._tied_bins
        means = _sum_by_bin(self._pair_bins, embedded_distances, len(self._bin_sizes)) / self._bin_sizes
        return isotonic_regression(means, weights=self._bin_sizes).x.take(self._pair_bins, out=out, mode="clip")


@njit(cache=True)
def _sum_by_bin(bins: np.ndarray, values: np.ndarray, bin_count: int) -> np.ndarray:
    """`np.bincount` without its pass to find the largest bin index."""
    sums = np.zeros(bin_count)
    for index in range(len(bins)):
        sums[bins[index]] += values[index]
    return sums
