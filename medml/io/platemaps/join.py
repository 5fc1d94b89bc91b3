"""Left join of samples with a plate map."""

import re

import numpy as np
import pandas as pd

from medml.errors import MedmlError, format_truncated_list, warn
from medml.io.tables.well_columns import format_well_keys
from medml.schema.design import PLATE_WELL_KEY


def join_platemap(metadata: pd.DataFrame, platemap: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `metadata` in order, with the variables of `platemap`; "" for a well that it lacks.

    Warns about wells that only one side has. A variable whose name collides gets the prefix `platemap_`.
    """
    if "well" not in metadata or (metadata["well"] == "").all():
        raise MedmlError("A plate map needs wells, and the samples have none: no file name or column gives a well.")
    keys = metadata.reindex(columns=PLATE_WELL_KEY, fill_value="").astype("str")
    platemap = _broadcast_to_plates(platemap, keys["plate"].unique().tolist())
    rows = pd.MultiIndex.from_frame(platemap[PLATE_WELL_KEY]).get_indexer(pd.MultiIndex.from_frame(keys))
    variables = platemap.drop(columns=PLATE_WELL_KEY)
    if (rows < 0).all():
        raise MedmlError(
            f"No well of the plate map ({format_well_keys(platemap, 3)}) is among the samples' "
            f"({format_well_keys(keys.drop_duplicates(), 3)}). Plate names must be the same text in both. To apply one "
            "layout to every plate, remove the map's plate column."
        )
    if len(unmapped_plates := np.setdiff1d(keys["plate"].unique(), platemap["plate"].unique())):
        warn(
            f"The plate map does not describe plate {format_truncated_list(unmapped_plates)}. To apply one layout to "
            "every plate, remove the map's plate column."
        )
    if count := len(unmapped := keys[rows < 0].drop_duplicates()):
        examples = format_well_keys(unmapped, 100)
        warn(f"{count:,} wells are not in the plate map, and were kept without a treatment: {examples}.")
    if len(unused := platemap[(variables != "").any(axis=1) & ~np.isin(np.arange(len(platemap)), rows)]):
        warn(f"{len(unused):,} wells of the plate map have no samples: {format_well_keys(unused, 100)}.")
    joined = variables.reindex(rows, fill_value="").set_axis(metadata.index)
    joined = joined[[name for name in joined if name not in metadata or not joined[name].equals(metadata[name])]]
    if collisions := [name for name in joined if name in metadata]:
        names = format_truncated_list(collisions)
        warn(f"The samples have a column {names} too, so the plate map's has 'platemap_' in front of its name.")
    return pd.concat([metadata, joined.rename(columns={name: f"platemap_{name}" for name in collisions})], axis=1)


def _is_plate_name(name: str, plates: list[str]) -> bool:
    """Return whether `name` identifies a plate, unlike the name of a layout that all of `plates` share.

    It does if it has the form of a plate's name, or if it is a part of some of their names but not of all.
    """
    words, *plate_words = (_normalize_words(text) for text in (name, *plates))
    is_contained = [words in each for each in plate_words]
    # A single letter enumerates plates, as in PlateA, unless it is the prefix of a number, as in P1 and L1.
    forms = [re.sub(r"\b(\d+|[a-z](?! \d))\b", "0", each) for each in (words, *plate_words)]
    return bool(name) and (name in plates or forms[0] in forms[1:] or any(is_contained) != all(is_contained))


def _normalize_words(name: str) -> str:
    """Return the words and numbers of `name` between spaces, in lower case and without leading zeros."""
    words = re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z]\b)", " ", name).casefold())
    return f" {' '.join(word.lstrip('0') or '0' for word in words)} "


def _broadcast_to_plates(platemap: pd.DataFrame, plates: list[str]) -> pd.DataFrame:
    """Repeat the rows without a plate, or all rows of a map of one layout, for each of `plates`."""
    if len(plates) > 1 and (
        collisions := [plate for plate in plates if plate in platemap.columns.drop(PLATE_WELL_KEY)]
    ):
        raise MedmlError(
            f"The plate map's grid '{collisions[0]}' is named after a plate. "
            "Write its variable, such as gene, in its corner cell."
        )
    mapped_plates = platemap["plate"].unique().tolist()
    if len(mapped_plates) == 1 and not _is_plate_name(mapped_plates[0], plates):
        if len(plates) > 1:
            names = format_truncated_list(plates)
            warn(f"The plate map describes one plate, so it was applied to every plate: {names}.")
        elif mapped_plates[0] and plates[0]:
            warn(f"The plate map names the plate '{mapped_plates[0]}'. It was applied to the only one, '{plates[0]}'.")
        platemap = platemap.assign(plate="")
    is_wildcard = platemap["plate"] == ""
    copies = [platemap[is_wildcard].assign(plate=plate) for plate in plates if is_wildcard.any()]
    return pd.concat([platemap[~is_wildcard], *copies]).drop_duplicates(PLATE_WELL_KEY, ignore_index=True)
