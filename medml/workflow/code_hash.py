"""The hash of the code that a step runs. Snakemake tracks no imported code."""

import ast
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import medml
from medml.workflow.fingerprints import hash_file, hash_value

LIBRARIES = (
    "chardet", "clevercsv", "fastcluster", "imagecodecs", "jinja2", "matplotlib", "numba", "numpy",
    "opencv-python-headless", "pandas", "pillow", "pyarrow", "python-calamine", "scikit-learn", "scipy", "tifffile",
    "roifile", "liffile", "nd2", "czifile", "zarr",
)  # fmt: skip
_ROOT = Path(medml.__file__).parents[1]
_hash_source = cache(hash_file)


def compute_code_hash(modules: Iterable[str], resource_paths: Iterable[Path] = ()) -> str:
    """Hash `modules`, the modules of medml that they depend on, `resource_paths` and the libraries' versions."""
    return hash_value([sorted(map(_hash_source, [*find_source_files(modules), *resource_paths])), get_versions()])


@cache
def get_versions() -> dict[str, str]:
    versions = {"python": sysconfig.get_python_version()}  # numba's cache is specific to it
    for name in LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


def find_source_files(modules: Iterable[str]) -> set[Path]:
    """Return the files of `modules` and of their transitive imports within medml.

    `Config` imports every section, but a step reads only its rule's, so the caller lists those sections' modules.
    """
    visited, pending = set(), set(modules)
    while pending:
        visited |= pending
        imports = (pair for module in pending - {"medml.config"} for pair in _parse_module(module).values())
        pending = {dependency for pair in imports for dependency in _resolve_import(*pair)} - visited
    return {path for module in visited if (path := _find_file(module))}


def _resolve_import(module: str, name: str) -> Iterator[str]:
    """Yield the module that defines `name`. A package that re-exports it adds none of its other imports."""
    if name and _find_file(f"{module}.{name}"):
        yield f"{module}.{name}"
    elif name in (imports := _parse_module(module)):
        yield from _resolve_import(*imports[name])
    else:
        yield module


@cache
def _find_file(module: str) -> Path | None:
    base = _ROOT.joinpath(*module.split("."))
    return next(filter(Path.is_file, [base.with_suffix(".py"), base / "__init__.py"]), None)


@cache
def _parse_module(module: str) -> dict[str, tuple[str, str]]:
    path = _find_file(module)
    return parse_imports(path.read_text()) if path else {}


def parse_imports(source: str) -> dict[str, tuple[str, str]]:
    """Map each name imported from medml to its (module, attribute). ruff keeps all imports at module level."""
    imports: dict[str, tuple[str, str]] = {}
    statements: list[ast.AST] = list(_parse_header(source).body)
    for node in statements:
        match node:
            case ast.Import(names=aliases):
                imports |= {alias.asname or alias.name: (alias.name, "") for alias in aliases}
            case ast.ImportFrom(module=str(module), names=aliases):
                imports |= {alias.asname or alias.name: (module, alias.name) for alias in aliases}
            case ast.If() | ast.Try() | ast.ExceptHandler() | ast.With():
                statements += ast.iter_child_nodes(node)
    return {name: pair for name, pair in imports.items() if pair[0].partition(".")[0] == "medml"}


def _parse_header(source: str) -> ast.Module:
    """Parse up to the first two blank lines after the last "import", which is a tenth of a typical module."""
    header, _, _ = source[(start := source.rfind("import")) :].partition("\n\n\n")
    try:
        return ast.parse(source[:start] + header)
    except SyntaxError:  # the blank lines are inside a statement
        return ast.parse(source)
