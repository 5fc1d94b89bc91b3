"""Segmentation: accuracy against published masks, and speed against an OpenCV and DIPlib pipeline."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import REFERENCE, print_table, run_study, time_interleaved
from medml.imaging import estimate_diameter, segment_nuclei
from training.datasets import SET_NAMES, list_images, read_annotated_image

IMAGES = REFERENCE / "images"
PEER_SCRIPT = Path(__file__).with_name("diplib_peer.py")
ACCURACY_SETS = {"dsb2018_fluo": "per_image", "bbbc039": "auto", "kromp_nuclei": "per_image", "coelho2009_u2os": "auto"}
TIMING_IMAGES = (
    "timing/human.tif",
    "timing/vitra.tif",
    "bbbc039/images/*",
    "cellcognition_frames/images/*h2b*",
    "coelho2009_u2os/images/*",
)


def read_images(pattern: str, directory: Path = IMAGES) -> list[np.ndarray]:
    return [cv2.imread(str(path), cv2.IMREAD_ANYDEPTH) for path in sorted(directory.glob(pattern))]


def compute_pooled_f1(truths: Sequence[np.ndarray], predictions: Sequence[np.ndarray], iou: float) -> float:
    """Return the F1 score over all nuclei of all images. Matches are unique if `iou` is at least 0.5."""
    match_count = object_count = 0
    for truth, labels in zip(truths, predictions, strict=True):
        shape = (int(truth.max()) + 1, int(labels.max()) + 1)
        pairs = truth.ravel().astype(np.int64) * shape[1] + labels.ravel()
        intersections = np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)
        true_areas, areas, intersections = intersections.sum(1)[1:], intersections.sum(0)[1:], intersections[1:, 1:]
        match_count += np.count_nonzero(intersections > iou * (true_areas[:, None] + areas - intersections))
        object_count += np.count_nonzero(true_areas) + np.count_nonzero(areas)
    return 2 * match_count / object_count


def time_against_peer(image: np.ndarray, diameter: float, rounds: int = 3) -> list[float]:
    """Return the median CPU seconds of medml and of the peer, run alternately."""
    np.save("image.npy", image)
    command = [os.environ["DIPLIB_PYTHON"], PEER_SCRIPT, "image.npy", str(diameter)]
    seconds = [
        (*time_interleaved(partial(segment_nuclei, image, diameter)), float(subprocess.check_output(command)))
        for _ in range(rounds)
    ]
    return np.median(seconds, axis=0).tolist()


def measure_accuracy() -> None:
    """Segmentation of nuclei.

    F1 of exported masks, pooled over nuclei, against published ones. No image here trained the network: the first three
    rows are the held-out parts of its training sets, and the last is a set from another laboratory. Sets that mix
    magnifications use `diameter: per_image`.
    """
    rows = []
    for name, diameter in ACCURACY_SETS.items():
        directory = IMAGES / name
        paths = list_images(directory, held_out=True) if name in SET_NAMES else sorted(directory.glob("images/*"))
        Path(name, "images").mkdir(parents=True)
        for path in paths:
            shutil.copy(path, Path(name, "images"))
        text = f"images: {{path: images}}\nsegment: {{diameter: {diameter}, export_masks: true}}"
        results = run_study(name, text, "segment")
        truths = [read_annotated_image(path)[1] for path in paths]
        predictions = [read_images(f"masks/{path.stem}.*", results)[0] for path in paths]
        scores = (f"{compute_pooled_f1(truths, predictions, iou):.3f}" for iou in (0.5, 0.7))
        rows.append((name, diameter, len(paths), *scores))
    print_table(("Set", "Diameter", "Images", "IoU 0.5", "IoU 0.7"), rows)


def measure_speed() -> None:
    """Segmentation.

    Against the fastest method that we know: a Gaussian, a square top-hat, Otsu's threshold and distance maxima by
    OpenCV, and DIPlib's seeded watershed. Both are given the diameter. A 16-bit image is the real 8-bit one with
    simulated low bits.
    """
    if "DIPLIB_PYTHON" not in os.environ:
        print("\nDIPlib: not run.")
        return
    rows = []
    for pattern in TIMING_IMAGES:
        image_8bit = read_images(pattern)[0]
        diameter = estimate_diameter([image_8bit])
        assert diameter
        image_16bit = image_8bit.astype(np.uint16) * 16 + np.random.default_rng(0).integers(
            16, size=image_8bit.shape, dtype=np.uint16
        )
        for bits, image in ((8, image_8bit), (16, image_16bit)):
            medml_seconds, peer_seconds = time_against_peer(image, diameter)
            times = (
                f"{1000 * medml_seconds:.1f}",
                f"{1000 * peer_seconds:.1f}",
                f"{peer_seconds / medml_seconds:.1f}x",
            )
            rows.append((pattern.removesuffix("/images/*"), bits, f"{diameter:.0f}", *times))
    header = ("Image", "Bits", "Diameter", "medml, ms", "OpenCV + DIPlib, ms", "Ratio")
    print_table(header, rows)
