"""The tracking jobs of a study. A movie may span batches, and belongs to the job of the batch in which it starts."""

from pathlib import Path

from medml.schema.fields import Source
from medml.workflow.manifest import read_state
from medml.workflow.plan import Plan


def group_batches_by_movie(plan: Plan, output_directory: Path) -> dict[str, list[str]]:
    """Map each batch in which movies start to the batches that hold their frames, itself first."""
    first_batches: dict[str, str] = {}
    groups: dict[str, dict[str, None]] = {}
    for name, batch in plan.batches.items():
        for source in (Source(*values) for values in read_state(output_directory / batch.sources)):
            first = first_batches.setdefault(source.movie, name) if source.movie else name  # a file may be a movie
            groups.setdefault(first, {})[name] = None
    return {name: list(members) for name, members in groups.items()}
