"""Kernel density estimates, on the scale on which a feature's populations have similar widths."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

GRID_SIZE = 1024


def estimate_cofactor(values: np.ndarray) -> float:
    """Return c such that asinh(values / c) is linear across the noise around 0, and logarithmic beyond it.

    As in flow cytometry, the negative values show the noise. Counts are linear across their first steps.
    """
    magnitudes = np.abs(values[values != 0])
    if not len(magnitudes):
        return 1.0
    noise = -3 * np.median(values[values < 0]) if (values < 0).any() else 0
    return float(max(noise, np.quantile(magnitudes, 0.01) * (2 if (values == 0).any() else 1)))


def estimate_counts(values: np.ndarray, bandwidth: float, margin: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return a grid, and at each point the sum over `values` of a Gaussian of height 1: a smooth local count."""
    low, high = np.quantile(values, [0.0005, 0.9995]) + np.array([-1, 1]) * (3 * bandwidth + margin)
    counts, edges = np.histogram(values, GRID_SIZE, (low, high))
    sigma = max(bandwidth / (edges[1] - edges[0]), 1)
    smooth = gaussian_filter1d(counts.astype(float), sigma, mode="constant") * sigma * np.sqrt(2 * np.pi)
    return (edges[1:] + edges[:-1]) / 2, smooth
