"""The raw content of a label file, which the labelling page extends and exports."""

from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd

from medml.design.group_detection import is_group_column
from medml.io.labels.read import COLUMN_ALIASES, parse_label_file
from medml.io.tables.columns import find_column
from medml.io.tables.number_parsing import format_numbers

type LabelKey = tuple[str, str, str, float | None, float | None]  # image, site, time, x, y


@dataclass(frozen=True)
class LabelSheet:
    """A label file, serialized field by field into the labelling page."""

    columns: list[str]
    roles: dict[str, int]  # column index of image, x, y, label, site, time and suggested, if present
    inherited: list[int]  # columns that a new row copies from another row of its image
    rows: list[list[str]]
    keys: list[LabelKey | None]  # per row, as parsed; None if the row has no label
    labels: list[str]  # per row, normalized
    group_column: int | None  # the column by which cross-validation groups the labels, if the file has one
    version: str  # a digest of the file, or ""
    modified_time: float  # or 0; distinguishes an outdated copy of the page


def read_label_sheet(path: Path | None, required_columns: list[str], group: str) -> LabelSheet:
    """Read a label file (None: an empty one), adding x, y, `required_columns` and `suggested` where absent.

    `suggested` records why the page proposed a nucleus. New rows inherit `group` and every other grouping column that
    is constant per image.
    """
    table, parsed = parse_label_file(path) if path else (pd.DataFrame(), pd.DataFrame())
    parsed = parsed.reindex(columns=["label", "image", "site", "time", "x", "y"], fill_value="")
    names = {role: find_column(table, *aliases) for role, aliases in COLUMN_ALIASES.items()}
    for role in ["image", *required_columns, "x", "y", "label", "suggested"]:
        names[role] = names.get(role) or role
        table[names[role]] = table.get(names[role], "")
    for axis in "xy":  # the page exports comma-separated text, in which a decimal comma would be ambiguous
        cells = table[names[axis]].astype("str")
        table[names[axis]] = format_numbers(cells, parsed[axis].to_numpy(float), cells.str.contains(","))
    keys: list[LabelKey | None] = []
    for label, image, site, time, x, y in parsed.itertuples(index=False):
        point = (None, None) if np.isnan(x) else (x, y)
        keys.append((image, site, time, *point) if label else None)

    columns = table.columns.tolist()
    named_group = find_column(table, group, group.removeprefix("label_"))
    grouping = {named_group, *filter(is_group_column, columns)}
    inherited = [name for name in columns if name in grouping - set(names.values())]
    group_columns = [name for name in inherited if group == "auto" or name == named_group]
    inherited = [name for name in inherited if (table.groupby(names["image"])[name].nunique() == 1).all()]
    return LabelSheet(
        columns=columns,
        roles={role: columns.index(name) for role, name in names.items() if name},
        inherited=[columns.index(name) for name in inherited],
        rows=table.to_numpy().tolist(),
        keys=keys,
        labels=parsed["label"].tolist(),
        group_column=columns.index(group_columns[0]) if group_columns else None,
        version=sha256(path.read_bytes()).hexdigest()[:16] if path else "",
        modified_time=path.stat().st_ctime if path else 0,  # restoring a backup preserves its mtime, but not its ctime
    )
