"""The inputs of the study, and what was excluded from them."""

import re

from medml.report.columns import Column
from medml.report.components import Card, DefinitionList, Finding, Section, Table
from medml.report.feature_names import get_feature_noun
from medml.report.formatting import format_count, format_number, join_names
from medml.report.names import capitalize_name, truncate_name
from medml.report.results import Results
from medml.report.screens import get_perturbation_noun
from medml.report.thumbnail_queue import ThumbnailQueue
from medml.schema.design import WellStatus
from medml.schema.fields import READABLE

_DESIGN_COLUMNS = {"by": "Hits are called per", "reagent": "Reagent", "dose": "Dose", "within": "Normalised within"}
_DESIGN_LISTS = {"factors": "Scored within", "negative": "Negative controls", "positive": "Positive controls"}
_EXCLUSION_TABLES = (  # kind, file, identifying columns, reason column
    ("Field", "images.csv", ["well", "image"], "status"),
    ("Field", "profiles/excluded_fields.csv", ["well", "image"], "reason"),
    ("Label", "labels/unmatched.csv", ["image"], "reason"),
    ("Well", "screen/wells.csv", ["plate", "well"], "status"),
    ("Column", "preprocess/columns.csv", ["column"], "reason"),
    ("Column", "preprocess/dropped.csv", ["column"], "reason"),
)


def build_section(results: Results, thumbnails: ThumbnailQueue) -> Section:
    headline, definitions = _describe_source(results)
    sentences = []
    if labels := results.get_summary("labels"):
        classes = results.get_summary("cv").get("classes", {})
        samples = format_count(labels["labelled"], results.model_noun)
        class_counts = join_names((f"{truncate_name(name, 30)} ({count:,})" for name, count in classes.items()), 6)
        sentences.append(f"{samples} labelled{_describe_groups(results)}{': ' if classes else ''}{class_counts}.")
        definitions["Labels"] = f"{samples}, from {labels['source']}"
        definitions["Classes"] = join_names((f"{name} ({count:,})" for name, count in classes.items()), 40)
    if profiles := results.get_summary("profiles"):
        wells = f"{format_count(profiles['wells'], 'well')} on {format_count(profiles['plates'], 'plate')}"
        wells += f", at {profiles['times']:,} time points" if profiles["times"] > 1 else ""
        if screen := results.get_summary("screen"):
            sentences[:0] = [_describe_treatments(results), headline if profiles["rows"] == "cells" else ""]
            headline = f"{format_count(screen['tested'], get_perturbation_noun(results))} in {wells}."
        else:
            sentences.insert(0, f"{wells}.")
        definitions["Wells"] = wells
        for key, title in (_DESIGN_COLUMNS | _DESIGN_LISTS).items():
            value = profiles["design"][key] if key in _DESIGN_COLUMNS else join_names(profiles["design"][key] or ())
            definitions[title] = f"{value} (found by medml)" if value and key in profiles["found"] else value
        definitions["Repeats of a plate"] = profiles["well_keys"]["replicate"]
    if results.config.images and results.config.has_cells:
        sentences.append("Nuclei and whole cells were outlined and measured.")
    elif results.config.images:
        sentences.append("Only nuclei were outlined and measured, not whole cells.")
    if results.config.predict.model:
        definitions["Saved model"] = results.config.predict.model.name
    cards = [Card("What was read", "", DefinitionList(definitions), is_wide=False), _build_exclusion_card(results)]
    introduction = "" if cards[1] else "Nothing was left out."
    return Section(
        "inputs", "Inputs", introduction, cards, Finding("Analysed", headline, " ".join(filter(None, sentences)), 10)
    )


def _describe_groups(results: Results) -> str:
    """Return a clause on the groups of the cross-validation, such as ', from 40 patients'; "" without any."""
    if (group := (summary := results.get_summary("cv")).get("group", "sample")) == "sample":
        return ""
    return f", from {format_count(summary['groups'], re.sub(r'(?i)[_ ]?id$', '', group) or 'subject')}"


