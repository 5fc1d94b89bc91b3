"""Deferred thumbnail requests of the sections. `thumbnails.render_thumbnails` fulfills them in one pass."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, zip_longest
from math import prod
from pathlib import Path

import numpy as np
import pandas as pd

from medml.io.samples import read_samples
from medml.io.segments import read_records, read_segmented_fields
from medml.report.results import Results
from medml.schema.fields import FIELD_KEY, READABLE

type WellKey = tuple[str, str, str]  # plate, well, time


@dataclass
class ThumbnailRequest:
    """Up to `max_count` nuclei of some fields, restricted to `nucleus_ids` or `predicted_class` if these are set."""

    field_ids: Sequence[str]
    max_count: int
    nucleus_ids: Sequence[str] = ()
    predicted_class: str = ""
    channel: int | None = None  # the index of the one channel to show, in place of the composite
    selected_ids: list[str] = field(default_factory=list)


class ThumbnailQueue:
    """Collects thumbnail requests. It is false for a study without images.

    Each `request_*` method returns the index of the request, for a `Tooltip` or a `Gallery`. A request may receive
    fewer than `max_count` thumbnails, or none: the page's limits are divided equally among the categories.

    Parameters
    ----------
    results : Results
        The outputs of the study's steps.
    segments : sequence of Path
        The archives of the segment step.
    """

    def __init__(self, results: Results, segments: Sequence[Path]) -> None:
        self.results, self.segments = results, segments
        self.requests: list[ThumbnailRequest] = []
        self.requests_by_category: dict[str, list[ThumbnailRequest]] = defaultdict(list)
        self.field_captions: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self.segments)

    @cached_property
    def fields(self) -> pd.DataFrame:
        """The readable fields, indexed by field id."""
        columns = ["id", "segments", "image", "site", "time", "plate", "well", "objects", "focus", "pixels"]
        rows = (
            (r.name, path, *r.key, r.plate, r.well, r.objects, r.focus, prod(r.shape))
            for path in self.segments
            for r in read_records(path)
            if r.status == READABLE
        )
        return pd.DataFrame(rows, columns=columns).set_index("id")

    @cached_property
    def channel_names(self) -> list[str]:
        return list(next(read_segmented_fields(self.results.config, self.segments))[1].channels)

    def get_field_ids(self, nuclei: pd.DataFrame) -> list[str]:
        """Return the field id of each row of an objects table."""
        return nuclei[FIELD_KEY].merge(self.fields.reset_index(), "left", FIELD_KEY)["id"].tolist()

    def request_samples(
        self, category: str, aggregation_level: str, ids: Iterable[str], max_count: int, channel: int | None = None
    ) -> int:
        """Request the first nuclei of `ids` or, if `ids` are wells or treatments, nuclei from those."""
        ids = list(islice(ids, 20 * max_count))
        if aggregation_level == "sample" or not self:
            field_ids = [self._field_by_nucleus[nucleus_id] for nucleus_id in ids] if self else []
            return self._add_request(category, ThumbnailRequest(field_ids, max_count, ids, channel=channel))
        wells = interleave_items(self._wells_by_sample.get((aggregation_level, sample_id), []) for sample_id in ids)
        return self.request_wells(category, wells, max(max_count, 6))

    def request_wells(self, category: str, wells: Iterable[WellKey], max_count: int, predicted_class: str = "") -> int:
        """Request random nuclei of `wells`, or their most confident predictions of `predicted_class`."""
        field_ids = list(islice(interleave_items(self._fields_by_well.get(well, []) for well in wells), 12))
        return self._add_request(category, ThumbnailRequest(field_ids, max_count, predicted_class=predicted_class))

    def request_study(
        self, category: str, max_count: int, predicted_class: str = "", channel: int | None = None
    ) -> int:
        """Like `request_wells`, for random fields of the whole study. Equal requests get the same nuclei."""
        field_ids = list(np.random.default_rng(0).permutation(self.fields.index[self.fields["objects"] > 0])[:60])
        return self._add_request(category, ThumbnailRequest(field_ids, max_count, (), predicted_class, channel))

    def request_field(self, field_id: str, caption: str) -> int:
        """Request a whole field with its segmentation boundaries. The page's limits do not apply to it."""
        self.field_captions[field_id] = caption
        self.requests.append(ThumbnailRequest([field_id], 1, selected_ids=[field_id]))
        return len(self.requests) - 1

    def _add_request(self, category: str, request: ThumbnailRequest) -> int:
        self.requests.append(request)
        self.requests_by_category[category].append(request)
        return len(self.requests) - 1

    @cached_property
    def _field_by_nucleus(self) -> dict[str, str]:
        """For the labelled nuclei and those of the distance matrices, as far as these are nuclei."""
        tables = [read_samples(path, []).metadata for path in self.results.match_paths("*/samples.parquet")]
        nuclei = pd.concat(table for table in tables if "object" in table)
        return dict(zip(nuclei["id"], self.get_field_ids(nuclei), strict=True))

    @cached_property
    def _fields_by_well(self) -> dict[WellKey, list[str]]:
        field_ids = defaultdict(list)
        for field_id, *well in self.fields.loc[self.fields["objects"] > 0, ["plate", "well", "time"]].itertuples():
            field_ids[tuple(well)].append(field_id)
        return field_ids

    @cached_property
    def _wells_by_sample(self) -> dict[tuple[str, str], list[WellKey]]:
        """The wells of each (aggregation level, profile id). Without treatment columns, each well is a treatment."""
        wells = read_samples(self.results.paths["profiles/wells.parquet"], []).metadata
        treatments = read_samples(self.results.paths["profiles/treatments.parquet"], []).metadata
        join_columns = dict.fromkeys([*self.results.get_summary("profiles")["treatment_columns"], "time"])
        treatment_wells = wells.drop(columns="id").merge(treatments[["id", *join_columns]])
        well_keys = defaultdict(list)
        for level, table in (("well", wells), ("treatment", treatment_wells)):
            for sample_id, plate, well, time in table[["id", "plate", "well", "time"]].to_numpy():
                well_keys[level, sample_id].append((plate, well, time))
        return well_keys


def interleave_items[T](iterables: Iterable[Iterable[T]]) -> Iterator[T]:
    """Yield the first item of each iterable, then the second of each, and so on."""
    return (item for items in zip_longest(*iterables) for item in items if item is not None)
