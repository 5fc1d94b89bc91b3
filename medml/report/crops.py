"""Crops of single nuclei, and their encoding as data URIs for offline pages."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce

import cv2
import numpy as np
from numpy.typing import ArrayLike

MAX_CROP_SIZE = 96  # pixels; a larger window is downsampled
_MARGIN = 8  # pixels
_MIN_WHITE_TO_NOISE = 20  # so that a channel in which most cells are negative stays dark
BOUNDARY_COLOR = (66, 228, 240)  # yellow, in BGR order
CELL_COLOR, SPOT_COLOR = (233, 180, 86), (0, 130, 255)  # sky blue and orange
# Names and BGR values. Where many stains overlap, a gray nucleus would wash out their hues.
_FEW_COLORS = {"grey": (1, 1, 1), "green": (0, 1, 0), "magenta": (1, 0, 1)}
_MANY_COLORS = {
    "blue": (1, 0.3, 0),
    "green": (0, 0.6, 0),
    "red": (0, 0, 0.7),
    "magenta": (0.4, 0, 0.4),
    "yellow": (0, 0.35, 0.35),
    "cyan": (0.3, 0.3, 0),
}


@dataclass(frozen=True)
class Crop:
    """A square window centered on a nucleus.

    Attributes
    ----------
    pixels : ndarray of float32, shape (channel_count, size, size)
        Intensity above the field's background; 0 outside the field.
    boundary : ndarray, shape (vertex_count, 2)
        The nucleus's polygon, as x and y in `pixels`.
    white_levels : ndarray, shape (channel_count,)
        The intensity to display as white if this crop is scaled on its own.
    point : tuple of int
        The field coordinates x and y of a pixel that belongs to the nucleus, even if it is not convex.
    radius : float
        The equivalent radius of the nucleus, in field pixels.
    cell_boundary, spots : ndarray, shape (point_count, 2)
        The cell's polygon and the positions of its spots, like `boundary`. Empty if the study has none.
    """

    pixels: np.ndarray
    boundary: np.ndarray
    white_levels: np.ndarray
    point: tuple[int, int]
    radius: float
    cell_boundary: np.ndarray
    spots: np.ndarray

    @property
    def spot_radius(self) -> float:
        """The radius of the circle that marks a spot, in `pixels`."""
        return self.pixels.shape[1] / 32

    def format_boundary_path(self) -> str:
        """Return an SVG path of the nucleus, the cell and a circle around each spot."""
        polygons = (polygon for polygon in (self.boundary, self.cell_boundary) if len(polygon))
        paths = ["M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in polygon) + "Z" for polygon in polygons]
        radius = round(self.spot_radius, 1)
        return "".join(paths + [f"M{x:.1f},{y - radius:.1f}a{radius},{radius} 0 1 0 .01,0" for x, y in self.spots])


def choose_window_size(areas: ArrayLike, diameter_count: float) -> int:
    """Return `diameter_count` times the upper quartile of the equivalent diameters, in pixels."""
    return max(round(diameter_count * 2 * np.sqrt(np.quantile(np.asarray(areas), 0.75) / np.pi)), 32)


def extract_crops(
    channels: Iterable[np.ndarray],
    label_image: np.ndarray,
    nuclei: Iterable[tuple[int, float, float]],
    size: int,
    cells: np.ndarray | None = None,
    spots: np.ndarray | None = None,
) -> Iterator[Crop]:
    """Yield a window of `size` pixels for each (label, x, y) of `nuclei`. The first of `channels` is nuclear.

    `cells` is a label image, and `spots` has rows of label, x and y.
    """
    images, spots = list(channels), np.empty((0, 3)) if spots is None else spots
    backgrounds = np.array([_compute_percentile(image[::4, ::4], 5) for image in images], np.float32)
    noise = [np.nanmedian(np.abs(np.diff(image[::16].astype(np.float32), append=0))) for image in images[1:]]
    min_white_levels = _MIN_WHITE_TO_NOISE * np.nan_to_num([0, *noise], posinf=0)
    output_size, center = min(size, MAX_CROP_SIZE), size // 2
    for label, x, y in nuclei:
        left, top = round(x) - center, round(y) - center
        mask = (_extract_window(label_image, left, top, size, 0) == label).astype(np.uint8)
        if not mask.any():  # a ring or a disconnected object that is larger than the window
            mask[center, center] = 1
        planes = [
            _extract_window(image, left, top, size, background) - background
            for image, background in zip(images, backgrounds, strict=True)
        ]
        planes = [np.where((plane > 0) & (plane < np.inf), plane, 0) for plane in planes]
        # The signal of a non-nuclear channel can be outside `mask`.
        white_levels = [_compute_percentile(plane, 99) for plane in (planes[0][mask > 0], *planes[1:])]
        rows, columns = np.nonzero(mask)
        nearest = np.argmin((rows - center) ** 2 + (columns - center) ** 2)
        cell_mask = None if cells is None else _extract_window(cells, left, top, size, 0) == label
        yield Crop(
            pixels=np.array([cv2.resize(plane, (output_size,) * 2, interpolation=cv2.INTER_AREA) for plane in planes]),
            boundary=_trace_boundary(mask) * output_size / size,
            white_levels=np.maximum(white_levels, min_white_levels),
            point=(left + int(columns[nearest]), top + int(rows[nearest])),
            radius=float(np.sqrt(len(rows) / np.pi)),
            cell_boundary=_trace_boundary(cell_mask) * output_size / size,
            spots=(spots[spots[:, 0] == label, 1:] - [left, top] + 0.5) * output_size / size,
        )


def _compute_percentile(values: np.ndarray, percent: float) -> float:
    """Like `numpy.nanpercentile`, whose overhead is several times the cost of sorting a crop."""
    values = np.sort(values[~np.isnan(values)].astype(np.float32))
    if not len(values):
        return np.nan
    index, fraction = divmod((len(values) - 1) * percent / 100, 1)
    low, high = values[int(index)], values[int(index) + (fraction > 0)]
    return low + (high - low) * fraction


def _trace_boundary(mask: np.ndarray | None) -> np.ndarray:
    """Return the polygon of the largest component of `mask`. Where the window cuts it, the polygon runs outside."""
    if mask is None or not mask.any():
        return np.empty((0, 2))
    padded = cv2.copyMakeBorder(mask.view(np.uint8), _MARGIN, _MARGIN, _MARGIN, _MARGIN, cv2.BORDER_REPLICATE)
    contours = cv2.findContours(padded, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    return cv2.approxPolyDP(max(contours, key=len), 0.6, closed=True)[:, 0] + 0.5 - _MARGIN


def _extract_window(image: np.ndarray, left: int, top: int, size: int, fill_value: float) -> np.ndarray:
    window = np.full((size, size), fill_value, np.result_type(image, np.float32))
    overlap = image[max(top, 0) : top + size, max(left, 0) : left + size]
    row, column = max(-top, 0), max(-left, 0)
    window[row : row + overlap.shape[0], column : column + overlap.shape[1]] = overlap
    return window


def compute_white_levels(crops: Sequence[Crop]) -> np.ndarray:
    """Return one white level per channel for all `crops`, so that their brightness is comparable."""
    return np.percentile([crop.white_levels for crop in crops], 90, axis=0) if crops else np.empty(0)


def scale_to_uint8(pixels: np.ndarray, white_levels: np.ndarray) -> np.ndarray:
    """Scale each channel of `pixels`, of shape (channel_count, size, size), so that its white level is 255."""
    scale = 255 / np.where(white_levels > 0, white_levels, 1)
    return np.rint(np.minimum(pixels * scale[:, None, None], 255)).astype(np.uint8)


def get_channel_colors(channel_count: int) -> dict[str, tuple[float, ...]]:
    """Return the name and BGR value of the color of each channel that a composite shows."""
    colors = _FEW_COLORS if channel_count <= len(_FEW_COLORS) else _MANY_COLORS
    return dict(list(colors.items())[:channel_count])


@cache
def _tabulate_complements(channel_count: int) -> np.ndarray:
    """Return 1 minus the BGR value, indexed by channel and gray level."""
    colors = np.array(list(get_channel_colors(channel_count).values()))
    return 1 - np.arange(256)[:, None] / 255 * colors[:, None]


def render_crop(crop: Crop, white_levels: np.ndarray, channel: int | None = None) -> np.ndarray:
    """Return a BGR composite of the channels, or one `channel` in gray, with the boundaries and spots drawn on it."""
    planes = scale_to_uint8(crop.pixels, white_levels)[slice(None) if channel is None else [channel]]
    # The screen blend mode: the complements of the channels' colors multiply.
    complements = zip(planes, _tabulate_complements(len(planes)), strict=False)
    product = reduce(np.multiply, (table.take(plane, axis=0) for plane, table in complements))
    composite = np.rint(255 * (1 - product)).astype(np.uint8)
    for polygon, color in ((crop.cell_boundary, CELL_COLOR), (crop.boundary, BOUNDARY_COLOR)):
        fixed_point_vertices = np.rint((polygon - 0.5) * 16).astype(np.int32)
        if len(polygon):
            cv2.polylines(composite, [fixed_point_vertices], True, color, 1, cv2.LINE_AA, shift=4)
    draw_spots(composite, crop.spots - 0.5, crop.spot_radius)
    return composite


def draw_spots(image: np.ndarray, positions: np.ndarray, radius: float) -> None:
    """Circle each (x, y) of `positions` in the BGR `image`."""
    for center in np.rint(positions * 16).astype(int).tolist():
        cv2.circle(image, center, round(radius * 16), SPOT_COLOR, 1, cv2.LINE_8, shift=4)


def encode_data_uri(image: np.ndarray, quality: int = 90) -> str:
    """Encode an 8-bit grayscale or BGR image as a JPEG data URI."""
    _, encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1])
    return "data:image/jpeg;base64," + base64.b64encode(encoded.tobytes()).decode()
