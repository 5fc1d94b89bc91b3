"""The performance of another study's model on this study's labels."""

from medml.report.components import Section
from medml.report.evaluation import build_evaluation_cards, build_finding, collect_score_warnings
from medml.report.formatting import format_count
from medml.report.results import Results
from medml.report.thumbnail_queue import ThumbnailQueue


def build_section(results: Results, thumbnails: ThumbnailQueue) -> Section | None:
    if not (summary := results.get_summary("validation")):
        return None
    samples = format_count(summary["tested"], f"labelled {results.model_noun}")
    introduction = (
        f"The saved model was applied, unchanged, to {samples}. This is an external validation only if none of them, "
        "and none of their subjects, was among its training data."
    )
    title, cards = "External validation", build_evaluation_cards(results, "validation", thumbnails)
    finding, warnings = build_finding(results, "validation", title), collect_score_warnings(results, "validation")
    return Section("validation", title, introduction, cards, finding, warnings)
