"""features, for images: a row of features per nucleus of a batch, and a row per spot."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from medml.config import Config
from medml.errors import MedmlError
from medml.imaging.measure import POSITION_COLUMNS
from medml.imaging.measure.compartments import add_columns, convert_to_micrometres, measure_compartments
from medml.imaging.measure.objects import Columns
from medml.imaging.measure.spot_counts import summarize_spots
from medml.io.plate_estimates import read_plate_estimate
from medml.io.samples import write_samples
from medml.io.segments import read_cell_fields
from medml.schema.features import Samples
from medml.schema.fields import FieldRecord
from medml.schema.objects import ObjectKind, build_objects
from medml.steps.channels import correct_channels, validate_channels
from medml.steps.files import Paths
from medml.steps.spots import SegmentedField, find_field_spots, read_scales

_NO_SPOTS = {
    "object": np.empty(0, np.int64),
    "name": np.empty(0, object),
    **dict.fromkeys(("x", "y", "contrast"), np.empty(0)),
}


def measure_batch(
    inputs: Paths, outputs: Paths, config: Config, channel_names: Sequence[str] = (), has_cells: bool = False
) -> None:
    estimate, scales = read_plate_estimate(inputs["estimate"]), read_scales(inputs, config)
    records: list[FieldRecord] = []
    chunks: dict[str, list[np.ndarray]] = defaultdict(list)
    spot_tables: list[tuple[FieldRecord, Columns]] = []
    for record, field, nuclei, cells in read_cell_fields(config, [inputs["segments"]]):
        channels = correct_channels(estimate, record, field, nuclei, field.channels, config.preprocess.background)
        measured = measure_compartments(nuclei, cells, channels, config.features.families)
        segmented = SegmentedField(record, field, nuclei, cells, estimate)
        for name, scale in scales.items():
            spots = find_field_spots(segmented, name, config.segment.spots[name], scale)
            _add_spot_columns(measured, name, spots)
            spot_tables.append((record, spots))
        if records and measured.keys() != chunks.keys():
            raise MedmlError(f"{record.image} has other channels than {records[0].image}. Set images.channels.")
        records.append(record)
        for name, values in measured.items():
            chunks[name].append(values)
    if not records:  # no field was readable, but the shard needs the same columns as the others
        chunks = {name: [values] for name, values in measure_blank_field(config, channel_names, has_cells).items()}
    write_samples(_build_samples(records, chunks), outputs["features"])
    if scales:
        _build_spot_table(spot_tables).to_parquet(outputs["spots"], index=False)


def measure_blank_field(config: Config, channel_names: Sequence[str], has_cells: bool = False) -> Columns:
    """Return every measured column, with no rows."""
    blank = np.zeros((8, 8), np.int32)
    channels = dict.fromkeys(channel_names or ["dna"], blank)
    columns = measure_compartments(blank, blank if has_cells else None, channels, config.features.families)
    for name in config.segment.spots:
        _add_spot_columns(columns, name, _NO_SPOTS)
    return columns


def validate_channel_settings(config: Config, channel_names: Sequence[str]) -> None:
    validate_channels("segment.cells", config.segment.cells, channel_names)
    for name, settings in config.segment.spots.items():
        validate_channels(f"segment.spots.{name}", settings.channel, channel_names)


def add_micrometres(samples: Samples, records: Sequence[FieldRecord], counts: Sequence[int]) -> Samples:
    """Add the sizes in micrometres, where a pixel size is known. They are metadata, so no model sees a size twice."""
    if not any(record.pixel_size for record in records):
        return samples
    pixel_sizes = np.repeat([record.pixel_size or np.nan for record in records], counts)
    return Samples(samples.metadata.assign(**convert_to_micrometres(samples.features, pixel_sizes)), samples.features)


def _add_spot_columns(columns: Columns, name: str, spots: Mapping[str, np.ndarray]) -> None:
    statistics = summarize_spots(spots["contrast"], spots["object"], columns["object"])
    add_columns(columns, {f"{name}_{statistic}": values for statistic, values in statistics.items()})


def _build_samples(records: list[FieldRecord], chunks: dict[str, list[np.ndarray]]) -> Samples:
    counts = list(map(len, chunks["object"]))
    positions = {name: np.concatenate(chunks.pop(name)) for name in POSITION_COLUMNS}
    nuclei = build_objects(ObjectKind.NUCLEUS, records, counts, positions)
    names, block = list(chunks), np.empty((len(chunks), sum(counts)))  # pandas is slow to handle separate columns
    for name, row in zip(names, block, strict=True):
        np.concatenate(chunks.pop(name), out=row)
    return add_micrometres(Samples(nuclei.table, pd.DataFrame(block.T, columns=names, copy=False)), records, counts)


def _build_spot_table(tables: list[tuple[FieldRecord, Columns]]) -> pd.DataFrame:
    columns = {
        name: np.concatenate([empty, *(spots[name] for _, spots in tables)]) for name, empty in _NO_SPOTS.items()
    }
    records, counts = [record for record, _ in tables], [len(spots["x"]) for _, spots in tables]
    return build_objects(ObjectKind.SPOT, records, counts, columns).table
