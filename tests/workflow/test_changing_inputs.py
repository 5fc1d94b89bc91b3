"""An input that changes or disappears during a run leaves no wrong result in the cache."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from medml.workflow.fingerprints import compute_fingerprint
from tests import studies

# Runs `action` in the job's process, once, as a step opens the file whose name ends with `suffix`.
ON_FIRST_OPEN = """
import os, shutil, sys
def run_action(event, arguments):
    if event == "open" and str(arguments[0]).endswith({suffix!r}) and not os.path.exists({marker!r}):
        if "{job}" in os.readlink("/proc/self/fd/2") and "pandas" in sys.modules:
            os.mkdir({marker!r})
            {action}
sys.addaudithook(run_action)
"""


def create_interfering_environment(directory, job, suffix, action):
    code = ON_FIRST_OPEN.format(job=f"logs/{job}", suffix=suffix, marker=str(directory / "marker"), action=action)
    return studies.create_patched_environment(directory, code)


@pytest.mark.parametrize("job", ["segment", "features"])
def test_image_replaced_during_a_job(tmp_path, medml, job):
    config = studies.write_image_study(tmp_path / "study")
    first, second = map(str, sorted(tmp_path.glob("study/images/plate1/*.tif"))[:2])
    environment = create_interfering_environment(tmp_path, job, "A03_s1_w1.tif", f"shutil.copy({second!r}, {first!r})")
    assert f"{first} changed" in medml("run", config, "features", status=2, env=environment).stderr
    assert list(tmp_path.glob("study/results/features/*")) == []


def test_image_that_is_unreachable_for_one_read(tmp_path, medml):
    config = studies.write_image_study(tmp_path / "study")
    environment = create_interfering_environment(tmp_path, "segment", "A03_s1_w1.tif", "raise OSError(116, 'Stale')")
    assert "A03" in medml("run", config, "segment", status=2, env=environment).stderr
    medml("run", config, "segment")
    assert pd.read_csv(tmp_path / "study/results/images.csv")["status"].eq("ok").all()


def test_table_edited_during_a_job(tmp_path, medml):
    config = studies.write_table_study(tmp_path / "study")
    action = f"open({str(config.with_name('cells.csv'))!r}, 'a').write('new,p1,A01,,1,1,1')"
    environment = create_interfering_environment(tmp_path, "preprocess", "facts.json", action)
    assert "cells.csv changed" in medml("run", config, "features", status=2, env=environment).stderr
    medml("run", config, "features")
    assert len(pd.read_parquet(tmp_path / "study/results/features")) == 361


def test_lock_file_in_a_plate_map_directory_is_no_change(tmp_path):
    (tmp_path / "p1.xlsx").write_text("map")
    expected = compute_fingerprint(tmp_path)
    (tmp_path / "~$p1.xlsx").write_text("lock")
    assert compute_fingerprint(tmp_path) == expected


def test_rows_in_an_sqlite_write_ahead_log(tmp_path, medml):
    with closing(sqlite3.connect(tmp_path / "cells.db", autocommit=True)) as database:
        database.executescript("pragma journal_mode=wal; create table cells (area real, light real)")
        config = studies.write_config(tmp_path, {"table": "cells.db"})
        for expected_count in (20, 40):
            database.executemany("insert into cells values (?, ?)", [(row / 3, row**0.5) for row in range(20)])
            medml("run", config, "features")
            assert len(pd.read_parquet(tmp_path / "results/features")) == expected_count
