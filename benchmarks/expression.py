"""The step `differential`, compared with limma."""

import shutil
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import print_table, time_interleaved
from medml.learn import compare_classes

SAMPLE_COUNT, FEATURE_COUNT, BATCH_COUNT = 500, 20_000, 5
LIMMA = """
library(limma)
arguments <- as.integer(commandArgs(TRUE))
x <- matrix(readBin("values.bin", "double", arguments[1] * arguments[2]), arguments[2])
index <- seq_len(arguments[1]) - 1
design <- model.matrix(~ factor(index %% 2) + factor(index %% arguments[3]))
test <- function() topTable(eBayes(lmFit(x, design)), coef = 2, number = Inf, sort.by = "none")
seconds <- replicate(3, sum(system.time(result <<- test())[1:2]))
writeBin(c(median(seconds), result$t), "limma.bin")
"""


def run_limma(values: np.ndarray) -> np.ndarray | None:
    """Return R's CPU seconds (excluding start-up and input), then each feature's t."""
    values.tofile("values.bin")
    Path("limma.R").write_text(LIMMA)
    command = ["Rscript", "limma.R", *map(str, (*values.shape, BATCH_COUNT))]
    if not shutil.which("Rscript") or subprocess.run(command, capture_output=True).returncode:
        return None
    return np.fromfile("limma.bin")


def time_differential() -> None:
    """Differential expression.

    Simulated: 20,000 features in 500 samples of two classes and five batches. `compare_classes` against limma's
    `lmFit`, `eBayes` and `topTable`, both from a matrix in memory.
    """
    rng, index, rows = np.random.default_rng(0), np.arange(SAMPLE_COUNT), []
    complete = 8 + rng.normal(size=(SAMPLE_COUNT, FEATURE_COUNT)) / np.sqrt(rng.chisquare(5, FEATURE_COUNT))
    for fraction in (0, 0.05):
        values = np.where(rng.random(complete.shape) < fraction, np.nan, complete)
        compare = partial(compare_classes, pd.DataFrame(values), index % 2, index % BATCH_COUNT)
        (seconds,), limma = time_interleaved(compare, rounds=3), run_limma(values)
        comparison = ["not run"] * 3
        if limma is not None:
            difference = np.abs(compare().table["t"].to_numpy()[FEATURE_COUNT:] - limma[1:]).max()
            comparison = [f"{limma[0]:.2f}", f"{limma[0] / seconds:.1f}x", f"{difference:.0e}"]
        rows.append([f"{fraction:.0%}", f"{seconds:.2f}", *comparison])
    print_table(["Missing values", "medml, s", "limma, s", "Ratio", "Largest difference in t"], rows)
