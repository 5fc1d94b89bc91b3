"""The feature table: validates the input, runs the families and names the columns."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from itertools import combinations

import numpy as np
lazy import pandas as pd

from medml.errors import MedmlError, suggest_closest_name
from medml.imaging.measure.context import measure_context
from medml.imaging.measure.granularity import measure_granularity
from medml.imaging.measure.intensity import measure_intensity
from medml.imaging.measure.objects import Channel, Columns, ObjectBatch, iter_batches
from medml.imaging.measure.radial import measure_radial
from medml.imaging.measure.ring import Rings, measure_correlation, measure_ring
from medml.imaging.measure.runs import Runs, find_runs
from medml.imaging.measure.shape import measure_basic_shape, measure_eccentricity, measure_shape
from medml.imaging.measure.texture import measure_texture
from medml.imaging.measure.zernike import measure_zernike

POSITION_COLUMNS = ("object", "x", "y", "border")
_MASK_FAMILIES = {"shape": measure_shape, "zernike": measure_zernike}
_CHANNEL_FAMILIES = {
    "intensity": measure_intensity,
    "texture": measure_texture,
    "granularity": measure_granularity,
    "radial": measure_radial,
}
FAMILIES = (*_MASK_FAMILIES, *_CHANNEL_FAMILIES, "ring", "context")


class Compartment(StrEnum):
    NUCLEUS = "nucleus"
    CELL = "cell"
    CYTOPLASM = "cytoplasm"


def measure_objects(
    labels: np.ndarray, channels: Mapping[str, np.ndarray], families: Iterable[str] | None = None
) -> pd.DataFrame:
    """Measure the features of each object in a label image.

    Parameters
    ----------
    labels : ndarray of int, shape (row_count, column_count)
        Label image; 0 is background. Labels need not be consecutive.
    channels : mapping of str to ndarray, each of shape (row_count, column_count)
        Images by channel name, the nuclear stain first. They are measured as given, so subtract the background
        first. Non-finite pixels count as 0.
    families : iterable of str, optional
        Any of "shape", "zernike", "intensity", "texture", "granularity", "radial", "ring" and "context". Default: all.

    Returns
    -------
    table : pandas.DataFrame
        A row per object, by ascending label: ``object``, ``x``, ``y`` and ``border``, then finite float64 features.
        Lengths are in pixels. Columns of any channel but the first are prefixed with its name.
        docs/reference/features.md defines every column.

    Raises
    ------
    MedmlError
        If a family is unknown, `labels` is not a 2-D array of non-negative integers, a channel has another shape, or
        a channel name would duplicate a column name.

    Examples
    --------
    >>> labels = np.pad(np.ones((4, 5), np.int32), 3)
    >>> measure_objects(labels, {"dna": 100 * labels}, families=["shape"])[["object", "x", "y", "area", "lightness"]]
       object    x    y  area  lightness
    0       1  5.0  4.5  20.0      100.0
    """
    return build_table(measure_columns(labels, channels, families))


def build_table(columns: Columns) -> pd.DataFrame:
    position = pd.DataFrame({name: columns.pop(name) for name in POSITION_COLUMNS}, copy=False)
    # One 2-D block: pandas takes longer to add a column than medml takes to measure it.
    features = pd.DataFrame(np.array(list(columns.values())).T, columns=list(columns), copy=False)
    return pd.concat([position, features], axis=1)


def measure_columns(
    labels: np.ndarray,
    channels: Mapping[str, np.ndarray],
    families: Iterable[str] | None = None,
    compartment: Compartment | None = None,
) -> Columns:
    """Return the columns of `measure_objects` as arrays, which are faster to concatenate over many small fields.

    A `compartment` adds the correlation of each pair of channels. Outside the nucleus, every channel is a prefix.
    """
    selected = _validate_families(families)
    labels = _validate_labels(labels)
    if not isinstance(channels, Mapping) or not channels:
        raise MedmlError("channels must map names to images, the nuclear stain first: {'dna': image}.")
    images = {name: _validate_image(name, image, labels) for name, image in channels.items()}
    if not labels.any():  # measure a one-pixel object, to get the column names and dtypes
        pixel = np.ones((1, 1), np.int32)
        placeholder = measure_columns(pixel, dict.fromkeys(images, pixel), selected, compartment)
        return {name: column[:0] for name, column in placeholder.items()}
    all_runs = find_runs(labels)
    batches = iter_batches(all_runs, labels)
    tables = [_measure_batch(objects, all_runs, images, selected, compartment) for objects in batches]
    if len(tables) == 1:
        return tables[0]
    return {name: np.concatenate([table.pop(name) for table in tables]) for name in list(tables[0])}


def _measure_batch(
    objects: ObjectBatch,
    all_runs: Runs,
    images: dict[str, np.ndarray],
    families: list[str],
    compartment: Compartment | None,
) -> Columns:
    channels = {name: Channel(objects, image) for name, image in images.items()}
    nuclear = next(iter(channels.values()))
    nuclear_prefix = f"{next(iter(channels))}_" if compartment in (Compartment.CELL, Compartment.CYTOPLASM) else ""
    height, width = objects.labels.shape
    runs = objects.runs
    bottom, right = runs.top + runs.height, runs.left + runs.width
    columns = {
        "object": runs.ids,
        "x": runs.centroid.real.copy(),
        "y": runs.centroid.imag.copy(),
        # A tolerance of one pixel, as some cameras leave their outermost row or column black.
        "border": (runs.top <= 1) | (runs.left <= 1) | (bottom >= height - 1) | (right >= width - 1),
        "area": objects.area.astype(np.float64),
        f"{nuclear_prefix}lightness": nuclear.mean,
        "eccentricity": measure_eccentricity(objects),
    }
    for family in families:
        if family in _MASK_FAMILIES:
            columns |= _MASK_FAMILIES[family](objects)
    rings = Rings(objects) if "ring" in families or "context" in families or len(channels) > 1 else None
    if rings and "context" in families:
        shapes = columns if "shape" in families else measure_basic_shape(objects)
        columns |= measure_context(objects, shapes, all_runs, rings, nuclear)
    for channel_name, channel in channels.items():
        is_nuclear = channel is nuclear
        ring_columns = measure_ring(rings, channel, nuclear) if rings and ("ring" in families or not is_nuclear) else {}
        measured = {} if is_nuclear else {"lightness": channel.mean, "correlation": ring_columns.pop("correlation")}
        for family in families:
            if family in _CHANNEL_FAMILIES:
                measured |= _CHANNEL_FAMILIES[family](objects, channel)
        if "ring" in families:
            measured |= ring_columns
        prefix = nuclear_prefix if is_nuclear else f"{channel_name}_"
        measured = {prefix + name: column for name, column in measured.items()}
        if duplicates := measured.keys() & columns.keys():
            raise MedmlError(f"Channel '{channel_name}' would duplicate the column '{min(duplicates)}'. Rename it.")
        columns |= measured
    if compartment:
        for first, second in combinations(channels, 2):
            columns[f"correlation_{first}_{second}"] = measure_correlation(channels[first], channels[second])
    return columns


def _validate_families(families: Iterable[str] | None) -> list[str]:
    names = FAMILIES if families is None else [families] if isinstance(families, str) else list(families)
    for name in names:
        if name not in FAMILIES:
            raise MedmlError(f"families: unknown feature family '{name}'. {suggest_closest_name(name, FAMILIES)}")
    return [name for name in FAMILIES if name in names]


def _validate_labels(labels: np.ndarray) -> np.ndarray:
    array = np.asarray(labels)
    if array.ndim != 2:
        raise MedmlError(f"labels must be a 2-D array, got shape {array.shape}.")
    with np.errstate(invalid="ignore"):
        label_image = np.require(array, np.int32, ["C", "W"])  # one array type, so that each kernel compiles once
    if label_image.min(initial=0) < 0 or not (np.can_cast(array.dtype, np.int32) or np.array_equal(label_image, array)):
        raise MedmlError("labels must be integers from 0 (background) to 2,147,483,647.")
    return label_image


def _validate_image(name: str, image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    array = np.asarray(image)
    if array.shape != labels.shape:
        raise MedmlError(f"Channel '{name}' has shape {array.shape}, but labels has shape {labels.shape}.")
    values = np.require(array, np.float32, ["C", "W"])
    if array.dtype.kind == "f" and not np.isfinite(values).all():
        return np.nan_to_num(values, posinf=0, neginf=0)  # non-finite pixels count as background
    return values
