"""Executes one job: the step writes to temporary paths, which become its outputs only if its inputs are unchanged."""

import json
import os
import shutil
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name
from resource import RUSAGE_SELF, getrusage
from typing import Any, TextIO

from pydantic import BaseModel

from medml.config import Config
from medml.errors import MedmlError, MedmlWarning, format_truncated_list
from medml.workflow.fingerprints import hash_value
from medml.workflow.lock import lock_as_job
from medml.workflow.manifest import JobRecord
from medml.workflow.output_directory import OutputDirectory, get_temporary_path
from medml.workflow.plan import find_changed_inputs

type NamedPaths = dict[str, str | list[str]]

_RSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10


def execute_job(function: str, spec: str, inputs: NamedPaths, outputs: NamedPaths, log: str) -> bool:
    """Return whether the job succeeded. Its output goes to `log`, and its warnings or error to the manifest."""
    log_path, start_time, values = Path(log).absolute(), time.monotonic(), json.loads(spec)
    job, directory = log_path.stem, OutputDirectory(log_path.parents[1])
    input_names = [os.path.relpath(path, directory.path) for path in _flatten_paths(inputs)]
    record = JobRecord(values["step"], inputs=input_names, outputs=directory.manifest.read_record(job).outputs)
    temporaries = {path: get_temporary_path(path) for path in _flatten_paths(outputs)}
    with (
        _redirect_output(log_path) as terminal,
        lock_as_job(directory.path),
        warnings.catch_warnings(record=True, action="always", category=MedmlWarning) as caught,
    ):
        try:
            directory.manifest.write_record(job, replace(record, is_running=True))
            _remove_paths(*temporaries.values())  # of an attempt that was killed
            step = resolve_name(function)
            if "job_warnings" in signature(step).parameters:
                values["params"]["job_warnings"] = _read_input_warnings(directory, set(input_names))
            config = _restrict_config(Config.model_validate(values["settings"]), values["settings"])
            with _verify_inputs(values, directory.path):
                step(_map_paths(inputs, Path), _map_paths(outputs, get_temporary_path), config, **values["params"])
            record.seconds, record.peak_mb = (
                time.monotonic() - start_time,
                getrusage(RUSAGE_SELF).ru_maxrss // _RSS_PER_MB,
            )
            record.warnings = list(dict.fromkeys(str(each.message) for each in caught if each.category is MedmlWarning))
            print(f"Took {record.seconds:.1f} s and at most {record.peak_mb:,} MB.")
            directory.commit_outputs(job, replace(record, key=hash_value(spec)), temporaries)
            return True
        except Exception as error:
            record.is_user_error = isinstance(error, MedmlError)
            record.error = str(error) if record.is_user_error else f"{type(error).__name__}: {error}"
            print(f"Error in {job}: {record.error}", file=terminal)
            _remove_paths(*temporaries.values())  # first, in case the disk is full
            directory.manifest.write_record(job, record)
            traceback.print_exc()
            return False
        finally:
            _remove_paths(*temporaries.values())
            for text in dict.fromkeys(f"{each.category.__name__}: {each.message}" for each in caught):
                print(text)
            sys.stdout.flush()


@contextmanager
def _verify_inputs(spec: dict[str, Any], output_directory: Path) -> Iterator[None]:
    """Raise MedmlError, in place of any other error, unless the user's files are as planned before and after."""

    def check_fingerprints() -> None:
        listings = [output_directory / name for name in spec["signatures"]]
        if changed := find_changed_inputs(spec["settings"], spec["fingerprints"], listings):
            raise MedmlError(f"{format_truncated_list(changed)} changed or disappeared during the run. Run again.")

    check_fingerprints()
    try:
        yield
    finally:
        check_fingerprints()


def _read_input_warnings(directory: OutputDirectory, input_names: set[str]) -> list[tuple[str, str]]:
    """Return the (step, message) pairs of the jobs that wrote these files or directories."""
    return [
        (record.step, text)
        for record in directory.manifest.read_records().values()
        if any({name, name.rpartition("/")[0]} & input_names for name in record.outputs)
        for text in record.warnings
    ]


def _map_paths(named_paths: NamedPaths, function: Callable[[Path], Path]) -> dict[str, Any]:
    def convert_path(path: str) -> Path:
        return function(Path(path).absolute())

    return {
        name: convert_path(paths) if isinstance(paths, str) else list(map(convert_path, paths))
        for name, paths in named_paths.items()
    }


def _flatten_paths(named_paths: NamedPaths) -> list[Path]:
    groups = ([paths] if isinstance(paths, str) else paths for paths in named_paths.values())
    return [Path(path).absolute() for group in groups for path in group]


def _remove_paths(*paths: Path) -> None:
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)


def _restrict_config(section: Any, settings: dict[str, Any]) -> Any:
    """Delete the keys that are not in the job's spec, so that reading one raises AttributeError."""
    for name in type(section).model_fields:
        if name not in settings:
            del section.__dict__[name]
        elif isinstance(section.__dict__[name], BaseModel):
            _restrict_config(section.__dict__[name], settings[name])
    return section


@contextmanager
def _redirect_output(log_path: Path) -> Iterator[TextIO]:
    """Send all output, including libraries', to the log. Yields the original stderr."""
    with os.fdopen(os.dup(2), "w") as terminal, log_path.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
        yield terminal
