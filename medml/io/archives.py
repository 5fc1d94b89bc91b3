"""Nested dataclasses, lists and arrays in one .npz file: plain arrays and one JSON document, never a pickle."""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

# Stored kind -> its dataclass, and each stored field's attribute name.
type Schema = Mapping[str, tuple[type, Mapping[str, str]]]

_DOCUMENT_KEY = "contents"


def derive_schema(*classes: Any) -> Schema:
    """Return a schema that stores the classes under their own names. Only for files that a rerun regenerates."""
    return {cls.__name__: (cls, {field.name: field.name for field in fields(cls)}) for cls in classes}


def write_archive(contents: Any, path: Path, schema: Schema) -> None:
    """Write `contents`. In the JSON, an array is {"$array": name} and a dataclass {"$kind": kind, "fields": {...}}.

    A field that is None is omitted, so None must be its default.
    """
    arrays: dict[str, Any] = {}
    kinds = {cls: (kind, attributes) for kind, (cls, attributes) in schema.items()}

    def to_json_value(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if is_dataclass(value):
            kind, attributes = kinds[type(value)]
            values = {key: getattr(value, name) for key, name in attributes.items()}
            return {"$kind": kind, "fields": {key: field for key, field in values.items() if field is not None}}
        arrays[name := f"array{len(arrays)}"] = value
        return {"$array": name}

    document = json.dumps(contents, default=to_json_value).encode()
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays, **{_DOCUMENT_KEY: np.frombuffer(document, np.uint8)})


def read_archive(path: str | Path, schema: Schema | None) -> Any:
    """Read an archive, constructing only the dataclasses of `schema`. With None, return the undecoded JSON."""
    with np.load(path, allow_pickle=False) as arrays:

        def decode_object(value: dict[str, Any]) -> Any:
            if schema and value.keys() == {"$kind", "fields"}:
                cls, attributes = schema[value["$kind"]]
                return cls(**{attributes[key]: field for key, field in value["fields"].items()})
            return arrays[value["$array"]] if value.keys() == {"$array"} else value

        return json.loads(arrays[_DOCUMENT_KEY].tobytes(), object_hook=None if schema is None else decode_object)
