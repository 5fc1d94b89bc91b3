"""Matching of ids between files, one of which another program has rewritten."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

_FILE_SUFFIXES = re.compile(
    r"(?i)([._-]?(Aligned|ReadsPerGene)\.\w.*"
    r"|([._-](sorted|sort|markdup|dedup|htseq|counts?))*(\.(bam|sam|cram|cel|raw|mzml|txt|tsv|tab|counts?))+(\.gz)?)$"
)


def strip_file_suffixes(name: str) -> str:
    """Return the sample's name in a path such as `bam/WT-1.sorted.bam`."""
    return _FILE_SUFFIXES.sub("", re.split(r"[/\\]", name)[-1]) or name


def _to_r_name(name: str) -> str:
    """Map a name and its result under R's `make.names` to one key: `24h-1` and `X24h.1`."""
    return re.sub(r"^X(?![A-Za-z])", "", re.sub(r"\W", ".", name))


def _to_loose_name(name: str) -> str:
    return _to_r_name(strip_file_suffixes(name)).replace("_", ".").casefold()


def match_names(names: Sequence[str], targets: Sequence[str]) -> np.ndarray:
    """Return the index of each of `names` in `targets`, or -1. A match that is not exact must be one to one."""
    left, right = pd.Series(names, dtype="str"), pd.Series(targets, dtype="str")
    unique = right.drop_duplicates()
    indices = np.append(unique.index, -1)[pd.Index(unique).get_indexer(pd.Index(left))]
    key: Callable[[str], str]
    for key in (_to_r_name, _to_loose_name):
        if not (indices < 0).any():
            break
        left_keys = left[indices < 0].map(key).drop_duplicates(keep=False)
        right_keys = unique[~unique.index.isin(indices)].map(key).drop_duplicates(keep=False)
        indices[left_keys.index] = np.append(right_keys.index, -1)[
            pd.Index(right_keys).get_indexer(pd.Index(left_keys))
        ]
    return indices


def match_key_column(table: pd.DataFrame, names: Sequence[str], preferred: str = "id") -> tuple[str, np.ndarray]:
    """Return the column of `table` that holds the most of `names`, and the row of each name in it, or -1."""
    exact_counts = {column: int(pd.Index(names).isin(table[column]).sum()) for column in table}
    columns = sorted(table, key=lambda column: (-exact_counts[column], column.casefold() != preferred.casefold()))
    candidates = columns[:1] if exact_counts[columns[0]] > len(names) / 2 else columns
    matches = {column: match_names(names, table[column].tolist()) for column in candidates}
    return max(matches.items(), key=lambda match: (match[1] >= 0).sum())
