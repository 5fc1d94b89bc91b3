"""Loading of a config file into a Config, or into one error that lists every validation failure."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from medml.config import Config
from medml.config.cell_conflicts import find_cell_conflicts
from medml.config.memory import describe_memory_shortage
from medml.config.parse import parse_yaml
from medml.config.screen import Screen
from medml.decoding import decode_text
from medml.errors import MedmlError, suggest_closest_name

MAX_BYTES = 2**20
INPUT_KEYS = ("images", "table", "distances")


def load_config(path: Path, overrides: dict[str, Any] | None = None) -> Config:
    if not path.is_file():
        raise MedmlError(f"There is no config file {path}. `medml init PATH` writes one for a directory or table.")
    if path.stat().st_size > MAX_BYTES:
        raise MedmlError(f"{path} is larger than {MAX_BYTES // 2**20} MB, the limit for a config.")
    text, _ = decode_text(path.read_bytes(), path)
    settings, errors = parse_yaml(text, str(path))
    if not isinstance(settings, dict):
        raise MedmlError(f"{path} must be a mapping of keys to values, such as `images: {{path: plates}}`.")
    return validate_config(_merge_settings(settings, overrides or {}), path.absolute().parent, str(path), errors)


def validate_config(
    settings: dict[str, Any], directory: Path, name: str, known_errors: list[str] | None = None
) -> Config:
    """Validate `settings`, with paths relative to `directory`. `known_errors` are reported with any others."""
    errors = list(known_errors or [])
    inputs = [key for key in INPUT_KEYS if key in settings]
    if len(inputs) != 1:
        errors.append(f"Set exactly one of images, table and distances; found {' and '.join(inputs) or 'none'}.")
    try:
        config = Config.model_validate(settings, context={"directory": directory})
    except ValidationError as error:
        errors += _format_errors(error, settings)
    else:
        errors += _find_conflicts(config)
    if errors:
        raise MedmlError("\n  ".join([f"{name} is invalid:", *errors]))
    return config


def get_section_type(annotation: Any) -> type[BaseModel] | None:
    """Return the section class in a field's type, such as Images for `Images | None`."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(get_section_type, get_args(annotation))), None)


def _merge_settings(base: Any, override: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(override, dict)):
        return override
    return base | {key: _merge_settings(base.get(key), value) for key, value in override.items()}


def _find_conflicts(config: Config) -> Iterator[str]:
    if config.distances and (config.platemap or config.predict.model or config.train.label):
        yield "distances: a matrix has no features or wells. Remove platemap, train.label and predict.model."
    elif config.distances and "profiles" in config.steps:
        yield "distances: a matrix has no wells. Remove profiles.treatment, distance.unit and train.unit."
    # A table is checked once its row count is known. For images, fail before the cost of measuring them.
    shortage = describe_memory_shortage(config.distance.max_samples, *config.mds.methods, *config.cluster.trees)
    if shortage and config.images and config.distance_unit == "sample":
        yield shortage
    if not config.platemap:
        if config.train.label:
            yield "train.label: names a plate map column, but there is no platemap. For a table, use table.label."
        if config.screen != Screen() and not config.table:
            yield "screen: requires platemap, or a table with the wells' treatments."
    if config.distance.features and config.distances:
        yield "distance.features: a matrix has no features."
    elif config.distance.features == "model" and "predict" not in config.steps:
        yield "distance.features: `model` requires labels or predict.model."
    yield from find_cell_conflicts(config)
    if config.track and not config.images:
        yield "track: requires images."
    if config.screen.replicate and not config.table:
        yield "screen.replicate: names a column of a table. Each directory or barcode of images is a plate of its own."
    if config.table and config.table.class_counts and config.preprocess.log != "none":
        yield "table.class_counts: numbers of cells cannot be logarithms. Remove preprocess.log."
    if config.train.label and ((config.images and config.images.labels) or (config.table and config.table.label)):
        yield "train.label: labels are also set by images.labels or table.label. Keep one source."


def _format_errors(error: ValidationError, settings: dict[str, Any]) -> Iterator[str]:
    """Yield one message per key, although pydantic reports an error for each member of a union."""
    messages_by_key: dict[str, list[str]] = {}
    for detail in error.errors():
        keys, section = _resolve_location(detail["loc"], settings)
        if detail["type"] == "extra_forbidden":
            message = f"unknown key. {_suggest_key(keys[-1], section)}"
        elif detail["type"] == "missing":
            message = "is required"
        elif detail["type"] == "model_type":
            message = f"must be a mapping, such as `{{path: ...}}`, got {detail['input']!r}"
        elif detail["type"] == "value_error":
            message = str(detail["ctx"]["error"])
        elif detail["msg"].startswith("Input"):
            message = f"{detail['input']!r:.60}{detail['msg'].removeprefix('Input')}"
        else:
            message = detail["msg"]
        messages_by_key.setdefault(".".join(keys), []).append(message)
    for key, messages in messages_by_key.items():
        text = "; or ".join(dict.fromkeys(messages))
        yield f"{key}: {text}" + ("" if text.endswith((".", "?")) else ".")


def _resolve_location(location: tuple[int | str, ...], settings: Any) -> tuple[list[str], type[BaseModel]]:
    """Return the config keys in an error's `location`, without pydantic's type names, and the last key's section."""
    keys: list[str] = []
    parent: type[BaseModel] = Config
    section: type[BaseModel] | None = Config
    for element in location:
        is_field = section is not None and element in section.model_fields
        if is_field or (isinstance(settings, dict) and element in settings):
            keys.append(str(element))
            parent = section or parent
            section = get_section_type(parent.model_fields[str(element)].annotation) if is_field else None
            settings = settings.get(element) if isinstance(settings, dict) else None
        elif isinstance(settings, list) and isinstance(element, int) and element < len(settings):
            settings = settings[element]
    return keys, parent


def _suggest_key(key: str, section: type[BaseModel]) -> str:
    sections = [
        name
        for name, field in Config.model_fields.items()
        if (other := get_section_type(field.annotation)) and key in other.model_fields
    ]
    if sections:
        return f"It belongs under {' or '.join(sections)}."
    return suggest_closest_name(key.lower(), section.model_fields)
