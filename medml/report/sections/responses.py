"""Dose-response curves and time courses."""

from typing import Any

import numpy as np
import pandas as pd

from medml.design.well_keys import parse_times
from medml.report.columns import Column, make_numeric_columns, make_text_columns
from medml.report.components import MAX_VISIBLE_PANELS, Card, Figure, Finding, Panel, Section, Table
from medml.report.drawing import (
    DASHED,
    Plot,
    estimate_margin,
    sample_colormap,
    set_integer_ticks,
    set_log_x_scale,
    set_percent_ticks,
)
from medml.report.formatting import format_count, format_fixed, format_number, join_names
from medml.report.names import capitalize_name, get_readout_name, truncate_name
from medml.report.palette import DARK_GRAY, GRAY, LIGHT_GRAY, LegendEntry, make_group_entry
from medml.report.results import Results
from medml.report.screens import get_perturbation_noun, get_screen_table, sort_time_points
from medml.report.thumbnail_queue import ThumbnailQueue
from medml.screen.curves import select_curve_points
from medml.screen.dose_response import evaluate_hill_curve

MAX_PANELS = 60  # per figure
MAX_LINES = 24  # per time course
MIN_TIME_COURSES = 6
_PANEL_SIZE: dict[str, Any] = {"width": 304, "height": 235}


def build_section(results: Results, thumbnails: ThumbnailQueue) -> Section | None:
    if not results.get_summary("screen"):
        return None
    time_card = _build_time_course_card(results) if results.get_summary("profiles")["times"] > 1 else None
    if (curves := get_screen_table(results, "curves")).empty:
        return Section("responses", "Time courses", "", [time_card]) if time_card else None
    curves = _mark_inactive_curves(results, curves).sort_values("p", kind="stable")
    curves = curves.sort_values("status", key=lambda statuses: statuses != "ok", kind="stable")
    cards = [_build_curve_card(results, curves), _build_parameter_card(results, curves), time_card]
    primary = curves[curves["readout"] == results.get_summary("screen")["primary"]]
    finding = _build_finding(primary if len(primary) else curves)
    return Section("responses", "Doses and times" if time_card else "Dose curves", "", cards, finding)


def _mark_inactive_curves(results: Results, curves: pd.DataFrame) -> pd.DataFrame:
    """Give the status 'no hit' to a bounded fit of a readout that was tested and is no hit: its EC50 may be noise."""
    if (hits := get_screen_table(results, "hits")).empty:
        return curves
    inactive = pd.MultiIndex.from_frame(hits.loc[~hits["hit"] & hits["p"].notna(), ["item", "readout"]])
    is_inactive = pd.MultiIndex.from_frame(curves[["item", "readout"]]).isin(inactive)
    return curves.assign(status=curves["status"].mask(is_inactive & (curves["status"] == "ok"), "no hit"))


def _get_series_name(curve: Any) -> str:
    return " ".join(
        dict.fromkeys(filter(None, [curve.item, getattr(curve, "reagent", ""), getattr(curve, "stratum", "")]))
    )


def _build_finding(curves: pd.DataFrame) -> Finding:
    estimates, has_several_readouts = [], curves["readout"].nunique() > 1
    for curve in curves[curves["status"] == "ok"].drop_duplicates("series").itertuples():
        estimate = f"{_get_series_name(curve)}: {format_number(curve.ec50)} {curve.unit}".strip()
        readout = f"{get_readout_name(curve.readout)}, " if has_several_readouts else ""
        interval = f"95% interval {format_number(curve.ec50_low)} to {format_number(curve.ec50_high)}"
        estimates.append(f"{estimate} ({readout}{f'at time {curve.time}, ' if curve.time else ''}{interval})")
    headline = f"{len(estimates):,} of {format_count(curves['series'].nunique(), 'dose series')} gave an EC50."
    return Finding("Doses", headline, f"{join_names(estimates, 3) or 'The doses do not span a response'}.", 7)


