"""From images or a table to features."""

from collections.abc import Iterator

from medml.io.plate_estimates import read_plate_estimate
from medml.report.formatting import format_count, format_number, join_names
from medml.report.results import Results
from medml.schema.fields import READABLE

_DIAMETER_MODES = {"auto": "estimated per plate", "per_image": "estimated per image"}


def describe_measurement(results: Results) -> Iterator[str]:
    config, versions = results.config, results.record["versions"]
    runtime = f"Python {versions['python']}, Snakemake {versions['snakemake']}"
    yield f"Data were analysed with medml {versions['medml']} ({runtime}; random seed {config.seed})."
    if config.images:
        fields = results.select_rows("images.csv", status=READABLE)
        nuclei = f"{format_count(fields['objects'].sum(), 'nucleus')} in {format_count(len(fields), 'field')}"
        if "nuclei" in config.images.mask_directories:
            yield f"Given masks outlined {nuclei}."
        else:
            mode = _DIAMETER_MODES.get(str(config.segment.diameter), "as set")
            diameter = f"diameter {mode}, median {format_number(fields['diameter'].median())} pixels"
            yield f"A U-Net and a watershed on the nuclear stain found {nuclei} ({diameter})."
        has_flat_field = any(read_plate_estimate(path).flat_fields for path in results.match_paths("preprocess/*.npz"))
        is_applied = {"flat-field correction": has_flat_field, "background subtraction": config.preprocess.background}
        corrections = join_names(filter(is_applied.get, is_applied))
        families = join_names(config.features.families) or "area, eccentricity and lightness"
        yield f"Features of each nucleus ({families}) were measured{f' after {corrections}' if corrections else ''}."
    elif config.table:
        summary = results.get_summary("preprocess")
        features = format_count(summary["numeric"] + len(summary["categories"]), "feature")
        yield f"The table held {format_count(summary['samples'], 'sample')} and {features}."
        if summary["counts"]:
            yield "Read counts were filtered, normalised by TMM and converted to log2 counts per million, as in edgeR."
        if summary["log"] != "none":
            yield f"Values were transformed by {summary['log']}."
        if summary["missing"] or summary["infinite"]:
            yield "Distances used the features that both samples had; models imputed their training medians."
