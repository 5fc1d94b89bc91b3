"""Figures and pages, rendered from the output files of the steps."""
