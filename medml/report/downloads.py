"""The files that the cards link to, and their copies in the page, which a mailed report saves from."""

from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd

from medml.io.results import write_table
from medml.report.components import Card, Figure, Gallery, Matrix, PlateMaps
from medml.report.payloads import compress_bytes
from medml.report.results import Results
from medml.report.svg_export import render_gallery, render_svg_document

MAX_PAGE_BYTES = 25_000_000
_SAMPLE_BYTES = 100_000
_ELEMENT_BYTES = 400  # upper estimate of the markup per embedded file


def export_card(card: Card, thumbnails: Mapping[str, Any]) -> dict[str, bytes]:
    """Return the files in report/ of `card` by path. `thumbnails` is the result of `render_thumbnails`."""
    figures: dict[str, Figure | Matrix] = {}
    data = card.data
    match card.body:
        case PlateMaps(exports=exports):
            figures |= exports
        case Gallery(rows=rows) if card.name:
            images = [
                (entry.name, [thumbnails["images"][i] for i in thumbnails["sets"][index]]) for entry, index in rows
            ]
            figures[card.name] = render_gallery(images)
            if data is None:
                records = [(name, image[3], image[1]) for name, row in images for image in row]
                data = pd.DataFrame(records, columns=["row", "id", "caption"])
        case Figure(panels=panels, legend=legend):
            figures[card.name] = card.body
            figures |= {f"{card.name}_{n}": Figure([p], legend) for n, p in enumerate(panels, 1) if p.name}
        case Matrix():
            figures[card.name] = card.body
    files = {f"report/{name}.svg": render_svg_document(card.title, body).encode() for name, body in figures.items()}
    if data is not None:
        write_table(data, buffer := BytesIO())
        files[f"report/{card.name}.csv"] = buffer.getvalue()
    return files


def _estimate_embedded_size(path: Path) -> float:
    """Extrapolate from the first `_SAMPLE_BYTES`, so that a file that cannot fit is not read."""
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    return path.stat().st_size * len(compress_bytes(sample)) / max(len(sample), 1)


def embed_files(results: Results, exports: Mapping[str, bytes], sources: list[str], page_bytes: int) -> dict[str, str]:
    """Return the compressed files that fit beside `page_bytes` within `MAX_PAGE_BYTES`, by path.

    The `exports` in report/ come first, then the result files `sources`, each by ascending size. run.json is never
    embedded, because it has the absolute paths of the inputs.
    """
    paths = {name: results.paths[name] for name in sources if name in results.paths and name != "run.json"}
    names = sorted(exports, key=lambda name: len(exports[name]))
    names += sorted(paths, key=lambda name: paths[name].stat().st_size)
    files, free_bytes = {}, MAX_PAGE_BYTES - page_bytes - _ELEMENT_BYTES * len(names)
    for name in names:
        if (
            name in paths
            and paths[name].stat().st_size > free_bytes
            and _estimate_embedded_size(paths[name]) > free_bytes
        ):
            continue
        content = exports[name] if name in exports else paths[name].read_bytes()
        if name.endswith((".csv", ".json")):
            content = results.strip_directories(content.decode()).encode()
        if len(encoded := compress_bytes(content)) <= free_bytes:
            files[name] = encoded
            free_bytes -= len(encoded)
    return files
