"""Plate heat maps: the data for resources/report/plates.js, and a static figure per readout."""

from typing import Any

import numpy as np
import pandas as pd

from medml.design.wells import ROW_LETTERS, parse_well_position
from medml.numerics.spacing import select_spaced_indices
from medml.report.components import Card, Figure, Matrix, MatrixCell, PlateMaps
from medml.report.drawing import sample_colormap
from medml.report.formatting import format_fixed, format_number
from medml.report.names import get_readout_name
from medml.report.palette import DARK_GRAY, LIGHT_GRAY, WHITE, LegendEntry
from medml.report.results import Results
from medml.report.screens import MAX_READOUTS, get_scalar_readouts, sort_time_points
from medml.report.svg_export import render_matrix
from medml.report.thumbnail_queue import ThumbnailQueue
from medml.schema.design import ControlRole, WellStatus

MAX_WELLS = 32_000  # a well counts once per time point
MAX_PLATES = 60
MAX_TIME_POINTS = 12
PLATE_SHAPES = ((2, 3), (4, 6), (8, 12), (16, 24), (32, 48), (48, 72))
COLOR_COUNT = 21
CONTROL_SYMBOLS = {ControlRole.NEGATIVE: "−", ControlRole.POSITIVE: "+", ControlRole.NONE: ""}


def build_plate_map_card(results: Results, thumbnails: ThumbnailQueue) -> Card | None:
    all_wells, all_readouts = results.get_table("screen/wells.csv"), get_scalar_readouts(results)
    if not all_readouts:
        return None
    readouts = sorted(all_readouts, key=lambda name: -_compute_tail_mean(all_wells, f"z_{name}"))[:MAX_READOUTS]
    z_columns = [f"z_{name}" for name in readouts]
    wells, plates, times = _select_wells(all_wells, z_columns)
    z = wells.reindex(columns=z_columns).to_numpy(float)
    limits = np.clip(np.ceil(pd.DataFrame(np.abs(z)).quantile(0.97).fillna(0).to_numpy()), 5, 100)
    color_indices = np.rint((np.clip(z / limits, -1, 1) + 1) / 2 * (COLOR_COUNT - 1))
    positions = np.array([parse_well_position(name) for name in wells["well"]])
    row_count, column_count = next(shape for shape in PLATE_SHAPES if (positions < shape).all())
    if row_count >= 32 and 2 * positions[:, 0].max() < row_count:  # such as a slide of 12 by 32 spots
        row_count, column_count = (positions.max(axis=0) + 1).tolist()

    # Wells are requested by descending |z|, because the thumbnail limit truncates the last requests.
    well_keys = list(wells[["plate", "well", "time"]].itertuples(index=False, name=None))
    order = np.argsort(-np.nan_to_num(np.abs(z)).max(axis=1), kind="stable").tolist() if thumbnails else []
    request_indices = {index: thumbnails.request_wells("wells", [well_keys[index]], 12) for index in order}
    annotations = list(wells.loc[:, "time":"control"].columns[1:-1][:8])
    records = zip(wells.to_dict("records"), positions.tolist(), z.tolist(), color_indices.tolist(), strict=True)
    data = {
        "readouts": [
            {"name": get_readout_name(name), "limit": limit, "exportPath": f"report/plates_{index + 1}.svg"}
            for index, (name, limit) in enumerate(zip(readouts, limits.tolist(), strict=True))
        ],
        "plates": plates,
        "times": times,
        "rowNames": ROW_LETTERS[:row_count],
        "columnCount": column_count,
        "colors": sample_colormap("RdBu_r", np.linspace(0.04, 0.96, COLOR_COUNT)).tolist(),
        "unscoredColor": LIGHT_GRAY,
        "wells": [
            {
                "plate": plates.index(well["plate"]),
                "time": times.index(well["time"]),
                "name": well["well"],
                "row": row,
                "column": column,
                "symbol": CONTROL_SYMBOLS[well["control"]],
                "lines": _describe_well(results, well, annotations),
                "values": [format_number(well[name]) for name in readouts],
                "z": [format_fixed(score) for score in scores],
                "colors": [None if np.isnan(color) else int(color) for color in colors],
                "set": request_indices.get(index),
            }
            for index, (well, (row, column), scores, colors) in enumerate(records)
        ],
    }
    caption = (
        "Red wells lie above their plate's baseline and blue ones below, in standard deviations (z). Stripes that "
        "remain point to a fault of the plate, unless the layout explains them. Point at a well to see "
        f"its {'nuclei' if thumbnails else 'values'}."
    )
    for count, total, noun in (
        (len(plates), all_wells["plate"].nunique(), "plates, those with the most unusual wells,"),
        (len(times), all_wells["time"].nunique(), "time points"),
        (len(readouts), len(all_readouts), "readouts"),
    ):
        caption += f" {count} of the {total:,} {noun} are shown." if count < total else ""
    exports = {f"plates_{index + 1}": _draw_plates(data, index) for index in range(len(readouts))}
    subset = wells if len(wells) < len(all_wells) else None  # The whole file may be too large for the page.
    return Card("Plate heat maps", caption, PlateMaps(data, exports), ["screen/wells.csv"], "plates", subset)


