"""Studies whose input is a feature table or a precomputed matrix."""

import gzip
import re
import zlib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationInfo, field_validator, model_validator

from medml.config.base import InputPath, Section, UniqueList

_SCREEN_COLUMNS = (
    "well(id|name|position)?",
    "(target)?(gene|compound|drug|treatment|perti?|sirna)(symbol|name|id)?",
    "(well)?role|(control|ctrl|well)type|content",
)

CellText = Annotated[str, Field(coerce_numbers_to_str=True)]


class Table(Section):
    """The `table` section of a config. docs/configuration.md describes each key."""

    path: InputPath = Field(
        description="The feature table: CSV or TSV (also gzipped), xlsx, Parquet, SQLite, a GEO series matrix, GCT, "
        "or a directory of STAR's or HTSeq's count files."
    )
    id: str | None = Field(
        None, description="The id column. Default: one named id, or the first if it is unique text, else row numbers."
    )
    label: str | None = Field(None, description="The target column. Rows where it is empty are predicted.")
    metadata: UniqueList[str] = Field([], description="Columns that are not features.")
    features: UniqueList[str] = Field(
        [], description="Columns that are features too, although they look like ids, positions or free text."
    )
    categories: UniqueList[str] = Field([], description="Features that are categories, although they hold numbers.")
    class_counts: UniqueList[str] = Field(
        [], description="Columns with the cells of each class in a well. They give `count` and `fraction_<class>`."
    )
    samples_in: Literal["rows", "columns"] = Field("rows", description="Whether a sample is a row or a column.")
    sample_pattern: str | None = Field(
        None, description="A regular expression for the names of the columns that are samples. Its group is the id."
    )
    sample_sheet: InputPath | None = Field(None, description="A table of more columns, joined by id.")
    feature_annotations: InputPath | None = Field(
        None, description="A table that describes the features, such as each probe's gene. Joined by feature name."
    )
    counts: bool | None = Field(
        None,
        description="Whether the features are read counts, which become log2 counts per million. Default: inferred.",
    )
    batch: str | None = Field(
        None, description="The column of batches, or `none`. Default: a column that is named like one."
    )
    missing_values: UniqueList[CellText] = Field([], description="Further numbers or words that mean a missing value.")
    censored_values: dict[CellText, float] = Field(
        {}, description="The number that a word stands for, such as `{ND: 0}` or `{Undetermined: 40}`."
    )
    literal_values: UniqueList[CellText] = Field(
        [], description="Values that are not missing, although they look so: a class `NA`, or a measured 999 or 0."
    )
    sheet: str | None = Field(None, description="The sheet of a workbook. Default: the largest.")
    decimal: Literal["auto", "point", "comma"] = Field(
        "auto", description="The decimal mark. Needed only if every number is ambiguous, such as 1,234."
    )
    objects: UniqueList[str] = Field(
        [], description="The objects to read from a CellProfiler database; the first gives the rows. Default: all."
    )
    image_table: InputPath | None = Field(
        None, description="CellProfiler's per-image CSV, for plates and wells. Default: the Image.csv beside the table."
    )

    @field_validator("sample_pattern")
    @classmethod
    def _validate_pattern(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.PatternError as error:
            raise ValueError(f"is not a regular expression ({error})") from None
        return pattern

    @model_validator(mode="before")
    @classmethod
    def _add_image_table(cls, value: Any, info: ValidationInfo) -> Any:
        if info.context and isinstance(value, dict) and isinstance(value.get("path"), str):
            # Resolved here and not by the reader, so that the file is a tracked input.
            path = info.context["directory"] / Path(value["path"]).expanduser()
            for candidate in sorted(path.parent.glob("*Image.csv"), key=lambda file: -len(file.name)):
                if candidate != path and path.name.startswith(candidate.name.removesuffix("Image.csv")):
                    return {"image_table": str(candidate.resolve())} | value
        return value


def has_screen_columns(path: Path) -> bool:
    """Return whether the first line of a text table names a well, a gene or compound, and a role."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            header = file.readline(2**20).decode(errors="ignore").replace("\0", "").lower()
    except OSError, EOFError, zlib.error:  # The table's reader reports these.
        return False
    names = [re.sub(r"[\W_]", "", name).removeprefix("metadata") for name in re.split("[,;\t|]", header)]
    return all(any(re.fullmatch(pattern, name) for name in names) for pattern in _SCREEN_COLUMNS)


class Distances(Section):
    path: InputPath = Field(description="A matrix, square or one triangle.")
    kind: Literal["distance", "similarity"] = Field("distance", description="The type of the matrix.")
