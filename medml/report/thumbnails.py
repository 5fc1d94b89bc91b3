"""Rendering of the requested thumbnails, in one pass over a bounded number of fields."""

from itertools import batched, chain
from typing import Any

import numpy as np
import pandas as pd

from medml.io.predictions import read_predictions
from medml.io.samples import read_samples
from medml.io.segments import read_cell_fields
from medml.io.spots import read_spot_positions
from medml.report.crops import (
    choose_window_size,
    compute_white_levels,
    encode_data_uri,
    extract_crops,
    get_channel_colors,
    render_crop,
)
from medml.report.preview import draw_boundaries, select_display_channel
from medml.report.thumbnail_queue import ThumbnailQueue, ThumbnailRequest, interleave_items

MAX_THUMBNAILS = 2000
MAX_PIXELS = 250e6  # total over the fields that are read, within FIELD_COUNT_BOUNDS
FIELD_COUNT_BOUNDS = (120, 1200)
WINDOW_DIAMETERS = 2.6  # the width of a thumbnail, in nuclear diameters
CELL_WINDOW_DIAMETERS = 4.0  # the same in a study of whole cells


def render_thumbnails(queue: ThumbnailQueue) -> dict[str, Any]:
    """Return the page's data: `images` as [data URI, caption, color, id], and `sets`, their indices per request."""
    nuclei, is_truncated = _select_nuclei(queue)
    config = queue.results.config
    diameter_count = CELL_WINDOW_DIAMETERS if config.has_cells else WINDOW_DIAMETERS
    window_size = choose_window_size(nuclei["area"], diameter_count) if len(nuclei) else 0
    positions: dict[str, dict[str, tuple[int, float, float]]] = {field_id: {} for field_id in queue.field_captions}
    for nucleus_id, field_id, label, x, y in nuclei[["field", "object", "x", "y"]].itertuples():
        positions.setdefault(field_id, {})[nucleus_id] = (label, x, y)
    fields = queue.fields[queue.fields.index.isin(positions)]
    field_keys = set(fields[["image", "site", "time"]].itertuples(index=False, name=None))
    archives = fields["segments"].unique()
    crops: dict[str, Any] = {}
    images, channels = {}, []
    spots = read_spot_positions(queue.results.match_paths("spots/*.parquet"), field_keys)
    for record, field, label_image, cells in read_cell_fields(config, list(archives), field_keys):
        field_id, channels = record.name, list(field.channels)
        field_nuclei, field_spots = positions.get(field_id, {}), spots.get(record.key, np.empty((0, 3)))
        field_crops = extract_crops(
            field.channels.values(), label_image, field_nuclei.values(), window_size, cells, field_spots
        )
        crops.update(zip(field_nuclei, field_crops, strict=True))
        if field_id in queue.field_captions:
            image = field.channels[select_display_channel(config, channels)]
            overlay = draw_boundaries(image, label_image, cells, field_spots[:, 1:])
            images[field_id] = [encode_data_uri(overlay, 85), queue.field_captions[field_id], "", field_id]

    white_levels, predictions = compute_white_levels(list(crops.values())), nuclei["predicted"].to_dict()
    colors = {name: entry.color for name, entry in queue.results.classes.items()}
    for nucleus_id, crop in crops.items():
        uri, predicted = encode_data_uri(render_crop(crop, white_levels), 80), predictions[nucleus_id]
        images[nucleus_id] = [uri, predicted, colors.get(predicted, ""), nucleus_id]
    for category, requests in queue.requests_by_category.items():
        for channel in sorted({request.channel for request in requests if request.channel is not None}):
            selected = [request for request in requests if request.channel == channel]
            images |= _render_channel(category, selected, crops, channel)
    indices = {image_id: index for index, image_id in enumerate(images)}
    sets = [[indices[key] for key in request.selected_ids if key in indices] for request in queue.requests]
    legend = [f"{name} in {color}" for name, color in zip(channels, get_channel_colors(len(channels)), strict=False)]
    legend += ["the cell's edge in light blue"] if config.has_cells else []
    legend += ["spots circled in orange"] if config.segment.spots else []
    data = {"images": list(images.values()), "sets": sets, "isTruncated": is_truncated}
    return data | {"channels": channels, "legend": legend}


