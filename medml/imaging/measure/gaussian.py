"""Gaussian smoothing of flat, zero-padded float32 images by normalized convolution (Knutsson and Westin 1993)."""

from collections.abc import Iterator

import numpy as np

from medml.imaging.measure.atlas import PADDING, Atlas
from medml.imaging.measure.compilation import vector_kernel

SIGMAS = (0.7, 1.4, 2.8)
_BLOCK_LENGTH = 2048  # float32 values that stay in the L1 cache between the passes of a convolution
_NO_DIVISORS = np.empty(0, np.float32)


class MaskedGaussian:
    """The Gaussian-weighted mean of the pixels on `mask`, truncated at `radius`.

    A span is a start, a length and the offset between neighbors. `row_spans` are convolved first, then `column_spans`,
    outside which no result is written. Both read `radius` pixels, rounded up to a multiple of 4, to either side.
    """

    def __init__(
        self,
        sigma: float,
        radius: int,
        mask: np.ndarray,
        row_spans: np.ndarray,
        column_spans: np.ndarray,
        buffer: np.ndarray,
    ) -> None:
        self._row_spans, self._column_spans = row_spans, column_spans
        self._weights = np.zeros(1 + radius + -radius % 4, np.float32)
        self._weights[: radius + 1] = np.exp(-0.5 * (np.arange(radius + 1) / sigma) ** 2)
        self._coverage, coverage = _NO_DIVISORS, np.empty(len(mask), np.float32)
        self.smooth_image(mask, buffer, coverage)
        self._coverage = coverage

    def smooth_image(self, image: np.ndarray, buffer: np.ndarray, out: np.ndarray) -> None:
        """`image` must be 0 off the mask, and `buffer` 0 outside `row_spans`."""
        _convolve_spans(image, self._row_spans, self._weights, _NO_DIVISORS, buffer)
        _convolve_spans(buffer, self._column_spans, self._weights, self._coverage, out)


class ScaleSpace:
    """The smoothing of each object's own pixels at each of SIGMAS, which all channels share."""

    def __init__(self, atlas: Atlas, mask: np.ndarray) -> None:
        self.mask = (mask & 1).astype(np.float32)
        self._buffer, self._smoothed = np.zeros((2, atlas.size), np.float32)
        row_spans, column_spans = atlas.list_spans(0), atlas.list_spans(1)
        row_spans[:, 0] -= 1  # the derivatives read one pixel around the box
        row_spans[:, 2] = 1
        self._filters = [
            MaskedGaussian(sigma, min(int(3 * sigma), PADDING - 1), self.mask, row_spans, column_spans, self._buffer)
            for sigma in SIGMAS
        ]

    def iter_levels(self, image: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the atlas `image` smoothed at each scale. Each result overwrites the previous one."""
        for gaussian in self._filters:
            gaussian.smooth_image(image, self._buffer, self._smoothed)
            yield self._smoothed


@vector_kernel
def _convolve_spans(
    source: np.ndarray, spans: np.ndarray, weights: np.ndarray, divisors: np.ndarray, target: np.ndarray
) -> None:
    """Convolve along one axis with symmetric `weights`, four pairs per pass. Divide by `divisors`, if not empty."""
    for i in range(len(spans)):
        stop, step = spans[i, 0] + spans[i, 1], spans[i, 2]
        for start in range(spans[i, 0], stop, _BLOCK_LENGTH):
            out, center, block_divisors = (
                target[start : min(start + _BLOCK_LENGTH, stop)],
                source[start:],
                divisors[start:],
            )
            for k in range(1, len(weights), 4):
                weight, a, b, c, d = weights[0], weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
                low, high, is_divided = start - k * step, start + k * step, k + 4 == len(weights) and len(divisors) > 0
                a0, b0, c0, d0 = source[low:], source[low - step :], source[low - 2 * step :], source[low - 3 * step :]
                a1, b1 = source[high:], source[high + step :]
                c1, d1 = source[high + 2 * step :], source[high + 3 * step :]
                for p in range(len(out)):
                    total = weight * center[p] if k == 1 else out[p]
                    total += a * (a0[p] + a1[p]) + b * (b0[p] + b1[p]) + c * (c0[p] + c1[p]) + d * (d0[p] + d1[p])
                    out[p] = total / (block_divisors[p] + np.float32(1e-20)) if is_divided else total
