"""report: writes report.html, and to report/ each figure's SVG export and the data that no other step wrote."""

import gc
from typing import Any

from medml.config import Config
from medml.report.page import render_report_files
from medml.report.results import Results
from medml.steps.files import Paths


def write_report(
    inputs: Paths, outputs: Paths, config: Config, record: dict[str, Any], job_warnings: list[tuple[str, str]]
) -> None:
    """`record` is the content of run.json, and `job_warnings` has the earlier jobs' (step, message) pairs."""
    gc.set_threshold(50_000)  # Each figure allocates thousands of objects; collecting them costs 5% of the time.
    results = Results(outputs["page"].parent, inputs["results"], config, record, job_warnings)
    outputs["figures"].mkdir()
    for name, content in render_report_files(results, inputs.get("segments", [])).items():
        path = outputs["page"] if name == "report.html" else outputs["figures"] / name.removeprefix("report/")
        path.write_bytes(content)
