"""Counts, classes and gates over time."""

import pandas as pd

from medml.report.components import Card, Figure, Finding, Panel, Section
from medml.report.drawing import Plot, set_integer_ticks, set_percent_ticks
from medml.report.formatting import format_count, format_number, format_percent, join_names
from medml.report.movies import choose_time_axis, group_by_treatment, read_movie_table
from medml.report.palette import DARK_GRAY, LIGHT_GRAY, LegendEntry
from medml.report.results import Results
from medml.report.thumbnail_queue import ThumbnailQueue

SUMMARY = "time_course/summary.csv"
MAX_MOVIES, MAX_PANELS = 60, 12


def build_section(results: Results, thumbnails: ThumbnailQueue) -> Section | None:
    table = read_movie_table(results, SUMMARY)
    if table.empty or not table["frame"].any():
        return None
    has_minutes, summary = table["time"].notna().all(), results.get_summary("time_course")
    axis = choose_time_axis(table["time"].max(), has_minutes)
    table["time"] = table["time" if has_minutes else "frame"] * axis.factor
    table, legend = group_by_treatment(results, table)

    titles = {"count": "Nuclei"} | ({f"fraction_{summary['mitosis']}": "Mitotic index"} if summary["mitosis"] else {})
    titles |= {name: name.removeprefix("fraction_") for name in table.filter(regex="^fraction_") if name not in titles}
    panels = [_draw_course(table, name, title, axis.unit, legend) for name, title in list(titles.items())[:MAX_PANELS]]
    movie_count = table["movie"].nunique()
    caption = "Nuclei per frame" + (", and the fraction of them in each class and gate." if len(titles) > 1 else ".")
    if legend:
        caption += " A line is the mean of a treatment's movies."
    elif movie_count > 1:
        caption += f" The dark line is the mean, and the pale ones are single movies (up to {MAX_MOVIES})."
    if summary["mitosis"]:
        caption += f" The mitotic index is the fraction in {join_names(summary['mitotic_states'])}."
    else:
        caption += " For a mitotic index, label mitotic nuclei in label.html, or define a gate named mitotic."
    introduction = f"{format_count(movie_count, 'movie')} of up to {format_count(table['frame'].max() + 1, 'frame')}"
    if has_minutes:
        introduction += f", over {format_number(table['time'].max())} {axis.unit}."
    else:
        introduction += ". The time between frames is unknown: set images.interval to get minutes."
    card = Card("Over time", caption, Figure(panels, legend), [SUMMARY], "time_course")
    return Section(
        "time_course", "Movies", introduction, [card], _build_finding(table, summary["mitosis"], introduction)
    )


def _draw_course(table: pd.DataFrame, column: str, title: str, unit: str, legend: list[LegendEntry]) -> Panel:
    plot = Plot(f"Time ({unit})", "", title, width=305, height=215, left=48)
    if not legend and table["movie"].nunique() > 1:
        movies = table[table["movie"].isin(table["movie"].unique()[:MAX_MOVIES])]
        times, values = (movies.pivot(index="movie", columns="frame", values=name) for name in ("time", column))
        plot.draw_lines(times, values, LIGHT_GRAY, linewidth=0.8)
    for entry in legend or [LegendEntry("", DARK_GRAY)]:
        means = table[table["treatment"] == entry.name].groupby("frame")[["time", column]].mean()
        plot.axes.plot(means["time"], means[column], color=entry.color)
    plot.axes.set_ylim(0, 1.08 * plot.axes.get_ylim()[1])
    (set_integer_ticks if column == "count" else set_percent_ticks)(plot.axes.yaxis)
    return plot.render_panel()


def _build_finding(table: pd.DataFrame, mitosis: str, text: str) -> Finding:
    counts = table.groupby("movie")["count"].agg(["first", "last"]).mean()
    headline = f"Nuclei per movie go from {format_number(counts['first'])} to {format_number(counts['last'])}"
    if mitosis:
        headline += f", with a mean mitotic index of {format_percent(table[f'fraction_{mitosis}'].mean())}"
    return Finding("Movies", f"{headline}.", text, 5)
