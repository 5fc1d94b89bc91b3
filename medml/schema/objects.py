"""The objects table: what was segmented, in which field, and where."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from medml.schema.fields import FIELD_COLUMNS, FieldRecord

NO_NUCLEUS_REASON = "no nucleus within one radius"  # of a label in labels/attached.csv


class ObjectKind(StrEnum):
    NUCLEUS = "nucleus"
    CELL = "cell"  # has the label of its nucleus, and shares its row of features
    SPOT = "spot"


@dataclass(frozen=True)
class Objects:
    """Objects of one kind. The nuclei's table is also the metadata of an image study's features.

    Attributes
    ----------
    kind : ObjectKind
    table : DataFrame
        `id` and `object`, the id and label of the nucleus that the object is or belongs to (missing and 0 if there
        is none); the field's `image`, `plate`, `well`, `site` and `time`; and `x` and `y`, in pixels. Nuclei also
        have `border`, whether they or their cells touch the field's edge, and spots `name` and `contrast`.
    """

    kind: ObjectKind
    table: pd.DataFrame


def build_objects(
    kind: ObjectKind, fields: Sequence[FieldRecord], counts: Sequence[int], positions: Mapping[str, np.ndarray]
) -> Objects:
    """`positions` has the columns from `object` on, for `counts[i]` consecutive objects of each `fields[i]`."""
    rows = np.repeat(np.arange(len(fields)), counts[: len(fields)])
    prefixes, labels = [format_object_id(field, "") for field in fields], positions["object"].tolist()
    ids = [f"{prefixes[row]}{label}" for row, label in zip(rows.tolist(), labels, strict=True)]
    columns = {name: pd.array([getattr(field, name) for field in fields], "str").take(rows) for name in FIELD_COLUMNS}
    table = pd.DataFrame({"id": pd.array(ids, "str"), **columns, **positions})
    if kind == ObjectKind.SPOT:
        table = table.assign(id=table["id"].where(table["object"] > 0), name=table["name"].astype("str"))
    return Objects(kind, table)


def format_object_id(field: FieldRecord, label: int | str) -> str:
    return f"{field.name}#{label}"
