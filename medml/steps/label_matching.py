"""Matching of a label file's points to nuclei. Points, unlike nucleus ids, stay valid after a new segmentation."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from medml.imaging.label_lookup import find_nearest_label
from medml.io.labels.field_finder import FieldFinder
from medml.io.segments import read_masks, read_records
from medml.schema.fields import FIELD_KEY, FieldKey, FieldRecord
from medml.schema.objects import NO_NUCLEUS_REASON, format_object_id

MIN_SEARCH_RADIUS = 3.0  # pixels
CONFLICT_REASON = "its nucleus also has a label of another class"


def find_labeled_fields(
    labels: pd.DataFrame, fields: Iterable[FieldRecord], root: Path
) -> tuple[dict[FieldKey, list[int]], list[str]]:
    """Return the rows of `labels` in each field, and for each row the reason why it has no field, or ""."""
    finder, reasons = FieldFinder(fields, labels["image"], root), [""] * len(labels)
    rows_by_field: dict[FieldKey, list[int]] = defaultdict(list)
    for row, field_key in enumerate(labels.reindex(columns=FIELD_KEY, fill_value="").itertuples(index=False)):
        result = finder.find_field(*field_key)
        if isinstance(result, str):
            reasons[row] = result
        else:
            rows_by_field[result.key].append(row)
    return rows_by_field, reasons


def find_nucleus(record: FieldRecord, label_image: np.ndarray, point: np.ndarray) -> tuple[int, float, float]:
    """Return the number of the nucleus at `point`, or 0, and x and y. A `point` of NaN is the image center."""
    x, y = np.where(np.isnan(point), np.array(label_image.shape[::-1]) // 2, point)
    return find_nearest_label(label_image, x, y, max((record.diameter or 0) / 2, MIN_SEARCH_RADIUS)), x, y


def match_labels(labels: pd.DataFrame, segments: list[Path], root: Path) -> pd.DataFrame:
    """Return, for each row of `labels`, the `id` of its nucleus, or else the `reason` why it has none."""
    records = (record for path in segments for record in read_records(path))
    rows_by_field, reasons = find_labeled_fields(labels, records, root)
    ids = [""] * len(labels)
    points = labels[["x", "y"]].to_numpy()
    for record, label_image in read_masks(segments, rows_by_field):
        for row in rows_by_field[record.key]:
            if number := find_nucleus(record, label_image, points[row])[0]:
                ids[row] = format_object_id(record, number)
            else:
                reasons[row] = NO_NUCLEUS_REASON
    matches = pd.DataFrame({"id": ids, "reason": reasons}, dtype="str")
    has_conflict = (labels["label"].groupby(matches["id"]).transform("nunique") > 1) & (matches["id"] != "")
    matches.loc[has_conflict, ["id", "reason"]] = "", CONFLICT_REASON
    return matches
