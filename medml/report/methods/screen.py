"""Profiles and hit calling."""

from collections.abc import Iterator

from medml.report.formatting import format_count, format_percent, join_names
from medml.report.names import (
    get_readout_name,
)
from medml.report.results import Results
from medml.report.screens import describe_baseline, get_perturbation_noun, get_scalar_readouts
lazy from medml.screen.hits import needs_two_reagents


def describe_screen(results: Results) -> Iterator[str]:
    if not (profiles := results.get_summary("profiles")):
        return
    if profiles["rows"] == "cells":
        cells = format_count(profiles["min_cells"], "cell")
        excludes_border = results.config.images and not profiles["keep_border"]
        border = ", leaving out nuclei at a field's edge" if excludes_border else ""
        yield f"Wells with at least {cells} were summarised by medians or class fractions{border}."
    yield f"Each of {format_count(profiles['wells'], 'well')} was compared with {describe_baseline(results)}."
    if not (summary := results.get_summary("screen")):
        return
    if profiles["is_automatic"]:
        yield (
            "Significant position effects were removed. Where a row or column held few treatments, they were estimated "
            "from controls and replicates by a mixed model (Patterson and Thompson 1971), with its error in the tests."
        )
    if readouts := get_scalar_readouts(results):
        sides = "two" if summary["direction"] == "both" else "one"
        yield (
            f"Readouts ({join_names(map(get_readout_name, readouts), 12)}) were tested by {sides}-sided moderated t "
            "tests (Smyth 2004) with the well as the replicate, after a Box-Cox transform where one applied."
        )
    if names := join_names(map(get_readout_name, summary["sample_null_readouts"]), 12):
        yield f"For {names}, the null distribution was estimated from the samples (Efron 2004)."
    if readouts != summary["readouts"]:
        yield "Profiles were tested by their mean average precision against negative controls (Kalinin et al. 2025)."
    if profiles["design"]["dose"] or profiles["times"] > 1:
        yield "Each series of doses or times was scored by its largest departure, with a Bonferroni correction."
    if profiles["design"]["reagent"]:
        noun, is_redundant = (
            get_perturbation_noun(results),
            needs_two_reagents(results.get_table("screen/hits.csv")["reagents"]).any(),
        )
        rule = "without its strongest (partial conjunction)" if is_redundant else "by Simes's combination"
        yield f"Each {noun} with several reagents was tested {rule}."
    yield f"Hits were called at a false discovery rate of {format_percent(summary['fdr'])} (Benjamini-Hochberg)."
    if summary["min_effect"]:
        yield f"A hit also needed an effect of {format_percent(summary['min_effect'])} of its baseline."
    if summary["curves"]:
        yield "Doses were fitted by four-parameter logistic curves, with profile-likelihood intervals for the EC50."
