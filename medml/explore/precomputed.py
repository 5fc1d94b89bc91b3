"""Validation of a precomputed distance or similarity matrix, and its conversion to distances."""

from collections.abc import Sequence

import numpy as np

from medml.errors import MedmlError, warn


def convert_to_distances(matrix: np.ndarray, ids: Sequence[str], kind: str) -> tuple[np.ndarray, str]:
    """Return square, possibly asymmetric distances, and their definition as text. The diagonal may be NaN."""
    diagonal, is_off_diagonal = np.diagonal(matrix), ~np.eye(len(matrix), dtype=bool)
    _reject_pairs(is_off_diagonal & ~np.isfinite(matrix), ids, "has no finite value", "Add it, or remove one sample.")
    values = matrix[is_off_diagonal]
    if not len(values):
        return np.zeros_like(matrix), "the given matrix"
    if kind == "similarity":
        if (diagonal == 0).all() and values.min() > 0:
            warn("distances.kind is similarity, but the diagonal is 0, as in a distance matrix. Check distances.kind.")
        max_similarity = matrix.max(where=np.isfinite(matrix), initial=1.0)
        return np.where(is_off_diagonal, max_similarity - matrix, 0.0), f"{max_similarity:g} - the given similarity"
    remedy = "For similarities, set distances.kind to similarity."
    # A sample that failed has a row of zeros, and a score without normalization need not peak on the diagonal.
    if np.mean((diagonal > 0) & (diagonal >= np.quantile(matrix, 0.75, axis=1))) > 0.5:
        raise MedmlError(
            f"distances.kind is distance, but the rows have their largest values on the diagonal. {remedy}"
        )
    _reject_pairs(is_off_diagonal & (matrix < 0), ids, "is negative", remedy)
    if (np.abs(diagonal) > 1e-6 * values.max()).any():
        warn("The distance matrix has nonzero values on its diagonal. They were set to 0.")
    return np.where(is_off_diagonal, matrix, 0.0), "the given distances"


def _reject_pairs(is_invalid: np.ndarray, ids: Sequence[str], problem: str, remedy: str) -> None:
    if is_invalid.any():
        i, j = divmod(int(is_invalid.argmax()), len(is_invalid))
        raise MedmlError(f"The matrix {problem} between '{ids[i]}' and '{ids[j]}'. {remedy}")
