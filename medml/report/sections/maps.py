"""MDS embeddings and their goodness of fit."""

from typing import Any

import numpy as np
import pandas as pd

from medml.explore.validity import Verdict
from medml.report.columns import Column, make_numeric_columns
from medml.report.components import Card, Figure, Finding, Panel, Section, Table, Tooltip
from medml.report.drawing import DASHED, MAX_VECTOR_MARKS, Plot, set_integer_ticks, set_percent_ticks
from medml.report.feature_names import format_selection_warning, has_single_feature
from medml.report.formatting import format_number, format_percent
from medml.report.map_colors import iter_colorings
from medml.report.names import Run, capitalize_name, get_run_name, pluralize_noun
from medml.report.palette import DARK_GRAY, GRAY, LIGHT_GRAY, RED, LegendEntry, make_group_entry
from medml.report.results import Results
from medml.report.thumbnail_queue import ThumbnailQueue
from medml.report.wells import read_well_designs
from medml.schema.design import PLATE_WELL_KEY

MAX_EMBEDDINGS = 6
MAX_THUMBNAIL_POINTS = 3000
MAX_POINT_LABELS = 30
_PANEL_SIZE: dict[str, Any] = {"width": 306, "height": 240}


def build_section(results: Results, thumbnails: ThumbnailQueue) -> Section | None:
    if not (runs := results.get_runs("mds")) or has_single_feature(results):
        return None
    noun = results.distance_noun
    points, legend, color_clause = _assign_groups(results)
    tooltips = _build_tooltips(results, thumbnails, points)
    caption = f"Each point is a {noun}, and near points are alike{color_clause}. The axes have no meaning of their own."
    caption += f" Point at one to see its {'picture' if thumbnails else 'name'}."
    cards = [_build_overview_card(runs)] if len(runs) > 1 else []
    for run in runs[:MAX_EMBEDDINGS]:
        suffix, title = f"{run['metric']}_{run['method']}", capitalize_name(get_run_name(run))
        embedding = points.merge(results.select_run_rows("mds/coordinates.csv", run), on="id")
        figure = Figure([_draw_embedding(embedding, legend, tooltips)], legend)
        card = Card(title, caption, figure, ["mds/coordinates.csv"], f"map_{suffix}")
        card.warning = format_selection_warning(results)
        if run["grade"] == "poor":
            card.warning += f" A poor stress ({format_number(run['stress'])}) is a poor map: it distorts the distances,"
            card.warning += " so do not read gaps or neighbours from it alone."
        colored_cards = _build_colored_cards(results, embedding) if run is runs[0] else []
        cards += [card, *colored_cards, _build_fit_card(results, run, f"stress_{suffix}")]
    introduction = f"Multidimensional scaling (MDS) places {pluralize_noun(noun)} on a page, as nearly as it can at "
    introduction += f"their distances from each other. {results.describe_subsample()}"
    finding = None if results.model or results.get_summary("screen") else _build_finding(runs)
    return Section("maps", "Maps", introduction, cards, finding)


def _build_colored_cards(results: Results, embedding: pd.DataFrame) -> list[Card]:
    """resources/report/maps.js finds these cards by their names and titles, and shows one at a time."""
    cards = []
    for index, (column, groups, legend) in enumerate(iter_colorings(results), 1):
        points = embedding.assign(group=embedding["id"].map(groups))
        pairs = points[["id", "group"]].to_numpy()
        tooltips = {sample_id: Tooltip(sample_id, [group]) for sample_id, group in pairs}
        caption = "If the colours lie apart, this column goes with the largest differences between the samples."
        figure = Figure([_draw_embedding(points, legend, tooltips)], legend)
        cards.append(
            Card(f"The map, coloured by {column}", caption, figure, ["mds/coordinates.csv"], f"map_by_{index}")
        )
    return cards


