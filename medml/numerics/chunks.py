"""Chunks of rows that fit in the CPU cache. A temporary copy of a whole matrix costs more than the arithmetic."""

import numpy as np

_CHUNK_VALUE_COUNT = 1 << 16


def split_rows(array: np.ndarray, row_size: int | None = None) -> list[np.ndarray]:
    """Return at least one view of consecutive rows. `row_size` overrides the number of values per row."""
    return [array[rows] for rows in list_chunks(max(len(array), 1), row_size or array.shape[1], _CHUNK_VALUE_COUNT)]


def list_chunks(row_count: int, row_size: int, max_value_count: int) -> list[slice]:
    """Return slices that cover `row_count` rows. Each has at most `max_value_count` values, or else one row."""
    step = max(1, max_value_count // max(row_size, 1))
    return [slice(start, start + step) for start in range(0, row_count, step)]
