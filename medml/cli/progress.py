"""The progress display. It polls the manifest, so it works alike for local and cluster jobs."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import TextIO

lazy from rich.console import Console
lazy from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from medml.workflow.session import Session

_POLL_SECONDS = 0.25


@contextmanager
def show_progress(session: Session, terminal: TextIO) -> Iterator[None]:
    """Show a bar per step or, if `terminal` is not interactive, a line per finished step."""
    stop = Event()
    thread = Thread(target=_poll_jobs, args=(session, terminal, stop), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _poll_jobs(session: Session, terminal: TextIO, stop: Event) -> None:
    pending, start_time = dict(session.pending_jobs or {}), time.monotonic()
    totals, tasks, is_last_poll = Counter(pending.values()), {}, False
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    options = {"auto_refresh": False, "redirect_stdout": False, "redirect_stderr": False}
    with Progress(*columns, console=Console(file=terminal), disable=not terminal.isatty(), **options) as progress:  # type: ignore[arg-type]
        while not is_last_poll:
            is_last_poll = stop.wait(_POLL_SECONDS)
            for job, record in session.manifest.read_records(pending).items():
                step = pending[job]
                if step not in tasks and (record.is_running or record.key):
                    tasks[step] = progress.add_task(step, total=totals[step])
                if record.key:
                    del pending[job]
                    progress.advance(tasks[step])
                    if progress.disable and step not in pending.values():
                        print(
                            f"{time.monotonic() - start_time:6.0f} s  {step} ({totals[step]})",
                            file=terminal,
                            flush=True,
                        )
            progress.refresh()
