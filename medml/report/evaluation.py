"""The finding, warnings and cards that cross-validation and external validation share. `step` names which."""

from medml.report.clinical import build_accuracy_card, build_calibration_card, build_decision_card
from medml.report.columns import Column, make_interval_column, make_numeric_columns
from medml.report.components import Card, Figure, Finding, Matrix, MatrixCell, Table, Tooltip
from medml.report.drawing import DASHED, Plot, sample_colormap, set_percent_ticks
from medml.report.formatting import format_count, format_fixed, format_number, format_percent, join_names
from medml.report.headline import describe_qualifiers, is_above_chance
from medml.report.names import pluralize_noun
from medml.report.palette import DARK_GRAY, WHITE
from medml.report.results import Results
from medml.report.scores import (
    describe_validation,
    get_class_entry,
    get_predictions,
    get_primary_score,
    read_best_rows,
)
from medml.report.thumbnail_queue import ThumbnailQueue

MAX_CLASSES = 60  # in the confusion matrix
MAX_NAMED_POINTS = 20_000
MIN_RECALL = 0.5  # a lower recall gives a warning


def build_evaluation_cards(results: Results, step: str, thumbnails: ThumbnailQueue) -> list[Card | None]:
    if not results.get_summary(step)["classes"]:
        return [_build_regression_card(results, step, thumbnails)]
    builders = _build_class_card, build_accuracy_card, _build_roc_card, build_calibration_card, build_decision_card
    return [_build_confusion_card(results, step, thumbnails), *(build_card(results, step) for build_card in builders)]


def build_finding(results: Results, step: str, topic: str) -> Finding:
    score = get_primary_score(results, step)
    summary, value = results.get_summary(step), score.format_value(score.value)
    if summary["classes"]:
        headline = f"{value} {score.name}, where chance is {format_percent(score.chance)}."
    else:
        headline = f"R² is {value}, where predicting the mean gives 0."
    if not is_above_chance(summary, score.chance):
        headline = f"Not shown to beat chance: {headline}"
    qualifier = ", which includes chance" if score.low <= score.chance <= score.high else ""
    text = f"The 95% interval is {score.interval}{qualifier}. Measured by {describe_validation(results, step)}."
    text = " ".join([text, *describe_qualifiers(summary)])
    if "p_permutation" in summary["best"]:
        shuffles = format_count(summary["permutations"], "shuffle")
        text += f" Against {shuffles} of the labels, p\xa0=\xa0{format_number(summary['best']['p_permutation'])}."
    text += "" if summary["classes"] else f" The typical error (RMSE) is {format_number(summary['best']['rmse'])}."
    text += " More labels would probably help." if summary.get("more_labels_help") else ""
    return Finding(topic, headline, text, 7)


def collect_score_warnings(results: Results, step: str) -> list[str]:
    score = get_primary_score(results, step)
    warnings, classes = [], read_best_rows(results, f"{step}/classes.csv")
    if not is_above_chance(results.get_summary(step), score.chance):
        warnings.append(
            "The model may be no better than guessing. Do not rely on its predictions, or on readouts made from them."
        )
    elif len(classes) and len(rows := classes.loc[classes["recall"] < MIN_RECALL, ["class", "recall"]]):
        names = join_names((f"{name} ({format_percent(recall)})" for name, recall in rows.to_numpy()), 5)
        warnings.append(f"The classifier finds under half of the members of {names}.")
    return warnings


