"""Reading of CellProfiler's output as one table, with a row per object and each image's plate and well."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa

from medml.errors import MedmlError, format_truncated_list, warn
from medml.io.tables.columns import find_column, require_column
from medml.io.tables.grids import Grid, check_size, create_grid
from medml.io.tables.header import find_table
from medml.io.tables.read import open_table
from medml.io.tables.sheets import detect_file_format

_IMAGE_KEYS = ("TableNumber", "ImageNumber")
_IMAGE_METADATA_COLUMN = re.compile(r"(Image_)?(Metadata|FileName)_|(Table|Image)Number$")
_COUNT_COLUMN = re.compile(r"^(Image_)?Count_")
_IMAGE_COLUMN = re.compile(f"{_IMAGE_METADATA_COLUMN.pattern}|{_COUNT_COLUMN.pattern}")
_INTERNAL_TABLE = re.compile(r"sqlite_.*|.*Experiment(_Properties)?|.*Relationship(s|Types|sView)?")
_CHUNK_SIZE = 2000  # rows; SQLite returns Python objects, which take far more memory than arrays


def read_database(path: Path, objects: Sequence[str] = ()) -> Grid:
    """Read a database from ExportToDatabase or cytominer-database. Objects related one to one share a row."""
    with _open_database(path) as database:
        return _create_grid(path, _read_objects(database, objects, path))


def read_image_table(path: Path, image_table: Path | None) -> pd.DataFrame:
    """Return as text the metadata and object counts of every image that CellProfiler read; none if it has no list.

    `path` is a database, or else `image_table` is the per-image CSV of the objects at `path`.
    """
    if detect_file_format(path) == "sqlite":
        with _open_database(path) as database:
            tables = _list_tables(database, path)
            if len(tables) < 2 or not (image := find_column(tables, "Image")):
                return pd.DataFrame()
            names = list(filter(_IMAGE_COLUMN.match, _list_columns(database, tables[image])))
            table = find_table(_create_grid(path, _select_columns(database, tables[image], names)))
    elif image_table:
        table = open_table(image_table, expected_columns=["ImageNumber"])
    else:
        return pd.DataFrame()
    return table.to_frame(index for index, name in enumerate(table.names) if _IMAGE_COLUMN.match(name))


def select_analyzed_images(images: pd.DataFrame, objects: pd.DataFrame) -> pd.DataFrame:
    """Return the `images` that have `objects`, or a count of 0. The objects of the others were removed afterwards."""
    keys = [key for key in _IMAGE_KEYS if key in images and key in objects]
    if "ImageNumber" not in keys:
        return images[:0]
    row_counts = objects.value_counts(keys).reindex(pd.MultiIndex.from_frame(images[keys]), fill_value=0).to_numpy()
    counts = images.filter(regex=_COUNT_COLUMN.pattern).apply(pd.to_numeric, errors="coerce").fillna(0)
    if counts.columns.empty:
        return images
    own_counts = counts[counts.sub(row_counts, axis=0)[row_counts > 0].abs().sum().idxmin()]
    return images[(row_counts > 0) | (own_counts == 0)]


def read_image_metadata(path: Path, image_numbers: pd.Series) -> pd.DataFrame:
    """Return the metadata and file names that the per-image CSV at `path` lists for `image_numbers`."""
    table = open_table(path, expected_columns=["ImageNumber"])
    images = table.to_frame(index for index, name in enumerate(table.names) if _IMAGE_METADATA_COLUMN.match(name))
    images = images.set_index(require_column(images, "ImageNumber", path))
    if images.index.has_duplicates or not image_numbers.isin(images.index).all():
        raise MedmlError(f"{path} does not list each ImageNumber of the table exactly once. Set table.image_table.")
    return images.loc[image_numbers].set_axis(image_numbers.index)


@contextmanager
def _open_database(path: Path) -> Iterator[sqlite3.Connection]:
    # Without a write-ahead log no lock is needed, and a read-only directory would not permit one.
    immutable = int(not Path(f"{path.resolve()}-wal").exists())
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro&immutable={immutable}", uri=True)) as database:
            yield database
    except (sqlite3.Error, pd.errors.DatabaseError) as error:
        raise MedmlError(f"{path} cannot be read as a database ({error}).") from None


def _create_grid(path: Path, frame: pd.DataFrame) -> Grid:
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(object, exclude="str"), "str"))
    return create_grid(str(path), list(frame), pa.Table.from_pandas(frame, preserve_index=False).columns)


def _list_tables(database: sqlite3.Connection, path: Path) -> dict[str, str]:
    """Return the name of each table by its kind of row, which follows a prefix of the user's choice and Per_."""
    tables: dict[str, str] = {}
    for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
        kind = name.rpartition("Per_")[2]
        if not _INTERNAL_TABLE.fullmatch(kind) and tables.setdefault(kind, name) != name:
            raise MedmlError(f"{path} has several experiments ({tables[kind]}, {name}). Export each to its own file.")
    return tables


