"""Trees and clusterings, with their validity."""

import numpy as np
import pandas as pd

from medml.explore.validity import Verdict
from medml.report.columns import Column, make_numeric_columns
from medml.report.components import Card, Figure, Finding, Matrix, MatrixCell, Section, Table, Tooltip
from medml.report.drawing import DASHED, Plot, sample_colormap, set_integer_ticks
from medml.report.feature_names import format_selection_warning, has_single_feature
from medml.report.formatting import format_count, format_fixed, join_names
from medml.report.names import Run, capitalize_name, get_run_name, pluralize_noun
from medml.report.palette import DARK_GRAY, WHITE, LegendEntry, make_group_entry
from medml.report.results import Results
from medml.report.thumbnail_queue import ThumbnailQueue
from medml.report.trees import draw_dendrogram, draw_unrooted_tree

MAX_RUNS = 8  # in a figure
_HEADLINES = {  # by verdict, from best to worst
    Verdict.SUPPORTED: "The {samples} fall into {clusters}.",
    Verdict.WEAK: "There is weak support for {clusters}.",
    Verdict.NOT_SUPPORTED: "No clusters were found that can be trusted.",
}


def build_section(results: Results, thumbnails: ThumbnailQueue) -> Section | None:
    if not results.get_runs("cluster") or has_single_feature(results):
        return None
    introduction = (
        "Clusters are not classes. Every method returns clusters, even from noise, and knows nothing of any labels. "
        f"{results.describe_subsample()} {' '.join(results.get_summary('cluster')['notes'])} "
        f"{format_selection_warning(results)}"
    )
    cards, finding = [_build_dendrogram_card(results), _build_tree_card(results)], None
    if runs := results.get_runs("cluster", "verdict"):
        best = min(runs, key=lambda run: _rank_run(results, run))
        cards = [_build_validity_card(runs), *cards, _build_silhouette_card(results, runs)]
        cards += [_build_member_card(results, thumbnails, best), _build_agreement_card(results, best)]
        # Clusters of single cells are not a finding of a screen.
        if not results.get_summary("screen") or results.get_summary("distance")["unit"] != "sample":
            finding = _build_finding(best, results.distance_noun)
            finding = finding._replace(text=f"{finding.text} {format_selection_warning(results)}".strip())
    return Section("clusters", "Trees and clusters", introduction, cards, finding)


def _rank_run(results: Results, run: Run) -> tuple[int, bool, float]:
    """Return a sort key: the verdict, whether the run only separates a few outliers, and the negated silhouette."""
    is_imbalanced = results.select_run_rows("cluster/clusters.csv", run)["size"].max() >= 0.95 * run["samples"]
    return list(_HEADLINES).index(run["verdict"]), bool(is_imbalanced), -(run["silhouette"] or 0)


def _build_finding(run: Run, noun: str) -> Finding:
    clusters, silhouette = format_count(run["k"], "cluster"), format_fixed(run["silhouette"])
    text = f"The most credible attempt ({get_run_name(run)}) has a mean silhouette of {silhouette}, "
    text += "where 1 is fully apart."
    if (agreement := run["adjusted_rand"]) is not None:
        text += f" Agreement with the labels is {format_fixed(agreement)}, where 0 is chance and 1 is perfect."
    headline = _HEADLINES[run["verdict"]].format(samples=pluralize_noun(noun), clusters=clusters)
    return Finding("Clusters", headline, text, 2)


def _build_validity_card(runs: list[Run]) -> Card:
    table = pd.DataFrame(runs)
    titles = {"silhouette": "Silhouette", "adjusted_rand": "Agreement with labels"}
    columns = [
        Column("Method", [capitalize_name(get_run_name(run)) for run in runs]),
        Column("Verdict", table["verdict"]),
        *make_numeric_columns(table, {"k": "Clusters"}),
        *make_numeric_columns(table, titles | {"cophenetic_correlation": "Cophenetic\xa0r"}, format_fixed),
        Column("Why", [" ".join(run["reasons"]) for run in runs]),
    ]
    caption = (
        "A silhouette above 0.5 means that clusters lie well apart. Agreement is the adjusted Rand index, 0 by chance. "
        "Cophenetic r says how well a tree keeps the distances. The verdict is a rule of thumb, not a test."
    )
    return Card("Can the clusters be trusted?", caption, Table(columns), ["cluster/facts.json"])


