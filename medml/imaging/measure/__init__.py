"""Features of labelled nuclei and cells, with a module per family. docs/reference/features.md defines every column."""

lazy from medml.imaging.measure.compartments import measure_cells
lazy from medml.imaging.measure.table import FAMILIES, POSITION_COLUMNS, measure_columns, measure_objects

__all__ = ["FAMILIES", "POSITION_COLUMNS", "measure_cells", "measure_columns", "measure_objects"]
