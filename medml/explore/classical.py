"""Classical multidimensional scaling (Torgerson 1952), also known as principal coordinates analysis."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dspmv
from scipy.sparse.linalg import LinearOperator, eigsh

from medml.explore import condensed
from medml.explore.sampling import subsample_indices

MAX_SPECTRUM_SAMPLES = 1000
_MAX_DENSE_SAMPLES = 100  # Lanczos iteration requires many more samples than dimensions
_ZERO_TOLERANCE = 1e-10  # an eigenvalue below this fraction of the largest one is rounding error
_LANCZOS_TOLERANCE = 1e-8  # the relative residual at which an eigenpair has converged


class ClassicalEmbedding(NamedTuple):
    points: np.ndarray
    eigenvalues: np.ndarray


def classical_mds(distances: np.ndarray, dimensions: int = 2) -> ClassicalEmbedding:
    """Embed samples by classical multidimensional scaling, as R's `cmdscale` does.

    Parameters
    ----------
    distances : ndarray of float, shape (sample_count * (sample_count - 1) / 2,)
        Condensed distances. For Euclidean distances, the result equals the principal component scores.
    dimensions : int
        Number of axes.

    Returns
    -------
    embedding : ClassicalEmbedding
        `points`, shape (sample_count, dimensions), are coordinates in the unit of `distances`. On each axis, the
        coordinate of largest magnitude is positive, so signs are reproducible. `eigenvalues`, shape (dimensions,), are
        in descending order. An axis without a positive eigenvalue is 0 in both.

    Examples
    --------
    >>> classical_mds(np.array([1.0, 5.0, 4.0]), dimensions=1).points.round(6).ravel()
    array([-2., -1.,  3.])
    """
    if not distances @ distances:
        return ClassicalEmbedding(np.zeros((condensed.count_samples(distances), dimensions)), np.zeros(dimensions))
    eigenvalues, eigenvectors = _compute_leading_eigenpairs(distances, dimensions)
    eigenvalues = np.where(eigenvalues > _ZERO_TOLERANCE * eigenvalues[0], eigenvalues, 0)
    signs = np.sign(eigenvectors[np.abs(eigenvectors).argmax(axis=0), np.arange(len(eigenvalues))])
    points, padding = eigenvectors * signs * np.sqrt(eigenvalues), (0, dimensions - len(eigenvalues))
    return ClassicalEmbedding(np.pad(points, [(0, 0), padding]), np.pad(eigenvalues, padding))


def _compute_leading_eigenpairs(distances: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Decompose the Gram matrix by Lanczos iteration: a few dozen matrix-vector products instead of O(n³) time."""
    sample_count = condensed.count_samples(distances)
    if sample_count <= _MAX_DENSE_SAMPLES:
        eigenvalues, eigenvectors = np.linalg.eigh(_compute_gram_matrix(distances))
    else:
        packed = np.insert(distances, np.cumsum([0, *range(sample_count - 1, 0, -1)]), 0)  # BLAS stores the diagonal
        packed *= packed

        def apply_gram_matrix(vector: np.ndarray) -> np.ndarray:
            product = dspmv(sample_count, -0.5, packed, vector - vector.sum() / sample_count, lower=1)
            return product - product.sum() / sample_count

        operator = LinearOperator((sample_count, sample_count), apply_gram_matrix, dtype=float)
        eigenvalues, eigenvectors = eigsh(operator, count, which="LA", tol=_LANCZOS_TOLERANCE, rng=0)
    return eigenvalues[::-1][:count], eigenvectors[:, ::-1][:, :count]


def _compute_gram_matrix(distances: np.ndarray) -> np.ndarray:
    """Double-center the square matrix of -d²/2."""
    gram = -0.5 * condensed.to_square(distances) ** 2
    gram -= gram.mean(axis=0)
    return gram - gram.mean(axis=1, keepdims=True)


def compute_eigenvalues(distances: np.ndarray, seed: int = 0) -> np.ndarray:
    """Return all eigenvalues of the Gram matrix of up to MAX_SPECTRUM_SAMPLES samples, in descending order."""
    indices = subsample_indices(MAX_SPECTRUM_SAMPLES, condensed.count_samples(distances), np.random.default_rng(seed))
    eigenvalues = np.linalg.eigvalsh(_compute_gram_matrix(condensed.select_samples(distances, indices)))[::-1]
    return np.where(np.abs(eigenvalues) > _ZERO_TOLERANCE * eigenvalues[0], eigenvalues, 0)


def is_euclidean(distances: np.ndarray) -> bool:
    """Return whether an exact Euclidean embedding exists, within the rounding error of a matrix stored as text."""
    eigenvalues = compute_eigenvalues(distances)
    return bool(eigenvalues[-1] >= -1e-3 * eigenvalues[0])
