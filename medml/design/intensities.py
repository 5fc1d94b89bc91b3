"""Recognition of expression values whose logarithm has not been taken."""

import numpy as np

_MIN_FEATURE_COUNT = 50


def is_linear_intensity(values: np.ndarray) -> bool:
    """Return whether `values`, a row per sample, are non-negative, and too large and skewed for logarithms."""
    values = values[:: 1 + len(values) // 50]
    finite = values[np.isfinite(values)]
    if values.shape[1] < _MIN_FEATURE_COUNT or not len(finite) or finite.min() < 0:
        return False
    median, top = np.quantile(finite, [0.5, 0.99])
    return bool(top > max(100, 3 * median))
