"""The types of the keys `gates` and `cell_cycle`."""

import keyword
from typing import Annotated, Any

from pydantic import AfterValidator, Field

_RESERVED_NAMES = ("id", "auto", "percentile", "predicted")


def _validate_names(mapping: dict[str, Any]) -> dict[str, Any]:
    for name in mapping:
        if not name.isidentifier():
            raise ValueError(f"'{name}' becomes part of column names, so use letters, digits and _, and no digit first")
        if keyword.iskeyword(name) or name in _RESERVED_NAMES:
            raise ValueError(f"'{name}' is a reserved word. Choose another name")
    return mapping


VALID_NAMES = AfterValidator(_validate_names)
Gates = Annotated[dict[str, str], VALID_NAMES]
CellCycle = Annotated[bool | str, Field(union_mode="left_to_right")]