def _build_dendrogram_card(results: Results) -> Card | None:
    if not (runs := results.get_runs("cluster", "inversions")):
        return None
    panels, nouns = [], pluralize_noun(results.distance_noun)
    for run in runs[:MAX_RUNS]:
        merges = results.select_run_rows("cluster/merges.csv", run)[["left", "right", "height", "size"]].to_numpy(float)
        leaves, title = results.select_run_rows("cluster/samples.csv", run), capitalize_name(get_run_name(run))
        panels.append(draw_dendrogram(merges, leaves, results.classes, title, capitalize_name(nouns)))
    caption = f"The further right two branches join, the more alike their {nouns} are. A dashed line is the cut into "
    caption += f"clusters. The first {MAX_RUNS} of {len(runs)} are drawn." if len(runs) > MAX_RUNS else "clusters."
    warning = "The order of the leaves means little: any branch can be flipped, so neighbours need not be alike."
    if non_monotonic := [get_run_name(run) for run in runs[:MAX_RUNS] if run["inversions"]]:
        warning += f" Some joins come lower than earlier ones ({join_names(non_monotonic)})."
    figure, is_wide = Figure(panels, results.get_legend(leaves["label"])), len(panels) > 1
    return Card("Dendrogram", caption, figure, ["cluster/merges.csv"], "dendrogram", warning=warning, is_wide=is_wide)


def _build_tree_card(results: Results) -> Card | None:
    panels, leaves = [], results.get_table("distance/samples.csv")
    for run in results.get_runs("cluster", "negative_edges")[:MAX_RUNS]:
        edges = results.select_run_rows("cluster/edges.csv", run)
        panels.append(draw_unrooted_tree(edges, leaves, results.classes, capitalize_name(get_run_name(run))))
    caption = "Read distances along the branches only: angles and nearness on the page mean nothing. "
    caption += "A negative branch is drawn with no length."
    figure = Figure(panels, results.get_legend(leaves["label"]))
    return Card("Trees", caption, figure, ["cluster/edges.csv"], "trees", is_wide=len(panels) > 1) if panels else None


def _build_silhouette_card(results: Results, runs: list[Run]) -> Card | None:
    plot, legend = Plot("Number of clusters", "Mean silhouette"), list[LegendEntry]()
    for run in runs[:MAX_RUNS]:
        if len(curve := results.select_run_rows("cluster/silhouettes.csv", run)) > 1:
            legend.append(make_group_entry(get_run_name(run), len(legend)))
            plot.axes.plot(curve["k"], curve["silhouette"], color=legend[-1].color)
            plot.draw_points([run["k"]], [run["silhouette"]], legend[-1].color, 8)
    if not legend:
        return None
    plot.axes.axhline(0.25, **DASHED)
    set_integer_ticks(plot.axes.xaxis)
    caption = "The dot is the number that was used. A clear peak speaks for it; below the dashed line there is no "
    caption += "substantial structure. Cutting off a few outliers also scores high."
    figure = Figure([plot.render_panel()], legend)
    return Card("How many clusters?", caption, figure, ["cluster/silhouettes.csv"], "silhouettes", is_wide=False)


def _build_member_card(results: Results, thumbnails: ThumbnailQueue, run: Run) -> Card:
    clusters, samples = (results.select_run_rows(f"cluster/{name}.csv", run) for name in ("clusters", "samples"))
    level, tooltips = results.get_summary("distance")["unit"], []
    for cluster in clusters["cluster"]:
        ids = samples[samples["cluster"] == cluster].sort_values("silhouette", ascending=False, kind="stable")["id"]
        lines = [] if thumbnails and level == "sample" else [join_names(ids, 20)]
        request_index = thumbnails.request_samples("clusters", level, ids, 12)
        tooltips.append(Tooltip(f"Cluster {cluster}", lines, [("Its most central members", request_index)]))
    columns = [
        Column("Cluster", [tooltip.title for tooltip in tooltips]),
        *make_numeric_columns(clusters, {"size": "Size"}),
        *make_numeric_columns(clusters, {"silhouette": "Silhouette", "stability": "Stability"}, format_fixed),
    ]
    caption = "Stability is how well a cluster comes back when the data are resampled: below 0.6 it dissolves. "
    caption += "Point at a row to see its members."
    title = f"The clusters ({get_run_name(run)})"
    return Card(title, caption, Table(columns, tooltips), ["cluster/clusters.csv"], is_wide=False)


def _build_agreement_card(results: Results, run: Run) -> Card | None:
    if (table := results.select_run_rows("cluster/agreement.csv", run)).empty:
        return None
    counts = table.pivot_table("count", "label", "cluster", "sum", fill_value=0)
    counts = counts.reindex(columns=range(1, run["k"] + 1), fill_value=0).iloc[:60, :30]
    fractions = counts.to_numpy() / np.maximum(counts.to_numpy().sum(axis=1, keepdims=True), 1)
    texts = counts.map(lambda count: f"{count:,}" if count else "").to_numpy()
    fill_colors, text_colors = sample_colormap("Blues", 0.85 * fractions), np.where(fractions > 0.6, WHITE, DARK_GRAY)
    cells = [list(map(MatrixCell, *row, strict=True)) for row in zip(texts, fill_colors, text_colors, strict=True)]
    columns = [LegendEntry(str(cluster)) for cluster in counts.columns]
    matrix = Matrix("Label", "Cluster", [results.classes[name] for name in counts.index], columns, cells)
    caption = "If the clusters were the classes, each row and each column would have one dark cell."
    title = f"Clusters against labels ({get_run_name(run)})"
    return Card(title, caption, matrix, ["cluster/agreement.csv"], "agreement", is_wide=False)
