"""Simulated expression studies. `RandomState` has a frozen stream, so R's values for them stay valid."""

import gzip

import numpy as np
import pandas as pd


def simulate_counts(sample_count=12, gene_count=300, depth_ratio=1.0, fold_change=1.0, seed=0):
    """Return a row of counts per sample. Odd samples are `depth_ratio` times deeper, and raise the first 20 genes."""
    state, is_odd = np.random.RandomState(seed), np.arange(sample_count)[:, None] % 2
    means = np.random.RandomState(0).lognormal(3, 2, gene_count) * state.lognormal(0, 0.2, (sample_count, 1))
    means *= depth_ratio**is_odd * fold_change ** (is_odd * (np.arange(gene_count) < 20))
    counts = state.negative_binomial(10, 10 / (10 + means))
    return pd.DataFrame(counts, [f"s{row}" for row in range(sample_count)], dtype=float).add_prefix("g")


def simulate_intensities(sample_count=18, feature_count=60):
    """Return log2 intensities whose variances differ between the features."""
    state = np.random.RandomState(1)
    stds = np.sqrt(0.5 / state.chisquare(5, feature_count))
    return pd.DataFrame(8 + stds * state.normal(size=(sample_count, feature_count))).add_prefix("g")


def format_series_matrix(values, characteristics):
    """`values` has a row per probe and a column per sample; `characteristics` a list of cells per line."""

    def format_line(key, cells):
        return "\t".join([key, *(f'"{cell}"' for cell in cells)])

    lines = [
        format_line("!Series_title", ["Simulated; a, b, c"]),
        format_line("!Series_summary", ["a, b; " * 4000]),
        "",
    ]
    lines += [format_line("!Sample_title", (f"biopsy {index}" for index in range(values.shape[1])))]
    lines += [format_line("!Sample_geo_accession", values.columns)]
    lines += [format_line("!Sample_characteristics_ch1", cells) for cells in characteristics]
    lines += ["!series_matrix_table_begin", format_line('"ID_REF"', values.columns)]
    lines += [
        "\t".join([f'"{probe}"', *map(str, row)]) for probe, row in zip(values.index, values.to_numpy(), strict=True)
    ]
    return "\n".join([*lines, "!series_matrix_table_end", ""])


def write_geo_study(directory):
    """Write a series matrix and its platform. Only the probes of GENE0 to GENE4 differ between the classes."""
    rng, index = np.random.default_rng(0), np.arange(36)
    is_tumor, batches = index % 12 < np.repeat([3, 6, 9], 12), index // 12
    values = rng.normal(8, 1, (120, 1)) + rng.normal(0, 0.5, (120, 3))[:, batches] + rng.normal(0, 0.4, (120, 36))
    values[:5] += 2 * is_tumor
    probes = [f"{200000 + row}_at" for row in range(120)]
    table = pd.DataFrame((2**values).round(1), probes, [f"GSM{100 + sample}" for sample in index])
    characteristics = [
        [f"disease state: {'tumor' if flag else 'normal'}" for flag in is_tumor],
        [f"batch: {batch + 1}" for batch in batches],
        [f"sex: {'FM'[sample % 2]}" for sample in index],
    ]
    (directory / "GSE1000_series_matrix.txt.gz").write_bytes(
        gzip.compress(format_series_matrix(table, characteristics).encode())
    )
    lines = [
        "^Annotation",
        "!Annotation_platform = GPL96",
        "#ID = ID from Platform data table",
        "!platform_table_begin",
    ]
    lines += [
        "ID\tGene title\tGene symbol",
        *(f"{probe}\tprotein {row}\tGENE{row}" for row, probe in enumerate(probes)),
    ]
    (directory / "GPL96.annot.gz").write_bytes(gzip.compress("\n".join([*lines, "!platform_table_end", ""]).encode()))
