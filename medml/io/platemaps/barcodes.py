"""Barcode tables, which assign a layout to each replicate plate."""

from pathlib import Path

import pandas as pd

from medml.design.column_roles import PLATE_NAMES, ROW_NAMES, WELL_NAMES
from medml.errors import MedmlError, format_truncated_list
from medml.io.tables.columns import find_column
from medml.io.tables.grids import Grid
from medml.io.tables.header import find_table, has_header
from medml.io.tables.table import to_string_frame

LAYOUT_NAMES = ("layout", "plate_map_name", "platemap", "layout_name", "platemap_file", "map")


def find_barcodes(grids: list[Grid], plate_column: str | None) -> pd.DataFrame | None:
    """Return the first sheet that is a barcode table, with the columns plate, layout and any others."""
    plate_names = [plate_column] if plate_column else PLATE_NAMES
    for grid in grids:
        if (
            has_header(grid, LAYOUT_NAMES)
            and has_header(grid, plate_names)
            and not has_header(grid, [*WELL_NAMES, *ROW_NAMES])
        ):
            table = to_string_frame(find_table(grid, [*LAYOUT_NAMES, *plate_names]))
            if (plate := find_column(table, *plate_names)) and (layout := find_column(table, *LAYOUT_NAMES)):
                table = table.rename(columns={"plate": "platemap_plate", plate: "plate", layout: "layout"})
                if len(repeated := table["plate"][table["plate"].duplicated()]):
                    raise MedmlError(f"{grid.source} lists a plate more than once: {format_truncated_list(repeated)}.")
                table["layout"] = table["layout"].str.replace(r"\.(csv|tsv|txt|xlsx?|ods|parquet)$", "", regex=True)
                return table
    return None


def join_barcodes(layouts: pd.DataFrame, barcodes: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Expand a plate map whose plate column has layout names into one with a plate per barcode."""
    requested = barcodes["layout"].unique()
    default_name = requested[0] if len(requested) == 1 else path.stem
    layouts = layouts.assign(layout=layouts["plate"].replace("", default_name)).drop(columns="plate")
    if unknown := format_truncated_list(map(repr, sorted(set(requested) - set(layouts["layout"])))):
        available = format_truncated_list(layouts["layout"].unique())
        raise MedmlError(f"The barcode table names the layout {unknown}, but {path} has {available}.")
    joined = barcodes.merge(layouts, on="layout", suffixes=("_of_plate", ""))
    return joined[["plate", "well", *joined.columns.drop(["plate", "well"])]]