def _build_finding(runs: list[Run]) -> Finding:
    best = min(runs, key=lambda run: run["stress"] or 0)
    text = f"Its stress is {format_number(best['stress'])} ({get_run_name(best)}), where 0 is no distortion."
    return Finding("Map", f"The fit of a flat map to the distances is {best['grade']}.", text, 1)


def _assign_groups(results: Results) -> tuple[pd.DataFrame, list[LegendEntry], str]:
    """Return each sample's `id` and `group` (label, else control, else cluster), a legend and a caption clause."""
    samples = results.get_table("distance/samples.csv")
    points = samples[["id"]].assign(group=samples["label"])
    if legend := results.get_legend(points["group"].unique()):
        unlabeled = [LegendEntry("unlabelled", LIGHT_GRAY)] if (points["group"] == "").any() else []
        return points, unlabeled + legend, "; colours are the labels"
    wells = results.get_table("screen/wells.csv")
    if len(wells) and {"plate", "well"} <= set(samples) and wells["control"].any():
        controls = wells.drop_duplicates(["plate", "well"])[["plate", "well", "control"]]
        control = samples[["plate", "well"]].merge(controls, "left")["control"].fillna("")
        points["group"] = control.where(control == "", control + " control")
        entries = (make_group_entry(f"{name} control", index) for index, name in enumerate(["negative", "positive"]))
        legend = [entry for entry in entries if entry.name in set(points["group"])]
        return points, [LegendEntry("other wells", LIGHT_GRAY), *legend], ""
    for run in results.get_runs("cluster"):
        if run.get("verdict") in (Verdict.SUPPORTED, Verdict.WEAK):
            clusters = results.select_run_rows("cluster/samples.csv", run).set_index("id")["cluster"]
            points["group"] = points["id"].map("cluster " + clusters.astype(str))
            legend = [make_group_entry(f"cluster {index + 1}", index) for index in range(run["k"])]
            return points, legend, f"; colours are clusters ({get_run_name(run)})"
    return points, [], ""


def _build_tooltips(results: Results, thumbnails: ThumbnailQueue, points: pd.DataFrame) -> dict[str, Tooltip]:
    """Return tooltips by sample id. Groups are interleaved, so that a rare class is within the limits."""
    order = points.sample(frac=1, random_state=0).groupby("group").cumcount().sort_values(kind="stable").index
    level, tooltips = results.get_summary("distance")["unit"], {}
    descriptions = (points["group"] + ", " + _get_treatments(results)).str.strip(", ")
    for index, (sample_id, text) in enumerate(zip(points["id"][order], descriptions[order], strict=True)):
        has_thumbnail = thumbnails and index < MAX_THUMBNAIL_POINTS
        requests = [("", thumbnails.request_samples("map", level, [sample_id], 1))] if has_thumbnail else []
        tooltips[sample_id] = Tooltip(sample_id, [text] if text else [], requests)
    return tooltips


def _get_treatments(results: Results) -> pd.Series | str:
    """Return the gene or compound in each sample's well, or "" if the samples have no wells in a screen."""
    samples = results.get_table("distance/samples.csv")
    if not results.get_summary("screen") or not set(PLATE_WELL_KEY) <= set(samples):
        return ""
    return samples[PLATE_WELL_KEY].merge(read_well_designs(results), "left", PLATE_WELL_KEY)["treatment"].fillna("")


