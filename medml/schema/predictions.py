"""The predictions table: a row per row of features."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

_PROBABILITY_PREFIX = "p_"


@dataclass(frozen=True)
class Predictions:
    """The content of a file of predict/. All attributes have the same index.

    Attributes
    ----------
    metadata : DataFrame
        That of the samples.
    predicted : Series
        The class, or for regression the number.
    probabilities : DataFrame
        A column per class, named by the class; none for regression.
    is_novel, is_out_of_fold : Series of bool
    """

    metadata: pd.DataFrame
    predicted: pd.Series
    probabilities: pd.DataFrame
    is_novel: pd.Series
    is_out_of_fold: pd.Series

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, classes: Sequence[str]) -> Predictions:
        """Split a table with the columns of predict/, given the model's `classes`."""
        columns = [_PROBABILITY_PREFIX + name for name in classes]
        metadata = frame.drop(columns=["predicted", *columns, "unfamiliar", "out_of_fold"])
        probabilities = frame[columns].set_axis(list(classes), axis=1)
        return cls(metadata, frame["predicted"], probabilities, frame["unfamiliar"], frame["out_of_fold"])


def concatenate_predictions(shards: Iterable[Predictions]) -> Predictions:
    attributes = zip(*(vars(shard).values() for shard in shards), strict=True)
    return Predictions(*(pd.concat(tables, ignore_index=True) for tables in attributes))
