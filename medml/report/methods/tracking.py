"""From nuclei to tracks, smoothed classes and durations."""

from collections.abc import Iterator

from medml.report.formatting import format_count
from medml.report.results import Results


def describe_tracking(results: Results) -> Iterator[str]:
    if not (settings := results.config.track):
        return
    events = f"links, gaps of up to {format_count(settings.max_gap, 'frame')}" + (
        " and divisions" if settings.divisions else ""
    )
    yield (
        f"Nuclei were tracked by position, area, intensity and shape after correction for drift: {events} were scored "
        "by likelihood ratios estimated from each movie, and selected by integer programming."
    )
    if results.match_paths("track/classes/*"):
        constraint = ", within the allowed transitions," if settings.transitions else ""
        yield (
            "Per-frame classes and gates were corrected along lineages by a hidden Markov model (Held et al. 2010), "
            f"fitted to each movie{constraint} by the Baum-Welch algorithm and decoded by the Viterbi algorithm."
        )
        yield "Durations are interpolated medians of Kaplan-Meier curves of the phases whose start was observed."
