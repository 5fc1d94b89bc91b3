"""`medml check`: resolve a study's design as a run would, and print it."""

import warnings
from collections.abc import Iterator
from pathlib import Path

lazy import pandas as pd

from medml.config.load import load_config
from medml.errors import MedmlWarning, format_truncated_list
from medml.report.formatting import format_count
from medml.workflow.output_directory import OutputDirectory
lazy from medml.cli.check.images import describe_images, write_preview
lazy from medml.cli.check.table import describe_table_design
lazy from medml.io.results import read_result
lazy from medml.io.samples import read_samples
lazy from medml.schema.design import ControlRole, WellStatus
lazy from medml.steps.design import StudyDesign
lazy from medml.steps.files import read_json

type Entries = Iterator[tuple[str, ...]]  # each is a heading and its lines


def check_study(config_file: Path, output_directory: Path | None = None) -> None:
    config = load_config(config_file)
    directory = OutputDirectory((output_directory or config_file.parent / "results").resolve())
    directory.validate_study(config, config_file.absolute())
    design = StudyDesign(config, directory.path)
    with warnings.catch_warnings(record=True, action="always", category=MedmlWarning) as caught:
        try:
            for heading, *lines in _describe_study(design, directory):
                for index, line in enumerate(lines):
                    print(f"{'' if index else heading:11}{line}")
            design.resolve_all()
        finally:
            for text in dict.fromkeys(str(each.message) for each in caught if each.category is MedmlWarning):
                print(f"Warning: {text}")
    print(f"Ready to run: {', '.join(config.steps)}.")


def _describe_study(design: StudyDesign, directory: OutputDirectory) -> Entries:
    config = design.config
    if config.distances:
        ids = read_result(design.source_files["table"])["id"]
        yield (
            "Matrix",
            f"a {config.distances.kind} between each two of {len(ids):,} samples: {format_truncated_list(ids)}",
        )
        return
    yield from describe_images(design.inventory) if config.images else _describe_table(design)
    if "profiles" in config.steps:
        yield from _describe_screen(design)
    if "gates" in config.steps:
        yield "Gates", format_truncated_list(design.gates, 12) or "profiles.filter only"
    if config.images:
        yield from write_preview(design, directory)
    if config.predict.model:
        model = design.saved_model
        outcome = format_truncated_list(model.pipeline.classes, 12) or "a quantity"
        yield "Model", f"predicts {outcome} from {format_count(len(model.features), 'feature')}"
    if "labels" in config.steps:
        counts = design.labeled_samples.metadata["label"].value_counts()
        classes = format_truncated_list((f"{name} {count:,}" for name, count in counts.items()), 20)
        if config.train.label and config.images and config.train.unit == "sample":  # the nuclei are not yet counted
            yield "Labels", f"from the plate map: {format_truncated_list(counts.index, 20)}"
        elif config.train.task == "regression":
            yield "Labels", format_count(counts.sum(), "label")
        else:
            yield "Labels", f"{format_count(counts.sum(), 'label')} in {format_count(len(counts), 'class')}: {classes}"
    if "cv" in config.steps:
        yield "Folds", f"by {design.experiment.grouping.name}"
    if "screen" in config.steps:
        yield "Readouts", format_truncated_list(design.readouts, 12)


def _describe_table(design: StudyDesign) -> Entries:
    samples = read_samples(design.source_files["table"])
    yield from describe_table_design(design)
    yield "Samples", f"{len(samples):,}: {format_truncated_list(samples.metadata['id'])}"
    yield "Features", f"{samples.features.shape[1]:,}: {format_truncated_list(samples.features)}"
    if (missing := samples.features.isna().sum()).any():
        yield (
            "Missing",
            f"{format_count(missing.sum(), 'value')}, in {format_truncated_list(missing.index[missing > 0])}",
        )
    for role, names in read_result(design.source_files["columns"], ["column"]).groupby("reason", sort=False)["column"]:
        yield "Metadata", f"{format_truncated_list(names, 3)} ({role})"


def _describe_screen(design: StudyDesign) -> Entries:
    summary, table = read_json(design.profile_files["facts"]), pd.read_parquet(design.profile_files["layout"])
    settings = summary["design"]
    wells = table.drop_duplicates(["plate", "well"])
    columns = read_samples(design.profile_files["raw"], []).metadata.columns.drop(["id", "plate", "well", "time"])
    yield "Plate map", f"{format_count(len(wells), 'well')} measured: {format_truncated_list(columns, 12)}"
    roles = [f"{key}: {settings[key]}" for key in ("by", "reagent", "dose", "within") if settings[key]]
    roles += [f"factors: {', '.join(settings['factors'])}"] if settings["factors"] else []
    roles += [f"replicate: {replicate}"] if (replicate := summary["well_keys"]["replicate"]) else []
    negative, positive = (wells["role"].eq(role).sum() for role in (ControlRole.NEGATIVE, ControlRole.POSITIVE))
    yield "Screen", "; ".join([*roles, f"controls: {negative:,} negative and {positive:,} positive wells"])
    if design.config.screen.exclude:
        yield "Excluded", format_count(wells["status"].eq(WellStatus.EXCLUDED).sum(), "well")
