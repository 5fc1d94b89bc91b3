"""Recognition of read counts from their values."""

import numpy as np

_MIN_FEATURE_COUNT = 30
_MIN_FEATURE_COUNT_WITH_WELLS = 500  # A screen may count several dozen kinds of object.
_LIBRARY_SIZE_RANGE = (500, 2e9)  # Fingerprints and scores sum to less, and ion intensities to more.
_MAX_TESTED_SAMPLES = 500


def find_count_features(values: np.ndarray, has_wells: bool = False) -> np.ndarray:
    """Flag the columns of a (sample_count, feature_count) matrix that are evidently read counts: most, or none.

    Counts are not negative, are mostly integers (RSEM and Salmon split some reads), vary at least as a Poisson
    variable does, and have no common ceiling, as pixels and scores do.
    """
    no_counts = np.zeros(values.shape[1], bool)
    values = values[:: 1 + len(values) // _MAX_TESTED_SAMPLES]
    is_positive, is_finite = values > 0, np.isfinite(values)
    is_integer = is_positive & (values == np.round(values))
    is_count = ~(values < 0).any(axis=0)
    if is_count.sum() < (_MIN_FEATURE_COUNT_WITH_WELLS if has_wells else _MIN_FEATURE_COUNT) or len(values) < 2:
        return no_counts
    is_whole = is_count & (is_integer == is_positive).all(axis=0)
    if is_whole.mean() >= 0.9:
        is_count = is_whole  # The rest are covariates.
    elif is_integer.sum() < 0.4 * is_positive.sum() or is_count.sum() < _MIN_FEATURE_COUNT_WITH_WELLS:
        return no_counts
    counts = np.where(is_finite, values, 0)[:, is_count & is_positive.any(axis=0)]
    if is_count.mean() < 0.9 or is_finite[:, is_count].mean() < 0.99 or not counts.size:
        return no_counts
    has_depth = _LIBRARY_SIZE_RANGE[0] <= np.median(counts.sum(axis=1)) <= _LIBRARY_SIZE_RANGE[1]
    is_dispersed = np.mean(counts.var(axis=0, ddof=1) > counts.mean(axis=0) / 4) > (0.9 if len(counts) > 9 else 0.5)
    has_ceiling = np.mean(counts.max(axis=0) >= 0.98 * counts.max()) > 0.1
    return is_count if has_depth and is_dispersed and not has_ceiling else no_counts
