"""Features of a nucleus and its neighbors, which distinguish binuclear, polylobed and anaphase cells."""

import numpy as np

from medml.imaging.measure.compilation import kernel
from medml.imaging.measure.objects import Channel, Columns, ObjectBatch, divide_or_zero
from medml.imaging.measure.patches import measure_patches
from medml.imaging.measure.ring import Rings
from medml.imaging.measure.runs import Runs, find_group_bounds
from medml.imaging.measure.sampling import RAY_COUNT, RAY_PATTERN, RAY_RADII, sample_pattern
from medml.imaging.measure.shape import measure_basic_shape
from medml.imaging.measure.surroundings import measure_halo, measure_zones

MAX_AREA_RATIO = 20  # an object with over this many times the area cannot belong to the same cell
_GROUP_SHAPE = ("log_area", "compactness", "elongation", "ellipse_fill", "concavity", "dent_1", "dent_2", "dent_3")
_MAX_RADIUS = 6  # in nucleus radii: just beyond the last sample of a ray


def measure_context(objects: ObjectBatch, shapes: Columns, all_runs: Runs, rings: Rings, channel: Channel) -> Columns:
    """Measure `objects`, a batch of `all_runs`. `shapes` has their columns from `measure_basic_shape`."""
    ray_values, ray_labels = sample_pattern(
        channel.image, objects.labels, objects.runs.centroid, objects.radius, RAY_PATTERN
    )
    return {
        **_measure_group(objects, shapes, all_runs, rings),
        **_measure_neighbors(objects, all_runs, channel, ray_labels),
        **measure_halo(objects, channel),
        **measure_zones(objects, channel, ray_values, ray_labels),
        **measure_patches(objects, channel),
    }


def _measure_group(objects: ObjectBatch, shapes: Columns, all_runs: Runs, rings: Rings) -> Columns:
    """Measure the union of each nucleus and the objects that overlap its ring."""
    indices, members = _find_neighbor_pairs(objects, all_runs, rings.overlap_indices, rings.overlap_ids)
    sizes = np.bincount(indices)
    columns = {name: shapes[name].copy() for name in _GROUP_SHAPE}  # most groups have one member
    if (is_grouped := sizes[indices] > 1).any():
        group_runs = all_runs.group_objects(indices[is_grouped], members[is_grouped])
        group_shapes = measure_basic_shape(ObjectBatch(group_runs, objects.labels))
        for name, column in columns.items():
            column[sizes > 1] = group_shapes[name]
    overlap = np.bincount(rings.overlap_indices, rings.overlap_lengths, objects.count)
    return {
        "crowding": np.sqrt(divide_or_zero(overlap, overlap + rings.area)),
        "group_members": np.log(sizes),
        "group_share": objects.area / np.bincount(indices, all_runs.area[members]),
        **{f"group_{name}": column for name, column in columns.items()},
    }


