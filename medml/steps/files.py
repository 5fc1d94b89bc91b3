"""The paths that a step receives, and its JSON files."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

type Paths = Mapping[str, Any]  # name in the rule -> Path or list[Path]


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_json(value: Any, path: Path) -> None:
    path.write_text(json.dumps(value, indent=1, default=lambda array: array.tolist()))


def read_class_names(inputs: Paths) -> list[str]:
    """Return the classes of the model that made the predictions; none without one, or for regression."""
    return read_json(inputs["drift"][0])["model"]["classes"] if inputs.get("drift") else []
