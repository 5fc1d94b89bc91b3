"""Image analysis from file to table, against CellProfiler's command line. Set CELLPROFILER to its executable."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import REFERENCE, print_table, time_clean_run, write_config

PIPELINE = REFERENCE.parent / "tools" / "nuclei.cppipe"


def time_medml(directory: Path) -> float:
    config = write_config(directory.name, "images: {path: images}\nfeatures: {families: [shape, intensity, texture]}")
    return time_clean_run(config, "features", cores=1)


def time_cellprofiler(directory: Path) -> float:
    command = [
        os.environ["CELLPROFILER"],
        "-c",
        "-r",
        "-p",
        PIPELINE,
        "-i",
        directory / "images",
        "-o",
        directory / "out",
    ]
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def measure_marginal_time(time_tool: Callable[[Path], float], image: Path, counts: tuple[int, int]) -> float:
    seconds = []
    for count in counts:
        directory = Path(f"{image.stem}{count}").absolute()
        (directory / "images").mkdir(parents=True, exist_ok=True)
        for index in range(count):
            shutil.copyfile(image, directory / "images" / f"field{index}.tif")
        seconds.append(time_tool(directory))
    return (seconds[1] - seconds[0]) / (counts[1] - counts[0])


def time_per_image() -> None:
    """Marginal time per image, from file to table.

    Shape, intensity and texture by both commands, in wall time on one core. Each runs on few and on many copies of an
    image, and the difference excludes its start-up.
    """
    if "CELLPROFILER" not in os.environ or not PIPELINE.exists():
        print("\nCellProfiler: not run.")
        return
    rows = []
    for name in ("human", "vitra"):
        image = REFERENCE / "images" / "timing" / f"{name}.tif"
        medml_seconds, peer_seconds = (
            measure_marginal_time(time_medml, image, (40, 240)),
            measure_marginal_time(time_cellprofiler, image, (1, 6)),
        )
        rows.append(
            [name, f"{medml_seconds * 1e3:.0f}", f"{peer_seconds * 1e3:.0f}", f"{peer_seconds / medml_seconds:.0f}x"]
        )
    print_table(["Image", "medml, ms", "CellProfiler, ms", "Ratio"], rows)
