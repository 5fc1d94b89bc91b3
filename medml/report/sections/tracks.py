"""Tracks: the durations of phases, filmstrips of divisions, and lineage trees."""

from functools import cache, partial

import numpy as np
import pandas as pd

from medml.report.columns import Column
from medml.report.components import Card, Figure, Finding, Panel, Section, Table, Tooltip
from medml.report.drawing import Plot, set_percent_ticks
from medml.report.filmstrips import render_filmstrips, select_filmstrip_points
from medml.report.formatting import format_count, format_number, format_percent
from medml.report.movies import TimeAxis, choose_time_axis, group_by_treatment, read_movie_table, read_points
from medml.report.palette import DARK_GRAY, GRAY, LegendEntry
from medml.report.results import Results
from medml.report.thumbnail_queue import ThumbnailQueue
from medml.track.phases import estimate_median_duration, estimate_survival
from medml.track.tables import Fate

MAX_PANELS, MAX_FILMSTRIPS = 9, 12
MAX_TREE_LEAVES = 60
CELL_CYCLE = "birth to division"


def build_section(results: Results, thumbnails: ThumbnailQueue) -> Section | None:
    if (tracks := read_movie_table(results, "track/tracks.csv")).empty:
        return None
    summary, divisions = results.get_summary("track"), read_movie_table(results, "track/divisions.csv")
    has_minutes = summary["time_unit"] == "minute"
    cycles = tracks.assign(has_start=tracks["parent"].notna(), has_end=tracks["fate"] == Fate.DIVIDED).query("passes")
    phases = read_movie_table(results, "track/phases.csv")
    phases = pd.concat([*([phases] if len(phases) else []), cycles.assign(**{"class": CELL_CYCLE})], ignore_index=True)
    phases = phases[phases["has_start"]].sort_values(
        "class", key=lambda names: names != summary["mitosis"], kind="stable"
    )
    cards = [
        *_build_duration_cards(results, phases, has_minutes),
        _build_filmstrip_card(results, thumbnails, divisions),
        _build_tree_card(results, tracks, has_minutes),
    ]
    fates = tracks["fate"].value_counts().reindex(list(Fate), fill_value=0)
    headline = f"{format_count(len(tracks), 'track')} with {format_count(len(divisions), 'division')}"
    text = f"{fates[Fate.PRESENT]:,} tracks reach the last frame, {fates[Fate.LEFT]:,} leave the field, and "
    text += f"{fates[Fate.LOST]:,} end inside it without dividing."
    if speeds := cycles["speed"].dropna().tolist():
        unit = f"{summary['length_unit']} per {summary['time_unit']}"
        text += f" The median speed is {format_number(np.median(speeds))} {unit}."
    if len(mitoses := phases[phases["class"] == summary["mitosis"]]):
        median, is_bound = estimate_median_duration(mitoses)
        unit = "min" if has_minutes else "frames"
        headline += (
            f"; mitosis lasts {'over ' if is_bound else ''}{format_number(median)} {unit} (median of all movies)"
        )
    introduction = f"A track follows one nucleus until it divides. {text}"
    return Section("tracks", "Tracks", introduction, cards, Finding("Tracks", f"{headline}.", text, 6))


def _build_duration_cards(results: Results, phases: pd.DataFrame, has_minutes: bool) -> list[Card]:
    phases = phases[phases.groupby("class")["has_end"].transform("any")]
    if phases.empty:
        return []
    phases, legend = group_by_treatment(results, phases)
    panels = [
        _draw_survival(name, rows, legend, choose_time_axis(rows["duration"].max(), has_minutes))
        for name, rows in list(phases.groupby("class", sort=False))[:MAX_PANELS]
    ]
    caption = (
        "The fraction of phases that last longer than a given time (Kaplan-Meier). A phase that was still running when "
        "its track ended counts for as long as it was seen. One whose start was not seen is left out."
    )
    sources = ["track/phases.csv", "track/tracks.csv"]
    rows = [
        (*key, len(rows), 1 - rows["has_end"].mean(), *estimate_median_duration(rows))
        for key, rows in phases.groupby(["class", "treatment"], sort=False)
    ]
    medians = pd.DataFrame(rows, columns=["class", "treatment", "phases", "censored", "median", "is_lower_bound"])
    columns = [
        Column("Phase", medians["class"]),
        *([Column("Treatment", medians["treatment"])] if legend else []),
        Column("Observed", medians["phases"], format_number),
        Column("End not seen", medians["censored"], format_percent),
        Column(f"Median ({'min' if has_minutes else 'frames'})", medians["median"], format_number),
        Column("Note", medians["is_lower_bound"].map({True: "at least: most outlast their track", False: ""})),
    ]
    return [
        Card("Durations", caption, Figure(panels, legend), sources, "durations"),
        Card("Median durations", "", Table(columns), name="median_durations", data=medians),
    ]


