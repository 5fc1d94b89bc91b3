"""The numba decorators of the families' kernels."""

from numba import njit

# NumPy's error model omits the check for division by zero in every loop.
kernel = njit(cache=True, error_model="numpy")
# A loop over unsigned indices, or over a slice from 0, omits the wraparound of negative indices, which would prevent
# its vectorization. These fastmath flags allow the compiler to vectorize sums, minima and maxima.
vector_kernel = njit(cache=True, error_model="numpy", fastmath={"reassoc", "nnan", "nsz", "contract"})
