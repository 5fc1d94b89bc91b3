"""`medml init`: inspect a directory or table, and write a config for it in the working directory."""

import warnings
from contextlib import suppress
from pathlib import Path

from medml.cli.init.draft import ConfigDraft
from medml.config.load import validate_config
from medml.config.parse import parse_yaml
from medml.errors import MedmlError, MedmlWarning
from medml.io.layouts.listing import get_image_format
lazy from medml.cli.init.images import add_images
lazy from medml.cli.init.table import add_table
lazy from medml.io.feature_tables.count_files import has_count_files
lazy from medml.steps.design import StudyDesign
lazy from medml.steps.files import read_json


def init_study(path: Path) -> None:
    target = Path("config.yaml")
    if not path.exists():
        raise MedmlError(f"{path} does not exist. Give a directory of images, or a table.")
    if target.exists() or target.is_symlink():
        raise MedmlError(f"{target.absolute()} exists, and was left as it is. Rename it, or work in another directory.")
    draft = ConfigDraft(Path.cwd().resolve())
    with warnings.catch_warnings(action="ignore", category=MedmlWarning):  # `medml check` shows them
        if (path.is_dir() and not has_count_files(path)) or get_image_format(path.name):
            add_images(draft, path.resolve())
        else:
            add_table(draft, path.resolve())
        if not draft.question:
            with suppress(MedmlError):  # `medml check` reports it
                _add_design(draft)
    text = draft.to_text()
    try:
        with target.open("x") as file:
            file.write(text)
    except OSError as error:
        raise MedmlError(f"Cannot write {target.absolute()} ({error.strerror}). Work in another directory.") from None
    print(text)
    if draft.question:
        raise MedmlError(f"{target} was written, but needs one answer. {draft.question}")
    print(f"Wrote {target}. Next: medml check {target}, then medml run {target}")


def _add_design(draft: ConfigDraft) -> None:
    """Add the design that a run will infer, as comments."""
    config = validate_config(parse_yaml(draft.to_text(), "config.yaml")[0], draft.directory, "config.yaml")
    design = StudyDesign(config)
    if config.has_screen:
        summary = read_json(design.profile_files["facts"])
        inferred = {key: summary["design"][key] for key in summary["found"]}
        if inferred := inferred | ({"replicate": name} if (name := summary["well_keys"]["replicate"]) else {}):
            draft.suggest_key("screen", inferred, "as inferred")
    if config.has_labels and (name := design.experiment.grouping.name) != "sample":
        draft.suggest_key("cv", {"group": "auto"}, f"as inferred: folds by {name}")
