"""A table's read counts: which features they are, and their normalization for exploring and testing."""

import numpy as np
import pandas as pd

from medml.config.tables import Table as Settings
from medml.design.counts import find_count_features
from medml.errors import MedmlError, format_truncated_list, warn
from medml.io.feature_tables.read import FeatureTable
from medml.numerics.read_counts import find_expressed_genes, normalize_counts
lazy from medml.learn.saved_model import FittedPipeline


def find_counts(table: FeatureTable, settings: Settings, pipeline: FittedPipeline | None = None) -> np.ndarray:
    """Flag the features that are read counts. The `pipeline` of a saved model decides for its samples."""
    features, metadata = table.samples.features, table.samples.metadata
    is_count = (features.dtypes == np.float64).to_numpy() & ~features.columns.isin(settings.features)
    if pipeline:
        if settings.counts not in (None, bool(pipeline.normalizer)):
            kind = "read counts" if pipeline.normalizer else "values that it does not normalize"
            raise MedmlError(f"predict.model was trained on {kind}. Remove table.counts, or train a new model.")
        is_gene = features.columns.isin(pipeline.count_features or [])
        is_count = (is_gene | is_count & ~features.columns.isin(pipeline.encoder.features)) & bool(pipeline.normalizer)
    elif settings.counts is False or settings.class_counts:
        is_count[:] = False
    elif not (settings.counts or table.table_format.has_counts):
        is_count[is_count] = not table.table_format.is_zero_missing and find_count_features(
            features.loc[:, is_count].to_numpy(float), has_wells="well" in metadata
        )
        if is_count.any():
            warn(
                "The features look like read counts, and were normalized to log2 counts per million. "
                "Set table.counts to true or false to confirm or prevent this."
            )
    counts = features.loc[:, is_count].to_numpy(float)
    if len(names := features.columns[is_count][(counts < 0).any(axis=0)]):
        raise MedmlError(
            f"The features must be raw read counts, but some are negative: {format_truncated_list(names)}. "
            "See table.counts."
        )
    if is_count.any() and np.nanmax(counts, initial=0) < 30 and np.mean(counts % 1 > 0) > 0.5:
        raise MedmlError("The features must be raw read counts, but they look like logarithms. See table.counts.")
    if is_count.any() and not (counts > 0).any():
        raise MedmlError("The features must be raw read counts, but no sample has a read. See table.counts.")
    return is_count


def normalize_table(
    features: pd.DataFrame, covariates: list[str], labels: pd.Series | None, drops_genes: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Return log2 counts per million, then the `covariates`; and the genes that were dropped for too few reads."""
    counts = features.drop(columns=covariates, errors="ignore")
    class_sizes = np.zeros(0) if labels is None else labels[labels != ""].value_counts().to_numpy()
    has_classes = 1 < len(class_sizes) <= class_sizes.sum() / 2  # not the values of a regression
    values = counts.to_numpy(float)
    is_kept = find_expressed_genes(values, class_sizes if has_classes else None) | (not drops_genes)
    normalized = pd.DataFrame(normalize_counts(values[:, is_kept]), columns=counts.columns[is_kept], copy=False)
    return normalized.join(features.filter(covariates)), counts.columns[~is_kept].tolist()
