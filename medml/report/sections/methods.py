"""A methods paragraph generated from the steps that ran, with the settings and software versions."""

from pathlib import Path
from typing import Any

import yaml

from medml.report.components import Card, DefinitionList, Section, Text
from medml.report.methods.cells import describe_cells
from medml.report.methods.exploration import describe_exploration
from medml.report.methods.measurement import describe_measurement
from medml.report.methods.screen import describe_screen
from medml.report.methods.tracking import describe_tracking
from medml.report.methods.training import describe_training
from medml.report.results import Results
from medml.report.thumbnail_queue import ThumbnailQueue


def build_section(results: Results, thumbnails: ThumbnailQueue) -> Section:
    generators = (
        describe_measurement,
        describe_cells,
        describe_exploration,
        describe_training,
        describe_tracking,
        describe_screen,
    )
    text = "\n\n".join(filter(None, (" ".join(describe(results)) for describe in generators)))
    config = _normalize_settings(results.config.model_dump(by_alias=True))
    settings = Text(yaml.safe_dump(config, sort_keys=False, allow_unicode=True, default_flow_style=None), True)
    versions = DefinitionList({"Software": ", ".join(map(" ".join, results.record["versions"].items()))})
    cards = [
        Card("For your paper", "Written from what ran. Add how the data were acquired.", Text(text), name="methods"),
        Card("Settings", "Every setting, defaults included.", settings, ["run.json"], is_wide=False),
        Card("Versions", "", versions, is_wide=False),
    ]
    return Section("methods", "Methods", "", cards)


def _normalize_settings(value: Any) -> Any:
    """Recursively drop unset values, convert tuples to lists and reduce paths to their base names."""
    if isinstance(value, dict):
        return {key: _normalize_settings(item) for key, item in value.items() if item not in (None, (), [], {})}
    if isinstance(value, list | tuple):
        return [_normalize_settings(item) for item in value]
    return value.name if isinstance(value, Path) else value
