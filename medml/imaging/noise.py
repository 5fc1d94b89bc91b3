"""Noise estimators."""

import numpy as np

from medml.imaging.filters import estimate_quantile


def estimate_gray_step(image: np.ndarray) -> float:
    """Return the quantization step: rounding and JPEG leave constant patches that differ by this much."""
    rows = _sample_rows(image)
    differences = np.abs(_compute_second_differences(rows))
    # Differences below 0.1% are residuals of a flat-field correction.
    step = estimate_quantile(differences[differences > 1e-3 * np.abs(rows[:, 1:-1])], 0.02)
    low, high = float(rows.min()), float(rows.max())
    # In a synthetic image with few gray levels, the steps are contrast and not quantization.
    return step / 15 if step > 0.99 * (high - low) else min(step, max(high, -low) / 6)


def estimate_pixel_noise(image: np.ndarray) -> float:
    """Return the SD of noise that is independent between pixels, insensitive to edges (Immerkær 1996)."""
    stride = _get_row_stride(image)
    above, rows, below = (image[start : len(image) - 2 + start : stride].astype(np.float32) for start in range(3))
    differences = _compute_second_differences(above + below - 2 * rows) / 6
    return min(float(differences.std(dtype=np.float64)), 1.7 * float(np.abs(differences).mean()))  # robust to outliers


def estimate_block_noise(blocks: np.ndarray) -> float:
    """Return the noise SD, from the lower quartile of the differences between adjacent blocks."""
    return estimate_quantile(np.abs(np.diff(blocks)), 0.25) / 0.451


def _get_row_stride(image: np.ndarray) -> int:
    """Return the row stride that gives a representative sample."""
    return max(1, min(image.size // 8192, len(image) // 32))


def _sample_rows(image: np.ndarray) -> np.ndarray:
    return image[:: _get_row_stride(image)].astype(np.float32)


def _compute_second_differences(rows: np.ndarray) -> np.ndarray:
    """Return second differences along each row, which are insensitive to shading."""
    return rows[:, 2:] + rows[:, :-2] - 2 * rows[:, 1:-1]
