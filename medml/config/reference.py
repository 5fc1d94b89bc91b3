"""Generates the configuration reference and the JSON schema from the config model: `make docs`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import yaml
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from medml.config import Config
from medml.config.load import MAX_BYTES, get_section_type
from medml.config.parse import MAX_DEPTH

INTRODUCTION = f"""\
# Configuration

<!-- Written by `make docs` from medml/config/. -->

A study is one YAML file. The smallest is `images: {{path: plates}}`; every other key is optional.

- Paths are relative to the config file.
- Values take their type from this page, not from YAML's implicit typing: `007` and `no` stay text for a text key, and
  `1e-3` is a number for a numeric key. A list of one item may be written as the item.
- Unknown and duplicate keys are errors. All errors are reported together, before any job runs.
- Cores, memory and the output directory are [options of the command](reference/commands.md), as they change no result.
- A config may be {MAX_BYTES // 2**20} MB long and {MAX_DEPTH} levels deep.
- For completion in an editor, point its YAML support at [config/schema.json](../config/schema.json).
"""


def render_pages() -> dict[str, str]:
    """Return the text of each generated file, by its path in the repository."""
    top_level = {name: field for name, field in Config.model_fields.items() if not get_section_type(field.annotation)}
    lines = [INTRODUCTION, *_render_table(top_level)]
    for name, field in Config.model_fields.items():
        if section := get_section_type(field.annotation):
            lines += [f"## {name}\n", f"{field.description}\n", *_render_table(section.model_fields)]
    schema = json.dumps(Config.model_json_schema(), indent=1) + "\n"
    return {"docs/configuration.md": "\n".join(lines), "config/schema.json": schema}


def _render_table(fields: dict[str, FieldInfo]) -> Iterator[str]:
    yield "| Key | Default | Description |\n| --- | --- | --- |"
    for name, field in fields.items():
        description = str(field.description)
        choices = [f"`{choice}`" for choice in _list_choices(field.annotation)]
        if not all(choice in description for choice in choices):
            description += f" Values: {', '.join(choices)}."
        yield f"| `{name}` | {_format_default(field)} | {description.replace('|', '&#124;')} |"
    yield ""


def _list_choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for argument in get_args(annotation) for choice in _list_choices(argument)]


def _format_default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = to_jsonable_python(field.get_default(call_default_factory=True))
    return "" if value in (None, [], {}) else f"`{yaml.safe_dump([value], default_flow_style=True, width=999)[1:-2]}`"


if __name__ == "__main__":
    for path, text in render_pages().items():
        Path(path).write_text(text)
