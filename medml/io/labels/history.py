"""Warnings about the label file that concern one invocation, and so are no part of the results."""

import csv
import shutil
from collections import Counter
from pathlib import Path

from medml.config import Config


def archive_label_file(path: Path, attached: Path, state_directory: Path, backup_directory: Path) -> str:
    """Copy the label file to `state_directory`. Return a warning if it lacks labels of the previous copy, or "".

    In that case the previous copy moves to `backup_directory`. `attached` is the table that the run made from `path`.
    """
    previous_attached, copies = state_directory / "attached.csv", state_directory / "file"
    warning = ""
    if previous_attached.exists() and (copy := next(copies.glob("*"), None)):
        previous, current = _count_labels(previous_attached), _count_labels(attached)
        if lost_count := (previous - current).total():
            backup_directory.mkdir(parents=True, exist_ok=True)
            warning = (
                f"{path.name} has {current.total():,} labels, and lacks or changes {lost_count:,} of the "
                f"{previous.total():,} that the previous run read. The previous file is saved as "
                f"{copy.move_into(backup_directory)}. If this is unintended, merge it with Import in label.html."
            )
    shutil.rmtree(copies, ignore_errors=True)
    copies.mkdir(parents=True)
    shutil.copyfile(path, copies / path.name)
    shutil.copyfile(attached, previous_attached)
    return warning


def describe_unused_label_file(config: Config, directory: Path) -> str:
    """Return a hint if `directory` has a label file although the image study has no labels and no model, or ""."""
    if not config.images or config.has_labels or config.predict.model:
        return ""
    paths = (path for path in directory.glob("[lL]abels*") if path.suffix.lower() in (".csv", ".tsv", ".xlsx"))
    if not (path := min(paths, key=lambda path: (len(path.name), path.name), default=None)):
        return ""
    return f"{path.name} is beside the config but is not used, so no classifier is trained. Set images.labels to it."


def _count_labels(attached: Path) -> Counter[tuple[str, ...]]:
    with attached.open(encoding="utf-8-sig", newline="") as file:
        return Counter((row["image"], row["x"], row["y"], row["label"]) for row in csv.DictReader(file))
