"""Condensed distance matrices: the n(n-1)/2 pairs (0, 1), (0, 2), ..., (1, 2), ... in a vector, as SciPy's `pdist`."""

from collections.abc import Callable, Iterator
from math import isqrt

import numpy as np

from medml.errors import MedmlError

_BLOCK_ROWS = 64  # large enough for an efficient matrix product, small enough to fit in the CPU cache


def count_samples(distances: np.ndarray) -> int:
    sample_count = (1 + isqrt(1 + 8 * len(distances))) // 2
    if distances.shape != (sample_count * (sample_count - 1) // 2,):
        raise MedmlError(f"distances must be a condensed vector of n(n-1)/2 pairs, got shape {distances.shape}.")
    return sample_count


def iter_rows(distances: np.ndarray) -> Iterator[np.ndarray]:
    """Yield a view of each non-empty row of the upper triangle: a sample's distances to all later samples."""
    start = 0
    for length in range(count_samples(distances) - 1, 0, -1):
        yield distances[start : start + length]
        start += length


def build_from_blocks(sample_count: int, compute_block: Callable[[slice, slice], np.ndarray]) -> np.ndarray:
    """Assemble condensed distances; `compute_block(rows, columns)` returns that block of the square matrix."""
    distances = np.empty(sample_count * (sample_count - 1) // 2)
    is_above_diagonal, offset = ~np.tri(_BLOCK_ROWS, sample_count, dtype=bool), 0
    for start in range(0, sample_count - 1, _BLOCK_ROWS):
        block = compute_block(slice(start, start + _BLOCK_ROWS), slice(start, sample_count))
        values = block[is_above_diagonal[: len(block), : sample_count - start]]
        distances[offset : offset + len(values)] = values
        offset += len(values)
    return distances


def from_square(matrix: np.ndarray) -> np.ndarray:
    """Condense a square matrix, averaging d(i, j) and d(j, i)."""
    return build_from_blocks(len(matrix), lambda rows, columns: (matrix[rows, columns] + matrix.T[rows, columns]) / 2)


def lookup_distances(distances: np.ndarray, i: np.ndarray | int, j: np.ndarray) -> np.ndarray:
    """Return the distances between the samples with indices `i` and `j`, which broadcast."""
    rows, columns = np.minimum(i, j), np.maximum(i, j)
    condensed_indices = rows * (2 * count_samples(distances) - rows - 3) // 2 + columns - 1
    return np.where(rows == columns, 0.0, distances[condensed_indices])


def get_pair_indices(condensed_indices: np.ndarray, sample_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Convert indices into a condensed matrix to the row and column indices of the square matrix."""
    row_ends = np.cumsum(np.arange(sample_count - 1, 0, -1))
    rows = np.searchsorted(row_ends, condensed_indices, side="right")
    return rows, sample_count - row_ends[rows] + condensed_indices


def select_samples(distances: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return the condensed distances between the samples at `indices`, which must be in ascending order."""
    row_offsets = indices * (2 * count_samples(distances) - indices - 3) // 2 - 1
    selected = np.empty(len(indices) * (len(indices) - 1) // 2)
    for i, row in enumerate(iter_rows(selected)):
        row[:] = distances[row_offsets[i] + indices[i + 1 :]]
    return selected


def to_square(distances: np.ndarray) -> np.ndarray:
    square = np.zeros((count_samples(distances),) * 2)
    for i, row in enumerate(iter_rows(distances)):
        square[i, i + 1 :] = square[i + 1 :, i] = row
    return square


def compute_matrix_product(distances: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Compute `to_square(distances) @ columns` without allocating the square matrix."""
    sample_count = len(columns)
    product, input_rows = np.zeros(columns.shape), iter_rows(distances)
    for start in range(0, sample_count - 1, _BLOCK_ROWS):
        block = np.zeros((min(_BLOCK_ROWS, sample_count - start), sample_count - start))
        for offset, (block_row, input_row) in enumerate(zip(block, input_rows, strict=False), 1):
            block_row[offset:] = input_row
        product[start : start + _BLOCK_ROWS] += block @ columns[start:]
        product[start:] += block.T @ columns[start : start + _BLOCK_ROWS]
    return product
