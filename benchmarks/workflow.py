"""Wall time of whole studies: short commands, unusual shapes, and how time and memory grow with a screen."""

import re
import shutil
import time
from collections import Counter
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from statistics import median

import pandas as pd

from benchmarks.harness import (
    MEDML,
    SNAKEMAKE,
    print_table,
    run_python,
    time_clean_run,
    time_python,
    time_snakemake_run,
    write_config,
)
from benchmarks.pages import HEADER, open_pages
from benchmarks.shapes import SHAPES
from medml.design.wells import format_well_name
from medml.simulate import write_study
from medml.workflow.demo import TEMPLATE
from medml.workflow.manifest import JobRecord, Manifest

MAX_REPEATED_SECONDS = 30


def sum_seconds_by_rule(jobs: Iterable[JobRecord]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for job in jobs:
        totals[job.step] += job.seconds
    return totals


def format_largest_job(jobs: Iterable[JobRecord]) -> str:
    job = max(jobs, key=lambda job: job.peak_mb)
    return f"{job.peak_mb:,} (`{job.step}`)"


def time_short_commands() -> None:
    """Short commands.

    Wall seconds on two cores, as the median of three rounds of interleaved commands.
    """
    Path("Snakefile").write_text("rule all:\n    input: []\n")
    run_python(*MEDML, "demo", "demo")
    commands = {
        '`python -c "import sklearn.svm"`': lambda: time_python("-c", "import sklearn.svm"),
        "`medml --help`": lambda: time_python(*MEDML, "--help"),
        "The finished demo again, with nothing to do": lambda: time_python(*MEDML, "run", "demo/config.yaml"),
        "Snakemake on an empty workflow": lambda: time_python(*SNAKEMAKE),
        "`medml check` on the demo": lambda: time_python(*MEDML, "check", "demo/config.yaml"),
    }
    rounds = [[command() for command in commands.values()] for _ in range(3)]
    times = [median(seconds) for seconds in zip(*rounds, strict=True)]
    rows = [
        (name, f"{seconds:.2f}", f"{seconds / times[0]:.2f}") for name, seconds in zip(commands, times, strict=True)
    ]
    print_table(["Command", "Seconds", "Times the import"], rows)


def time_study_shapes() -> None:
    """Studies of many shapes.

    Wall seconds from the inputs to the report, on two cores with default settings, once by each interface. These differ
    only in their start-up, so a study of over 30 s has one run. The data are simulated unless they are called real.
    Pages are opened in headless Chromium.
    """
    rows, pages = [], []
    for name, write in SHAPES.items():
        config = write()
        medml_seconds = time_clean_run(config)
        snakemake_seconds = f"{time_snakemake_run(config):.0f}" if medml_seconds <= MAX_REPEATED_SECONDS else ""
        jobs = Manifest(config.with_name("results")).read_records().values()
        ((rule, seconds),) = sum_seconds_by_rule(jobs).most_common(1)
        longest_rule = f"`{rule}`, {seconds / sum(job.seconds for job in jobs):.0%}"
        rows.append([name, f"{medml_seconds:.0f}", snakemake_seconds, longest_rule, format_largest_job(jobs)])
        pages += [[name, *row] for row in open_pages(config.with_name("results"))]
    print_table(["Study", "`medml run`", "`snakemake`", "Longest rule, of all jobs' time", "Largest job, MB"], rows)
    print_table(["Study", *HEADER], pages)


def write_screen() -> Path:
    """Simulate one plate with 6 sites, for `link_plates`. Return the config."""
    write_study("screen", sites=6)
    Path("screen/images").rename("screen/simulated")
    return write_config("screen", TEMPLATE.read_text())


def link_plates(config: Path, plate_count: int, site_count: int) -> None:
    """Replace the images beside `config` with hard links to the simulated plate's."""
    shutil.rmtree(images := config.with_name("images"), ignore_errors=True)
    for plate, site in product(range(1, plate_count + 1), range(site_count)):
        (images / f"plate{plate}").mkdir(parents=True, exist_ok=True)
        for file in config.parent.glob(f"simulated/plate1/*_s{site % 6 + 1}_w1.tif"):
            well = file.name.split("_")[1]
            (images / f"plate{plate}/plate{plate}_{well}_s{site + 1}_w1.tif").hardlink_to(file)


def measure_scaling() -> None:
    """A simulated screen.

    The demo's config on a plate of 96 wells, in wall time. Its fields are 448 pixels square, and are links to those of
    one simulated plate with 6 sites.
    """
    config, rows = write_screen(), []
    results = config.with_name("results")
    for site_count, cores in ((10, 2), (36, 2), (36, 1)):
        link_plates(config, 1, site_count)
        seconds = time_clean_run(config, cores=cores)
        jobs, nuclei = Manifest(results).read_records().values(), pd.read_csv(results / "images.csv")["objects"].sum()
        rows.append([f"{96 * site_count:,}", f"{nuclei:,}", cores, f"{seconds:.0f}", format_largest_job(jobs)])
    print_table(["Fields", "Nuclei", "Cores", "Seconds", "Largest job, MB"], rows)


def time_planning() -> None:
    """Planning 20 plates of 3,456 fields.

    Wall seconds of `medml run --dry-run`, on files of a camera's size.
    """
    for plate in range(20):
        directory = Path("plan", "images", f"plate{plate}")
        directory.mkdir(parents=True)
        for row, column, site in product(range(16), range(24), range(1, 10)):
            with (directory / f"plate{plate}_{format_well_name(row, column)}_s{site}_w1.tif").open("wb") as file:
                file.truncate(2 * 2160**2)  # sparse: a plan reads no pixels
    config, start = write_config("plan", "images: {path: images}"), time.perf_counter()
    output = run_python(*MEDML, "run", config, "--dry-run", "--quiet", "rules")
    jobs = re.findall(r"^total +(\d+)", output, re.MULTILINE)[0]
    print_table(["Seconds", "Jobs"], [[f"{time.perf_counter() - start:.1f}", jobs]])
