"""The demo study: a simulated screen or time-lapse, and its config beside it."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import medml
from medml.errors import MedmlError

TEMPLATE = medml.get_bundle_directory() / "config" / "config.yaml"
_TIME_LAPSE_TEMPLATE = TEMPLATE.with_name("time_lapse.yaml")
_SIMULATION_CODE = "import sys, medml.simulate as simulate; simulate.{}(sys.argv[1])"
_MARKER_NAME = ".medml-demo"


def write_demo(directory: Path, is_time_lapse: bool = False) -> Path:
    """Write those of the demo's files that `directory` lacks, unless it has the config. Returns the config's path."""
    config_file = directory / "config.yaml"
    kind, marker = "time-lapse" if is_time_lapse else "screen", directory / _MARKER_NAME
    if not marker.exists():
        if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
            raise MedmlError(f"{directory} is not empty, and is not a medml demo. Name a new directory.")
        directory.mkdir(parents=True, exist_ok=True)
        marker.write_text(kind)
    if (existing_kind := marker.read_text() or "screen") != kind:
        raise MedmlError(f"{directory} holds the simulated {existing_kind}. Name a new directory for the {kind}.")
    if not config_file.exists():  # written last, so it also marks the simulation as complete
        print(f"Simulating a {kind} in {directory}", file=sys.stderr)
        with TemporaryDirectory(prefix=".partial.", dir=directory) as temporary:
            # In a subprocess, which keeps NumPy out of Snakemake's process.
            code = _SIMULATION_CODE.format("write_time_lapse" if is_time_lapse else "write_study")
            subprocess.run([sys.executable, "-c", code, temporary], check=True)
            for source in sorted(Path(temporary).rglob("*")):
                if not (target := directory / source.relative_to(temporary)).exists():
                    source.move(target)
        shutil.copyfile(_TIME_LAPSE_TEMPLATE if is_time_lapse else TEMPLATE, config_file)
    return config_file


def resolve_config_file(config_files: Sequence[Path]) -> Path:
    """Return the file of Snakemake's --configfile, or the demo's if that is absent or the template."""
    if len(config_files) > 1:
        raise MedmlError(f"Got {len(config_files)} files for --configfile; give one. Change single keys with --config.")
    if config_files and Path(config_files[0]).resolve() != TEMPLATE:
        return Path(config_files[0])
    return write_demo(Path("demo").absolute())
