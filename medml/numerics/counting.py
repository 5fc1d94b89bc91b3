"""Contingency tables of integer codes."""

import numpy as np


def count_pairs(row_codes: np.ndarray, column_codes: np.ndarray, shape: tuple[int, int] | None = None) -> np.ndarray:
    """Count each pair of codes. The arrays broadcast; `shape` defaults to the smallest that contains all codes."""
    height, width = shape or (row_codes.max() + 1, column_codes.max() + 1)
    return np.bincount((row_codes * width + column_codes).ravel(), minlength=height * width).reshape(height, width)