def _describe_treatments(results: Results) -> str:
    design = results.get_summary("profiles")["design"]
    wells, parts = results.get_table("screen/wells.csv").drop_duplicates(["plate", "well"]), []
    for role in ("negative", "positive"):
        if count := (wells["control"] == role).sum():
            names = join_names((name for name in design[role] or () if not role.startswith(name.lower())), 3)
            parts.append(format_count(count, f"{role} control") + (f" ({names})" if names else ""))
    if design["dose"] and len(curves := results.get_table("screen/curves.csv")):
        parts.insert(0, f"up to {format_count(curves['doses'].max(), 'dose')} each")
    if design["reagent"] and len(hits := results.get_table("screen/hits.csv")) and hits["reagents"].median() >= 2:
        parts.insert(0, f"a median of {format_count(hits['reagents'].median(), 'reagent')} each")
    return f"{capitalize_name(join_names(parts))}." if parts else ""


def _describe_source(results: Results) -> tuple[str, dict[str, str]]:
    """Return a headline and a definition list for the study's images, distance matrix or table."""
    if results.config.images:
        fields, readable = results.get_table("images.csv"), results.select_rows("images.csv", status=READABLE)
        nucleus_count = readable["objects"].sum()
        return f"{format_count(nucleus_count, 'nucleus')} in {format_count(len(readable), 'field')}.", {
            "Images": results.config.images.path.name,
            "File names": results.strip_directories(results.record["layout"] or ""),
            "Fields read": f"{len(readable):,} of {len(fields):,}",
            "Nuclei": f"{nucleus_count:,}",
        }
    if matrix := results.config.distances:
        samples = format_count(results.get_summary("distance")["total"], "sample")
        return f"A {matrix.kind} matrix of {samples}.", {"Matrix": matrix.path.name, "Size": samples}
    assert results.config.table
    summary = results.get_summary("preprocess")
    features = format_count(summary["numeric"] + len(summary["categories"]), get_feature_noun(results))
    infinite = f", and {summary['infinite']:,} infinite" if summary["infinite"] else ""
    samples = format_count(summary["samples"], "row" if summary["samples_in"] == "rows" else "sample")
    return f"A table of {samples} and {features}{', with read counts' if summary['counts'] else ''}.", {
        "Table": results.config.table.path.name,
        "Format": summary["format"],
        "Read counts": "normalised to log2 counts per million" if summary["counts"] else "",
        "Batch": summary["batch"],
        "Rows" if summary["samples_in"] == "rows" else "Samples": f"{summary['samples']:,}",
        "Numeric features": f"{summary['numeric']:,}",
        "Categories": join_names(summary["categories"]),
        "Missing values": f"{summary['missing']:,}{infinite}",
    }


def _build_exclusion_card(results: Results) -> Card | None:
    """List the exclusions by kind and reason, each with its count and up to three examples."""
    ignored = results.record["ignored"]
    exclusions = [("File", reason, files["count"], files["examples"][:3]) for reason, files in ignored.items()]
    sources = ["run.json"] if ignored else []
    for kind, name, id_columns, reason_column in _EXCLUSION_TABLES:
        if len(table := results.get_table(name)) and len(excluded := table[table[reason_column] != "ok"]):
            sources.append(name)
            for reason, rows in excluded.groupby(reason_column, sort=False):
                rows = rows.drop_duplicates(id_columns) if kind == "Well" else rows  # one row per time point
                examples = [" ".join(filter(None, row)) for row in rows[id_columns].head(3).to_numpy()]
                exclusions.append((kind, reason, len(rows), examples))
    records = [(kind, why, count, ", ".join([*ids, "…"] if count > 3 else ids)) for kind, why, count, ids in exclusions]
    for label, count in results.get_summary("labels").get("excluded", {}).items():
        records.append(("Label", "train.exclude", count, label))
    if not records:
        return None
    kinds, reasons, counts, descriptions = zip(*records, strict=True)
    columns = [
        Column("What", kinds),
        Column("Why", [results.strip_directories(reason) for reason in reasons]),
        Column("How many", counts, format_number),
        Column("Which", descriptions),
    ]
    caption = "Check that nothing here should have been analysed."
    caption += " A well with few cells is still scored on its count." if WellStatus.FEW_CELLS in reasons else ""
    return Card("What was left out", caption, Table(columns), sources)
