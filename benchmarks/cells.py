"""Whole cells, spots and gates. For the timings, set CELLPROFILER_PYTHON to the Python of CellProfiler 4."""

import json
import os
import subprocess
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from benchmarks.harness import REFERENCE, print_table, time_interleaved
from benchmarks.segmentation import compute_pooled_f1, read_images
from medml.config.load import validate_config
from medml.gates import estimate_threshold
from medml.imaging import (
    detect_spots,
    estimate_diameter,
    estimate_spot_scale,
    measure_objects,
    segment_cells,
    segment_nuclei,
    subtract_background,
)
from medml.io.layouts import scan_images
from medml.steps.features import measure_batch
from medml.steps.preprocess import preprocess_plate
from medml.steps.segment import segment_batch

IMAGES = REFERENCE / "images"
PEER_SCRIPT = Path(__file__).with_name("cellprofiler_peer.py")
MATCH_DISTANCE = 3  # pixels between a spot and a person's mark
STAINS = ("dna", "agp", "er", "mito", "rna")


def score_neuroblastoma(rows: slice) -> list[float]:
    """Return the F1 score of the cells at IoU 0.5 and 0.7."""
    dna, actin, truths = (
        read_images(f"neuroblastoma_cells/{name}") for name in ("images/*_dna.png", "images/*_actin.png", "masks/*")
    )
    diameter, cells = estimate_diameter(dna), []
    for nuclear, stain in zip(dna[rows], actin[rows], strict=True):
        nuclei = segment_nuclei(nuclear, diameter)
        cells.append(segment_cells(subtract_background(stain, nuclei, diameter), nuclei, diameter))
    return [compute_pooled_f1(truths[rows], cells, iou) for iou in (0.5, 0.7)]


def compute_f1_scores(contrast: np.ndarray, is_true: np.ndarray, true_count: int, threshold: float) -> list[float]:
    """Return the F1 score at the best cut of `contrast`, and at `threshold`."""
    scores = [
        2 * is_true[contrast > cut].sum() / ((contrast > cut).sum() + true_count) for cut in (threshold, *contrast)
    ]
    return [max(scores), scores[0]]


def score_autofoci(channels: list[int], rows: slice) -> list[float]:
    ratings = pd.read_csv(IMAGES / "autofoci" / "ratings.csv")
    images = {name: imagecodecs.imread(IMAGES / "autofoci" / "images" / name) for name in sorted(set(ratings["image"]))}
    diameter = estimate_diameter(image[..., 2] for image in images.values())
    fields = {
        name: ([image[..., channel] for channel in channels], segment_nuclei(image[..., 2], diameter) > 0)
        for name, image in images.items()
    }
    size, threshold = estimate_spot_scale(fields.values(), diameter=diameter)
    ratings, contrasts = ratings[ratings["image"].isin(list(images)[rows])], []
    for name, x, y in ratings[["image", "x", "y"]].to_numpy():
        spots = detect_spots(fields[name][0], size, 0, fields[name][1])
        contrasts.append(spots.contrast[np.hypot(spots.x - x, spots.y - y) <= MATCH_DISTANCE].max(initial=0))
    is_focus = (ratings.filter(like="rater").mean(axis=1) >= 5).to_numpy()
    return compute_f1_scores(np.array(contrasts), is_focus, is_focus.sum(), threshold)


def score_smfish() -> list[float]:
    image = imagecodecs.imread(IMAGES / "spots" / "images" / "smfish_tfrc.tif")
    truth = pd.read_csv(IMAGES / "spots" / "smfish_tfrc.csv")[["x", "y"]]
    size, threshold = estimate_spot_scale([(image, None)])
    spots = pd.DataFrame(detect_spots(image, size, 0)._asdict()).sort_values("contrast", ascending=False)
    distances, nearest = KDTree(truth).query(spots[["x", "y"]], distance_upper_bound=MATCH_DISTANCE)
    is_true = np.isfinite(distances) & ~pd.Index(nearest).duplicated()
    return compute_f1_scores(spots["contrast"].to_numpy(), is_true, len(truth), threshold)


def count_positive_cells() -> dict[str, tuple[int, int]]:
    """Return the positive and all nuclei by `auto`, for PH3, and for PH3 with the positive cells removed."""
    dna, ph3, _ = read_images("cellprofiler_example_human/images/*")
    nuclei = segment_nuclei(dna, diameter := estimate_diameter([dna]))
    values = measure_objects(nuclei, {"ph3": subtract_background(ph3, nuclei, diameter)}, [])["lightness"]
    samples = {"PH3": values, "PH3, without its positive cells": values[values <= estimate_threshold(values)]}
    return {name: (int((each > estimate_threshold(each)).sum()), len(each)) for name, each in samples.items()}


