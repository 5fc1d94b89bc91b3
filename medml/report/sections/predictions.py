"""The model's predictions for the samples of a table: all of them for a saved model, else the unlabelled ones."""

import pandas as pd

from medml.io.samples import read_samples
from medml.report.columns import Column, make_text_columns
from medml.report.components import Card, Finding, Section, Table
from medml.report.formatting import format_count, format_number, format_percent, join_names
from medml.report.names import capitalize_name
from medml.report.results import Results
from medml.report.scores import get_confidence
from medml.report.thumbnail_queue import ThumbnailQueue

_SOURCE = "predict/predictions.csv"


def build_section(results: Results, thumbnails: ThumbnailQueue) -> Section | None:
    if results.get_summary("screen") and results.config.train.unit == "sample":  # Its readouts summarize them.
        return None
    if (table := _select_predictions(results)).empty:
        return None
    classes, noun = results.model["classes"], results.model_noun
    columns = make_text_columns(table, {"id": capitalize_name(noun), "label": "Label"})
    if classes:
        columns.append(Column("Predicted", table["predicted"]))
        columns.append(Column("Probability", get_confidence(table, classes), format_percent))
        text = join_names(f"{name}: {count:,}" for name, count in table["predicted"].value_counts().items()) + "."
    else:
        values = table["predicted"].astype(float)
        columns.append(Column("Predicted", values, format_number))
        text = f"They range from {format_number(values.min())} to {format_number(values.max())}."
    columns.append(Column("Unfamiliar", table["unfamiliar"].map({True: "yes", False: ""})))
    caption = f"The model gives every {noun} an answer. An unfamiliar one is unlike those that it learnt from."
    if positive_class := results.model.get("positive_class"):
        threshold = format_number(results.model["threshold"])
        caption += f" '{positive_class}' is predicted from a probability of {threshold} up."
    if len(unfamiliar := table["id"][table["unfamiliar"]]):
        text += f" Do not rely on {len(unfamiliar):,} that the model finds unfamiliar: {join_names(unfamiliar, 5)}."
    samples = format_count(len(table), noun if results.config.predict.model else f"unlabelled {noun}")
    card = Card(f"Predictions for {samples}", caption, Table(columns, [], table["unfamiliar"].tolist()), [_SOURCE])
    finding = Finding("Predictions", f"The model predicted {samples}.", text, 7)
    return Section("predictions", "Predictions", "", [card], finding)


def _select_predictions(results: Results) -> pd.DataFrame:
    if (table := results.get_table(_SOURCE)).empty or results.config.predict.model:
        return table
    is_labeled = table["id"].isin(read_samples(results.paths["labels/samples.parquet"], []).metadata["id"])
    return table[~is_labeled & (table.get("label", "") == "")]
