"""Map one distance matrix by one method, in each number of dimensions."""

from typing import Any

import numpy as np
import pandas as pd

from medml.config import Config
from medml.errors import warn
from medml.explore import condensed
from medml.explore.classical import classical_mds, compute_eigenvalues
from medml.explore.sampling import subsample_indices
from medml.explore.stress import classify_stress, fit_proportional_stress, suggest_dimension_count
from medml.steps.distance import read_distances, refuse_too_many
from medml.steps.files import Paths
from medml.steps.shards import Shard
lazy from medml.explore.iterative import iterative_mds

SHEPARD_PAIRS = 2000


def embed_samples(inputs: Paths, outputs: Paths, config: Config, metric: str, method: str) -> None:
    part = Shard(outputs["shard"], metric, method)
    distances, table = read_distances(inputs)
    if len(table) < 2:
        return part.write_summary(skipped="There are fewer than 2 samples.")
    refuse_too_many(len(table), method)
    start = classical_mds(distances, config.mds.dimensions).points
    pairs = subsample_indices(SHEPARD_PAIRS, len(distances), np.random.default_rng(config.seed))
    maps, facts = [start[:, :count] for count in range(1, start.shape[1] + 1)], {}
    if method == "classical":
        stresses, slopes = fit_proportional_stress(distances, start)
        disparities, facts = slopes[1] * distances[pairs], _write_spectrum(part, distances, config.seed)
    else:
        fits = [iterative_mds(distances, points, method == "nonmetric", pairs) for points in maps]
        maps, stresses = [fit.points for fit in fits], np.array([fit.stress for fit in fits])
        disparities = fits[1].disparities
    for name, points in (("coordinates", maps[1]), ("coordinates_3d", maps[2])):
        part.write_table(name, table[["id"]].assign(**{f"dim{n}": axis for n, axis in enumerate(points.T, 1)}))
    fit = pd.DataFrame({"dimensions": range(1, len(maps) + 1), "stress": stresses})
    part.write_table("fit", fit.assign(grade=fit["stress"].map(classify_stress)))
    first, second = condensed.get_pair_indices(pairs, len(table))
    shepard = {"distance": distances[pairs], "map_distance": np.linalg.norm(maps[1][first] - maps[1][second], axis=1)}
    part.write_table("shepard", pd.DataFrame(shepard).assign(disparity=disparities).sort_values(list(shepard)))
    if method == "nonmetric":
        _warn_of_degeneracy(part, len(table), **shepard)
    return part.write_summary(
        samples=len(table),
        stress=stresses[1],
        grade=classify_stress(stresses[1]),
        suggested_dimensions=suggest_dimension_count(stresses.tolist()),
        pairs=len(distances),
        shepard_pairs=len(pairs),
        **facts,
    )


def _write_spectrum(part: Shard, distances: np.ndarray, seed: int) -> dict[str, Any]:
    values = compute_eigenvalues(distances, seed)
    shares = values / (np.abs(values).sum() or 1)
    table = pd.DataFrame({"axis": range(1, len(values) + 1), "eigenvalue": values, "share": shares})
    part.write_table("eigenvalues", table)
    return {
        "spectrum_samples": len(values),
        "negative_eigenvalues": int((values < 0).sum()),
        "negative_share": float(np.abs(shares[shares < 0]).sum()),
        "share_2d": float(shares[:2].sum()),
    }


def _warn_of_degeneracy(part: Shard, samples: int, distance: np.ndarray, map_distance: np.ndarray) -> None:
    """A map can keep the order of the distances in ways that say nothing, and its stress is then near 0."""
    name = f"The non-metric map of the {part.metric} distances"
    touching = [np.mean(each <= 0.01 * each.max()) for each in (distance, map_distance)]
    if samples <= 8:
        warn(f"{name} has only {samples} samples. So few fit almost any order, and low stress means little.")
    elif touching[1] - touching[0] > 0.1:
        warn(f"{name} has collapsed groups of samples into points, so its low stress misleads. Read the metric map.")