def _draw_survival(name: str, phases: pd.DataFrame, legend: list[LegendEntry], axis: TimeAxis) -> Panel:
    plot = Plot(f"Duration ({axis.unit})", "", name, width=305, height=215, left=48)
    for entry in legend or [LegendEntry("", DARK_GRAY)]:
        survival = estimate_survival(phases[phases["treatment"] == entry.name])
        plot.axes.step(np.r_[0, survival.index] * axis.factor, np.r_[1, survival], where="post", color=entry.color)
    plot.axes.set(xlim=(0, None), ylim=(0, 1.03))
    set_percent_ticks(plot.axes.yaxis)
    return plot.render_panel()


def _build_filmstrip_card(results: Results, thumbnails: ThumbnailQueue, divisions: pd.DataFrame) -> Card | None:
    if divisions.empty:
        return None
    shown = divisions.sample(min(len(divisions), MAX_FILMSTRIPS), random_state=0).sort_index()
    get_points = cache(partial(read_points, results))
    strips = {
        f"{row.movie}: track {row.parent} divides in frame {row.frame}": select_filmstrip_points(
            get_points(row.movie), row.parent
        )
        for row in shown.itertuples()
    }
    caption = "Every division." if len(shown) == len(divisions) else f"{len(shown)} divisions drawn at random."
    caption += " The mother and her daughters are outlined. Times count from the daughters' first frame."
    legend = results.get_legend(pd.concat(strips)["smoothed"])
    caption += " The bar is the smoothed class." if legend else ""
    figure = Figure(render_filmstrips(results, thumbnails.segments, strips), legend)
    return Card("Divisions", caption, figure, ["track/divisions.csv"], "filmstrips")


def _build_tree_card(results: Results, tracks: pd.DataFrame, has_minutes: bool) -> Card:
    """Draw the largest lineages of the movie with the most divisions."""
    movie = tracks.groupby("movie")["parent"].count().idxmax()
    tracks, points = tracks[tracks["movie"] == movie], read_points(results, movie)
    sizes = tracks.groupby("lineage")["points"].agg(["size", "sum"]).sort_values(["size", "sum"], ascending=False)
    leaf_counts = (sizes["size"] + 1) / 2
    roots = sizes.index[leaf_counts.cumsum() - leaf_counts < MAX_TREE_LEAVES]
    daughters = tracks.groupby("parent")["track"].agg(list)
    heights: dict[int, float] = {}
    leaves: list[int] = []

    def position_track(track: int) -> float:
        """Leaves get consecutive rows, and a mother lies between her daughters."""
        if track in daughters:
            heights[track] = float(np.mean([position_track(daughter) for daughter in daughters[track]]))
        else:
            heights[track] = len(leaves)
            leaves.append(track)
        return heights[track]

    for root in roots:
        position_track(root)
    axis = choose_time_axis(points["minutes"].max(), has_minutes)
    points = points.assign(
        time=points["minutes" if has_minutes else "frame"] * axis.factor, row=points["track"].map(heights)
    )
    points = points.dropna(subset="row")
    division_times = points.groupby("parent")["time"].min()
    points["end"] = (
        points.groupby("track")["time"].shift(-1).fillna(points["track"].map(division_times)).fillna(points["time"])
    )
    plot = Plot(f"Time ({axis.unit})", "", width=915, height=60 + min(10 * len(leaves), 640), left=14)
    branches = points.dropna(subset="parent").drop_duplicates("track")
    plot.draw_lines(
        branches[["time", "time"]], np.c_[branches["row"], branches["parent"].map(heights)], GRAY, linewidth=1
    )
    legend = results.get_legend(points["smoothed"])
    for entry in legend or [LegendEntry("", DARK_GRAY)]:
        rows = points[points["smoothed"] == entry.name]
        plot.draw_lines(rows[["time", "end"]], rows[["row", "row"]], entry.color, linewidth=3, solid_capstyle="butt")
    plot.set_row_labels([""] * len(leaves))
    plot.axes.spines["left"].set_visible(False)
    plot.axes.set_yticks([])
    firsts = points.drop_duplicates("track")
    panel = plot.render_panel((row.time, row.row, Tooltip(f"Track {row.track}")) for row in firsts.itertuples())
    caption = (
        f"{len(roots):,} of the {format_count(len(sizes), 'lineage')} in {movie}, largest first. A fork is a division."
    )
    return Card("Lineage trees", caption, Figure([panel], legend), ["track/tracks.csv"], "lineages")
