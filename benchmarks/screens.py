"""Screens: error rates on simulated wells, and Z', EC50 and mechanism of action on real plates."""

import warnings
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import yaml
from sklearn.metrics import average_precision_score
lazy from copairs import map as copairs

import medml
from benchmarks.harness import REFERENCE, print_table, time_interleaved
from benchmarks.harness import run_study as run_config_text
from medml.errors import MedmlError, MedmlWarning
from medml.screen import analyze_screen, compute_mean_average_precision
from medml.simulate import write_study
from medml.simulate.wells import READOUTS, simulate_wells


def estimate_null_rates(screen_count: int, normalize: str = "auto", **options: Any) -> tuple[float, float]:
    """Return the fractions of null screens that report a hit, and that stop. `options` go to `simulate_wells`."""
    outcomes = []
    for seed in range(screen_count):
        try:
            hits = analyze_screen(simulate_wells(seed, **options), READOUTS, normalize=normalize).hits
            outcomes.append((hits["hit"].any(), False))
        except MedmlError:
            outcomes.append((False, True))
    return tuple(np.mean(outcomes, axis=0))


def estimate_fdr_and_recall(screen_count: int, readout: str, hit_count: int = 15, **options: Any) -> np.ndarray:
    """Return the false discovery rate over all readouts, and the recall of the hits simulated in `readout`."""
    rates = []
    for seed in range(screen_count):
        wells = simulate_wells(10_000 + seed, hit_count=hit_count, readout=readout, **options)
        hits = analyze_screen(wells, READOUTS).hits.query("hit")
        is_true = (hits["treatment"] < f"G{hit_count:03d}") & (hits["readout"] == readout)
        rates.append(((~is_true).sum() / max(len(hits), 1), is_true.sum() / hit_count))
    return np.mean(rates, axis=0)


