"""The features table: a row per nucleus, table row, well or treatment."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Samples:
    """Two tables with one row per sample, a RangeIndex and no common column name.

    Attributes
    ----------
    metadata : DataFrame
        Starts with the string column `id`. Never used as model input.
    features : DataFrame
        Numeric columns, NaN where missing, and categorical columns.
    """

    metadata: pd.DataFrame
    features: pd.DataFrame

    def __len__(self) -> int:
        return len(self.metadata)

    def take(self, rows: np.ndarray | pd.Series) -> Samples:
        """Select rows by integer index or boolean mask."""
        rows = np.asarray(rows)
        return Samples(self.metadata.iloc[rows].reset_index(drop=True), self.features.iloc[rows].reset_index(drop=True))


def concatenate_samples(shards: Iterable[Samples]) -> Samples:
    shards = list(shards)
    return Samples(
        pd.concat([shard.metadata for shard in shards], ignore_index=True),
        pd.concat([shard.features for shard in shards], ignore_index=True),
    )
