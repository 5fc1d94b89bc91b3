"""The manual's configs are valid, its links resolve, and its API reference is current."""

import re

import pytest
import yaml

from docs.generate_api import API_PATH, render_api_reference, render_docstring
from medml import get_bundle_directory
from medml.config import Config
from tests.manual import BLOCK, read_code_blocks

ROOT = get_bundle_directory()
INDEX = ROOT / "docs/README.md"
PAGES = sorted(page for pattern in ("*.md", "docs/**/*.md", "config/**/*.md") for page in ROOT.glob(pattern))
for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def read_prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def find_links(page):
    """Return the path and the anchor of each relative link."""
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read_prose(page))
    return [((page.parent / target).resolve() if target else page, anchor) for target, anchor in links]


def find_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@for_each_page
def test_config_examples_are_valid(page):
    for language, text in read_code_blocks(page):
        if language == "yaml":
            settings = yaml.load(text, yaml.BaseLoader)
            for section in {"images", "table"} & set(settings):
                settings[section].setdefault("path", "omitted from this example")
            Config.model_validate(settings)


@for_each_page
def test_relative_links_and_anchors_resolve(page):
    broken_links = [
        (path, anchor)
        for path, anchor in find_links(page)
        if not path.exists() or (anchor and anchor not in find_anchors(path))
    ]
    assert broken_links == []


def test_index_links_to_every_page():
    assert set(ROOT.glob("docs/**/*.md")) - {path for path, _ in find_links(INDEX)} == {INDEX}


def test_pages_named_in_source_files_exist():
    sources = [path for directory in ("medml", "benchmarks") for path in (ROOT / directory).rglob("*.py")]
    names = {name for path in sources for name in re.findall(r"docs/[\w/-]+\.md", path.read_text(encoding="utf-8"))}
    assert names
    assert [name for name in names if not (ROOT / name).exists()] == []


def test_api_reference_is_current():
    assert API_PATH.read_text(encoding="utf-8") == render_api_reference(), "run `make docs`"


def test_numpy_docstring_renders_as_markdown():
    docstring = (
        "Scale values. See docs/reference/features.md.\n\n"
        "Parameters\n----------\nx, y : float\n    First line,\n    second line.\nseed : int\n\n"
        "Examples\n--------\n>>> scale(1)  # doctest: +SKIP"
    )
    assert list(render_docstring(docstring)) == [
        "Scale values. See [features.md](features.md).",
        "**Parameters**\n\n- `x, y` (float): First line,\n  second line.\n- `seed` (int)",
        "```pycon\n>>> scale(1)\n```",
    ]
