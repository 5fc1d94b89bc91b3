"""The exception and warning classes that users see, and helpers for their messages."""

import warnings
from collections.abc import Iterable
from difflib import get_close_matches


class MedmlError(ValueError):
    """Invalid input or configuration. The message names the file, key or column, and the fix."""


class MedmlWarning(UserWarning):
    """A condition that affects how a result is interpreted. A run records these in run.json and the report."""


def warn(message: str) -> None:
    warnings.warn(message, MedmlWarning, stacklevel=2)


def format_truncated_list(items: Iterable[object], max_count: int = 5) -> str:
    """Format the first `max_count` items for a message: 'a, b, c and 4 more'."""
    names = [str(item) for item in items]
    return ", ".join(names[:max_count]) + (f" and {len(names) - max_count:,} more" if len(names) > max_count else "")


def suggest_closest_name(name: str, valid_names: Iterable[str]) -> str:
    """Return a sentence that suggests the valid name closest to `name`, or else lists the valid names."""
    names = list(valid_names)
    matches = get_close_matches(name, names, n=1)
    return f"Did you mean '{matches[0]}'?" if matches else f"Choose from: {format_truncated_list(names, 12)}."
