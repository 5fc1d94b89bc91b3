"""Studies of very different shapes, on none of which a default was chosen. Each function returns its config."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from benchmarks.harness import REFERENCE, write_config
from benchmarks.tables import simulate_table, write_csv
from medml.simulate import write_study

SCREEN = "images: {path: images, labels: labels.csv}\nplatemap: platemap.csv\n"
CROPS = REFERENCE / "images" / "mitocheck_crops"
MITOCHECK_IMAGES = f"images: {{path: {CROPS}/images, labels: {CROPS}/labels.csv}}\n"
MITOCHECK = MITOCHECK_IMAGES + "train: {exclude: [Folded]}\n"
KHAN = f"table: {{path: {REFERENCE}/tables/khan_train.csv.gz, label: class}}\n"
METRICS = "euclidean, manhattan, minkowski, chebyshev, cosine, pearson, spearman, mutual_information"


def write_large_fields() -> Path:
    write_study("large", wells=12, size=1080, labels=200)
    for file in list(Path("large").glob("images/*/*.tif")):
        field = np.tile(tifffile.imread(file), (2, 2))
        for shift in range(4):
            tifffile.imwrite(file.with_name(file.name.replace("_w1", f"_w{shift + 1}")), np.roll(field, 2 * shift, 0))
    return write_config("large", SCREEN.replace("labels.csv", "labels.csv, channels: {dna: 1, a: 2, b: 3, c: 4}"))


def write_time_lapse() -> Path:
    def to_frame_path(name: str) -> str:
        return re.sub(r"plate1/(.*)_s(\d+)_", r"plate1/TimePoint_\2/\1_s1_", name)

    write_study("movies", wells=12, size=256, labels=200, sites=24)
    images = Path("movies/images")
    for file in list(images.glob("*/*.tif")):
        frame = images / to_frame_path(file.relative_to(images).as_posix())
        frame.parent.mkdir(exist_ok=True)
        file.rename(frame)
    labels = pd.read_csv("movies/labels.csv")
    labels.assign(image=labels["image"].map(to_frame_path)).to_csv("movies/labels.csv", index=False)
    return write_config("movies", SCREEN)


def write_table_study(sample_count: int, feature_count: int, class_count: int) -> Path:
    config = write_config(f"{sample_count}x{feature_count}", "table: {path: table.csv, label: class}")
    write_csv(simulate_table(sample_count, feature_count, class_count), config.with_name("table.csv"))
    return config


SHAPES = {
    "12 fields of 2,160 x 2,160, four channels of 16 bits": write_large_fields,
    "3,277 real crops of 64 x 64, 15 classes (MitoCheck)": lambda: write_config("crops", MITOCHECK),
    "12 movies of 24 frames": write_time_lapse,
    "Table of 100 x 50,000": lambda: write_table_study(100, 50_000, 4),
    "Table of 200,000 x 100": lambda: write_table_study(200_000, 100, 4),
    "Table of 1,500 x 60, 30 classes": lambda: write_table_study(1500, 60, 30),
    "Khan's real table, by eight metrics": lambda: write_config(
        "metrics", KHAN + f"distance: {{metrics: [{METRICS}]}}"
    ),
}
