"""A config for a feature table or a ready matrix."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from medml.cli.init.draft import ConfigDraft, find_tables
from medml.cli.init.platemap import PLATEMAP_PATTERN, add_platemap
from medml.config.tables import Table
from medml.design.group_detection import is_group_column
from medml.design.intensities import is_linear_intensity
from medml.design.screen import find_treatment_columns
from medml.errors import MedmlError
from medml.io.feature_tables.annotations import build_feature_annotations
from medml.io.feature_tables.containers import open_container
from medml.io.feature_tables.counts import find_counts
from medml.io.feature_tables.read import FeatureTable, load_feature_table
from medml.io.matrices import read_matrix
from medml.io.tables.columns import find_column
from medml.io.tables.sheets import detect_file_format

_LABEL_NAMES = ("label", "class", "phenotype", "diagnosis", "outcome", "subtype", "species", "condition")
_STUDY_LABEL_NAMES = ("disease_state", "disease_status", "disease", "status", "genotype", "group", "treatment")
_GENE_COLUMN = re.compile(r"(?i)(gene|probe(set)?|ensembl|transcript|symbol|feature)s?([ _.]?(id|name|symbol))?|id_ref")
_MIN_CLASS_SIZE = 2


def add_table(draft: ConfigDraft, path: Path) -> None:
    with suppress(MedmlError):  # not a matrix
        _add_matrix(draft, path, read_matrix(path)[1])
        return
    settings: dict[str, Any] = {"path": str(path)}
    if _has_genes_in_rows(path):
        settings["samples_in"] = "columns"
    table = _read_table(settings)
    for sheet in find_tables([path.parent], r"sample|pheno|meta.?data|col.?data|clinical|annotation|series_matrix"):
        if sheet != path and "sample_sheet" not in settings:
            with suppress(MedmlError):  # it describes other samples
                table = _read_table(settings | {"sample_sheet": sheet})
                settings["sample_sheet"] = sheet
    samples = table.samples
    columns = pd.concat([samples.metadata, samples.features], axis=1)
    label = find_column(columns, *_LABEL_NAMES) or _find_label_column(table)

    draft.add_section("table")
    count = samples.features.shape[1] - (label in samples.features)
    draft.add_key("table.path", path, f"{len(samples):,} samples, {count:,} features")
    if table.is_transposed:
        draft.add_key("table.samples_in", "columns", table.table_format.name or "its rows seem to be genes")
    else:
        draft.suggest_key("table.samples_in", "columns", "if each column is a sample")
    if "sample_sheet" in settings:
        draft.add_key("table.sample_sheet", settings["sample_sheet"], "more columns, joined by id")
    _add_annotations(draft, path, table)
    if has_counts := find_counts(table, Table(path=path)).any():
        draft.add_key("table.counts", True, "read counts, which become log2 counts per million")
    if table.batch:
        draft.add_key("table.batch", table.batch, "batches are held out whole, and are a covariate of the tests")
    is_categorical = label and len(columns) >= _MIN_CLASS_SIZE * columns[label].nunique() > _MIN_CLASS_SIZE
    if is_categorical:
        draft.add_key("table.label", label, "the classes to learn; rows without one are predicted")
    else:
        draft.suggest_key("table.label", label or "class", "the column to learn")
        draft.suggest_key("table.metadata", ["batch"], "further columns that are not features")
        draft.suggest_key("train", {"task": "regression"}, "if that column is a quantity")
    directories = [path.parent, draft.directory]
    is_annotated = "well" in samples.metadata and not is_categorical and find_treatment_columns(samples.metadata)
    if is_annotated and not set(find_tables(directories, PLATEMAP_PATTERN)) - {path}:
        draft.add_key("screen", {"enabled": True}, "the table describes its wells, so it needs no plate map")
    elif "well" in samples.metadata:
        wells = samples.metadata.reindex(columns=["plate", "well"], fill_value="").drop_duplicates()
        add_platemap(draft, directories, wells)
    elif not has_counts:
        _add_logarithm(draft, table)


def _read_table(settings: dict[str, Any]) -> FeatureTable:
    return load_feature_table(Table.model_validate(settings, context={"directory": Path()}))


def _find_label_column(table: FeatureTable) -> str | None:
    """Return the column of an expression study that is named like a class, or else its only one with a few values."""
    if not table.is_transposed:
        return None
    metadata = table.samples.metadata.drop(columns=[table.batch], errors="ignore")
    names = [name for name in metadata if 1 < metadata[name].nunique() <= len(metadata) / _MIN_CLASS_SIZE]
    names = [name for name in names if not is_group_column(name)]
    return find_column(names, *_STUDY_LABEL_NAMES) or (names[0] if len(names) == 1 else None)


def _add_annotations(draft: ConfigDraft, path: Path, table: FeatureTable) -> None:
    candidates = [*sorted(path.parent.glob("GPL*")), *find_tables([path.parent], "annot|gene|probe|platform|feature")]
    for candidate in candidates if table.is_transposed else []:
        with suppress(MedmlError):  # it describes other features
            if candidate != path and candidate.is_file():
                symbols = build_feature_annotations(list(table.samples.features), pd.DataFrame(), candidate)["symbol"]
                if symbols.str.contains("[A-Za-z]").any():
                    draft.add_key("table.feature_annotations", candidate, "names for the features")
                    return


def _add_logarithm(draft: ConfigDraft, table: FeatureTable) -> None:
    values = table.samples.features.select_dtypes("number").to_numpy() if table.is_transposed else np.empty((0, 0))
    if is_linear_intensity(values):
        draft.add_key(
            "preprocess", {"log": "log2p1" if (values == 0).any() else "log2"}, "the values are not logarithms yet"
        )
    else:
        draft.suggest_key("preprocess", {"log": "log2"}, "for intensities")


def _add_matrix(draft: ConfigDraft, path: Path, matrix: np.ndarray) -> None:
    # A sample is nearest to itself: a similarity is greatest on the diagonal.
    is_similarity = np.nan_to_num(matrix.diagonal()).mean() > np.nanmean(matrix)
    draft.add_section("distances")
    draft.add_key("distances.path", path, f"a matrix of {len(matrix):,} samples")
    draft.add_key(
        "distances.kind", "similarity" if is_similarity else "distance", "distance or similarity: please check"
    )


def _has_genes_in_rows(path: Path) -> bool:
    """The first column is named for genes, or nameless above thousands of rows; and no column is a label or well."""
    if path.is_dir() or detect_file_format(path) == "sqlite":
        return False
    if not (table := open_container(path).table):
        return False
    first, (rows, columns) = table.names[0], table.body.shape
    is_gene_column = _GENE_COLUMN.fullmatch(first) or (not first and rows >= 2000)
    return bool(is_gene_column) and rows > columns and not find_column(table.names, *_LABEL_NAMES, "well")
