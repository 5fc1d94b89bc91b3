"""What the settings of cells, spots and gates require of the rest of a config."""

import re
from collections.abc import Iterator

from medml.config import Config


def find_cell_conflicts(config: Config) -> Iterator[str]:
    segment = config.segment
    if (segment.cells or segment.spots) and not config.images:
        yield "segment: cells and spots require images."
    elif segment.cells and config.images and "cells" in config.images.mask_directories:
        yield "segment.cells: cells are also given by images.masks.cells. Keep one source."
    for name, spots in segment.spots.items():
        if spots.within in ("cell", "cytoplasm") and not config.has_cells:
            yield f"segment.spots.{name}.within: {spots.within} requires segment.cells or images.masks.cells."
    if "gates" in config.steps and config.distances:
        yield "distances: a matrix has no features. Remove gates, cell_cycle and profiles.filter."
    if config.cell_cycle is True and config.table:
        yield "cell_cycle: for a table, name the column of integrated DNA intensity in place of `true`."
    if config.cell_cycle and config.images and not config.preprocess.background:
        yield "cell_cycle: DNA content needs preprocess.background: true, or G2 is not twice G1."
    if (
        (config.gates or config.cell_cycle or config.profiles.filter)
        and config.table
        and config.preprocess.log != "none"
    ):
        yield "gates: with preprocess.log, they would see logarithms in place of the table's values. Remove one."
    if config.profiles.filter and "profiles" not in config.steps:
        yield "profiles.filter: selects the cells of wells, but this study has no platemap."


def uses_predictions(config: Config) -> bool:
    """Return whether a gate may name a column of predict/."""
    return _search_gates(config, r"\b(predicted|unfamiliar|p_\w)")


def uses_controls(config: Config) -> bool:
    """Return whether a threshold may depend on the negative controls."""
    return bool(config.cell_cycle) or _search_gates(config, r"\bpercentile\b")


def _search_gates(config: Config, pattern: str) -> bool:
    return any(re.search(pattern, text) for text in (*config.gates.values(), config.profiles.filter or ""))
