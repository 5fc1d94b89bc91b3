"""Read access to the output directory: the summaries, tables and warnings of the steps."""

import fnmatch
import json
from collections.abc import Iterable
from functools import cached_property, reduce
from operator import and_
from pathlib import Path
from typing import Any

import pandas as pd

from medml.config import Config
from medml.config.base import iter_input_paths
from medml.io.results import read_result
from medml.report.formatting import format_count
from medml.report.names import Run
from medml.report.palette import LegendEntry, make_class_entry

# Columns that are read as text even if their values are numeric.
_TEXT_COLUMNS = (
    "label",
    "class",
    "model",
    "feature",
    "readout",
    "site",
    "time",
    "status",
    "control",
    "example",
    "evidence",
    "source_wells",
    "symbol",
)
_TEXT_COLUMNS_BY_DIRECTORY = {"cv": ["predicted"], "predict": ["predicted"], "preprocess": ["column"]}
# The warnings of these steps affect the findings most, and are listed first.
_PRIORITY_STEPS = ("predict", "cv", "screen", "segment", "labels", "profiles")


class Results:
    """The outputs of a study. Summaries and tables are cached, so callers must not modify them.

    Parameters
    ----------
    output_directory : Path
        The directory that file names are relative to.
    paths : iterable of Path
        The report job's declared inputs. No other file is read.
    config : Config
        The study's configuration.
    record : dict
        The content of run.json.
    job_warnings : list of (str, str)
        The step and message of each warning of the earlier jobs.
    """

    def __init__(
        self,
        output_directory: Path,
        paths: Iterable[Path],
        config: Config,
        record: dict[str, Any],
        job_warnings: list[tuple[str, str]],
    ) -> None:
        self.output_directory, self.config, self.record = output_directory, config, record
        self.paths = {path.relative_to(output_directory).as_posix(): path for path in paths}
        self._job_warnings = job_warnings
        self._summaries: dict[str, dict[str, Any]] = {}
        self._tables: dict[tuple[str, int | None], pd.DataFrame] = {}

    def match_paths(self, pattern: str) -> list[Path]:
        return [self.paths[name] for name in sorted(fnmatch.filter(self.paths, pattern))]

    def get_summary(self, step: str) -> dict[str, Any]:
        """Return the content of <step>/facts.json; empty if the study does not include `step`."""
        if step not in self._summaries:
            path = self.paths.get(f"{step}/facts.json")
            self._summaries[step] = json.loads(path.read_text()) if path else {}
        return self._summaries[step]

    def get_table(self, name: str, max_rows: int | None = None) -> pd.DataFrame:
        """Return a CSV file. An absent file and a file with only a header both give a table without rows."""
        if (key := (name, max_rows)) not in self._tables:
            path = self.paths.get(name)
            self._tables[key] = read_result(path, self._get_text_columns(name), max_rows) if path else pd.DataFrame()
        return self._tables[key]

    def is_empty_table(self, name: str) -> bool:
        """Return whether `name` is a CSV input with nothing after its header."""
        if name not in self.paths or not name.endswith(".csv"):
            return False
        with self.paths[name].open("rb") as file:
            file.readline()
            return not file.read(1)

    def _get_text_columns(self, name: str) -> list[str]:
        if name == "screen/wells.csv":
            return [*_TEXT_COLUMNS, *self.get_summary("screen")["annotation_columns"]]
        if name.startswith("screen/"):
            return [*_TEXT_COLUMNS, "unit", *self.get_design_columns(Path(name).stem).values()]
        return [*_TEXT_COLUMNS, *_TEXT_COLUMNS_BY_DIRECTORY.get(name.partition("/")[0], [])]

    def get_design_columns(self, table_name: str) -> dict[str, str]:
        """Return the columns of screen/<table_name>.csv that hold the `treatment`, `reagent`, `block` and `stratum`."""
        return self.get_summary("screen").get("design_columns", {}).get(table_name, {})

    @cached_property
    def platemap_columns(self) -> dict[str, str]:
        """The plate map's column for each of the roles `item`, `reagent`, `block` and `stratum` that the screen has."""
        design = self.get_summary("profiles")["design"]
        columns = {"item": self.get_summary("screen")["by"], "reagent": design["reagent"], "block": design["within"]}
        columns["stratum"] = " / ".join(design.get("factors") or ())
        return {role: column for role, column in columns.items() if column}

    def select_rows(self, name: str, **values: Any) -> pd.DataFrame:
        """Return the rows of a table whose columns equal `values`."""
        table = self.get_table(name)
        if table.empty or not values:
            return table
        return table[reduce(and_, (table[column] == value for column, value in values.items()))]

    def select_run_rows(self, name: str, run: Run) -> pd.DataFrame:
        return self.select_rows(name, metric=run["metric"], method=run["method"])

    def get_runs(self, step: str, required_key: str = "method") -> list[Run]:
        """Return the completed runs of the step `cluster` or `mds` whose summary has `required_key`."""
        return [run for run in self.get_summary(step).get("runs", []) if required_key in run and "skipped" not in run]

    @property
    def metrics(self) -> list[str]:
        return ["given"] if self.config.distances else list(self.config.distance.metrics)

    def describe_subsample(self) -> str:
        """Return a sentence on the subsample that the distances were computed for, or "" if there is none."""
        summary = self.get_summary("distance")
        if not summary["sampled"]:
            return ""
        total = format_count(summary["total"], self.distance_noun)
        bias = ", in which labelled ones are over-represented" if 0 < summary["labelled"] < summary["samples"] else ""
        return f"This uses a sample of {summary['samples']:,} of the {total}{bias}."

    @property
    def distance_noun(self) -> str:
        """The noun for one sample of the distances, clusters and embeddings."""
        return self._get_noun(self.get_summary("distance")["unit"])

    @property
    def model_noun(self) -> str:
        """The noun for one sample of the model."""
        return self._get_noun(self.config.train.unit)

    def _get_noun(self, aggregation_level: str) -> str:
        return "nucleus" if aggregation_level == "sample" and self.config.images else aggregation_level

    @cached_property
    def drift(self) -> list[dict[str, Any]]:
        return [json.loads(path.read_text()) for path in self.match_paths("drift/*.json")]

    @property
    def model(self) -> dict[str, Any]:
        """The metadata of the model that made the predictions, which another study may have trained."""
        return self.drift[0]["model"] if self.drift else {}

    @cached_property
    def classes(self) -> dict[str, LegendEntry]:
        """The legend entry of each class."""
        names = {*(self.model.get("classes") or ()), *self.get_summary("labels").get("excluded", ())}
        names |= {*self.get_summary("cv").get("classes", ()), *self.get_table("distance/samples.csv").get("label", ())}
        return {name: make_class_entry(name, index) for index, name in enumerate(sorted(names - {""}))}

    def get_legend(self, labels: Iterable[str]) -> list[LegendEntry]:
        return [self.classes[name] for name in sorted(set(labels) - {""})]

    @property
    def warnings(self) -> list[str]:
        """The distinct job warnings, interleaved by step so that one step's many warnings do not displace the rest."""
        pairs = sorted(self._job_warnings, key=lambda pair: (*_PRIORITY_STEPS, pair[0]).index(pair[0]))
        table = pd.DataFrame(pairs, columns=["step", "message"])
        order = table.groupby("step").cumcount().sort_values(kind="stable").index
        return list(dict.fromkeys(map(self.strip_directories, table["message"][order])))

    def strip_directories(self, text: str) -> str:
        """Reduce the study's paths in `text` to their base names, because a report is shared with other people."""
        for directory in self._directories:
            text = text.replace(f"{directory}/", "")
        return text

    @cached_property
    def _directories(self) -> list[str]:
        paths = [*(path for _, path in iter_input_paths(self.config)), self.output_directory.absolute()]
        parents = {variant.parent for path in paths for variant in (path, path.resolve()) if variant.is_absolute()}
        return sorted((str(parent) for parent in parents if parent.name), key=len, reverse=True)
