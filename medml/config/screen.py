"""Plate maps, profiles and hit calling."""

from typing import Literal

from pydantic import Field

from medml.config.base import InputPath, Section, UniqueList


class Platemap(Section):
    path: InputPath = Field(description="The plate map: a long table or grids, or a directory with one per layout.")
    barcodes: InputPath | None = Field(None, description="A table that gives each plate's layout.")
    well: str | None = Field(None, description="The plate map's well column.")
    plate: str | None = Field(None, description="The plate map's plate column.")


class Profiles(Section):
    treatment: UniqueList[str] | None = Field(
        None, description="The plate map columns that define a treatment. Default: `screen.by` and `screen.dose`."
    )
    filter: str | None = Field(
        None,
        description="A [gate expression](reference/gates.md). Only the cells that pass it count towards their wells.",
    )
    keep_border: bool = Field(
        False, description="Use nuclei cut by the edge of the field in medians and fractions. `count` always has them."
    )
    keep_defective_fields: bool = Field(False, description="Use blurred and saturated fields in well statistics.")
    min_cells: int | None = Field(
        None,
        ge=1,
        description="A well with fewer cells is scored on its count alone. "
        "Default: 20, or a third of the median count if that is less.",
    )


class Screen(Section):
    enabled: bool | None = Field(
        None,
        description="Whether to call hits. Default: if there is a plate map, or a table with a `screen` section, "
        "or a CSV table with columns for the well, the gene or compound, and the role.",
    )
    by: str | None = Field(
        None, description="The plate map column that hits are called for. Default: one named like gene or compound."
    )
    reagent: str | None = Field(
        None, description="The column that identifies a gene's reagents. Default: one named like sirna or guide."
    )
    dose: str | None = Field(None, description="The column of doses. Default: one named dose or concentration.")
    dose_scale: Literal["auto", "linear", "log10", "log2", "ln"] = Field(
        "auto", description="The scale of the doses. `auto` reads it from the column's name, such as log10_dose."
    )
    replicate: str | None = Field(
        None,
        description="The table's column that distinguishes repeats of one plate. Default: one named like replicate.",
    )
    factors: UniqueList[str] | None = Field(
        None,
        description="Further columns, such as the cell line, within whose values each treatment is scored. "
        "Default: those that are crossed with the treatments and have their own controls or such a name.",
    )
    role: str | None = Field(None, description="The column of controls. Default: one named like role or control_type.")
    negative: UniqueList[str] | None = Field(
        None,
        description="The values that mark negative controls in the `role`, `by` or `reagent` column. "
        "Default: words such as negative, DMSO or scrambled.",
    )
    positive: UniqueList[str] | None = Field(
        None, description="The values that mark positive controls. Default: words such as positive or poscon."
    )
    within: str | None = Field(
        None,
        description="The column that names blocks of a plate with their own controls. "
        "Default: one named block, if every block has them.",
    )
    exclude: InputPath | None = Field(None, description="A table of wells to exclude: plate, well and reason.")
    normalize: Literal["auto", "negative", "samples", "b_score"] = Field(
        "auto",
        description="Each plate's baseline: its negative controls, its median sample, or a median polish of its rows "
        "and columns (for randomised layouts). `auto` removes position effects, and takes the samples if most "
        "are inactive, else the controls.",
    )
    readouts: UniqueList[str] | None = Field(
        None,
        min_length=1,
        description="The values to score: `count`, `fraction_<class>`, `fraction_<gate>`, a feature (its median in "
        "the well), `mean_<feature>` or `profile` (all features). Default: count, every fraction and the mean number "
        "of spots; without those, count and a few basic features.",
    )
    primary: str | None = Field(None, description="The readout of the headline, whose hits are listed first.")
    direction: Literal["both", "up", "down"] = Field("both", description="The sign of the effects that are tested.")
    min_effect: float = Field(0, ge=0, description="The smallest effect of a hit, as a fraction of the baseline.")
    fdr: float = Field(0.05, gt=0, lt=1, description="A hit has a q value of at most this.")