def _build_curve_card(results: Results, curves: pd.DataFrame) -> Card:
    shown = list(curves.head(MAX_PANELS).itertuples())
    keys = [(curve.readout, curve.series) for curve in shown]
    panels = list(
        map(_draw_curve, shown, select_curve_points(get_screen_table(results, "curve_points"), keys), strict=True)
    )
    caption = (
        "A dot for each well; open circles had no dose. The dashed line is the EC50, the dose of half the full effect, "
        "in its 95% interval. It is missing where the doses do not bound it."
    )
    caption += " Each curve is fitted at the time of its strongest evidence." if curves["time"].any() else ""
    caption += _describe_panel_limits(len(curves))
    return Card("Response to dose", caption, Figure(panels), ["screen/curve_points.csv"], "doses")


def _describe_panel_limits(count: int) -> str:
    if count <= MAX_VISIBLE_PANELS:
        return ""
    others = "the others" if count <= MAX_PANELS else f"the first {MAX_PANELS}"
    return f" The {MAX_VISIBLE_PANELS} clearest of {count:,} are shown, and the search finds {others}."


def _draw_curve(curve: Any, points: pd.DataFrame) -> Panel:
    x_label = f"Dose ({curve.unit})" if curve.unit else "Dose"
    x_label += f", at time {curve.time}" if curve.time else ""
    title = name = _get_series_name(curve)
    if curve.status == "ok":
        title = f"{truncate_name(name, 22)}: EC50 {format_number(curve.ec50)} {curve.unit}".strip()
    plot = Plot(x_label, get_readout_name(curve.readout), title, **_PANEL_SIZE)
    treated, untreated = points[points["dose"] > 0], points.loc[points["dose"] == 0, "value"]
    doses = np.geomspace(treated["dose"].min(), treated["dose"].max(), 60)
    zero_position = doses[0] / (doses[-1] / doses[0]) ** 0.14
    if curve.status == "ok":
        low, high = max(curve.ec50_low, zero_position), min(curve.ec50_high, doses[-1])
        plot.axes.axvspan(low, high, color=LIGHT_GRAY, alpha=0.6, linewidth=0)
        plot.axes.axvline(curve.ec50, **DASHED)
    plot.draw_points(treated["dose"], treated["value"], GRAY, alpha=0.8)
    plot.draw_points(np.full(len(untreated), zero_position), untreated, GRAY, markerfacecolor="none", markeredgewidth=1)
    if curve.status != "no response":
        fitted_values = evaluate_hill_curve(doses, curve.ec50, curve.hill, curve.start, curve.end)
        plot.axes.plot(doses, fitted_values, color=DARK_GRAY)
    set_log_x_scale(plot, doses, zero_position if len(untreated) else None)
    if curve.readout.startswith("fraction_"):
        set_percent_ticks(plot.axes.yaxis)
    return plot.render_panel()._replace(name=f"{name} {get_readout_name(curve.readout)}")


def _build_parameter_card(results: Results, curves: pd.DataFrame) -> Card:
    estimates = curves[["ec50", "ec50_low", "ec50_high", "hill"]].mask(
        curves["status"].isin(["no response", "no hit"]), axis=0
    )
    columns = [
        Column(capitalize_name(get_perturbation_noun(results)), list(map(_get_series_name, curves.itertuples()))),
        Column("Readout", curves["readout"].map(get_readout_name)),
        Column("Fit", curves["status"]),
        *make_numeric_columns(estimates, {"ec50": "EC50", "ec50_low": "95% from", "ec50_high": "95% to"}),
        *make_text_columns(curves, {"unit": "Unit", "time": "At time"}),
        *make_numeric_columns(estimates, {"hill": "Hill slope"}),
        *make_numeric_columns(curves, {"start": "Start", "end": "End"}),
        *make_numeric_columns(curves, {"r_squared": "R²"}, format_fixed),
    ]
    caption = "Four-parameter logistic fits. "
    caption += "Where a fit is incomplete, the doses do not bound the EC50: do not quote it. "
    caption += "A readout that is no hit gets no EC50."
    return Card("Fitted curves", caption, Table(columns), ["screen/curves.csv"])


