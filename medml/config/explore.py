"""Distances, clustering and MDS."""

from typing import Annotated, Literal

from pydantic import Field

from medml.config.base import Section, UniqueList

Metric = Literal[
    "euclidean", "manhattan", "minkowski", "chebyshev", "cosine", "pearson", "spearman",
    "tanimoto", "shared_fraction", "mutual_information",
]  # fmt: skip


class TopVariance(Section):
    top_variance: int = Field(ge=1, description="The number of features, those with the largest variance.")


class Distance(Section):
    features: Literal["model"] | Annotated[UniqueList[str], Field(min_length=1)] | TopVariance | None = Field(
        None,
        description="The features to compare by: the saved `model`'s, a list, or `{top_variance: 500}`. Default: all.",
    )
    metrics: UniqueList[Metric] = Field(["euclidean"], min_length=1, description="One matrix for each.")
    r: float = Field(3, ge=0.1, le=32, description="The exponent of `minkowski`.")
    bins: Annotated[int, Field(ge=2, le=32)] | None = Field(
        None, description="Bin count of `mutual_information`. Default: the cube root of the feature count, 2 to 16."
    )
    scale: Literal["auto", "zscore", "robust", "none"] = Field(
        "auto", description="How features are scaled. `auto` is `zscore`, but `none` for binary metrics and profiles."
    )
    max_samples: int = Field(5000, ge=2, description="A larger study is subsampled to this many samples, by `seed`.")
    unit: Literal["auto", "sample", "well", "treatment"] = Field(
        "auto", description="What is compared. `auto` is `treatment` if `profiles.treatment` is set, else `train.unit`."
    )


class Cluster(Section):
    methods: UniqueList[Literal["single", "complete", "average", "centroid", "ward", "kmeans"]] = Field(
        ["average", "kmeans"], description="Each runs on each metric, but `kmeans` only on `euclidean`."
    )
    k: Literal["auto"] | Annotated[int, Field(ge=2, le=1000)] = Field(
        "auto", description="The number of clusters. `auto` takes the best silhouette from 2 to `max_k`."
    )
    max_k: int = Field(10, ge=2, le=50, description="The largest cluster count that `k: auto` tries.")
    bootstraps: int = Field(25, ge=5, le=10_000, description="The number of resamples for cluster stability.")
    trees: UniqueList[Literal["spanning_tree", "neighbour_joining"]] = Field(
        [], description="Further trees to build on each metric. They are not cut into clusters."
    )


class Mds(Section):
    methods: UniqueList[Literal["classical", "metric", "nonmetric"]] = Field(
        ["classical"], description="Each runs on each metric."
    )
    dimensions: int = Field(5, ge=3, le=20, description="Stress is measured in 1 up to this many dimensions.")
    color_by: UniqueList[str] = Field(
        [], description="Columns or features by which the report can colour the map, besides a table's metadata."
    )
