"""Distances, clusters and embeddings."""

from collections.abc import Iterator

from medml.report.feature_names import describe_feature_selection, has_single_feature
from medml.report.formatting import format_count, join_names
from medml.report.names import (
    METHOD_NAMES,
    SCALING_NAMES,
    Run,
)
from medml.report.results import Results


def _join_method_names(runs: list[Run]) -> str:
    return join_names(dict.fromkeys(METHOD_NAMES[run["method"]] for run in runs))


def describe_exploration(results: Results) -> Iterator[str]:
    summary = results.get_summary("distance")
    if summary.get("samples", 0) < 2 or has_single_feature(results):
        return
    samples = format_count(summary["samples"], results.distance_noun)
    subsample = f"A seeded sample of {samples} out of {summary['total']:,} was"
    metrics = [
        metric["definition"] + (f" on {SCALING_NAMES[metric['scale']]} features" if metric.get("features") else "")
        for metric in (results.get_summary(f"distance/{name}") for name in results.metrics)
    ]
    yield f"{subsample if summary['sampled'] else f'The {samples} were'} compared by {join_names(metrics, 12)}."
    if selection := describe_feature_selection(results):
        yield f"Only {selection} were used."
    if clusterings := results.get_runs("cluster", "verdict"):
        k = "k chosen by the mean silhouette" if clusterings[0]["k_chosen"] else f"k = {results.config.cluster.k}"
        yield f"Clusters were found by {_join_method_names(clusterings)}, with {k}."
        if count := max(run["bootstraps"] for run in clusterings):
            yield f"Their stability was the mean Jaccard overlap in {format_count(count, 'bootstrap resample')}."
    if trees := [run for run in results.get_runs("cluster") if "verdict" not in run]:
        yield f"Unrooted trees were built ({_join_method_names(trees)})."
    if embeddings := results.get_runs("mds"):
        yield f"Maps were made by {_join_method_names(embeddings)}, and judged by Kruskal's stress-1."
