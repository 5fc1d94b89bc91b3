"""Drift between the predicted samples and the model's training data."""

import pandas as pd

from medml.learn.novelty import DriftVerdict
from medml.report.columns import Column, make_numeric_columns
from medml.report.components import Card, Finding, Section, Table
from medml.report.feature_names import format_feature_names
from medml.report.formatting import format_count, format_number, format_percent
from medml.report.names import get_model_name, pluralize_noun
from medml.report.results import Results
from medml.report.thumbnail_queue import ThumbnailQueue

_VERDICT_ORDER = {DriftVerdict.DRIFTED: 0, DriftVerdict.CAUTION: 1, DriftVerdict.OK: 2}


def build_section(results: Results, thumbnails: ThumbnailQueue) -> Section | None:
    if (plates := pd.DataFrame([plate for summary in results.drift for plate in summary["plates"]])).empty:
        return None
    plates = plates.assign(share=plates["unfamiliar"] / plates["samples"])
    plates = plates.sort_values("verdict", key=lambda verdicts: verdicts.map(_VERDICT_ORDER), kind="stable")
    is_saved_model, noun = bool(results.config.predict.model), results.model_noun
    if not is_saved_model and (plates["verdict"] == DriftVerdict.OK).all():  # A model resembles its own study.
        return None
    finding = _build_finding(results, plates) if is_saved_model else None
    introduction = f"A model can be trusted only on {pluralize_noun(noun)} like those that it learnt from."
    return Section("drift", "Drift", introduction, [_build_drift_card(results, plates, noun)], finding)


def _build_drift_card(results: Results, plates: pd.DataFrame, noun: str) -> Card:
    shifts = [
        ", ".join(
            f"{feature} ({format_number(shift)})"
            for feature, shift in zip(format_feature_names(results, list(largest)[:3]), largest.values(), strict=False)
        )
        for largest in plates["largest_shifts"]
    ]
    columns = [
        Column("Plate" if plates["plate"].any() else "Data", plates["plate"].replace("", "the table")),
        Column("Verdict", plates["verdict"]),
        *make_numeric_columns(plates, {"samples": "Checked"}),
        *make_numeric_columns(plates, {"share": "Unfamiliar"}, format_percent),
        *make_numeric_columns(plates, {"incomplete": "With missing values", "shifted_features": "Shifted features"}),
    ]
    if any(shifts):
        columns.append(Column("Largest shifts (standard deviations)", shifts))
    caption = (
        f"An unfamiliar {noun} lies further from every class than 99% of the training samples did, or has a value far "
        "outside their range. Over 5% of them, or of the features shifted, calls for caution. Over 25% of them, or 20% "
        "of the features, is drift."
    )
    body, data = (
        Table(columns, [], (plates["verdict"] != DriftVerdict.OK).tolist()),
        plates.drop(columns="largest_shifts"),
    )
    return Card("Likeness to the training data", caption, body, name="drift", data=data)


def _build_finding(results: Results, plates: pd.DataFrame) -> Finding:
    checked_count, model, verdict = plates["samples"].sum(), results.model, plates["verdict"].iloc[0]
    count = results.get_table("images.csv")["objects"].sum() if results.model_noun == "nucleus" else checked_count
    headline = f"A saved model scored {format_count(count, results.model_noun)}"
    if verdict != DriftVerdict.OK:
        headline += ", but cannot be trusted" if verdict == DriftVerdict.DRIFTED else ", but calls for caution"
        headline += f" on {(plates['verdict'] == verdict).sum():,} of {len(plates):,} plates" if len(plates) > 1 else ""
    text = f"It is {get_model_name(model['name'])}, trained on {format_count(model['samples'], 'sample')}. "
    text += f"{format_percent(plates['unfamiliar'].sum() / checked_count)} of those checked here are unfamiliar to it. "
    if not results.get_summary("validation"):
        text += "This report does not measure its accuracy."
    return Finding("Model", f"{headline}.", text.strip(), 7)
