"""Evenly spaced subsets, for figures that cannot show every item."""

import numpy as np


def select_spaced_indices(count: int, max_count: int) -> np.ndarray:
    """Return up to `max_count` evenly spaced indices from 0 to `count` - 1."""
    return np.linspace(0, count - 1, min(count, max_count)).round().astype(int)
