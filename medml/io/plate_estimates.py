"""The per-plate estimates of `preprocess`: the nucleus diameter, and each channel's flat field and background."""

import json
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class PlateEstimate:
    plate: str
    diameter: float | None  # pixels; None if estimated per image, or if no nucleus was detected
    flat_fields: dict[str, np.ndarray]  # only the channels that have one
    background_ceilings: dict[str, np.ndarray] = field(default_factory=dict)  # likewise; for confluent fields


def write_plate_estimate(estimate: PlateEstimate, path: Path) -> None:
    summary = {"plate": estimate.plate, "diameter": estimate.diameter, "channels": list(estimate.flat_fields)}
    summary["ceilings"] = list(estimate.background_ceilings)
    np.savez(path, *estimate.flat_fields.values(), *estimate.background_ceilings.values(), facts=json.dumps(summary))


def read_plate_estimate(path: Path) -> PlateEstimate:
    with np.load(path) as file:
        summary = json.loads(file["facts"].item())
        grids = (file[f"arr_{index}"] for index in count())
        flat_fields, ceilings = ({name: next(grids) for name in summary[key]} for key in ("channels", "ceilings"))
    return PlateEstimate(summary["plate"], summary["diameter"], flat_fields, ceilings)
