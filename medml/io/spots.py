"""The files of spots/."""

from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from medml.schema.fields import FIELD_KEY, FieldKey


def read_spot_positions(paths: Iterable[Path], keys: Collection[FieldKey]) -> dict[FieldKey, np.ndarray]:
    """Return, for each field of `keys` that has spots, a row per spot: its nucleus's label, x and y."""
    positions, filters = {}, [("image", "in", sorted({image for image, *_ in keys}))]
    for path in paths if keys else ():
        for key, spots in pd.read_parquet(path, filters=filters).groupby(FIELD_KEY):
            if key in keys:
                positions[key] = spots[["object", "x", "y"]].to_numpy(float)
    return positions
