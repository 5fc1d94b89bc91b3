"""Simulation of cells that move, divide and die in one movie. Durations are in frames."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from medml.simulate.nuclei import CLASS_APPEARANCES, Appearance, sample_appearances

MEAN_DURATIONS = {"interphase": 55.0, "prophase": 2.0, "metaphase": 3.0, "anaphase": 2.0, "apoptosis": np.inf}
_NEXT_CLASS = {"interphase": "prophase", "prophase": "metaphase", "metaphase": "anaphase", "anaphase": "interphase"}
_PIXELS_PER_CELL = 2400
_MARGIN = 25  # pixels: cells also live this far outside the field, so that they enter and leave
_CELL_DIAMETER = 25.0  # pixels: closer cells repel each other
_DAUGHTER_OFFSET = 10.0
_PERSISTENCE = 0.7


@dataclass
class _Cell:
    track: int
    parent: int | None
    label: str
    remaining_frames: float
    position: np.ndarray
    velocity: np.ndarray
    angle: float
    size: float
    brightness: float


def simulate_lineages(
    rng: np.random.Generator,
    frames: int = 40,
    size: int = 256,
    *,
    delay: float = 0,
    death_probability: float = 0,
    speed: float = 1.5,
    drift: float = 1.5,
) -> pd.DataFrame:
    """Simulate the nuclei of one movie, without pixels.

    Parameters
    ----------
    rng : Generator
    frames : int
        The length of the movie.
    size : int
        Side of the field, in pixels.
    delay : float
        Frames added to the mean duration of metaphase.
    death_probability : float
        The probability that metaphase ends in apoptosis, not in a division.
    speed, drift : float
        The SD per axis of a cell's displacement per frame, and of the stage's, in pixels.

    Returns
    -------
    nuclei : DataFrame
        A row per frame and nucleus inside the field: `frame`, `x`, `y`, `track`, `parent`, `label`, `area`,
        `lightness`, `eccentricity`, and for rendering `angle` and the fields of `Appearance`.

    Examples
    --------
    >>> simulate_lineages(np.random.default_rng(0), frames=5)["frame"].nunique()
    5
    """

    def sample_duration(label: str) -> float:
        return max(np.rint((MEAN_DURATIONS[label] + delay * (label == "metaphase")) * rng.lognormal(-0.02, 0.2)), 1)

    def create_cell(track: int) -> _Cell:
        position, velocity = rng.uniform(-_MARGIN, size + _MARGIN, 2), rng.normal(0, speed, 2)
        remaining_frames, traits = rng.uniform() * sample_duration("interphase"), rng.lognormal(0, (0.07, 0.12))
        return _Cell(track, None, "interphase", remaining_frames, position, velocity, rng.uniform(0, np.pi), *traits)

    track_count = round((size + 2 * _MARGIN) ** 2 / _PIXELS_PER_CELL)
    cells, offset, rows = [create_cell(track + 1) for track in range(track_count)], np.zeros(2), []
    for frame in range(-10, frames):  # the first steps separate the cells, and start some mitoses
        _move_cells(cells, speed, rng)
        for cell in list(cells):
            cell.remaining_frames -= 1
            if cell.remaining_frames > 0:
                continue
            is_dying = cell.label == "metaphase" and rng.uniform() < death_probability
            cell.label = "apoptosis" if is_dying else _NEXT_CLASS[cell.label]
            cell.remaining_frames = sample_duration(cell.label)
            if cell.label == "anaphase":
                axis = _DAUGHTER_OFFSET * np.array([-np.sin(cell.angle), np.cos(cell.angle)])
                sister = replace(cell, track=track_count + 1, parent=cell.track, position=cell.position - axis)
                cell.track, cell.parent, cell.position = track_count + 2, cell.track, cell.position + axis
                cells, track_count = [*cells, sister], track_count + 2
        if frame >= 0:
            rows += [
                (frame, *(c.position + offset), c.track, c.parent, c.label, c.angle, c.size, c.brightness)
                for c in cells
            ]
            offset = offset + rng.normal(0, drift, 2)
    table = pd.DataFrame(rows, columns=["frame", "x", "y", "track", "parent", "label", "angle", "size", "brightness"])
    table = table[table["x"].between(0, size - 1) & table["y"].between(0, size - 1)].reset_index(drop=True)
    table["parent"] = table["parent"].where(table["parent"].isin(table["track"])).astype("Int64")
    return _add_appearances(table, rng)


def _move_cells(cells: list[_Cell], speed: float, rng: np.random.Generator) -> None:
    """A persistent random walk, in which overlapping cells push each other apart."""
    positions = np.array([cell.position for cell in cells])
    offsets = positions[:, None] - positions
    distances = np.maximum(np.linalg.norm(offsets, axis=2, keepdims=True), 1e-6)
    repulsions = 0.4 * (offsets * np.maximum(_CELL_DIAMETER / distances - 1, 0)).sum(axis=1)
    for cell, repulsion in zip(cells, repulsions, strict=True):
        cell.velocity = _PERSISTENCE * cell.velocity + rng.normal(0, speed * np.sqrt(1 - _PERSISTENCE**2), 2)
        cell.position = cell.position + cell.velocity + repulsion
        cell.angle += rng.normal(0, 0.1)


def _add_appearances(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Texture varies between frames as it does between cells. Size and brightness mostly belong to the cell."""
    labels = table["label"].tolist()
    values = pd.DataFrame(sample_appearances(labels, rng)._asdict())
    means = pd.DataFrame([CLASS_APPEARANCES[label] for label in labels], columns=Appearance._fields)
    for name, trait in (("length", "size"), ("width", "size"), ("brightness", "brightness")):
        values[name] = table[trait] * means[name] * (values[name] / means[name]) ** 0.4
    axes = values[["length", "width"]]
    return pd.concat([table.drop(columns=["size", "brightness"]), values], axis=1).assign(
        area=np.pi * axes.prod(axis=1),
        lightness=values["brightness"],
        eccentricity=np.sqrt(1 - (axes.min(axis=1) / axes.max(axis=1)) ** 2),
    )
