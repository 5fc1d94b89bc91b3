"""One invocation of the workflow, from planning to clean-up. `medml run` and plain `snakemake` share all of it."""

import json
import os
import sys
import time
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

from medml.config import Config
from medml.errors import MedmlError, format_truncated_list
from medml.io.labels.history import archive_label_file, describe_unused_label_file
from medml.io.layouts.listing import BACKUP_DIRECTORY
from medml.workflow.fingerprints import hash_value
from medml.workflow.fork_server import preload_steps, start_fork_server
from medml.workflow.lock import lock_output_directory
from medml.workflow.manifest import STATE_DIRECTORY, write_state
from medml.workflow.output_directory import OutputDirectory
from medml.workflow.plan import create_plan, find_changed_inputs, write_plan
from medml.workflow.script import SOCKET_VARIABLE
from medml.workflow.study import Study
from medml.workflow.summary import format_summary, read_design

# Rewritten at each invocation. A rule takes it as an ordinary input to be rerun, and otherwise as ancient().
TRIGGER_PATH = str(STATE_DIRECTORY / "trigger")
RUN_JOB = "run"  # the manifest's name for whatever writes run.json
CHECK_JOB = "check"
_CAN_FORK = sys.platform == "linux"  # forking is unsafe elsewhere


class Session(ExitStack):
    """Holds the output directory's lock until it is closed. Only `start_run` and `finish_run` change a result."""

    def __init__(
        self,
        config: Config,
        config_file: Path | None,
        output_directory: Path,
        batch_size: int | None = None,
        is_imported: bool = False,
    ) -> None:
        super().__init__()
        self.config_file, self.directory = config_file, OutputDirectory(output_directory)
        self.manifest = self.directory.manifest
        self.pending_jobs: dict[str, str] | None = None  # job -> step, once the run has started
        self._earlier_backups = self.directory.list_backups()
        self._changed_inputs: list[str] = []
        self._label_warning = self._server_address = ""
        self.on_start: Callable[[], None] = lambda: None
        if not is_imported:  # the importing workflow's own files may have any names
            self.directory.validate_study(config, config_file)
        self.directory.create_state_directory()
        with ExitStack() as stack:
            self._record_lock_owner = stack.enter_context(lock_output_directory(output_directory))
            self.manifest.migrate_format_1()
            self.study = Study(create_plan(config, output_directory, batch_size))
            (output_directory / TRIGGER_PATH).write_text(uuid4().hex)
            self._server_stack = stack.enter_context(ExitStack())
            self.push(stack.pop_all())

    def preload_fork_server(self) -> None:
        """If the settings or inputs are new, start the fork server now. It then imports while Snakemake starts."""
        if _CAN_FORK and self.manifest.read_record(RUN_JOB).key != hash_value(self.study.record):
            self._start_fork_server(self.study.steps)

    @cached_property
    def invalid_jobs(self) -> set[str]:
        """The jobs that have no valid record: none with the job's spec, and with all outputs as they were written.

        Snakemake reruns a job whose spec differs, but only while it has its own metadata, and it sees no edited output.
        """
        keys = {job: hash_value(self.study.get_spec(job)) for job in self.study.jobs}
        keys[RUN_JOB] = hash_value(self.study.record)
        records = self.manifest.read_records()
        valid_jobs = {
            job
            for job, record in records.items()
            if record.key == keys.get(job) and all(self.manifest.has_content(*pair) for pair in record.outputs.items())
        }
        self.manifest.save_digest_cache()
        return (keys.keys() | records.keys()) - valid_jobs - {CHECK_JOB}

    @property
    def requires_cleanup(self) -> bool:
        """Whether `start_run` and `finish_run` have work even if no step does."""
        return RUN_JOB in self.invalid_jobs or bool(self.manifest.read_records(self.invalid_jobs))

    def start_run(self, workflow: Any) -> None:
        """Snakemake's `onstart`, which no dry run or query reaches."""
        if workflow.touch:
            raise MedmlError("--touch is not supported: it would mark outdated results as current.")
        self._record_lock_owner()
        logs = (Path(log).absolute() for job in workflow.dag.needrun_jobs() for log in job.log)
        jobs = [log.stem for log in logs if log.parent == self.directory.path / "logs" and log.stem in self.study.jobs]
        self.pending_jobs = {job: self.study.jobs[job][0].step for job in jobs}
        write_state(self.manifest.state_directory / "pending.json", self.pending_jobs)
        write_plan(self.study.plan, self.directory.path)
        self.directory.record_owner(self.study.config, self.config_file)
        self.directory.invalidate_outputs(self._add_dependents({RUN_JOB, *self.invalid_jobs, *jobs}))
        # A job with its own environment needs its own process.
        if jobs and _CAN_FORK and workflow.local_exec and not workflow.deployment_settings.deployment_method:
            self._start_fork_server(set(self.pending_jobs.values()))
            os.environ[SOCKET_VARIABLE] = self._server_address
        else:
            self._server_stack.close()
        self.on_start()

    def finish_run(self) -> None:
        """Snakemake's `onsuccess`: delete outdated outputs, and write run.json."""
        records = self.manifest.read_records()
        self.directory.remove_outputs(job for job in records.keys() - {CHECK_JOB} if not records[job].key)
        outcome = {"design": read_design(self.directory.path), "warnings": self._read_job_warnings()}
        run_record = json.dumps(self.study.record | outcome, indent=1)
        self.directory.write_file(RUN_JOB, "run.json", run_record.encode(), hash_value(self.study.record))
        plan = self.study.plan
        names = [name for batch in plan.batches.values() for name in (batch.image_signatures, batch.mask_signatures)]
        listings = map(self.directory.path.joinpath, names)
        self._changed_inputs = find_changed_inputs(plan.settings, plan.fingerprints, listings)
        images, attached = self.study.config.images, self.directory.path / "labels/attached.csv"
        if images and images.labels and attached.exists() and str(images.labels) not in self._changed_inputs:
            backups = self.directory.list_backups()
            state_directory = self.manifest.state_directory / "label_file"
            backup_directory = self.directory.path / BACKUP_DIRECTORY / time.strftime("%Y-%m-%d_%H%M%S_labels")
            self._label_warning = archive_label_file(images.labels, attached, state_directory, backup_directory)
            self._earlier_backups |= self.directory.list_backups() - backups  # the label warning names it

    @property
    def warnings(self) -> Iterator[str]:
        """Those about this invocation, which are no part of the results."""
        if backups := sorted(self.directory.list_backups() - self._earlier_backups):
            yield f"Files that you edited or added were moved to: {format_truncated_list(backups)}."
        if self._changed_inputs:
            yield f"{format_truncated_list(self._changed_inputs)} changed after being read. Run again."
        if self._label_warning:
            yield self._label_warning
        if self.config_file and (hint := describe_unused_label_file(self.study.config, self.config_file.parent)):
            yield hint

    def format_summary(self) -> str:
        """Return the warnings and the closing line of a successful run."""
        return format_summary(self.directory.path, [*self._read_job_warnings(), *self.warnings])

    def _start_fork_server(self, steps: Container[str]) -> None:
        self._server_address = self._server_address or self._server_stack.enter_context(start_fork_server())
        preload_steps(self._server_address, steps)

    def _read_job_warnings(self) -> list[str]:
        return list(dict.fromkeys(text for record in self.manifest.read_records().values() for text in record.warnings))

    def _add_dependents(self, jobs: set[str]) -> set[str]:
        """Return `jobs` and all that read their outputs, including those outside this run's targets."""
        records, added = self.manifest.read_records(), jobs
        while added:
            outputs = {name for job in added if job in records for name in records.pop(job).outputs}
            outputs |= {name.rpartition("/")[0] for name in outputs}  # a directory() output
            added = {job for job, record in records.items() if not outputs.isdisjoint(record.inputs)}
            jobs = jobs | added
        return jobs
