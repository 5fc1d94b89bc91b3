"""Measuring given masks, against cp_measure with numba, which compiles for about 100 s on its first run."""

from collections.abc import Iterator, Sequence
from functools import partial
from importlib.util import find_spec

import imagecodecs
import numpy as np

from benchmarks.harness import REFERENCE, print_table, time_interleaved
from medml.imaging.measure import POSITION_COLUMNS, measure_objects

FIELDS = {
    "small": ("timing/human.tif", "timing/human_labels.tif"),
    "medium": ("timing/vitra.tif", "timing/vitra_labels.tif"),
    "large": ("coelho2009_u2os/images/dna-00.png", "coelho2009_u2os/masks/dna-00.png"),
}
CORE = ["shape", "intensity", "texture"], ["sizeshape", "intensity", "texture"]
SHARED = (
    [*CORE[0], "zernike", "radial", "granularity"],
    [*CORE[1], "feret", "zernike", "radial_distribution", "radial_zernikes", "granularity"],
)


def read_field(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the 8-bit image and its label image, renumbered 1..n as cp_measure requires."""
    image, labels = (imagecodecs.imread(REFERENCE / "images" / file) for file in FIELDS[name])
    return image, np.searchsorted(np.unique(labels), labels).astype(np.int32)


def run_cp_measure(labels: np.ndarray, image: np.ndarray, families: Sequence[str]) -> dict[str, np.ndarray]:
    from cp_measure.bulk import get_core_measurements

    functions = get_core_measurements(sanitize=False)
    return {name: column for family in families for name, column in functions[family](labels, image).items()}


def compare_families(labels: np.ndarray, image: np.ndarray) -> Iterator[list[object]]:
    for title, (medml_families, peer_families) in {"shape, intensity, texture": CORE, "all shared": SHARED}.items():
        run_medml = partial(measure_objects, labels, {"dna": image}, medml_families)
        run_peer = partial(run_cp_measure, labels, image, peer_families)
        column_counts = f"{run_medml().shape[1] - len(POSITION_COLUMNS)} / {len(run_peer())}"  # this also compiles both
        seconds, peer_seconds = time_interleaved(run_medml, run_peer, rounds=7)
        yield [
            title,
            column_counts,
            f"{seconds * 1e3:.1f}",
            f"{peer_seconds * 1e3:.1f}",
            f"{peer_seconds / seconds:.1f}x",
        ]
    (seconds,) = time_interleaved(partial(measure_objects, labels, {"dna": image}))
    yield ["with ring and context", "", f"{seconds * 1e3:.1f}", "", ""]


def measure_speed() -> None:
    """Measuring.

    Given masks, against cp_measure with numba. The families differ in their number of columns, which is given as
    medml's / cp_measure's. A 16-bit image is the real 8-bit one with simulated low bits.
    """
    if not find_spec("cp_measure"):
        print("\ncp_measure: not run.")
        return
    rows = []
    for name in FIELDS:
        image, labels = read_field(name)
        image_16bit = image * np.uint16(256) + np.random.default_rng(0).integers(256, size=image.shape, dtype=np.uint16)
        for bits, pixels in ((8, image), (16, image_16bit)):
            rows += [[f"{labels.max()} {name}", bits, *row] for row in compare_families(labels, pixels)]
    header = ["Nuclei", "Bits", "Families", "Columns", "medml, ms", "cp_measure, ms", "Ratio"]
    print_table(header, rows)
