"""What imaging costs once: compiling its loops, and the memory for a huge field."""

from pathlib import Path

import cv2
import numpy as np
import tifffile

from benchmarks.harness import MEDML, REFERENCE, print_table, python, results_of, study
from medml.workflow.manifest import Manifest


def write_tiled(name: str, side: int) -> None:
    field = cv2.imread(str(REFERENCE / "images" / "timing" / "vitra.tif"), cv2.IMREAD_GRAYSCALE).astype(np.uint16)
    Path(name, "images").mkdir(parents=True)
    tiles = [-(-side // length) for length in field.shape]
    tifffile.imwrite(Path(name, "images", "field.tif"), np.tile(field, tiles)[:side, :side])


def compiling() -> None:
    """Compiling.

    Wall seconds of the job that fills numba's cache, before a study's first image.
    """
    write_tiled("study", 256)
    config, seconds = study("study", "images: {path: images}"), []
    for out in ("new", "later"):
        python(*MEDML, "run", config, "preprocess", "--out", out, NUMBA_CACHE_DIR=str(Path("cache").absolute()))
        seconds.append(f"{Manifest(Path(out)).read_records()['compile_kernels'].seconds:.1f}")
    print_table(["In a new installation", "In later studies"], [seconds])


def huge_field() -> None:
    """A field of 10,000 x 10,000 pixels.

    A real field of nuclei 17 pixels wide, tiled, with all families of features.
    """
    write_tiled("study", 10_000)
    jobs = Manifest(results_of("study", "images: {path: images}", "features")).read_records().values()
    by_rule = {job.step: [job.step, f"{job.seconds:.0f}", f"{job.peak_mb:,}"] for job in jobs}
    print_table(["Step", "Wall seconds", "Peak MB"], [by_rule[rule] for rule in ("preprocess", "segment", "features")])
