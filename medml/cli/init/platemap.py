"""Finds a plate map beside a study's inputs."""

from pathlib import Path

import pandas as pd

from medml.cli.init.draft import ConfigDraft, find_tables
from medml.config.screen import Platemap
from medml.errors import MedmlError
from medml.io.platemaps.join import join_platemap
from medml.io.platemaps.read import read_platemap

PLATEMAP_PATTERN = r"plate.?map|layout"


def add_platemap(draft: ConfigDraft, directories: list[Path], wells: pd.DataFrame) -> None:
    """`wells` has the columns plate and well. A map is used only if it is the only one, and fits them."""
    candidates = find_tables(directories, PLATEMAP_PATTERN)
    if len(candidates) != 1:
        comment = "one of several here" if candidates else "what each well holds: gives profiles and a hit list"
        draft.suggest_key("platemap", candidates[0] if candidates else "platemap.xlsx", comment)
        return
    try:
        platemap = read_platemap(Platemap.model_validate({"path": candidates[0]}))
        join_platemap(wells, platemap)
    except MedmlError as error:
        draft.suggest_key("platemap", candidates[0], f"not used: {error}")
    else:
        draft.add_key("platemap", candidates[0], ", ".join(platemap.columns.drop(["plate", "well"])[:8]))
