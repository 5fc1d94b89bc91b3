"""The test for blank fields, in which the network can take noise for faint nuclei."""

import cv2
import numpy as np

from medml.imaging.background import fit_polynomial_surface
from medml.imaging.contrast import clip_hot_pixels
from medml.imaging.filters import apply_gaussian_filter, downsample_image, estimate_quantile
from medml.imaging.noise import estimate_gray_step, estimate_pixel_noise

BLOB_DIAMETER = 4  # pixels: the test downsamples nuclei to this


def has_blobs(plane: np.ndarray, diameter: float) -> bool:
    """Return whether `plane` has a blob of about `diameter` that noise, quantization and shading do not explain."""
    noise, gray_step = estimate_pixel_noise(plane), estimate_gray_step(plane)
    factor = max(diameter / BLOB_DIAMETER, 1)
    smooth = apply_gaussian_filter(_pad_crop(downsample_image(clip_hot_pixels(plane).astype(np.float32), factor)), 0.5)
    kernel = np.array([[-0.5, 0, 1, 0, -0.5]], np.float32)
    dxx, dyy = (cv2.filter2D(smooth, -1, taps, borderType=cv2.BORDER_REFLECT) for taps in (kernel, kernel.T))
    # A blob has curvature along both axes. Gradients, stripes and straight edges do not.
    bright, dark = np.maximum(np.minimum(dxx, dyy), 0), np.minimum(np.maximum(dxx, dyy), 0)
    max_response = float(bright.max())
    response_sd = 0.78 * noise / factor  # assuming independent pixels
    rounding_error = 1e-5 * cv2.norm(smooth, cv2.NORM_INF)
    if max_response <= max(7.5 * response_sd, 1.5 * gray_step, 0.03 * float(np.ptp(smooth)), rounding_error):
        return False
    # Correlated noise passes that test, but it is faint and has as many dark blobs as bright ones.
    is_strong = max_response > max(4 * noise, 10 * gray_step, 0.15 * estimate_quantile(smooth, 0.1))
    return is_strong or bool(np.sum(np.float64(bright) ** 4) > 4 * np.sum(np.float64(dark) ** 4))


def _pad_crop(image: np.ndarray) -> np.ndarray:
    """Surround a crop under two diameters wide with background, so that a nucleus that fills it is a blob."""
    if max(image.shape) >= 2 * BLOB_DIAMETER:
        return image
    residuals = image - fit_polynomial_surface(image, degree=1)  # or the bright side of a gradient would be one too
    return np.pad(residuals, 2, constant_values=estimate_quantile(residuals, 0.1)) + image.min()
