"""Every cache follows the code that it depends on: Snakemake's through the code hash, and numba's."""

import ast
import re
import sysconfig

import pytest

import medml
from medml.workflow import code_hash


@pytest.mark.parametrize(
    "source",
    [
        "lazy import medml.explore.iterative",
        "lazy from medml.explore.iterative import (  # a comment (with parentheses)\n    iterative_mds,\n)",
        "def first():\n    pass\n\n\nimport medml.explore.iterative\n\n\ndef second():\n    pass",
        'import medml.explore.iterative\nTEXT = """an import\n\n\nin a string"""',
        "import os; import sys, medml.explore.iterative as module",
        "try:\n    pass\nexcept ImportError:\n    from medml.explore.iterative import \\\n        iterative_mds",
    ],
)
def test_every_import_statement_is_parsed(source):
    assert [module for module, _ in code_hash.parse_imports(source).values()] == ["medml.explore.iterative"]


def test_import_statement_in_a_string_is_ignored():
    assert code_hash.parse_imports('"""\nimport medml.explore.iterative\n"""') == {}


def list_source_files(step):
    paths = code_hash.find_source_files([f"medml.steps.{step}"])
    return {path.relative_to(medml.get_bundle_directory() / "medml").as_posix() for path in paths}


def test_lazy_imports_are_followed():
    assert "explore/iterative.py" in list_source_files("mds")


def test_package_exports_add_only_the_defining_modules():
    names = list_source_files("segment")
    assert {"imaging/segmentation.py", "imaging/quality.py"} <= names
    assert not names & {"imaging/measure/texture.py", "config/screen.py"}


def test_python_version_is_part_of_the_code_hash(monkeypatch):
    before = code_hash.compute_code_hash(["medml.steps.kernels"])
    monkeypatch.setattr(sysconfig, "get_python_version", lambda: "3.99")
    monkeypatch.setattr(code_hash, "get_versions", code_hash.get_versions.__wrapped__)
    assert code_hash.compute_code_hash(["medml.steps.kernels"]) != before


def test_cached_kernels_use_no_name_from_another_module():
    """numba embeds global values in a cached kernel, and invalidates it only when the kernel's own file changes."""
    kernel_count = 0
    for path in (medml.get_bundle_directory() / "medml").rglob("*.py"):
        tree = ast.parse(path.read_text())
        imports = [node for node in tree.body if isinstance(node, ast.ImportFrom) and node.module.startswith("medml")]
        imported_names = {alias.asname or alias.name for node in imports for alias in node.names}
        for node in tree.body:
            if isinstance(node, ast.FunctionDef) and any(
                re.search("njit|kernel", ast.unparse(each)) for each in node.decorator_list
            ):
                kernel_count += 1
                names = {
                    child.id for statement in node.body for child in ast.walk(statement) if isinstance(child, ast.Name)
                }
                assert not names & imported_names, f"{path.name}: {node.name}"
    assert kernel_count > 0
