"""Classification accuracy on MitoCheck's phenotypes."""

import pandas as pd
from sklearn.metrics import f1_score

from benchmarks.harness import print_table, run_study
from benchmarks.shapes import CROPS, MITOCHECK


def measure_accuracy() -> None:
    """Phenotypes.

    Macro F1 of the model `best` on 15 classes of nuclei labelled by the MitoCheck consortium (Neumann et al. 2010),
    without Folded, with default settings. The split by movie has no group leakage. The random split is only for
    comparison with the best published on a random split, 0.83.

    Neither is held out: the features were chosen by the score on every other movie, and the tuning criterion after one
    evaluation on all of them. The last columns score the same predictions for each half. The other half has just six
    nuclei of one class.
    """
    movies = pd.read_csv(CROPS / "labels.csv", index_col="image").query("label != 'Folded'")["movie"]
    is_development, rows = movies.isin(sorted(set(movies))[::2]), []
    for folds, group in (("by movie", "auto"), ("at random", "none")):
        results = run_study("study", MITOCHECK + f"cv: {{group: {group}}}", "cv")
        best = pd.read_csv(results / "cv/summary.csv", index_col="model").loc["best"]
        matched_fraction = pd.read_csv(results / "labels/attached.csv")["id"].notna().mean()
        predictions = pd.read_csv(results / "cv/predictions.csv").query("model == 'best'")
        in_development = predictions["image"].map(is_development)
        halves = predictions[in_development], predictions[~in_development]
        scores = (f"{f1_score(half['label'], half['predicted'], average='macro'):.3f}" for half in halves)
        overall = f"{best.macro_f1:.3f} ({best.macro_f1_low:.3f} to {best.macro_f1_high:.3f})"
        rows.append([folds, f"{matched_fraction:.2%}", overall, *scores])
    print_table(["Folds", "Matched labels", "All (95% interval)", "Development half", "Other half"], rows)
