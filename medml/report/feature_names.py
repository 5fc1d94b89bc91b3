"""The names under which the report shows features, and the note on a selection of them."""

from collections.abc import Iterable
from functools import lru_cache

from medml.report.formatting import format_count
from medml.report.results import Results
lazy from medml.io.feature_tables.annotations import read_feature_annotations


def format_feature_names(results: Results, features: Iterable[str]) -> list[str]:
    """Return each feature as 'TP53 (201746_at)' if it has a symbol, and otherwise unchanged."""
    names = _read_display_names(results)
    return [names.get(feature, feature) for feature in features]


def get_feature_noun(results: Results) -> str:
    """Return 'gene' for a table of read counts or of features with gene symbols, else 'feature'."""
    summary = results.get_summary("preprocess")
    return "gene" if summary.get("counts") or summary.get("annotated") else "feature"


def has_single_feature(results: Results) -> bool:
    """Return whether the distances are along one feature, whose histogram says more than a map or a tree."""
    return results.get_summary("distance").get("features") == 1


@lru_cache(maxsize=1)
def _read_display_names(results: Results) -> dict[str, str]:
    if not results.get_summary("preprocess").get("annotated"):
        return {}
    symbols = read_feature_annotations(results.paths["preprocess/feature_annotations.csv"])["symbol"]
    return {str(feature): f"{symbol} ({feature})" for feature, symbol in symbols.items() if symbol not in ("", feature)}


def describe_feature_selection(results: Results) -> str:
    """Return which features the distances use, as 'the 30 features of the saved model'; "" if they use all."""
    if not (selection := results.config.distance.features):
        return ""
    features = format_count(results.get_summary(f"distance/{results.metrics[0]}")["features"], "feature")
    if selection == "model":
        return f"the {features} of the saved model"
    return f"{features} named in the settings" if isinstance(selection, list) else f"the {features} of largest variance"


def format_selection_warning(results: Results) -> str:
    """Return the caveat for a map or clustering on features that the labels may have selected, or ""."""
    selection = results.config.distance.features
    if not (selection == "model" or isinstance(selection, list)):
        return ""
    is_trained_here = selection == "model" and not results.config.predict.model
    origin = "They were chosen with these labels, so" if is_trained_here else "If they were chosen with these labels,"
    return (
        f"This uses only {describe_feature_selection(results)}. {origin} it is no evidence that the classes separate: "
        "features picked from noise would separate them too. The cross-validated score is the evidence."
    )
