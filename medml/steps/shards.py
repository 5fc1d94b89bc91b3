"""Clustering and MDS scatter into a job per metric and method. Each writes a shard, and the shards are aggregated.

Aggregation works on bytes, so it needs neither pandas nor memory for the tables.
"""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

lazy import pandas as pd

from medml.config import Config
from medml.errors import format_truncated_list, warn
from medml.steps.files import Paths, read_json, write_json
lazy from medml.io.results import write_table

# The header of each aggregated table, which is all that is written if no shard contains the table.
_HEADERS = {
    "agreement": "metric,method,cluster,label,count",
    "assignments": "id,metric,method,cluster",
    "clusters": "metric,method,cluster,size,silhouette,stability",
    "edges": "metric,method,parent,child,length",
    "heat_map_distances": "metric,method,row,column,distance",
    "heat_map_features": "metric,method,feature,position,z",
    "heat_map_samples": "id,metric,method,position",
    "merges": "metric,method,left,right,height,size",
    "samples": "id,metric,method,label,cluster,silhouette",
    "silhouettes": "metric,method,k,silhouette",
    "coordinates": "id,metric,method,dim1,dim2",
    "coordinates_3d": "id,metric,method,dim1,dim2,dim3",
    "eigenvalues": "metric,method,axis,eigenvalue,share",
    "fit": "metric,method,dimensions,stress,grade",
    "shepard": "metric,method,distance,map_distance,disparity",
}


@dataclass(frozen=True)
class Shard:
    directory: Path
    metric: str
    method: str

    def __post_init__(self) -> None:
        self.directory.mkdir()

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        self.write_chunks(name, [table])

    def write_chunks(self, name: str, chunks: Iterable[pd.DataFrame]) -> None:
        """Write one table a chunk at a time, with the metric and method before all columns but `id`."""
        with (self.directory / f"{name}.csv").open("wb") as file:
            for chunk in chunks:
                id_columns = ["id"] if "id" in chunk else []
                columns = [*id_columns, "metric", "method", *chunk.columns.drop(id_columns)]
                table = chunk.assign(metric=self.metric, method=self.method)[columns]
                write_table(table, file, include_header=not file.tell())

    def mark_skipped(self, outputs: Paths) -> None:
        if "newick" in outputs:
            outputs["newick"].touch()
        self.write_summary(skipped="There are fewer than 2 samples.")

    def write_summary(self, **summary: Any) -> None:
        values = {name: None if value != value else value for name, value in summary.items()}  # JSON has no NaN
        write_json({"metric": self.metric, "method": self.method} | values, self.directory / "facts.json")


def aggregate_clusters(
    inputs: Paths, outputs: Paths, config: Config, metrics_without_kmeans: Sequence[str] = ()
) -> None:
    notes = []
    if metrics_without_kmeans:
        metrics = format_truncated_list(metrics_without_kmeans, 9)
        notes.append(f"k-means was not run on {metrics} distances: it needs features and Euclidean distance.")
        if not any(shard.name.endswith(".kmeans") for shard in inputs["shards"]):
            warn(notes[0])
    _aggregate_shards(inputs["shards"], outputs, notes=notes)


def aggregate_embeddings(inputs: Paths, outputs: Paths, config: Config) -> None:
    _aggregate_shards(inputs["shards"], outputs)


def _aggregate_shards(shards: list[Path], outputs: Paths, **summary: Any) -> None:
    for name in outputs.keys() - {"facts"}:
        if paths := [path for shard in shards if (path := shard / f"{name}.csv").exists()]:
            _concatenate_csv(paths, outputs[name])
        else:
            outputs[name].write_text(_HEADERS[name] + "\n")
    write_json({"runs": [read_json(shard / "facts.json") for shard in shards], **summary}, outputs["facts"])


def _concatenate_csv(paths: Iterable[Path], target_path: Path) -> None:
    with target_path.open("wb") as target:
        for path in paths:
            with path.open("rb") as source:
                if target.tell():
                    source.readline()
                shutil.copyfileobj(source, target)
