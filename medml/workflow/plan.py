"""A study frozen at the start of a run: its settings, its inputs' fingerprints and its batches of images.

Jobs on a cluster evaluate the Snakefile again. They read this plan, not the config, which may have changed since.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from functools import reduce
from itertools import groupby
from pathlib import Path
from typing import Any

from medml.config import Config
from medml.config.base import iter_input_paths
from medml.config.images import Images
from medml.io.layouts import get_image_root, scan_images
from medml.schema.fields import Source
from medml.workflow.fingerprints import compute_fingerprint, hash_value, read_stat_signature
from medml.workflow.manifest import STATE_DIRECTORY, read_state, write_state

LISTING_DIRECTORY = STATE_DIRECTORY / "listings"  # each file is named by the digest of its content
MIN_BATCH_BYTES = 64 * 2**20  # enough work to outweigh a job's imports
BATCHES_PER_PLATE = 12
# A job holds its batch's nuclei in memory, so a very large plate gets more batches.
MAX_BATCH_BYTES, MAX_BATCH_FIELDS = 4 * 2**30, 500
PLAN_PATH = STATE_DIRECTORY / "plan.json"
_KEYS_TRACKED_PER_BATCH = ("images.path", "images.masks", "images.masks.nuclei", "images.masks.cells")


@dataclass
class Batch:
    """The fields of one job. The listings' paths are relative to the output directory."""

    plate_id: str
    sources: str  # lists each field's files
    image_signatures: str  # lists each image file's stat signature
    mask_signatures: str
    field_count: int
    total_bytes: int
    max_field_bytes: int


@dataclass
class Plan:
    settings: dict[str, Any]
    fingerprints: dict[str, str]  # by the config key that names the file
    batches: dict[str, Batch] = field(default_factory=dict)
    total_bytes: int = 0  # of the images, table or matrix
    layout: str = ""
    warnings: list[str] = field(default_factory=list)
    channels: list[str] = field(default_factory=list)
    ignored: dict[str, dict[str, Any]] = field(default_factory=dict)  # reason -> count and examples


def read_plan(output_directory: Path) -> Plan:
    values = read_state(output_directory / PLAN_PATH)
    values["batches"] = {name: Batch(**batch) for name, batch in values["batches"].items()}
    return Plan(**values)


def write_plan(plan: Plan, output_directory: Path) -> None:
    """Store `plan`, and delete the listings of earlier plans."""
    write_state(output_directory / PLAN_PATH, asdict(plan))
    current = {output_directory / str(value) for batch in plan.batches.values() for value in vars(batch).values()}
    for path in set((output_directory / LISTING_DIRECTORY).glob("*")) - current:
        path.unlink()


def create_plan(config: Config, output_directory: Path, batch_size: int | None = None) -> Plan:
    paths = {key: path for key, path in iter_input_paths(config) if key not in _KEYS_TRACKED_PER_BATCH}
    plan = Plan(config.model_dump(mode="json"), {key: compute_fingerprint(path) for key, path in paths.items()})
    if config.images:
        inventory = scan_images(config.images, output_directory)
        plan.layout, plan.channels, plan.warnings = inventory.layout, inventory.channels, inventory.warnings
        plan.ignored = {
            reason: {"count": len(names), "examples": names[:5]} for reason, names in inventory.ignored.items()
        }
        plan.batches = dict(_create_batches(config.images, inventory.sources, output_directory, batch_size))
        plan.total_bytes = sum(batch.total_bytes for batch in plan.batches.values())
    elif source := config.table or config.distances:
        plan.total_bytes = read_stat_signature(source.path)[0]
    return plan


def find_changed_inputs(settings: dict[str, Any], fingerprints: dict[str, str], listings: Iterable[Path]) -> list[str]:
    """Return the files that no longer have their planned `fingerprints`, or their signatures in `listings`."""
    paths: dict[str, Any] = {key: reduce(dict.__getitem__, key.split("."), settings) for key in fingerprints}
    changed = [path for key, path in paths.items() if compute_fingerprint(Path(path)) != fingerprints[key]]
    for signatures in map(read_state, listings):
        changed += [path for path, signature in signatures.items() if read_stat_signature(Path(path)) != signature]
    return changed


def _create_batches(
    images: Images, sources: list[Source], output_directory: Path, batch_size: int | None
) -> Iterator[tuple[str, Batch]]:
    """Batches never span plates, so a new plate leaves the others' jobs unchanged."""

    def write_listing(content: Any) -> str:
        listing = LISTING_DIRECTORY / f"{hash_value(content)}.json"
        if not (output_directory / listing).exists():
            write_state(output_directory / listing, content)
        return str(listing)

    masks = {directory: sorted(map(str, directory.rglob("*"))) for directory in images.mask_directories.values()}
    root = get_image_root(images.path)
    for plate, group in groupby(sources, key=lambda source: source.plate):
        # Only letters and digits of the user's text may enter a wildcard.
        plate_id = f"{re.sub(r'[^A-Za-z0-9]+', '', plate)[-24:] or 'plate'}-{hash_value(plate)[:6]}"
        members = list(group)
        signatures = [
            _read_signatures(root / name for planes in source.files.values() for name in planes) for source in members
        ]
        sizes = [sum(size for size, *_ in files.values()) for files in signatures]
        field_count = batch_size or math.ceil(len(members) / _choose_batch_count(sizes))
        for number, rows in enumerate(_split_between_wells(members, field_count), start=1):
            mask_paths = [path for item in masks.items() for path in _find_masks(*item, members[rows])]
            batch = Batch(
                plate_id,
                write_listing(members[rows]),
                write_listing({path: value for files in signatures[rows] for path, value in files.items()}),
                write_listing(_read_signatures(mask_paths)),
                len(sizes[rows]),
                sum(sizes[rows]),
                max(sizes[rows]),
            )
            yield f"{plate_id}-{number:04d}", batch


def _read_signatures(paths: Iterable[Path]) -> dict[str, list[int]]:
    return {str(path): read_stat_signature(path) for path in paths}


def _choose_batch_count(field_sizes: list[int]) -> int:
    """Return an even number, so that two cores finish together; 1 for a few small files."""
    total = sum(field_sizes)
    if total < 4 * 2**20:
        return 1
    preferred = min(total / MIN_BATCH_BYTES, BATCHES_PER_PLATE)
    required = max(total / MAX_BATCH_BYTES, min(len(field_sizes) / MAX_BATCH_FIELDS, total / MIN_BATCH_BYTES))
    return 2 * math.ceil(max(preferred, required) / 2)


def _split_between_wells(sources: list[Source], field_count: int) -> Iterator[slice]:
    """A well stays in one batch, so its medians need one file."""
    start = stop = 0
    for _, well in groupby(sources, key=lambda source: source.well or source.image):
        stop += len(list(well))
        if stop - start >= field_count or stop == len(sources):
            yield slice(start, stop)
            start = stop


def _find_masks(directory: Path, sorted_paths: list[str], sources: list[Source]) -> Iterator[Path]:
    """Yield the files whose names start with the stem of a source's image."""
    for image in (directory / source.image for source in sources if source.image):
        prefix = f"{image.parent}/{image.name.partition('.')[0]}"
        start, stop = bisect_left(sorted_paths, prefix), bisect_left(sorted_paths, prefix + "\U0010ffff")
        yield from map(Path, sorted_paths[start:stop])
