"""The distributions of the features, and which of them discriminate between the classes."""

from pathlib import Path

import numpy as np
import pandas as pd

from medml.io.samples import read_feature_names, read_samples
from medml.report.columns import Column, make_numeric_columns
from medml.report.components import Card, Figure, Section, Table
from medml.report.drawing import QUARTER_WIDTH, Plot, estimate_margin
from medml.report.feature_names import format_feature_names
from medml.report.formatting import format_count, format_number, format_percent, join_names
from medml.report.names import capitalize_name, get_model_name, pluralize_noun
from medml.report.results import Results
from medml.report.thumbnail_queue import ThumbnailQueue
lazy from medml.io.tables import number_parsing

MAX_FEATURES = 4
MAX_POINTS = 2000
_BASIC_FEATURES = ("area", "eccentricity", "lightness")
_PERCENTILES = {0.05: "p5", 0.25: "p25", 0.5: "p50", 0.75: "p75", 0.95: "p95"}


def build_section(results: Results, thumbnails: ThumbnailQueue) -> Section | None:
    if results.config.distances or not results.get_summary("distance").get("samples"):
        return None
    features = format_count(results.get_summary("distance")["features"], "feature")
    families = f", of the families {join_names(results.config.features.families)}" if results.config.images else ""
    if results.get_summary("cv"):
        cards = [_build_top_feature_card(results), _build_univariate_card(results), _build_selection_card(results)]
    else:
        cards = [_build_histogram_card(results)]
    introduction = f"Each {results.distance_noun} has {features}{families}."
    return Section("features", "Features", introduction, cards) if any(cards) else None


def _read_numeric_features(path: Path, names: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the metadata, and the first `MAX_FEATURES` of `names` that have finite numeric values."""
    samples = read_samples(path, names[: 3 * MAX_FEATURES])
    values = samples.features.select_dtypes("number").replace([np.inf, -np.inf], np.nan)
    return samples.metadata, values.dropna(axis=1, how="all").iloc[:, :MAX_FEATURES]


def _build_top_feature_card(results: Results) -> Card | None:
    path, ranked = results.paths["labels/samples.parquet"], results.get_table("cv/single_features.csv")["feature"]
    # `ranked` also has the one-hot columns of categorical features, which are not in the file.
    metadata, values = _read_numeric_features(path, ranked[ranked.isin(read_feature_names(path))].tolist())
    if values.empty:
        return None
    classes = list(results.get_summary("cv")["classes"])[:40]
    panels, tables = [], []
    for name, x_label in zip(values, format_feature_names(results, values), strict=True):
        if classes:
            quantiles = values[name].groupby(metadata["label"]).quantile(list(_PERCENTILES)).unstack().loc[classes]
            tables.append(quantiles.rename(columns=_PERCENTILES).reset_index().assign(feature=name))
            plot = Plot(x_label, height=56 + 19 * len(classes), left=estimate_margin(classes), right=20)
            for row, (label, p5, p25, _, p75, p95) in enumerate(quantiles.itertuples()):
                color = results.classes[label].color
                plot.axes.plot([p5, p95], [row, row], color=color, linewidth=1.2)
                plot.axes.plot([p25, p75], [row, row], color=color, linewidth=10, solid_capstyle="butt")
            plot.draw_points(quantiles[0.5], range(len(classes)), size=10, marker="|", markeredgewidth=1.5)
            plot.set_row_labels(classes)
        else:
            targets = number_parsing.parse_numeric_column(metadata, "label", path)
            tables.append(pd.DataFrame({"label": targets, "value": values[name], "feature": name})[:MAX_POINTS])
            plot = Plot(x_label, "Known value", **QUARTER_WIDTH)
            plot.draw_points(tables[-1]["value"], tables[-1]["label"], size=4, alpha=0.5)
        panels.append(plot.render_panel())
    title, caption = "The most telling features", "The features that predict the labels best on their own."
    if classes:
        caption += " A bar holds the middle half of a class, with the median marked; its line holds 90%."
    warning = "They were picked by these same labels, so new data may show smaller differences."
    return Card(title, caption, Figure(panels), name="telling_features", data=pd.concat(tables), warning=warning)


def _build_univariate_card(results: Results) -> Card:
    summary, table = results.get_summary("cv"), results.get_table("cv/single_features.csv")
    title, formatter = capitalize_name(summary["error"]), format_percent if summary["classes"] else format_number
    body = Table(
        [Column("Feature", format_feature_names(results, table["feature"])), Column(title, table["error"], formatter)]
    )
    caption = "The error of a simple rule that sees one feature alone. Lower is more telling."
    return Card("Each feature alone", caption, body, ["cv/single_features.csv"], is_wide=False)


def _build_selection_card(results: Results) -> Card | None:
    """The section `signature` replaces this card if the saved model has coefficients."""
    if (table := results.get_table("cv/selected_features.csv")).empty or len(
        results.get_table("train/coefficients.csv")
    ):
        return None
    table = table.sort_values("stability", ascending=False, kind="stable")
    columns = [
        Column("Feature", format_feature_names(results, table["feature"])),
        Column("Model", table["model"].map(get_model_name)),
        *make_numeric_columns(table, {"stability": "Folds that kept it"}, format_percent),
    ]
    caption = "For models that leave features out. One that only some folds keep could be swapped for a correlated one."
    return Card("Selected features", caption, Table(columns), ["cv/selected_features.csv"], is_wide=False)


def _build_histogram_card(results: Results) -> Card | None:
    path = results.paths["distance/samples.parquet"]
    names = sorted(read_feature_names(path), key=lambda name: not name.endswith(_BASIC_FEATURES))
    _, values = _read_numeric_features(path, names)
    if len(values) < 10 or values.empty:
        return None
    panels, tables = [], []
    for name, x_label in zip(values, format_feature_names(results, values), strict=True):
        plot = Plot(x_label, capitalize_name(pluralize_noun(results.distance_noun)), **QUARTER_WIDTH)
        counts, edges = plot.draw_histogram(values[name].dropna().astype(float))
        tables.append(pd.DataFrame({"feature": name, "from": edges[:-1], "to": edges[1:], "count": counts}))
        panels.append(plot.render_panel())
    caption = "A first look at a few features. Two humps may be two kinds of sample, and a long tail may be outliers."
    return Card("How they vary", caption, Figure(panels), name="feature_spread", data=pd.concat(tables))
