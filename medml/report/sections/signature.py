"""The features of the saved model, by weight."""

import numpy as np
import pandas as pd

from medml.report.columns import Column, make_numeric_columns, make_text_columns
from medml.report.components import Card, Figure, Finding, Section, Table, Tooltip
from medml.report.drawing import Plot, estimate_margin
from medml.report.feature_names import format_feature_names, get_feature_noun
from medml.report.formatting import format_count, format_number, format_percent, join_names
from medml.report.names import capitalize_name, pluralize_noun
from medml.report.palette import DARK_GRAY, GRAY, LegendEntry
from medml.report.results import Results
from medml.report.scores import describe_final_model
from medml.report.thumbnail_queue import ThumbnailQueue

MAX_BARS = 20
_SOURCE = "train/coefficients.csv"


def build_section(results: Results, thumbnails: ThumbnailQueue) -> Section | None:
    if (table := results.get_table(_SOURCE)).empty:
        return None
    if (table := table[(table["scaled"].abs() > 0) & (table["feature"] != "(intercept)")]).empty:
        return None
    if (positive_class := results.model.get("positive_class")) in set(table["class"]):  # The other class mirrors it.
        table = table[table["class"] == positive_class]
    table = table.sort_values("scaled", key=np.abs, ascending=False, kind="stable")
    table = table.assign(name=format_feature_names(results, table["feature"]))
    noun, finding = get_feature_noun(results), None
    usage = f"The saved model uses {format_count(table['feature'].nunique(), noun)}."
    if results.config.table and not results.get_summary("screen"):
        finding = Finding("Signature", usage, f"The largest weights: {join_names(table['name'].unique()[:5])}.", 3)
    effect = "speaks for the class, and a negative one against it"
    effect = effect if results.model.get("classes") else "raises the prediction, and a negative one lowers it"
    introduction = (
        f"{usage} It is {describe_final_model(results)}. A weight is the coefficient of a {noun} after scaling. With a "
        f"positive weight, a high value {effect}. Correlated {pluralize_noun(noun)} can stand in for each other, so a "
        "weight is no evidence of a cause."
    )
    cards = [_build_weight_card(results, table.head(MAX_BARS)), _build_table_card(results, table, noun)]
    return Section("signature", "Signature", introduction, cards, finding)


def _build_weight_card(results: Results, table: pd.DataFrame) -> Card:
    plot = Plot("Weight", height=60 + 18 * len(table), left=estimate_margin(table["name"]))
    colors = [results.classes.get(name, LegendEntry("", DARK_GRAY)).color for name in table["class"]]
    plot.axes.barh(range(len(table)), table["scaled"], color=colors)
    plot.axes.axvline(0, color=GRAY, linewidth=1)
    plot.set_row_labels(table["name"].tolist())
    targets = [
        (weight, row, Tooltip(name, [class_name, f"Weight: {format_number(weight)}"]))
        for row, (name, class_name, weight) in enumerate(table[["name", "class", "scaled"]].to_numpy())
    ]
    figure = Figure([plot.render_panel(targets)], results.get_legend(set(table["class"]) & results.classes.keys()))
    caption = f"The {format_count(len(table), 'weight')} furthest from zero."
    return Card("Largest weights", caption, figure, [_SOURCE], "weights", is_wide=False)


def _build_table_card(results: Results, table: pd.DataFrame, noun: str) -> Card:
    columns = [
        Column(capitalize_name(noun), table["name"]),
        *make_text_columns(table, {"class": "Class"}),
        *make_numeric_columns(table, {"scaled": "Weight", "coefficient": "Per unit"}),
    ]
    caption = f"Per unit is the coefficient of the unscaled {noun}."
    if len(selections := results.select_rows("cv/selected_features.csv", model=results.get_summary("cv")["chosen"])):
        stabilities = table["feature"].map(selections.set_index("feature")["stability"]).fillna(0)
        columns.append(Column("Folds that kept it", stabilities, format_percent))
        caption += " One that few folds keep may not be chosen again from new data."
    return Card("All weights", caption, Table(columns), [_SOURCE], "all_weights", is_wide=False)
