"""Killed runs resume, second runs are refused, and an unreadable image affects only its own field."""

import json
import os
import resource
import shutil
import signal

import pandas as pd
import pytest

from tests import studies

STEPS = ("cluster", "mds", "screen")


@pytest.fixture(scope="module")
def study(tmp_path_factory, medml):
    """A config, with its clean results beside it."""
    config = studies.write_image_study(tmp_path_factory.mktemp("study") / "lab's {data} [2] ядра")
    medml("run", config, *STEPS, "--cores", 2)
    return config


def test_repeatedly_interrupted_run_resumes_to_the_clean_result(study, medml, tmp_path):
    for step, signal_number in [
        ("segment", signal.SIGKILL),
        ("features", signal.SIGINT),
        ("cv", signal.SIGKILL),
        ("predict", signal.SIGKILL),
    ]:
        run = studies.run_until_step(study, tmp_path, step, *STEPS)
        os.killpg(run.pid, signal_number)
        output = run.communicate()[0]
        assert run.returncode != 0
        assert signal_number == signal.SIGKILL or ("The same command resumes" in output and "Traceback" not in output)
    medml("run", study, *STEPS, "--out", tmp_path)
    assert "segment" not in studies.read_last_jobs(tmp_path).values()
    studies.assert_same_files(tmp_path, study.parent / "results")


def test_a_run_resumes_after_a_write_failed(study, medml, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    failed = medml("run", study, "features", "--out", tmp_path, status=1, preexec_fn=limit_file_size)
    assert "File too large" in failed.stderr
    assert f"Log: {tmp_path}/logs/features_" in failed.stderr
    assert list(tmp_path.glob("features/*")) == []
    medml("run", study, *STEPS, "--out", tmp_path)
    studies.assert_same_files(tmp_path, study.parent / "results")


def test_a_second_run_fails_and_the_first_gives_the_same_tables_on_one_core_in_small_batches(study, medml, tmp_path):
    first = studies.run_until_step(study, tmp_path, "preprocess", *STEPS, "--cores", "1", "--batch-size", "5")
    os.killpg(first.pid, signal.SIGSTOP)
    try:
        assert "Another run is using" in medml("run", study, "--out", tmp_path, status=2).stderr
    finally:
        os.killpg(first.pid, signal.SIGCONT)
    assert first.wait() == 0, first.stdout.read()
    assert len(list(tmp_path.glob("features/*"))) == 3
    studies.assert_same_tables(tmp_path, study.parent / "results")


def test_unreadable_image_excludes_its_field_and_many_fail_the_run(study, medml, tmp_path):
    shutil.copytree(study.parent / "images", tmp_path / "images")
    config = studies.write_config(tmp_path, {"images": {"path": "images"}})
    files = sorted(tmp_path.glob("images/plate1/*.tif"))
    files[3].write_bytes(files[3].read_bytes()[:5000])
    (tmp_path / "images" / "notes.txt").write_text("not an image")
    assert files[3].name in medml("run", config).stdout
    assert "notes.txt" in (tmp_path / "results" / "report.html").read_text()
    fields = pd.read_csv(tmp_path / "results" / "images.csv")
    assert (fields["status"] == "ok").tolist() == [number != 3 for number in range(12)]
    assert files[3].name in (tmp_path / "results" / "report.html").read_text()
    assert any(
        files[3].name in text for text in json.loads((tmp_path / "results" / "run.json").read_text())["warnings"]
    )

    for file in files[4:9]:
        file.write_text("no image")
    assert "Error in design: 5 of 12" in medml("run", config, "design", status=2).stderr  # it reads only headers
    stopped = medml("run", config, "features", status=2).stderr
    assert "6 of 12 fields could not be read" in stopped
    assert "Traceback" not in stopped
    assert "report.html is that of an earlier run" in stopped


def test_the_users_files_are_never_replaced(study, medml, tmp_path):
    (tmp_path / "images.csv").write_text("mine")
    assert "medml did not write" in medml("run", study, "--out", tmp_path, status=2).stderr
    assert (tmp_path / "images.csv").read_text() == "mine"
    own_model = studies.update_config(study, {"predict.model": "results/train/model.npz"}, "frozen.yaml")
    assert "lies where this run writes" in medml("run", own_model, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit"], "no step 'fit'"),
        (["--frobnicate"], "--frobnicate"),
        (["--config=seed=1"], "config file"),
        (["--slurm-array-jobs", "all"], "not supported"),
    ],
)
def test_invalid_command_line_is_reported(study, medml, arguments, message):
    assert message in medml("run", study, *arguments, status=2).stderr
