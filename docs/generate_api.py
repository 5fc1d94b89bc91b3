"""Generates docs/reference/api.md from the NumPy-style docstrings of the public API: `make docs`."""

import importlib
import inspect
import re
import textwrap
from annotationlib import Format
from collections.abc import Iterator
from pathlib import Path
from typing import Any

API_PATH = Path(__file__).parent / "reference" / "api.md"
PACKAGES = ("imaging", "gates", "explore", "learn", "screen", "track", "simulate")
# The public names that are in no package's `__all__`.
OTHER_NAMES = (
    "medml.io.feature_tables.read.read_feature_table",
    "medml.io.models.read_model",
    "medml.io.results.read_result",
    "medml.io.samples.read_samples",
    "medml.learn.differential.DifferentialResult",
    "medml.screen.dose_response.DoseCurve",
    "medml.numerics.encoding.Encoder",
    "medml.errors.MedmlError",
    "medml.snakefile",
)
INTRODUCTION = """\
# Python API

<!-- Written by `make docs` from the docstrings. -->

[Use medml from Python](../how-to/use-python.md) shows these functions at work. In the examples, `np` is NumPy and `pd`
is pandas.
"""
_SECTION_HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
_LIST_SECTIONS = ("Parameters", "Attributes", "Returns", "Yields", "Raises", "Warns")


def render_api_reference() -> str:
    """Return the Markdown text of the API reference."""
    packages = [importlib.import_module(f"medml.{name}") for name in PACKAGES]
    links = [f"[`{package.__name__}`](#medml{name})" for name, package in zip(PACKAGES, packages, strict=True)]
    blocks = [INTRODUCTION.strip(), f"Contents: {', '.join(links)} and [other modules](#other-modules)."]
    for package in packages:
        blocks += [f"## {package.__name__}", *render_docstring(inspect.getdoc(package) or "")]
        for name in package.__all__:
            blocks += _render_member(name, getattr(package, name))
    blocks.append("## Other modules")
    for path in OTHER_NAMES:
        module, _, name = path.rpartition(".")
        blocks += _render_member(path, getattr(importlib.import_module(module), name))
    return "\n\n".join(blocks) + "\n"


def render_docstring(docstring: str) -> Iterator[str]:
    """Yield the Markdown blocks of a NumPy-style docstring. Paths of reference pages become links."""
    summary, *sections = _SECTION_HEADING.split(re.sub(r"docs/reference/([\w-]+\.md)", r"[\1](\1)", docstring))
    yield summary.strip()
    for heading, body in zip(sections[::2], map(str.strip, sections[1::2]), strict=True):
        if heading == "Examples":
            yield f"```pycon\n{body.replace('  # doctest: +SKIP', '')}\n```"
        elif heading in _LIST_SECTIONS:
            yield f"**{heading}**\n\n" + "\n".join(map(_render_list_item, re.split(r"\n+(?=\S)", body)))
        else:
            yield f"**{heading}**\n\n{body}"


def _render_list_item(entry: str) -> str:
    declaration, _, description = entry.partition("\n")
    name, _, type_name = declaration.partition(" : ")
    item = f"- `{name}`" + (f" ({type_name})" if type_name else "")
    return f"{item}: {textwrap.indent(textwrap.dedent(description), '  ').lstrip()}" if description else item


def _render_member(name: str, member: Any) -> Iterator[str]:
    """Yield the blocks of a function or class, and of those of its methods that document their parameters."""
    docstring = inspect.getdoc(member) or ""
    yield f"### {name}"
    if not inspect.isclass(member) or "Parameters\n" in docstring:
        yield f"`{name.rpartition('.')[2]}{_format_signature(member)}`"
    yield from render_docstring(docstring)
    for method_name, method in inspect.getmembers(member, inspect.isroutine):
        if method.__qualname__ == f"{member.__name__}.{method_name}" and "Parameters\n" in (method.__doc__ or ""):
            yield from _render_member(f"{name}.{method_name}", method)


def _format_signature(function: Any) -> str:
    """Return the parameters and their defaults. The docstring has the types."""
    signature = inspect.signature(function, annotation_format=Format.STRING)
    parameters = [item.replace(annotation=item.empty) for item in signature.parameters.values() if item.name != "self"]
    return str(inspect.Signature(parameters))


if __name__ == "__main__":
    API_PATH.write_text(render_api_reference(), encoding="utf-8")
