"""The design table: the treatment, role and status of each well and time point."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import pandas as pd


class ControlRole(StrEnum):
    NEGATIVE = "negative"
    POSITIVE = "positive"
    NONE = ""


class WellStatus(StrEnum):
    OK = "ok"
    FEW_CELLS = "few cells"
    UNSCORABLE = "unscorable"
    NO_READABLE_IMAGE = "no readable image"
    EXCLUDED = "excluded"


class Normalization(StrEnum):
    NEGATIVE = "negative"
    SAMPLES = "samples"
    B_SCORE = "b_score"


FAILED = "failed"  # the status of a plate whose controls do not separate
PLATE_WELL_KEY = ["plate", "well"]
WELL_KEY = [*PLATE_WELL_KEY, "time"]
COUNT_COLUMNS = ["fields", "count", "cells"]


@dataclass(frozen=True)
class DesignSettings:
    """The config keys that define a screen's design. A key that is None is inferred.

    Attributes
    ----------
    by, reagent, dose, role, within : str, optional
        The columns of the treatment (gene or compound), its reagent, its dose, the control type, and the blocks of a
        plate that have their own controls. Without `by`, the plate is one dose series; without `dose` too, each well
        is its own treatment.
    factors : sequence of str, optional
        Further columns, such as the cell line, within whose values each treatment is scored.
    dose_scale : {"auto", "linear", "log10", "log2", "ln"}
        The scale of the column `dose`. "auto" reads it from the column's name.
    negative, positive : sequence of str, optional
        The values of the `role`, `by` or `reagent` column that mark controls.
    treatment : sequence of str, optional
        The columns whose values replicate wells share.
    normalize : {"auto", "negative", "samples", "b_score"}
        The baseline of each plate.
    min_cells : int, optional
        A well with fewer cells is scored on its count only.
    """

    by: str | None = None
    reagent: str | None = None
    dose: str | None = None
    role: str | None = None
    within: str | None = None
    negative: Sequence[str] | None = None
    positive: Sequence[str] | None = None
    treatment: Sequence[str] | None = None
    normalize: str = "auto"
    min_cells: int | None = None
    factors: Sequence[str] | None = None
    dose_scale: str = "auto"

    @property
    def control_columns(self) -> list[str]:
        """The columns that can mark a control, such as a role of 'negative' or a compound of 'DMSO'."""
        return list(dict.fromkeys(filter(None, [self.role, self.by, self.reagent])))

    def get_markers(self, variables: pd.DataFrame) -> list[str]:
        """Return the distinct non-empty values of the control columns."""
        return list(
            dict.fromkeys(
                value for name in self.control_columns for value in variables[name].unique().tolist() if value
            )
        )

    def match_wells(self, variables: pd.DataFrame, markers: Sequence[str] | None) -> pd.Series:
        """Flag the wells that have one of `markers` in a control column, ignoring case."""
        is_match = pd.Series(False, index=variables.index)
        for column in self.control_columns:
            is_match |= variables[column].str.casefold().isin([marker.casefold() for marker in markers or ()])
        return is_match


@dataclass(frozen=True)
class Design:
    """The design of a screen, as returned by `build_design`. Both tables have one row per well and time point.

    Attributes
    ----------
    table : DataFrame
        - `plate`, `well`, `time` (str; "" if absent), `time_value` (float; hours if `time` has a unit), and `row`
          and `column` (int, from 0).
        - `treatment`, `reagent`, `block`, `stratum` (str): the values of `by`, `reagent`, `within` and `factors`.
        - `dose` (float) and `unit` (str), converted to one unit per treatment.
        - `role` (`ControlRole`), `is_tested` (tested for hits) and `is_reference` (defines the baseline).
        - Integer codes: `baseline_group` (one plate, block and time point) and, -1 unless tested, `condition`
          (replicates) and `series` (all doses of a reagent).
        - `fields`, `count`, `cells` (float; NaN if unknown), `status` (`WellStatus`) and `exclusion` (str).
    annotations : DataFrame
        The user's columns, as text and under their own names.
    settings : DesignSettings
        The settings in effect, with the inferred values filled in.
    """

    table: pd.DataFrame
    annotations: pd.DataFrame
    settings: DesignSettings

    @property
    def normalization(self) -> Normalization:
        """The baseline of the profiles. With `normalize: auto`, a readout's may be the samples despite controls."""
        if self.settings.normalize != "auto":
            return Normalization(self.settings.normalize)
        has_sample_references = (self.table["is_reference"] & self.table["is_tested"]).any()
        return Normalization.SAMPLES if has_sample_references else Normalization.NEGATIVE
