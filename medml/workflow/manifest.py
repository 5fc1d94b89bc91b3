"""The record, in an output directory's `.medml/`, of the files that each job read and wrote, and of its warnings."""

import json
import os
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from medml.workflow.fingerprints import hash_file, read_stat_signature

STATE_DIRECTORY = Path(".medml")
_TOUCH_DELAY_SECONDS = 2  # Snakemake sets an output's mtime after its job has ended


@dataclass
class JobRecord:
    """The last execution of one job. Paths are relative to the output directory."""

    step: str = ""
    key: str = ""  # the digest of the job's spec; empty until the job has succeeded
    inputs: list[str] = field(default_factory=list)
    outputs: dict[str, str] = field(default_factory=dict)  # path -> digest of the content that the job wrote
    warnings: list[str] = field(default_factory=list)
    is_running: bool = False
    error: str = ""
    is_user_error: bool = False
    seconds: float = 0.0
    peak_mb: int = 0


class Manifest:
    def __init__(self, output_directory: Path) -> None:
        self.output_directory = output_directory
        self.state_directory = output_directory / STATE_DIRECTORY

    def read_records(self, jobs: Container[str] | None = None) -> dict[str, JobRecord]:
        paths = sorted(self.state_directory.glob("jobs/*.json"))
        return {path.stem: self.read_record(path.stem) for path in paths if jobs is None or path.stem in jobs}

    def read_record(self, job: str) -> JobRecord:
        return JobRecord(**read_state(self._get_record_path(job)))

    def write_record(self, job: str, record: JobRecord) -> None:
        write_state(self._get_record_path(job), vars(record))

    def delete_record(self, job: str) -> None:
        self._get_record_path(job).unlink(missing_ok=True)

    def has_content(self, name: str, digest: str) -> bool:
        """Return whether the file `name` exists and has this digest."""
        path = self.output_directory / name
        if not path.is_file():
            return False
        signature = read_stat_signature(path)
        if self._digest_cache.get(name, [None])[0] != signature:
            self._digest_cache[name] = [signature, hash_file(path)]
        return self._digest_cache[name][1] == digest

    def save_digest_cache(self) -> None:
        write_state(self.state_directory / "digests.json", self._digest_cache)

    def migrate_format_1(self) -> None:
        """Convert format 1's journals, which have no digests. A file newer than its journal counts as edited."""
        journals = list(self.state_directory.glob("jobs/*.jsonl"))
        for journal in journals:
            names = []
            for line in journal.read_text().splitlines():
                with suppress(json.JSONDecodeError):  # a kill may have truncated the last line
                    names += json.loads(line).get("wrote", [])
            deadline = journal.stat().st_mtime + _TOUCH_DELAY_SECONDS
            paths = {name: path for name in names if (path := self.output_directory / name).is_file()}
            digests = {
                name: hash_file(path) if path.stat().st_mtime <= deadline else "" for name, path in paths.items()
            }
            self.write_record(journal.stem, JobRecord(outputs=digests))
            journal.unlink()
        if journals and (run_record := self.output_directory / "run.json").is_file():
            self.write_record("run", JobRecord(outputs={run_record.name: hash_file(run_record)}))

    @cached_property
    def _digest_cache(self) -> dict[str, list[Any]]:
        """Path -> [stat signature, digest], so that an unchanged file is hashed once."""
        return read_state(self.state_directory / "digests.json")

    def _get_record_path(self, job: str) -> Path:
        return self.state_directory / "jobs" / f"{job}.json"


def read_state(path: Path) -> dict[str, Any]:
    """Read a JSON object; empty if the file is absent or truncated."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError, json.JSONDecodeError:
        return {}


def write_state(path: Path, value: Any) -> None:
    """Write JSON atomically."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_suffix(f".{os.getpid()}")
    temporary.write_text(json.dumps(value))
    temporary.replace(path)
