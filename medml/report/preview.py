"""A montage of several fields with the boundaries of their nuclei and cells, and their spots."""

from collections.abc import Sequence
from itertools import chain

import cv2
import numpy as np

from medml.config import Config
from medml.report.crops import BOUNDARY_COLOR, CELL_COLOR, draw_spots

_PANEL_SIZE = 640  # pixels
_CAPTION_HEIGHT = 26
_MAX_COLUMNS = 3
_MIN_DIAMETER = 14  # displayed pixels per nucleus; a field that does not fit at this scale is cropped


def render_preview(fields: Sequence[tuple[str, np.ndarray]]) -> bytes:
    """Return a PNG with a panel for each (caption, result of `draw_boundaries`) of `fields`."""
    overlays = [overlay for _, overlay in fields]
    column_count = min(_MAX_COLUMNS, len(fields))
    height, width = _CAPTION_HEIGHT + max(map(len, overlays)) + 4, _PANEL_SIZE + 4
    montage = np.full((-(-len(fields) // column_count) * height, column_count * width, 3), 48, np.uint8)
    for index, (caption, overlay) in enumerate(fields):
        panel = np.pad(overlay, ((_CAPTION_HEIGHT, 0), (0, _PANEL_SIZE - overlay.shape[1]), (0, 0)))
        cv2.putText(panel, caption[-64:], (6, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255), 1, cv2.LINE_AA)
        top, left = index // column_count * height, index % column_count * width
        montage[top : top + len(panel), left : left + _PANEL_SIZE] = panel
    return cv2.imencode(".png", montage)[1].tobytes()


def select_display_channel(config: Config, channels: Sequence[str]) -> str:
    """Return the channel on which the boundaries of the study's objects are best judged."""
    spot_channels = (settings.channel[0] for settings in config.segment.spots.values())
    return next(chain(spot_channels, config.segment.cells, channels))


def draw_boundaries(
    image: np.ndarray, label_image: np.ndarray, cells: np.ndarray | None = None, spots: np.ndarray | None = None
) -> np.ndarray:
    """Return `image`, or the center of a large one, as a gray BGR image with the boundaries of `label_image`.

    `cells` is another label image, and `spots` has rows of x and y.
    """
    mean_area = np.count_nonzero(label_image) / label_image.max() if label_image.any() else np.inf
    scale = max(_PANEL_SIZE / max(image.shape), min(1, _MIN_DIAMETER / (2 * np.sqrt(mean_area / np.pi))))
    crop_size = round(_PANEL_SIZE / scale)
    center = tuple(slice(start := max(0, (length - crop_size) // 2), start + crop_size) for length in image.shape)
    size = [int(np.clip(length * scale, 1, _PANEL_SIZE)) for length in image[center].shape[::-1]]
    image = cv2.resize(image[center].astype(np.float32), size, interpolation=cv2.INTER_AREA)

    low, high = np.percentile(image, [1, 99.8])
    gray = 255 * np.clip((image - low) / (high - low or 1), 0, 1) ** 0.7  # gamma < 1 brightens dim nuclei
    overlay = np.repeat(gray.astype(np.uint8)[..., None], 3, axis=2)
    thickness = int(np.clip(round(scale + 0.2), 1, 3))
    for labels, color in ((cells, CELL_COLOR), (label_image, BOUNDARY_COLOR)):
        if labels is not None:
            resized = cv2.resize(labels[center], size, interpolation=cv2.INTER_NEAREST_EXACT)
            overlay[thickness:][resized[thickness:] != resized[:-thickness]] = color
            overlay[:, thickness:][resized[:, thickness:] != resized[:, :-thickness]] = color
    if spots is not None:
        draw_spots(overlay, (spots + 0.5 - [center[1].start, center[0].start]) * scale - 0.5, 3 + scale)
    return overlay
