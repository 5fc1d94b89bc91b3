"""Detection of nuclei that are dark on a bright background."""

import cv2
import numpy as np

from medml.errors import MedmlError
from medml.imaging.diameter import find_nuclear_scale, select_window

SAMPLE_SIDE = 128
MAX_DEVIATION = 8  # in mean absolute deviations
MAX_SKEWNESS = -0.15  # bright nuclei give a positive one, and noise one near 0
MIN_EVIDENCE = 10  # about that of one nucleus
MIN_EVIDENCE_RATIO = 5


class DarkNucleiError(MedmlError):
    """The image shows nuclei only when it is inverted."""


def validate_polarity(plane: np.ndarray) -> None:
    """Raise DarkNucleiError if the network recognizes far more nuclei in the negative of `plane` than in `plane`."""
    if _compute_detail_skewness(plane) > MAX_SKEWNESS:  # spares nearly every field the network's passes
        return
    window = select_window(plane)
    evidence = find_nuclear_scale(window.max() - window).evidence
    if evidence > MIN_EVIDENCE and evidence > MIN_EVIDENCE_RATIO * find_nuclear_scale(window).evidence:
        raise DarkNucleiError(
            "the nuclei are dark on a bright background: invert the image, or give masks with images.masks"
        )


def _compute_detail_skewness(plane: np.ndarray) -> float:
    """Return the skewness of a high-pass filtered sample of `plane`, with outliers clipped."""
    step = max(1, min(plane.shape) // SAMPLE_SIDE)
    sample = plane[::step, ::step].astype(np.float32)
    detail = (sample - cv2.blur(sample, (SAMPLE_SIDE // 3,) * 2)).astype(np.float64)
    limit = MAX_DEVIATION * np.abs(detail).mean()
    detail = detail.clip(-limit, limit)
    detail -= detail.mean()
    return float((detail * detail * detail).mean() / (detail.std() ** 3 or 1))