def measure_error_rates(screen_count: int = 200) -> None:
    """Hit calling on simulated wells.

    At q = 0.05, with plate effects and overdispersed counts. A screen has 300 genes, 4 readouts and 3 replicate plates
    with 16 controls each, unless its row says otherwise. A row has 200 screens without hits, or 50 with them.
    """
    edge: dict[str, Any] = {"edge_effect": -2, "has_control_column": True}
    lines = {"line_std": 1, "plate_line_std": 0.5}
    sparse = {"gene_count": 360, "adjacent_count": 18, "has_control_column": True}
    layouts: dict[str, dict[str, Any]] = {
        "as above": {},
        "edge effect of 2 SD, controls in column 1": edge,
        "row and column effects of 1 SD": lines,
        "replicates share an error of 0.7 SD": {"shared_std": 0.7},
        "2% of wells are gross outliers": {"outlier_fraction": 0.02},
        "one plate, no replicates": {"plate_count": 1},
        "one plate, edge effect of 2 SD": {"plate_count": 1, "edge_effect": 2},
        "20 genes in 18 adjacent wells each, controls in column 1": sparse,
        "those 20 genes, edge effect of 2 SD": sparse | edge,
        "those 20 genes, row and column effects of 1 SD": sparse | lines,
    }
    scenarios = [
        ("count, lowered", "count", {}),
        ("mitotic fraction, raised; noise as in controls", "fraction_mitotic", {"is_heteroscedastic": False}),
        ("mitotic fraction, raised; noise grows with it", "fraction_mitotic", {}),
        ("area, raised", "area", {}),
        ("area, raised; edge effect", "area", edge),
    ]
    with ProcessPoolExecutor(initializer=warnings.simplefilter, initargs=("ignore", MedmlWarning)) as pool:
        null_rates = {
            name: pool.submit(estimate_null_rates, screen_count, **options) for name, options in layouts.items()
        }
        hit_rates = {
            name: pool.submit(estimate_fdr_and_recall, screen_count // 4, readout, **options)
            for name, readout, options in scenarios
        }
    rows = ((name, *(f"{rate:.1%}" for rate in future.result())) for name, future in null_rates.items())
    print_table(["Layout", "Screens with any hit", "Screens that stop"], rows, "Without any effect")
    rates = ((name, *future.result().round(3)) for name, future in hit_rates.items())
    print_table(["Planted in", "False discovery rate", "Recall"], rates, "With 15 hits of 3 control SDs")


def measure_genome_wide_screens() -> None:
    """Genome-wide screens.

    KcViab (Boutros et al. 2004) reports 438 dsRNAs. For MitoCheck (Neumann et al. 2010), 20 layouts are scored from
    class counts with `direction: up`, and a plain form of the paper's scoring has an average precision of 0.184.
    """
    directory = REFERENCE / "profiles" / "kcviab_rnai"
    hits = pd.read_csv(run_study({"table": str(directory / "wells.csv.gz")}, "screen") / "screen" / "hits.csv")
    published = pd.read_csv(directory / "published_scores.csv.gz").groupby("gene")["score"].max().nlargest(100)
    row = (len(hits), hits["hit"].sum(), published.index.isin(hits["gene"][:300]).sum())
    print_table(["Genes", "Hits", "Published top 100 in the first 300"], [row], "KcViab")
    directory = REFERENCE / "profiles" / "mitocheck_counts"
    classes = ["interphase", "mitotic", "polynucleated", "apoptotic"]
    config = {
        "table": {"path": str(directory / "counts.parquet"), "class_counts": classes},
        "platemap": str(directory / "platemap.csv"),
        "screen": {"direction": "up", "readouts": ["fraction_mitotic", "fraction_polynucleated"]},
    }
    hits = pd.read_csv(run_study(config, "screen") / "screen" / "hits.csv").drop_duplicates("gene")
    is_validated = hits["gene"].isin(
        pd.read_csv(directory / "published_genes.csv").query("validated_mitotic_hit")["symbol"]
    )
    precision = average_precision_score(is_validated, -np.arange(len(hits)))
    row = (len(hits), hits["hit"].sum(), is_validated[:100].sum(), f"{precision:.3f}")
    print_table(["Genes", "Hits", "Validated in the first 100", "Average precision"], [row], "MitoCheck")


def read_nelisa_profiles(directory: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the columns compound, plate and is_control, and the features with the authors' scaling."""
    table = pd.read_parquet(directory / "profiles.parquet")
    wells = pd.DataFrame({"compound": table["Metadata_broad_sample"], "plate": table["Metadata_nelisa_plate_id"]})
    features = table.filter(regex="^(?!Metadata)")
    features -= features.groupby(wells["plate"]).transform("median")
    features /= features.abs().groupby(wells["plate"]).transform("median")
    return wells.assign(is_control=table["Metadata_control_type"] == "negcon"), features


def time_mean_average_precision() -> None:
    """Mean average precision.

    1,525 nELISA wells with 191 features, and p values from 10,000 permutations. CPU seconds.
    """
    if not find_spec("copairs"):
        print("\ncopairs: not run.")
        return
    wells, features = read_nelisa_profiles(REFERENCE / "profiles" / "nelisa_map")
    metadata = wells.assign(
        compound=wells["compound"].fillna("DMSO"), control=np.where(wells["is_control"], wells.index, -1)
    )

    def run_medml() -> pd.Series:
        return compute_mean_average_precision(features, wells["compound"], wells["plate"], wells["is_control"])["map"]

    def run_copairs() -> pd.Series:
        pairs = (["compound", "control"], [], ["plate"], ["compound", "control"])
        scores = copairs.average_precision(metadata, features.to_numpy(), *pairs, progress_bar=False)
        with TemporaryDirectory() as cache:
            options = {"progress_bar": False, "cache_dir": cache}
            result = copairs.mean_average_precision(
                scores.query("~is_control"), ["compound"], 10_000, 0.05, 0, **options
            )
        return result.set_index("compound")["mean_average_precision"]

    seconds, peer_seconds = time_interleaved(run_medml, run_copairs, rounds=3)
    row = (
        f"{seconds:.3f}",
        f"{peer_seconds:.3f}",
        f"{peer_seconds / seconds:.1f}x",
        f"{(run_medml() - run_copairs()).abs().max():.0e}",
    )
    print_table(["medml", "copairs", "Ratio", "Largest difference"], [row])


def run_study(config: dict, step: str) -> Path:
    return run_config_text("study", yaml.safe_dump(config, sort_keys=False), step)


def measure_translocation_assay() -> None:
    """A translocation assay.

    BBBC013 from its pixels, read out by `gfp_correlation`. It is one real plate with four control wells a side, so Z′
    is noisy. The published best are 0.94 and 0.90.
    """
    data_directory = REFERENCE / "images" / "bbbc013_translocation"
    pattern = r"Channel(?P<channel>\d)-\d+-(?P<row>[A-H])-(?P<column>\d+)"
    config = {
        "images": {"path": str(data_directory / "images"), "pattern": pattern, "channels": {"dna": "2", "gfp": "1"}},
        "platemap": str(data_directory / "platemap.csv"),
        "screen": {"within": "block", "readouts": ["gfp_correlation"]},
    }
    results = run_study(config, "screen") / "screen"
    table = pd.read_csv(results / "plates.csv").merge(pd.read_csv(results / "curves.csv"), on="block")
    columns = ["block", "z_prime", "direction", "ec50", "ec50_low", "ec50_high", "unit"]
    print_table(["Compound", "Z′", "Direction", "EC50", "Low", "High", "Unit"], table[columns].round(3).to_numpy())


def measure_mechanism_accuracy() -> None:
    """Mechanisms of action.

    BBBC021's profiles, by the nearest treatment of another compound. The published accuracy is 0.82.
    """
    data_directory = REFERENCE / "profiles" / "bbbc021_profiles"
    config = {
        "table": {"path": str(data_directory / "per_well_mean.csv.gz")},
        "platemap": str(data_directory / "platemap.csv"),
        "profiles": {"treatment": ["compound", "concentration"]},
        "train": {
            "label": "moa",
            "unit": "treatment",
            "models": [{"knn": {"k": 1, "metric": "pearson"}}],
        },
        "cv": {"group": "compound", "folds": "leave_one_out"},
    }
    predictions = pd.read_csv(run_study(config, "cv") / "cv" / "predictions.csv").query("model == 'knn'")
    is_correct = predictions["label"] == predictions["predicted"]
    row = (len(is_correct), is_correct.sum(), f"{is_correct.mean():.3f}")
    print_table(["Treatments", "Right", "Accuracy"], [row])


def measure_demo_hits() -> None:
    """The demo's hits.

    The simulated screen, from its pixels.
    """
    write_study(directory := Path("study"))
    results = run_study(yaml.safe_load((medml.get_bundle_directory() / "config" / "config.yaml").read_text()), "screen")
    truth = pd.read_csv(directory / "truth" / "hits.csv").groupby("kind")["gene"].agg(set)
    detected = set(pd.read_csv(results / "screen" / "hits.csv").query("hit")["gene"])
    row = (f"{len(detected & truth['hit'])} of {len(truth['hit'])}", len(detected & truth["off-target"]))
    header = ["Planted genes found", "Off-target genes called", "Other genes called"]
    print_table(header, [(*row, len(detected - truth["hit"] - truth["off-target"]))])
