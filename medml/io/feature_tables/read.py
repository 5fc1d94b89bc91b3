"""Reading of a feature table, with its sample sheet, as metadata and features."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from medml.config.tables import Table as Settings
from medml.design.batches import find_batch_column
from medml.design.column_roles import FIELD_KEY_NAMES, PLATE_NAMES, ColumnRole
from medml.design.names import resolve_name_collision
from medml.design.wells import find_well
from medml.errors import MedmlError, format_truncated_list, warn
from medml.io.feature_tables.cellprofiler import read_image_metadata
from medml.io.feature_tables.containers import open_sheet
from medml.io.feature_tables.features import extract_features
from medml.io.feature_tables.formats import TableFormat
from medml.io.feature_tables.missing_values import clear_missing_labels, mask_missing_text
from medml.io.feature_tables.orientation import open_samples
from medml.io.feature_tables.sample_sheet import join_sample_sheet
from medml.io.tables.categories import normalize_class_names, normalize_variable, reject_dates
from medml.io.tables.columns import find_column, require_column
from medml.io.tables.table import Table, fill_missing_names
from medml.io.tables.well_columns import find_well_columns, parse_well_names
from medml.numerics.encoding import OneHotEncoder
from medml.schema.features import Samples

_GROUPING_ROLES = (ColumnRole.METADATA, ColumnRole.SUBJECT, ColumnRole.WELL_ANNOTATION, ColumnRole.DOSE_OR_TIME)


@dataclass(frozen=True)
class FeatureTable:
    """The samples of a table, and what was inferred in reading them."""

    samples: Samples
    roles: dict[str, ColumnRole]  # of the columns that are not features
    table_format: TableFormat
    is_transposed: bool
    batch: str | None  # a column of the metadata
    feature_annotations: pd.DataFrame  # those in the table's own file, indexed by feature


def read_feature_table(settings: Settings, keep: Iterable[str] = ()) -> Samples:
    """Read a feature table and split its columns into metadata and features, as described in docs/reference/tables.md.

    Parameters
    ----------
    settings : medml.config.tables.Table
        The keys of the config section `table`.
    keep : iterable of str
        Further columns to treat as metadata, under these names. Names that the table lacks are ignored.

    Returns
    -------
    samples : Samples
        `metadata` (text; `id` first, and `label` if configured) and `features` (floats and categories), each with one
        row per sample.

    Examples
    --------
    >>> from medml.config.tables import Table
    >>> samples = read_feature_table(Table(path="config/examples/breast_cancer.csv", label="diagnosis"))
    >>> samples.features.shape
    (569, 30)
    >>> samples.metadata["label"].value_counts().to_dict()
    {'benign': 357, 'malignant': 212}
    """
    return load_feature_table(settings, keep).samples


def load_feature_table(
    settings: Settings, keep: Iterable[str] = (), encoder: OneHotEncoder | None = None
) -> FeatureTable:
    """Like `read_feature_table`, with what was inferred.

    The columns of a saved model's `encoder` remain numeric or categorical features, for any number of samples.
    """
    source = open_samples(settings)
    table, ids = source.table, source.ids
    if source.is_transposed:
        settings = settings.model_copy(update={"samples_in": "columns"})
    if source.has_decimal_commas and settings.decimal == "auto":
        settings = settings.model_copy(update={"decimal": "comma"})
    sheets = (
        [fill_missing_names(open_sheet(settings.sample_sheet, describes_samples=True))] if settings.sample_sheet else []
    )
    if embedded := source.sample_sheet:  # The user's sheet may correct its columns.
        is_kept = np.array(
            [name == "id" or not any(name in sheet.names for sheet in sheets) for name in embedded.names]
        )
        sheets.append(
            Table(np.array(embedded.names)[is_kept].tolist(), embedded.header[:, is_kept], embedded.body[:, is_kept])
        )
    images = pd.DataFrame()
    if settings.image_table and "ImageNumber" in table.names:
        image_numbers = table.to_frame([table.names.index("ImageNumber")])["ImageNumber"]
        images = read_image_metadata(settings.image_table, image_numbers).drop(columns=table.names, errors="ignore")
    names = [*table.names, *(name for sheet in sheets for name in sheet.names), *images]
    settings = _resolve_column_names(settings, names)
    if encoder:
        numeric, categorical = [*settings.features, *encoder.numeric_features], [*settings.categories, *encoder.levels]
        settings = settings.model_copy(update={"features": numeric, "categories": categorical})
    kept_columns = {name: column for name in keep if (column := find_column(names, name))}
    batch = (
        None
        if settings.batch in (None, "none")
        else require_column(names, settings.batch, settings.path, "table.batch")
    )
    kept_columns |= {batch: batch} if batch else {}
    metadata_columns = {ids.name, settings.label, *settings.metadata, *kept_columns.values()}

    has_wells = _has_wells(table) or bool(find_well_columns(images))
    features, roles = extract_features(table, settings, metadata_columns, has_wells, source.table_format)
    metadata = table.to_frame(np.flatnonzero(pd.Index(table.names).isin(list(roles)))).join(images)
    for sheet in sheets:
        metadata, features = join_sample_sheet(sheet, ids, metadata, features, settings)
    if not (settings.batch or has_wells):
        categories = features.iloc[:, (features.dtypes != np.float64).to_numpy()]
        categories = categories.drop(columns=[*settings.features, *settings.categories], errors="ignore")
        batch = find_batch_column(metadata.drop(columns=[settings.label], errors="ignore").join(categories))
        if batch and batch in categories:
            metadata[batch], roles[batch] = features.pop(batch).astype("str").fillna(""), ColumnRole.GROUP_OR_SPLIT
    if features.columns.empty:
        columns = format_truncated_list(f"'{name}' ({role})" for name, role in roles.items())
        raise MedmlError(f"{settings.path} has no features, only {columns}. List the features in table.features.")

    grouping_columns = {*kept_columns.values(), *(name for name, role in roles.items() if role in _GROUPING_ROLES)}
    metadata = _normalize_metadata(metadata, ids, grouping_columns - {batch}, settings)
    if batch:
        metadata[batch] = normalize_variable(
            metadata[batch].mask(mask_missing_text(metadata[batch], settings), ""), settings.path
        )
    reserved = {"id": ids} | _extract_field_keys(metadata, table)
    if settings.label:
        reserved["label"] = metadata[settings.label]
    metadata = metadata.assign(**{name: metadata[kept_columns[name]] for name in kept_columns if name not in reserved})
    renamed = {ids.name, settings.label} & set(metadata)
    metadata = metadata.drop(columns=list(renamed - {*kept_columns, *settings.metadata}))
    roles = {name: role for name, role in roles.items() if name not in renamed}
    samples = _assemble_samples(reserved, metadata, features)
    batch = batch and find_column(samples.metadata, batch)
    return FeatureTable(samples, roles, source.table_format, source.is_transposed, batch, source.feature_annotations)


def _normalize_metadata(metadata: pd.DataFrame, ids: pd.Series, columns: set[str], settings: Settings) -> pd.DataFrame:
    """Merge the spelling variants of labels and of values in `columns`, except for ids, plates and wells."""
    metadata = metadata.set_axis(pd.Index(ids, name="sample"))
    if settings.label:
        labels = clear_missing_labels(metadata[settings.label], settings)
        metadata[settings.label] = normalize_class_names(labels, settings.path)
    verbatim_columns = {ids.name, settings.label, find_column(metadata, *PLATE_NAMES), *find_well_columns(metadata)}
    for name in sorted(columns - verbatim_columns):
        reject_dates(metadata[name], settings.path)
        metadata[name] = normalize_variable(metadata[name], settings.path)
    return metadata.reset_index(drop=True)


def _resolve_column_names(settings: Settings, names: list[str]) -> Settings:
    """Return `settings` with each column name replaced by its match in `names`."""
    exact_names = set(names)

    def resolve_name(name: str, key: str) -> str:
        return name if name in exact_names else require_column(names, name, settings.path, f"table.{key}")

    label = settings.label and resolve_name(settings.label, "label")
    # With samples in columns, table.metadata may also name a feature annotation, which transposition has dropped.
    metadata = [name for name in settings.metadata if settings.samples_in == "rows" or find_column(names, name)]
    configured = {"metadata": metadata, "features": settings.features, "categories": settings.categories}
    configured["class_counts"] = settings.class_counts
    resolved = {key: [resolve_name(name, key) for name in columns] for key, columns in configured.items()}
    return settings.model_copy(update={"label": label, **resolved})


def _has_wells(table: Table) -> bool:
    """Check beyond names: a column `well` may hold a clinical answer, and `row` and `column` any numbers."""
    columns = find_well_columns(table.names)
    if len(columns) != 1:
        return bool(columns and find_column(table.names, *PLATE_NAMES))
    return any(map(find_well, table.body[:100, table.names.index(columns[0])].to_strings().to_pylist()))


def _extract_field_keys(metadata: pd.DataFrame, table: Table) -> dict[str, pd.Series]:
    """Return the plate, well, site and time columns that `metadata` has, under these names."""
    keys = {}
    if plate := find_column(metadata, *PLATE_NAMES):
        keys["plate"] = metadata[plate]
    if columns := find_well_columns(metadata):
        cells = metadata[columns].replace("NA", "")
        if len(columns) == 1 and not any(map(find_well, cells[columns[0]].unique())):
            keys["well"] = cells[columns[0]]  # Numbered wells still group samples.
        elif len(columns) == 1 or plate:
            keys["well"] = parse_well_names(cells.set_axis(table.body.rows + 1), table.body.source).reset_index(
                drop=True
            )
    if "well" in keys:
        matches = {key: find_column(metadata, *names) for key, names in FIELD_KEY_NAMES.items()}
        # CellProfiler writes a Metadata_T of 0 for still images.
        keys |= {
            key: metadata[name]
            for key, name in matches.items()
            if name and not (name.endswith("_T") and metadata[name].nunique() == 1)
        }
    return keys


def _assemble_samples(reserved: dict[str, pd.Series], metadata: pd.DataFrame, features: pd.DataFrame) -> Samples:
    """Put the `reserved` columns first. A different user column with a reserved name gets the prefix `table_`."""
    if "id" in metadata and not metadata["id"].equals(reserved["id"]) and metadata["id"].duplicated().any():
        warn("The column 'id' has repeated or empty values, so it is not used as the sample id.")
        if "well" not in reserved and not find_column(metadata, "subject", "image"):
            metadata = metadata.rename(columns={"id": "subject"})  # Cross-validation then groups by it.
    copies = [name for name in metadata if name.lower() in reserved and metadata[name].equals(reserved[name.lower()])]
    metadata = metadata.drop(columns=[*copies, *({"well"} & set(reserved) & set(metadata))])
    user_columns = {*metadata, *features.columns.tolist()}
    for name in reserved.keys() & user_columns:
        renaming = {name: resolve_name_collision(name, user_columns, "table_")}
        metadata, features = metadata.rename(columns=renaming), features.rename(columns=renaming)
    return Samples(pd.DataFrame(reserved).join(metadata), features)
