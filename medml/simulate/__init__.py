"""A simulated siRNA screen with known truth: the demo study, and a fixture for tests and benchmarks."""

lazy from medml.simulate.assay import write_assay
lazy from medml.simulate.study import write_study
lazy from medml.simulate.time_lapse import write_time_lapse

__all__ = ["write_assay", "write_study", "write_time_lapse"]
