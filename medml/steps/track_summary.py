"""track_summary: the study's tables of tracks, divisions and phases, and each well's readouts."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from medml.config import Config
from medml.errors import warn
from medml.io.movies import read_frames
from medml.io.results import write_table
from medml.schema.design import WELL_KEY
from medml.schema.fields import READABLE
from medml.steps.cell_readouts import FILTER_COLUMN
from medml.steps.files import Paths, read_class_names, write_json
from medml.steps.movies import read_excluded_ids
from medml.steps.track import SMOOTHED_GATE_PREFIX
from medml.track import compute_readouts, estimate_median_duration, find_phases, list_divisions, summarize_tracks
from medml.track.readouts import Mitosis, identify_mitosis, list_readouts
from medml.track.tables import Fate

_MOVIE_COLUMNS = ["movie", "plate", "well"]
_PHASE_COLUMNS = ["movie", "track", "class", "first_frame", "last_frame", "duration", "is_censored", "has_start"]
_PHASE_COLUMNS += ["has_end", "has_division", "next_class", "plate", "well"]
_MIN_RESOLVED_FRACTION = 0.25  # of the wells must reach the median of a duration, or the movies are too short for it
_MAX_LOST_FRACTION = 0.1  # of the nuclei, per frame


def summarize_study(inputs: Paths, outputs: Paths, config: Config) -> None:
    """`classes`, with a file per file of `points`, and `filter` are optional."""
    frames, classes = read_frames(inputs["fields"]), read_class_names(inputs)
    frames = frames[frames["status"] == READABLE]
    has_minutes, has_micrometres = frames["minutes"].notna().all(), frames["pixel_size"].notna().all()
    pixel_sizes = frames.groupby("movie")["pixel_size"].first()
    gates, mitosis = [], Mitosis("", [])
    movie_tables, excluded_ids = [], read_excluded_ids(inputs.get("filter", []))
    for points in _iter_movies(inputs):
        gates = [name.removeprefix(SMOOTHED_GATE_PREFIX) for name in points if name.startswith(SMOOTHED_GATE_PREFIX)]
        mitosis = identify_mitosis(classes, gates)
        points = points.assign(time=points["minutes" if has_minutes else "frame"])
        tracks, phases = summarize_tracks(points), _list_phases(points, gates, mitosis)
        # Whole tracks are selected: omitting frames would censor the phases in which a cell fails the filter.
        passes = (excluded_ids.get_indexer(points["id"]) < 0).astype(float)
        tracks[FILTER_COLUMN] = tracks["track"].map(pd.Series(passes).groupby(points["track"].to_numpy()).mean()) >= 0.5
        if not tracks[FILTER_COLUMN].all() and len(phases):
            phases = phases[phases["track"].isin(tracks["track"][tracks[FILTER_COLUMN]])]
        tables = tracks, list_divisions(points), phases
        keys = points[_MOVIE_COLUMNS].iloc[0].to_dict() if len(points) else dict.fromkeys(_MOVIE_COLUMNS, "")
        movie_tables.append([table.assign(**keys) for table in tables])
    tracks, divisions, phases = (pd.concat(tables, ignore_index=True) for tables in zip(*movie_tables, strict=True))
    if has_micrometres:
        tracks["speed"] *= tracks["movie"].map(pixel_sizes)
    phases = phases.reindex(columns=_PHASE_COLUMNS).astype({"has_start": bool, "has_end": bool})
    for name, table in (("tracks", tracks), ("divisions", divisions), ("phases", phases)):
        write_table(table[["movie", *table.columns.drop("movie")]], outputs[name])

    readouts = _tabulate_readouts(frames, tracks[tracks[FILTER_COLUMN]], phases, classes, mitosis).reindex(
        columns=[*WELL_KEY, *list_readouts(classes, gates)]
    )
    readouts["division_rate"] *= 60 if has_minutes else 1
    readouts[readouts["well"] != ""].to_parquet(outputs["readouts"], index=False)
    if (lost_fraction := (tracks["fate"] == Fate.LOST).sum() / max(tracks["points"].sum(), 1)) > _MAX_LOST_FRACTION:
        warn(
            f"Tracking loses {lost_fraction:.0%} of the nuclei in each frame, so tracks and durations are unreliable. "
            "The frames may be too far apart, or the segmentation unstable."
        )
    units = {"time_unit": "minute" if has_minutes else "frame", "length_unit": "µm" if has_micrometres else "pixels"}
    write_json(units | {"mitosis": mitosis.name, "gates": gates}, outputs["facts"])


def _iter_movies(inputs: Paths) -> Iterator[pd.DataFrame]:
    """Yield each movie's points with their smoothed states, or one empty table if the study has no nucleus."""
    has_movies = False
    for index, path in enumerate(inputs["points"]):
        points = pd.read_parquet(path)
        if inputs.get("classes"):
            points = points.join(pd.read_parquet(inputs["classes"][index]).filter(regex="^smoothed"))
        has_movies |= bool(len(points))
        yield from (rows for _, rows in points.groupby("movie"))
    if not has_movies:
        yield points


def _list_phases(points: pd.DataFrame, gates: Sequence[str], mitosis: Mitosis) -> pd.DataFrame:
    """List the runs of each class, and those inside each gate and inside mitosis. The edge hides a state."""
    flags = {name: points[SMOOTHED_GATE_PREFIX + name] for name in gates}
    classes = points.get("smoothed", pd.Series("", points.index))
    tables = [pd.DataFrame({"next_row": np.zeros(0, int)})]
    if "smoothed" in points:
        tables.append(
            find_phases(points, classes.mask(points["border"]))
            .rename(columns={"state": "class"})
            .query("`class` not in @gates")
        )
    if len(mitosis.members) > 1:
        flags[mitosis.name] = np.logical_or.reduce([flags.get(name, classes == name) for name in mitosis.members])
    for name, values in flags.items():
        phases = find_phases(points, pd.Series(values, points.index).mask(points["border"]))
        tables.append(phases[phases.pop("state").astype(bool)].assign(**{"class": name}))
    phases = pd.concat(tables[1:] or tables)
    return phases.assign(next_class=np.r_[classes.to_numpy(object), [""]][phases["next_row"]])


def _tabulate_readouts(
    frames: pd.DataFrame, tracks: pd.DataFrame, phases: pd.DataFrame, classes: list[str], mitosis: Mitosis
) -> pd.DataFrame:
    """A readout describes a well's whole movies, and stands at the time point of the last frame of most movies."""
    wells = ["plate", "well"]
    phases_by_well = phases.groupby(wells).indices
    rows = [
        dict(zip(wells, key, strict=True))
        | compute_readouts(well_tracks, phases.iloc[phases_by_well.get(key, [])], classes, mitosis.name)
        for key, well_tracks in tracks.groupby(wells)
    ]
    readouts = pd.DataFrame(rows, columns=None if rows else wells)
    for name, class_phases in phases[phases["has_start"]].groupby("class"):
        is_bound = [estimate_median_duration(well_phases)[1] for _, well_phases in class_phases.groupby(wells)]
        if 1 - np.mean(is_bound) < _MIN_RESOLVED_FRACTION:
            readouts[f"duration_{name}"] = np.nan
    # The latest of the time points that the most wells have, so that a truncated movie is still compared with the rest.
    times = frames.drop_duplicates(WELL_KEY).groupby("time").agg(wells=("well", "size"), frame=("frame", "max"))
    return readouts.assign(time=times.sort_values(["wells", "frame"]).index[-1])
