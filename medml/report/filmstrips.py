"""Filmstrips: one window around a cell in consecutive frames, from before its division until after it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from medml.io.segments import read_segmented_fields
from medml.report.components import Panel
from medml.report.crops import Crop, choose_window_size, encode_data_uri, extract_crops, render_crop
from medml.report.results import Results
from medml.report.svg import render_rectangle, render_text
from medml.schema.fields import FIELD_KEY

FRAMES_BEFORE, FRAMES_AFTER = 7, 4
_WINDOW_DIAMETERS = 2.8
_TILE_SIZE, _TILE_STEP, _TITLE_HEIGHT = 80, 83, 18  # pixels


def select_filmstrip_points(points: pd.DataFrame, mother: int) -> pd.DataFrame:
    """Return the last points of the track `mother` and the first of her daughters, with `offset` from the division."""
    daughters, unit = points[points["parent"] == mother], "minutes" if points["minutes"].notna().all() else "frame"
    first_frames = daughters["frame"].unique()[:FRAMES_AFTER]
    rows = pd.concat(
        [points[points["track"] == mother].tail(FRAMES_BEFORE), daughters[daughters["frame"].isin(first_frames)]]
    )
    return rows.assign(offset=rows[unit] - daughters[unit].min(), unit="min" if unit == "minutes" else "")


def render_filmstrips(results: Results, segments: Sequence[Path], strips: dict[str, pd.DataFrame]) -> list[Panel]:
    """Render a panel per title and table from `select_filmstrip_points`, in one pass over their frames."""
    nuclei = pd.concat(strips, names=["title", "row"]).reset_index()
    size, crops = choose_window_size(nuclei["area"], _WINDOW_DIAMETERS), {}
    rows_by_field = dict(list(nuclei.groupby(FIELD_KEY)))
    for record, field, label_image in read_segmented_fields(results.config, segments, rows_by_field):
        for title, rows in rows_by_field[record.key].groupby("title"):
            windows = [(label, rows["x"].mean(), rows["y"].mean()) for label in rows["object"]]
            crops[title, rows["frame"].iloc[0]] = list(
                extract_crops(field.channels.values(), label_image, windows, size)
            )
    return [
        _render_filmstrip(results, title, rows, {frame: crops[title, frame] for frame in rows["frame"]})
        for title, rows in strips.items()
    ]


def _render_filmstrip(results: Results, title: str, points: pd.DataFrame, crops: dict[int, list[Crop]]) -> Panel:
    white_levels = np.max([crop.white_levels for frame_crops in crops.values() for crop in frame_crops], axis=0)
    elements, bottom = [render_text(0, 12, title, "start")], _TITLE_HEIGHT + _TILE_SIZE
    for column, (frame, rows) in enumerate(points.groupby("frame"), FRAMES_BEFORE - (points["offset"] < 0).sum()):
        left, width = column * _TILE_STEP, _TILE_SIZE / len(rows)
        # Two daughters share the window; the maximum keeps the boundary of each.
        image = np.max([render_crop(crop, white_levels) for crop in crops[frame]], axis=0)
        uri = encode_data_uri(image, 85)
        elements.append(
            f'<image x="{left}" y="{_TITLE_HEIGHT}" width="{_TILE_SIZE}" height="{_TILE_SIZE}" href="{uri}"/>'
        )
        for index, name in enumerate(filter(None, rows["smoothed"])):
            elements.append(render_rectangle(left + index * width, bottom + 1, width, 5, results.classes[name].color))
        label = f"{rows['offset'].iloc[0]:+.4g} {rows['unit'].iloc[0]}".replace("-", "−").replace("+0 ", "0 ").strip()
        elements.append(render_text(left + _TILE_SIZE / 2, bottom + 19, label, size=11))
    return Panel("".join(elements), (FRAMES_BEFORE + FRAMES_AFTER) * _TILE_STEP, bottom + 26)
