"""Assembly of report.html and the files of report/ from the sections. The templates are in resources/report/."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from markupsafe import Markup

from medml.report.components import MAX_TABLE_ROWS, MAX_VISIBLE_PANELS, TABLE_PAGE_SIZE, Section
from medml.report.downloads import embed_files, export_card
from medml.report.drawing import apply_report_style
from medml.report.payloads import render_payload, serialize_table
from medml.report.results import Results
from medml.report.sections import (
    batches,
    cells,
    clusters,
    differential,
    drift,
    features,
    gates,
    hits,
    images,
    inputs,
    maps,
    methods,
    models,
    plates,
    predictions,
    proximity,
    readouts,
    responses,
    signature,
    spots,
    time_course,
    tracks,
    tuning,
    validation,
)
from medml.report.templates import render_template
from medml.report.thumbnail_queue import ThumbnailQueue
lazy from medml.report.thumbnails import render_thumbnails

# The modules of the sections, in page order.
RESULT_SECTIONS = (
    hits,
    responses,
    time_course,
    tracks,
    plates,
    readouts,
    models,
    validation,
    predictions,
    signature,
    batches,
    differential,
    gates,
    spots,
    cells,
    tuning,
    drift,
)
SUPPORTING_SECTIONS = (maps, clusters, proximity, features, images, inputs, methods)
MAX_WARNINGS = 200
_FILES_MARKER = Markup("<!-- embedded files -->")  # replaced once the size of the rest of the page is known
_FILE_ELEMENT = Markup('<script type="application/gzip" data-path="{}">{}</script>')


def render_report_files(results: Results, segments: Sequence[Path]) -> dict[str, bytes]:
    """Render the report of a study.

    Parameters
    ----------
    results : Results
        The outputs of the study's steps.
    segments : sequence of Path
        The archives of the segment step; empty for a study without images.

    Returns
    -------
    files : dict of str to bytes
        Each file's content by its path relative to the output directory. report.html is last.
    """
    queue, exports = ThumbnailQueue(results, segments), dict[str, bytes]()
    with apply_report_style():
        modules = RESULT_SECTIONS + SUPPORTING_SECTIONS
        sections = [section for module in modules if (section := module.build_section(results, queue))]
        thumbnails = render_thumbnails(queue) if queue else {"images": [], "sets": [], "isTruncated": False}
        cards = [card for section in sections for card in section.cards if card]
        for card in cards:
            card.sources = [name for name in card.sources if not results.is_empty_table(name)]
            exports |= export_card(card, thumbnails)
    page = _render_page(results, sections, thumbnails, exports)
    files = embed_files(results, exports, [name for card in cards for name in card.sources], len(page.encode()))
    elements = "\n".join(_FILE_ELEMENT.format(name, content) for name, content in files.items())
    return exports | {"report.html": page.replace(_FILES_MARKER, elements).encode()}


def _render_page(
    results: Results, sections: list[Section], thumbnails: dict[str, Any], exports: dict[str, bytes]
) -> str:
    """Warnings about a finding come first, then those of the jobs, then those about input quality."""
    warnings = [text for section in sections if section.finding for text in section.warnings] + results.warnings
    warnings += [text for section in sections if not section.finding for text in section.warnings]
    return render_template(
        "report",
        title=results.config.title,
        version=results.record["versions"]["medml"],
        warnings=warnings[:MAX_WARNINGS],
        omitted_warning_count=len(warnings[MAX_WARNINGS:]),
        sections=sections,
        thumbnails=thumbnails,
        exports=exports,
        files_marker=_FILES_MARKER,
        render_payload=render_payload,
        serialize_table=serialize_table,
        max_table_rows=MAX_TABLE_ROWS,
        table_page_size=TABLE_PAGE_SIZE,
        max_visible_panels=MAX_VISIBLE_PANELS,
    )
