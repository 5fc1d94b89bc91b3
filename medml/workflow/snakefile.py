"""The Snakefile's interface: it opens the session that `medml run` has not, and declares each rule's jobs."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from snakemake.io import ancient

from medml.config.load import load_config, validate_config
from medml.errors import MedmlError
from medml.workflow.demo import resolve_config_file
from medml.workflow.plan import PLAN_PATH, read_plan
from medml.workflow.session import RUN_JOB, TRIGGER_PATH, Session
from medml.workflow.snakemake_patches import (
    patch_executable,
    patch_output_removal,
    patch_rate_limiter,
    patch_script_evaluation,
    patch_status_query,
)
from medml.workflow.study import JobTemplate, Study

CONFIG_FILE_KEY = "configfile"  # by which an importing workflow names a config file


class RuleDirectives(NamedTuple):
    trigger: Callable[[Any], str]  # an input
    spec: Callable[[Any], str]  # the param `spec`
    log: str


class SnakefileContext:
    launcher_session: ClassVar[Session | None] = None  # set by `medml run`, which calls Snakemake in its own process

    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self.session = self.launcher_session
        self.workdir = os.curdir
        if self.session:
            self.study, self.output_directory = self.session.study, self.session.directory.path
        else:
            try:
                self._open_study(workflow, config)
            except MedmlError as error:
                print(f"Error: {error}", file=sys.stderr)
                sys.exit(2)
        patch_output_removal(self.output_directory, lambda: self._handle_removal_request(workflow))
        patch_script_evaluation()
        patch_status_query()
        patch_executable()
        atexit.register(gc.freeze)  # collecting the modules of Snakemake and pandas delays the exit by 0.3 s

    def _open_study(self, workflow: Any, config: dict[str, Any]) -> None:
        is_imported = not workflow.modifier.is_main_snakefile()
        # A cluster job starts in the directory that --directory named, without that flag.
        is_in_results = not workflow.is_main_process and PLAN_PATH.exists()
        has_workdir = is_imported or is_in_results or workflow.overwrite_workdir is not None
        if is_imported:
            config_file = Path(config[CONFIG_FILE_KEY]) if CONFIG_FILE_KEY in config else None
            overrides = {key: value for key, value in config.items() if key != CONFIG_FILE_KEY}
        elif is_in_results:
            config_file, overrides = None, {}
        else:
            config_file, overrides = resolve_config_file(workflow.configfiles), dict(workflow.config_settings.config)
        config_file = config_file and config_file.absolute()
        workdir = config_file.parent / "results" if config_file and not has_workdir else Path.cwd()
        self.workdir = str(workdir)
        output_directory = self.output_directory = workdir.resolve() / workflow.modifier.modify_path(".")
        if not workflow.is_main_process:
            self.study = Study(read_plan(output_directory))
            return
        # The file is read again, as Snakemake's loader guesses types and allows repeated keys.
        settings = load_config(config_file, overrides) if config_file else validate_config(overrides, workdir, "config")
        self.session = Session(settings, config_file, output_directory, is_imported=is_imported)
        self.study = self.session.study
        atexit.register(self.session.close)
        self.session.preload_fork_server()

    def _handle_removal_request(self, workflow: Any) -> None:
        """In a run, `Session.start_run` has moved the outdated outputs. Outside one, this is --delete-all-output."""
        if self.session and workflow.execution_settings is None:
            self.session.directory.remove_outputs([*self.study.jobs, RUN_JOB])

    def declare_jobs(self, *args: Any, **kwargs: Any) -> RuleDirectives:
        """Add a rule's jobs to the study. The arguments are JobTemplate's."""
        template = JobTemplate(*args, **kwargs)
        self.study.add_jobs(template)

        def get_trigger(wildcards: Any) -> str:
            is_invalid = self.session and template.format_name(dict(wildcards.items())) in self.session.invalid_jobs
            return TRIGGER_PATH if is_invalid else ancient(TRIGGER_PATH)

        def get_spec(wildcards: Any) -> str:
            return self.study.get_spec(template.format_name(dict(wildcards.items())))

        return RuleDirectives(get_trigger, get_spec, f"logs/{template.name or template.script}.log")

    def get_target_trigger(self, wildcards: Any) -> str:
        """Snakemake calls no handler unless some job runs, so a target reruns while clean-up is due."""
        return TRIGGER_PATH if self.session and self.session.requires_cleanup else ancient(TRIGGER_PATH)

    def handle_start(self, workflow: Any) -> None:
        if self.session:
            patch_rate_limiter(workflow)
            self.session.start_run(workflow)

    def handle_success(self) -> None:
        if self.session:
            self.session.finish_run()
            print(self.session.format_summary(), file=sys.stderr)

    def handle_error(self) -> None:
        if self.session:
            print(*(f"Warning: {text}\n" for text in self.session.warnings), sep="", end="", file=sys.stderr)
