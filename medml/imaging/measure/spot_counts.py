"""The compartment in which spots are sought, the nucleus that each belongs to, and their statistics per nucleus."""

import numpy as np
lazy from scipy.spatial import KDTree

from medml.imaging.measure.objects import Columns, divide_or_zero
from medml.imaging.spots import Spots


def select_compartment(within: str, nuclei: np.ndarray, cells: np.ndarray | None) -> np.ndarray | None:
    """Return the mask of "nucleus", "cell" or "cytoplasm", and None for "field"."""
    if within in ("nucleus", "field"):
        return nuclei > 0 if within == "nucleus" else None
    assert cells is not None
    return cells > 0 if within == "cell" else (cells > 0) & (nuclei == 0)


def assign_spots(spots: Spots, nuclei: np.ndarray, cells: np.ndarray | None) -> np.ndarray:
    """Return the label of the cell or nucleus under each spot, else that of the nearest one; 0 if there is none."""
    owners = nuclei if cells is None else cells
    labels = owners[np.rint(spots.y).astype(int), np.rint(spots.x).astype(int)]
    if not labels.all() and owners.any():
        padded = np.pad(owners > 0, 1)
        is_interior = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
        rows, columns = np.nonzero((owners > 0) & ~is_interior)
        nearest = KDTree(np.c_[rows, columns]).query(np.c_[spots.y, spots.x][labels == 0])[1]
        labels[labels == 0] = owners[rows[nearest], columns[nearest]]
    return labels.astype(np.int64)


def summarize_spots(contrast: np.ndarray, parents: np.ndarray, labels: np.ndarray) -> Columns:
    """Return the `count` and mean `contrast` (0 without spots) of the spots whose `parents` are each of `labels`."""
    size = labels.max(initial=0) + 1
    count, total = (np.bincount(parents, weights, size)[labels].astype(np.float64) for weights in (None, contrast))
    return {"count": count, "contrast": divide_or_zero(total, count)}
