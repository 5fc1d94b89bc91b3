"""What the rules need of a study: its steps, plates and batches, and each job's spec, which is its cache key."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

from pydantic import BaseModel

import medml
from medml.config import Config
from medml.workflow.code_hash import compute_code_hash, get_versions
from medml.workflow.fingerprints import hash_value
from medml.workflow.plan import Plan

type Wildcards = Mapping[str, str]


@dataclass
class JobTemplate:
    """All that the jobs of one rule depend on, besides the rule's inputs."""

    step: str  # the jobs belong to the study only if this step does
    script: str
    name: str = ""  # of a job and its log, with wildcards. Default: `script`
    wildcards: Sequence[Wildcards] = field(default_factory=lambda: [{}])  # one entry per job
    # The config keys that the step may read, such as "cv" or "train.task". The files that they name are fingerprinted.
    keys: Sequence[str] = ()
    excluded_keys: Sequence[str] = ()
    params: Callable[..., dict[str, Any]] = lambda **_: {}  # from the wildcards to the step's keyword arguments
    signatures: Callable[..., list[str]] = lambda **_: []  # the listings of the images or masks that a job reads
    modules: Callable[..., list[str]] = lambda **_: []  # those that the step imports by name
    resources: str = ""  # a directory of resources/ that the step reads
    input_selectors: Any = None  # the values that decide which files the rule's inputs are

    def format_name(self, wildcards: Wildcards) -> str:
        return (self.name or self.script).format_map(wildcards)


class Study:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.config = Config.model_validate(plan.settings)
        self.steps = self.config.steps
        self.batches = plan.batches
        self.plates: dict[str, list[str]] = {}  # plate id -> its batch ids
        for name, batch in plan.batches.items():
            self.plates.setdefault(batch.plate_id, []).append(name)
        self.jobs: dict[str, tuple[JobTemplate, Wildcards]] = {}
        self._specs: dict[str, str] = {}

    def get_sample_paths(self, unit: str = "sample") -> list[str]:
        """Return the feature tables whose rows are of this unit: sample, well or treatment."""
        if unit != "sample":
            return [f"profiles/{unit}s.parquet"]
        if self.config.distances:
            return []
        return [f"features/{shard}.parquet" for shard in self.batches or ["table"]]

    @cached_property
    def record(self) -> dict[str, Any]:
        """The settings, versions and inputs, for run.json and the report."""
        images = {name: batch.image_signatures for name, batch in self.batches.items()}
        versions = {"medml": medml.__version__, "python": python_version(), "snakemake": version("snakemake")}
        return {
            "config": self.plan.settings,
            "steps": self.steps,
            "versions": versions | get_versions() | versions,
            "inputs": self.plan.fingerprints | ({"images.path": hash_value(images)} if images else {}),
            "layout": self.plan.layout,
            "ignored": self.plan.ignored,
        }

    def add_jobs(self, template: JobTemplate) -> None:
        if template.step in self.steps:
            self.jobs |= {template.format_name(wildcards): (template, wildcards) for wildcards in template.wildcards}

    def get_spec(self, job: str) -> str:
        """Return a job's one param. The JSON is not sorted, as the order of images.channels has meaning."""
        if job not in self._specs:
            self._specs[job] = json.dumps(self._build_spec(*self.jobs[job]))
        return self._specs[job]

    def _build_spec(self, template: JobTemplate, wildcards: Wildcards) -> dict[str, Any]:
        settings = select_settings(self.plan.settings, template.keys, template.excluded_keys)
        sections = [section for name in settings if isinstance(section := getattr(self.config, name), BaseModel)]
        modules = [type(section).__module__ for section in sections] + template.modules(**wildcards)
        resources = (
            tuple((medml.get_bundle_directory() / "resources").glob(f"{template.resources}/*"))
            if template.resources
            else ()
        )
        selected_keys = {
            f"{section}.{key}" for section, keys in settings.items() if isinstance(keys, dict) for key in keys
        }
        return {
            "step": template.step,
            "settings": settings,
            "fingerprints": {key: value for key, value in self.plan.fingerprints.items() if key in selected_keys},
            "signatures": template.signatures(**wildcards),
            "params": template.params(**wildcards),
            "input_selectors": template.input_selectors,
            "code": _hash_script(template.script, tuple(modules), resources),
        }


@cache
def _hash_script(name: str, modules: tuple[str, ...], resource_paths: tuple[Path, ...]) -> str:
    script = medml.get_bundle_directory() / "workflow" / "scripts" / f"{name}.py"
    step_modules = re.findall(r'"([\w.]+):\w+"', script.read_text())
    return compute_code_hash([*step_modules, *modules], [script, *resource_paths])


def select_settings(settings: dict[str, Any], keys: Sequence[str], excluded_keys: Sequence[str]) -> dict[str, Any]:
    selected: dict[str, Any] = {}
    for section, _, name in (key.partition(".") for key in keys):
        if not name or settings[section] is None:
            selected[section] = deepcopy(settings[section])
        else:
            values = settings[section]  # a section that has a path is not valid without it
            selected.setdefault(section, {}).update({key: values[key] for key in ("path", name) if key in values})
    for section, _, name in (key.partition(".") for key in excluded_keys):
        if selected[section]:
            del selected[section][name]
    return selected
