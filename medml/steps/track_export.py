"""track_export: a directory per movie in the format of the Cell Tracking Challenge."""

import numpy as np
import pandas as pd

from medml.config import Config
from medml.io.movies import name_movie_directories, read_frames, write_ctc_mask, write_ctc_tracks
from medml.io.segments import read_masks, read_records
from medml.schema.fields import FIELD_KEY
from medml.steps.files import Paths
from medml.track import split_at_gaps


def export_tracks(inputs: Paths, outputs: Paths, config: Config) -> None:
    """Masks are read and written one frame at a time. A frame that is missing or has no nucleus gets an empty mask."""
    outputs["directory"].mkdir()
    frames = read_frames(inputs["fields"])
    names, frame_counts = name_movie_directories(frames["movie"].unique()), frames.groupby("movie")["frame"].max() + 1
    archives: dict[str, dict] = {}
    for path in inputs["segments"]:
        for record in read_records(path):
            archives.setdefault(record.movie, {})[path] = None
    for movie, points in (item for path in inputs["points"] for item in pd.read_parquet(path).groupby("movie")):
        (directory := outputs["directory"] / names[movie]).mkdir()
        points = points.assign(**split_at_gaps(points))
        write_ctc_tracks(directory, points)
        points_by_field = dict(list(points.groupby(FIELD_KEY)))
        for record, label_image in read_masks(archives[movie], points_by_field):
            rows, lookup = points_by_field[record.key], np.zeros(label_image.max() + 1, np.uint16)
            lookup[rows["object"]] = rows["label"]
            write_ctc_mask(directory, rows["frame"].iloc[0], frame_counts[movie], lookup[label_image])
        for frame in np.setdiff1d(np.arange(frame_counts[movie]), points["frame"]):
            write_ctc_mask(directory, frame, frame_counts[movie], np.zeros_like(label_image))
