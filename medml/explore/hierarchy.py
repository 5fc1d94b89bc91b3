"""Agglomerative hierarchical clustering."""

import fastcluster
import numpy as np

from medml.errors import MedmlError, suggest_closest_name
from medml.explore import condensed

LINKAGE_METHODS = ("single", "complete", "average", "centroid", "ward")
EUCLIDEAN_METHODS = ("centroid", "ward")


def linkage(distances: np.ndarray, method: str, overwrite: bool = False) -> np.ndarray:
    """Build a dendrogram by agglomerative clustering.

    Parameters
    ----------
    distances : ndarray of float, shape (sample_count * (sample_count - 1) / 2,)
        Condensed distances.
    method : {"single", "complete", "average", "centroid", "ward"}
        "average" is UPGMA, and "ward" is R's `ward.D2`. "centroid" and "ward" assume Euclidean distances.
    overwrite : bool
        Allow `distances` to be used as working memory, which saves one copy.

    Returns
    -------
    merges : ndarray of float, shape (sample_count - 1, 4)
        SciPy's linkage matrix. Row m defines node `sample_count + m` by its left child, right child, height (in the
        unit of `distances`) and sample count. The nodes below `sample_count` are the samples.

    Raises
    ------
    MedmlError
        If `method` is unknown, or `distances` is not condensed.

    Examples
    --------
    >>> linkage(np.array([1.0, 5.0, 4.0]), "average").tolist()
    [[0.0, 1.0, 1.0, 2.0], [2.0, 3.0, 4.5, 3.0]]
    """
    if method not in LINKAGE_METHODS:
        raise MedmlError(f"Unknown linkage method '{method}'. {suggest_closest_name(method, LINKAGE_METHODS)}")
    if condensed.count_samples(distances) == 1:
        return np.empty((0, 4))
    return fastcluster.linkage(np.asarray(distances), method, preserve_input=not overwrite)


def cut_dendrogram(merges: np.ndarray, k: int) -> np.ndarray:
    """Return the k clusters, from 0, by merge order as in R's `cutree`. A cut by height fails on inversions."""
    sample_count = len(merges) + 1
    ancestors = np.arange(2 * sample_count - 1)
    ancestors[merges[: sample_count - k, :2].astype(int)] = np.arange(sample_count, 2 * sample_count - k)[:, None]
    for _ in range(sample_count.bit_length()):  # pointer jumping
        ancestors = ancestors[ancestors]
    return np.unique(ancestors[:sample_count], return_inverse=True)[1]
