"""A whole path of L2 penalties from one eigendecomposition."""

import numpy as np

from medml.learn.predictors import LinearPredictor
lazy from medml.learn.estimator import TrainingData


def compute_spectrum(A: np.ndarray, cutoff: float = 1e-12) -> tuple[np.ndarray, np.ndarray]:
    """Return the nonzero eigenvalues of AᵀA in ascending order, and their eigenvectors, via AAᵀ if that is smaller."""
    is_wide = A.shape[1] > len(A)
    values, vectors = decompose_gram(A @ A.T if is_wide else A.T @ A, cutoff)
    return values, A.T @ (vectors / np.sqrt(values)) if is_wide else vectors


def decompose_gram(gram: np.ndarray, cutoff: float = 1e-12) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues above `cutoff` times the largest in ascending order, and their eigenvectors."""
    values, vectors = np.linalg.eigh(gram)
    is_nonzero = values > max(cutoff * values[-1], 0)
    return values[is_nonzero], vectors[:, is_nonzero]


def compute_principal_components(data: TrainingData) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the features' weighted principal variances and axes, and their covariances with the targets."""
    if data.is_wide:
        A, B = data.center_arrays()
        return *compute_spectrum(A), B.T @ A
    gram, covariances = data.compute_covariances()
    return *decompose_gram(gram), covariances


def fit_ridge_path(data: TrainingData, penalties: list[float]) -> list[LinearPredictor]:
    """Minimize the mean squared error plus penalty · |b|². Penalty 0 gives the minimum-norm solution."""
    values, vectors, covariances = compute_principal_components(data)
    rotated_coefs = covariances @ vectors / np.add.outer(penalties, values)[:, None]
    return add_intercepts(data, np.tensordot(rotated_coefs, vectors.T, 1))


def add_intercepts(data: TrainingData, coefs: np.ndarray) -> list[LinearPredictor]:
    """Return least-squares predictors for coefficients of shape (predictors, outputs, features)."""
    intercepts = data.target_means - np.tensordot(coefs, data.feature_means, 1)
    return [LinearPredictor(coef.T, intercept) for coef, intercept in zip(coefs, intercepts, strict=True)]
