"""Detection of the channel that shows the nuclear stain."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

_MAX_CROP_SIDE = 768  # pixels: only a central crop is scored
_MIN_AREA = 12
_MIN_COVERAGE = 0.08  # the fraction of a field that nuclei cover, unless cells are sparse


def find_nuclear_channel(fields: Iterable[Sequence[np.ndarray]]) -> int:
    """Return the index of the channel with the highest mean score. Each field is a 2-D image per channel."""
    return int(np.argmax(np.mean([_score_channels(field) for field in fields], axis=0)))


def _score_channels(channels: Sequence[np.ndarray]) -> list[float]:
    """Score each channel, halving the score if its objects enclose those of another high-scoring channel."""
    results = [_score_image(image) for image in channels]
    return [
        score / 2 if any(other > 0.6 * score and _contains_mask(mask, inner) for other, inner in results) else score
        for score, mask in results
    ]


def _score_image(image: np.ndarray) -> tuple[float, np.ndarray]:
    """Return how well round objects on a uniform background describe `image`, from 0 to 1, and their mask."""
    top, left = (max(0, (side - _MAX_CROP_SIDE) // 2) for side in image.shape)
    crop = image[top : top + _MAX_CROP_SIDE, left : left + _MAX_CROP_SIDE]
    image = cv2.GaussianBlur(crop.astype(np.float32), (0, 0), 1)
    low, high = np.percentile(image, [1, 99.8])
    levels = (255 * np.sqrt(np.clip((image - low) / (high - low or 1), 0, 1))).astype(np.uint8)
    mask = cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[1]
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    areas = np.array([cv2.contourArea(contour) for contour in contours])
    perimeters = np.array([cv2.arcLength(contour, True) for contour in contours])
    is_large = areas >= _MIN_AREA
    if not is_large.any() or mask.all():
        return 0.0, mask
    roundness = (4 * np.pi * (areas[is_large] / perimeters[is_large]) ** 2).sum() / areas.sum()
    r_squared = np.corrcoef(levels.ravel(), mask.ravel())[0, 1] ** 2
    return float(r_squared * roundness * min(1, mask.mean() / _MIN_COVERAGE) ** 0.5), mask


def _contains_mask(outer: np.ndarray, inner: np.ndarray) -> bool:
    """Return whether `inner` is under 70% of the area of `outer`, and intersects most objects of `outer`."""
    if not 0 < inner.sum() < 0.7 * outer.sum():
        return False
    label_image = cv2.connectedComponents(outer)[1]
    return bool(np.isin(label_image[outer > 0], label_image[inner > 0]).mean() > 0.8)
