"""The steps `preprocess` and `features` of a study that starts from a table."""

from collections.abc import Sequence

import pandas as pd

from medml.config import Config
from medml.design.column_roles import ColumnRole
from medml.errors import MedmlError, format_truncated_list, warn
from medml.io.feature_tables.annotations import build_feature_annotations
from medml.io.feature_tables.counts import find_counts, normalize_table
from medml.io.feature_tables.preprocessing import find_uninformative_features, transform_features
from medml.io.feature_tables.read import load_feature_table
from medml.io.results import write_table
from medml.io.samples import read_samples, write_samples
from medml.schema.features import Samples
from medml.steps.files import Paths, read_json, write_json
lazy from medml.io.models import read_model

# The user may have intended a column with one of these roles as a feature.
_UNCERTAIN_ROLES = (ColumnRole.ID, ColumnRole.ROW_NUMBER, ColumnRole.GROUP_OR_SPLIT, ColumnRole.FREE_TEXT)


def preprocess_table(inputs: Paths, outputs: Paths, config: Config, named_columns: Sequence[str] = ()) -> None:
    """Read the table and take logarithms. `named_columns` are the columns that the config names outside `table`."""
    assert config.table is not None
    pipeline = read_model(config.predict.model).pipeline if config.predict.model else None
    table = load_feature_table(config.table, named_columns, pipeline.encoder if pipeline else None)
    samples, roles = table.samples, table.roles
    is_count = find_counts(table, config.table, pipeline)
    log = "none" if is_count.any() else config.preprocess.log  # Counts become logarithms when they are normalized.
    features, infinite_count = transform_features(samples.features, log)
    names = [name for name, role in roles.items() if role in _UNCERTAIN_ROLES and name != table.batch]
    if uncertain := [f"'{name}' ({roles[name]})" for name in names]:
        warn(f"Columns not used as features, unless listed in table.features: {format_truncated_list(uncertain, 10)}.")
    write_samples(Samples(samples.metadata, features), outputs["table"], allow_packing=True)
    write_table(pd.DataFrame(roles.items(), columns=["column", "reason"]), outputs["columns"])
    annotations = build_feature_annotations(list(features), table.feature_annotations, config.table.feature_annotations)
    write_table(annotations, outputs["annotations"])
    categories = list(features.select_dtypes("category"))
    summary = {
        "samples": len(samples),
        "numeric": features.shape[1] - len(categories),
        "categories": categories,
        "metadata": list(samples.metadata),
        "missing": int(features.isna().to_numpy().sum()),
        "infinite": infinite_count,
        "log": log,
        "format": table.table_format.name,
        "samples_in": "columns" if table.is_transposed else "rows",
        "counts": bool(is_count.any()),
        "covariates": list(features.columns[~is_count]) if is_count.any() else [],
        "batch": table.batch,
        "annotated": int(annotations["symbol"].ne("").sum()),
    }
    write_json(summary, outputs["facts"])


def filter_features(inputs: Paths, outputs: Paths, config: Config) -> None:
    """Drop and list the constant and empty features, and normalize read counts. Models normalize their own."""
    samples = read_samples(inputs["table"])
    # A feature that is constant in new samples may have varied in a saved model's training samples.
    dropped = {} if config.predict.model else find_uninformative_features(samples.features)
    features = samples.features.drop(columns=list(dropped))
    if features.columns.empty:
        raise MedmlError(f"No feature differs between the table's {len(samples):,} samples.")
    if dropped:
        warn(f"Constant or empty columns were dropped (preprocess/dropped.csv): {format_truncated_list(dropped)}.")
    if (summary := read_json(inputs["facts"]))["counts"]:
        labels = samples.metadata.get("label")
        features, unexpressed = normalize_table(features, summary["covariates"], labels, not config.predict.model)
        dropped |= dict.fromkeys(unexpressed, "too few reads")
    if len(empty_samples := samples.metadata["id"][features.isna().to_numpy().all(axis=1)]):
        warn(f"These samples have no value for any feature: {format_truncated_list(empty_samples)}.")
    write_samples(Samples(samples.metadata, features), outputs["features"])
    write_table(pd.DataFrame(dropped.items(), columns=["column", "reason"]), outputs["dropped"])
