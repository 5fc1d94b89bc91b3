"""The base class and the field types that all config sections share."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationInfo

T = TypeVar("T")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def _resolve_path(path: Path, info: ValidationInfo) -> Path:
    if not info.context:  # no context: the path is already resolved
        return path
    path = (info.context["directory"] / path.expanduser()).resolve()
    if not path.exists():
        raise ValueError(f"{path} does not exist (paths are relative to the config file)")
    return path


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _deduplicate_items[T](items: list[T]) -> list[T]:
    return list({repr(item): item for item in items}.values())  # not every item is hashable


InputPath = Annotated[Path, AfterValidator(_resolve_path)]
# `table: cells.csv` means `table: {path: cells.csv}`.
PATH_SHORTHAND = BeforeValidator(lambda value: {"path": value} if isinstance(value, str) else value)
# `metrics: pearson` means `metrics: [pearson]`.
UniqueList = Annotated[list[T], BeforeValidator(as_list), AfterValidator(_deduplicate_items)]


def iter_input_paths(section: BaseModel, prefix: str = "") -> Iterator[tuple[str, Path]]:
    """Yield the dotted key and the value of each path in `section`."""
    for name, value in section:
        if isinstance(value, Path):
            yield prefix + name, value
        elif isinstance(value, BaseModel):
            yield from iter_input_paths(value, f"{prefix}{name}.")
