"""Select the samples to explore, then compute a distance matrix for each metric and check its metric axioms."""

import numpy as np
import pandas as pd

from medml.config import Config
from medml.config.explore import TopVariance
from medml.config.memory import describe_memory_shortage
from medml.errors import MedmlError, warn
from medml.explore import condensed, proximity
from medml.explore.metric_axioms import check_metric_axioms, warn_of_violations
from medml.explore.precomputed import convert_to_distances
from medml.explore.preprocessing import choose_scale, prepare_points, select_top_variance
from medml.explore.sampling import subsample_ids
from medml.io.feature_tables.annotations import read_feature_annotations, resolve_feature_names
from medml.io.matrices import read_matrix
from medml.io.results import read_result, write_table
from medml.io.samples import read_samples, write_samples
from medml.schema.features import Samples, concatenate_samples
from medml.steps.files import Paths, write_json
lazy from medml.io.models import read_model

MAX_CSV_SAMPLES = 500  # above this, matrix.csv contains only its header


def select_samples(inputs: Paths, outputs: Paths, config: Config, unit: str = "sample") -> None:
    labels = None
    if inputs.get("labels"):
        labels = read_samples(inputs["labels"], []).metadata.drop_duplicates("id").set_index("id")["label"]
    id_chunks = (read_samples(path, []).metadata["id"] for path in inputs["samples"])
    selected_ids, total_count = subsample_ids(id_chunks, config.distance.max_samples, config.seed, labels)
    validate_memory(len(selected_ids))
    chunks = [chunk.take(chunk.metadata["id"].isin(selected_ids)) for chunk in map(read_samples, inputs["samples"])]
    samples = concatenate_samples([chunk for chunk in chunks if len(chunk)] or chunks[:1])
    feature_count = samples.features.shape[1]
    if config.distance.features:
        samples = Samples(samples.metadata, samples.features[_select_features(samples.features, inputs, config)])
    write_samples(samples, outputs["samples"], allow_packing=True)
    table = samples.metadata.drop(columns="label", errors="ignore")
    table.insert(1, "label", "" if labels is None else labels.astype(str).reindex(table["id"]).fillna("").to_numpy())
    _write_sample_table(outputs, table, total_count, unit, config.seed, feature_count)


def _select_features(features: pd.DataFrame, inputs: Paths, config: Config) -> pd.Index:
    """Resolve `distance.features`. The design stage has no trained model yet, and takes all features for its own."""
    selection, names = config.distance.features, features.columns
    if isinstance(selection, TopVariance):
        return select_top_variance(features, selection.top_variance)
    if isinstance(selection, list):
        symbols = read_feature_annotations(inputs.get("annotations"))["symbol"]
        return resolve_feature_names(selection, names, symbols, "distance.features")
    if path := config.predict.model or inputs.get("model"):
        names = names.intersection(read_model(path).pipeline.encoder.features, sort=False)
        if names.empty:
            raise MedmlError(
                "distance.features is model, but the samples to compare have none of the model's features."
            )
    return names


def compute_distances(inputs: Paths, outputs: Paths, config: Config, metric: str, unit: str = "sample") -> None:
    settings, samples = config.distance, read_samples(inputs["samples"])
    ids, features = samples.metadata["id"].tolist(), samples.features
    scale = choose_scale(features, metric, settings.scale, is_normalized=unit != "sample")
    points = prepare_points(features, ids, metric, scale)
    bin_count = settings.bins or proximity.choose_bin_count(points.shape[1])
    distances = proximity.distances(points, metric, settings.r, bin_count) if len(ids) > 1 else np.empty(0)
    summary = {
        "metric": metric,
        "definition": proximity.METRIC_DEFINITIONS[metric].format(r=settings.r, bins=bin_count),
        "scale": scale,
        "features": features.shape[1],
        "imputed": int(features.replace([np.inf, -np.inf], np.nan).isna().to_numpy().sum()),
    }
    _write_matrix(outputs, distances, ids, summary, config.seed)


def import_distances(inputs: Paths, outputs: Paths, config: Config) -> None:
    assert config.distances is not None
    ids, matrix = read_matrix(config.distances.path)
    try:
        matrix, definition = convert_to_distances(matrix, ids, config.distances.kind)
    except MedmlError as error:
        raise MedmlError(f"{config.distances.path}: {error}") from None
    table = pd.DataFrame({"id": ids, "label": ""})
    selected_ids, total_count = subsample_ids([table["id"]], config.distance.max_samples, config.seed)
    validate_memory(len(selected_ids))
    is_selected = table["id"].isin(selected_ids).to_numpy()
    table, matrix = table[is_selected], matrix[np.ix_(is_selected, is_selected)]
    _write_sample_table(outputs, table, total_count, "sample", config.seed)
    summary = {"metric": "given", "definition": definition, "scale": "none", "features": 0, "imputed": 0}
    _write_matrix(outputs, condensed.from_square(matrix), table["id"].tolist(), summary, config.seed, matrix)


def read_distances(inputs: Paths) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the memory-mapped condensed distances, and the table of their samples."""
    return np.asarray(np.load(inputs["distances"], mmap_mode="r")), read_result(inputs["table"], text=["label"])


def validate_memory(sample_count: int, *methods: str) -> None:
    if message := describe_memory_shortage(sample_count, *methods):
        raise MedmlError(message)


def _write_sample_table(
    outputs: Paths, table: pd.DataFrame, total_count: int, unit: str, seed: int, feature_count: int = 0
) -> None:
    write_table(table, outputs["table"])
    if total_count < 2:
        warn(f"Clustering and MDS need at least 2 samples, and this study has {total_count}.")
    summary = {"unit": unit, "total": total_count, "samples": len(table), "sampled": len(table) < total_count}
    summary |= {"labelled": int(table["label"].ne("").sum()), "seed": seed, "features": feature_count}
    write_json(summary, outputs["sample_facts"])


def _write_matrix(
    outputs: Paths, distances: np.ndarray, ids: list[str], summary: dict, seed: int, source: np.ndarray | None = None
) -> None:
    """`source` is the precomputed square matrix, if the distances came from one."""
    if not np.isfinite(distances @ distances):
        raise MedmlError(f"The squared {summary['metric']} distances overflow float64. Set distance.scale to zscore.")
    checks = check_metric_axioms(distances, ids, seed, source)
    if source is not None:
        warn_of_violations(checks)
    np.save(outputs["distances"], distances)
    is_exported = 1 < len(ids) <= MAX_CSV_SAMPLES
    square = pd.DataFrame(condensed.to_square(distances), ids, ids) if is_exported else pd.DataFrame()
    write_table(square.reset_index(names="id", allow_duplicates=True), outputs["matrix"])
    write_table(pd.DataFrame(checks), outputs["diagnosis"])
    write_json(summary, outputs["facts"])
