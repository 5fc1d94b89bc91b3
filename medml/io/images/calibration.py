"""Conversion of the pixel sizes and frame intervals in image metadata to micrometres and minutes."""

import re
from collections.abc import Callable, Iterable
from itertools import pairwise
from math import inf, isclose
from statistics import median
from typing import Any

# Inches and "pixel" are absent: they are what software writes for an uncalibrated image.
_MICROMETRES_BY_UNIT = {
    "pm|picomet(er|re)s?": 1e-6,
    "å|angstroms?": 1e-4,
    "nm|nanomet(er|re)s?": 1e-3,
    r"(u|μ|\\u00b5|\\u03bc)m|microns?|micromet(er|re)s?": 1,
    "mm|millimet(er|re)s?": 1e3,
    "cm|centimet(er|re)s?": 1e4,
    "m|met(er|re)s?": 1e6,
}
_MINUTES_BY_UNIT = {
    "(u|μ)s|microseconds?": 1 / 60e6,
    "ms|msecs?|milliseconds?": 1 / 60e3,
    "s|secs?|seconds?": 1 / 60,
    "m|mins?|minutes?": 1,
    "h|hrs?|hours?": 60,
    "d|days?": 1440,
}
_MAX_PIXEL_SIZE = 40  # micrometres. Print resolutions are coarser: 600 dpi is 42, and 72 dpi is 353
_MAX_ANISOTROPY = 0.02


def read_optional[T](read: Callable[..., T | None], *arguments: Any) -> T | None:
    """Return `read(*arguments)`, or None if the metadata is absent or malformed; the pixels are still valid."""
    try:
        return read(*arguments)
    except ArithmeticError, AttributeError, LookupError, SyntaxError, TypeError, ValueError:  # XML: SyntaxError
        return None


def convert_pixel_size(width: Any, height: Any, unit: str, height_unit: str = "") -> float | None:
    """Return micrometres per pixel; None if the unit is unknown, or the pixels are implausible or not square."""
    x, y = (
        _convert_unit(width, unit, _MICROMETRES_BY_UNIT),
        _convert_unit(height, height_unit or unit, _MICROMETRES_BY_UNIT),
    )
    return x if x and y and x <= _MAX_PIXEL_SIZE and isclose(x, y, rel_tol=_MAX_ANISOTROPY) else None


def convert_interval(interval: Any, unit: str) -> float | None:
    """Return minutes; None if the unit is unknown or `interval` is not positive."""
    return _convert_unit(interval, unit, _MINUTES_BY_UNIT)


def compute_interval(timestamps: Iterable[Any], unit: str) -> float | None:
    """Return the median difference, in minutes, between the `timestamps` of consecutive frames."""
    differences = [float(later) - float(earlier) for earlier, later in pairwise(timestamps)]
    return convert_interval(median(differences), unit) if differences else None


def _convert_unit(value: Any, unit: str, factors: dict[str, float]) -> float | None:
    factor = next((factors[pattern] for pattern in factors if re.fullmatch(pattern, unit.strip().casefold())), 0)
    result = float(value) * factor
    return float(f"{result:.9g}") if 0 < result < inf else None