def _draw_embedding(points: pd.DataFrame, legend: list[LegendEntry], tooltips: dict[str, Tooltip]) -> Panel:
    plot = Plot("Dimension 1", "Dimension 2", width=480, height=390, right=24)
    size = 7 if len(points) <= 150 else 4.8 if len(points) <= 1500 else 3.6
    is_dense = len(points) > MAX_VECTOR_MARKS
    groups = [(entry, points[points["group"] == entry.name]) for entry in legend if entry.color != LIGHT_GRAY]
    others = points[~points["group"].isin([entry.name for entry, _ in groups])]
    plot.draw_points(others["dim1"], others["dim2"], LIGHT_GRAY if legend else GRAY, size * 0.85, rasterized=is_dense)
    for (_, color, marker), members in sorted(groups, key=lambda group: -len(group[1])):
        plot.draw_points(members["dim1"], members["dim2"], color, size, marker=marker, alpha=0.85, rasterized=is_dense)
    if len(points) <= MAX_POINT_LABELS:
        plot.set_point_labels(points["dim1"], points["dim2"], points["id"])
    plot.axes.set_aspect("equal", "datalim")
    rows = points[["id", "dim1", "dim2"]].to_numpy()
    return plot.render_panel((x, y, tooltips[sample_id]) for sample_id, x, y in rows if sample_id in tooltips)


def _build_fit_card(results: Results, run: Run, name: str) -> Card:
    sources = ["mds/fit.csv", "mds/shepard.csv"]
    fit, pairs = (results.select_run_rows(source, run) for source in sources)
    stress = Plot("Dimensions", "Stress", "Stress by dimension", **_PANEL_SIZE)
    stress.axes.plot(fit["dimensions"], fit["stress"], "o-", color=DARK_GRAY, markersize=4, clip_on=False)
    stress.axes.axhline(0.1, **DASHED)
    stress.axes.set_ylim(0, max(0.12, 1.08 * fit["stress"].fillna(0).max()))
    set_integer_ticks(stress.axes.xaxis)
    shepard = Plot("Distance", "Distance on the map", "Shepard diagram", **_PANEL_SIZE)
    shepard.draw_points(pairs["distance"], pairs["map_distance"], GRAY, 2.5 if len(pairs) > 300 else 4.5, alpha=0.6)
    pairs = pairs.sort_values(["distance", "disparity"])
    shepard.axes.plot(pairs["distance"], pairs["disparity"], color=DARK_GRAY, linewidth=1.2)
    panels = [stress.render_panel(), shepard.render_panel()]
    caption = (
        f"Stress is the map's distortion, and is poor above the dashed line. Here it is {format_number(run['stress'])} "
        f"({run['grade']}). In the Shepard diagram each dot is a pair, and a faithful map keeps them on the line."
    )
    if len(eigenvalues := results.select_run_rows("mds/eigenvalues.csv", run)):
        plot = Plot("Axis", "Share of all eigenvalues", "Eigenvalues", **_PANEL_SIZE)
        fractions = eigenvalues["share"].to_numpy()[:25]
        for heights, color in ((fractions.clip(min=0), GRAY), (fractions.clip(max=0), RED)):
            plot.axes.stairs(heights, np.arange(len(heights) + 1) + 0.5, fill=True, color=color)
        set_percent_ticks(plot.axes.yaxis)
        set_integer_ticks(plot.axes.xaxis)
        panels.append(plot.render_panel())
        sources.append("mds/eigenvalues.csv")
        caption += f" The first two axes carry {format_percent(run['share_2d'])} of the eigenvalues."
        if run["negative_eigenvalues"]:
            negative = format_percent(run["negative_share"])
            caption += f" Negative ones make up {negative}, so no map in any dimension is exact."
    return Card(f"How true is this map? ({get_run_name(run)})", caption, Figure(panels), sources, name)


def _build_overview_card(runs: list[Run]) -> Card:
    table = pd.DataFrame(runs)
    columns = [
        Column("Map", [capitalize_name(get_run_name(run)) for run in runs]),
        *make_numeric_columns(table, {"stress": "Stress", "suggested_dimensions": "Suggested dimensions"}),
        Column("Grade", table["grade"]),
    ]
    caption = "Lower stress is better, but a non-metric map keeps only the order of the distances, which is easier."
    caption += f" The first {MAX_EMBEDDINGS} are drawn." if len(runs) > MAX_EMBEDDINGS else ""
    return Card("All maps", caption, Table(columns), ["mds/fit.csv"])
