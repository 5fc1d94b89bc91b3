"""label_page: writes label.html from the queried nuclei, their crops and the current label file."""

from collections import Counter
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from medml.config import Config
from medml.io.labels.sheet import LabelKey, read_label_sheet
from medml.io.movies import read_frames
from medml.io.results import read_result
from medml.io.samples import read_samples
from medml.io.segments import read_cell_fields, read_records
from medml.io.spots import read_spot_positions
from medml.learn.active_learning import Reason
from medml.report.crops import Crop, choose_window_size, extract_crops
from medml.report.labelling import render_label_page
from medml.schema.fields import FIELD_KEY, READABLE, FieldRecord
from medml.steps.files import Paths
from medml.steps.label_context import WINDOW_DIAMETERS, read_label_context
from medml.steps.label_queries import NUCLEUS_COLUMNS, query_mislabels, query_nuclei

# Limits on the batches, and on the total pixels of the fields, from which unlabeled nuclei are queried.
MAX_BATCHES = 8
MAX_PIXELS = 300e6


def write_label_page(inputs: Paths, outputs: Paths, config: Config) -> None:
    assert config.images
    attached = pd.DataFrame({"id": [], "label": [], "reason": []}, dtype="str")
    if config.images.labels:
        attached = read_result(inputs["attached"], text=["label", "reason"])
    seed = config.seed + len(attached)  # so that each round of labelling samples other batches
    batches = np.random.default_rng(seed).permutation(len(inputs["samples"]))[:MAX_BATCHES]
    sample_paths, segments = ([inputs[name][batch] for batch in batches] for name in ("samples", "segments"))
    records = [record for path in segments for record in read_records(path)]
    key_columns = _find_key_columns(records)
    sheet = read_label_sheet(config.images.labels, key_columns, config.cv.group)

    # Queries use a proxy classifier, because there can be too few labels to cross-validate the study's model.
    training_samples = read_samples(inputs["labels"]) if inputs.get("labels") else None
    trained_classes = set(training_samples.metadata["label"]) if training_samples else set()
    if len(trained_classes) < 2:
        training_samples = None
    frames = read_frames(inputs["fields"])
    max_fields = int(MAX_PIXELS / max(np.prod(record.shape) + 1 for record in records) / (3 if len(frames) else 1))
    queries = query_nuclei(sample_paths, training_samples, attached["id"], max_fields, seed)
    if training_samples:
        # The page edits one row of the label file, so it cannot correct a nucleus that has several.
        rows = attached.assign(file_key=list(filter(None, sheet.keys))).drop_duplicates("id", keep=False)
        if len(mislabels := query_mislabels(training_samples, seed).merge(rows[["id", "file_key"]])):
            queries, segments = pd.concat([queries, mislabels], ignore_index=True), inputs["segments"]
    windows, channels = _read_crops(
        config, queries, frames, inputs["segments"] if len(frames) else segments, inputs.get("spots", [])
    )
    crops = {nucleus_id: crop for (nucleus_id, offset), crop in windows.items() if not offset}
    queries["label_key"] = [_get_label_key(query, crops[query.id], key_columns) for query in queries.itertuples()]

    context_inputs = inputs if len(attached) else {"segments": segments}  # without labels, the sampled batches suffice
    context, labeled_channels = read_label_context(
        context_inputs, config, sheet, attached, queries, trained_classes, max_fields, len(channels)
    )

    # Browsers store edits under this id, so it must depend on neither labels nor settings, and must never change.
    directories = (config.images.path.as_posix(), outputs["page"].parent.resolve().as_posix())
    study_id = sha256(repr(directories).encode()).hexdigest()[:16]
    channels = channels or labeled_channels
    page = render_label_page(config.title, study_id, queries, crops, channels, sheet, context, windows)
    outputs["page"].write_text(page)


def _find_key_columns(records: list[FieldRecord]) -> list[str]:
    """Return those of `site` and `time` that distinguish the fields of one image file."""
    field_counts = Counter(record.image for record in records if record.image)
    records = [record for record in records if field_counts[record.image] > 1]
    return [name for name in ("site", "time") if any(getattr(record, name) for record in records)]


def _list_windows(queries: pd.DataFrame, frames: pd.DataFrame) -> pd.DataFrame:
    """Return each query with the `offset` 0, and its position in the adjacent frames of its movie with -1 and 1."""
    windows = [queries[[*NUCLEUS_COLUMNS, "area"]].assign(offset=0)]
    frames = frames[frames["status"] == READABLE]
    for offset in (-1, 1):
        adjacent = frames.groupby("movie")[FIELD_KEY].shift(-offset).add_prefix("adjacent_")
        rows = windows[0].merge(frames[FIELD_KEY].join(adjacent).dropna(), on=FIELD_KEY)
        keys = {name: rows[f"adjacent_{name}"] for name in FIELD_KEY}
        windows.append(rows[windows[0].columns].assign(**keys, offset=offset, object=-1))
    return pd.concat(filter(len, windows))


def _read_crops(
    config: Config, queries: pd.DataFrame, frames: pd.DataFrame, segments: list[Path], spot_paths: list[Path]
) -> tuple[dict[tuple[str, int], Crop], list[str]]:
    """Return the crops by nucleus id and frame offset, and the channel names."""
    crops: dict[tuple[str, int], Crop] = {}
    channels: list[str] = []
    if len(queries):
        size = choose_window_size(queries["area"], WINDOW_DIAMETERS)
        windows_by_field = dict(list(_list_windows(queries, frames).groupby(FIELD_KEY)))
        spots = read_spot_positions(spot_paths, windows_by_field)
        for record, field, label_image, cells in read_cell_fields(config, segments, windows_by_field):
            rows, channels = windows_by_field[record.key], list(field.channels)
            nuclei = zip(rows["object"], rows["x"], rows["y"], strict=True)
            field_crops = extract_crops(
                field.channels.values(), label_image, nuclei, size, cells, spots.get(record.key)
            )
            crops.update(zip(zip(rows["id"], rows["offset"], strict=True), field_crops, strict=True))
    return crops, channels


def _get_label_key(query: Any, crop: Crop, key_columns: list[str]) -> LabelKey:
    if query.reason == Reason.SUSPECTED_MISLABEL:
        return query.file_key
    site, time = (getattr(query, name) if name in key_columns else "" for name in ("site", "time"))
    return query.image, site, time, *crop.point
