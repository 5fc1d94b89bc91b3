"""The segmentation archive of a batch: a record and run-length encoded label images per field."""

import json
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from medml.config import Config
from medml.io.images import Field, read_fields
from medml.schema.fields import FieldKey, FieldRecord, Source

_CELL_SUFFIX = ".cell"


def read_sources(listing: Path) -> list[Source]:
    return [Source(*values) for values in json.loads(listing.read_text())]


@contextmanager
def open_segments_writer(path: Path) -> Iterator[Callable[..., None]]:
    """Yield a function that stores a field's record, its nuclei (None if it is unreadable), and its cells, if any."""
    records: list[dict[str, object]] = []

    def add_field(record: FieldRecord, nuclei: np.ndarray | None, cells: np.ndarray | None = None) -> None:
        for suffix, label_image in (("", nuclei), (_CELL_SUFFIX, cells)):
            if label_image is not None:
                pixels = label_image.ravel()
                starts = np.flatnonzero(np.concatenate([[True], pixels[1:] != pixels[:-1]]))
                runs = np.stack([pixels[starts], np.diff(starts, append=pixels.size)])
                archive.writestr(f"{len(records)}{suffix}", runs.astype("<i4").tobytes())
        records.append(vars(record))

    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        yield add_field
        archive.writestr("fields.json", json.dumps(records))


def read_records(path: Path) -> list[FieldRecord]:
    with ZipFile(path) as archive:
        records = json.loads(archive.read("fields.json"))
    return [FieldRecord(**row | {"source": Source(*row["source"]), "shape": tuple(row["shape"])}) for row in records]


def read_masks(
    paths: Iterable[Path], keys: Container[FieldKey] | None = None
) -> Iterator[tuple[FieldRecord, np.ndarray]]:
    """Yield the record and the nuclei of each readable field, or only of those in `keys`, in stored order."""
    return _read_label_images(paths, keys, "")


def read_cell_masks(
    paths: Iterable[Path], keys: Container[FieldKey] | None = None
) -> Iterator[tuple[FieldRecord, np.ndarray]]:
    """Like `read_masks`, for the cells. It yields nothing for a study without cells."""
    return _read_label_images(paths, keys, _CELL_SUFFIX)


def _read_label_images(
    paths: Iterable[Path], keys: Container[FieldKey] | None, suffix: str
) -> Iterator[tuple[FieldRecord, np.ndarray]]:
    for path in paths:
        with ZipFile(path) as archive:
            names = set(archive.namelist())
            for index, record in enumerate(read_records(path)):
                if (name := f"{index}{suffix}") in names and (keys is None or record.key in keys):
                    values, lengths = np.frombuffer(archive.read(name), "<i4").reshape(2, -1)
                    yield record, np.repeat(values, lengths).reshape(record.shape)


def read_segmented_fields(
    config: Config, paths: Iterable[Path], keys: Container[FieldKey] | None = None
) -> Iterator[tuple[FieldRecord, Field, np.ndarray]]:
    """Like `read_masks`, but also yield the pixels of each field."""
    assert config.images
    for source, items in groupby(read_masks(paths, keys), key=lambda item: item[0].source):
        fields = enumerate(read_fields(config.images, source, config.preprocess.projection, keep_going=True))
        for record, label_image in items:
            yield record, next(field for position, field in fields if position == record.position), label_image


def read_cell_fields(
    config: Config, paths: Sequence[Path], keys: Container[FieldKey] | None = None
) -> Iterator[tuple[FieldRecord, Field, np.ndarray, np.ndarray | None]]:
    """Like `read_segmented_fields`, but also yield the cells, or None for a study without them."""
    cell_masks = (cells for _, cells in read_cell_masks(paths, keys))
    for record, field, nuclei in read_segmented_fields(config, paths, keys):
        yield record, field, nuclei, next(cell_masks, None)
