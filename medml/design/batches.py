"""The batch of a table's samples."""

import pandas as pd

from medml.design.group_detection import is_batch_column
from medml.errors import format_truncated_list, warn


def find_batch_column(columns: pd.DataFrame) -> str | None:
    """Return the column that is named like a batch and divides the samples into a few sets, or None."""
    candidates = []
    for name in sorted(filter(is_batch_column, columns), key=lambda name: "batch" not in name.lower()):
        values = columns[name].astype("str").fillna("")
        if 2 <= values[values != ""].nunique() <= (values != "").sum() / 2:
            candidates.append(name)
    if len(candidates) > 1:
        others = format_truncated_list(f"'{name}'" for name in candidates[1:])
        warn(f"'{candidates[0]}' was taken as the batch, and not {others}. Set table.batch to choose.")
    return next(iter(candidates), None)
