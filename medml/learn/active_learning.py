"""Active learning: select the samples whose labels would improve a classifier most."""

import warnings
from copy import deepcopy
from enum import StrEnum
from itertools import cycle, islice

import numpy as np
import pandas as pd
lazy from scipy.cluster import hierarchy, vq

from medml.learn.proxy_classifier import fit_proxy_classifier
from medml.numerics.encoding import Encoder
from medml.numerics.pairwise import compute_squared_distances


class Reason(StrEnum):
    """Why a sample is queried."""

    RARE = "rare"
    UNCERTAIN = "uncertain"
    DIVERSE = "varied"
    SUSPECTED_MISLABEL = "doubted"


SET_SIZE = 100
CLUSTERS_PER_SET = 8
COMPONENT_COUNT = 20
FOLD_COUNT = 3
MAX_REFERENCE_SAMPLES = 2000  # labelled samples whose near duplicates are penalized; each costs a pass over the pool
# A model cannot query a class without labels, so one query in ten ignores the model.
_EXPLOITATION = (Reason.RARE, Reason.UNCERTAIN) * 2
QUERY_SCHEDULE = (*_EXPLOITATION, Reason.RARE, Reason.DIVERSE, *_EXPLOITATION)
TARGET_MARGIN = 0.1  # A margin is a class's probability minus the highest other one. Small ones are more informative.
MIN_CANDIDATE_MARGIN = -0.9  # A class with no margin above this has no candidates.
MIN_MISLABEL_MARGIN = 0.2
SIMILARITY_COST = 0.3  # for a near duplicate of a labelled or queried sample
WELL_COST = 0.02  # for each earlier query in the same well


