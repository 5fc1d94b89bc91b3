"""Every change to an output directory's visible files. A file is removed or replaced only if the manifest shows that
medml wrote its content; any other file that is in the way moves to the backup directory.

`snakemake_patches` keeps Snakemake, which would delete a job's outputs before it starts, from bypassing this.
"""

import os
import shutil
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from medml.config import Config
from medml.config.base import iter_input_paths
from medml.errors import MedmlError, format_truncated_list
from medml.io.layouts.listing import BACKUP_DIRECTORY, OUTPUT_NAMES
from medml.workflow.fingerprints import hash_file
from medml.workflow.manifest import JobRecord, Manifest, read_state, write_state

# These stay in place until their replacement is complete, so a failed run keeps them.
_PAGES = ("report.html", "report", "label.html")


class OutputDirectory:
    def __init__(self, path: Path) -> None:
        self.path, self.manifest = path, Manifest(path)
        self._outdated = self.manifest.state_directory / "outdated"
        self._backup = path / BACKUP_DIRECTORY / time.strftime("%Y-%m-%d_%H%M%S")

    def validate_study(self, config: Config, config_file: Path | None) -> None:
        """Raise MedmlError if a run here would replace its own input, or results that are not this study's."""
        parent = next(filter(Path.exists, [self.path, *self.path.parents]))
        if not (parent.is_dir() and os.access(parent, os.W_OK)):
            raise MedmlError(f"Cannot write to {parent}. Choose another output directory with --out.")
        locations = [(self.path / name).resolve() for name in OUTPUT_NAMES]
        for key, path in iter_input_paths(config):
            if any(map(path.is_relative_to, locations)):
                raise MedmlError(
                    f"{key}: {path} lies where this run writes its results. Move it, or choose another --out."
                )
        existing = [name for name in OUTPUT_NAMES if (self.path / name).exists()]
        if existing and not self.manifest.state_directory.exists():
            raise MedmlError(
                f"{self.path} holds {format_truncated_list(existing)}, which medml did not write and would replace. "
                "Choose another directory with --out."
            )
        owner = read_state(self.manifest.state_directory / "study.json")
        if owner.get("config") and config_file and owner["data"] != _get_data_path(config):
            # Format 1 stored only the name of the config, in whose directory the results were.
            owner_file = (self.path if "/" in owner["config"] else config_file.parent) / owner["config"]
            if owner_file.exists() and not owner_file.samefile(config_file):
                raise MedmlError(f"{self.path} holds the results of {owner_file.name}. Choose another with --out.")

    def create_state_directory(self) -> None:
        self.manifest.state_directory.mkdir(parents=True, exist_ok=True)

    def record_owner(self, config: Config, config_file: Path | None) -> None:
        owner = {
            "config": config_file and f"./{os.path.relpath(config_file.resolve(), self.path)}",
            "data": _get_data_path(config),
        }
        write_state(self.manifest.state_directory / "study.json", owner)

    def invalidate_outputs(self, jobs: Iterable[str]) -> None:
        """Before a run: move aside the outputs of the outdated `jobs`, except the pages."""
        for job, record in self.manifest.read_records(set(jobs)).items():
            pages = {name: digest for name, digest in record.outputs.items() if name.partition("/")[0] in _PAGES}
            for name in record.outputs.keys() - pages.keys():
                self._clear_path(name, record.outputs[name])
            if pages:
                self.manifest.write_record(job, JobRecord(record.step, outputs=pages))
            else:
                self.manifest.delete_record(job)

    def commit_outputs(self, job: str, record: JobRecord, temporaries: Mapping[Path, Path]) -> None:
        """Record a job's outputs, and move each from its temporary path. `temporaries` maps output to temporary."""
        sources = {
            (output / file.relative_to(temporary)).relative_to(self.path).as_posix(): file
            for output, temporary in temporaries.items()
            for file in filter(Path.is_file, [temporary, *temporary.rglob("*")])
        }
        digests = {name: hash_file(file) for name, file in sources.items()}
        for name, digest in (digests | self.manifest.read_record(job).outputs).items():
            self._clear_path(name, digest)
        self.manifest.write_record(job, replace(record, outputs=digests))
        for name, file in sources.items():
            _move_file(file, self.path / name)
        for output in (output for output, temporary in temporaries.items() if temporary.is_dir()):
            output.mkdir(exist_ok=True)

    def write_file(self, job: str, name: str, content: bytes, key: str = "") -> None:
        """Write a file that no rule writes."""
        temporary = get_temporary_path(self.path / name)
        temporary.write_bytes(content)
        self.commit_outputs(job, JobRecord(key=key), {self.path / name: temporary})

    def remove_outputs(self, jobs: Iterable[str]) -> None:
        """Delete the outputs of `jobs`, all that were moved aside, and the directories that this leaves empty."""
        for job, record in self.manifest.read_records(set(jobs)).items():
            for name, digest in record.outputs.items():
                self._clear_path(name, digest)
            self.manifest.delete_record(job)
        for outdated in sorted(self._outdated.glob("**/"), reverse=True)[:-1]:
            directory = self.path / outdated.relative_to(self._outdated)
            with suppress(OSError):  # absent, or a symlink
                if {path.name for path in directory.iterdir()} <= {".snakemake_timestamp"}:
                    shutil.rmtree(directory)
        shutil.rmtree(self._outdated, ignore_errors=True)

    def list_backups(self) -> set[Path]:
        return {path for path in (self.path / BACKUP_DIRECTORY).rglob("*") if not path.is_dir()}

    def _clear_path(self, name: str, digest: str) -> None:
        """Move the file `name` to the outdated ones if it has this digest, and otherwise to the backups."""
        path = self.path / name
        if self.manifest.has_content(name, digest):
            (self._outdated / name).parent.mkdir(parents=True, exist_ok=True)
            try:
                path.replace(self._outdated / name)
            except OSError:
                path.unlink()  # linked to another disk, perhaps because this one is too small for a copy
        elif os.path.lexists(path):
            while os.path.lexists(self._backup / name):
                self._backup = self._backup.with_name(f"{self._backup.name}_")
            _move_file(path, self._backup / name)


def get_temporary_path(output: Path) -> Path:
    """Return a hidden path on the output's file system, with the same suffix."""
    return output.with_name(f".partial.{output.name}")


def _move_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.move(target)


def _get_data_path(config: Config) -> str:
    source = config.images or config.table or config.distances
    return str(source and source.path)