def _compute_tail_mean(wells: pd.DataFrame, column: str) -> float:
    """Return the mean of the largest 5% of the absolute values of `column`."""
    return wells[column].abs().fillna(0).nlargest(max(len(wells) // 20, 1)).mean() if column in wells else 0


def _select_wells(wells: pd.DataFrame, z_columns: list[str]) -> tuple[pd.DataFrame, list[str], list[str]]:
    """Return the wells, plates and time points within the limits, preferring the plates with the largest |z|."""
    times = sort_time_points(wells["time"])
    times = [times[index] for index in select_spaced_indices(len(times), MAX_TIME_POINTS)]
    wells = wells[wells["time"].isin(times)]
    z = wells.reindex(columns=z_columns).abs().max(axis=1)
    plates = z.where(wells["control"] == "").groupby(wells["plate"]).agg(["max", "size"])
    plates = plates.sort_values("max", ascending=False, kind="stable").head(MAX_PLATES)
    wells = wells[wells["plate"].isin(plates.index[: max((plates["size"].cumsum() <= MAX_WELLS).sum(), 1)])]
    return wells, wells["plate"].unique().tolist(), times


def _describe_well(results: Results, well: dict[str, Any], annotations: list[str]) -> list[str]:
    lines = [", ".join(f"{name}: {well[name]}" for name in annotations if well[name])]
    if pd.notna(well["count"]):
        lines.append(f"Cells: {format_number(well['count'])}")
    if well["status"] != WellStatus.OK:
        lines.append(results.strip_directories(well["status"]))
    return lines


def _draw_plates(data: dict[str, Any], readout_index: int) -> Figure:
    """Draw every plate at the last time point."""
    readout, colors = data["readouts"][readout_index], data["colors"]
    rows = [LegendEntry(name) for name in data["rowNames"]]
    columns = [LegendEntry(str(index + 1)) for index in range(data["columnCount"])]
    titles = [f"{plate} {data['times'][-1]}".strip() + f": {readout['name']}" for plate in data["plates"]]
    matrices = [Matrix("", title, rows, columns, [[MatrixCell()] * len(columns) for _ in rows]) for title in titles]
    for well in data["wells"]:
        if well["time"] == len(data["times"]) - 1:
            index = well["colors"][readout_index]
            cell = MatrixCell("×", LIGHT_GRAY) if index is None else MatrixCell(well["symbol"], colors[index])
            if index is not None and abs(2 * index / (COLOR_COUNT - 1) - 1) > 0.65:  # a dark fill
                cell = cell._replace(text_color=WHITE)
            matrices[well["plate"]].cells[well["row"]][well["column"]] = cell
    levels = zip(np.linspace(-readout["limit"], readout["limit"], 5), colors[:: COLOR_COUNT // 4], strict=True)
    legend = [LegendEntry(f"z = {format_number(z)}", color, "s") for z, color in levels]
    markers = {"negative control": "_", "positive control": "+", "not scored": "x"}
    legend += [LegendEntry(name, DARK_GRAY, marker) for name, marker in markers.items()]
    return Figure([render_matrix(matrix, 17) for matrix in matrices], legend)
