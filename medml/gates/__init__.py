"""Gates: named conditions on single cells, their thresholds, and cell cycle phases. See docs/reference/gates.md."""

lazy from medml.gates.cell_cycle import estimate_phase_boundaries
lazy from medml.gates.evaluation import evaluate_gates
lazy from medml.gates.syntax import parse_gates
lazy from medml.gates.thresholds import estimate_threshold

__all__ = ["estimate_phase_boundaries", "estimate_threshold", "evaluate_gates", "parse_gates"]
