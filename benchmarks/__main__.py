"""Prints docs/performance.md, or the named sections of it: `python -m benchmarks [features.measure_speed ...]`.

A section is a function. Its docstring gives the heading and the method, and it prints the tables.
"""

import inspect
import os
import platform
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory

import psutil

from benchmarks.harness import REFERENCE

INTRODUCTION = """# Performance

`make benchmark` prints this page, in under an hour, and `python -m benchmarks NAME` the section of that name. It needs
the reference data (`MEDML_REFERENCE_DATA`). R with glmnet and vegan is found on `PATH`. CellProfiler 4.2.8 and DIPlib
have no build for Python 3.15, so each needs an environment of its own: `CELLPROFILER` names the executable,
`CELLPROFILER_PYTHON` its interpreter, and `DIPLIB_PYTHON` an interpreter with `diplib` and `opencv-python-headless`.
Likewise, `LAPTRACK_PYTHON` has `laptrack`, and `MEDML_RELEASE_PYTHON` release 0.1.0 of medml. A peer that is absent is
reported as not run.

Hardware: {processor}, {cores} cores, {memory:.0f} GB; {system}, Python {python} and the versions in `constraints.txt`.

Unless a section says otherwise, a time is the median CPU time of a library call on one thread, with the peers
interleaved in one run, and a ratio is the peer's time over medml's. A virtual machine's speed drifts by tens of
percent, so read the ratios, and those to about 15%."""

UNTIMED = "Accuracy"
CHAPTERS = {
    UNTIMED: [
        "segmentation.measure_accuracy",
        "cells.measure_accuracy",
        "phenotypes.measure_accuracy",
        "labelling.replay_labeling",
        "learning.classify_tumors",
        "learning.compare_default_models",
        "screens.measure_translocation_assay",
        "screens.measure_mechanism_accuracy",
        "screens.measure_error_rates",
        "screens.measure_genome_wide_screens",
        "screens.measure_demo_hits",
        "tracking.measure_simulated_screen",
        "tracking.measure_division_counts",
    ],
    "Speed of imaging": [
        "formats.time_reading",
        "layouts.time_scanning",
        "segmentation.measure_speed",
        "features.measure_speed",
        "cellprofiler.time_per_image",
        "cells.time_cell_segmentation",
        "cells.time_cell_painting",
        "tracking.compare_with_laptrack",
        "imaging_costs.time_compilation",
        "imaging_costs.measure_large_field",
    ],
    "Speed of statistics": [
        "tables.time_reading",
        "expression.time_differential",
        "exploring.benchmark_distances_and_linkage",
        "exploring.benchmark_kmeans_and_silhouettes",
        "exploring.benchmark_mds",
        "exploring.benchmark_memory",
        "learning.time_nested_cv",
        "learning.time_penalty_paths",
        "screens.time_mean_average_precision",
    ],
    "Speed of whole studies": [
        "workflow.time_short_commands",
        "release.time_khan",
        "release.time_demo",
        "release.time_features",
        "release.time_cross_validation",
        "workflow.time_study_shapes",
        "workflow.measure_scaling",
        "release.time_million_nuclei",
        "workflow.time_planning",
        "pages.time_large_report",
        "pages.time_plate_export",
    ],
}
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")


def print_section(name):
    section = resolve_name("benchmarks." + name.replace(".", ":"))
    heading, method = f"{inspect.getdoc(section)} (`{name}`)".split("\n\n", 1)
    paragraphs = (textwrap.fill(paragraph, 120, break_on_hyphens=False) for paragraph in method.split("\n\n"))
    print(f"\n### {heading.removesuffix('.')}", *paragraphs, sep="\n\n", flush=True)
    start = time.monotonic()
    with TemporaryDirectory() as directory, chdir(directory):
        section()
    print(f"{name}: {time.monotonic() - start:.0f} s", file=sys.stderr, flush=True)


def run_in_subprocess(name):
    command = [sys.executable, "-m", "benchmarks", name]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, env=os.environ | ONE_THREAD)


def format_introduction():
    details = Path("/proc/cpuinfo").read_text().splitlines() if sys.platform == "linux" else []
    names = [line.partition(": ")[2] for line in details if line.startswith("model name")]
    return INTRODUCTION.format(
        processor=names[0] if names else platform.machine(),
        cores=os.cpu_count(),
        memory=psutil.virtual_memory().total / 2**30,
        system=platform.system(),
        python=platform.python_version(),
    )


def print_page():
    """Print every section, and return the names of those that failed."""
    print(format_introduction())
    failed = []
    for chapter, names in CHAPTERS.items():
        print(f"\n## {chapter}")
        with ThreadPoolExecutor(2 if chapter == UNTIMED else 1) as pool:
            for name, process in zip(names, pool.map(run_in_subprocess, names), strict=True):
                print(process.stdout, end="", flush=True)
                failed += [name] if process.returncode else []
    return failed


if __name__ == "__main__":
    if not REFERENCE.is_dir():
        sys.exit(f"The benchmarks need the reference data at {REFERENCE}. Set MEDML_REFERENCE_DATA.")
    if sys.argv[1:]:
        os.environ.update(ONE_THREAD)
        for name in sys.argv[1:]:
            print_section(name)
    elif failed := print_page():
        sys.exit(f"These sections failed: {', '.join(failed)}")
