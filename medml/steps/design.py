"""The design stage: what a study's columns and file names mean, resolved before any image is segmented.

It calls the steps that infer and validate the design, on temporary files, so `medml init`, `medml check` and a run
cannot disagree. For images, placeholder nuclei with random features stand in for the segmentation, and the rule
`design` runs the stage beside the first image jobs.
"""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from medml.config import Config
from medml.config.cell_conflicts import uses_predictions
from medml.errors import MedmlWarning
from medml.io.images import UnreadableImageError, read_fields
from medml.io.images.masks import find_mask
from medml.io.labels.read import read_labels
from medml.io.layouts import Inventory, get_image_root, scan_images
from medml.io.movies import read_frames
from medml.io.results import write_table
from medml.io.samples import read_feature_names, read_samples, write_samples
from medml.io.segments import read_sources
from medml.schema.features import Samples
from medml.schema.fields import READABLE, FieldRecord, Source
from medml.schema.objects import ObjectKind, build_objects, format_object_id
from medml.schema.predictions import Predictions
from medml.screen.wells import RowKind, aggregate_predictions, select_readouts
from medml.steps.cell_readouts import join_readouts, list_cell_readouts
from medml.steps.distance import compute_distances, import_distances, select_samples, validate_memory
from medml.steps.files import Paths, read_json, write_json
from medml.steps.images import tabulate_fields, validate_fields
from medml.steps.labels import index_labels_by_id, select_labeled_samples
from medml.steps.layout_check import validate_layout
from medml.steps.profiles import build_profiles
from medml.steps.table import filter_features, preprocess_table
lazy from medml.io.models import read_model
lazy from medml.learn.experiment import Experiment
lazy from medml.learn.grid import ParameterGrid
lazy from medml.learn.saved_model import SavedModel
lazy from medml.steps.features import add_micrometres, measure_blank_field, validate_channel_settings
lazy from medml.steps.gates import validate_gates
lazy from medml.steps.label_lineages import add_placeholder_lineages
lazy from medml.steps.label_matching import find_labeled_fields
lazy from medml.steps.segment import create_record
lazy from medml.steps.track import validate_movies
lazy from medml.steps.training_data import configure_experiment, get_feature_settings
lazy from medml.track.readouts import list_readouts
lazy from medml.track.smoothing import build_transition_mask

_MAX_HEADER_COUNT = 5000
_PLACEHOLDER_COUNT = 20_000  # in all, but every field has at least one


def resolve_design(inputs: Paths, outputs: Paths, config: Config, channel_names: Sequence[str] = ()) -> None:
    design = StudyDesign(config)
    sources = [source for listing in inputs["sources"] for source in read_sources(listing)]
    design.inventory = Inventory(sources, list(channel_names), layout="", ignored={}, warnings=[])
    with warnings.catch_warnings(action="ignore", category=MedmlWarning):  # each step repeats its own, on real nuclei
        write_json(design.resolve_all(), outputs["design"])


class _TemporaryPaths(dict[str, Path]):
    """Serves as any step's `outputs`."""

    def __init__(self) -> None:
        self._directory = TemporaryDirectory()

    def __missing__(self, name: str) -> Path:
        return self.setdefault(name, Path(self._directory.name, f"{name}.npy" if name == "distances" else name))


