"""Minkowski distances, including Manhattan (r = 1) and Chebyshev (r = infinity), which no matrix product computes.

SciPy's `pdist` takes 2 to 3 times as long for those two exponents, and 8 times as long for others.
"""

import numpy as np
from numba import njit

_TILE_SIZE = 64  # samples per vectorized loop
_LOW_BIT_COUNT = 42  # of the 52 mantissa bits of a float64, those that do not index the lookup table


def compute_minkowski_distances(points: np.ndarray, r: float) -> np.ndarray:
    scale = 2.0 ** np.frexp(np.ptp(points, axis=0).max())[1]  # makes all differences < 1, so that no power overflows
    # `pow` is slow, so x is factored as 2^e × m × (1 + u), with a 10-bit m and u < 0.001. The tables contain (2^e)^r,
    # m^r, and the factor from the low mantissa bits to u. A binomial series of degree 4 gives (1 + u)^r.
    powers_of_two, mantissas = np.append(0, np.ldexp(1.0, np.arange(-1022, 1))), 1 + np.arange(1024) / 1024
    tables = np.array([powers_of_two**r, mantissas**r, 2.0**-52 / mantissas])
    distances = _sum_powers(np.ascontiguousarray(points / scale), float(r), tables)
    if r not in (1, np.inf):
        distances **= 1 / r
    distances *= scale
    return distances


@njit(cache=True, fastmath={"contract"})
def _sum_powers(points: np.ndarray, r: float, tables: np.ndarray) -> np.ndarray:
    """Return each pair's sum of |difference| ** r or, if `r` is infinite, its largest |difference|."""
    sample_count, feature_count = points.shape
    sums = np.empty(sample_count * (sample_count - 1) // 2)
    tile, tile_sums, differences = np.zeros((feature_count, _TILE_SIZE)), np.empty(_TILE_SIZE), np.empty(_TILE_SIZE)
    bits = differences.view(np.int64)
    c2 = r * (r - 1) / 2  # binomial coefficients
    c3 = c2 * (r - 2) / 3
    c4 = c3 * (r - 3) / 4
    for start in range(0, sample_count, _TILE_SIZE):
        stop = min(start + _TILE_SIZE, sample_count)
        for feature in range(feature_count):
            for j in range(_TILE_SIZE):  # the last tile is padded with the last sample
                tile[feature, j] = points[min(start + j, sample_count - 1), feature]
        for i in range(stop - 1):
            tile_sums[:] = 0.0
            for feature in range(feature_count):
                value = points[i, feature]
                if r == 1:
                    for j in range(_TILE_SIZE):
                        tile_sums[j] += abs(tile[feature, j] - value)
                elif r == np.inf:
                    for j in range(_TILE_SIZE):
                        # Without the + 0.0, the compiler emits a conditional store, which is slow.
                        tile_sums[j] = max(tile_sums[j], abs(tile[feature, j] - value)) + 0.0
                else:
                    for j in range(_TILE_SIZE):
                        differences[j] = abs(tile[feature, j] - value)
                    for j in range(_TILE_SIZE):
                        e, m = (bits[j] >> 52) & 1023, (bits[j] >> _LOW_BIT_COUNT) & 1023
                        u = (bits[j] & ((1 << _LOW_BIT_COUNT) - 1)) * tables[2, m]
                        tile_sums[j] += tables[0, e] * tables[1, m] * (1 + u * (r + u * (c2 + u * (c3 + u * c4))))
            for j in range(max(start, i + 1), stop):
                sums[i * (2 * sample_count - i - 3) // 2 + j - 1] = tile_sums[j - start]
    return sums