def _build_confusion_card(results: Results, step: str, thumbnails: ThumbnailQueue) -> Card:
    summary, level = results.get_summary(step), results.config.train.unit
    names, nouns = list(summary["classes"])[:MAX_CLASSES], pluralize_noun(results.model_noun)
    table = read_best_rows(results, f"{step}/confusion.csv")
    table = table.pivot_table("count", "label", "predicted", "sum").reindex(names).fillna(0).astype(int)
    counts, totals = table.to_dict("index"), table.sum(axis=1).to_dict()
    predictions = get_predictions(results, step).sample(frac=1, random_state=0)
    ids_by_pair = {pair: ids.tolist() for pair, ids in predictions.groupby(["label", "predicted"])["id"]}

    def build_cell(label: str, predicted: str) -> MatrixCell:
        if not (count := counts[label][predicted]):
            return MatrixCell(fill_color="#f6f7f9")
        ids, fraction = ids_by_pair.get((label, predicted), []), count / totals[label]
        lines = [f"{count:,} of {totals[label]:,} ({format_percent(fraction)})"]
        if not thumbnails or level != "sample":
            lines.append(join_names(ids, 20))
        requests = [(f"Some of these {nouns}", thumbnails.request_samples("confusion", level, ids, 12))]
        tooltip = Tooltip(f"Labelled {label}, predicted {predicted}", lines, requests)
        fill_color = sample_colormap("Blues" if label == predicted else "Oranges", [0.1 + 0.75 * fraction**0.7])[0]
        return MatrixCell(f"{count:,}", fill_color, WHITE if fraction > 0.55 else DARK_GRAY, tooltip)

    entries = [get_class_entry(results, name) for name in names]
    cells = [[build_cell(label, predicted) for predicted in names] for label in names]
    caption = "Blue cells count right answers and orange ones mistakes, shaded by their share of the row. "
    caption += f"Point at a cell to see its {nouns}."
    caption += f" Counts are summed over {summary['repeats']} repeats." if summary["repeats"] > 1 else ""
    caption += f" Only the first {MAX_CLASSES} classes are shown." if len(summary["classes"]) > MAX_CLASSES else ""
    matrix = Matrix("Label", "Predicted", entries, entries, cells)
    return Card("Confusion matrix", caption, matrix, [f"{step}/confusion.csv"], "confusion", is_wide=len(names) > 8)


def _build_class_card(results: Results, step: str) -> Card:
    table = read_best_rows(results, f"{step}/classes.csv")
    columns = [
        Column("Class", table["class"]),
        *make_numeric_columns(table, {"samples": "Tested"}),
        *make_numeric_columns(table, {"recall": "Recall"}, format_percent),
        make_interval_column(table, "recall", format_percent),
        *make_numeric_columns(table, {"precision": "Precision"}, format_percent),
    ]
    caption = (
        "Recall is the share of a class that was found; its mean is the balanced accuracy. Precision is the share of "
        "calls that were right, and will be lower wherever the class is rarer than among the labels."
    )
    return Card("Each class", caption, Table(columns), [f"{step}/classes.csv"], is_wide=False)


def _build_roc_card(results: Results, step: str) -> Card:
    plot = Plot("Others taken for the class (false positives)", "Class found (true positives)", height=300)
    legend, aucs = [], read_best_rows(results, f"{step}/classes.csv").set_index("class")["auc"]
    for name, curve in read_best_rows(results, f"{step}/roc.csv").groupby("class"):
        entry = get_class_entry(results, name)
        line_style = "-" if entry.marker == "o" else ":"
        plot.axes.plot(curve["false_positive_rate"], curve["true_positive_rate"], line_style, color=entry.color)
        legend.append(entry._replace(name=f"{name} {format_fixed(aucs[name])}"))
    plot.axes.plot([0, 1], [0, 1], **DASHED)
    set_percent_ticks(plot.axes.xaxis)
    set_percent_ticks(plot.axes.yaxis)
    caption = "Each class against the rest, as the threshold moves. The key gives the area under the curve (AUC): 1 is "
    caption += "perfect, and the dashed diagonal, 0.5, is guessing."
    return Card("ROC curves", caption, Figure([plot.render_panel()], legend), [f"{step}/roc.csv"], "roc", is_wide=False)


def _build_regression_card(results: Results, step: str, thumbnails: ThumbnailQueue) -> Card:
    table, plot = get_predictions(results, step), Plot("Known value", "Predicted value", height=320)
    plot.draw_points(table["label"], table["predicted"], size=5 if len(table) < 1000 else 3, alpha=0.6)
    limits = [table["label"].min(), table["label"].max()]
    plot.axes.plot(limits, limits, **DASHED)
    targets = []
    worst_first = (table["label"] - table["predicted"]).abs().nlargest(MAX_NAMED_POINTS).index
    for row in table.loc[worst_first].itertuples():
        line = f"Known {format_number(row.label)}, predicted {format_number(row.predicted)}"
        request_index = thumbnails.request_samples("confusion", results.config.train.unit, [row.id], 1)
        targets.append((row.label, row.predicted, Tooltip(row.id, [line], [("", request_index)])))
    caption = "Each point was predicted by a model that had not seen it. Perfect predictions lie on the dashed line."
    figure = Figure([plot.render_panel(targets)])
    return Card("Predicted against known", caption, figure, [f"{step}/predictions.csv"], "predicted", is_wide=False)
