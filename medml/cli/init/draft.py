"""The config that `medml init` builds: keys with comments, some of them commented out."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

_TABLE_NAME = re.compile(r"(?i)[^.~].*\.(csv|tsv|txt|xlsx?|ods|parquet)(\.gz)?")
_COMMENT_COLUMN = 34


@dataclass
class ConfigDraft:
    directory: Path  # where the config will be written
    lines: list[str] = field(default_factory=list)
    question: str = ""  # what the user must answer before it runs

    def add_section(self, name: str) -> None:
        self.lines.append(f"{name}:")

    def add_key(self, key: str, value: Any, comment: str = "", prefix: str = "") -> None:
        """A dotted key goes under the last section."""
        section, _, name = key.rpartition(".")
        line = f"{'  ' if section else ''}{prefix}{name}: {_format_yaml(self._relativize_path(value))}"
        comment = "".join(letter if letter.isprintable() else " " for letter in comment)
        self.lines.append(f"{line:{_COMMENT_COLUMN}}  # {comment}" if comment else line)

    def suggest_key(self, key: str, value: Any, comment: str) -> None:
        """A line that is commented out."""
        self.add_key(key, value, comment, prefix="# ")

    def to_text(self) -> str:
        heading = "# Paths are relative to this file. Remove a line's first # to use it."
        return "\n".join([heading, *self.lines, ""])

    def _relativize_path(self, value: Any) -> Any:
        if not isinstance(value, Path):
            return value
        if not value.is_relative_to(self.directory.parent):
            return value.as_posix()
        relative = Path(os.path.relpath(value, self.directory)).as_posix()
        return f"./{relative}" if relative[0] in "~ " else relative


def _format_yaml(value: Any) -> str:
    """YAML on one line, with whatever quotes it needs."""
    parts = [*value, *value.values()] if isinstance(value, dict) else value if isinstance(value, list) else [value]
    style = None if all(str(part).isprintable() for part in parts) else '"'
    options: dict[str, Any] = {"default_flow_style": True, "allow_unicode": True, "sort_keys": False, "width": 2**30}
    return yaml.safe_dump([value], default_style=style, **options).strip()[1:-1]


def find_tables(directories: list[Path], name: str) -> list[Path]:
    """The tables with such a name in the first of these directories that has any."""
    for directory in directories:
        paths = [file for file in sorted(directory.glob("*")) if _TABLE_NAME.fullmatch(file.name)]
        if paths := [file for file in paths if re.search(name, file.name, re.IGNORECASE)]:
            return paths
    return []
