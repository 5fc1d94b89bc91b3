"""Whole cells, spots and gates."""

from collections.abc import Iterator

from medml.report.formatting import format_number, join_names
from medml.report.results import Results
from medml.report.sections.spots import read_spot_scales


def describe_cells(results: Results) -> Iterator[str]:
    config = results.config
    if config.segment.cells:
        channels = join_names(config.segment.cells)
        yield f"Cells were grown from their nuclei in {channels} by propagation (after Jones et al. 2005)."
    elif config.has_cells:
        yield "Given masks outlined the cells."
    if config.has_cells:
        yield "The same features, and the correlations between channels, were measured in each cell and its cytoplasm."
    for name, (size, threshold) in read_spot_scales(results).items():
        settings = config.segment.spots[name]
        yield (
            f"Spots ({name}) were maxima of the determinant of the Hessian (Lindeberg 1998) of "
            f"{join_names(settings.channel)} within the {settings.within}, with a width of {size:g} pixels and a "
            f"contrast above {format_number(threshold)} in every field."
        )
    if config.cell_cycle:
        yield "Cell cycle phases were assigned by integrated DNA intensity, relative to each plate's G1 and G2 peaks."
    if config.gates:
        gates = "; ".join(f"{name}: {text}" for name, text in config.gates.items())
        yield f"Cells were gated ({gates})."
        if (results.get_table("gates/thresholds.csv")["method"] == "auto").any():
            yield (
                "An automatic threshold was the deepest valley of the feature's density, or else 4 robust standard "
                "deviations from its median."
            )
    if config.profiles.filter:
        yield f"Wells were summarised over the cells that passed the filter ({config.profiles.filter})."
