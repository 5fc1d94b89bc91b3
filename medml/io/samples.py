"""Samples (nuclei, table rows, wells or treatments) and the Parquet files in which steps exchange them."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from medml.numerics.chunks import list_chunks
from medml.schema.features import Samples

_METADATA_KEY = b"medml.metadata"
_PACKED_COLUMN = "medml.features"  # a list column of all features; also the metadata key of their names
_MAX_UNPACKED_COLUMNS = 2000
_CHUNK_VALUE_COUNT = 1 << 20


def write_samples(samples: Samples, path: Path, allow_packing: bool = False) -> None:
    """Opening a Parquet file of 50,000 columns takes a second, so intermediate files may pack them into one column."""
    metadata, names = samples.metadata.columns.tolist(), samples.features.columns.tolist()
    schema_metadata = {_METADATA_KEY: json.dumps(metadata)}
    if allow_packing and len(names) > _MAX_UNPACKED_COLUMNS and (samples.features.dtypes == np.float64).all():
        schema_metadata[_PACKED_COLUMN.encode()] = json.dumps(names)
        features = [pa.FixedSizeListArray.from_arrays(samples.features.to_numpy().ravel(), len(names))]
        names = [_PACKED_COLUMN]
    else:
        features = _convert_to_arrow(samples.features)
    table = pa.table(
        [*_convert_to_arrow(samples.metadata), *features], names=[*metadata, *names], metadata=schema_metadata
    )
    # Dictionaries and statistics cost more than they save on float columns.
    pq.write_table(table, path, use_dictionary=metadata, write_statistics=False)


def _convert_to_arrow(frame: pd.DataFrame) -> list[pa.Array]:
    """Float columns are slices of one array, because pandas is slow to extract 50,000 columns one at a time."""
    is_float_column, height = (frame.dtypes == np.float64).to_numpy(), len(frame)
    values = frame.iloc[:, is_float_column].to_numpy(float).ravel(order="F")
    flat = pa.array(values, from_pandas=np.isnan(values).any())  # Arrow's own search for NaN is five times slower
    slices = (flat.slice(index * height, height) for index in range(is_float_column.sum()))
    return [next(slices) if flag else pa.array(frame.iloc[:, index]) for index, flag in enumerate(is_float_column)]


def read_samples(path: Path, features: Sequence[str] | None = None) -> Samples:
    """Read a Parquet file of samples that a run wrote.

    Parameters
    ----------
    path : Path or str
        One Parquet file, such as `labels/samples.parquet`.
    features : sequence of str, optional
        The feature columns to read. Default: all. Metadata is always read.

    Returns
    -------
    Samples
        Packed features are expanded to one column each.

    Examples
    --------
    >>> read_samples("results/labels/samples.parquet").metadata["label"].value_counts()  # doctest: +SKIP
    """
    with pq.ParquetFile(path) as file:
        schema = file.schema_arrow
        metadata = json.loads(schema.metadata[_METADATA_KEY])
        if (names := _get_packed_names(schema)) and (features is None or features):
            values = file.read([_PACKED_COLUMN], use_threads=False)[0].combine_chunks().flatten().to_numpy()
            unpacked = pd.DataFrame(values.reshape(-1, len(names)), columns=names)
            return Samples(_read_columns(file, metadata), unpacked if features is None else unpacked[list(features)])
        available = set(schema.names).difference(metadata)
        names = [name for name in dict.fromkeys(schema.names if features is None else features) if name in available]
        return Samples(_read_columns(file, metadata), _read_features(file, schema, names))


def _read_columns(file: pq.ParquetFile, names: Sequence[str]) -> pd.DataFrame:
    return file.read(names, use_threads=False).to_pandas(use_threads=False)


def _read_features(file: pq.ParquetFile, schema: pa.Schema, names: list[str]) -> pd.DataFrame:
    """Decode the float columns in chunks into one array. Converting a whole Arrow table takes 3.5 times its memory."""
    is_float = dict(zip(schema.names, map(pa.types.is_float64, schema.types), strict=True))
    float_names, row_count = [name for name in names if is_float[name]], file.metadata.num_rows
    values = np.empty((len(float_names), row_count))
    for chunk in list_chunks(len(values), row_count, _CHUNK_VALUE_COUNT):
        values[chunk] = _read_columns(file, float_names[chunk]).to_numpy().T
    pa.default_memory_pool().release_unused()
    frame = pd.DataFrame(values.T, columns=pd.Index(float_names, dtype="str"), copy=False)
    if other_names := [name for name in names if not is_float[name]]:
        return pd.concat([frame, _read_columns(file, other_names)], axis=1)[names]
    return frame


def read_feature_names(path: Path) -> list[str]:
    schema = pq.read_schema(path)
    metadata = set(json.loads(schema.metadata[_METADATA_KEY]))
    return _get_packed_names(schema) or [name for name in schema.names if name not in metadata]


def _get_packed_names(schema: pa.Schema) -> list[str]:
    return json.loads(schema.metadata.get(_PACKED_COLUMN.encode(), "[]"))
