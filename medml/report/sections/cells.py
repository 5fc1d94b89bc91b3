"""Galleries of typical and misclassified nuclei."""

from medml.report.components import Card, Gallery, Section
from medml.report.formatting import format_count
from medml.report.palette import LegendEntry
from medml.report.results import Results
from medml.report.scores import get_predictions
from medml.report.thumbnail_queue import ThumbnailQueue

ROW_LENGTH = 12
MAX_CLASSES = 40
MAX_ERROR_PAIRS = 6


def build_section(results: Results, thumbnails: ThumbnailQueue) -> Section | None:
    if not thumbnails or not thumbnails.fields["objects"].any():
        return None
    introduction = "The nucleus in question is outlined."
    if has_predictions := results.model.get("classes") and results.config.train.unit == "sample":
        introduction += " In other sections, the word under a picture is the class that the model gave it."
    if summary := results.get_summary("cv"):
        cards = (_build_class_cards if summary["classes"] else _build_regression_cards)(results, thumbnails)
    elif has_predictions:
        names = results.model["classes"][:MAX_CLASSES]
        rows = [(results.classes[name], thumbnails.request_study("classes", ROW_LENGTH, name)) for name in names]
        caption = "The model's surest calls in a sample of the fields."
        if not results.get_summary("validation"):
            caption += " This study has no test of them, so judge them by eye."
        cards = [Card("Nuclei of each predicted class", caption, Gallery(rows), name="typical")]
    else:
        rows = [(LegendEntry(""), thumbnails.request_study("classes", 3 * ROW_LENGTH))]
        caption = "To teach medml their classes, open label.html, which lies beside this report."
        cards = [Card("Nuclei drawn at random", caption, Gallery(rows), name="typical")]
    return Section("cells", "Cells", introduction, [*cards, _build_channel_card(thumbnails)])


def _build_channel_card(thumbnails: ThumbnailQueue) -> Card | None:
    if len(names := thumbnails.channel_names) < 3:
        return None
    rows = [(LegendEntry(name), thumbnails.request_study("stains", ROW_LENGTH, "", k)) for k, name in enumerate(names)]
    rows.insert(0, (LegendEntry("All stains"), thumbnails.request_study("stains", ROW_LENGTH)))
    return Card("Each stain alone", "A column shows one cell, drawn at random.", Gallery(rows), name="stains")


def _build_class_cards(results: Results, thumbnails: ThumbnailQueue) -> list[Card]:
    table, level = get_predictions(results), results.config.train.unit
    is_correct = table["label"] == table["predicted"]
    correct_first = table.loc[is_correct.sort_values(ascending=False, kind="stable").index]
    rows = [
        (results.classes[label], thumbnails.request_samples("classes", level, ids, ROW_LENGTH))
        for label, ids in list(correct_first.groupby("label")["id"])[:MAX_CLASSES]
    ]
    caption = "Labelled examples of each class, "
    caption += "starting with those that the model recognised most surely when held out."
    cards = [Card("Typical of each class", caption, Gallery(rows), ["cv/predictions.csv"], "typical")]
    errors = sorted(table[~is_correct].groupby(["label", "predicted"])["id"], key=lambda group: -len(group[1]))
    rows = []
    for (label, predicted), ids in errors[:MAX_ERROR_PAIRS]:
        heading = f"{label}, taken for {predicted} ({format_count(len(ids), results.model_noun)})"
        request_index = thumbnails.request_samples("errors", level, ids, ROW_LENGTH)
        rows.append((results.classes[label]._replace(name=heading), request_index))
    caption = "The commonest mistakes, the surest first. If you side with the model, the label may be what is wrong."
    if rows:
        cards.append(Card("Misclassified", caption, Gallery(rows), ["cv/predictions.csv"], "misclassified"))
    return cards


def _build_regression_cards(results: Results, thumbnails: ThumbnailQueue) -> list[Card]:
    table, level = get_predictions(results), results.config.train.unit
    sort_keys = {
        "Lowest known values": table["label"],
        "Highest known values": -table["label"],
        "Largest errors": -(table["label"] - table["predicted"]).abs(),
    }
    rows = [
        (LegendEntry(title), thumbnails.request_samples("classes", level, table["id"].iloc[key.argsort()], ROW_LENGTH))
        for title, key in sort_keys.items()
    ]
    caption = "The most extreme comes first."
    return [Card("The ends of the scale", caption, Gallery(rows), ["cv/predictions.csv"], "typical")]
