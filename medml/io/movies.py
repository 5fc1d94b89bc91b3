"""Readers for the frames of a study's movies, and the writer of the Cell Tracking Challenge format."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from medml.errors import MedmlError
from medml.io.results import read_result
lazy from medml.io.images import write_mask


def read_frames(path: Path) -> pd.DataFrame:
    """Return the rows of images.csv that are frames of a movie, in temporal order within each."""
    fields = read_result(path, ["site", "time", "movie"])
    return fields[fields["movie"] != ""].astype({"frame": int}).reset_index(drop=True)


def name_movie_directories(movies: Iterable[str]) -> dict[str, str]:
    """Return a distinct and portable directory name for each movie."""
    names = pd.Series(
        {movie: re.sub(r"[^\w-]+", "_", movie).strip("_")[-60:] or "movie" for movie in movies}, dtype=str
    )
    ranks = names.groupby(names.str.lower()).cumcount()
    return names.mask(ranks > 0, names + "." + (ranks + 1).astype(str)).to_dict()


def write_ctc_tracks(directory: Path, labels: pd.DataFrame) -> None:
    """Write res_track.txt from the `label`, `frame` and `parent` of every nucleus."""
    if len(labels) and labels["label"].max() >= 2**16:
        raise MedmlError(
            f"The movie {directory.name} has {labels['label'].max():,} tracks, but the Cell Tracking Challenge format "
            "holds 65,535. Set track.export: false."
        )
    tracks = labels.groupby("label").agg(first=("frame", "min"), last=("frame", "max"), parent=("parent", "first"))
    tracks.to_csv(directory / "res_track.txt", sep=" ", header=False)


def write_ctc_mask(directory: Path, frame: int, frame_count: int, label_image: np.ndarray) -> None:
    write_mask(directory / f"mask{frame:0{max(len(str(frame_count)), 3)}}.tif", label_image)
