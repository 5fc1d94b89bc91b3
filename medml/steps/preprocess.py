"""preprocess, for images: a plate's nucleus diameter, flat fields and backgrounds, from a sample of its fields."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from medml.config import Config
from medml.imaging import apply_flat_field, estimate_diameter, estimate_flat_field, segment_nuclei
from medml.imaging.confluence import estimate_background_ceiling, is_confluent
from medml.imaging.polarity import DarkNucleiError
from medml.io.images import Field, UnreadableImageError, read_fields
from medml.io.plate_estimates import PlateEstimate, write_plate_estimate
from medml.io.segments import read_sources
from medml.schema.fields import Source
from medml.steps.files import Paths

MAX_SAMPLE_BYTES = 400 * 2**20  # the sample is held in memory
MIN_SAMPLE_FIELDS = 32
MAX_SPARSE_FIELDS = 12  # that set the background ceilings
MIN_SAMPLE_PIXELS = 2**20  # small crops have few nuclei each, so more are sampled


def preprocess_plate(inputs: Paths, outputs: Paths, config: Config) -> None:
    sources = [source for path in inputs["sources"] for source in read_sources(path)]
    write_plate_estimate(estimate_plate(config, sources), outputs["estimate"])


def estimate_plate(config: Config, sources: list[Source]) -> PlateEstimate:
    fields = list(_sample_fields(config, sources))
    setting = config.segment.diameter
    diameter = estimate_diameter(map(get_nuclear_image, fields)) if isinstance(setting, str) else setting
    flat_fields, ceilings = {}, {}
    if fields and diameter and config.preprocess.illumination:
        for channel in fields[0].channels:
            images = (field.channels[channel] for field in fields if channel in field.channels)
            if (flat := estimate_flat_field(images, diameter)) is not None:
                flat_fields[channel] = flat
    if fields and diameter and len(fields[0].channels) > 1:
        sparse_fields = list(islice(_segment_sparse_fields(fields, diameter), MAX_SPARSE_FIELDS))
        for channel in list(fields[0].channels)[1:]:  # the nuclear stain leaves the cytoplasm dark
            pairs = (
                (apply_flat_field(field.channels[channel], flat_fields.get(channel)), labels)
                for field, labels in sparse_fields
                if channel in field.channels
            )
            if (ceiling := estimate_background_ceiling(pairs, diameter)) is not None:
                ceilings[channel] = ceiling
    return PlateEstimate(sources[0].plate, None if setting == "per_image" else diameter, flat_fields, ceilings)


def _segment_sparse_fields(fields: list[Field], diameter: float) -> Iterator[tuple[Field, np.ndarray]]:
    """Yield each field that is not confluent, and the mask of its nuclei."""
    for field in fields:
        with suppress(DarkNucleiError):  # segment reports it
            mask = segment_nuclei(get_nuclear_image(field), diameter) > 0
            if not is_confluent(mask, diameter):
                yield field, mask


def get_nuclear_image(field: Field) -> np.ndarray:
    return next(iter(field.channels.values()))


def _sample_fields(config: Config, sources: list[Source]) -> Iterator[Field]:
    """Yield the first field of randomly chosen sources, in an order that depends only on `len(sources)`."""
    assert config.images
    field_count = pixel_count = byte_count = 0
    for index in np.random.default_rng(0).permutation(len(sources)):
        with suppress(UnreadableImageError):  # segment reports it
            field = next(read_fields(config.images, sources[index], config.preprocess.projection))
            yield field
            field_count, pixel_count = field_count + 1, pixel_count + get_nuclear_image(field).size
            byte_count += sum(image.nbytes for image in field.channels.values())
        if byte_count >= MAX_SAMPLE_BYTES or (field_count >= MIN_SAMPLE_FIELDS and pixel_count >= MIN_SAMPLE_PIXELS):
            return