def _render_channel(
    category: str, requests: list[ThumbnailRequest], crops: dict[str, Any], channel: int
) -> dict[str, list[str]]:
    """Render one channel for `requests`, and point them to it. The white level is theirs, as a marker may be rare."""
    shown = {key: crops[key] for request in requests for key in request.selected_ids if key in crops}
    white_levels, suffix = compute_white_levels(list(shown.values())), f" {category} {channel}"
    for request in requests:
        request.selected_ids = [key + suffix for key in request.selected_ids]
    uris = (encode_data_uri(render_crop(crop, white_levels, channel), 80) for crop in shown.values())
    return {key + suffix: [uri, "", "", key] for key, uri in zip(shown, uris, strict=True)}


def _select_nuclei(queue: ThumbnailQueue) -> tuple[pd.DataFrame, bool]:
    """Set each request's `selected_ids`. Return the nuclei to crop, and whether a limit truncated any request."""
    max_fields = int(np.clip(MAX_PIXELS / queue.fields["pixels"].mean(), *FIELD_COUNT_BOUNDS))
    categories = queue.requests_by_category.values()
    fields_by_category = (interleave_items(r.field_ids[: r.max_count * 4] for r in requests) for requests in categories)
    field_ids = list(dict.fromkeys(interleave_items(fields_by_category)))
    nuclei = _read_nuclei(queue, queue.fields.loc[field_ids[:max_fields]])
    interior_first = nuclei.sort_values("border", kind="stable")
    ids_by_field = {field_id: ids.tolist() for field_id, ids in interior_first.groupby("field").groups.items()}
    available_ids = set(nuclei.index.tolist())
    for request in chain(*categories):
        ids = request.nucleus_ids or list(interleave_items(ids_by_field.get(key, []) for key in request.field_ids))
        if request.predicted_class:
            ranked = nuclei.loc[list(ids)].sort_values("confidence", ascending=False, kind="stable")
            ids = list(ranked.index[(ranked["predicted"] == request.predicted_class) & ~ranked["border"]])
        request.selected_ids = [nucleus_id for nucleus_id in ids if nucleus_id in available_ids][: request.max_count]
    ids = list(dict.fromkeys(interleave_items(map(_order_nuclei, categories))))
    return nuclei.loc[ids[:MAX_THUMBNAILS]], len(field_ids) > max_fields or len(ids) > MAX_THUMBNAILS


def _order_nuclei(requests: list[ThumbnailRequest]) -> list[str]:
    """Interleave in batches of six: a full row for a few requests is more useful than one thumbnail for many."""
    return list(chain(*interleave_items(batched(request.selected_ids, 6, strict=False) for request in requests)))


def _read_nuclei(queue: ThumbnailQueue, fields: pd.DataFrame) -> pd.DataFrame:
    """Return the nuclei of `fields` with their predictions, indexed by id and in pseudorandom order."""
    columns = ["id", "field", "object", "x", "y", "border", "area", "predicted", "confidence"]
    results, classes, tables = queue.results, queue.results.model.get("classes"), []
    for path, batch_fields in fields.groupby("segments", sort=False):
        samples = read_samples(results.paths[f"features/{path.stem}.parquet"], ["area"])
        table = samples.metadata.assign(area=samples.features["area"], predicted="", confidence=0.0)
        table = table[table["image"].isin(batch_fields["image"])]
        if classes and (prediction_path := results.paths.get(f"predict/{path.stem}.parquet")):
            predictions = read_predictions(prediction_path, classes)
            table = table.assign(predicted=predictions.predicted, confidence=predictions.probabilities.max(axis=1))
        table["field"] = queue.get_field_ids(table)
        tables.append(table.loc[table["field"].isin(batch_fields.index), columns])
    nuclei = pd.concat(tables or [pd.DataFrame(columns=columns)]).set_index("id")
    return nuclei.iloc[np.argsort(pd.util.hash_array(nuclei.index.to_numpy(object)))]
