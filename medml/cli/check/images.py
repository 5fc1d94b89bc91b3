"""`medml check` on images: the inventory, and a preview of the segmentation."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
import pandas as pd

from medml.cli.formatting import describe_layout, select_evenly
from medml.config import Config
from medml.errors import MedmlError, format_truncated_list, warn
from medml.imaging.spots import SpotScale
from medml.io.layouts import Inventory
from medml.io.layouts.listing import PREVIEW_NAME
from medml.report.formatting import format_count
from medml.report.preview import draw_boundaries, render_preview, select_display_channel
from medml.schema.design import ControlRole
from medml.schema.fields import Source
from medml.steps.design import StudyDesign
from medml.steps.preprocess import estimate_plate, get_nuclear_image
from medml.steps.segment import segment_source_cells
from medml.steps.spots import SegmentedField, estimate_scales, find_field_spots
from medml.workflow.output_directory import OutputDirectory
from medml.workflow.session import CHECK_JOB

_PREVIEW_COUNT = 6
_MAX_LISTED_FIELDS = 20


def describe_images(inventory: Inventory) -> Iterator[tuple[str, ...]]:
    sources = inventory.sources
    yield "Images", describe_layout(inventory)
    if any(source.well for source in sources):
        yield "Plates", *(_describe_plate(plate, list(group)) for plate, group in groupby(sources, lambda s: s.plate))
    ignored = inventory.ignored.items()
    yield "Ignored", *(f"{len(paths):,} ({reason}): {format_truncated_list(paths, 2)}" for reason, paths in ignored)
    lines = [
        f"{_format_source(source)}: no {' or '.join(source.missing) if source.image else 'files'}"
        for source in sources
        if source.missing
    ]
    if len(lines) > _MAX_LISTED_FIELDS:
        lines[_MAX_LISTED_FIELDS:] = [f"and {len(lines) - _MAX_LISTED_FIELDS:,} more fields"]
    yield "Missing", *(lines or ["nothing"])


def _describe_plate(plate: str, sources: list[Source]) -> str:
    wells = list(dict.fromkeys(source.well for source in sources))
    depth = max(len(planes) for source in sources for planes in source.files.values())
    sizes = {"site": len({s.site for s in sources}), "time point": len({s.time for s in sources}), "z plane": depth}
    span = ", ".join(wells) if len(wells) <= 6 else f"{wells[0]} to {wells[-1]}"
    axes = [format_count(size, name) for name, size in sizes.items() if size > 1]
    return ", ".join([f"{plate}: {format_count(len(wells), 'well')} ({span})", *axes])


def _format_source(source: Source) -> str:
    parts = [source.plate, source.well, source.site and f"site {source.site}", source.time and f"time {source.time}"]
    return " ".join(filter(None, parts)) if source.well or not source.image else source.image


def _select_sources(design: StudyDesign) -> list[Source]:
    """Select a field of each kind of control, then others of the same plate."""
    design.source_files.keys()  # raises if too few fields are complete
    complete, controls = [source for source in design.inventory.sources if not source.missing], set()
    if design.config.platemap:
        wells = pd.read_parquet(design.profile_files["layout"]).drop_duplicates("role")
        controls = set(wells[wells["role"] != ControlRole.NONE][["plate", "well"]].itertuples(index=False))
    selected = list({(s.plate, s.well): s for s in reversed(complete) if (s.plate, s.well) in controls}.values())
    plate = (selected or complete)[0].plate
    selected = [source for source in selected if source.plate == plate]
    others = [source for source in complete if source.plate == plate and source not in selected]
    return selected + select_evenly(others, _PREVIEW_COUNT - len(selected))


def write_preview(design: StudyDesign, directory: OutputDirectory) -> Iterator[tuple[str, ...]]:
    """Segment a few fields as a run would, and draw their boundaries."""
    config, sources = design.config, _select_sources(design)
    uncorrected = config.model_copy(update={"preprocess": config.preprocess.model_copy(update={"illumination": False})})
    plate_sources = [source for source in design.inventory.sources if source.plate == sources[0].plate]
    estimate = estimate_plate(uncorrected, plate_sources)
    fields: list[SegmentedField] = []
    errors = []
    for source in sources:
        record, field, nuclei, cells = next(segment_source_cells(config, source, estimate))
        if field is None or nuclei is None:
            errors.append(record.status)
            continue
        image = get_nuclear_image(field)
        if not fields:
            files = [f"{name} ({source.files[name][0]})" if name in source.files else name for name in field.channels]
            size = f"{image.shape[1]} x {image.shape[0]} pixels of {image.dtype}"
            size += f", {record.pixel_size:.4g} µm each" if record.pixel_size else ""
            yield "Channels", f"nuclear: {files[0]}, {size}", *files[1:]
        fields.append(SegmentedField(record, field, nuclei, cells, estimate))
    if not fields:
        raise MedmlError(
            f"None of the {len(sources)} sampled fields could be read: {format_truncated_list(errors, 2)}."
        )
    for error in errors:
        warn(f"A field will be excluded: {error}.")
    scales = estimate_scales(config, fields)
    panels = [_draw_panel(config, field, scales) for field in fields]
    directory.create_state_directory()
    directory.write_file(CHECK_JOB, PREVIEW_NAME, render_preview(panels))
    lines = [caption for caption, _ in panels]
    if (diameter := estimate.diameter) and config.images and "nuclei" not in config.images.mask_directories:
        pixel_size = fields[0].record.pixel_size
        micrometres = f" ({diameter * pixel_size:.3g} µm)" if pixel_size else ""
        lines.append(f"nuclei are taken to be {diameter:.0f} pixels wide{micrometres}")
    if config.has_cells:
        lines.append(f"cells, in blue, are from {', '.join(config.segment.cells) or 'images.masks.cells'}")
    for name, (width, threshold) in scales.items():
        lines.append(
            f"{name}, in orange, are {width:g} pixels wide with a contrast above {threshold:.3g}, in these fields"
        )
    yield "Preview", str(directory.path / PREVIEW_NAME), *lines


def _draw_panel(config: Config, segmented: SegmentedField, scales: dict[str, SpotScale]) -> tuple[str, np.ndarray]:
    record, channels, positions = segmented.record, segmented.field.channels, np.empty((0, 2))
    caption = f"{_format_source(record.source)}: {format_count(record.objects, 'nucleus')}"
    for name, scale in scales.items():
        spots = find_field_spots(segmented, name, config.segment.spots[name], scale)
        caption, positions = f"{caption}, {len(spots['x']):,} {name}", np.r_[positions, np.c_[spots["x"], spots["y"]]]
    image = channels[select_display_channel(config, list(channels))]
    return caption, draw_boundaries(image, segmented.nuclei, segmented.cells, positions)
