"""The distances between samples: clustered heat maps, and checks of the metric axioms."""

from typing import Any

import numpy as np
import pandas as pd

from medml.report.columns import Column
from medml.report.components import Card, Section, Table
from medml.report.feature_names import (
    describe_feature_selection,
    format_feature_names,
    format_selection_warning,
    has_single_feature,
)
from medml.report.formatting import format_number, format_percent, join_names
from medml.report.heat_maps import draw_heat_map
from medml.report.names import Run, capitalize_name, get_run_name, pluralize_noun
from medml.report.results import Results
from medml.report.thumbnail_queue import ThumbnailQueue

MAX_METRICS = 4  # with heat maps
MAX_ROW_LABELS = 30
_AXIOMS = {  # display name and implication
    "symmetry": ("Symmetry", "a to b is as far as b to a"),
    "triangle": ("Triangle inequality", "the distances are a metric"),
    "ultrametric": ("Ultrametric", "a dendrogram is exact"),
    "four_point": ("Four-point", "neighbour joining is exact"),
}


def build_section(results: Results, thumbnails: ThumbnailQueue) -> Section | None:
    if results.get_summary("distance").get("samples", 0) < 2 or has_single_feature(results):
        return None
    first_runs: dict[str, Run] = {}
    for run in results.get_runs("cluster", "inversions"):
        first_runs.setdefault(run["metric"], run)
    cards = [card for run in list(first_runs.values())[:MAX_METRICS] for card in _build_heat_map_cards(results, run)]
    definitions = join_names(results.get_summary(f"distance/{name}")["definition"] for name in results.metrics)
    introduction = f"The maps and clusters compare {pluralize_noun(results.distance_noun)} by {definitions}"
    introduction += f", on {selection}." if (selection := describe_feature_selection(results)) else "."
    return Section("proximity", "Distances", introduction, [*cards, _build_axiom_card(results)])


def _build_heat_map_cards(results: Results, run: Run) -> list[Card]:
    if (leaves := results.select_run_rows("cluster/heat_map_samples.csv", run)).empty:
        return []
    leaves = leaves.sort_values("position").merge(results.get_table("distance/samples.csv")[["id", "label"]])
    nouns, legend = pluralize_noun(results.distance_noun), results.get_legend(leaves["label"])
    x_label = f"{capitalize_name(nouns)}, in the dendrogram's order"

    labels = leaves["label"].tolist()
    source = "cluster/heat_map_distances.csv"
    matrix = results.select_run_rows(source, run).pivot_table("distance", "row", "column")
    ids = leaves["id"].tolist() if len(leaves) <= MAX_ROW_LABELS else []
    figure = draw_heat_map(
        results,
        matrix.to_numpy(),
        ids,
        labels,
        x_label,
        "Distance",
        cmap="viridis",
        vmin=0,
        vmax=np.quantile(matrix, 0.98) or 1,
    )
    strip_sentence = " The strip on top gives their labels." if legend else ""
    caption = f"Dark squares along the diagonal are groups of like {nouns}.{strip_sentence}"
    caption += f" {len(leaves)} evenly spaced {nouns} are shown." if len(leaves) < run["samples"] else ""
    title = f"Heat map of distances ({get_run_name(run)})"
    cards = [
        Card(
            title,
            caption,
            figure,
            [source],
            f"distances_{run['metric']}",
            warning=format_selection_warning(results),
            is_wide=False,
        )
    ]
    source = "cluster/heat_map_features.csv"
    if len(values := results.select_run_rows(source, run)):
        matrix = values.pivot_table("z", "feature", "position").loc[values["feature"].unique()[:MAX_ROW_LABELS]]
        names, scale_label = format_feature_names(results, matrix.index), "Standard deviations from the mean"
        figure = draw_heat_map(
            results, matrix.to_numpy(), names, labels, x_label, scale_label, cmap="RdBu_r", vmin=-3, vmax=3
        )
        title = f"Heat map of features ({get_run_name(run)})"
        caption = "The features that differ most among the clusters. "
        caption += f"They were picked for that, so blocks prove nothing.{strip_sentence}"
        cards.append(Card(title, caption, figure, [source], f"features_{run['metric']}", is_wide=False))
    return cards


def _get_verdict(check: Any) -> str:
    if not check.checked:
        return "too few samples"
    return "broken" if check.violations else "holds" if check.exhaustive else "no violation found"


def _build_axiom_card(results: Results) -> Card:
    sources = {metric: f"distance/{metric}/diagnosis.csv" for metric in results.metrics}
    checks = pd.concat(results.get_table(source).assign(metric=metric) for metric, source in sources.items())
    columns = [
        Column("Condition", [_AXIOMS[name][0] for name in checks["condition"]]),
        Column("Verdict", list(map(_get_verdict, checks.itertuples()))),
        Column("If it holds", [_AXIOMS[name][1] for name in checks["condition"]]),
        Column("Violations", checks["share"], format_percent),
        Column("Cases checked", checks["checked"], format_number),
    ]
    if checks["metric"].nunique() > 1:
        columns.insert(0, Column("Metric", checks["metric"]))
    if len(checks) <= 4 and checks["example"].str.len().max() < 160:
        columns.append(Column("Worst case", checks["example"]))
    caption = "Measured data hardly ever meets the last two conditions, so a tree of it is an approximation."
    return Card("What kind of distances are these?", caption, Table(columns), list(sources.values()))
