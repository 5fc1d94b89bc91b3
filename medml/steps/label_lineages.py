"""For the labels step: the movie and the lineage of each labelled nucleus, which cross-validation keeps in one fold."""

from pathlib import Path

import pandas as pd

from medml.config import Config
from medml.config.track import Track
from medml.design.group_detection import LINEAGE_COLUMN
from medml.io.movies import read_frames
from medml.schema.features import Samples
from medml.schema.fields import FIELD_KEY
from medml.steps.files import Paths
from medml.steps.movies import read_movie_nuclei, read_movie_shapes, track_movie
lazy from medml.track import group_lineages


def add_lineages(samples: Samples, inputs: Paths, config: Config) -> Samples:
    """Track the movies that have labels, whether or not the config sets `track`."""
    frames, metadata = read_frames(inputs["fields"]), samples.metadata
    movies = _look_up_movies(metadata, frames)
    if not movies.any():
        return samples
    lineages: dict[str, str] = {}
    shards: dict[str, list[Path]] = {}
    shapes: dict[str, tuple[int, int]] = {}
    for path, archive in zip(inputs["samples"], inputs["segments"], strict=True):
        shapes |= (batch_shapes := read_movie_shapes([archive]))
        for movie in batch_shapes:
            shards.setdefault(movie, []).append(path)
    for movie, movie_frames in frames[frames["movie"].isin(movies)].groupby("movie"):
        points = track_movie(read_movie_nuclei(shards[movie], movie_frames), shapes[movie], config.track or Track())
        first_ids = pd.Series(points["id"].to_numpy()[group_lineages(points)], points["id"])
        lineages |= first_ids[first_ids.index.isin(metadata["id"])].to_dict()
    return _assign_groups(samples, movies, metadata["id"].map(lineages).fillna(""))


def add_placeholder_lineages(samples: Samples, fields: Path) -> Samples:
    """For the design stage, whose nuclei have no positions: each is a lineage of its own."""
    movies = _look_up_movies(samples.metadata, read_frames(fields))
    return _assign_groups(samples, movies, samples.metadata["id"].where(movies != "", "")) if movies.any() else samples


def _look_up_movies(metadata: pd.DataFrame, frames: pd.DataFrame) -> pd.Series:
    return metadata[FIELD_KEY].merge(frames[[*FIELD_KEY, "movie"]], "left", FIELD_KEY)["movie"].fillna("")


def _assign_groups(samples: Samples, movies: pd.Series, lineages: pd.Series) -> Samples:
    """A column `movie` of the label file is kept."""
    columns = {"movie": samples.metadata.get("movie", movies), LINEAGE_COLUMN: lineages}
    return Samples(samples.metadata.assign(**columns), samples.features)
