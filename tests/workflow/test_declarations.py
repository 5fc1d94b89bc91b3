"""Snakemake knows every file of a study, and a plain call of each step reproduces its job's outputs."""

import csv
import json
import re
import subprocess
import sys
from pkgutil import resolve_name

import pytest

from medml import get_bundle_directory
from medml.config import Config
from medml.workflow.manifest import Manifest
from tests import studies

ALL_METHODS = {
    "cluster.methods": ["average", "kmeans"],
    "cluster.trees": ["spanning_tree"],
    "cv.permutations": 2,
    "segment.export_masks": True,
    "segment.cells": "dna",
    "segment.spots": {"foci": "dna"},
    "gates": {"large": "area > percentile(50)"},
    "export.formats": ["pycytominer", "prism", "imagej"],
}
# Makes the executor save each job's arguments beside its log.
SAVE_REQUESTS = """
import json, sys
def save_request(event, arguments):
    frame = sys._getframe(1) if event == "open" and str(arguments[0]).endswith("jobs.lock") else None
    while frame and frame.f_code.co_name != "execute_job":
        frame = frame.f_back
    if frame:
        request = {name: frame.f_locals[name] for name in ("function", "spec", "inputs", "outputs")}
        with open(frame.f_locals["log"] + ".json", "w") as file:
            json.dump(request, file)
sys.addaudithook(save_request)
"""


@pytest.fixture(scope="module")
def configs(tmp_path_factory, medml):
    """A finished study of each kind of input."""
    environment, paths = studies.create_patched_environment(tmp_path_factory.mktemp("patch"), SAVE_REQUESTS), {}
    for kind, write_study in studies.WRITERS.items():
        changes = {key: value for key, value in ALL_METHODS.items() if kind == "images" or key.startswith("cluster")}
        paths[kind] = studies.update_config(write_study(tmp_path_factory.mktemp(kind)), changes)
        medml("run", paths[kind], env=environment)
    paths["validation"] = studies.update_config(
        studies.write_table_study(tmp_path_factory.mktemp("validation")),
        {"predict.model": str(paths["table"].with_name("results") / "train/model.npz")},
    )
    medml("run", paths["validation"], "predict", env=environment)
    return paths


def read_requests(config):
    return [json.loads(path.read_text()) for path in sorted(config.parent.glob("results/logs/*.json"))]


@pytest.mark.parametrize("kind", studies.WRITERS)
def test_every_file_is_a_declared_output(configs, kind):
    command = [sys.executable, "-m", "snakemake", "--configfile", configs[kind], "--summary"]
    summary = subprocess.check_output(command, cwd=get_bundle_directory(), text=True)
    rows = list(csv.DictReader(summary.splitlines(), delimiter="\t"))
    assert {row["plan"] for row in rows} == {"no update"}
    declared = tuple(f"{row['output_file']}/" for row in rows)
    undeclared = [
        name
        for name in studies.read_contents(configs[kind].with_name("results"))
        if not f"{name}/".startswith(declared)
    ]
    assert undeclared == ["run.json"]  # the log of the run as a whole


def test_every_script_runs_in_some_study(configs):
    scripts = get_bundle_directory().glob("workflow/scripts/*.py")
    expected = {re.search(r'"(.+)"', path.read_text())[1] for path in scripts}
    assert {request["function"] for config in configs.values() for request in read_requests(config)} == expected


@pytest.mark.filterwarnings("ignore::medml.errors.MedmlWarning")
@pytest.mark.parametrize("kind", studies.WRITERS)
def test_plain_call_with_only_the_declared_inputs_reproduces_the_outputs(configs, kind, tmp_path):
    results = configs[kind].with_name("results")
    # The report shows the warnings of its inputs' jobs, and reads no export.
    records = [record for record in Manifest(results).read_records().values() if record.step != "export"]
    expected = studies.read_contents(results)
    for index, request in enumerate(read_requests(configs[kind])):
        directory, spec = tmp_path / str(index), json.loads(request["spec"])

        def link_input(name, directory=directory):
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            if not (directory / name).exists():
                (directory / name).symlink_to(results / name)
            return directory / name

        def create_output_path(name, directory=directory):
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            return directory / name

        inputs, outputs = map_paths(link_input, request["inputs"]), map_paths(create_output_path, request["outputs"])
        if spec["step"] == "report":
            spec["params"]["job_warnings"] = [(record.step, text) for record in records for text in record.warnings]
        resolve_name(request["function"])(inputs, outputs, Config.model_validate(spec["settings"]), **spec["params"])
        actual = {
            name: content
            for name, content in studies.read_contents(directory).items()
            if not (directory / name).is_symlink()
        }
        assert actual
        # The labelling page holds a digest of its own directory.
        assert [name for name in actual if actual[name] != expected[name]] in ([], ["label.html"])


def map_paths(function, named_paths):
    return {
        name: function(paths) if isinstance(paths, str) else list(map(function, paths))
        for name, paths in named_paths.items()
    }
