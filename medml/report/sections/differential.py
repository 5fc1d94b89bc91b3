"""The features that differ between the classes: volcano plots, a heat map and the tests."""

from typing import Any

import numpy as np
import pandas as pd

from medml.report.columns import Column, make_numeric_columns, make_text_columns
from medml.report.components import Card, Figure, Finding, Panel, Section, Table, Tooltip
from medml.report.drawing import DASHED, Plot
from medml.report.feature_names import format_feature_names, get_feature_noun
from medml.report.formatting import format_count, format_number, format_percent
from medml.report.heat_maps import draw_heat_map
from medml.report.palette import DARK_GRAY, LIGHT_GRAY, LegendEntry
from medml.report.results import Results
from medml.report.thumbnail_queue import ThumbnailQueue

MAX_VOLCANO_PLOTS = 8
MAX_POINT_LABELS = 8
MAX_SIGNATURE_SIZE = 200  # A model with more features is not marked.
_SOURCE = "differential/features.csv"


def build_section(results: Results, thumbnails: ThumbnailQueue) -> Section | None:
    if (
        not (summary := results.get_summary("differential"))
        or (table := results.get_table(_SOURCE).dropna(subset="t")).empty
    ):
        return None
    cv_summary = results.get_summary("cv")
    if positive_class := cv_summary["positive_class"]:  # The other class has the same tests, with opposite signs.
        table = table[table["class"] == positive_class]
    relation = "differ between the classes" if cv_summary["classes"] else "vary with the label"
    headline = (
        f"{summary['significant']:,} of {format_count(summary['features'], get_feature_noun(results))} {relation}."
    )
    text = f"The false discovery rate is {format_percent(summary['fdr'])}."
    cards = [_build_volcano_card(results, table), _build_heat_map_card(results), _build_test_card(results, table)]
    introduction = describe_tests(summary, bool(cv_summary["classes"]))
    return Section("differential", "Differences", introduction, cards, Finding("Differences", headline, text, 4))


def describe_tests(summary: dict[str, Any], has_classes: bool) -> str:
    """Return the method in words, for this section and the methods paragraph."""
    test = "an ordinary t test"
    if summary["moderated"]:
        test = f"limma's moderated t test (Smyth 2004){', with a mean-variance trend' if summary['trend'] else ''}"
    question = (
        "a difference between each class and the average of the others" if has_classes else "a slope on the label"
    )
    text = f"Each feature{"'s log2" if summary['logged_here'] else ''} was tested for {question} by {test}"
    text += f", with '{summary['batch']}' as a covariate." if summary["batch"] else "."
    if summary["subject"]:
        text += f" Repeats of one {summary['subject']} were averaged"
        text += f", and classes were compared within each {summary['subject']}." if summary["paired"] else "."
    return text + " P values were adjusted by Benjamini and Hochberg's method."


def _get_effect_name(results: Results) -> str:
    if not results.get_summary("cv")["classes"]:
        return "Slope"
    return "log2 fold change" if results.get_summary("differential")["is_log2"] else "Difference of means"


def _build_volcano_card(results: Results, table: pd.DataFrame) -> Card:
    is_sparse = (
        0
        < table["feature"][table["weight"].abs() > 0].nunique()
        <= min(MAX_SIGNATURE_SIZE, table["feature"].nunique() - 1)
    )
    groups = list(table.groupby("class"))
    panels = [_draw_volcano(results, str(name), rows, is_sparse) for name, rows in groups[:MAX_VOLCANO_PLOTS]]
    fdr = format_percent(results.get_summary("differential")["fdr"])
    caption = (
        f"Each point is a feature. The coloured ones, above the dashed line, pass a false discovery rate of {fdr}."
    )
    caption += " Rings mark those with a weight in the saved model." if is_sparse else ""
    caption += f" The first {MAX_VOLCANO_PLOTS} classes are drawn." if len(groups) > MAX_VOLCANO_PLOTS else ""
    return Card("Volcano plot", caption, Figure(panels), [_SOURCE], "volcano")


def _draw_volcano(results: Results, name: str, rows: pd.DataFrame, is_sparse: bool) -> Panel:
    others = [other for other in results.get_summary("cv")["classes"] if other != name]
    title = f"{name} against {others[0] if len(others) == 1 else 'the others'}" if name else ""
    plot = Plot(_get_effect_name(results), "−log10 p", title, width=460, height=340)
    x, y = rows["log_fc"], -np.log10(rows["p"].clip(lower=1e-300))
    is_significant, size = rows["q"] < results.get_summary("differential")["fdr"], 3 if len(rows) > 500 else 5.5
    plot.draw_points(x[~is_significant], y[~is_significant], LIGHT_GRAY, size)
    plot.draw_points(
        x[is_significant], y[is_significant], results.classes.get(name, LegendEntry("", DARK_GRAY)).color, size
    )
    max_p = results.get_summary("differential")["fdr"] * max(is_significant.sum(), 1) / len(rows)  # Benjamini-Hochberg
    plot.axes.axhline(-np.log10(max_p), **DASHED)
    is_weighted = (rows["weight"].abs() > 0) & is_sparse
    plot.draw_points(x[is_weighted], y[is_weighted], size=size + 4, markerfacecolor="none", markeredgewidth=0.7)
    top = rows[is_significant][:MAX_POINT_LABELS]
    symbols = top["symbol"].astype("str").fillna("") if "symbol" in top else top["feature"]
    plot.set_point_labels(x[top.index], y[top.index], symbols.where(symbols != "", top["feature"]))
    plot.axes.set_ylim(bottom=0)
    names = format_feature_names(results, rows["feature"])
    tooltips = (Tooltip(feature, [f"q = {format_number(q)}"]) for feature, q in zip(names, rows["q"], strict=True))
    return plot.render_panel(zip(x, y, tooltips, strict=True))


def _build_heat_map_card(results: Results) -> Card | None:
    if (table := results.get_table(source := "differential/heat_map.csv")).empty:
        return None
    samples, features = table.drop_duplicates("id"), table["feature"].unique()
    labels = samples["label"].tolist() if results.get_summary("cv")["classes"] else []
    figure = draw_heat_map(
        results,
        table["z"].to_numpy(float).reshape(len(features), len(samples)),
        format_feature_names(results, features),
        labels,
        "Samples, in the order of their labels",
        "Standard deviations from the mean",
        width=760,
        cmap="RdBu_r",
        vmin=-3,
        vmax=3,
    )
    caption = (
        "The features that each class raises most clearly." if labels else "The features with the clearest slopes."
    )
    caption += " Values are not corrected for the batch." if results.get_summary("differential")["batch"] else ""
    warning = "They were picked by these same labels, so the blocks are no evidence that the classes separate."
    return Card("Heat map of the signature", caption, figure, [source], "signature", warning=warning)


def _build_test_card(results: Results, table: pd.DataFrame) -> Card:
    titles = {"log_fc": _get_effect_name(results), "t": "t", "p": "p", "q": "q", "weight": "Weight in the saved model"}
    columns = [
        Column("Feature", format_feature_names(results, table["feature"])),
        *make_text_columns(table, {"class": "Class"}),
        *make_numeric_columns(table, titles),
    ]
    caption = "The smallest p values come first. A feature can differ and yet have no weight, if another says the same."
    return Card("All tests", caption, Table(columns), [_SOURCE])
