"""Cluster one distance matrix by one method, or build one of `cluster.trees` from it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from medml.config import Config
from medml.config.explore import Cluster
from medml.errors import warn
from medml.explore import condensed, hierarchy, kmeans, trees, validity
from medml.explore.clustering import Clustering, cut_tree, list_cluster_counts, partition_by_kmeans
from medml.explore.dendrogram import compute_cophenetic_correlation, compute_leaf_order
from medml.explore.preprocessing import PointEncoder
from medml.io.samples import read_samples
from medml.numerics.chunks import list_chunks
from medml.numerics.spacing import select_spaced_indices
from medml.steps.distance import read_distances, validate_memory
from medml.steps.files import Paths, read_json
from medml.steps.shards import Shard
lazy from medml.explore.classical import is_euclidean
lazy from medml.explore.incomplete import impute_from_neighbors
lazy from medml.explore.neighbor_joining import build_neighbor_joining_tree

MAX_HEAT_MAP_SAMPLES = 120
MAX_HEAT_MAP_FEATURES = 40
_ASSIGNMENT_CHUNK_VALUE_COUNT = 1 << 20


def cluster_samples(inputs: Paths, outputs: Paths, config: Config, metric: str, method: str) -> None:
    shard, settings = Shard(outputs["shard"], metric, method), config.cluster
    distances, table = read_distances(inputs)
    if len(table) < 2:
        return shard.mark_skipped(outputs)
    ks = list_cluster_counts(len(table), settings.max_k) if settings.k == "auto" else [settings.k]
    if method == "kmeans":
        encoder, points = _encode_features(inputs, distances)
        clustering = partition_by_kmeans(points, distances, ks, settings.bootstraps, config.seed)
        summary = _assign_all_samples(inputs, shard, clustering, encoder, points)
    else:
        if method in hierarchy.EUCLIDEAN_METHODS and metric != "euclidean" and not is_euclidean(distances):
            warn(
                f"{method.capitalize()} linkage assumes Euclidean distances, and the {metric} distances are not, so "
                "its heights have no geometric meaning. Average linkage (cluster.methods) makes no such assumption."
            )
        # A copy-on-write mapping, so that the only matrix that is allocated is the working copy.
        merges = hierarchy.linkage(np.load(inputs["distances"], mmap_mode="c"), method, overwrite=True)
        clustering = cut_tree(merges, distances, method, ks, settings.bootstraps, config.seed)
        dtypes = {"left": int, "right": int, "height": float, "size": int}
        shard.write_table("merges", pd.DataFrame(merges, columns=list(dtypes)).astype(dtypes))
        shard.write_table("assignments", table[["id"]].assign(cluster=clustering.clusters + 1))
        outputs["newick"].write_text(trees.format_newick(trees.compute_dendrogram_edges(merges), table["id"].tolist()))
        _write_heat_maps(inputs, shard, distances, clustering, compute_leaf_order(merges), table)
        summary = {
            "assigned": len(table),
            "cophenetic_correlation": compute_cophenetic_correlation(merges, distances),
            "inversions": int((np.diff(merges[:, 2]) < 0).sum()),
        }
    if settings.k not in ("auto", k := len(clustering.sizes)):
        warn(f"cluster.k is {settings.k}, but there are only {k} distinct samples, so k = {k} was used.")
    return shard.write_summary(**_write_validity_tables(shard, clustering, table, settings), **summary)


def build_tree(inputs: Paths, outputs: Paths, config: Config, metric: str, method: str) -> None:
    shard = Shard(outputs["shard"], metric, method)
    distances, table = read_distances(inputs)
    if len(table) < 2:
        return shard.mark_skipped(outputs)
    if method == "spanning_tree":
        edges = trees.build_spanning_tree(distances)
    else:
        validate_memory(len(table), method)
        edges = build_neighbor_joining_tree(distances)
    shard.write_table("edges", pd.DataFrame(edges._asdict()))
    outputs["newick"].write_text(trees.format_newick(edges, table["id"].tolist()))
    return shard.write_summary(length=float(edges.length.sum()), negative_edges=int((edges.length < 0).sum()))


def _assign_all_samples(
    inputs: Paths, shard: Shard, clustering: Clustering, encoder: PointEncoder, points: np.ndarray
) -> dict:
    """Write the nearest k-means center of every sample of the study, and return the k-means summary."""
    origin, centers = points.mean(axis=0), clustering.compute_means(points)
    sizes = np.zeros(len(centers), int)

    def iter_assignments() -> Iterator[pd.DataFrame]:
        for samples in map(read_samples, inputs["all_samples"]):
            for rows in list_chunks(len(samples), points.shape[1], _ASSIGNMENT_CHUNK_VALUE_COUNT):
                encoded = encoder.transform(samples.features.iloc[rows])
                clusters = kmeans.find_nearest_observed_center(encoded - origin, centers - origin)
                sizes[:] += np.bincount(clusters, minlength=len(centers))
                yield samples.metadata[["id"]].iloc[rows].assign(cluster=clusters + 1)

    shard.write_chunks("assignments", iter_assignments())
    return {
        "assigned": int(sizes.sum()),
        "assigned_sizes": sizes.tolist(),
        "within": float(((points - centers[clustering.clusters]) ** 2).sum()),
        "restarts": kmeans.RESTART_COUNT,
        "restart_samples": kmeans.count_restart_samples(len(points), len(centers)),
    }


def _encode_features(inputs: Paths, distances: np.ndarray) -> tuple[PointEncoder, np.ndarray]:
    """Encode the selected samples with the scale of their distances, and fill in missing values from near samples."""
    features = read_samples(inputs["samples"]).features
    encoder = PointEncoder.fit(features, read_json(inputs["facts"])["scale"])
    points = encoder.transform(features)
    return encoder, impute_from_neighbors(points, distances) if np.isnan(points).any() else points


def _write_validity_tables(shard: Shard, clustering: Clustering, table: pd.DataFrame, settings: Cluster) -> dict:
    """Write the silhouettes, the stabilities and the agreement with labels, and return their summary."""
    samples = table[["id", "label"]].assign(cluster=clustering.clusters + 1, silhouette=clustering.widths)
    shard.write_table("samples", samples)
    clusters = samples.groupby("cluster", as_index=False)["silhouette"].agg(size="size", silhouette="mean")
    shard.write_table("clusters", clusters.assign(stability=clustering.stability))
    shard.write_table("silhouettes", pd.DataFrame(clustering.silhouette_by_k.items(), columns=["k", "silhouette"]))
    labeled, adjusted_rand = samples[samples["label"] != ""], None
    if labeled["label"].nunique() > 1:
        shard.write_table("agreement", labeled.groupby(["cluster", "label"]).size().reset_index(name="count"))
        adjusted_rand = validity.compute_adjusted_rand(labeled["cluster"].to_numpy(), labeled["label"].to_numpy())
    verdict, reasons = validity.verdict(clustering.sizes, clustering.widths.mean(), clustering.stability)
    return {
        "k": len(clustering.sizes),
        "k_chosen": settings.k == "auto",
        "samples": len(table),
        "silhouette": float(clustering.widths.mean()),
        "verdict": verdict,
        "reasons": reasons,
        "bootstraps": settings.bootstraps,
        "bootstrap_samples": min(len(table), validity.MAX_BOOTSTRAP_SAMPLES),
        "labelled": len(labeled),
        "adjusted_rand": adjusted_rand,
    }


def _write_heat_maps(
    inputs: Paths, shard: Shard, distances: np.ndarray, clustering: Clustering, leaves: np.ndarray, table: pd.DataFrame
) -> None:
    """For evenly spaced leaves of the dendrogram, write the distances and the most discriminative features."""
    positions = select_spaced_indices(len(leaves), MAX_HEAT_MAP_SAMPLES)
    rows = leaves[positions]
    shard.write_table("heat_map_samples", table[["id"]].iloc[rows].assign(position=positions))
    square = pd.DataFrame(condensed.lookup_distances(distances, rows[:, None], rows), positions, positions)
    shard.write_table("heat_map_distances", square.stack().rename_axis(["row", "column"]).reset_index(name="distance"))
    if inputs.get("samples"):
        encoder, points = _encode_features(inputs, distances)
        columns, z_scores = clustering.select_features(points, MAX_HEAT_MAP_FEATURES)
        values = pd.DataFrame(z_scores[rows].T, np.array(encoder.one_hot_encoder.columns)[columns], positions).stack()
        shard.write_table("heat_map_features", values.rename_axis(["feature", "position"]).reset_index(name="z"))
