"""One run at a time in an output directory. Snakemake's own lock cannot distinguish a live run from a killed one."""

import errno
import fcntl
import os
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from medml.errors import MedmlError
from medml.workflow.manifest import STATE_DIRECTORY
from medml.workflow.slurm import list_queued_jobs

_UNSUPPORTED_ERRORS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)  # as on Lustre mounted without `flock`


@contextmanager
def lock_output_directory(directory: Path) -> Iterator[Callable[[], None]]:
    """Hold `directory`, and clear what a killed run left. Yields a function to call before any job starts.

    That function stores the host and process id, which remain if the run is killed. SMB permits I/O on a locked
    file only through the descriptor that holds the lock.
    """
    with (directory / STATE_DIRECTORY / "run.lock").open("a+") as lock:

        def record_owner() -> None:
            lock.truncate(0)
            print(socket.gethostname(), os.getpid(), file=lock, flush=True)

        busy_error = MedmlError(f"Another run is using {directory}. Wait for it, or choose another with --out.")
        try:
            is_locked = _acquire_lock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError, PermissionError:
            raise busy_error from None
        lock.seek(0)
        host, _, process_id = lock.read().strip().partition(" ")
        if not is_locked and host == socket.gethostname() and process_id and _is_alive(int(process_id)):
            raise busy_error
        if host:
            _clear_killed_run(directory, host, lock.name)
        try:
            yield record_owner
        finally:
            with suppress(MedmlError):  # if Slurm does not answer, the next run asks again
                if not _list_snakemake_locks(directory) and not list_queued_jobs(directory):
                    lock.truncate(0)


@contextmanager
def lock_as_job(directory: Path) -> Iterator[None]:
    """Hold a shared lock, by which the next run detects a job that outlived its own."""
    with _open_job_lock(directory) as lock:
        _acquire_lock(lock, fcntl.LOCK_SH)
        yield


def _acquire_lock(file: TextIO, operation: int) -> bool:
    """Return False if the file system has no locks."""
    try:
        fcntl.flock(file, operation)
    except OSError as error:
        if error.errno not in _UNSUPPORTED_ERRORS:
            raise
        return False
    return True


def _is_alive(process_id: int) -> bool:
    with suppress(ProcessLookupError):
        with suppress(PermissionError):  # another user's process
            os.kill(process_id, 0)
        return True
    return False


def _open_job_lock(directory: Path) -> TextIO:
    (directory / STATE_DIRECTORY).mkdir(exist_ok=True)
    return (directory / STATE_DIRECTORY / "jobs.lock").open("a+")


def _list_snakemake_locks(directory: Path) -> list[Path]:
    return list(directory.glob(".snakemake/locks/*"))


def _clear_killed_run(directory: Path, host: str, lock_path: str) -> None:
    if jobs := list_queued_jobs(directory):
        raise MedmlError(
            f"Slurm jobs of an earlier run still use {directory}. Wait for them, or: scancel {' '.join(jobs)}"
        )
    if host != socket.gethostname():  # some network file systems do not share locks between hosts
        raise MedmlError(
            f"A run on {host} may still be using {directory}. Resume it there or, if it has ended, delete "
            f"{lock_path} and .snakemake/locks."
        )
    with _open_job_lock(directory) as job_lock:
        try:
            _acquire_lock(job_lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError, PermissionError:
            print("Waiting for the last jobs of a run that was killed.", file=sys.stderr)
            _acquire_lock(job_lock, fcntl.LOCK_EX)
    for path in _list_snakemake_locks(directory):
        path.unlink()
