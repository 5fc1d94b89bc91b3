"""label.html: an offline page for labelling the queried nuclei. Its template and scripts are in resources/label/."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from medml.io.labels.read import COLUMN_ALIASES
from medml.io.labels.sheet import LabelSheet
from medml.io.results import FORMULA_PATTERN, NUMBER_PATTERN
from medml.io.tables.categories import DATE_PATTERN
from medml.report.crops import Crop, compute_white_levels, encode_data_uri, scale_to_uint8
from medml.report.palette import COLORS
from medml.report.templates import render_template


@dataclass(frozen=True)
class LabelContext:
    """What the run knows about the labels, beyond the label file's text."""

    crops: dict[int, Crop]  # by row of the sheet; a row may have none
    unmatched_reasons: dict[int, str]  # by row of the sheet
    conflict_rows: list[int]  # the rows whose nucleus has labels of several classes
    wells: dict[str, str]  # the plate and well of each image that has one
    excluded_classes: list[str]  # those that are not trained on
    is_grouped: bool  # whether cross-validation keeps wells or other groups together


def render_label_page(
    title: str,
    study_id: str,
    queries: pd.DataFrame,
    crops: dict[str, Crop],
    channels: list[str],
    sheet: LabelSheet,
    context: LabelContext,
    adjacent_crops: Mapping[tuple[str, int], Crop] = frozendict(),
) -> str:
    """Return the HTML of the labelling page.

    Parameters
    ----------
    title : str
        The study's title.
    study_id : str
        The suffix of the localStorage key under which the browser stores edits.
    queries : DataFrame
        One row per nucleus, in display order, with the columns `id`, `image`, `label_key` (a LabelKey), `set` (an
        index; -1 for suspected mislabels), `group` (a heading), `reason` and `prediction` (text, or "").
    crops : dict of str to Crop
        The crop of each `id`.
    channels : list of str
        The channel names, the nuclear channel first.
    sheet : LabelSheet
        The current label file, which the page extends and exports.
    context : LabelContext
        The crops and matches of the sheet's rows, and what the page needs to check labels before an export.
    adjacent_crops : mapping of (str, int) to Crop, optional
        In a time-lapse, the window of each `id` in the frame before (-1) and in the frame after (1).
    """
    sets = [
        {
            "title": f"Set {index + 1}" if index >= 0 else "Check labels",
            "kind": "mislabeled" if index < 0 else "informative" if rows["prediction"].any() else "diverse",
            "groups": [
                {
                    "title": heading,
                    "cells": [_serialize_query(query, crops[query.id], adjacent_crops) for query in group.itertuples()],
                }
                for heading, group in rows.groupby("group", sort=False)
            ],
        }
        for index, rows in queries.groupby("set", sort=False)
    ]
    all_crops = [*crops.values(), *context.crops.values()]
    data = {
        "studyId": study_id,
        "sets": sets,
        "channels": channels,
        "whiteLevels": compute_white_levels(all_crops).tolist(),
        "labeledCells": [
            _serialize_labeled_row(row, sheet, crop, context.unmatched_reasons.get(row, ""))
            for row, crop in context.crops.items()
        ],
        "maxDistance": np.median([crop.radius for crop in all_crops] or [1]) / 2,
        "wells": context.wells,
        "excludedClasses": context.excluded_classes,
        "isTimeLapse": any(offset for _, offset in adjacent_crops),
        "isGrouped": context.is_grouped,
        "columnAliases": COLUMN_ALIASES,
        "colors": COLORS,
        "file": {
            "columns": sheet.columns,
            "columnIndices": sheet.roles,
            "inheritedColumns": sheet.inherited,
            "rows": sheet.rows,
            "labelKeys": sheet.keys,
            "labels": sheet.labels,
            "conflictRows": context.conflict_rows,
            "groupColumn": sheet.group_column,
            "version": sheet.version,
            "modificationTime": sheet.modified_time,
        },
        "patterns": {"formula": FORMULA_PATTERN, "number": NUMBER_PATTERN, "date": DATE_PATTERN},
    }
    return render_template("label", title=title, data=data)


def _serialize_query(query: Any, crop: Crop, adjacent_crops: Mapping[tuple[str, int], Crop]) -> dict[str, Any]:
    adjacent = (adjacent_crops.get((query.id, offset)) for offset in (-1, 1))
    return _serialize_pixels(crop, crop.white_levels, 85) | {
        "labelKey": query.label_key,
        "maxDistance": crop.radius / 2,
        "reason": query.reason,
        "hasPrediction": bool(query.prediction),
        "caption": f"{query.prediction}\n{query.image}" if query.prediction else query.image,
        "boundary": crop.format_boundary_path(),
        "frames": [other and _serialize_pixels(other, crop.white_levels, 70) for other in adjacent],
    }


def _serialize_labeled_row(row: int, sheet: LabelSheet, crop: Crop, unmatched_reason: str) -> dict[str, Any]:
    image = sheet.rows[row][sheet.roles["image"]]
    return _serialize_pixels(crop, crop.white_levels, 75) | {
        "row": row,
        "caption": f"Not used: {unmatched_reason}\n{image}" if unmatched_reason else image,
        "boundary": crop.format_boundary_path(),
        "frames": [],
    }


def _serialize_pixels(crop: Crop, white_levels: np.ndarray, quality: int) -> dict[str, Any]:
    """Scale each channel to its own maximum, so that the browser can brighten a dim nucleus without banding."""
    maxima = crop.pixels.max(axis=(1, 2))
    jpeg = encode_data_uri(np.vstack(list(scale_to_uint8(crop.pixels, maxima))), quality)
    return {"jpeg": jpeg, "maxima": maxima.tolist(), "whiteLevels": white_levels.tolist()}
