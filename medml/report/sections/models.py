"""The cross-validated performance of the models."""

import numpy as np
import pandas as pd

from medml.io.samples import read_samples
from medml.report.clinical import build_odds_ratio_card
from medml.report.columns import Column, make_interval_column, make_numeric_columns
from medml.report.components import Card, Figure, Section, Table
from medml.report.drawing import Plot, estimate_margin, set_percent_ticks
from medml.report.evaluation import build_evaluation_cards, build_finding, collect_score_warnings
from medml.report.formatting import format_fixed, format_number, format_params, format_percent, join_names
from medml.report.names import capitalize_name, get_model_name, pluralize_noun
from medml.report.palette import DARK_GRAY, GRAY, RED
from medml.report.results import Results
from medml.report.scores import Score, describe_final_model, describe_validation, get_primary_score
from medml.report.thumbnail_queue import ThumbnailQueue
lazy from medml.learn.active_learning import Reason


def build_section(results: Results, thumbnails: ThumbnailQueue) -> Section | None:
    if not (summary := results.get_summary("cv")):
        return None
    score, title = get_primary_score(results), "Classifier" if summary["classes"] else "Regression"
    introduction = (
        f"Every score here is on {pluralize_noun(results.model_noun)} that the model had not seen, measured by "
        f"{describe_validation(results)}. The saved model is {describe_final_model(results)}. "
    ) + " ".join(summary["caps"])
    cards = [_build_comparison_card(results, score), *build_evaluation_cards(results, "cv", thumbnails)]
    cards += [build_odds_ratio_card(results), _build_score_card(results, score)]
    finding, warnings = build_finding(results, "cv", title), _collect_warnings(results)
    return Section("models", title, introduction, cards, finding, warnings)


def _collect_warnings(results: Results) -> list[str]:
    warnings = collect_score_warnings(results, "cv")
    if results.config.images and results.config.images.labels:
        labeled = read_samples(results.paths["labels/samples.parquet"], []).metadata
        if query_count := labeled.get("suggested", pd.Series()).isin([Reason.RARE, Reason.UNCERTAIN]).sum():
            warnings.append(
                f"The labelling page chose {query_count:,} of the {len(labeled):,} labelled nuclei for being uncertain "
                "or rare. Actively chosen labels are harder than average cells, so the scores may understate how the "
                "model does on the rest."
            )
    return warnings


def _sort_best_first(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("model", key=lambda names: names != "best", kind="stable")


def _build_comparison_card(results: Results, score: Score) -> Card | None:
    if len(table := results.get_table("cv/summary.csv")) == 2:  # a single model, and its duplicate `best`
        return None
    table = _sort_best_first(table.sort_values(score.column, ascending=False, kind="stable"))
    names, y = table["model"].map(get_model_name).tolist(), np.arange(len(table))
    plot = Plot(capitalize_name(score.name), height=60 + 26 * len(table), left=estimate_margin(names), right=20)
    for rows, color in ((y == 0, DARK_GRAY), (y > 0, GRAY)):
        intervals = table.loc[rows, [f"{score.column}_low", f"{score.column}_high"]]
        plot.draw_lines(intervals, np.c_[y[rows], y[rows]], color)
        plot.draw_points(table.loc[rows, score.column], y[rows], color, 8, clip_on=False)
    plot.axes.axvline(score.chance, color=RED, linestyle="--", linewidth=1)
    plot.set_row_labels(names)
    if score.column != "r2":
        set_percent_ticks(plot.axes.xaxis)
        plot.axes.set_xlim(0, 1)
    caption = (
        "Bars are 95% intervals, and the dashed line is chance. Publish the top row: it picks a model inside each "
        "fold, and so includes the cost of choosing. The highest of the others is partly luck."
    )
    if names := [
        get_model_name(name) for name, model in results.get_summary("cv")["models"].items() if model["compare_only"]
    ]:
        caption += f" Shown for comparison, but never picked: {join_names(names)}."
    return Card("Models compared", caption, Figure([plot.render_panel()]), ["cv/summary.csv"], "models", is_wide=False)


def _build_score_card(results: Results, score: Score) -> Card:
    table, models = _sort_best_first(results.get_table("cv/summary.csv")), results.get_summary("cv")["models"]
    choices = results.get_table("cv/choices.csv")["model"][:-1]  # the last row is the final fit
    fold_counts = [(choices == name).sum() if name in models else np.nan for name in table["model"]]
    accuracy_titles = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy"}
    columns = [
        Column("Model", table["model"].map(get_model_name)),
        Column(capitalize_name(score.name), table[score.column], score.format_value),
        make_interval_column(table, score.column, score.format_value),
        *make_numeric_columns(table.drop(columns=score.column), accuracy_titles, format_percent),
        *make_numeric_columns(table, {"macro_f1": "Macro F1", "auc": "AUC"}, format_fixed),
        *make_numeric_columns(
            table, {"brier": "Brier score", "rmse": "RMSE", "mae": "MAE", "p_permutation": "Permutation p"}
        ),
        Column("Folds that chose it", fold_counts, format_number),
        Column("Setting", [format_params(models.get(name, {}).get("setting", {})) for name in table["model"]]),
    ]
    caption = "Each model was tuned inside the folds. "
    caption += "The setting is the one that it takes when tuned on all training labels."
    body = Table(columns, is_highlighted=list(table["model"] == "best"))
    return Card("All scores", caption, body, ["cv/summary.csv", "cv/choices.csv"])
