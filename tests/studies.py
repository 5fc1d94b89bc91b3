"""Small studies for tests of the workflow itself, and ways to compare their results."""

import json
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from medml import snakefile
from medml.simulate import write_study, write_time_lapse
from medml.workflow.manifest import Manifest

FAST_SETTINGS = {
    "train": {"models": ["lda", "knn"]},
    "cv": {"folds": 3},
    "cluster": {"bootstraps": 5, "max_k": 3},
    "distance": {"max_samples": 80},
    "mds": {"dimensions": 3},
}


def write_image_study(directory, plates=("plate1",)):
    write_study(directory, wells=12, size=192, labels=60, plates=plates)
    images = {"path": "images", "labels": "labels.csv"}
    return write_config(directory, FAST_SETTINGS | {"images": images, "platemap": {"path": "platemap.csv"}})


def write_movie_study(directory):
    write_time_lapse(directory, wells=1, frames=16, size=256, labels=100)
    settings = {"images": {"path": "images", "labels": "labels.csv"}, "track": {"max_gap": 3}}
    settings |= {"train": {"models": ["lda"]}, "cv": {"folds": 2}, "mds": {"methods": []}}
    return write_config(directory, FAST_SETTINGS | settings)


def write_table_study(directory):
    """A row per cell, on a plate with a map, so that every step after the images runs."""
    rng = np.random.default_rng(0)
    wells = [f"{row}{column:02d}" for row in "AB" for column in range(1, 7)]
    cells = pd.DataFrame({"id": [f"c{n}" for n in range(360)], "plate": "p1", "well": np.repeat(wells, 30)})
    cells["class"] = rng.choice(["round", "long", ""], len(cells))
    for name in ("width", "glow", "grain"):
        cells[name] = rng.gamma(9, size=len(cells)) + 4 * (cells["class"] == "long")
    directory.mkdir(parents=True, exist_ok=True)
    cells.to_csv(directory / "cells.csv", index=False)
    genes = np.repeat(["negative", "negative", "g1", "g2", "g3", "g4"], 2)
    pd.DataFrame({"well": wells, "gene": genes}).to_csv(directory / "platemap.csv", index=False)
    table = {"path": "cells.csv", "label": "class"}
    return write_config(directory, FAST_SETTINGS | {"table": table, "platemap": {"path": "platemap.csv"}})


def write_matrix_study(directory):
    (directory / "km.csv").write_text(",a,b,c,d\na,0,3,4,5\nb,3,0,5,4\nc,4,5,0,3\nd,5,4,3,0\n")
    return write_config(directory, {"distances": {"path": "km.csv"}})


WRITERS = {
    "images": write_image_study,
    "table": write_table_study,
    "matrix": write_matrix_study,
    "movies": write_movie_study,
}


def create_patched_environment(directory, code):
    """Return environment variables under which every Python process first executes `code`."""
    (directory / "site").mkdir()
    (directory / "site" / "sitecustomize.py").write_text(code)
    return os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(directory / "site"), os.getenv("PYTHONPATH")]))
    }


def declare_outputs(directory, *names, **named):
    """Return a step's `outputs` in `directory`. Each of `names` is keyed by its stem."""
    outputs = {key: directory / name for key, name in ({Path(name).stem: name for name in names} | named).items()}
    for path in outputs.values():
        path.parent.mkdir(parents=True, exist_ok=True)
    return outputs


def write_config(directory, settings):
    (directory / "config.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    return directory / "config.yaml"


def update_config(config, changes, name=None):
    """Set dotted keys in a config file, or in a copy of it with this name."""
    settings = yaml.safe_load(config.read_text())
    for key, value in changes.items():
        section, _, inner = key.partition(".")
        settings[section] = (settings.get(section) or {}) | {inner: value} if inner else value
    target = config.with_name(name or config.name)
    target.write_text(yaml.safe_dump(settings, sort_keys=False))
    return target


def list_pending_rules(config):
    """The rules that a run would execute, by a real dry run. It is forked, as starting Snakemake takes far longer."""
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["snakemake.cli", "tests.studies"])
    output = config.with_name("dry_run.log")
    process = processes.Process(target=_run_dry, args=(config, output))
    process.start()
    process.join()
    assert process.exitcode == 0, output.read_text()
    rules = re.findall(r"^(\w+) +\d+$", output.read_text(), re.MULTILINE)
    return {re.sub(r"^predict_.*", "predict", rule) for rule in rules} - {"all", "total"}


def _run_dry(config, output):
    from snakemake.cli import main

    with output.open("w") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    main(["--snakefile", snakefile(), "--configfile", str(config), "--cores", "1", "--dry-run", "--quiet", "rules"])


def read_last_jobs(results):
    return json.loads((results / ".medml" / "pending.json").read_text())


def read_contents(results):
    """Every file that a reader could pick up. Of archives, which hold the time of writing, only the name."""
    files = {str(path.relative_to(results)): path for path in results.rglob("*") if path.is_file()}
    shown = {name: path for name, path in files.items() if not re.search(r"^logs/|(^|/)\.", name)}
    return {name: b"" if path.suffix in (".zip", ".npz") else path.read_bytes() for name, path in shown.items()}


def assert_same_files(first, second):
    first, second = read_contents(first), read_contents(second)
    assert sorted(first) == sorted(second)
    assert [name for name in first if first[name] != second[name]] == []


def assert_same_tables(first, second):
    """Whatever the batches are called."""
    names = {name for name in read_contents(first) if name.endswith(".csv")}
    assert {"images.csv", "cv/predictions.csv", "screen/hits.csv", "cluster/assignments.csv"} <= names
    assert [name for name in names if (first / name).read_bytes() != (second / name).read_bytes()] == []
    for directory in ("features", "predict"):
        pd.testing.assert_frame_equal(
            pd.read_parquet(first / directory), pd.read_parquet(second / directory), check_exact=True
        )


def assert_rerun_is_clean(medml, config, *steps):
    clean = config.parent.with_name(config.parent.name + "-clean")
    shutil.rmtree(clean, ignore_errors=True)
    medml("run", config, *steps)
    medml("run", config, *steps, "--out", clean)
    assert_same_files(config.parent / "results", clean)


def run_until_step(config, results, rule, *arguments):
    """Start a run in a process group of its own, and return it once a job of this rule is at work."""
    command = [sys.executable, "-m", "medml", "run", config, "--out", results, *arguments]
    run = subprocess.Popen(command, start_new_session=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    while not any(record.step == rule and record.is_running for record in Manifest(results).read_records().values()):
        assert run.poll() is None, run.stdout.read()
        time.sleep(0.002)
    return run


def replace_with_older(path, source):
    """As `cp -p` or rsync do: new content under a date before the last run."""
    before = path.stat()
    path.write_bytes(source)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns - 10**10))
