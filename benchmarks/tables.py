"""Read time of a feature table, compared with libraries that only parse it."""

import gzip
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks.harness import print_table, time_interleaved
from medml.config.tables import Table
from medml.io.feature_tables.read import read_feature_table


def simulate_table(sample_count: int, feature_count: int, class_count: int = 2, decimals: int = 4) -> pd.DataFrame:
    """The first 100 features separate the classes, with some overlap."""
    rng, y = np.random.default_rng(0), np.arange(sample_count) % class_count
    centers = 0.5 * rng.normal(size=(class_count, feature_count)) * (np.arange(feature_count) < 100)
    values = pd.DataFrame((centers[y] + rng.normal(size=(sample_count, feature_count))).round(decimals)).add_prefix("g")
    return pd.DataFrame({"id": [f"s{row}" for row in range(sample_count)], "class": [f"c{label}" for label in y]}).join(
        values
    )


def simulate_missing_values(sample_count: int, feature_count: int) -> pd.DataFrame:
    """Half of the values are missing, at random."""
    table = simulate_table(sample_count, feature_count)
    is_missing = np.random.default_rng(1).random(table.shape) < 0.5 * (table.dtypes == np.float64).to_numpy()
    return table.mask(is_missing)


def simulate_integers(sample_count: int, feature_count: int) -> pd.DataFrame:
    """Scores from 0 to about 12."""
    table = simulate_table(sample_count, feature_count)
    return table.assign(**table.select_dtypes("number").abs().mul(2.5).astype(int))


def write_csv(table: pd.DataFrame, path: Path) -> None:
    csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), path, csv.WriteOptions(null_string="NA"))


def write_compressed(table: pd.DataFrame, path: Path) -> None:
    write_csv(table, path.with_suffix(""))
    with path.with_suffix("").open("rb") as plain, gzip.open(path, "wb", compresslevel=1) as compressed:
        shutil.copyfileobj(plain, compressed)


def read_arrow_csv(path: Path, block_size: int) -> pd.DataFrame:
    return csv.read_csv(path, csv.ReadOptions(use_threads=False, block_size=block_size)).to_pandas()


CSV_PEERS = {
    "pandas": pd.read_csv,
    "pyarrow, 1 MB blocks": partial(read_arrow_csv, block_size=1 << 20),
    "pyarrow, 64 MB blocks": partial(read_arrow_csv, block_size=1 << 26),
}
FORMATS = {
    "csv": (write_csv, CSV_PEERS),
    "csv.gz": (write_compressed, CSV_PEERS),
    "parquet": (pd.DataFrame.to_parquet, {"pandas": pd.read_parquet}),
    "xlsx": (
        partial(pd.DataFrame.to_excel, index=False),
        {"pandas, calamine": partial(pd.read_excel, engine="calamine")},
    ),
}
CONTENTS = {
    "4 decimals": simulate_table,
    "16 decimals": partial(simulate_table, decimals=16),
    "half NA": simulate_missing_values,
    "small integers": simulate_integers,
}
CASES = [  # format, samples, features, content
    *((suffix, *shape, "4 decimals") for suffix in ("csv", "parquet") for shape in ((100, 50_000), (200_000, 100))),
    *(("csv", 100_000, 100, content) for content in ("16 decimals", "half NA", "small integers")),
    ("csv.gz", 20_000, 100, "4 decimals"),
    ("xlsx", 5_000, 100, "4 decimals"),
]


def time_reading() -> None:
    """Reading a table.

    Simulated tables. The peers only parse; medml also finds the dialect and the columns' roles, and checks every cell.
    """
    rows = []
    for suffix, sample_count, feature_count, content in CASES:
        (write, peers), path = FORMATS[suffix], Path(f"table.{suffix}").absolute()
        write(CONTENTS[content](sample_count, feature_count), path)
        calls = (
            partial(read_feature_table, Table(path=path, label="class")),
            *(partial(read, path) for read in peers.values()),
        )
        medml_seconds, *peer_times = time_interleaved(*calls, rounds=3, budget=6)
        peer_seconds, peer = min(zip(peer_times, peers, strict=True))
        rows.append(
            [
                suffix,
                f"{sample_count:,} x {feature_count:,}, {content}",
                f"{medml_seconds:.2f}",
                peer,
                f"{peer_seconds:.2f}",
                f"{peer_seconds / medml_seconds:.1f}x",
            ]
        )
    print_table(["Format", "Table", "medml, s", "Fastest peer", "Peer, s", "Ratio"], rows)