def measure_accuracy() -> None:
    """Cells, spots and gates.

    The defaults were chosen on the even-numbered images of each set, and these are the others; after a
    first score of the neuroblastoma cells, the worst fields were viewed and one filter was added. The smFISH and
    PH3 sets have one field each, which was seen. In AutoFoci, only the candidates that three people rated
    are scored.
    """
    held_out = slice(1, None, 2)
    rows = [["Neuroblastoma cells (Yu et al.)", *(f"{score:.3f}" for score in score_neuroblastoma(held_out))]]
    print_table(["Set", "F1 at IoU 0.5", "At 0.7"], rows)
    markers = {"both markers": [0, 1], "red": [0], "green": [1]}
    scores = {f"AutoFoci, {name}": score_autofoci(channels, held_out) for name, channels in markers.items()}
    rows = [[name, *(f"{score:.3f}" for score in pair)] for name, pair in (scores | {"smFISH": score_smfish()}).items()]
    print_table(["Spots", "F1 at the best cut", "At the default threshold"], rows)
    rows = [
        [name, f"{count} of {total}", f"{count / total:.1%}"] for name, (count, total) in count_positive_cells().items()
    ]
    print_table(["Marker", "Above `auto`", "Fraction"], [*rows, ["PH3, by CellProfiler", "19 of 289", "6.6%"]])


def time_peer(*arguments: object) -> float:
    command = [os.environ["CELLPROFILER_PYTHON"], "-I", PEER_SCRIPT, *map(str, arguments)]
    return float(subprocess.run(command, check=True, capture_output=True).stdout.splitlines()[-1])


def time_cell_segmentation() -> None:
    """Segmentation of cells.

    CPU time of all of `segment_cells`, against centrosome's `propagate` alone, given the same foreground.
    """
    if "CELLPROFILER_PYTHON" not in os.environ:
        print("\ncentrosome: not run.")
        return
    rows = []
    for pattern, stain in (
        ("neuroblastoma_cells/images/F01_120_{}.png", "actin"),
        ("cell_painting/images/*_{}.tif", "agp"),
    ):
        (dna,), (image,) = (read_images(pattern.format(name)) for name in ("dna", stain))
        nuclei = segment_nuclei(dna, diameter := estimate_diameter([dna]))
        run_medml = partial(segment_cells, subtract_background(image, nuclei, diameter), nuclei, diameter)
        np.savez("field.npz", image=image, nuclei=nuclei, mask=run_medml() > 0)
        pairs = [(*time_interleaved(run_medml), time_peer("propagate", "field.npz")) for _ in range(3)]
        seconds, peer_seconds = np.median(pairs, axis=0)
        rows.append(
            [
                pattern.split("/")[0],
                f"{seconds * 1e3:.0f}",
                f"{peer_seconds * 1e3:.0f}",
                f"{peer_seconds / seconds:.1f}x",
            ]
        )
    print_table(["Field", "medml, ms", "centrosome, ms", "Ratio"], rows)


def time_steps(directory: Path, features: dict[str, list[str]]) -> float:
    """Return the CPU seconds of the steps segment and features, on the one field in `directory`."""
    images = {
        "path": str(directory),
        "pattern": r"_(?P<channel>[a-z]+)\.tif",
        "channels": {name: name for name in STAINS},
    }
    config = validate_config(
        {"images": images, "segment": {"cells": "agp"}, "features": features}, Path.cwd(), "config"
    )
    paths = {name: Path(name) for name in ("sources", "segments", "features")} | {"estimate": Path("estimate.npz")}
    paths["sources"].write_text(json.dumps(scan_images(config.images).sources))
    preprocess_plate({"sources": [paths["sources"]]}, paths, config)
    return sum(
        time_interleaved(*(partial(step, paths, paths, config) for step in (segment_batch, measure_batch)), rounds=3)
    )


def time_cell_painting() -> None:
    """A Cell Painting field, from file to table.

    Five stains of 1080 x 1080 pixels, in nuclei, cells and cytoplasm: shape, intensity, texture and correlations. CPU
    time without start-up, and without medml's estimates per plate.
    """
    if "CELLPROFILER_PYTHON" not in os.environ:
        print("\nCellProfiler: not run.")
        return
    directory = IMAGES / "cell_painting" / "images"
    peer_seconds = time_peer("pipeline", directory, "core")
    rows = [["CellProfiler", f"{peer_seconds:.2f}", ""]]
    for name, features in (
        ("the same families", {"families": ["shape", "intensity", "texture"]}),
        ("all families", {}),
    ):
        seconds = time_steps(directory, features)
        rows.append([f"medml, {name}", f"{seconds:.2f}", f"{peer_seconds / seconds:.0f}x"])
    print_table(["Tool", "Seconds", "Ratio"], rows)
