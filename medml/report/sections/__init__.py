"""One module per report section, listed in `medml.report.page`.

Each defines `build_section(results, thumbnails)`, which returns a `Section`, or None if it does not apply to the study.
"""
