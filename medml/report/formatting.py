"""Formatting of numbers, counts and lists for the report's text."""

from collections.abc import Iterable, Mapping
from math import isinf, isnan
from typing import Any

from medml.report.names import pluralize_noun

MISSING = "–"


def format_number(value: float | None) -> str:
    """Format with three significant digits, or as an integer from 100 to 1e9."""
    if value is None or isnan(value):
        return MISSING
    if isinf(value):
        return "∞" if value > 0 else "−∞"
    text = f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value + 0:.3g}"
    return text.replace("e-0", "e-").replace("-", "−")


def format_fixed(value: float | None) -> str:
    """Format with two decimals."""
    return MISSING if value is None or isnan(value) else f"{value:z.2f}".replace("-", "−")


def format_percent(fraction: float | None) -> str:
    """Format as a percentage; a `fraction` strictly between 0 and 1 is never rounded to 0% or 100%."""
    if fraction is None or isnan(fraction):
        return MISSING
    if 0 < fraction < 0.0005 or 0.9995 <= fraction < 1:
        return "<0.1%" if fraction < 0.5 else ">99.9%"
    return f"{fraction:z.1%}".replace(".0%", "%").replace("-", "−")


def format_count(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun if count == 1 else pluralize_noun(noun)}"


def format_params(params: Mapping[str, Any]) -> str:
    return ", ".join(f"{k} = {v if isinstance(v, str) else format_number(v)}" for k, v in params.items())


def join_names(names: Iterable[str], max_count: int = 8) -> str:
    """Return 'a, b and c', or 'a, b and 4 more' for more than `max_count` names."""
    items = list(names)
    if len(items) > max_count:
        items[max_count:] = [f"{len(items) - max_count:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
