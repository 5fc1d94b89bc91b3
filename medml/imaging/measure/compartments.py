"""Features of the nucleus, the whole cell and the cytoplasm, in one row per cell."""

from collections.abc import Iterable, Mapping

import cv2
import numpy as np
lazy import pandas as pd

from medml.errors import MedmlError
from medml.imaging.measure.objects import Columns, compute_bounded_ratio
from medml.imaging.measure.table import POSITION_COLUMNS, Compartment, build_table, measure_columns

_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_AREAS = ("area", "cell_area", "cytoplasm_area")
_LENGTHS = [
    f"{prefix}{name}" for prefix in ("", "cell_") for name in ("perimeter", "axis_major_length", "axis_minor_length")
]


def measure_cells(
    nuclei: np.ndarray, cells: np.ndarray, channels: Mapping[str, np.ndarray], families: Iterable[str] | None = None
) -> pd.DataFrame:
    """Measure the nucleus, the whole cell and the cytoplasm of each cell.

    Parameters
    ----------
    nuclei, cells : ndarray of int, shape (row_count, column_count)
        Label images in which each cell contains its nucleus and has its label, as from `segment_cells`.
    channels : mapping of str to ndarray, each of shape (row_count, column_count)
        Background-subtracted images by channel name, the nuclear stain first.
    families : iterable of str, optional
        As for `measure_objects`. Default: all.

    Returns
    -------
    table : pandas.DataFrame
        The columns of `measure_objects`, the same with the prefixes ``cell_`` and ``cytoplasm_``, the correlation of
        each pair of channels in each compartment, and ``<channel>_nuclear_ratio``. ``border`` is that of the cell.

    Raises
    ------
    MedmlError
        If `cells` does not match `nuclei`, or for the reasons of `measure_objects`.

    Examples
    --------
    >>> nuclei, cells = np.pad(np.ones((4, 4), int), 6), np.pad(np.ones((10, 10), int), 3)
    >>> table = measure_cells(nuclei, cells, {"dna": nuclei, "gfp": 10 * cells + 20 * nuclei}, families=[])
    >>> table[["area", "cell_area", "cytoplasm_area", "gfp_nuclear_ratio"]]
       area  cell_area  cytoplasm_area  gfp_nuclear_ratio
    0  16.0      100.0            84.0                3.0
    """
    return build_table(measure_compartments(nuclei, cells, channels, families))


def measure_compartments(
    nuclei: np.ndarray, cells: np.ndarray | None, channels: Mapping[str, np.ndarray], families: Iterable[str] | None
) -> Columns:
    """Return the columns of `measure_cells` as arrays. Without `cells`, the ring stands in for the cytoplasm."""
    families = families if families is None or isinstance(families, str) else list(families)
    columns = measure_columns(nuclei, channels, families, None if cells is None else Compartment.NUCLEUS)
    if cells is not None:
        nuclei, cells = np.asarray(nuclei), np.asarray(cells)
        if cells.shape != nuclei.shape or (cells != nuclei)[nuclei > 0].any():
            raise MedmlError("Each cell must contain its nucleus and have its label. Call match_cells first.")
        cytoplasm = _subtract_nuclei(cells, nuclei, columns["object"])
        for compartment, labels in ((Compartment.CELL, cells), (Compartment.CYTOPLASM, cytoplasm)):
            measured = measure_columns(labels, channels, families, compartment)
            if not np.array_equal(measured["object"], columns["object"]):
                raise MedmlError("cells has a label that nuclei lacks. Call match_cells first.")
            columns["border"] |= measured["border"]
            add_columns(
                columns, {f"{compartment}_{key}": measured[key] for key in measured if key not in POSITION_COLUMNS}
            )
    for name in list(channels)[1:]:
        outside = columns.get(f"{name}_ring_mean" if cells is None else f"cytoplasm_{name}_lightness")
        if outside is not None:
            inside = columns[f"{name}_lightness"]
            ratio = compute_bounded_ratio(inside, outside, np.maximum(np.abs(inside), np.abs(outside)))
            add_columns(columns, {f"{name}_nuclear_ratio": ratio})
    return columns


def add_columns(columns: Columns, others: Columns) -> None:
    if duplicates := columns.keys() & others.keys():
        raise MedmlError(f"Two features would be named '{min(duplicates)}'. Rename the channel or the spots.")
    columns |= others


def convert_to_micrometres(columns: Mapping[str, np.ndarray], pixel_sizes: np.ndarray) -> Columns:
    """Return `<name>_um2` and `<name>_um` for the areas and lengths in `columns`, given each row's pixel size."""
    areas = {f"{name}_um2": columns[name] * pixel_sizes**2 for name in _AREAS if name in columns}
    return areas | {f"{name}_um": columns[name] * pixel_sizes for name in _LENGTHS if name in columns}


def _subtract_nuclei(cells: np.ndarray, nuclei: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the cytoplasm. A cell that is no larger than its nucleus gets the edge pixels of the nucleus."""
    cytoplasm = np.where(nuclei > 0, 0, cells)
    if len(empty := labels[np.isin(labels, cytoplasm, invert=True)]):
        is_edge = cv2.morphologyEx(nuclei.astype(np.float64), cv2.MORPH_GRADIENT, _CROSS, borderValue=0) > 0
        return np.where(is_edge & np.isin(nuclei, empty), nuclei, cytoplasm)
    return cytoplasm
