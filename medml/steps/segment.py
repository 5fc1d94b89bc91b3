"""segment: the label images and the quality metrics of each field in a batch."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from medml.config import Config
from medml.imaging import field_quality, segment_nuclei
from medml.imaging.diameter import compute_median_diameter
from medml.imaging.polarity import DarkNucleiError
from medml.io.images import Field, UnreadableImageError, read_fields, read_mask
from medml.io.plate_estimates import PlateEstimate, read_plate_estimate
from medml.io.segments import open_segments_writer, read_sources
from medml.schema.fields import FieldRecord, Source
from medml.steps.channels import correct_channels, validate_channels
from medml.steps.files import Paths
from medml.steps.preprocess import get_nuclear_image
lazy from medml.imaging.cells import match_cells, segment_cells


def segment_batch(inputs: Paths, outputs: Paths, config: Config) -> None:
    estimate = read_plate_estimate(inputs["estimate"])
    with open_segments_writer(outputs["segments"]) as add_field:
        for source in read_sources(inputs["sources"]):
            for record, _, nuclei, cells in segment_source_cells(config, source, estimate):
                add_field(record, nuclei, cells)


def segment_source_cells(
    config: Config, source: Source, estimate: PlateEstimate
) -> Iterator[tuple[FieldRecord, Field | None, np.ndarray | None, np.ndarray | None]]:
    """Like `segment_source`, but also yield the label image of the cells, or None for a study without them."""
    assert config.images
    for record, field, nuclei in segment_source(config, source, estimate.diameter):
        cells = None
        if field is not None and nuclei is not None and config.segment.cells:
            validate_channels("segment.cells", config.segment.cells, field.channels)
            channels = correct_channels(estimate, record, field, nuclei, config.segment.cells)
            cells = segment_cells(list(channels.values()), nuclei, record.diameter or 1)
        elif field is not None and nuclei is not None and config.has_cells:
            try:
                cells = match_cells(read_mask(config.images, field, "cells"), nuclei)
            except UnreadableImageError as error:
                yield create_record(field, source, record.position, status=str(error)), None, None, None
                continue
        yield record, field, nuclei, cells


def segment_source(
    config: Config, source: Source, diameter: float | None
) -> Iterator[tuple[FieldRecord, Field | None, np.ndarray | None]]:
    """Yield the record, field and label image of each field. An unreadable one has only a record, with the reason."""
    assert config.images
    settings, position, has_masks = config.images, 0, "nuclei" in config.images.mask_directories
    try:
        for field in read_fields(settings, source, config.preprocess.projection, keep_going=True):
            try:
                if field.error_message:
                    raise UnreadableImageError(field.error_message)
                image = get_nuclear_image(field)
                label_image = read_mask(settings, field) if has_masks else segment_nuclei(image, diameter)
                field_diameter = diameter or compute_median_diameter(label_image)
                values = {"objects": int(label_image.max()), "diameter": field_diameter, "shape": image.shape}
                yield create_record(field, source, position, **values, **field_quality(image)), field, label_image
            except (UnreadableImageError, DarkNucleiError) as error:
                yield create_record(field, source, position, status=str(error)), None, None
            position += 1
    except UnreadableImageError as error:
        yield create_record(source, source, position, status=str(error)), None, None


def create_record(origin: Field | Source, source: Source, position: int, **values: Any) -> FieldRecord:
    names = ("movie", "name_suffix", "interval", "pixel_size") if isinstance(origin, Field) else ("movie",)
    values |= {name: getattr(origin, name) for name in names}
    return FieldRecord(origin.image, origin.plate, origin.well, origin.site, origin.time, source, position, **values)
