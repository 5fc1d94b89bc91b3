"""For the label_page step: crops of the label file's rows, and what the page needs to check labels before export."""

import numpy as np
import pandas as pd

from medml.config import Config
from medml.io.labels.sheet import LabelSheet
from medml.io.layouts import get_image_root
from medml.io.segments import read_cell_fields, read_records
from medml.io.spots import read_spot_positions
from medml.report.crops import Crop, choose_window_size, extract_crops
from medml.report.labelling import LabelContext
from medml.schema.fields import FieldKey
from medml.steps.files import Paths
from medml.steps.label_matching import CONFLICT_REASON, find_labeled_fields, find_nucleus

WINDOW_DIAMETERS = 3.5  # the width of a crop, in nuclear diameters
MAX_CROP_PLANES = 2000  # crops of labelled nuclei, times channels; bounds the size of the page


def read_label_context(
    inputs: Paths,
    config: Config,
    sheet: LabelSheet,
    attached: pd.DataFrame,
    queries: pd.DataFrame,
    trained_classes: set[str],
    max_fields: int,
    channel_count: int,
) -> tuple[LabelContext, list[str]]:
    """Return the context and the channel names. `attached` has a row per labelled row of `sheet`."""
    assert config.images
    labels = pd.DataFrame(filter(None, sheet.keys), columns=["image", "site", "time", "x", "y"])
    labels = labels.assign(row=np.flatnonzero(list(map(bool, sheet.keys))), label=attached["label"])
    labels["reason"] = attached["reason"].fillna("")
    records = {record.key: record for path in inputs["segments"] for record in read_records(path)}
    rows_by_field = find_labeled_fields(labels, records.values(), get_image_root(config.images.path))[0]
    wells = {image: records[key] for key, rows in rows_by_field.items() for image in labels["image"].iloc[rows]}
    queried_images = set(queries["image"])
    wells |= {record.image: record for record in records.values() if record.image in queried_images}

    diameters = np.array([record.diameter for record in records.values() if record.diameter] or [0])
    size = choose_window_size(queries["area"] if len(queries) else np.pi * diameters**2 / 4, WINDOW_DIAMETERS)
    selected = _select_rows(labels, rows_by_field, MAX_CROP_PLANES // max(channel_count, 1), max_fields)
    crops, channels = _read_crops(inputs, config, selected, size)
    unmatched = labels[labels["reason"] != ""]
    context = LabelContext(
        crops=crops,
        unmatched_reasons=dict(zip(unmatched["row"], unmatched["reason"], strict=True)),
        conflict_rows=unmatched["row"][unmatched["reason"] == CONFLICT_REASON].tolist(),
        wells={image: f"{record.plate}/{record.well}" for image, record in wells.items() if record.well},
        excluded_classes=sorted(set(labels["label"][labels["reason"] == ""]) - trained_classes),
        is_grouped=config.cv.group != "none",
    )
    return context, channels


def _select_rows(
    labels: pd.DataFrame, rows_by_field: dict[FieldKey, list[int]], max_rows: int, max_fields: int
) -> dict[FieldKey, pd.DataFrame]:
    """Return the rows to crop, by field: conflicts first, and then the last rows of each class in turn."""
    fields = {row: key for key, rows in rows_by_field.items() for row in rows}
    ranks = labels.groupby("label").cumcount(ascending=False).mask(labels["reason"] == CONFLICT_REASON, -1)
    selected: dict[FieldKey, list[int]] = {}
    for row in ranks[list(fields)].sort_values(kind="stable").index[:max_rows]:
        if fields[row] in selected or len(selected) < max_fields:
            selected.setdefault(fields[row], []).append(row)
    return {key: labels.loc[rows] for key, rows in selected.items()}


def _read_crops(
    inputs: Paths, config: Config, labels_by_field: dict[FieldKey, pd.DataFrame], size: int
) -> tuple[dict[int, Crop], list[str]]:
    crops: dict[int, Crop] = {}
    channels: list[str] = []
    if not labels_by_field:
        return crops, channels
    spots = read_spot_positions(inputs.get("spots", []), labels_by_field)
    for record, field, label_image, cells in read_cell_fields(config, inputs["segments"], labels_by_field):
        labels, channels = labels_by_field[record.key], list(field.channels)
        matches = (find_nucleus(record, label_image, point) for point in np.c_[labels["x"], labels["y"]].astype(float))
        height, width = label_image.shape
        nuclei = ((number or -1, np.clip(x, 0, width - 1), np.clip(y, 0, height - 1)) for number, x, y in matches)
        field_crops = extract_crops(field.channels.values(), label_image, nuclei, size, cells, spots.get(record.key))
        crops.update(zip(labels["row"], field_crops, strict=True))
    return crops, channels
