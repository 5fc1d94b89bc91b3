"""What `medml check` and `medml init` say about a table's format, counts and batch."""

from collections.abc import Iterator
from typing import Any

from medml.io.samples import read_samples
from medml.learn.leakage.confounding import is_confounded, measure_confounding
from medml.report.formatting import format_count
from medml.steps.design import StudyDesign
from medml.steps.files import read_json


def describe_table_design(design: StudyDesign) -> Iterator[tuple[str, ...]]:
    """Yield a heading and its line for each thing that was inferred."""
    summary = read_json(design.source_files["facts"])
    yield "Format", f"{summary['format'] or 'a plain table'}, with samples in {summary['samples_in']}"
    if summary["counts"]:
        yield "Counts", "read counts, as log2 counts per million (TMM); each fold filters and normalizes its own"
    if summary["batch"]:
        yield "Batch", describe_batch(design, summary)
    if summary["annotated"]:
        yield "Symbols", f"for {format_count(summary['annotated'], 'feature')}"


def describe_batch(design: StudyDesign, summary: dict[str, Any]) -> str:
    metadata, batch = read_samples(design.source_files["table"], []).metadata, summary["batch"]
    text = f"{batch}, with {format_count(metadata[batch].nunique(), 'value')}"
    if "label" not in metadata or design.config.train.task == "regression":
        return text
    labeled = metadata[~metadata["label"].isin(["", *design.config.train.exclude])]
    has_effect = len(labeled) and is_confounded(measure_confounding(labeled["label"], labeled[batch]))
    return f"{text}; {'confounded' if has_effect else 'not evidently confounded'} with the label"
