"""On a real Slurm cluster, a run resumes after it or its jobs are killed, and gives a local run's tables."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from medml.workflow import snakemake_patches
from medml.workflow.manifest import Manifest
from tests import studies

ON_SLURM = ["--profile", "slurm", "--batch-size", "6"]
ON_SLURM += ["--slurm-init-seconds-before-status-checks", "1", "--seconds-between-status-checks", "1"]


def list_jobs(directory, *fields):
    """Slurm's record of the jobs that ran in a directory, oldest first."""
    command = ["sacct", "--noheader", "--parsable2", "--allocations", "--noconvert"]
    lines = subprocess.check_output([*command, f"--format={','.join(fields)},WorkDir"], text=True).splitlines()
    return [line.split("|")[:-1] for line in lines if line.endswith(f"|{directory}")]


def list_queued_jobs(directory, *filters):
    lines = subprocess.check_output(["squeue", "--noheader", "--format=%i|%Z", *filters], text=True).splitlines()
    return [line.split("|")[0] for line in lines if line.endswith(f"|{directory}")]


def start_run(config, directory, *flags):
    command = [sys.executable, "-m", "medml", "run", config, "--out", directory, *ON_SLURM, *flags]
    return subprocess.Popen(
        command, start_new_session=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def wait_until(condition, run):
    deadline = time.monotonic() + 600
    while not (value := condition()):
        assert run.poll() is None, run.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return value


def test_only_a_lasting_preemption_is_a_failure(monkeypatch):
    polls = iter(
        {"requeued": state, "preempted": "PREEMPTED", "cancelled": "CANCELLED by 0"}
        for state in ("PREEMPTED", "PENDING", "PREEMPTED")
    )

    async def query_job_status():
        return next(polls), 0.0

    plugin = SimpleNamespace(query_job_status=query_job_status)
    monkeypatch.setitem(sys.modules, "snakemake_executor_plugin_slurm", plugin)
    snakemake_patches.patch_status_query()
    with ThreadPoolExecutor() as pool:  # Playwright may be running an event loop in this thread
        states = [pool.submit(asyncio.run, plugin.query_job_status()).result()[0] for _ in range(3)]
    assert states[1] == {"requeued": "PENDING", "preempted": "PREEMPTED", "cancelled": "CANCELLED"}
    assert states[2] == {"requeued": "PREEMPTED", "preempted": "FAILED", "cancelled": "CANCELLED"}


@pytest.mark.skipif(
    not os.environ.get("MEDML_TEST_SLURM"), reason="needs `.ci/local-slurm start` and MEDML_TEST_SLURM=1"
)
def test_a_killed_run_waits_for_its_jobs_and_killed_jobs_are_retried_with_twice_as_much(tmp_path, medml):
    config, directory = studies.write_image_study(tmp_path), tmp_path / "lab's cluster (2)"
    medml("run", config)

    run = start_run(config, directory, "--default-resources", "slurm_extra='--hold'")
    (held,) = wait_until(lambda: list_queued_jobs(directory), run)
    os.killpg(run.pid, signal.SIGKILL)
    run.communicate()
    locks = sorted(directory.glob(".snakemake/locks/*"))
    assert f"scancel {held}" in medml("run", config, "--out", directory, *ON_SLURM, status=2).stderr
    assert list_queued_jobs(directory) == [held]
    assert locks and sorted(directory.glob(".snakemake/locks/*")) == locks
    subprocess.check_call(["scancel", held])

    run = start_run(config, directory)
    (single,) = wait_until(lambda: set(list_queued_jobs(directory)) - {held}, run)
    subprocess.check_call(["scancel", single])
    wait_until(lambda: any(record.step == "features" for record in Manifest(directory).read_records().values()), run)
    groups = list_queued_jobs(directory, "--states=RUNNING")
    subprocess.check_call(["scancel", "--signal=USR1", "--full", *groups])  # they die of it, and count as FAILED
    output = run.communicate(timeout=900)[0]
    assert run.returncode == 0, output
    studies.assert_same_tables(directory, tmp_path / "results")

    requested, completed = {}, []
    for job, state, cpus, memory, minutes in list_jobs(
        directory, "JobID", "State", "ReqCPUS", "ReqMem", "TimelimitRaw"
    ):
        assert cpus == "1"
        assert state == "COMPLETED" or job in {held, single, *groups}
        requested[job] = int(memory.removesuffix("M")), int(minutes)
        completed += [requested[job]] if state == "COMPLETED" else []
    assert len(completed) < len(Manifest(directory).read_records()) / 2  # small steps stay off the queue
    assert [requested[job][1] for job in (single, groups[0])] == [15, 30]  # a group's steps run in turn
    for memory, minutes in (requested[job] for job in (single, *groups)):
        completed.remove((2 * memory, 2 * minutes))