def select_fields(fields: np.ndarray, probabilities: np.ndarray | None, count: int, seed: int) -> np.ndarray:
    """Return a mask of the samples in at most `count` fields, given each sample's field index.

    Half of the fields have the highest expected counts of each class, and the others are random.
    """
    rng = np.random.default_rng(seed)
    order = rng.permutation(fields.max(initial=-1) + 1)
    if probabilities is not None:
        expected_counts = np.array([np.bincount(fields, column) for column in probabilities.T])
        ranking = pd.unique(np.argsort(-rng.permutation(expected_counts), axis=1, kind="stable").T.ravel())
        order = pd.unique(np.concatenate([ranking[: count // 2], order]))
    return np.isin(fields, order[:count])


def query_diverse_samples(features: pd.DataFrame, is_labeled: np.ndarray, count: int, seed: int) -> pd.DataFrame:
    """Query up to `count` unlabelled samples without a model. Return their `row`, `set`, `group` and `reason`.

    Each set has the sample nearest to each k-means center. `group` is its cluster within the set, by Ward linkage.
    """
    rng, pool, queries = np.random.default_rng(seed), _Pool(features, is_labeled), []
    count = min(count, pool.is_available.sum())
    for set_index, start in enumerate(range(0, count, SET_SIZE)):
        scratch = deepcopy(pool)
        initial = [scratch.remove_row(scratch.draw_distant_row(rng)) for _ in range(min(SET_SIZE, count - start))]
        with warnings.catch_warnings(action="ignore"):  # Duplicate samples leave empty clusters, which is harmless.
            centers, _ = vq.kmeans2(pool.points[pool.is_available], pool.points[initial], iter=5, minit="matrix")
        distances = compute_squared_distances(centers, pool.points)
        rows = np.array([pool.remove_row(pool.find_minimum(costs)) for costs in distances])
        clusters = np.zeros(len(rows), int)
        if len(rows) > CLUSTERS_PER_SET:
            tree = hierarchy.ward(pool.points[rows])
            leaves = hierarchy.leaves_list(tree)
            rows, clusters = rows[leaves], hierarchy.fcluster(tree, CLUSTERS_PER_SET, "maxclust")[leaves]
            order = np.lexsort((clusters, -np.bincount(clusters)[clusters]))  # by decreasing cluster size
            rows, clusters = rows[order], pd.factorize(clusters[order])[0]
        queries += [(row, set_index, cluster, Reason.DIVERSE) for row, cluster in zip(rows, clusters, strict=True)]
    return pd.DataFrame(queries, columns=["row", "set", "group", "reason"])


def query_informative_samples(
    features: pd.DataFrame,
    is_labeled: np.ndarray,
    probabilities: np.ndarray,
    label_counts: np.ndarray,
    wells: np.ndarray,
    count: int,
    seed: int,
) -> pd.DataFrame:
    """Query with a model. Return the columns of `query_diverse_samples`, with the predicted class as `group`.

    `probabilities` has a column per class, `label_counts` a count per class, and `wells` a well index per sample.
    Queries cycle through QUERY_SCHEDULE: a likely member of the class with the fewest labels, a sample with a small
    margin, or a distant sample. Each adds to the expected label counts, and to the cost of its neighbors and its well.
    """
    rng, pool, queries = np.random.default_rng(seed), _Pool(features, is_labeled), []
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    margins = np.where(first == probabilities.T, first - second, probabilities.T - first)
    expected_counts = np.where(probabilities.mean(axis=0) > 0.5, np.inf, label_counts)  # A majority is never rare.
    well_counts = np.zeros(wells.max(initial=0) + 1)
    for index, reason in enumerate(islice(cycle(QUERY_SCHEDULE), min(count, pool.is_available.sum()))):
        costs = SIMILARITY_COST * np.exp(-pool.min_squared_distances / pool.bandwidth) + WELL_COST * well_counts[wells]
        if reason is Reason.RARE:
            classes = np.argsort(expected_counts, kind="stable")
            rare = next(label for label in classes if margins[label, pool.is_available].max() > MIN_CANDIDATE_MARGIN)
            row = pool.find_minimum(costs + np.abs(margins[rare] - TARGET_MARGIN))
            expected_counts += probabilities[row] / 2
            expected_counts[rare] += 1 / 2
        else:
            row = pool.draw_distant_row(rng) if reason is Reason.DIVERSE else pool.find_minimum(costs + first - second)
            expected_counts += probabilities[row]
        well_counts[wells[row]] += 1
        queries.append((pool.remove_row(row), index // SET_SIZE, probabilities[row].argmax(), reason))
    return pd.DataFrame(queries, columns=["row", "set", "group", "reason"])


def find_suspected_mislabels(features: pd.DataFrame, labels: pd.Series, count: int, seed: int) -> pd.DataFrame:
    """Return the out-of-fold probabilities, indexed by row, of up to `count` samples with the most negative margins.

    Classes with fewer than 2 * FOLD_COUNT labels are never held out, and so never suspected.
    """
    labels = labels.reset_index(drop=True)
    classes = labels.sample(frac=1, random_state=np.random.default_rng(seed)).groupby(labels)
    folds = (classes.cumcount() % FOLD_COUNT).where(classes.transform("size") >= 2 * FOLD_COUNT).sort_index().to_numpy()
    probabilities = pd.DataFrame(0.0, labels.index, sorted(set(labels)))
    for is_test in (folds == fold for fold in range(FOLD_COUNT) if fold in folds):
        classifier = fit_proxy_classifier(features[~is_test], labels[~is_test].tolist())
        probabilities[is_test] = classifier(features[is_test]).to_numpy()
    label_probabilities = probabilities.to_numpy()[labels.index, probabilities.columns.get_indexer(labels)]
    margins = probabilities.max(axis=1) - label_probabilities
    return probabilities.loc[margins[margins > MIN_MISLABEL_MARGIN].nlargest(count).index]


class _Pool:
    """Samples in principal component space, with each one's squared distance to the nearest labelled or queried one."""

    def __init__(self, features: pd.DataFrame, is_labeled: np.ndarray) -> None:
        scaled = np.clip(Encoder.fit(features).transform(features), -5, 5)  # Outliers must not set the components.
        scaled -= scaled.mean(axis=0)
        self.points = scaled @ np.linalg.eigh(scaled.T @ scaled).eigenvectors[:, -COMPONENT_COUNT:]
        self.squared_norms = (self.points**2).sum(axis=1)
        self.is_available = ~is_labeled
        self.bandwidth = self.squared_norms.mean() / 4 + 1e-9  # the squared distance of a near duplicate
        self.min_squared_distances = np.full(len(features), 100 * self.bandwidth)
        for row in np.flatnonzero(is_labeled)[:MAX_REFERENCE_SAMPLES]:
            self.remove_row(row)

    def remove_row(self, row: int) -> int:
        self.is_available[row] = False
        distances = self.squared_norms + self.squared_norms[row] - 2 * (self.points @ self.points[row])
        self.min_squared_distances = np.clip(distances, 0, self.min_squared_distances)
        return row

    def find_minimum(self, costs: np.ndarray) -> int:
        return int(np.where(self.is_available, costs, np.inf).argmin())

    def draw_distant_row(self, rng: np.random.Generator) -> int:
        """Draw in proportion to squared distance, as in k-means++, so that a small class outweighs one outlier."""
        weights = np.cumsum((self.min_squared_distances + 1e-9) * self.is_available)
        return int(np.searchsorted(weights, rng.uniform(0, weights[-1]), side="right"))
