"""The typed settings of a study: the single source of defaults, validation and reference documentation."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationInfo, model_validator

from medml.config.base import PATH_SHORTHAND, Section
from medml.config.explore import Cluster, Distance, Mds
from medml.config.export import Export
from medml.config.gates import CellCycle, Gates
from medml.config.images import Images
from medml.config.imaging import Features, Preprocess, Segment
from medml.config.learn import DEFAULT_ENTRIES, Cv, Predict, Train
from medml.config.screen import Platemap, Profiles, Screen
from medml.config.tables import Distances, Table, has_screen_columns
from medml.config.track import OptionalTrack


class Config(Section):
    title: str = Field("medml study", description="The report's heading.")
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds every random choice.")
    images: Images | None = Field(None, description="An image study. Set exactly one of images, table and distances.")
    table: Annotated[Table, PATH_SHORTHAND] | None = Field(None, description="A study of a feature table.")
    distances: Annotated[Distances, PATH_SHORTHAND] | None = Field(
        None, description="A precomputed distance or similarity matrix."
    )
    platemap: Annotated[Platemap, PATH_SHORTHAND] | None = Field(
        None, description="The annotations of each well: a path, or these keys."
    )
    preprocess: Preprocess = Field(default_factory=Preprocess, description="Corrections before measurement.")
    segment: Segment = Field(default_factory=Segment, description="Segmentation of nuclei, cells and spots.")
    features: Features = Field(default_factory=Features, description="Measurement of nuclei and cells.")
    track: OptionalTrack = Field(None, description="Tracking of nuclei in a time-lapse: `true`, or these keys.")
    profiles: Profiles = Field(default_factory=Profiles, description="Aggregation to wells and treatments.")
    distance: Distance = Field(default_factory=Distance, description="Distances between samples.")
    cluster: Cluster = Field(default_factory=Cluster, description="Clustering.")
    mds: Mds = Field(default_factory=Mds, description="Multidimensional scaling.")
    train: Train = Field(default_factory=Train, description="The prediction task and its models.")
    cv: Cv = Field(default_factory=Cv, description="Cross-validation.")
    predict: Predict = Field(default_factory=Predict, description="Prediction for every sample.")
    gates: Gates = Field({}, description="Your name for each [gate](reference/gates.md), and its expression.")
    cell_cycle: CellCycle = Field(
        False,
        description="Add the gates sub_g1, g1, s, g2m and polyploid: `true`, or the feature that is the DNA content.",
    )
    screen: Screen = Field(default_factory=Screen, description="Normalization of wells, and hit calling.")
    export: Export = Field(default_factory=Export, description="Results in the formats of other tools.")

    @model_validator(mode="before")
    @classmethod
    def _enable_screen(cls, value: Any, info: ValidationInfo) -> Any:
        """Enable the step `screen` for a table that is its own plate map."""
        if not (info.context and isinstance(value, dict) and "table" in value) or value.get("platemap"):
            return value
        table = value["table"] if isinstance(value["table"], dict) else {"path": value["table"]}
        path, screen = info.context["directory"] / Path(str(table.get("path"))).expanduser(), value.get("screen", {})
        is_screen = "screen" in value or (not table.get("label") and path.is_file() and has_screen_columns(path))
        return value | {"screen": {"enabled": True} | screen} if is_screen and isinstance(screen, dict) else value

    @model_validator(mode="before")
    @classmethod
    def _prefer_ensemble(cls, value: Any) -> Any:
        """Put `ensemble` first in an image study's default models: phenotypes need accuracy more than coefficients."""
        if isinstance(value, dict) and value.get("images") and isinstance(train := value.get("train", {}), dict):
            return value | {"train": {"models": ["ensemble", *DEFAULT_ENTRIES]} | train}
        return value

    @model_validator(mode="after")
    def _validate_exports(self) -> Config:
        self.export.validate_inputs(self.steps)
        return self

    @property
    def has_screen(self) -> bool:
        return bool(self.platemap) if self.screen.enabled is None else self.screen.enabled

    @property
    def has_cells(self) -> bool:
        return bool(self.images and (self.segment.cells or "cells" in self.images.mask_directories))

    @property
    def has_labels(self) -> bool:
        return bool(self.train.label or (self.images and self.images.labels) or (self.table and self.table.label))

    @property
    def distance_unit(self) -> str:
        if self.distance.unit != "auto":
            return self.distance.unit
        return "treatment" if self.profiles.treatment else self.train.unit

    @property
    def named_columns(self) -> list[str]:
        """The columns that group, split or describe samples, and are therefore not features."""
        screen, cv = self.screen, self.cv
        names = [cv.split, self.train.label, screen.by, screen.reagent, screen.dose, screen.role, screen.within]
        names += [screen.replicate, *(screen.factors or ())]
        names += [*(self.profiles.treatment or ()), None if cv.group in ("auto", "none") else cv.group]
        return sorted(set(filter(None, names)))

    @property
    def steps(self) -> list[str]:
        """The steps that this study's inputs allow, in order."""
        is_training = self.has_labels and not self.predict.model
        is_enabled = {
            "design": self.images,  # a table's first steps are its design stage
            "preprocess": not self.distances,
            "segment": self.images,
            "features": not self.distances,
            "profiles": self.platemap or self.has_screen or {self.train.unit, self.distance_unit} != {"sample"},
            "labels": self.has_labels,
            "distance": True,
            "cluster": self.cluster.methods or self.cluster.trees,
            "mds": self.mds.methods,
            "cv": is_training,
            "train": is_training,
            "differential": is_training and self.table and self.train.unit == "sample",
            "predict": is_training or self.predict.model,
            "gates": self.gates or self.cell_cycle or self.profiles.filter,
            "time_course": self.images,  # only a file's content tells whether it is a movie
            "track": self.images and self.track,
            "screen": self.has_screen,
            "export": self.export.formats,
            "label_page": self.images,
            "report": True,
        }
        return [step for step, enabled in is_enabled.items() if enabled]
