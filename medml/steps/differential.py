"""differential: test each feature for a difference between the classes, with the batch as a covariate."""

from contextlib import suppress

import numpy as np
import pandas as pd

from medml.config import Config
from medml.design.group_detection import is_batch_column
from medml.design.groups import Grouping, infer_groups
from medml.design.intensities import is_linear_intensity
from medml.errors import MedmlError, format_truncated_list, warn
from medml.io.feature_tables.annotations import read_feature_annotations
from medml.io.results import read_result, write_table
from medml.io.samples import read_samples
from medml.io.tables.number_parsing import parse_numeric_column
from medml.learn.dataset import rank_within_class
from medml.learn.differential import compare_classes
from medml.numerics.spacing import select_spaced_indices
from medml.steps.files import Paths, read_json, write_json
from medml.steps.training_data import resolve_group, select_features

FALSE_DISCOVERY_RATE = 0.05
MAX_HEAT_MAP_FEATURES = 40
MAX_HEAT_MAP_SAMPLES = 200


def compare_features(inputs: Paths, outputs: Paths, config: Config) -> None:
    samples, table_summary = read_samples(inputs["samples"]), read_json(inputs["table_facts"])
    metadata, batch, is_regression = samples.metadata, table_summary["batch"], config.train.task == "regression"
    features = select_features(samples.features, config.train.features).select_dtypes("number")
    is_raw = table_summary["samples_in"] == "columns" and table_summary["log"] == "none"
    if is_logged_here := is_raw and not table_summary["counts"] and is_linear_intensity(features.to_numpy()):
        features = features.add(float(features.eq(0).to_numpy().any())).pipe(np.log2)
    labels = parse_numeric_column(metadata, "label", "In the labels") if is_regression else metadata["label"]
    grouping = _infer_subjects(metadata, config.cv.group, batch)
    result = compare_classes(
        features,
        labels,
        metadata[batch] if batch else None,
        grouping.codes,
        is_regression=is_regression,
        has_trend=table_summary["counts"],
    )
    table = result.table.sort_values("p", kind="stable")
    if untested := [name for name, t in table.groupby("class")["t"] if t.isna().all()]:
        cause = f"the batch ('{batch}') explains the same difference, or " if batch else ""
        warn(
            f"No feature could be tested for {format_truncated_list(filter(None, untested)) or 'the label'}: "
            f"{cause}there are no replicates."
        )
    coefficients = read_result(inputs["coefficients"], ["feature", "class"])
    weights = table.merge(coefficients, "left", ["feature", "class"])["scaled"].astype(float)
    table["weight"] = (weights.fillna(0) if len(coefficients) else weights).to_numpy()
    if len(annotations := read_feature_annotations(inputs["annotations"])):
        table = table.join(annotations, on="feature")
    write_table(table, outputs["features"])
    write_table(_build_heat_map(table, features, metadata, labels), outputs["heat_map"])
    is_significant = table["q"] < FALSE_DISCOVERY_RATE
    summary = {
        "features": features.shape[1],
        "significant": int(table["feature"][is_significant].nunique()),
        "fdr": FALSE_DISCOVERY_RATE,
        "batch": batch,
        "subject": grouping.name if grouping.group_count < len(metadata) else None,
        "paired": result.is_paired,
        "moderated": bool(result.prior_df > 0),
        "trend": table_summary["counts"],
        "logged_here": is_logged_here,
        "is_log2": is_logged_here or table_summary["counts"] or table_summary["log"] in ("log2", "log2p1"),
    }
    write_json(summary, outputs["facts"])


def _infer_subjects(metadata: pd.DataFrame, group: str, batch: str | None) -> Grouping:
    """Return the samples that are repeats of each other. A batch is a covariate, even where it defines the folds."""
    group = resolve_group(group, list(metadata))
    candidates = metadata[[name for name in metadata if not metadata[name].equals(metadata["label"])]]
    with suppress(MedmlError):  # All samples are of one subject.
        return infer_groups(candidates, "auto" if group == batch or is_batch_column(group) else group)
    return infer_groups(metadata, "none")


def _build_heat_map(
    table: pd.DataFrame, features: pd.DataFrame, metadata: pd.DataFrame, labels: pd.Series
) -> pd.DataFrame:
    """Return z-scores of each class's most raised features, for samples in the order of their labels."""
    ranked = table.dropna(subset="t")
    ranked = ranked.sort_values("t", ascending=False, key=abs if labels.dtype.kind == "f" else None, kind="stable")
    if labels.dtype.kind != "f":
        ranked = ranked[ranked["t"] > 0]
    ranked = ranked.iloc[np.argsort(rank_within_class(ranked["class"].to_numpy()), kind="stable")]
    names = ranked.drop_duplicates("feature")[:MAX_HEAT_MAP_FEATURES].sort_values(
        ["class", "t"], ascending=[True, False]
    )
    rows = np.argsort(labels.to_numpy(), kind="stable")
    rows = rows[select_spaced_indices(len(rows), MAX_HEAT_MAP_SAMPLES)]
    columns = (features[name] for name in names["feature"])
    z_scores = [((column.iloc[rows] - column.mean()) / column.std()).to_numpy() for column in columns]
    samples = metadata[["id", "label"]].iloc[np.tile(rows, len(names))]
    return samples.assign(feature=names["feature"].to_numpy().repeat(len(rows)), z=np.ravel(z_scores))
