"""Replays labelling on MitoCheck with its known labels: label.html's choice of nuclei against random choice."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.harness import print_table, run_study
from benchmarks.shapes import MITOCHECK_IMAGES
from medml.io.samples import read_samples
from medml.learn.active_learning import SET_SIZE, query_diverse_samples, query_informative_samples
from medml.learn.proxy_classifier import fit_proxy_classifier
from medml.schema.features import Samples

REPEATS, FOLDS = 5, 4
MAX_LABELS = 1000
REPORTED_BUDGETS = (100, 300, 1000)
RARE_FRACTION = 0.02
# The number of classes that are not subsampled. Sampling is without replacement, so 1 gives a small pool.
POOLS = {"As published": None, "10 classes at 2% each": 6, "15 classes at 2% each": 1}


def iter_splits(nuclei: Samples, common: int | None) -> Iterator[tuple[Samples, Samples]]:
    """Yield a pool to query, and a test set from other movies."""
    movies = pd.factorize(nuclei.metadata["movie"])[0]
    by_size = nuclei.metadata["label"].value_counts().index
    for repeat in range(REPEATS):
        rng = np.random.default_rng(repeat)
        folds = (rng.permutation(movies.max() + 1) % FOLDS)[movies]
        for fold in range(FOLDS):
            pool = nuclei.take(rng.permutation(np.flatnonzero(folds != fold)))
            if common:
                labels = pool.metadata["label"]
                is_common = labels.isin(by_size[:common])
                size = is_common.sum() / (1 - RARE_FRACTION * (len(by_size) - common))
                pool = pool.take(is_common | (labels.groupby(labels).cumcount() < round(RARE_FRACTION * size)))
            yield pool.take(rng.permutation(len(pool))), nuclei.take(folds == fold)


def simulate_queries(pool: Samples, count: int) -> np.ndarray:
    """Return the rows in query order, if the first set of each page is labelled and the page is then regenerated."""
    labels, wells = pool.metadata["label"], pd.factorize(pool.metadata["movie"])[0]
    is_labeled = np.zeros(len(pool), bool)
    rows = query_diverse_samples(pool.features, is_labeled, SET_SIZE, seed=0)["row"].tolist()
    while len(rows) < count:
        is_labeled[rows] = True
        probabilities = fit_proxy_classifier(pool.features[is_labeled], labels[is_labeled].tolist())(pool.features)
        counts = labels[is_labeled].value_counts()[probabilities.columns].to_numpy()
        queries = query_informative_samples(
            pool.features, is_labeled, probabilities.to_numpy(), counts, wells, SET_SIZE, seed=len(rows)
        )
        rows += queries["row"].tolist()
    return np.array(rows)


def compute_macro_f1(training: Samples, test: Samples) -> float:
    """Score with a model other than the one that selected the queries, as a study does."""
    model = make_pipeline(StandardScaler(), SVC(C=10, class_weight="balanced"))
    predicted = model.fit(training.features.to_numpy(), training.metadata["label"]).predict(test.features.to_numpy())
    truth = test.metadata["label"]
    return f1_score(truth, predicted, labels=truth.unique(), average="macro", zero_division=0)


def compare_strategies(name: str, nuclei: Samples, common: int | None) -> Iterator[list[object]]:
    pairs = list(iter_splits(nuclei, common))
    budgets = np.arange(SET_SIZE, min(MAX_LABELS, *(len(pool) for pool, _ in pairs)) + 1, SET_SIZE)
    orders = [simulate_queries(pool, budgets[-1]) for pool, _ in pairs]
    page = {
        budget: np.array(
            [compute_macro_f1(pool.take(rows[:budget]), test) for (pool, test), rows in zip(pairs, orders, strict=True)]
        )
        for budget in budgets
    }
    curve = np.maximum.accumulate([scores.mean() for scores in page.values()])
    size = round(np.mean([len(pool) for pool, _ in pairs]))
    for budget in sorted(set(REPORTED_BUDGETS) & set(page)):
        # Pools are shuffled, so their first rows are a random sample.
        random_f1 = np.array([compute_macro_f1(pool.take(np.arange(budget)), test) for pool, test in pairs])
        needed = f"{np.interp(random_f1.mean(), curve, budgets):.0f}"
        if not curve[0] < random_f1.mean() <= curve[-1]:
            needed = f"under {budgets[0]}" if random_f1.mean() <= curve[0] else f"over {budgets[-1]}"
        wins = f"{(page[budget] > random_f1).sum()} of {len(pairs)}"
        yield [f"{name} ({size:,})", budget, f"{page[budget].mean():.3f}", f"{random_f1.mean():.3f}", wins, needed]


def replay_labeling() -> None:
    """Labelling.

    Labelling is replayed on MitoCheck's known labels, in the order that `label.html` offers the nuclei and at random.
    The score is macro F1 on held-out movies, as the mean of 20 splits.
    """
    nuclei = read_samples(run_study("study", MITOCHECK_IMAGES, "labels") / "labels" / "samples.parquet")
    print_table(
        ["Pool (nuclei)", "Labels", "Page", "Random", "Page wins", "Labels that the page needs to match random"],
        (row for name, common in POOLS.items() for row in compare_strategies(name, nuclei, common)),
    )