def _measure_neighbors(objects: ObjectBatch, all_runs: Runs, channel: Channel, ray_labels: np.ndarray) -> Columns:
    """Measure the objects that the rays intersect. `ray_labels` is indexed by object, radius and ray."""
    entry_radii, gaps = np.empty((2, objects.count, RAY_COUNT))
    entries = np.empty((ray_labels.size, 2), np.int64)
    entry_count = _trace_rays(ray_labels, objects.runs.ids, RAY_RADII, entry_radii, gaps, entries)
    gap = gaps.min(1).clip(0.25, _MAX_RADIUS)
    indices, members = _find_neighbor_pairs(objects, all_runs, *entries[:entry_count].T)
    is_self = all_runs.ids[members] == objects.runs.ids[indices]
    offsets = all_runs.centroid[members] - objects.runs.centroid[indices]
    separation = np.abs(offsets) - np.sqrt(all_runs.area[members] / np.pi)
    separation[is_self] = np.inf
    minima = np.flatnonzero(separation == np.minimum.reduceat(separation, find_group_bounds(indices)[:-1])[indices])
    selected = minima[find_group_bounds(indices[minima])[:-1]]
    nearest, exists = members[selected], ~is_self[selected]
    abs_mean, orientation = _get_mean_and_orientation(all_runs, channel, nearest)
    distance = np.abs(offsets[selected])
    direction = divide_or_zero(offsets[selected], distance)
    area_contrast = (all_runs.area[nearest] - objects.area) / (all_runs.area[nearest] + objects.area)
    mean_contrast = divide_or_zero(abs_mean - channel.abs_mean, abs_mean + channel.abs_mean)
    similarity = exists * np.exp(-3 * np.abs(area_contrast) - 5 * np.abs(mean_contrast))
    return {
        "neighbour_count": np.log(np.bincount(indices)),
        "neighbour_cover": np.sqrt((entry_radii < 3).mean(1)),
        "neighbour_gap": np.log(gap),
        "nearest_distance": np.where(exists, distance / objects.radius, _MAX_RADIUS + 1).clip(0, _MAX_RADIUS + 1),
        "nearest_larger": area_contrast,
        "nearest_brighter": mean_contrast,
        "nearest_elongation": exists * np.abs(orientation),
        "nearest_twin": similarity,
        "nearest_close_twin": similarity / (4 * gap),
        "nearest_parallel": np.arcsinh(20 * similarity * (objects.orientation * orientation.conj()).real),
        "nearest_in_line": np.arcsinh(10 * similarity * (objects.orientation * direction.conj() ** 2).real),
    }


def _get_mean_and_orientation(all_runs: Runs, channel: Channel, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `abs_mean` and `orientation` at `indices` of `all_runs`, measuring objects outside the batch."""
    objects = channel.objects
    abs_mean, orientation = np.empty(len(all_runs.ids)), np.empty(len(all_runs.ids), np.complex128)
    batch = np.searchsorted(all_runs.ids, objects.runs.ids)
    abs_mean[batch], orientation[batch] = channel.abs_mean, objects.orientation
    if len(outside := indices[(indices < batch[0]) | (indices > batch[-1])]):
        others = ObjectBatch(all_runs.group_objects(np.arange(len(outside)), outside), objects.labels)
        abs_mean[outside], orientation[outside] = Channel(others, channel.image).abs_mean, others.orientation
    return abs_mean[indices], orientation[indices]


def _find_neighbor_pairs(
    objects: ObjectBatch, all_runs: Runs, indices: np.ndarray, ids: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return distinct (batch index, `all_runs` index) pairs from `indices` and `ids`, and each object with itself."""
    keys = np.sort(np.concatenate([np.arange(objects.count), indices]) << 32 | np.concatenate([objects.runs.ids, ids]))
    pairs = keys[find_group_bounds(keys)[:-1]]
    indices, members = pairs >> 32, np.searchsorted(all_runs.ids, pairs & 0xFFFFFFFF)
    is_kept = all_runs.area[members] <= MAX_AREA_RATIO * objects.area[indices]
    return indices[is_kept], members[is_kept]


@kernel
def _trace_rays(
    labels: np.ndarray,
    ids: np.ndarray,
    radii: np.ndarray,
    entry_radii: np.ndarray,
    gaps: np.ndarray,
    entries: np.ndarray,
) -> int:
    """Find where each ray first enters another object, and how far that is beyond its last sample of its own.

    Write a row of `entries` at each entry: the index of the ray's object, and the other label. Return the row count.
    """
    count = 0
    for i in range(len(ids)):
        for ray in range(labels.shape[2]):
            entry_radius, exit_radius, previous = np.inf, 0.0, 0
            for k in range(len(radii)):
                label = labels[i, k, ray]
                if label == ids[i]:
                    exit_radius = radii[k]
                elif label > 0 and label != previous:
                    entry_radius = min(entry_radius, radii[k])
                    entries[count, 0], entries[count, 1] = i, label
                    count += 1
                previous = label
            entry_radii[i, ray], gaps[i, ray] = entry_radius, entry_radius - exit_radius
    return count
