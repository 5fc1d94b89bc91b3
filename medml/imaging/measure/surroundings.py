"""The nuclear channel around the edge and the centroid, sampled regardless of the labels.

These columns change little if the segmentation splits a lobed nucleus or merges the nuclei of a binuclear cell.
"""

import numpy as np

from medml.imaging.measure.compilation import kernel, vector_kernel
from medml.imaging.measure.objects import Channel, Columns, ObjectBatch, divide_or_zero
from medml.imaging.measure.sampling import DIRECTIONS, RAY_COUNT, RAY_RADII, sample_pattern

HALO_OFFSETS = {"in3": -3, "in1": -1, "out1": 1, "out2": 2, "out3": 3, "out5": 5, "out8": 8}  # pixels
_CONTACT = list(HALO_OFFSETS).index("out2")  # another object at this offset is in contact
_SOBEL_SMOOTHING, _SOBEL_DERIVATIVE = np.array([[1, 6, 15, 20, 15, 6, 1], [-1, -4, -5, 0, 5, 4, 1]])
_ZONE_BOUNDS = np.array([0, 2, 4, 6, 8, 11, len(RAY_RADII)])  # indices into the samples of a ray
_TWOFOLD = DIRECTIONS.conj() ** 2 / RAY_COUNT  # the second angular harmonic
_MAX_INTENSITY = 3  # relative to the nucleus, so that a bright neighbor is not an outlier


def measure_halo(objects: ObjectBatch, channel: Channel) -> Columns:
    """Measure the intensity profile across the boundary, separately where it faces background and other objects."""
    edges = objects.edges
    normals = np.empty(edges.starts[-1], np.complex128)
    _compute_normals(edges.starts, edges.atlas_indices, objects.atlas.strides, objects.mask, normals)
    offsets = np.array(list(HALO_OFFSETS.values()))
    values, labels = sample_pattern(channel.image, objects.labels, edges.x + 1j * edges.y, normals, offsets)
    sums = np.empty((4, len(HALO_OFFSETS), objects.count))
    _sum_halo(edges.starts, objects.runs.ids, channel.normalizer, values, labels, _CONTACT, sums)
    fraction, total, squares, contact_mean = sums / edges.counts
    mean = divide_or_zero(total, fraction)
    sd = np.sqrt(np.maximum(divide_or_zero(squares, fraction) - mean**2, 0))
    root_mean = np.sqrt(mean.clip(0, _MAX_INTENSITY))
    return {
        **{f"halo_mean_{name}": row for name, row in zip(HALO_OFFSETS, root_mean, strict=True)},
        **{f"halo_sd_{name}": row for name, row in zip(HALO_OFFSETS, np.log(sd + 0.01), strict=True)},
        "seam_share": np.sqrt(1 - fraction[_CONTACT]),
        "seam_brightness": divide_or_zero(contact_mean[1], 1 - fraction[_CONTACT]),
    }


def measure_zones(objects: ObjectBatch, channel: Channel, ray_values: np.ndarray, ray_labels: np.ndarray) -> Columns:
    """Measure the intensity and its angular variation in concentric zones around the centroid."""
    profiles = np.zeros((len(_ZONE_BOUNDS) - 1, objects.count, RAY_COUNT))
    _average_zones(ray_values, ray_labels, channel.normalizer, _ZONE_BOUNDS, profiles)
    harmonic = profiles @ _TWOFOLD.real + 1j * (profiles @ _TWOFOLD.imag)
    sorted_profiles = np.sort(profiles)
    statistics = {
        "mean": np.sqrt(profiles.mean(2)),
        "low": np.sqrt(sorted_profiles[..., RAY_COUNT // 4]),
        "high": np.sqrt(sorted_profiles[..., -1]),
        "twofold": np.sqrt(np.abs(harmonic)),
        "along": np.arcsinh(100 * (harmonic * objects.orientation).real),
    }
    return {f"zone_{name}_{k}": row for name, rows in statistics.items() for k, row in enumerate(rows, 1)}


@kernel
def _compute_normals(
    starts: np.ndarray, indices: np.ndarray, strides: np.ndarray, mask: np.ndarray, normals: np.ndarray
) -> None:
    """Compute outward unit normals from the 7 x 7 Sobel gradient of `mask` at `indices`; 0 where that is 0."""
    for i in range(len(strides)):
        for k in range(starts[i], starts[i + 1]):
            x = y = 0
            for row in range(7):
                start = indices[k] + (row - 3) * strides[i] - 3
                for column in range(7):
                    value = mask[np.uint64(start + column)]
                    x += value * _SOBEL_SMOOTHING[row] * _SOBEL_DERIVATIVE[column]
                    y += value * _SOBEL_DERIVATIVE[row] * _SOBEL_SMOOTHING[column]
            length = max(np.sqrt(x * x + y * y), 1.0)
            normals[k] = complex(-x / length, -y / length)


@vector_kernel
def _average_zones(
    values: np.ndarray, labels: np.ndarray, normalizer: np.ndarray, bounds: np.ndarray, profiles: np.ndarray
) -> None:
    """Average each ray's clipped, relative intensity by zone. It is 0 outside the image, where labels are negative."""
    for i in range(len(values)):
        for zone in range(len(profiles)):
            start, stop = bounds[zone], bounds[zone + 1]
            out, gain, weight = profiles[zone, i], normalizer[i], 1 / (stop - start)
            for k in range(start, stop):
                for ray in range(values.shape[2]):
                    value = min(max(values[i, k, ray] * gain, np.float32(0)), np.float32(_MAX_INTENSITY))
                    out[ray] += value * weight * (labels[i, k, ray] >= 0)


@vector_kernel
def _sum_halo(
    starts: np.ndarray,
    ids: np.ndarray,
    normalizer: np.ndarray,
    values: np.ndarray,
    labels: np.ndarray,
    contact: int,
    sums: np.ndarray,
) -> None:
    """Sum the powers 0, 1 and 2 of the values off other objects, and the values whose edge pixel is in contact."""
    for i in range(len(ids)):
        label, scale = np.int32(ids[i]), np.float64(normalizer[i])
        for k in range(values.shape[1]):
            count = total = squares = contact_sum = 0.0
            for p in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                value = values[p, k] * scale
                if labels[p, k] <= 0 or labels[p, k] == label:
                    count, total, squares = count + 1, total + value, squares + value * value
                if labels[p, contact] > 0 and labels[p, contact] != label:
                    contact_sum += value
            sums[0, k, i], sums[1, k, i], sums[2, k, i], sums[3, k, i] = count, total, squares, contact_sum
