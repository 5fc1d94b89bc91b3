"""Reader that converts long tables, grids and barcode tables into one plate map of strings."""

from pathlib import Path

import pandas as pd

from medml.config.screen import Platemap
from medml.design.column_roles import COLUMN_NAMES, PLATE_NAMES, ROW_NAMES, WELL_NAMES
from medml.design.names import normalize_column_name
from medml.design.wells import find_well
from medml.errors import MedmlError, format_truncated_list, warn
from medml.io.platemaps.barcodes import LAYOUT_NAMES, find_barcodes, join_barcodes
from medml.io.platemaps.grid_format import Block, combine_blocks, find_blocks
from medml.io.tables import well_columns as wells
from medml.io.tables.categories import normalize_variable, reject_dates
from medml.io.tables.columns import find_column, require_column
from medml.io.tables.grids import Grid
from medml.io.tables.header import drop_blanks_and_comments, find_table, has_header
from medml.io.tables.sheets import read_sheets
from medml.io.tables.table import to_string_frame
from medml.schema.design import PLATE_WELL_KEY

MAX_MAP_CELLS = 50_000_000


def read_platemap(settings: Platemap) -> pd.DataFrame:
    """Return string columns: plate ("" matches any plate), well (such as A01) and the map's variables."""
    path, barcodes = settings.path, None
    if settings.barcodes and (barcodes := find_barcodes(read_sheets(settings.barcodes), settings.plate)) is None:
        raise MedmlError(f"{settings.barcodes} needs a column '{settings.plate or 'plate'}' and a column 'layout'.")
    if path.is_dir():
        files = [file for file in sorted(path.iterdir()) if file.is_file() and file.name[0] not in ".~"]
        maps = {file.stem: _read_file(file, settings, barcodes)[0] for file in files if file != settings.barcodes}
        if not maps:
            raise MedmlError(f"{path} holds no plate maps.")
        platemap = _concatenate_plates(maps)
    else:
        platemap, barcodes = _read_file(path, settings, barcodes)
    if barcodes is not None:
        platemap = join_barcodes(platemap, barcodes, path)
    if len(duplicates := platemap[platemap.duplicated(PLATE_WELL_KEY)]):
        raise MedmlError(
            f"{path} describes a well more than once: {wells.format_well_keys(duplicates)}. "
            "Remove the duplicates or, if they are on different plates, name that column in platemap.plate."
        )
    for name in platemap.columns.drop(PLATE_WELL_KEY):
        platemap[name] = normalize_variable(platemap[name], path)
    return platemap.sort_values(PLATE_WELL_KEY, ignore_index=True)


def _read_file(
    path: Path, settings: Platemap, barcodes: pd.DataFrame | None
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Return the wells of one file, and `barcodes` or else the sheet of the file that is a barcode table."""
    grids = read_sheets(path)
    tables: dict[str, pd.DataFrame] = {}
    blocks: list[Block] = []
    skipped_sheets = []
    barcodes = find_barcodes(grids, settings.plate) if barcodes is None and len(grids) > 1 else barcodes
    for grid in grids:
        if grid.shape[0] * grid.shape[1] > MAX_MAP_CELLS:
            raise MedmlError(f"{grid.source} is too large for a plate map: the limit is {MAX_MAP_CELLS:,} cells.")
        if not _has_well_column(grid, settings) and (sheet_blocks := find_blocks(grid)):
            blocks += sheet_blocks
        elif (table := _parse_long_table(grid, settings, barcodes is not None, len(grids) == 1)) is not None:
            tables[grid.sheet] = table
        elif find_barcodes([grid], settings.plate) is None:
            skipped_sheets.append(grid.sheet)
    if blocks:
        tables[""] = combine_blocks(blocks, [] if barcodes is None else barcodes["layout"].tolist())
    if not tables:
        raise MedmlError(
            f"{path} is not a plate map: it has neither a column of wells, such as A01, nor a grid with row letters "
            "down its left side and column numbers along its top."
        )
    if skipped_sheets:
        warn(f"{path.name}: these sheets hold no plate map and were left out: {format_truncated_list(skipped_sheets)}.")
    return _combine_sheets(tables), barcodes


def _has_well_column(grid: Grid, settings: Platemap) -> bool:
    """Look for 'well' above a well name. The corner cell of a block may be 'well' too, but is above a row letter."""
    head = drop_blanks_and_comments(grid)[:20, :].to_array()
    keys = {normalize_column_name(name) for name in (*WELL_NAMES, settings.well or "well")}
    pairs = zip(head[:-1].ravel(), head[1:].ravel(), strict=True)
    return any(normalize_column_name(name) in keys and find_well(below) for name, below in pairs)


def _parse_long_table(grid: Grid, settings: Platemap, has_barcodes: bool, is_only_sheet: bool) -> pd.DataFrame | None:
    """Parse a sheet with one row per well. Return None if it has no well column."""
    expected_columns = [settings.well] if settings.well else [*WELL_NAMES, *ROW_NAMES, *COLUMN_NAMES]
    if not is_only_sheet and not has_header(grid, expected_columns):
        return None
    table = to_string_frame(find_table(grid, [*expected_columns, *PLATE_NAMES]))
    if settings.well:
        columns = [require_column(table, settings.well, grid.source, "platemap.well")]
    elif not (columns := wells.find_well_columns(table)):
        columns = [name for name in table if wells.is_well_column(table[name]) and not find_well(name)][:1]
    if not columns:
        return None
    if has_barcodes:
        plate = find_column(table, *LAYOUT_NAMES, *PLATE_NAMES)
    elif settings.plate:
        plate = require_column(table, settings.plate, grid.source, "platemap.plate")
    else:
        plate = find_column(table, *PLATE_NAMES)
    well_names = wells.parse_well_names(table[columns], grid.source)
    keys = pd.DataFrame({"plate": table[plate] if plate else "", "well": well_names})
    if (is_empty := keys["well"] == "").any():
        raise MedmlError(f"{grid.source}, row {is_empty.idxmax()}: the well is missing.")
    variables = table.drop(columns=[name for name in (plate, *columns) if name])
    for name in variables:
        reject_dates(variables[name], grid.source)
    return keys.join(variables.rename(columns={name: f"platemap_{name}" for name in PLATE_WELL_KEY}))


def _combine_sheets(sheets: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Concatenate sheets that share a variable, as they are different plates; otherwise join them on the well."""
    combined, *others = sheets.values()
    if pd.Index([name for table in sheets.values() for name in table.columns.drop(PLATE_WELL_KEY)]).has_duplicates:
        return _concatenate_plates(sheets)
    for table in others:
        if (combined["plate"] == "").all():
            combined, table = table, combined
        if (table["plate"] == "").all():
            table = table.drop(columns="plate").merge(combined["plate"].drop_duplicates(), how="cross")
        combined = combined.merge(table, how="outer", on=PLATE_WELL_KEY).fillna("")
    return combined.reset_index(drop=True)


def _concatenate_plates(maps: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """A map without plate names takes its key, which is the name of its sheet or file."""
    tables = [table.assign(plate=table["plate"].replace("", name)) for name, table in maps.items()]
    return pd.concat(tables, ignore_index=True).fillna("")
