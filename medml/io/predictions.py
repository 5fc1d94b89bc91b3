"""The files of predict/: Parquet for nuclei, and otherwise CSV."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from medml.io.results import read_result, write_table
from medml.schema.predictions import Predictions


def write_predictions(metadata: pd.DataFrame, predictions: pd.DataFrame, path: Path) -> None:
    """`predictions` has the model's columns, which replace any of the same name in `metadata`."""
    table = pd.concat([metadata.drop(columns=predictions.columns, errors="ignore"), predictions], axis=1)
    if path.suffix == ".parquet":
        table.to_parquet(path, index=False)
    else:
        write_table(table, path)


def read_predictions(path: Path, classes: Sequence[str]) -> Predictions:
    frame = pd.read_parquet(path) if path.suffix == ".parquet" else read_result(path, ["time", "predicted"])
    return Predictions.from_frame(frame, classes)
