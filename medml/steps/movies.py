"""Shared by the steps of a time-lapse: the nuclei of movies, their tracks, and their classes and gates."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from medml.config.track import Track
from medml.io.predictions import read_predictions
from medml.io.samples import read_samples
from medml.io.segments import read_records
from medml.schema.fields import FIELD_KEY
from medml.steps.cell_readouts import FILTER_COLUMN
lazy from medml.track import link_nuclei

_LINK_FEATURES = ["area", "lightness", "eccentricity"]


def read_movie_nuclei(paths: Iterable[Path], frames: pd.DataFrame) -> pd.DataFrame:
    """Return the nuclei of `frames` with `movie`, `frame`, `minutes` and the features that linking uses."""
    shards = (read_samples(path, _LINK_FEATURES) for path in paths)
    times = frames[[*FIELD_KEY, "movie", "frame", "minutes"]]
    nuclei = pd.concat(shard.metadata.join(shard.features).merge(times, on=FIELD_KEY) for shard in shards)
    return nuclei.sort_values(["movie", "frame"], kind="stable", ignore_index=True)


def read_movie_shapes(segments: Iterable[Path]) -> dict[str, tuple[int, int]]:
    """Return the height and width of each movie's readable frames."""
    return {record.movie: record.shape for path in segments for record in read_records(path) if record.objects}


def track_movie(nuclei: pd.DataFrame, shape: tuple[int, int] | None, settings: Track) -> pd.DataFrame:
    """Add the columns of `link_nuclei` to the nuclei of one movie."""
    return nuclei.join(link_nuclei(nuclei, shape, settings.max_gap, settings.max_distance, settings.divisions))


def read_classes(paths: Sequence[Path], classes: Sequence[str]) -> tuple[pd.Series, pd.DataFrame]:
    """Return the predicted class and the probabilities of each nucleus, indexed by id."""
    shards = [read_predictions(path, classes) for path in paths]
    predicted = pd.concat(shard.predicted.set_axis(shard.metadata["id"]) for shard in shards)
    return predicted, pd.concat(shard.probabilities for shard in shards).set_axis(predicted.index)


def read_excluded_ids(paths: Sequence[Path]) -> pd.Index:
    """Return the ids of the nuclei that fail profiles.filter."""
    shards = [pd.read_parquet(path, columns=["id"], filters=[(FILTER_COLUMN, "==", False)])["id"] for path in paths]
    return pd.Index(pd.concat(shards) if shards else [], dtype="str")


def read_gates(paths: Sequence[Path]) -> pd.DataFrame:
    """Return a boolean column per gate, indexed by id."""
    return pd.concat(map(pd.read_parquet, paths)).set_index("id") if paths else pd.DataFrame()
