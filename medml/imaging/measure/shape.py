"""Size and shape of the mask. Columns that scikit-image also has keep its names and definitions."""

import numpy as np

from medml.imaging.measure.compilation import kernel
from medml.imaging.measure.hull import measure_hull
from medml.imaging.measure.objects import Columns, ObjectBatch, divide_or_zero

# The perimeter contribution of an edge pixel, by its number of adjacent (row) and diagonal (column) edge pixels.
_STEP_LENGTH = np.zeros((5, 5))
_STEP_LENGTH[2:4, :3] = 1
_STEP_LENGTH[0, 2] = _STEP_LENGTH[1, 3] = np.sqrt(2)
_STEP_LENGTH[1, 1:3] = (1 + np.sqrt(2)) / 2


def measure_shape(objects: ObjectBatch) -> Columns:
    major, minor = _compute_axis_variances(objects.moments)
    return {
        **measure_basic_shape(objects),
        "axis_major_length": 4 * np.sqrt(major),
        "axis_minor_length": 4 * np.sqrt(minor),
        **_measure_hu_moments(objects),
    }


def measure_basic_shape(objects: ObjectBatch) -> Columns:
    """Measure the columns that the context family also uses for a group of objects."""
    major, minor = _compute_axis_variances(objects.moments)
    perimeter = _measure_perimeter(objects)
    return {
        "log_area": np.log(objects.area),
        "perimeter": perimeter,
        "compactness": perimeter**2 / (4 * np.pi * objects.area),
        "elongation": compute_elongation(objects.moments),
        "ellipse_fill": objects.area / (4 * np.pi * np.sqrt((major + 1 / 12) * (minor + 1 / 12))),
        **measure_hull(objects),
    }


def measure_eccentricity(objects: ObjectBatch) -> np.ndarray:
    major, minor = _compute_axis_variances(objects.moments)
    return np.sqrt(divide_or_zero(major - minor, major))


def compute_elongation(moments: np.ndarray) -> np.ndarray:
    """Return the log of the axis ratio. The variance of a pixel, 1/12, keeps it finite for a line."""
    major, minor = _compute_axis_variances(moments)
    return np.log((major + 1 / 12) / (minor + 1 / 12)) / 2


def _compute_axis_variances(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    total, difference = moments[0].real, np.abs(moments[1])
    return (total + difference) / 2, np.maximum(total - difference, 0) / 2


def _measure_perimeter(objects: ObjectBatch) -> np.ndarray:
    edges, perimeter = objects.edges, np.empty(objects.count)
    _sum_step_lengths(edges.starts, edges.atlas_indices, objects.atlas.strides, edges.mask, perimeter)
    return perimeter


def _measure_hu_moments(objects: ObjectBatch) -> Columns:
    """Measure Hu's (1962) invariants from complex moments. Roots reduce each to degree 1, which shortens the tails."""
    c11, c20 = objects.moments[:2] / objects.area
    c30, c21 = objects.moments[2:] / objects.area**1.5
    mixed, skew = (c20 * c21.conj() ** 2).real, c30 * c21.conj() ** 3
    return {
        "hu_1": c11.real,
        "hu_2_root": np.abs(c20),
        "hu_3_root": np.abs(c30),
        "hu_4_root": np.abs(c21),
        "hu_5_root": np.sign(skew.real) * np.abs(skew.real) ** 0.25,
        "hu_6_root": np.cbrt(mixed),
        "hu_7_root": np.abs(skew.imag) ** 0.25,  # its sign only distinguishes mirror images
    }


@kernel
def _sum_step_lengths(
    starts: np.ndarray, indices: np.ndarray, strides: np.ndarray, mask: np.ndarray, sums: np.ndarray
) -> None:
    for i in range(len(sums)):
        total, right, down = 0.0, np.uint64(1), np.uint64(strides[i])
        for k in range(starts[i], starts[i + 1]):
            p = np.uint64(indices[k])
            adjacent = mask[p - right] + mask[p + right] + mask[p - down] + mask[p + down]
            diagonal = mask[p - down - right] + mask[p - down + right] + mask[p + down - right] + mask[p + down + right]
            total += _STEP_LENGTH[adjacent, diagonal]
        sums[i] = total
