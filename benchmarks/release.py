"""Whole studies, side by side with the last release. Set MEDML_RELEASE_PYTHON to an interpreter that has it."""

import os
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from benchmarks.features import FIELDS
from benchmarks.harness import (
    CURRENT,
    REFERENCE,
    Installation,
    print_table,
    time_clean_run,
    time_run,
    time_snakemake_run,
    write_config,
)
from benchmarks.pages import HEADER, open_pages
from benchmarks.shapes import KHAN, MITOCHECK_IMAGES, write_table_study
from benchmarks.workflow import link_plates, sum_seconds_by_rule, write_screen
from medml.config.learn import DEFAULT_MODELS
from medml.simulate import write_study
from medml.workflow.demo import TEMPLATE
from medml.workflow.manifest import Manifest

RELEASE_PYTHON = os.environ.get("MEDML_RELEASE_PYTHON")
FIELD_COPIES = {"small": 60, "medium": 25, "large": 25}
INSTALLATIONS = [CURRENT, *([Installation("release", RELEASE_PYTHON, "release")] if RELEASE_PYTHON else [])]
COLUMNS = ["medml, s", "Release, s", "Ratio"]


def read_job_costs(config: Path, pattern: str = "*", installation: Installation = CURRENT) -> list[tuple[float, int]]:
    """Return the seconds and the peak MB of the last run's jobs whose names match `pattern`."""
    logs = "".join(path.read_text() for path in installation.get_output_directory(config).glob(f"logs/{pattern}.log"))
    matches = re.findall(r"Took ([\d.]+) s and at most ([\d,]+) MB", logs)
    return [(float(seconds), int(peak_mb.replace(",", ""))) for seconds, peak_mb in matches]


def time_step(config: Path, step: str, previous_step: str, installation: Installation) -> float:
    time_clean_run(config, previous_step, installation=installation)
    return time_run(config, step, installation=installation)


def compare_times(time_command: Callable[..., float], config: Path, rounds: int = 2) -> list[str]:
    """Return the cells of COLUMNS. Each time is the least of interleaved rounds, as the first may compile kernels."""
    times = [[time_command(config, installation=installation) for installation in INSTALLATIONS] for _ in range(rounds)]
    return format_times([min(seconds) for seconds in zip(*times, strict=True)])


def format_times(times: Sequence[float]) -> list[str]:
    seconds, *others = times
    return [f"{seconds:.1f}", *([f"{others[0]:.1f}", f"{others[0] / seconds:.2f}x"] if others else ["not run", ""])]


def time_khan() -> None:
    """Khan's table to its report, against the release.

    Wall seconds for 63 x 2,308 values on two cores with default settings; the faster of two interleaved runs.
    """
    config = write_config("khan", KHAN)
    rows = [
        ["`medml run`", *compare_times(time_clean_run, config)],
        ["`snakemake`", *compare_times(time_snakemake_run, config)],
    ]
    print_table(["Command", *COLUMNS], rows)


def time_demo() -> None:
    """The demo, against the release.

    Wall seconds of `medml run` on two cores, on the same simulated files; the faster of two interleaved runs.
    """
    write_study("demo")
    config = write_config("demo", TEMPLATE.read_text())
    print_table(COLUMNS, [compare_times(time_clean_run, config)])


def time_features() -> None:
    """The step `features`, against the release.

    Wall seconds of its jobs on one core, from files to Parquet with all families. Both versions are given the same
    masks, of copies of a real field.
    """
    rows = []
    for name, copy_count in FIELD_COPIES.items():
        config = write_config(name, "images: {path: images, masks: masks}")
        for directory, file in zip(map(config.with_name, ("images", "masks")), FIELDS[name], strict=True):
            directory.mkdir()
            for index in range(copy_count):
                shutil.copyfile(REFERENCE / "images" / file, directory / f"field{index}{Path(file).suffix}")
        times = []
        for installation in INSTALLATIONS:
            time_clean_run(config, "features", cores=1, installation=installation)
            times.append(sum(seconds for seconds, _ in read_job_costs(config, "features_*", installation)))
        rows.append([f"{count_nuclei(config):,} {name}", *format_times(times)])
    print_table(["Nuclei", *COLUMNS], rows)


def time_cross_validation() -> None:
    """Cross-validation, against the release.

    Wall seconds of `medml run CONFIG cv` on two cores, once the labelled samples are written. The table is simulated,
    and has four classes and the default settings. MitoCheck has 15 classes, and lists the release's eight models.
    """
    configs = {
        "200,000 x 100": write_table_study(200_000, 100, 4),
        "MitoCheck": write_config(
            "mitocheck", MITOCHECK_IMAGES + f"train: {{exclude: Folded, models: {DEFAULT_MODELS}}}"
        ),
    }
    rows = []
    for name, config in configs.items():
        times = [time_step(config, "cv", "labels", installation) for installation in INSTALLATIONS]
        peak_mb = max(peak_mb for _, peak_mb in read_job_costs(config, "cv*"))
        rows.append([name, *format_times(times), f"{peak_mb:,}"])
    print_table(["Study", *COLUMNS, "medml's largest job, MB"], rows)


def time_million_nuclei(plate_count: int = 10, site_count: int = 10) -> None:
    """A million nuclei, against the release.

    The simulated screen above with 10 plates of 960 fields, in wall time on two cores. Each version runs once.
    """
    config, rows = write_screen(), []
    link_plates(config, plate_count, site_count)
    for installation in INSTALLATIONS:
        seconds = time_clean_run(config, installation=installation)
        peak_mb = max(peak_mb for _, peak_mb in read_job_costs(config, installation=installation))
        rows.append([installation.name, f"{count_nuclei(config, installation):,}", f"{seconds:.0f}", f"{peak_mb:,}"])
    print_table(["Version", "Nuclei", "Seconds", "Largest job, MB"], rows)
    jobs = Manifest(CURRENT.get_output_directory(config)).read_records().values()
    rows = [
        [f"`{rule}`", f"{seconds:.0f}", max(job.peak_mb for job in jobs if job.step == rule)]
        for rule, seconds in sum_seconds_by_rule(jobs).most_common(6)
    ]
    print_table(["Rule", "Core seconds", "Largest job, MB"], rows, "Where the current version's time goes")
    print_table(HEADER, open_pages(CURRENT.get_output_directory(config)), "Its pages")


def count_nuclei(config: Path, installation: Installation = CURRENT) -> int:
    return pd.read_csv(installation.get_output_directory(config) / "images.csv")["objects"].sum()
