"""Gradient and Hessian statistics of a smoothed image: blobs, pits, ridges, valleys and saddles."""

import numpy as np

from medml.imaging.measure.compilation import vector_kernel

VECTOR_LENGTH = 32  # the length of a span is a multiple of this, so that no loop has a scalar remainder
CURVATURE_NAMES = ("slope", "ridge", "valley", "blob", "pit", "saddle", "peaks")
_EPSILON = 1e-4  # offset inside logarithms, and the minimum prominence of a peak
_MIN_PEAK = 0.3  # like _EPSILON, relative to the mean absolute intensity of the nucleus


def sum_derivatives(
    pixels: np.ndarray, mask: np.ndarray, spans: np.ndarray, regions: np.ndarray, depth: int
) -> np.ndarray:
    """Return sums of derivatives over regions of float32 images, indexed by region, statistic and SIMD lane.

    A row of `spans` has a start in `pixels`, a length and a row stride, and belongs to its entry of `regions`, which
    ascend. `mask` has a weight of 0 or 1 per pixel. If `depth` is 1, the lanes are partial sums of one image. Otherwise
    `depth` images are interleaved, at most VECTOR_LENGTH, and each has a lane.
    """
    sums = np.zeros((regions[-1] + 1, 10, VECTOR_LENGTH), np.float32)
    lane_count = VECTOR_LENGTH if depth == 1 else depth
    _accumulate_derivatives(pixels, mask, spans, regions, depth, lane_count, sums.reshape(len(sums), -1))
    return sums


def compute_curvature(sums: np.ndarray, area: np.ndarray) -> dict[str, np.ndarray]:
    """Return the statistics of regions, from the sums of `sum_derivatives` with the statistic on the first axis."""
    means = np.divide(sums, area, dtype=np.float32, order="C")  # NumPy vectorizes only single-precision logarithms
    slope_squared, mean_squared, mean_cubed = means[6:9]
    variance = mean_squared + _EPSILON**2
    statistics = [
        *np.log(means[:6] + _EPSILON),
        np.log1p(sums[9], dtype=np.float64),
        np.log((np.sqrt(mean_squared) + _EPSILON) / (means[0] + _EPSILON)),
        means[0] / np.sqrt(slope_squared + _EPSILON**2),
        np.arcsinh(mean_cubed / (variance * np.sqrt(variance))),
    ]
    return dict(
        zip((*CURVATURE_NAMES, "sharpness", "evenness", "speckle"), np.array(statistics, np.float64), strict=True)
    )


@vector_kernel
def _accumulate_derivatives(
    pixels: np.ndarray,
    mask: np.ndarray,
    spans: np.ndarray,
    regions: np.ndarray,
    step: int,
    lane_count: int,
    sums: np.ndarray,
) -> None:
    zero, half, quarter = np.float32(0), np.float32(0.5), np.float32(0.25)
    for i in range(len(spans)):
        right, down, out = np.uint64(step), np.uint64(spans[i, 2]), sums[regions[i]]
        for start in range(spans[i, 0], spans[i, 0] + spans[i, 1], lane_count):
            for lane in range(lane_count):
                p = np.uint64(start + lane)
                nw, north, ne = pixels[p - down - right], pixels[p - down], pixels[p - down + right]
                west, center, east = pixels[p - right], pixels[p], pixels[p + right]
                sw, south, se = pixels[p + down - right], pixels[p + down], pixels[p + down + right]
                weight = mask[p]
                gradient = ((east - west) * (east - west) + (south - north) * (south - north)) * quarter * weight
                # The eigenvalues of the negated Hessian are mean ± anisotropy.
                mean = (center + center - (west + east + north + south) * half) * weight
                axial, diagonal = (west + east - north - south) * half, (nw + se - ne - sw) * quarter
                anisotropy = np.sqrt(axial * axial + diagonal * diagonal) * weight
                neighbor_max = max(max(max(west, east), max(north, south)), max(max(nw, ne), max(sw, se)))
                is_peak = (center > np.float32(_MIN_PEAK)) & (center - np.float32(_EPSILON) > neighbor_max)
                out[lane] += np.sqrt(gradient)  # the first six are in the order of CURVATURE_NAMES
                out[lane + VECTOR_LENGTH] += max(mean + anisotropy, zero)
                out[lane + 2 * VECTOR_LENGTH] += max(anisotropy - mean, zero)
                out[lane + 3 * VECTOR_LENGTH] += max(mean - anisotropy, zero)
                out[lane + 4 * VECTOR_LENGTH] += max(-mean - anisotropy, zero)
                out[lane + 5 * VECTOR_LENGTH] += max(anisotropy - abs(mean), zero)
                out[lane + 6 * VECTOR_LENGTH] += gradient
                out[lane + 7 * VECTOR_LENGTH] += mean * mean
                out[lane + 8 * VECTOR_LENGTH] += mean * mean * mean
                out[lane + 9 * VECTOR_LENGTH] += weight if is_peak else zero
