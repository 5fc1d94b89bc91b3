"""Plain Snakemake, another workflow's `module` and an installed wheel run the same study."""

import os
import signal
import subprocess
import sys
import sysconfig
import tomllib

import pandas as pd
import pytest
import yaml

import medml as package
from tests import studies


def run_command(*command, **options):
    process = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900, **options)
    assert process.returncode == 0, process.stdout[-3000:] + process.stderr[-3000:]
    return process.stdout + process.stderr


def run_snakemake(*arguments, cwd):
    return run_command(sys.executable, "-m", "snakemake", "--cores", 2, *arguments, cwd=cwd)


@pytest.fixture(scope="module")
def table(tmp_path_factory, medml):
    """A config, and what `medml run` makes of it."""
    config = studies.update_config(studies.write_table_study(tmp_path_factory.mktemp("table")), {"title": "007"})
    medml("run", config, "--out", config.parent / "launched")
    return config, config.parent / "launched"


def test_plain_snakemake_gives_the_same_results_and_shares_the_cache(table):
    config, launched = table
    output = run_snakemake("--configfile", config, cwd=package.get_bundle_directory())
    assert f"Report: {config.parent / 'results' / 'report.html'}" in output
    studies.assert_same_files(config.parent / "results", launched)
    assert studies.list_pending_rules(config) == set()


def test_plain_snakemake_resumes_a_killed_run_and_removes_outdated_results(tmp_path):
    config = studies.write_table_study(tmp_path)
    run = studies.run_until_step(config, tmp_path / "results", "cv", "cv")
    os.killpg(run.pid, signal.SIGKILL)
    run.communicate()
    run_snakemake("all_cv", "--configfile", config, cwd=package.get_bundle_directory())
    assert (tmp_path / "results/cv/summary.csv").exists()
    run_snakemake("all_features", "--configfile", config, "--config", "seed=1", cwd=package.get_bundle_directory())
    assert {path.name for path in tmp_path.glob("results/[a-z]*")} == {"preprocess", "features", "logs", "run.json"}


def test_the_scheduler_sleeps_while_jobs_run(table, tmp_path):
    config, _ = table
    run_command(
        sys.executable, "-m", "medml", "run", config, "cv", "--out", tmp_path / "out", "--cores", 1, "--verbose"
    )
    rounds = (tmp_path / "out/logs/snakemake.log").read_text().count("Resources before job selection")
    assert 0 < rounds <= len(studies.read_last_jobs(tmp_path / "out")) + 2


def test_another_workflow_can_import_this_one(table, tmp_path):
    config, launched = table
    config = studies.update_config(config, {"mds.methods": ["classical", "metric"]}, "imported.yaml")
    (tmp_path / "Snakefile").write_text(f"""
import medml

module screen:
    snakefile: medml.snakefile()
    config: {{"configfile": {str(config)!r}}}
    prefix: "first"

use rule * from screen as screen_*

onstart:
    screen.onstart()

onsuccess:
    screen.onsuccess()
""")
    run_snakemake("screen_all_screen", "screen_all_mds", cwd=tmp_path)
    assert (tmp_path / "first/screen/hits.csv").read_text() == (launched / "screen/hits.csv").read_text()
    assert (tmp_path / "first/mds/parts/euclidean.metric").exists()

    studies.update_config(config, {"mds.methods": ["classical"]})
    run_snakemake("screen_all_screen", "screen_all_mds", cwd=tmp_path)
    assert not (tmp_path / "first/mds/parts/euclidean.metric").exists()
    assert yaml.safe_load((tmp_path / "first/run.json").read_text())["config"]["mds"]["methods"] == ["classical"]


def test_the_wheel_runs_the_demo_in_an_empty_directory(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    run_command(
        sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", package.get_bundle_directory()
    )
    environment = tmp_path / "lab's venv (2)"
    run_command(sys.executable, "-m", "venv", "--without-pip", environment)
    python = environment / "bin" / "python"
    run_command(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", *tmp_path.glob("dist/*.whl"))
    # The libraries come from this environment. A path in a .pth file does not bring its editable medml along.
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    empty = tmp_path / "empty"
    empty.mkdir()
    assert str(packages) in run_command(python, "-c", "import medml; print(medml.snakefile())", cwd=empty)

    output = run_command(environment / "bin" / "medml", "demo", cwd=empty)
    assert f"Report: {empty}/demo/results/report.html" in output
    hits, planted = pd.read_csv(empty / "demo/results/screen/hits.csv"), pd.read_csv(empty / "demo/truth/hits.csv")
    assert set(hits["gene"][hits["hit"]]) == set(planted["gene"][planted["kind"] == "hit"])
    assert (empty / "demo/results/report.html").stat().st_size < 10**7


def test_the_conda_environment_has_the_packages_dependencies():
    project = tomllib.loads((package.get_bundle_directory() / "pyproject.toml").read_text())["project"]
    environment = yaml.safe_load((package.get_bundle_directory() / "workflow/envs/medml.yaml").read_text())
    assert environment["dependencies"][-1]["pip"] == project["dependencies"]
