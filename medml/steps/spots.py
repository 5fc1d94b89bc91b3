"""spot_scales: one size and threshold per kind of spot for the whole study. Also the spots of one field."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np

from medml.config import Config
from medml.config.imaging import Spots
from medml.errors import warn
from medml.imaging import apply_flat_field
from medml.imaging.measure.spot_counts import assign_spots, select_compartment
from medml.imaging.spots import SpotScale, detect_spots, estimate_spot_scale
from medml.io.images import Field
from medml.io.plate_estimates import PlateEstimate, read_plate_estimate
from medml.io.segments import read_sources
from medml.schema.fields import FieldRecord, Source
from medml.steps.channels import validate_channels
from medml.steps.files import Paths, read_json, write_json
lazy from medml.steps.segment import segment_source_cells

MIN_SAMPLE_FIELDS, MAX_SAMPLE_FIELDS = 12, 200
SAMPLE_PIXELS = 16 * 2**20
MAX_SAMPLE_PIXELS = 64 * 2**20  # the sample is held in memory
_FRAME_STEP, _FRAME_LIMIT = 4, 48  # of a file with many fields, these are sampled


class SegmentedField(NamedTuple):
    record: FieldRecord
    field: Field
    nuclei: np.ndarray
    cells: np.ndarray | None
    estimate: PlateEstimate

    def get_spot_arguments(self, name: str, settings: Spots) -> tuple[list[np.ndarray], np.ndarray | None]:
        """Return the images and the mask in which the spots `name` are sought."""
        channels, flat_fields = self.field.channels, self.estimate.flat_fields
        validate_channels(f"segment.spots.{name}", settings.channel, channels)
        images = [apply_flat_field(channels[channel], flat_fields.get(channel)) for channel in settings.channel]
        return images, select_compartment(settings.within, self.nuclei, self.cells)


def estimate_study_scales(inputs: Paths, outputs: Paths, config: Config) -> None:
    estimates = {estimate.plate: estimate for estimate in map(read_plate_estimate, inputs["estimates"])}
    sources = [source for path in inputs["sources"] for source in read_sources(path)]
    fields = list(_sample_fields(config, sources, estimates))
    scales = estimate_scales(config, fields)
    for name, scale in scales.items():
        if not any(len(find_field_spots(field, name, config.segment.spots[name], scale)["x"]) for field in fields):
            warn(
                f"segment.spots.{name}: none of {len(fields)} sampled fields has a spot with a contrast of "
                f"{scale.threshold:.3g}. If they show spots, raise `sensitivity` or set `size`."
            )
    write_json(scales, outputs["scales"])


def estimate_scales(config: Config, fields: Iterable[SegmentedField]) -> dict[str, SpotScale]:
    """Return the size and final threshold of each kind of spot: as set, or else estimated from `fields`."""
    fields, scales = list(fields), {}
    diameters = [field.record.diameter for field in fields if field.record.diameter]
    for name, settings in config.segment.spots.items():
        size, threshold = settings.size, settings.threshold
        if not (size and threshold):
            diameter = float(np.median(diameters)) if diameters and settings.within != "field" else None
            arguments = (field.get_spot_arguments(name, settings) for field in fields)
            size, threshold = estimate_spot_scale(arguments, size, diameter, threshold)
        scales[name] = SpotScale(size, threshold / settings.sensitivity)
    return scales


def read_scales(inputs: Paths, config: Config) -> dict[str, SpotScale]:
    if path := inputs.get("spot_scales"):
        return {name: SpotScale(*values) for name, values in read_json(path).items()}
    return estimate_scales(config, [])


def find_field_spots(field: SegmentedField, name: str, settings: Spots, scale: SpotScale) -> dict[str, np.ndarray]:
    """Return the columns `object` (the nucleus's label), `name`, `x`, `y` and `contrast`."""
    images, mask = field.get_spot_arguments(name, settings)
    spots = detect_spots(images, *scale, mask)
    parents = assign_spots(spots, field.nuclei, field.cells)
    return {"object": parents, "name": np.full(len(parents), name, object), **spots._asdict()}


def _sample_fields(
    config: Config, sources: list[Source], estimates: Mapping[str, PlateEstimate]
) -> Iterator[SegmentedField]:
    field_count = pixel_count = 0
    limit = _FRAME_LIMIT if len(sources) < MIN_SAMPLE_FIELDS else 1
    for index in np.random.default_rng(0).permutation(len(sources))[:MAX_SAMPLE_FIELDS]:
        estimate = estimates[sources[index].plate]
        segmented = segment_source_cells(config, sources[index], estimate)
        for record, field, nuclei, cells in islice(segmented, 0, limit, _FRAME_STEP):
            if field is not None and nuclei is not None:
                yield SegmentedField(record, field, nuclei, cells, estimate)
                field_count, pixel_count = field_count + 1, pixel_count + nuclei.size
            if pixel_count >= (SAMPLE_PIXELS if field_count >= MIN_SAMPLE_FIELDS else MAX_SAMPLE_PIXELS):
                return
