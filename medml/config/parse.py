"""YAML parsed as nested strings. The schema assigns the types, so `007` and `no` are not converted."""

import re
from typing import Any

import yaml

from medml.errors import MedmlError

MAX_DEPTH = 20
MAX_VALUES = 200_000  # aliases count each time that they are used
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"
_LINE_START = re.compile(r"^[ \xa0-]*(\w+:\xa0*)?", re.MULTILINE)  # copied web pages have no-break spaces here


def parse_yaml(text: str, name: str) -> tuple[Any, list[str]]:
    """Return the document, and an error message for each duplicate key. A key without a value is omitted."""
    text = _LINE_START.sub(lambda start: start[0].replace("\xa0", " "), text)
    duplicates: list[str] = []
    limit_message = f"{name} exceeds the limits of a config: {MAX_DEPTH} levels of nesting, {MAX_VALUES:,} values."
    value_count = 0

    def convert_node(node: yaml.Node, depth: int) -> Any:
        nonlocal value_count
        value_count += 1
        if depth > MAX_DEPTH or value_count > MAX_VALUES:
            raise MedmlError(limit_message)
        if isinstance(node, yaml.ScalarNode):
            return node.value.strip()
        if isinstance(node, yaml.SequenceNode):
            return [convert_node(item, depth + 1) for item in node.value]
        merged, explicit = {}, {}
        lines: dict[str, int] = {}
        for key_node, value_node in node.value:
            key, line = str(convert_node(key_node, depth + 1)), key_node.start_mark.line + 1
            if key in lines:
                duplicates.append(f"{key}: duplicate key, on lines {lines[key]} and {line}. Keep one.")
            lines[key] = line
            if key_node.tag == _MERGE and isinstance(value_node, yaml.MappingNode):
                merged = convert_node(value_node, depth + 1)
            elif value_node.tag != _NULL:
                explicit[key] = convert_node(value_node, depth + 1)
        return merged | explicit

    try:
        depth = 0  # yaml.compose recurses, so check the depth on the flat event stream first
        for event in yaml.parse(text, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise MedmlError(limit_message)
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise MedmlError(f"{name} is not valid YAML{_describe_yaml_error(error)}") from error
    return ({} if root is None else convert_node(root, 0)), duplicates


def _describe_yaml_error(error: yaml.YAMLError) -> str:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return f": {error}"
    problem = str(error.problem)
    fix = ""
    if "'\\t'" in problem:
        fix = " Indent with spaces, not tabs."
    elif "'`'" in problem:
        fix = " Remove the lines of backticks that came with the copied text."
    elif "escape" in problem or "not allowed here" in problem:
        fix = " Check the indentation, and put text that has a backslash or a colon in single quotes."
    return f" at line {error.problem_mark.line + 1}, column {error.problem_mark.column + 1}: {problem}.{fix}"
