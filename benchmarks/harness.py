"""Shared by all benchmarks: the reference data, interleaved timing, whole runs and Markdown tables."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

REFERENCE = Path(os.environ.get("MEDML_REFERENCE_DATA", Path(__file__).parents[2] / "shared" / "data")).resolve()
MEDML = ("-m", "medml")
SNAKEMAKE = ("-m", "snakemake", "--cores", "2")


class Installation(NamedTuple):
    """An interpreter with a version of medml. Its results go to `directory_name`, beside the config."""

    name: str
    python: str
    directory_name: str

    def get_output_directory(self, config: Path) -> Path:
        return config.with_name(self.directory_name)


CURRENT = Installation("current", sys.executable, "results")


def time_interleaved(*calls: Callable[[], object], rounds: int = 5, budget: float = 10.0) -> list[float]:
    """Return the median CPU seconds of each call. The calls are interleaved, so that system noise affects all equally.

    A call stops repeating once it has used `budget`. Its first run is a warm-up unless it is the only one.
    """
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds + 1):
        for call, durations in zip(calls, times, strict=True):
            if sum(durations) < budget:
                start = time.process_time()
                call()
                durations.append(time.process_time() - start)
    return [median(durations[1:] or durations) for durations in times]


def run_python(*arguments: object, installation: Installation = CURRENT, **environment: str) -> str:
    """Run Python with `arguments`, and return its stdout and stderr."""
    command = [installation.python, *map(str, arguments)]
    if installation != CURRENT:  # PYTHONPATH may name this version of medml.
        environment["PYTHONPATH"] = ""
    process = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    if process.returncode:
        raise RuntimeError(f"{command} failed:\n{process.stdout}{process.stderr}")
    return process.stdout + process.stderr


def time_python(*arguments: object, installation: Installation = CURRENT) -> float:
    start = time.perf_counter()
    run_python(*arguments, installation=installation)
    return time.perf_counter() - start


def write_config(name: str, text: str) -> Path:
    """Write `text` to config.yaml in the directory `name`, and return its path."""
    config = Path(name, "config.yaml").absolute()
    config.parent.mkdir(exist_ok=True)
    config.write_text(text)
    return config


def time_run(config: Path, *steps: str, cores: int = 2, installation: Installation = CURRENT) -> float:
    """Return the wall seconds of `medml run`."""
    flags = ("--cores", cores, "--out", installation.get_output_directory(config))
    return time_python(*MEDML, "run", config, *steps, *flags, installation=installation)


def time_clean_run(config: Path, *steps: str, cores: int = 2, installation: Installation = CURRENT) -> float:
    """Like `time_run`, after deleting earlier results."""
    shutil.rmtree(installation.get_output_directory(config), ignore_errors=True)
    return time_run(config, *steps, cores=cores, installation=installation)


def time_snakemake_run(config: Path, installation: Installation = CURRENT) -> float:
    """Return the wall seconds of plain Snakemake on two cores, after deleting earlier results."""
    snakefile = run_python("-c", "import medml; print(medml.snakefile())", installation=installation).splitlines()[0]
    shutil.rmtree(directory := installation.get_output_directory(config), ignore_errors=True)
    flags = ("--snakefile", snakefile, "--configfile", config, "--directory", directory)
    return time_python(*SNAKEMAKE, *flags, installation=installation)


def run_study(name: str, text: str, *steps: str) -> Path:
    config = write_config(name, text)
    run_python(*MEDML, "run", config, *steps)
    return config.with_name("results")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], caption: str = "") -> None:
    print(f"\n{caption}:\n" if caption else "")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
