"""Seeded subsampling, for studies too large for a distance matrix and matrices too large for an expensive check."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

_RESERVED_FRACTION = 0.2  # of the subsample, divided equally among the classes


def subsample_ids(
    id_chunks: Iterable[pd.Series], size: int, seed: int, labels: pd.Series | None = None
) -> tuple[set[str], int]:
    """Return up to `size` ids, and the total id count. `labels` is indexed by id.

    Ids are ranked by a seeded hash, so the result is independent of their order and chunking. A quota is reserved for
    each class, so a class smaller than its quota is included completely.
    """
    reserved_ids: list[str] = []
    if labels is not None and len(labels):
        class_quota = max(1, int(_RESERVED_FRACTION * size / labels.nunique()))
        ranked_labels = labels.iloc[np.argsort(_hash_ids(labels.index.to_numpy(object), seed))]
        reserved_ids = ranked_labels.groupby(ranked_labels.to_numpy()).head(class_quota).index.tolist()
    ids, hash_keys, total_count = np.empty(0, object), np.empty(0, np.uint64), 0
    for chunk in id_chunks:
        chunk_keys = _hash_ids(chunk.to_numpy(object), seed) >> np.uint64(1)
        chunk_keys[~chunk.isin(reserved_ids).to_numpy()] += np.uint64(1 << 63)  # sorts after every reserved id
        ids, hash_keys = np.append(ids, chunk.to_numpy(object)), np.append(hash_keys, chunk_keys)
        selected = np.argsort(hash_keys)[:size]
        ids, hash_keys, total_count = ids[selected], hash_keys[selected], total_count + len(chunk)
    return set(ids), total_count


def _hash_ids(ids: np.ndarray, seed: int) -> np.ndarray:
    return pd.util.hash_array(ids, hash_key=f"{seed:016d}", categorize=False)


def subsample_indices(size: int, total_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return up to `size` distinct random indices below `total_count`, in ascending order."""
    return np.arange(total_count) if total_count <= size else np.sort(rng.choice(total_count, size, replace=False))
