"""Tracking: accuracy and speed on real lineages, and smoothing and hit calling on simulated movies."""

import os
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from benchmarks.harness import REFERENCE, print_table, run_study, time_interleaved
from medml.simulate import write_time_lapse
from medml.track import link_nuclei
from medml.workflow.demo import TEMPLATE

LINEAGES = REFERENCE / "tracks" / "migration_lineages"
# The daughters' first frame, and the x and y of their mother.
HACAT_DIVISIONS = [(39, 218, 154), (47, 194, 102), (47, 129, 114), (55, 265, 142), (56, 228, 84), (64, 243, 199)]
HACAT_DIVISIONS += [(84, 120, 239), (90, 252, 126), (111, 42, 295)]


def read_lineages(stride: int, offset: int = 0) -> pd.DataFrame:
    """Return every `stride`-th frame with its true `track` and `parent`."""
    nuclei = pd.read_csv(LINEAGES / "detections.csv").rename(columns={"intensity_mean": "lightness"})
    parents = pd.read_csv(LINEAGES / "tracks.csv").set_index("track")["parent"].replace(0, np.nan)
    nuclei = nuclei[nuclei["frame"] % stride == offset].reset_index(drop=True)
    return nuclei.assign(frame=nuclei["frame"] // stride, parent=nuclei["track"].map(parents))


def list_events(frames: pd.Series, points: pd.DataFrame) -> tuple[set, set]:
    """Return the links (source, target), which include those to daughters, and the divisions (mother, daughters)."""
    table = points[["track", "parent"]].astype(float).assign(frame=frames, row=points.index).dropna(subset="track")
    tracks = table.sort_values("frame").groupby("track")
    previous = tracks["row"].shift().dropna().astype(int)
    firsts = tracks.first().assign(mother=lambda firsts: firsts["parent"].map(tracks["row"].last())).dropna()
    links = {*zip(previous, previous.index, strict=True), *zip(firsts["mother"], firsts["row"], strict=True)}
    return links, {(mother, *sorted(rows)) for mother, rows in firsts.groupby("mother")["row"] if len(rows) > 1}


def score_tracks(truth: pd.DataFrame, points: pd.DataFrame) -> list[float]:
    """Return the F1 of links and of divisions, over the nuclei that have a true track."""
    known, scores = set(truth.index[truth["track"].notna()]), []
    for expected, actual in zip(list_events(truth["frame"], truth), list_events(truth["frame"], points), strict=True):
        actual = {event for event in actual if known.issuperset(event)}
        scores.append(2 * len(expected & actual) / (len(expected) + len(actual)))
    return scores


def match_truth(results: Path, truth_path: Path) -> pd.DataFrame:
    """Return a simulation's points and classes, with the `label`, `true_track` and `true_parent` within 5 pixels."""
    points = pd.read_parquet(results / "track/points").join(
        pd.read_parquet(results / "track/classes")[["predicted", "smoothed"]]
    )
    truth = pd.read_csv(truth_path).rename(columns={"track": "true_track", "parent": "true_parent"})
    images = pd.Index(truth["image"].unique())
    truth_positions, positions = (
        table[["x", "y"]].assign(z=1e4 * images.get_indexer(table["image"])) for table in (truth, points)
    )
    nearest = KDTree(truth_positions).query(positions, distance_upper_bound=5)[1]
    return points.join(truth[["label", "true_track", "true_parent"]].reindex(nearest).set_axis(points.index))


def compare_with_laptrack():
    """Tracking, against LapTrack.

    27,630 nuclei in 86 frames with 101 divisions (doi:10.5281/zenodo.6087728), from their positions, areas, intensities
    and eccentricities. F1 is over the nuclei that have a true track; a division needs both daughters in the right
    frame. medml has no setting here, but its model was developed with this set at hand. LapTrack has cut-offs that
    suit each row. Its time is that of `predict` on arrays, with its default gap closing and (in brackets) without.
    """
    rows = []
    for stride, cutoffs in {1: (15, 20), 2: (20, 25), 3: (25, 30), 6: (45, 45)}.items():
        nuclei = read_lineages(stride)
        (seconds,) = time_interleaved(partial(link_nuclei, nuclei, (1024, 1024)), rounds=3)
        row = [
            stride,
            "{:.3f}, {:.2f}".format(*score_tracks(nuclei, link_nuclei(nuclei, (1024, 1024)))),
            f"{seconds:.2f}",
        ]
        if python := os.environ.get("LAPTRACK_PYTHON"):
            nuclei.to_csv("nuclei.csv", index=False)
            command = [
                python,
                "-I",
                Path(__file__).with_name("laptrack_peer.py"),
                "nuclei.csv",
                "points.csv",
                *map(str, cutoffs),
            ]
            times = np.array(subprocess.check_output(command, text=True).split(), float)
            row.append("{:.3f}, {:.2f}".format(*score_tracks(nuclei, pd.read_csv("points.csv"))))
            row += ["{:.2f} ({:.2f})".format(*times), "{:.1f} ({:.1f})".format(*times / seconds)]
        rows.append(row + ["not run"] * (6 - len(row)))
    print_table(
        ["Every n-th frame", "F1 of links, divisions", "Seconds", "LapTrack's F1", "Its seconds", "Ratio"], rows
    )


def measure_division_counts():
    """Divisions in a real movie, from its pixels.

    120 frames of a HaCaT colony (Han et al. 2019), with default settings. The frames in which daughters first appear
    were model-labelled from the images. A division counts as found if its frame and its position are right.
    """
    images = REFERENCE / "tracks" / "hacat_movie" / "images"
    results = run_study("hacat", f"images: {{path: {images}, pattern: 't(?P<time>\\d+)'}}\ntrack: true", "track")
    divisions = pd.read_csv(results / "track/divisions.csv")
    offsets = divisions[["frame", "x", "y"]].to_numpy()[:, None] - np.array(HACAT_DIVISIONS)
    is_match = (offsets[..., 0] == 0) & (np.hypot(offsets[..., 1], offsets[..., 2]) < 20)
    print_table(
        ["Seen", "Found", "False"], [[len(HACAT_DIVISIONS), is_match.any(axis=0).sum(), (~is_match.any(axis=1)).sum()]]
    )


def measure_simulated_screen():
    """Smoothing and a mitotic delay, in simulation.

    The study of `medml demo --time-lapse` with another seed and LDA as its model, from its pixels. Class errors are
    counted over the nuclei that the edge does not cut. The compound `delay` lengthens mitosis from 70 to 130 minutes.
    """
    write_time_lapse("movies", seed=1)
    config = TEMPLATE.with_name("time_lapse.yaml").read_text() + "train: {models: [lda]}\n"
    results = run_study("movies", config, "screen")
    points = match_truth(results, Path("movies/truth/nuclei.csv")).query("label.notna() and not border")
    errors = [(points[name] != points["label"]).sum() for name in ("predicted", "smoothed")]
    print_table(["Nuclei", "Errors per frame", "Errors after smoothing"], [[f"{len(points):,}", *errors]])
    durations = pd.read_csv(results / "screen/wells.csv").groupby("compound")["duration_mitosis"].mean()
    hits = pd.read_csv(results / "screen/hits.csv").query("hit").groupby("compound")["readout"].agg(", ".join)
    rows = [[name, f"{minutes:.1f}", hits.get(name, "")] for name, minutes in durations.items()]
    print_table(["Compound", "Mitosis (minutes)", "A hit in"], rows)
