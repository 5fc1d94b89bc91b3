"""Cards on the clinical use of a classifier. `step` is "cv" or "validation"."""

from medml.report.columns import Column, make_interval_column
from medml.report.components import Card, DefinitionList, Figure, Table
from medml.report.drawing import DASHED, Plot, set_percent_ticks
from medml.report.feature_names import format_feature_names
from medml.report.formatting import format_number, format_percent
from medml.report.headline import format_estimate
from medml.report.palette import DARK_GRAY, GRAY, LIGHT_GRAY, LegendEntry
from medml.report.results import Results
from medml.report.scores import get_class_entry, read_best_rows

MAX_CALIBRATION_CLASSES = 16


def build_accuracy_card(results: Results, step: str) -> Card:
    summary, caption = results.get_summary(step), "Brackets hold 95% intervals. "
    names = {"balanced_accuracy": "Balanced accuracy", "accuracy": "Accuracy", "auc": "AUC"}
    if positive_class := summary["positive_class"]:
        names |= {"sensitivity": "Sensitivity", "specificity": "Specificity"}
        names |= {"ppv": "Positive predictive value", "npv": "Negative predictive value"}
        prevalence = format_percent(summary["classes"][positive_class] / sum(summary["classes"].values()))
        caption += (
            f"The positive class is {positive_class}. Predictive values hold at its prevalence here, {prevalence}. "
        )
    definitions = {name: format_estimate(summary, column) for column, name in names.items()}
    definitions["Brier score"] = format_number(summary["best"]["brier"])
    if positive_class:
        definitions["Threshold"] = format_number(summary["best"]["threshold"])
    caption += "The Brier score is the mean squared error of the probabilities; lower is better."
    return Card("Diagnostic accuracy", caption, DefinitionList(definitions), [f"{step}/summary.csv"], is_wide=False)


def build_calibration_card(results: Results, step: str) -> Card:
    summary, table = results.get_summary(step), read_best_rows(results, f"{step}/calibration.csv")
    names = [name] if (name := summary["positive_class"]) else list(summary["classes"])[:MAX_CALIBRATION_CLASSES]
    plot, legend = Plot("Predicted probability", "Observed frequency", height=300), []
    plot.axes.plot([0, 1], [0, 1], **DASHED)
    for name in names:
        legend.append(entry := get_class_entry(results, name))
        bins = table[table["class"] == name].astype({"predicted": float})
        if len(names) == 1:
            plot.draw_lines(bins[["predicted"] * 2], bins[["observed_low", "observed_high"]], GRAY, linewidth=1)
        plot.axes.plot(bins["predicted"], bins["observed"], "o-", color=entry.color, markersize=4, linewidth=1)
    set_percent_ticks(plot.axes.xaxis)
    set_percent_ticks(plot.axes.yaxis)
    caption = "Samples in up to ten bins of their predicted probability. Correct probabilities lie on the dashed line."
    caption += " Bars are 95% intervals." if len(names) == 1 else ""
    figure = Figure([plot.render_panel()], legend)
    return Card("Calibration", caption, figure, [f"{step}/calibration.csv"], "calibration", is_wide=False)


def build_decision_card(results: Results, step: str) -> Card | None:
    if (table := read_best_rows(results, f"{step}/decision_curve.csv")).empty or table["treat_all"].max() <= 0:
        return None
    plot, maximum = Plot("Threshold probability", "Net benefit", height=300), table["treat_all"].max()
    plot.axes.axhline(0, color=LIGHT_GRAY)
    plot.axes.plot(table["threshold"], table["treat_all"], **DASHED)
    plot.axes.plot(table["threshold"], table["net_benefit"], color=DARK_GRAY)
    plot.axes.set(xlim=(0, 1), ylim=(-0.15 * maximum, 1.1 * maximum))
    set_percent_ticks(plot.axes.xaxis)
    caption = (
        f"The net benefit of treating samples as {results.get_summary(step)['positive_class']} from each probability: "
        "true positives minus false positives weighted by the threshold's odds, per sample. The model is useful at the "
        "thresholds where its curve is above both others."
    )
    legend = [LegendEntry("model", DARK_GRAY, "-"), LegendEntry("treat all", GRAY, "--")]
    figure = Figure([plot.render_panel()], [*legend, LegendEntry("treat none", LIGHT_GRAY, "-")])
    return Card("Decision curve", caption, figure, [f"{step}/decision_curve.csv"], "decision_curve", is_wide=False)


def build_odds_ratio_card(results: Results) -> Card | None:
    if (table := results.get_table("train/odds_ratios.csv")).empty:
        return None
    reference = next(name for name in results.get_summary("cv")["classes"] if name not in set(table["class"]))
    columns = [
        Column("Feature", format_feature_names(results, table["feature"])),
        Column("Class", table["class"]),
        Column("Odds ratio", table["odds_ratio"], format_number),
        make_interval_column(table, "odds_ratio", format_number),
        Column("p", table["p"], format_number),
    ]
    caption = (
        f"Unpenalized logistic regression on all training samples, against the class {reference}. "
        "Each ratio is per unit of a feature, or against a category's first level, adjusted for the other features."
    )
    warning = "These features were selected by the same labels, so the intervals are too narrow."
    warning = warning if results.config.train.select else ""
    return Card("Odds ratios", caption, Table(columns), ["train/odds_ratios.csv"], warning=warning)
