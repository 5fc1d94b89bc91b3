"""`medml run`: plain Snakemake on the bundled Snakefile, with a progress display and short error messages."""

import os
import shutil
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

lazy from snakemake.cli import args_to_api, parse_args

import medml
from medml.cli.progress import show_progress
from medml.config import Config
from medml.config.load import load_config
from medml.errors import MedmlError
from medml.workflow.session import Session
lazy from medml.workflow.snakefile import SnakefileContext

_RESERVED_FLAGS = {"--config", "-C", "--configfile", "--configfiles", "--directory", "-d"}


def run_study(
    config_file: Path,
    arguments: Sequence[str] = (),
    output_directory: Path | None = None,
    cores: int | None = None,
    profile: str | None = None,
    batch_size: int | None = None,
) -> int:
    """Return the exit status. `arguments` are STEPs, then Snakemake's own flags."""
    config = load_config(config_file)
    steps, flags = _split_arguments(arguments, config)
    output_directory = (output_directory or config_file.parent / "results").resolve()
    argv = [*(f"all_{step}" for step in steps), "--snakefile", medml.snakefile(), "--directory", str(output_directory)]
    argv += ["--workflow-profile", str(medml.get_bundle_directory() / "profiles" / "default")]
    argv += [*_get_profile_flags(profile), *(["--cores", str(cores)] if cores else []), *flags]
    with Session(config, config_file.absolute(), output_directory, batch_size) as session:
        status, messages = _call_snakemake(argv, session)
    if session.pending_jobs is None and (flags or status):  # a dry run, a query, or a failure before any job
        print(messages.splitlines()[-1] + "\n" if status == 2 else messages, end="", file=sys.stderr)
        return status
    if status:
        return _explain_failure(session, status, messages)
    print(session.format_summary())
    return 0


def _split_arguments(arguments: Sequence[str], config: Config) -> tuple[list[str], list[str]]:
    steps = list(takewhile(lambda word: not word.startswith("-"), arguments))
    flags = list(arguments[len(steps) :])
    for step in steps:
        if step not in config.steps:
            raise MedmlError(f"This study has no step '{step}'. Its steps are: {', '.join(config.steps)}.")
    for flag in {flag.partition("=")[0] for flag in flags} & _RESERVED_FLAGS:
        raise MedmlError(f"medml sets {flag} itself. Put settings in the config file, and the directory in --out.")
    return steps, flags


def _get_profile_flags(profile: str | None) -> list[str]:
    if profile == "slurm":
        if not find_spec("snakemake_executor_plugin_slurm"):
            raise MedmlError("--profile slurm needs an extra. In medml's clone, run: pip install '.[slurm]'")
        profile = str(medml.get_bundle_directory() / "workflow" / "profiles" / "slurm")
    return ["--profile", profile] if profile else []


def _call_snakemake(argv: list[str], session: Session) -> tuple[int, str]:
    """Return the exit status and Snakemake's stderr, which goes to logs/snakemake.log once a run has started."""
    with ExitStack() as stack:
        terminal, log = stack.enter_context(os.fdopen(os.dup(2), "w")), stack.enter_context(TemporaryFile())
        os.dup2(log.fileno(), 2)
        stack.callback(os.dup2, terminal.fileno(), 2)
        session.preload_fork_server()  # after the redirection, as the server inherits stderr
        signals = []

        def handle_signal(number: int, _: object) -> None:
            signals.append(number)
            raise KeyboardInterrupt  # Snakemake then cancels its jobs; on SIGTERM it would wait for them

        def handle_start() -> None:
            nonlocal log
            log.seek(0)
            earlier, log_path = log, session.directory.path / "logs" / "snakemake.log"
            log_path.parent.mkdir(exist_ok=True)
            log = stack.enter_context(log_path.open("wb+"))
            shutil.copyfileobj(earlier, log)
            log.flush()
            os.dup2(log.fileno(), 2)
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, handle_signal)
            stack.enter_context(show_progress(session, terminal))

        session.on_start = handle_start
        try:
            SnakefileContext.launcher_session = session
            parser, args = parse_args(argv)
            status = 0 if args_to_api(_adjust_arguments(args, parser), parser) else 1
        except SystemExit as request:  # argparse's: after --help, or on an unknown flag
            status = 2 if request.code else 0
        except KeyboardInterrupt:
            signals.append(signal.SIGINT)
        log.seek(0)
        return 128 + signals[0] if signals else status, log.read().decode(errors="replace")


def _adjust_arguments(args: Any, parser: Any) -> Any:
    if isinstance(getattr(args, "slurm_array_jobs", None), str):
        raise MedmlError("--slurm-array-jobs is not supported: the Slurm plugin can drop array tasks and then hang.")
    if args.executor in (None, "local"):
        args.cores = args.cores or args.jobs or os.process_cpu_count()
    return args


def _explain_failure(session: Session, status: int, messages: str) -> int:
    lines = [f"Warning: {text}" for text in session.warnings]
    logs = session.directory.path / "logs"
    records = session.manifest.read_records(session.pending_jobs)
    failed_jobs = {record.error: job for job, record in reversed(records.items()) if record.error}
    if status > 128:
        lines.append("Stopped. The same command resumes the run.")
    elif failed_jobs:
        lines += [
            f"Error in {records[job].step}: {error}\n  Log: {logs / job}.log" for error, job in failed_jobs.items()
        ]
        status = 2 if all(records[job].is_user_error for job in failed_jobs.values()) else 1
    else:
        for job in (job for job, record in records.items() if record.is_running):
            lines.append(f"Error in {records[job].step}: the job was killed, perhaps for its memory or time.")
            lines.append(f"  Log: {logs / job}.log")
        lines += ["Snakemake's last lines:", *(f"  {line[:200]}" for line in messages.splitlines()[-12:])]
        lines.append(f"  Log: {logs / 'snakemake.log'}")
    if (session.directory.path / "report.html").exists() and not session.manifest.read_record("report").key:
        lines.append("report.html is that of an earlier run.")
    print(*lines, sep="\n", file=sys.stderr)
    return status
