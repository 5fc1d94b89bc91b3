"""What `medml init` and `medml check` share in describing a study."""

from collections.abc import Sequence

from medml.io.layouts import Inventory
from medml.io.layouts.names import BY_PATTERN, NO_LAYOUT
from medml.report.formatting import format_count


def select_evenly[T](items: Sequence[T], max_count: int) -> list[T]:
    """Return up to `max_count` evenly spaced items, from the first to the last."""
    count = min(max_count, len(items))
    return [items[round(index * (len(items) - 1) / max(count - 1, 1))] for index in range(count)]


def describe_layout(inventory: Inventory) -> str:
    sources = [source for source in inventory.sources if source.image]
    if inventory.layout == NO_LAYOUT:
        return f"{format_count(len(sources), 'file')}, with no plate layout"
    plates, wells = {source.plate for source in sources}, {(each.plate, each.well) for each in sources if each.well}
    counts = ", ".join(
        map(format_count, (len(plates), len(wells), len(sources)), ("plate", "well", "field"), strict=True)
    )
    return counts if inventory.layout == BY_PATTERN else f"{inventory.layout}: {counts}"
