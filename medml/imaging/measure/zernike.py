"""Magnitudes of Zernike moments, on the smallest disk around the centroid that contains the nucleus."""

from itertools import product
from math import comb, factorial

import numpy as np

from medml.imaging.measure.compilation import vector_kernel
from medml.imaging.measure.objects import Columns, ObjectBatch

DEGREE = 8
ORDERS = [(n, m) for n in range(DEGREE + 1) for m in range(n % 2, n + 1, 2)]


def _build_coefficients() -> np.ndarray:
    """Return the complex coefficients of x^a y^b for each order (n, m), indexed by order, a and b."""
    table = np.zeros((len(ORDERS), DEGREE + 1, DEGREE + 1), np.complex128)
    for row, (n, m) in enumerate(ORDERS):
        for k in range((n - m) // 2 + 1):
            s = (n - m) // 2 - k
            radial = (-1) ** s * factorial(n - s) / (factorial(s) * factorial(m + k) * factorial(k))
            for p, q in product(range(m + 1), range(k + 1)):  # the binomial expansion of (x + iy)^m (x² + y²)^k
                table[row, m - p + 2 * (k - q), p + 2 * q] += radial * comb(m, p) * comb(k, q) * 1j**p
    return table


_COEFFICIENTS = _build_coefficients()


def measure_zernike(objects: ObjectBatch) -> Columns:
    moments = compute_magnitudes(objects, np.ones(objects.starts[-1], np.float32), DEGREE)
    return {f"zernike_{n}_{m}": row for (n, m), row in moments.items() if n != 1}  # order 1 is zero at the centroid


def compute_magnitudes(objects: ObjectBatch, weights: np.ndarray, degree: int) -> dict[tuple[int, int], np.ndarray]:
    """Return |Σ weight × polynomial| divided by the disk's area, for each of ORDERS up to `degree`."""
    edges = objects.edges
    radius = np.sqrt(np.maximum.reduceat(edges.dy**2 + edges.dx**2, edges.starts[:-1])) + 0.5
    sums = np.zeros((objects.count, degree + 1, degree + 1))
    _sum_monomials(objects.runs.starts, objects.runs.length, objects.dy, objects.dx, weights, radius, sums)
    orders = [(n, m) for n, m in ORDERS if n <= degree]
    coefficients = _COEFFICIENTS[: len(orders), : degree + 1, : degree + 1].reshape(len(orders), -1)
    moments = sums.reshape(objects.count, -1) @ coefficients.T.copy().view(np.float64)  # real and imaginary parts
    rows = np.abs(moments.view(np.complex128).T) / (np.pi * radius**2)
    return dict(zip(orders, rows, strict=True))


@vector_kernel
def _sum_monomials(
    run_starts: np.ndarray,
    lengths: np.ndarray,
    dy: np.ndarray,
    dx: np.ndarray,
    weights: np.ndarray,
    radius: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Sum weight x^a y^b on the unit disk. As y is constant in a run, a pixel only adds the powers of x."""
    degree, start = sums.shape[1] - 1, np.uint64(0)
    for i in range(len(radius)):
        scale = 1 / radius[i]
        for run in range(run_starts[i], run_starts[i + 1]):
            y, stop = dy[start] * scale, start + np.uint64(lengths[run])
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = s8 = 0.0
            for p in range(start, stop):
                x, weight = dx[p] * scale, np.float64(weights[p])
                square = x * x
                first, second = weight * x, weight * square
                third, fourth = first * square, second * square
                s0, s1, s2, s3, s4 = s0 + weight, s1 + first, s2 + second, s3 + third, s4 + fourth
                if degree > 4:
                    sixth = fourth * square
                    s5, s6, s7, s8 = s5 + fourth * x, s6 + sixth, s7 + sixth * x, s8 + sixth * square
            start = stop
            for a, total in enumerate((s0, s1, s2, s3, s4, s5, s6, s7, s8)):
                for b in range(degree + 1 - a):
                    sums[i, a, b] += total
                    total *= y
