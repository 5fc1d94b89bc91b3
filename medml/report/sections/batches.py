"""The batch against the label."""

import pandas as pd

from medml.io.samples import read_samples
from medml.report.columns import Column
from medml.report.components import Card, Finding, Matrix, MatrixCell, Section, Table
from medml.report.drawing import sample_colormap
from medml.report.formatting import format_count, format_number, format_percent
from medml.report.names import sort_names
from medml.report.palette import DARK_GRAY, WHITE, LegendEntry
from medml.report.results import Results
from medml.report.thumbnail_queue import ThumbnailQueue
lazy from medml.io.tables.number_parsing import parse_numeric_column
lazy from medml.learn.leakage.confounding import is_confounded, measure_confounding

MAX_MATRIX_SIZE = 30


def build_section(results: Results, thumbnails: ThumbnailQueue) -> Section | None:
    batch, path = results.get_summary("preprocess").get("batch"), results.paths.get("labels/samples.parquet")
    if not (batch and path) or batch not in (metadata := read_samples(path, []).metadata):
        return None
    is_regression, batches = results.config.train.task == "regression", metadata[batch].replace("", "(none)")
    labels = parse_numeric_column(metadata, "label", path) if is_regression else metadata["label"]
    effect = measure_confounding(labels, batches)
    evidence = f"Its {format_count(batches.nunique(), 'value')} explain {format_percent(max(effect.fraction, 0))} of "
    evidence += f"the label's variance (p = {format_number(effect.p)}). {_describe_handling(results, batch)}"
    if is_confounded(effect):
        finding = Finding("Batches", f"The label is confounded with the batch (column '{batch}').", evidence, 8)
    else:
        finding = Finding(
            "Batches", f"No confounding of the label with the batch (column '{batch}') was found.", evidence
        )
    card = _build_range_card(labels, batches) if is_regression else _build_count_card(results, labels, batches)
    introduction = "Where the batch goes with the label, a difference between the samples may be one between batches."
    return Section("batches", "Batches", introduction, [card], finding)


def _describe_handling(results: Results, batch: str) -> str:
    sentences = []
    if summary := results.get_summary("cv"):
        is_held_out = batch in (summary["split"], *summary["group"].split(" and "))
        sentences.append(
            "Each batch lies in one fold, so the scores are for a new batch."
            if is_held_out
            else "Batches may span folds, so the scores may be lower for a new batch."
        )
    if results.get_summary("differential"):
        sentences.append("The tests of single features have the batch as a covariate.")
    return " ".join(sentences)


def _build_count_card(results: Results, labels: pd.Series, batches: pd.Series) -> Card:
    counts = pd.crosstab(labels.rename("label"), batches.rename("batch"))
    counts = counts[sort_names(counts)]
    shown = counts.iloc[:MAX_MATRIX_SIZE, :MAX_MATRIX_SIZE]
    fractions = (counts / counts.sum()).loc[shown.index, shown.columns].to_numpy()
    cells = [
        [
            MatrixCell(f"{count:,}", color, WHITE if fraction > 0.6 else DARK_GRAY) if count else MatrixCell()
            for count, fraction, color in zip(*row, strict=True)
        ]
        for row in zip(shown.to_numpy(), fractions, sample_colormap("Blues", 0.9 * fractions), strict=True)
    ]
    rows = [results.classes.get(name, LegendEntry(name)) for name in shown.index]
    body = Matrix("Class", str(batches.name), rows, list(map(LegendEntry, shown.columns)), cells)
    caption = "The labelled samples of each batch. In a balanced design, every column has the same shades."
    caption += f" At most {MAX_MATRIX_SIZE} rows and columns are shown." if shown.size < counts.size else ""
    return Card("Classes by batch", caption, body, name="batches", data=counts.stack().reset_index(name="count"))


def _build_range_card(labels: pd.Series, batches: pd.Series) -> Card:
    table = labels.groupby(batches.rename("batch")).agg(["size", "min", "median", "max"]).reset_index()
    titles = {"size": "Samples", "min": "Lowest label", "median": "Median label", "max": "Highest label"}
    columns = [Column("Batch", table["batch"]), *(Column(titles[name], table[name], format_number) for name in titles)]
    return Card(
        "Labels by batch", "In a balanced design, the ranges are alike.", Table(columns), name="batches", data=table
    )
