"""track: links the nuclei of the movies that start in one batch, and smooths their classes and gates."""

import pandas as pd

from medml.config import Config
from medml.errors import MedmlError
from medml.io.movies import read_frames
from medml.io.segments import read_records
from medml.steps.files import Paths, read_class_names
from medml.steps.movies import (
    read_classes,
    read_gates,
    read_movie_nuclei,
    read_movie_shapes,
    track_movie,
)
from medml.track import smooth_classes

SMOOTHED_GATE_PREFIX = "smoothed_"


def link_movies(inputs: Paths, outputs: Paths, config: Config) -> None:
    """The movies are those whose first frame is in the first file of `segments`."""
    assert config.track
    validate_movies(frames := read_frames(inputs["fields"]))
    own_frames = {(record.movie, record.time) for record in read_records(inputs["segments"][0])}
    firsts = frames.loc[frames["frame"] == 0, ["movie", "time"]].itertuples(index=False, name=None)
    movies = [movie for movie, _ in own_frames.intersection(firsts)]
    nuclei = read_movie_nuclei(inputs["samples"], frames[frames["movie"].isin(movies)])
    shapes = read_movie_shapes(inputs["segments"])
    tracked = [track_movie(rows, shapes[movie], config.track) for movie, rows in nuclei.groupby("movie")]
    points = pd.concat(tracked or [track_movie(nuclei, None, config.track)])
    points.drop(columns=["lightness", "eccentricity"]).to_parquet(outputs["points"], index=False)


def validate_movies(frames: pd.DataFrame) -> None:
    if not (frames["frame"] > 0).any():
        raise MedmlError(
            "track: the images hold no time-lapse of two or more frames. If the file names count frames, give "
            "images.pattern a group (?P<time>\\d+); if a file's pages are frames, set images.axes: time."
        )


def smooth_movies(inputs: Paths, outputs: Paths, config: Config) -> None:
    """Write a row per point: the classes `predicted` and `smoothed`, and `smoothed_<gate>`, as far as there are any."""
    assert config.track
    points, classes = pd.read_parquet(inputs["points"]).set_index("id"), read_class_names(inputs)
    table = points[["movie", "frame", "track"]].copy()

    def smooth_states(probabilities: pd.DataFrame, transitions: dict[str, list[str]]) -> pd.Series:
        movies = (
            smooth_classes(rows, probabilities.loc[rows.index], transitions) for _, rows in points.groupby("movie")
        )
        return pd.concat([pd.Series(probabilities.columns[:0]), *movies])

    if classes:
        predicted, probabilities = read_classes(inputs["predictions"], classes)
        table["predicted"] = predicted.reindex(table.index)
        table["smoothed"] = smooth_states(probabilities, config.track.transitions)
    for name, flags in read_gates(inputs.get("gates", [])).items():
        table[f"{SMOOTHED_GATE_PREFIX}{name}"] = smooth_states(pd.DataFrame({False: ~flags, True: flags}), {})
    table.reset_index().to_parquet(outputs["classes"], index=False)