def _build_time_course_card(results: Results) -> Card | None:
    conditions, hits = get_screen_table(results, "conditions"), get_screen_table(results, "hits")
    if conditions.empty:
        return None
    time_counts = conditions.dropna(subset="mean").groupby("readout")["time"].nunique()  # 1 for a readout of tracks
    if (hits := hits[hits["z"].notna() & (hits["readout"].map(time_counts) > 1)]).empty:
        return None
    names = sort_time_points(conditions["time"])
    positions = parse_times(pd.Series(names, index=names))
    x_label = "Time" if pd.to_numeric(pd.Series(names), errors="coerce").notna().all() else "Time (h)"
    if positions.isna().any():
        x_label, positions = "Time point", pd.Series(np.arange(len(names)) + 1, index=names)
    panels, series_columns = [], [name for name in ("item", "reagent", "dose", "series") if name in conditions]
    hits = hits.head(min(max(hits["hit"].sum(), MIN_TIME_COURSES), MAX_PANELS))
    conditions = conditions.merge(hits[["item", "readout"]])
    for hit in hits.itertuples():
        rows = conditions[(conditions["item"] == hit.item) & (conditions["readout"] == hit.readout)]
        rows = rows.assign(x=rows["time"].map(positions)).sort_values("x", kind="stable")
        title = hit.item if hit.hit else f"{hit.item} (no hit)"
        lines = [series for _, series in rows.groupby(series_columns, dropna=False)][-MAX_LINES:]
        panel = _draw_time_course(x_label, get_readout_name(hit.readout), title, rows, lines)
        panels.append(panel._replace(name=f"{hit.item} {get_readout_name(hit.readout)}"))
    source = "screen/conditions.csv"
    data = conditions[results.get_table(source).columns]  # The whole file may be too large for the page.
    caption = "The best rows of the table of hits. Each line is a reagent or a dose, with bars of one standard error; "
    caption += f"the dashed line is the baseline.{_describe_panel_limits(len(hits))}"
    return Card("Response over time", caption, Figure(panels), [source], "times", data)


def _draw_time_course(x_label: str, y_label: str, title: str, rows: pd.DataFrame, lines: list[pd.DataFrame]) -> Panel:
    """Draw the mean baseline of `rows` and each of `lines`, with a key of their doses or reagents."""
    entries = _make_line_entries([series.iloc[0] for series in lines])
    key_width = estimate_margin((entry.name for entry in entries), 14) + 16 if len(lines) > 1 else 14
    plot = Plot(x_label, y_label, title, width=290 + key_width, height=max(235, 50 + 13 * len(lines)), right=key_width)
    plot.axes.plot(rows.groupby("x")["baseline"].mean(), color=GRAY, linestyle="--")
    handles = []
    for series, entry in zip(lines, entries, strict=True):
        style: dict[str, Any] = {"linewidth": 1.2, "marker": "o" if len(series) < 20 else "", "markersize": 3}
        plot.draw_error_bars(series["x"], series["mean"], series["se"], LIGHT_GRAY)
        handles += plot.axes.plot(series["x"], series["mean"], color=entry.color, zorder=3, **style)
    if len(lines) > 1:
        plot.draw_legend(handles, [truncate_name(entry.name, 14) for entry in entries])
    set_integer_ticks(plot.axes.xaxis)
    if rows["readout"].str.startswith("fraction_").any():
        set_percent_ticks(plot.axes.yaxis)
    return plot.render_panel()


def _make_line_entries(conditions: list[pd.Series]) -> list[LegendEntry]:
    """Name each condition by its reagent and dose. Doses get a sequential colormap, and reagents distinct colors."""
    if len(conditions) == 1:
        return [LegendEntry("", DARK_GRAY)]
    entries, colors = [], sample_colormap("viridis", np.linspace(0.9, 0, len(conditions)))
    for index, row in enumerate(conditions):
        has_dose = pd.notna(row.get("dose"))
        parts = [row.get("reagent"), row.get("stratum"), f"dose {format_number(row['dose'])}" if has_dose else ""]
        name = " ".join(filter(None, parts))
        entries.append(LegendEntry(name, colors[index]) if has_dose else make_group_entry(name, index))
    return entries
