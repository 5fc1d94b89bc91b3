"""What is read from a finished run's results: its design, and its closing lines."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from medml.report.formatting import format_count
from medml.report.headline import METRIC_NAMES, compute_chance, describe_qualifiers, format_estimate, is_above_chance
from medml.workflow.manifest import read_state


def format_summary(output_directory: Path, warnings: list[str]) -> str:
    report = output_directory / "report.html"
    location = f"Report: {report}" if report.exists() else f"Results: {output_directory}"
    headlines = list(_format_headlines(output_directory)) or ["Done."]
    return "\n".join([*(f"Warning: {text}" for text in warnings), " ".join([*headlines, location])])


def read_design(output_directory: Path) -> dict[str, Any]:
    """Return what the steps that have run inferred of the study's design."""
    return {
        "column_roles": {
            row["column"]: row["reason"] for row in _read_rows(output_directory / "preprocess/columns.csv")
        },
        "table": {
            key: value
            for key, value in read_state(output_directory / "preprocess/facts.json").items()
            if key in ("format", "samples_in", "counts", "batch")
        },
        "screen": read_state(output_directory / "profiles/facts.json").get("design"),
        "cv_group": read_state(output_directory / "cv/facts.json").get("group"),
    }


def _format_headlines(output_directory: Path) -> Iterator[str]:
    if fields := _read_rows(output_directory / "images.csv"):
        nucleus_count = sum(int(row["objects"]) for row in fields)
        yield f"{format_count(nucleus_count, 'nucleus')} in {format_count(len(fields), 'field')}."
    for step, prefix in (("cv", "Cross-validated"), ("validation", "Externally validated")):
        if metric := (summary := read_state(output_directory / step / "facts.json")).get("metric"):
            yield f"{prefix} {METRIC_NAMES[metric]} {format_estimate(summary, metric, '95% interval ')}."
            rows = _read_rows(output_directory / step / "classes.csv")
            class_sizes = [float(row["samples"]) for row in rows if row["model"] == "best"]
            if not is_above_chance(summary, compute_chance(summary, class_sizes)):
                yield "Not shown to beat chance."
            yield from describe_qualifiers(summary)
    if tested := _read_rows(output_directory / "screen/hits.csv"):
        hits = {next(iter(row.values())) for row in tested if row["hit"].lower() == "true"}
        yield f"{format_count(len(hits), 'hit')}."


def _read_rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(path.read_text(newline="")))) if path.exists() else []
