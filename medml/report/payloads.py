"""Data embedded in the page as script elements, which resources/report/payloads.js reads."""

import base64
import gzip
from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from medml.report.components import MAX_TABLE_ROWS, Table

MAX_UNCOMPRESSED_LENGTH = 100_000  # characters of JSON


def compress_bytes(content: bytes) -> str:
    """Return the base64 encoding of `content` compressed by gzip, without a timestamp."""
    return base64.b64encode(gzip.compress(content, 4, mtime=0)).decode()


def render_payload(value: Any, class_name: str) -> Markup:
    """Return a script element with `value` as JSON, compressed if it exceeds `MAX_UNCOMPRESSED_LENGTH`."""
    text, subtype = htmlsafe_json_dumps(value, separators=(",", ":"), allow_nan=False), "json"
    if len(text) > MAX_UNCOMPRESSED_LENGTH:
        text, subtype = Markup(compress_bytes(text.encode())), "gzip"
    return Markup('<script type="application/{}" class="{}">{}</script>').format(subtype, class_name, text)


def serialize_table(table: Table) -> dict[str, Any]:
    """Return up to `MAX_TABLE_ROWS` rows by column: the displayed `texts` and, if numeric, the `ranks` (-1 for NaN)."""
    columns = []
    for _, all_values, formatter in table.columns:
        values = list(all_values)[:MAX_TABLE_ROWS]
        if not formatter:
            columns.append({"texts": list(map(str, values)), "ranks": None})
            continue
        numbers, codes = np.unique(np.array(values, float), return_inverse=True)  # NaN is last
        texts = np.array(list(map(formatter, numbers.tolist())), object)
        ranks = np.where(np.isnan(numbers[codes]), -1, codes)
        columns.append({"texts": texts[codes].tolist(), "ranks": ranks.tolist()})
    highlighted = np.flatnonzero(np.asarray(table.is_highlighted, bool)).tolist()
    return {"columns": columns, "tooltips": table.tooltips, "highlighted": highlighted}
