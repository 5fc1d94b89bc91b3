"""Time-lapse analysis: tracks and lineages, classes smoothed along them, and the durations of phases."""

lazy from medml.track.lineages import group_lineages
lazy from medml.track.linking import link_nuclei
lazy from medml.track.phases import estimate_median_duration, estimate_survival, find_phases
lazy from medml.track.readouts import compute_readouts
lazy from medml.track.smoothing import smooth_classes
lazy from medml.track.tables import list_divisions, split_at_gaps, summarize_tracks

__all__ = [
    "compute_readouts",
    "estimate_median_duration",
    "estimate_survival",
    "find_phases",
    "group_lineages",
    "link_nuclei",
    "list_divisions",
    "smooth_classes",
    "split_at_gaps",
    "summarize_tracks",
]
