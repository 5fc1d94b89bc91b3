"""Whether a killed run on Slurm may resume, given squeue output that a test cluster cannot produce."""

import socket

import pytest

from medml.errors import MedmlError
from medml.workflow.lock import lock_output_directory


@pytest.fixture
def killed(tmp_path):
    """The directory that a killed run on Slurm leaves."""
    directory = tmp_path / "my results"
    for name, text in {
        ".medml/run.lock": socket.gethostname(),
        ".snakemake/locks/0.output.lock": "",
        ".snakemake/log/1.snakemake.log": "SLURM run ID: 1f",
    }.items():
        (directory / name).parent.mkdir(parents=True)
        (directory / name).write_text(text)
    return directory


@pytest.fixture
def squeue(tmp_path, monkeypatch):
    def install_script(script):
        (tmp_path / "squeue").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "squeue").chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    return install_script


def assert_refused(directory, message):
    with pytest.raises(MedmlError, match=message), lock_output_directory(directory):
        pass
    assert (directory / ".snakemake/locks/0.output.lock").exists()


def test_a_slurm_that_does_not_answer_is_not_taken_for_an_empty_queue(killed, squeue):
    squeue("echo Socket timed out >&2; exit 1")
    assert_refused(killed, "Socket timed out")


def test_jobs_are_named_on_another_login_node_too(killed, squeue):
    (killed / ".medml/run.lock").write_text("another-node")
    squeue(f"echo 7 {killed}; echo 8 {killed}-2; echo 9 {killed}")
    assert_refused(killed, "scancel 7 9$")


def test_the_users_squeue_filters_hide_no_job(killed, squeue, monkeypatch):
    monkeypatch.setenv("SQUEUE_STATES", "RUNNING")
    squeue(f'[ -n "$SQUEUE_STATES" ] || echo 7 {killed}')
    assert_refused(killed, "scancel 7$")


def test_jobs_on_other_clusters_are_found(killed, squeue):
    squeue(f'case "$*" in *--clusters=all*) echo CLUSTER: other; echo 7 {killed};; esac')
    assert_refused(killed, "scancel 7$")


def test_slurm_without_a_database_lists_its_own_cluster(killed, squeue):
    squeue(f'case "$*" in *--clusters*) exit 1;; esac; echo 7 {killed}')
    assert_refused(killed, "scancel 7$")


def test_a_run_inside_a_slurm_job_does_not_wait_for_itself(killed, squeue, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    squeue(f"echo 7 {killed}")
    with lock_output_directory(killed):
        assert not list(killed.glob(".snakemake/locks/*"))


def test_a_finished_run_is_not_failed_by_a_slurm_that_stops_answering(killed, squeue):
    squeue("exit 0")
    with lock_output_directory(killed):
        squeue("exit 1")
    assert (killed / ".medml/run.lock").read_text() == socket.gethostname()
