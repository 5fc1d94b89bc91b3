"""Screens: well readouts, normalization, plate quality, hits and dose curves. See docs/reference/screens.md."""

lazy from medml.screen.analysis import ScreenResult, analyze_screen
lazy from medml.screen.average_precision import compute_mean_average_precision
lazy from medml.screen.curves import select_curve_points
lazy from medml.screen.dose_response import fit_dose_curve
lazy from medml.screen.profiles import normalize_profiles

__all__ = [
    "ScreenResult",
    "analyze_screen",
    "compute_mean_average_precision",
    "fit_dose_curve",
    "normalize_profiles",
    "select_curve_points",
]
