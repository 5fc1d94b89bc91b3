"""Reader for label files, which give the image, position and class of nuclei."""

from pathlib import Path

import numpy as np
import pandas as pd

from medml.errors import MedmlError, warn
from medml.io.tables.categories import normalize_class_names
from medml.io.tables.columns import find_column, require_column
from medml.io.tables.number_parsing import parse_numbers
from medml.io.tables.read import open_table
from medml.io.tables.table import to_string_frame

COLUMN_ALIASES = {
    "image": ("image", "file", "file_name", "image_name", "path"),
    "x": ("x", "center_x", "location_center_x"),
    "y": ("y", "center_y", "location_center_y"),
    "label": ("label", "class", "phenotype"),
    "site": ("site",),
    "time": ("time",),
}


def read_labels(path: Path) -> pd.DataFrame:
    """Return the labelled rows: image, x, y (floats; NaN means the image center), label, then the rest as strings."""
    _, labels = parse_label_file(path)
    return labels[labels["label"] != ""].reset_index(drop=True)


def parse_label_file(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return all rows, including unlabelled ones, twice: as raw strings, and with the columns of `read_labels`."""
    table = open_table(path, [*COLUMN_ALIASES["image"], *COLUMN_ALIASES["label"], "x", "y"])
    raw = to_string_frame(table)
    labels = raw.rename(columns={find_column(raw, *aliases): name for name, aliases in COLUMN_ALIASES.items()})
    has_position = "x" in labels or "y" in labels
    for name in ("image", "label", "x", "y") if has_position else ("image", "label"):
        require_column(labels, name, path)
    points = np.full((len(labels), 2), np.nan)
    if has_position:
        cells = table.body[:, [labels.columns.get_loc("x"), labels.columns.get_loc("y")]]
        points, is_non_numeric = parse_numbers(cells)
        is_invalid = is_non_numeric | np.isinf(points) | (np.isnan(points) & ~np.isnan(points[:, ::-1]))
        for row, column in np.argwhere(is_invalid):
            raise MedmlError(
                f"{path}, row {labels.index[row]}: {'xy'[column]} is '{cells[row, column].to_strings()[0]}', not a "
                "position in pixels. Give both x and y, or neither."
            )
    labels = labels.assign(x=points[:, 0], y=points[:, 1], image=labels["image"].str.replace("\\", "/"))
    if (is_empty := labels["label"] == "").all():
        raise MedmlError(f"{path} has no labels: its column 'label' is empty.")
    if is_empty.any():
        warn(f"{is_empty.sum()} rows of {path.name} have no label and were left out (first: row {is_empty.idxmax()}).")
    if (lacks_image := (labels["image"] == "") & ~is_empty).any():
        raise MedmlError(f"{path}, row {lacks_image.idxmax()}: a label has no image. Fill in the column 'image'.")
    labels.loc[~is_empty, "label"] = normalize_class_names(labels["label"][~is_empty], path)
    known_columns = [name for name in COLUMN_ALIASES if name in labels]
    return raw, labels[[*known_columns, *labels.columns.drop(known_columns)]]
