"""Shared by segment and features: the channels that settings name, and their correction."""

from collections.abc import Collection, Iterable

import numpy as np

from medml.errors import MedmlError, suggest_closest_name
from medml.imaging import apply_flat_field
from medml.imaging.background import subtract_capped_background
from medml.imaging.confluence import is_confluent
from medml.io.images import Field
from medml.io.plate_estimates import PlateEstimate
from medml.schema.fields import FieldRecord


def validate_channels(key: str, names: Iterable[str], available: Collection[str]) -> None:
    for name in names:
        if name not in available:
            hint = suggest_closest_name(name, available)
            raise MedmlError(f"{key}: the images have no channel '{name}'. {hint} images.channels names them.")


def correct_channels(
    estimate: PlateEstimate,
    record: FieldRecord,
    field: Field,
    nuclei: np.ndarray,
    names: Iterable[str],
    subtracts_background: bool = True,
) -> dict[str, np.ndarray]:
    """Return the channels `names` of `field`, divided by their flat fields and less their backgrounds."""
    channels, ceilings = {}, estimate.background_ceilings
    if ceilings and not (record.diameter and is_confluent(nuclei, record.diameter)):
        ceilings = {}  # the field shows its own background, which may differ from the plate's
    for name in names:
        channels[name] = apply_flat_field(field.channels[name], estimate.flat_fields.get(name))
        if subtracts_background:
            channels[name] = subtract_capped_background(channels[name], nuclei, record.diameter, ceilings.get(name))
    return channels