class StudyDesign:
    """Each property is computed on first use, and raises the MedmlError that a run would."""

    def __init__(self, config: Config, output_directory: Path | None = None) -> None:
        self.config, self._output_directory = config, output_directory

    def resolve_all(self) -> dict[str, Any]:
        """Validate every step of the study, in order, and return what was inferred."""
        config, steps = self.config, self.config.steps
        summary: dict[str, Any] = {}
        if config.images:
            validate_layout(config.images, self.inventory.sources)
        if "profiles" in steps:
            summary["screen"] = read_json(self.profile_files["facts"])["design"]
        if config.predict.model:
            summary["classes"] = list(self.saved_model.pipeline.classes)
        if "labels" in steps:
            summary["distinct_labels"] = self.labeled_samples.metadata["label"].nunique()
        if "cv" in steps:
            summary["cv_group"] = self.experiment.grouping.name
        if "gates" in steps:
            summary["gates"] = self.gates
        if config.track:
            validate_movies(read_frames(self.source_files["fields"]))
            build_transition_mask(self.nucleus_classes, config.track.transitions)
        if "screen" in steps:
            summary["readouts"] = self.readouts
        self._validate_distances()
        return summary

    @cached_property
    def inventory(self) -> Inventory:
        assert self.config.images
        return scan_images(self.config.images, self._output_directory)

    @cached_property
    def fields(self) -> list[FieldRecord]:
        """In a large study, the headers are read only if the first file has several fields, or its own well."""
        sources = self.inventory.sources
        first = list(self._list_fields(next((source for source in sources if not source.missing), sources[0])))
        has_inner_fields = len(first) > 1 or first[0].well != first[0].source.well
        reads_headers = has_inner_fields or len(sources) <= _MAX_HEADER_COUNT
        return [
            record
            for source in sources
            for record in (
                self._list_fields(source) if reads_headers or source.missing else [create_record(source, source, 0)]
            )
        ]

    @cached_property
    def source_files(self) -> _TemporaryPaths:
        """The outputs of the steps up to `features`, or for a precomputed matrix those of `distance`."""
        files, config = _TemporaryPaths(), self.config
        if config.table:
            preprocess_table({}, files, config, config.named_columns)
            filter_features(files, files, config)
        elif config.distances:
            import_distances({}, files, config)
        else:
            fields = tabulate_fields(self.fields, config)
            validate_fields(fields, self.inventory.warnings)
            write_table(fields, files["fields"])
            write_samples(self._create_placeholders(), files["features"])
        return files

    @cached_property
    def profile_files(self) -> _TemporaryPaths:
        """The outputs of `profiles`. Its summary has the design's settings, and `layout` is the design table."""
        files, config = _TemporaryPaths(), self.config
        if config.images:  # the number of placeholders is no cell count
            config = config.model_copy(update={"profiles": config.profiles.model_copy(update={"min_cells": 1})})
        build_profiles({**self.source_files, "samples": [self.source_files["features"]]}, files, config)
        return files

    @cached_property
    def labeled_samples(self) -> Samples:
        images, labels_by_id = self.config.images, None
        if images and images.labels:
            labels_by_id = index_labels_by_id(*self._label_matches, images.labels)
        samples = select_labeled_samples([self._get_sample_path(self.config.train.unit)], self.config, labels_by_id)[0]
        return samples if labels_by_id is None else add_placeholder_lineages(samples, self.source_files["fields"])

    @cached_property
    def experiment(self) -> Experiment:
        by = read_json(self.profile_files["facts"])["design"]["by"] if self.config.train.unit == "treatment" else None
        files, has_table_rows = self.source_files, self.config.table and self.config.train.unit == "sample"
        inputs = {"table": files["table"], "table_facts": files["facts"]} if has_table_rows else {}
        experiment = configure_experiment(self.labeled_samples, self.config, by, inputs)
        dataset = experiment.dataset
        for entry in filter(lambda entry: entry.degree, self.config.train.applicable_models):  # may have too many terms
            grid = ParameterGrid.from_name(entry.model, entry.grid, dataset.summary)
            dataset.fit_grid(grid, dataset.subsample_rows(np.arange(len(dataset)), 100))
        return experiment

    @cached_property
    def saved_model(self) -> SavedModel:
        assert self.config.predict.model
        model = read_model(self.config.predict.model)
        model.check_settings(get_feature_settings(self.config))
        samples = read_samples(self._get_sample_path(self.config.train.unit))
        model.pipeline.encode_features(samples.features.join(samples.metadata)[:0])
        return model

    @property
    def model_classes(self) -> list[str]:
        return list(self.saved_model.pipeline.classes if self.config.predict.model else self.experiment.dataset.classes)

    @property
    def nucleus_classes(self) -> list[str]:
        """The classes that `predict` assigns to nuclei, if it does."""
        return self.model_classes if "predict" in self.config.steps and self.config.train.unit == "sample" else []

    @cached_property
    def gates(self) -> list[str]:
        """The names of the gates."""
        classes = self.nucleus_classes if uses_predictions(self.config) else []
        return validate_gates(self.source_files["features"], self.config, classes or None)

    @cached_property
    def readouts(self) -> list[str]:
        config, files = self.config, self.profile_files
        derived = pd.read_parquet(files["layout"], columns=["count"])
        derived = derived.assign(**dict.fromkeys(read_json(files["facts"])["class_fractions"], 0.0))
        if "predict" in config.steps and config.train.unit != "treatment":
            empty = pd.Series(name="predicted", dtype=float)
            predictions = Predictions(pd.DataFrame(), empty, pd.DataFrame(columns=self.model_classes), empty, empty)
            is_per_cell = read_json(files["facts"])["rows"] == RowKind.CELLS and config.train.unit == "sample"
            derived = derived.assign(**dict.fromkeys(aggregate_predictions(predictions, is_per_cell, True), 0.0))
        gates = self.gates if "gates" in config.steps else []
        names = list_cell_readouts(self.source_files["features"], gates, config)
        derived = join_readouts(derived, pd.DataFrame(0.0, derived.index, names))
        if "track" in config.steps:
            derived = derived.assign(**dict.fromkeys(list_readouts(self.nucleus_classes, gates), 0.0))
        return select_readouts(config.screen.readouts, derived, read_feature_names(files["raw"]), config.screen.primary)

    def _validate_distances(self) -> None:
        config, unit = self.config, self.config.distance_unit
        methods = [*config.mds.methods, *config.cluster.trees]
        if config.distances:
            validate_memory(read_json(self.source_files["sample_facts"])["samples"], *methods)
            return
        files = _TemporaryPaths()
        inputs: dict[str, Any] = {"samples": [self._get_sample_path(unit)]}
        inputs |= {"annotations": self.source_files["annotations"]} if config.table else {}
        select_samples(inputs, files, config, unit)
        if config.table:
            validate_memory(read_json(files["sample_facts"])["samples"], *methods)
        for metric in config.distance.metrics:
            compute_distances(files, files, config, metric, unit)

    def _get_sample_path(self, unit: str) -> Path:
        return self.source_files["features"] if unit == "sample" else self.profile_files[f"{unit}s"]

    def _list_fields(self, source: Source) -> Iterator[FieldRecord]:
        assert self.config.images
        try:
            for position, field in enumerate(read_fields(self.config.images, source, projection=None)):
                for kind in self.config.images.mask_directories:
                    find_mask(self.config.images, field, kind)
                yield create_record(field, source, position)
        except UnreadableImageError as error:
            yield create_record(source, source, 0, status=str(error))

    @cached_property
    def _label_matches(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The label file's rows, and their matches if each is on a nucleus of its own."""
        assert self.config.images and self.config.images.labels
        rows = read_labels(self.config.images.labels)
        rows_by_field, reasons = find_labeled_fields(rows, self.fields, get_image_root(self.config.images.path))
        matches = pd.DataFrame({"id": "", "reason": reasons, "field": -1})
        for index, field in enumerate(self.fields):
            if field_rows := rows_by_field.get(field.key):
                matches.loc[field_rows, "id"] = [format_object_id(field, label) for label in range(len(field_rows))]
                matches.loc[field_rows, "field"] = index
        return rows, matches

    def _create_placeholders(self) -> Samples:
        assert self.config.images
        counts = np.full(len(self.fields), np.clip(_PLACEHOLDER_COUNT // len(self.fields), 1, 10))
        if self.config.images.labels:
            counts = np.maximum(counts, np.bincount(self._label_matches[1]["field"] + 1, minlength=len(counts) + 1)[1:])
        counts *= [field.status == READABLE for field in self.fields]
        labels = np.concatenate([np.arange(count) for count in counts])
        positions = {"object": labels, "x": labels * 0.0, "y": labels * 0.0, "border": labels < 0}
        nuclei = build_objects(ObjectKind.NUCLEUS, self.fields, counts.tolist(), positions)
        channel_names = self._read_channel_names()
        validate_channel_settings(self.config, channel_names)
        measured = measure_blank_field(self.config, channel_names, self.config.has_cells)
        names = [name for name in measured if name not in positions]
        values = np.random.default_rng(0).random((len(labels), len(names)))
        features = pd.DataFrame(values, columns=names, copy=False)
        return add_micrometres(Samples(nuclei.table, features), self.fields, counts.tolist())

    def _read_channel_names(self) -> list[str]:
        assert self.config.images
        for source in self.inventory.sources:
            with suppress(UnreadableImageError):
                return list(next(read_fields(self.config.images, source)).channels)
        return self.inventory.channels