def _list_columns(database: sqlite3.Connection, table: str) -> list[str]:
    return [name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", [table])]


def _select_columns(database: sqlite3.Connection, table: str, names: list[str]) -> pd.DataFrame:
    query = f"SELECT {', '.join(map(_quote_name, names))} FROM {_quote_name(table)}"
    return pd.concat(pd.read_sql_query(query, database, chunksize=_CHUNK_SIZE), ignore_index=True).infer_objects()


def _read_objects(database: sqlite3.Connection, objects: Sequence[str], path: Path) -> pd.DataFrame:
    tables = _list_tables(database, path)
    columns = {kind: _list_columns(database, table) for kind, table in tables.items()}
    image = find_column(tables, "Image")
    kinds = [kind for kind in tables if kind != image and _find_number_column(columns[kind], kind)]
    if not kinds and len(tables) != 1:
        names = format_truncated_list(tables.values()) or "none"
        raise MedmlError(f"{path} has no CellProfiler object table. Tables: {names}.")
    if objects:
        kinds = [require_column(kinds, kind, path, "table.objects") for kind in objects]
    else:  # Primary objects come first, and nuclei first among them.
        kinds.sort(key=lambda kind: (any("Parent_" in name for name in columns[kind]), "nuc" not in kind.lower(), kind))
    kinds = kinds or list(tables)
    counts = [database.execute(f"SELECT count(*) FROM {_quote_name(tables[kind])}").fetchone()[0] for kind in kinds]
    check_size(path, max(counts), sum(len(columns[kind]) for kind in kinds))
    frame = _join_objects({kind: _select_columns(database, tables[kind], columns[kind]) for kind in kinds})
    if image and image not in kinds:
        images = _select_columns(database, tables[image], list(filter(_IMAGE_METADATA_COLUMN.match, columns[image])))
        keys = [key for key in _IMAGE_KEYS if key in images]
        frame = frame.merge(images.drop_duplicates(keys), how="left", on=keys, suffixes=("", "_of_image"))
    return frame


def _join_objects(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Left-join to each row of the first table its one parent or child in each other table."""
    first, *pending = tables
    if not pending:
        return tables[first]
    keys = [key for key in _IMAGE_KEYS if key in tables[first]]
    for kind, table in tables.items():
        unprefixed = [name for name in table.columns.drop(keys) if not name.startswith(f"{kind}_")]
        tables[kind] = table.rename(columns={name: f"{kind}_{name}" for name in unprefixed})
    frame, joined = tables[first], [first]
    while join := next(filter(None, (_find_join(frame, joined, tables[kind], kind, keys) for kind in pending)), None):
        kind, left, right = join
        related = tables[kind][tables[kind][right] > 0].astype({right: float})
        frame = frame.astype({left: float}).merge(related, how="left", left_on=[*keys, left], right_on=[*keys, right])
        match_count = frame[right].notna().sum()
        if match_count < len(frame):
            warn(
                f"{len(frame) - match_count:,} of {len(frame):,} {first} have no {kind}, so their {kind} features are "
                f"missing. To drop these rows, list {kind} first in table.objects."
            )
        if match_count < len(tables[kind]):
            warn(f"{len(tables[kind]) - match_count:,} {kind} are related to none of the {first}, and were dropped.")
        pending.remove(kind)
        joined.append(kind)
    if unrelated := format_truncated_list(pending):
        warn(f"{unrelated} are not related one to one to {first}, and were dropped. Select objects in table.objects.")
    return frame


def _find_join(
    frame: pd.DataFrame, joined: list[str], table: pd.DataFrame, kind: str, keys: list[str]
) -> tuple[str, str, str] | None:
    """Return `kind` and the columns of `frame` and `table` that match each row of `frame` to at most one row."""
    for other in joined:
        as_child = _find_number_column(list(frame), other), f"{kind}_Parent_{other}"
        as_parent = f"{other}_Parent_{kind}", _find_number_column(list(table), kind)
        for left, right in (as_child, as_parent):
            if left in frame and right in table and not table.loc[table[right] > 0, [*keys, right]].duplicated().any():
                return kind, left, right
    return None


def _find_number_column(names: list[str], kind: str) -> str:
    return find_column(names, f"{kind}_Number_Object_Number", f"{kind}_ObjectNumber", "ObjectNumber") or ""


def _quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
