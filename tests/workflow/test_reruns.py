"""After any change, a rerun equals a clean run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import medml as package
from medml.simulate import write_study
from tests import studies


@pytest.fixture(scope="module")
def table(tmp_path_factory, medml):
    config = studies.write_table_study(tmp_path_factory.mktemp("table"))
    medml("run", config, "screen")
    shutil.copy(config.parent / "results" / "train" / "model.npz", config.parent)
    pd.read_csv(config.with_name("platemap.csv")).replace("g1", "g9").to_csv(config.with_name("map.csv"), index=False)
    return config


@pytest.fixture(scope="module")
def images(tmp_path_factory, medml):
    config = studies.update_config(
        studies.write_image_study(tmp_path_factory.mktemp("images")), {"segment.export_masks": True}
    )
    medml("run", config, "labels")
    return config


# Each test changes its study further, so that leftovers of any earlier state would show.
@pytest.mark.parametrize(
    "change",
    [
        {"table.metadata": "grain"},
        {"platemap.path": "map.csv"},
        {"profiles.min_cells": 5},
        {"train.models": "lda"},
        {"cv.folds": 4},
        {"screen.readouts": "count"},
        {"predict.model": "model.npz", "table.metadata": []},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_setting_of_a_table_study(table, medml, change):
    studies.assert_rerun_is_clean(medml, studies.update_config(table, change), "screen")


def test_the_settings_of_distances_clusters_and_maps(tmp_path, medml):
    config = studies.update_config(
        studies.write_table_study(tmp_path / "study"), {"table.label": None, "platemap": None}
    )
    medml("run", config, "cluster", "mds")
    for change in ({"distance.metrics": "pearson"}, {"cluster.methods": "single"}, {"mds.dimensions": 4}):
        studies.assert_rerun_is_clean(medml, studies.update_config(config, change), "cluster", "mds")


def test_precomputed_matrix_replaces_the_table(table, medml):
    table.with_name("km.csv").write_text(",a,b,c\na,0,.3,.4\nb,.3,0,.5\nc,.4,.5,0\n")
    for kind in ("distance", "similarity"):
        studies.write_config(table.parent, {"distances": {"path": "km.csv", "kind": kind}})
        table.with_name("km.csv").write_text(
            ",a,b,c\na,D,.3,.4\nb,.3,D,.5\nc,.4,.5,D\n".replace("D", "01"[kind != "distance"])
        )
        studies.assert_rerun_is_clean(medml, table)


@pytest.mark.parametrize(
    "change",
    [
        {"images.channels": {"hoechst": "1"}},
        {"preprocess.background": False},
        {"segment.export_masks": False},
        {"features.families": "shape"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_setting_of_an_image_study(images, medml, change):
    studies.assert_rerun_is_clean(medml, studies.update_config(images, change), "labels")


def test_an_image_replaced_by_an_older_file(images, medml):
    first, second = sorted(images.parent.glob("images/plate1/*.tif"))[:2]
    before = studies.read_contents(images.parent / "results")["images.csv"]
    studies.replace_with_older(first, second.read_bytes())
    studies.assert_rerun_is_clean(medml, images, "labels")
    assert studies.read_contents(images.parent / "results")["images.csv"] != before


def test_a_label_replaced_by_an_older_file_reruns_no_image_job(images, medml):
    labels = images.with_name("labels.csv")
    studies.replace_with_older(labels, labels.read_bytes().replace(b"prophase", b"anaphase", 1))
    medml("run", images, "labels")
    assert studies.read_last_jobs(images.parent / "results") == {"labels": "labels"}
    shutil.rmtree(images.parent / "results/user_edits")  # the previous label file
    studies.assert_rerun_is_clean(medml, images, "labels")


def test_a_plate_added_and_removed(images, medml, tmp_path):
    results = images.parent / "results"
    write_study(tmp_path, seed=1, wells=12, size=192, plates=["plate0"])
    added = shutil.move(tmp_path / "images" / "plate0", images.parent / "images")
    studies.assert_rerun_is_clean(medml, images, "labels")
    assert [job for job in studies.read_last_jobs(results) if "plate1" in job] == []
    assert set(pd.read_parquet(results / "features")["plate"]) == {"plate0", "plate1"}

    shutil.rmtree(added)
    studies.assert_rerun_is_clean(medml, images, "labels")
    assert set(pd.read_parquet(results / "features")["plate"]) == {"plate1"}


def test_a_run_of_early_steps_leaves_no_outdated_later_results_and_keeps_the_users_files(tmp_path, medml):
    config, results = studies.write_table_study(tmp_path), tmp_path / "results"
    medml("run", config)
    (results / "cv" / "notes.txt").write_text("mine")
    medml("run", studies.update_config(config, {"table.metadata": "grain"}), "features")
    assert {name.split("/")[0] for name in studies.read_contents(results)} == {
        "preprocess",
        "features",
        "run.json",
        "cv",
    }
    assert [path.name for path in (results / "cv").iterdir()] == ["notes.txt"]


def test_a_change_of_code_reruns_the_steps_that_use_it(tmp_path):
    clone = tmp_path / "clone"
    for name in ("medml", "workflow", "resources", "config", "profiles"):
        shutil.copytree(package.get_bundle_directory() / name, clone / name)
    shutil.copy(package.snakefile(), clone)

    def run_clone(*arguments):
        command = [sys.executable, "-m", "medml", *map(str, arguments)]
        environment = os.environ | {"PYTHONPATH": str(clone)}
        return subprocess.run(command, cwd=clone, env=environment, capture_output=True, text=True, check=True)

    config = studies.write_table_study(tmp_path / "study")
    run_clone("run", config, "cv", "profiles")
    for script in clone.glob("workflow/scripts/*.py"):  # as a reinstall does
        script.touch()
    source = Path(clone, "medml", "learn", "models", "knn.py")
    studies.replace_with_older(source, source.read_bytes() + b"\nCHANGED = True\n")
    run_clone("run", config, "cv", "profiles")
    assert set(studies.read_last_jobs(config.parent / "results")) == {"cv_knn", "cv"}

    config = studies.write_image_study(tmp_path / "images")
    run_clone("run", config, "features")
    source = clone / "medml" / "imaging" / "quality.py"
    source.write_text(source.read_text() + "\nCHANGED = True\n")
    planned = run_clone("run", config, "features", "--dry-run")
    assert "rule segment:" in planned.stdout
    assert "rule preprocess:" not in planned.stdout


def test_changed_list_of_inputs_invalidates_results_outside_the_targets(tmp_path, medml):
    config = studies.write_table_study(tmp_path)
    medml("run", config, "cv", "mds")
    medml("run", studies.update_config(config, {"train.models": ["lda"], "mds.methods": ["metric"]}), "features")
    directories = {name.rpartition("/")[0] for name in studies.read_contents(tmp_path / "results")}
    assert directories == {"", "preprocess", "features", "labels", "distance", "distance/euclidean", "cv", "cv/parts"}
    assert not list(tmp_path.glob("results/cv/*.csv"))


def test_deleted_results_come_back_and_a_run_with_nothing_to_do_shows_no_outdated_ones(tmp_path, medml):
    config, results = studies.write_table_study(tmp_path), tmp_path / "results"
    medml("run", config, "screen")
    before = studies.read_contents(results)
    (results / "cv" / "confusion.csv").unlink()
    medml("run", config, "screen")
    assert studies.read_contents(results) == before
    assert "accuracy" not in medml("run", studies.update_config(config, {"cv.folds": 4}), "features").stdout
    assert not (results / "cv").exists()

    shutil.copy(tmp_path / "cells.csv", tmp_path / "more.csv")
    other = studies.update_config(config, {"table.path": "more.csv"}, "other.yaml")
    assert "holds the results of config.yaml" in medml("run", other, status=2).stderr
