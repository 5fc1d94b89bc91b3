"""Tracking in a time-lapse."""

from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from medml.config.base import Section, UniqueList


class Track(Section):
    max_gap: int = Field(3, ge=0, le=50, description="The number of consecutive frames that a track may skip.")
    max_distance: float | None = Field(
        None,
        gt=0,
        description="An upper limit on a nucleus's movement per frame, in pixels. Default: none; the usual movement is "
        "estimated from each movie.",
    )
    divisions: bool = Field(True, description="Whether a track may divide.")
    transitions: dict[str, UniqueList[str]] = Field(
        {},
        description="For a class, the other classes that may follow it, such as `{metaphase: [anaphase, apoptosis], "
        "apoptosis: []}`. Any class may follow one that is not listed.",
    )
    export: bool = Field(True, description="Write `track/ctc/`, in the format of the Cell Tracking Challenge.")


def _expand_switch(value: Any) -> Any:
    """`track: true` means the default settings, and `track: false` no tracking."""
    if value is None or isinstance(value, dict | Track):
        return value
    with suppress(ValidationError):
        return {} if TypeAdapter(bool).validate_python(value) else None
    raise ValueError(f"must be true, false or a mapping such as `{{max_gap: 2}}`, got {value!r}")


OptionalTrack = Annotated[Track | None, BeforeValidator(_expand_switch, json_schema_input_type=Track | bool | None)]
