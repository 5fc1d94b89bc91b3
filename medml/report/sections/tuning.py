"""Model diagnostics: validation curves, regularization paths, decision boundaries, learning curve and permutations."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba_array

from medml.report.components import Card, Figure, Panel, Section, Tooltip
from medml.report.drawing import (
    QUARTER_WIDTH,
    Plot,
    estimate_margin,
    set_integer_ticks,
    set_log_x_scale,
    set_percent_ticks,
)
from medml.report.feature_names import format_feature_names
from medml.report.formatting import format_count, format_number, format_percent
from medml.report.names import capitalize_name, get_model_name, pluralize_noun, truncate_name
from medml.report.palette import DARK_GRAY, GRAY, LIGHT_GRAY, RED, LegendEntry
from medml.report.results import Results
from medml.report.scores import WEIGHTED_ERROR
from medml.report.thumbnail_queue import ThumbnailQueue

MAX_MODELS = 12
MAX_SUPPORT_VECTORS = 120  # none is marked if there are more


def build_section(results: Results, thumbnails: ThumbnailQueue) -> Section | None:
    if not (summary := results.get_summary("cv")):
        return None
    cards = [_build_complexity_card(results), _build_path_card(results), _build_boundary_card(results)]
    cards += [_build_learning_curve_card(results), _build_permutation_card(results)]
    introduction = "These figures explain the models. None of their errors is the one to publish."
    if summary["error"] == "weighted error":
        introduction += f" The weighted error, by which they are tuned, is {WEIGHTED_ERROR}."
    return Section("tuning", "Inside the models", introduction, cards)


def _group_by_model(table: pd.DataFrame) -> list[tuple[Any, pd.DataFrame]]:
    return list(table.groupby("model", sort=False))[:MAX_MODELS] if len(table) else []


def _create_error_plot(results: Results, x_label: str, title: str = "", **size: Any) -> Plot:
    plot = Plot(x_label, capitalize_name(results.get_summary("cv")["error"]), title, **size)
    if results.get_summary("cv")["classes"]:
        set_percent_ticks(plot.axes.yaxis)
    return plot


def _choose_x_scale(plot: Plot, values: pd.Series) -> None:
    if values.min() > 0 and values.max() >= 10 * values.min():
        set_log_x_scale(plot, values)
    elif (values % 1 == 0).all():
        set_integer_ticks(plot.axes.xaxis)


def _build_complexity_card(results: Results) -> Card | None:
    panels = []
    for model, rows in _group_by_model(results.get_table("cv/complexity.csv")):
        parameter = rows["parameter"].iloc[0]
        if parameter not in rows or rows[parameter].nunique() < 2:
            continue
        other_parameters = [name for name in results.get_summary("cv")["models"][model]["setting"] if name != parameter]
        plot = _create_error_plot(results, parameter, get_model_name(model), **QUARTER_WIDTH)
        rows = rows.sort_values(parameter)
        for _, curve in rows.groupby(other_parameters) if other_parameters else [((), rows)]:
            x, error = curve[parameter], curve["cv_error"]
            if curve["minimum"].any():
                plot.axes.fill_between(x, error - curve["cv_se"], error + curve["cv_se"], color=LIGHT_GRAY, linewidth=0)
                plot.axes.plot(x, curve["train_error"], color=GRAY, linestyle="--", clip_on=False)
                plot.axes.plot(x, error, color=DARK_GRAY, zorder=3)
            else:
                plot.axes.plot(x, error, color=LIGHT_GRAY, linewidth=0.8)
        minimum = rows[rows["minimum"]]
        plot.draw_points(minimum[parameter], minimum["cv_error"], RED, 8, zorder=4, clip_on=False)
        _choose_x_scale(plot, rows[parameter])
        plot.axes.set_ylim(bottom=0)
        panels.append(plot.render_panel())
    caption = (
        "Error as each model's main setting changes. Where only the training error is low, the model overfits; "
        "where both are high, it is too rigid. Pale lines are other values of a second setting."
    )
    warning = "The lowest point was picked from these same numbers, so it is too hopeful."
    lines = [LegendEntry("cross-validated, ± a standard error", DARK_GRAY, "-"), LegendEntry("training", GRAY, "--")]
    figure, sources = Figure(panels, [*lines, LegendEntry("chosen", RED)]), ["cv/complexity.csv"]
    return Card("Complexity curves", caption, figure, sources, "complexity", warning=warning) if panels else None


def _build_path_card(results: Results) -> Card | None:
    panels, class_names = [], set()
    for model, rows in _group_by_model(results.get_table("cv/paths.csv")):
        if rows["lambda"].nunique() < 2:
            continue
        plot = Plot("lambda", "Coefficient", get_model_name(model), width=306, height=240)
        paths = rows.pivot_table("coefficient", ["class", "feature"], "lambda")
        paths = paths.loc[paths.abs().max(axis=1).nlargest(40).index]
        for name, lines in paths.groupby("class"):
            class_names.add(name)
            color = results.classes[name].color if name in results.classes else DARK_GRAY
            plot.draw_lines(np.broadcast_to(lines.columns, lines.shape), lines, color, linewidth=0.9)
        if selected_penalty := results.get_summary("cv")["models"][model]["setting"].get("lambda"):
            plot.axes.axvline(selected_penalty, color=DARK_GRAY, linestyle="--", linewidth=1)
        _choose_x_scale(plot, rows["lambda"])
        features = format_feature_names(results, paths.index.get_level_values("feature"))
        targets = [
            (penalty, value, Tooltip(feature, [name, f"{format_number(value)} at lambda {format_number(penalty)}"]))
            for feature, ((name, _), path) in zip(features, paths.head(30).iterrows(), strict=False)
            for penalty, value in path.iloc[:: max(len(path) // 5, 1)].items()
            if value
        ]
        panels.append(plot.render_panel(targets))
    caption = (
        "A line for each of the largest coefficients of scaled features; point at one for its name. To the right the "
        "penalty grows and they shrink, the lasso's to exactly 0. The dashed line is the chosen lambda."
    )
    figure = Figure(panels, results.get_legend(class_names & results.classes.keys()))
    return Card("Regularisation paths", caption, figure, ["cv/paths.csv"], "paths") if panels else None


def _build_boundary_card(results: Results) -> Card | None:
    summary, sources, panels = results.get_summary("cv"), ["cv/boundaries.csv", "cv/boundary_points.csv"], []
    for model, lattices in _group_by_model(results.get_table(sources[0])):
        features, points = (
            format_feature_names(results, summary["models"][model]["boundary"]["features"]),
            results.select_rows(sources[1], model=model),
        )
        for gamma, lattice in lattices.groupby(lattices["gamma"].fillna(0)):
            title = get_model_name(model) + (f", gamma {format_number(gamma)}" if gamma else "")
            draw_panel = _draw_plane if len(features) == 2 else _draw_line
            panels.append(draw_panel(results, title, features, lattice, points[points["gamma"].fillna(0) == gamma]))
    if not panels:
        return None
    caption = (
        f"Each model refitted to just {'two features' if len(features) == 2 else 'one feature'}, to show its manner. "
        "The background is what it would predict. In an SVM, the dotted line is the margin, and rings mark the support "
        "vectors if they are few."
    )
    figure = Figure(panels, [results.classes[name] for name in summary["classes"]])
    card = Card("Decision boundaries", caption, figure, sources, "boundaries")
    if (count := summary["features"]) > len(features):
        card.warning = f"This is an illustration, and no estimate: the real models may use all {count:,} features."
    return card


def _draw_plane(
    results: Results, title: str, features: list[str], lattice: pd.DataFrame, points: pd.DataFrame
) -> Panel:
    plot = Plot(features[0], features[1], title, **QUARTER_WIDTH | {"height": 220})
    return _draw_boundary(results, plot, lattice, points, round(len(lattice) ** 0.5))


def _draw_line(results: Results, title: str, features: list[str], lattice: pd.DataFrame, points: pd.DataFrame) -> Panel:
    """Give each class a row of jittered points, and extend the lattice over all rows."""
    classes = list(results.get_summary("cv")["classes"])
    plot = Plot(
        features[0], "", title, width=306, height=min(110 + 30 * len(classes), 400), left=estimate_margin(classes, 14)
    )
    rows = pd.Index(classes).get_indexer(points["label"]) + np.random.default_rng(0).uniform(-0.3, 0.3, len(points))
    plot.set_row_labels([truncate_name(name, 14) for name in classes])
    lattice = pd.concat([lattice.assign(y=-0.5), lattice.assign(y=len(classes) - 0.5)])
    return _draw_boundary(results, plot, lattice, points.assign(y=rows), 2)


def _draw_boundary(results: Results, plot: Plot, lattice: pd.DataFrame, points: pd.DataFrame, row_count: int) -> Panel:
    x, y, margin = (lattice[name].to_numpy().reshape(row_count, -1) for name in ("x", "y", "margin"))
    codes, names = pd.factorize(lattice["predicted"])
    colors = to_rgba_array([results.classes[name].color for name in names], 0.25)
    plot.axes.imshow(colors[codes].reshape(*x.shape, 4), extent=(x.min(), x.max(), y.min(), y.max()), origin="lower")
    for name, rows in points.groupby("label"):
        _, color, marker = results.classes[name]
        plot.draw_points(rows["x"], rows["y"], color, 4 if len(points) < 150 else 3, marker=marker)
    support = points[points["support"] & (points["support"].sum() <= MAX_SUPPORT_VECTORS)]
    plot.draw_points(support["x"], support["y"], markerfacecolor="none", markeredgewidth=0.3)
    if lattice["margin"].min() < 1 < lattice["margin"].max():
        plot.axes.contour(x, y, margin, [1], colors=DARK_GRAY, linewidths=0.8, linestyles=":")
    return plot.render_panel()


def _build_learning_curve_card(results: Results) -> Card | None:
    summary, table = results.get_summary("cv"), results.get_table("cv/learning_curve.csv")
    if table.empty or table["samples"].nunique() < 2:
        return None
    plot = _create_error_plot(results, f"Labelled {pluralize_noun(results.model_noun)} trained on")
    for model, rows in table.groupby("model"):
        if model == summary["chosen"]:
            plot.axes.plot(rows["samples"], rows["error"], "o-", color=DARK_GRAY, markersize=5, zorder=3, clip_on=False)
            plot.draw_error_bars(rows["samples"], rows["error"], rows["error_se"])
            y_max = 1 if summary["classes"] else 5 * rows["error"].iloc[-1]  # regression errors are unbounded
        else:
            plot.axes.plot(rows["samples"], rows["error"], color=LIGHT_GRAY, linewidth=1)
    plot.axes.set(xlim=(0, None), ylim=(0, min(1.15 * table["error"].max(), y_max) or 1))
    set_integer_ticks(plot.axes.xaxis)
    caption = "If the curve still falls at its right end, more labels should help. The last doubling of labels gained "
    caption += "more than its standard error." if summary["more_labels_help"] else "no more than its standard error."
    legend = [LegendEntry(f"{get_model_name(summary['chosen'])}, ± a standard error", DARK_GRAY, "-")]
    if len(summary["models"]) > 1:
        legend.append(LegendEntry("other models", LIGHT_GRAY, "-"))
    figure = Figure([plot.render_panel()], legend)
    return Card("Would more labels help?", caption, figure, ["cv/learning_curve.csv"], "learning_curve", is_wide=False)


def _build_permutation_card(results: Results) -> Card | None:
    summary, permutations = results.get_summary("cv"), results.select_rows("cv/permutations.csv", model="best")
    if permutations.empty:
        return None
    best, plot = summary["best"], Plot(capitalize_name(summary["error"]), "Shuffles")
    metrics = ["accuracy"] if summary["weights"] == "none" else ["accuracy", "balanced_accuracy"]
    error = 1 - float(np.mean([best[name] for name in metrics])) if summary["classes"] else best["mse"]
    plot.draw_histogram(permutations["error"], 20)
    plot.axes.axvline(error, color=RED)
    if summary["classes"]:
        set_percent_ticks(plot.axes.xaxis)
    caption = (
        f"The whole analysis was rerun on {format_count(len(permutations), 'shuffle')} of the labels. The line is the "
        f"error with the true ones, {format_percent(error) if summary['classes'] else format_number(error)}: "
        f"p = {format_number(best['p_permutation'])}."
    )
    figure = Figure([plot.render_panel()])
    return Card("Could it be luck?", caption, figure, ["cv/permutations.csv"], "permutations", is_wide=False)
