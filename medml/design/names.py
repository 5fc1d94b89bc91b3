"""Normalization of column names and category values, and resolution of name collisions."""

import re
from collections.abc import Collection, Container
from functools import lru_cache

import pandas as pd

_PUNCTUATION = re.compile(r"[\W_]")
_SEPARATORS = re.compile(r"^(image_)?metadata_|[\s_.:-]")


def strip_punctuation(name: str) -> str:
    """Return the letters and digits of `name`, in lower case."""
    return _PUNCTUATION.sub("", name.lower())


@lru_cache(maxsize=2**18)  # The names of a genome's genes are matched against several patterns.
def normalize_name(name: str) -> str:
    """Return `name` in lower case, without punctuation or CellProfiler's `Metadata_` prefix."""
    return strip_punctuation(name).removeprefix("metadata")


def normalize_column_name(name: str) -> str:
    """Like `normalize_name`, but keep symbols such as `+` and `%`, which distinguish a table's columns."""
    return _SEPARATORS.sub("", name.casefold())


def to_snake_case(names: pd.Index) -> pd.Index:
    """Convert names such as `PatientID` and `Area (px)` to `patient_id` and `area_px`."""
    separated = names.str.replace(r"([a-z0-9])([A-Z])", r"\1_\2", regex=True)
    return separated.str.lower().str.replace(r"[ _.:()\[\]#-]+", "_", regex=True).str.strip("_")


def match_ignoring_case(name: str, names: Collection[str]) -> list[str]:
    """Return `[name]` if it is in `names`, and otherwise those that differ from it only in case."""
    return [name] if name in names else [other for other in names if other.lower() == name.lower()]


def deduplicate_names(*names: str | None) -> list[str]:
    """Return the distinct non-empty names, in order."""
    return list(dict.fromkeys(name for name in names if name))


def resolve_name_collision(name: str, reserved_names: Container[str], prefix: str = "platemap_") -> str:
    """Prepend `prefix` to `name` until the result is not in `reserved_names`."""
    while name in reserved_names:
        name = prefix + name
    return name
