"""Finds the Slurm jobs that a killed run left in the queue."""

import os
import shutil
import subprocess
from pathlib import Path

from medml.errors import MedmlError


def list_queued_jobs(directory: Path) -> list[str]:
    """Return the ids of the jobs that work in `directory`, except the one that this process may be part of."""
    logs = "".join(path.read_text(errors="replace") for path in sorted(directory.glob(".snakemake/log/*.log"))[-1:])
    # Either sign of Slurm can be absent: --slurm-logdir moves the one, and --quiet drops the other.
    if not shutil.which("squeue") or not ((directory / ".snakemake/slurm_logs").exists() or "SLURM run ID" in logs):
        return []
    command = ["squeue", "--me", "--all", "--noheader", "--format=%i %Z"]  # --all includes hidden partitions
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    # The rules' `cluster` resource may have sent jobs elsewhere. Without a database, Slurm knows only its own cluster.
    for options in (["--clusters=all"], []):
        queue = subprocess.run([*command, *options], capture_output=True, text=True, env=environment)
        if queue.returncode == 0:
            jobs = (line.partition(" ") for line in queue.stdout.splitlines())
            return [job for job, _, path in jobs if Path(path) == directory and job != os.environ.get("SLURM_JOB_ID")]
    raise MedmlError(
        f"Slurm jobs of an earlier run may still use {directory}, and squeue failed: {queue.stderr.strip()}"
    )
