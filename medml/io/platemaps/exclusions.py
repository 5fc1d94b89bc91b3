"""The wells and plates that `screen.exclude` lists."""

from pathlib import Path

import pandas as pd

from medml.design.column_roles import COLUMN_NAMES, PLATE_NAMES, ROW_NAMES, WELL_NAMES
from medml.errors import MedmlError, format_truncated_list, warn
from medml.io.tables.columns import find_column, require_column
from medml.io.tables.read import open_table
from medml.io.tables.table import to_string_frame
from medml.io.tables.well_columns import find_well_columns, is_well_column, parse_well_names


def read_exclusions(path: Path) -> pd.DataFrame:
    """Return the columns plate ("" for every plate), well ("" for the whole plate) and reason."""
    table = to_string_frame(
        open_table(path, [*PLATE_NAMES, *WELL_NAMES, *ROW_NAMES, *COLUMN_NAMES, "reason"], allow_empty=True)
    )
    plate, columns = find_column(table, *PLATE_NAMES), find_well_columns(table)
    if not plate and not columns:
        require_column(table, "well", path)
    if not columns and (others := [name for name in table if name != plate and is_well_column(table[name])]):
        raise MedmlError(f"{path}: the column '{others[0]}' seems to contain wells. Rename it to 'well'.")
    reason = find_column(table, "reason", "comment", "note", "notes", "why")
    wells = parse_well_names(table[columns], path) if columns else ""
    keys = pd.DataFrame({"plate": table[plate] if plate else "", "well": wells})
    if (is_empty := (keys == "").all(axis=1)).any():
        raise MedmlError(f"{path}, row {is_empty.idxmax()}: give the well or the plate to exclude.")
    return keys.assign(reason=table[reason] if reason else "").reset_index(drop=True)


def find_exclusion_reasons(well_keys: pd.DataFrame, path: Path, source_plates: pd.Series | None = None) -> pd.Series:
    """For the plate and well of each row, return "excluded" with the file's reason, or "" if it is not listed.

    A row also matches its name in `source_plates`, which all repeats of a plate share.
    """
    reasons, unmatched = pd.Series("", well_keys.index, dtype="str"), []
    for plate, well, reason in read_exclusions(path).itertuples(index=False):
        is_listed = (well_keys["plate"].eq(plate) | (source_plates == plate) | (not plate)) & (
            well_keys["well"].eq(well) | (not well)
        )
        reasons[is_listed] = f"excluded: {reason}" if reason else "excluded"
        if not is_listed.any():
            unmatched.append(f"{plate} {well}".strip())
    if unmatched:
        warn(f"screen.exclude lists wells that the study does not have: {format_truncated_list(unmatched)}.")
    return reasons
