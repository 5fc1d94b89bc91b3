"""images: a table of every field with its quality metrics. Fails if too many fields are unreadable."""

from collections.abc import Iterable, Sequence
from operator import attrgetter

import pandas as pd

from medml.config import Config
from medml.design.movies import index_frames
from medml.errors import MedmlError, format_truncated_list, warn
from medml.io.results import write_table
from medml.io.segments import read_records
from medml.schema.fields import FIELD_COLUMNS, READABLE, FieldRecord
from medml.steps.files import Paths
from medml.steps.layout_check import validate_layout

COLUMNS = [*FIELD_COLUMNS, "status", "objects", "focus", "saturation", "diameter", "pixel_size", "movie", "interval"]
# A run fails only if both limits are exceeded, so that a small study tolerates two corrupt files.
MAX_FAILED_FRACTION = 0.25
MAX_FAILED_COUNT = 2


def list_fields(inputs: Paths, outputs: Paths, config: Config, layout_warnings: Sequence[str] = ()) -> None:
    assert config.images
    records = [record for path in inputs["segments"] for record in read_records(path)]
    # The rule `design` checks this earlier, but is no part of the targets `segment` and `features`.
    validate_layout(config.images, [record.source for record in records if record.position == 0])
    fields = tabulate_fields(records, config)
    validate_fields(fields, layout_warnings)
    empty = fields["image"][(fields["status"] == READABLE) & (fields["objects"] == 0)]
    if len(empty):
        warn(f"No nucleus was found in {len(empty):,} of {len(fields):,} fields: {format_truncated_list(empty, 3)}.")
    write_table(fields, outputs["images"])


def tabulate_fields(records: Iterable[FieldRecord], config: Config) -> pd.DataFrame:
    assert config.images
    fields = pd.DataFrame(map(attrgetter(*COLUMNS), records), columns=COLUMNS)
    return fields.drop(columns="interval").join(index_frames(fields, config.images.interval))


def validate_fields(fields: pd.DataFrame, layout_warnings: Sequence[str]) -> None:
    for message in layout_warnings:
        warn(message)
    failed = fields[fields["status"] != READABLE]
    reasons = format_truncated_list(
        f"{field.image or f'{field.plate} {field.well}'} ({field.status})" for field in failed.itertuples()
    )
    summary = f"{len(failed):,} of {len(fields):,} fields"
    corrupt_count = (failed["image"] != "").sum()  # fields that the microscope skipped have no file, and do not count
    if len(failed) == len(fields) or corrupt_count > max(MAX_FAILED_FRACTION * len(fields), MAX_FAILED_COUNT):
        raise MedmlError(
            f"{summary} could not be read: {reasons}. Fix or remove these files; `medml check` lists more."
        )
    if len(failed):
        warn(f"{summary} could not be read and are excluded: {reasons}. images.csv lists them all.")
