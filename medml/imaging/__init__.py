"""Segmentation, intensity correction and measurement of nuclei, on arrays. See docs/reference/segmentation.md."""

lazy from medml.imaging.background import subtract_background
lazy from medml.imaging.cells import match_cells, segment_cells
lazy from medml.imaging.flatfield import apply_flat_field, estimate_flat_field
lazy from medml.imaging.measure import measure_cells, measure_objects
lazy from medml.imaging.quality import field_quality
lazy from medml.imaging.segmentation import estimate_diameter, segment_nuclei
lazy from medml.imaging.spots import detect_spots, estimate_spot_scale

__all__ = [
    "apply_flat_field",
    "detect_spots",
    "estimate_diameter",
    "estimate_flat_field",
    "estimate_spot_scale",
    "field_quality",
    "match_cells",
    "measure_cells",
    "measure_objects",
    "segment_cells",
    "segment_nuclei",
    "subtract_background",
]
