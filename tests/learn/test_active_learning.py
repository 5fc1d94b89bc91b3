import numpy as np
import pandas as pd
import pytest

from medml.learn.active_learning import (
    find_suspected_mislabels,
    query_diverse_samples,
    query_informative_samples,
    select_fields,
)
from medml.learn.proxy_classifier import fit_proxy_classifier


def simulate_classes(sizes, std=1.0, seed=0):
    """Return spherical Gaussian classes, each offset along its own axis."""
    classes = np.repeat(np.arange(len(sizes)), sizes)
    points = 6 * np.eye(len(sizes))[classes] + np.random.default_rng(seed).normal(0, std, (len(classes), len(sizes)))
    return pd.DataFrame(points).add_prefix("f"), classes


def query_with_model(features, classes, is_labeled, count=100, wells=None):
    probabilities = fit_proxy_classifier(features[is_labeled], classes[is_labeled].tolist())(features).to_numpy()
    wells = np.zeros(len(classes), int) if wells is None else wells
    counts = np.bincount(classes[is_labeled])
    return query_informative_samples(features, is_labeled, probabilities, counts, wells, count, seed=0), probabilities


def mask_first_samples(classes, counts):
    return pd.Series(classes).groupby(classes).cumcount().to_numpy() < np.array(counts)[classes]


def test_diverse_queries_cover_rare_classes_in_pure_clusters():
    features, classes = simulate_classes([2940, 20, 20, 20], std=0.5)
    queries = query_diverse_samples(features, np.zeros(3000, bool), 250, seed=0)
    assert queries.set.value_counts(sort=False).tolist() == [100, 100, 50]
    assert queries.row.is_unique
    first = queries[queries.set == 0]
    assert np.bincount(classes[first.row]).min() >= 3  # random choice expects 0.7
    assert pd.Series(classes[first.row]).groupby(first.group).nunique().max() == 1
    assert queries.equals(query_diverse_samples(features, np.zeros(3000, bool), 250, seed=0))


@pytest.mark.parametrize("size", [2, 3, 12])
def test_identical_unlabeled_samples_are_each_queried_once(size):
    features, is_labeled = pd.DataFrame({"area": np.ones(size)}), np.arange(size) == 0
    uniform, wells = np.full((size, 2), 0.5), np.zeros(size, int)
    for queries in (
        query_diverse_samples(features, is_labeled, 500, seed=0),
        query_informative_samples(features, is_labeled, uniform, np.array([1, 1]), wells, 500, seed=0),
    ):
        assert sorted(queries.row) == list(range(1, size))


def test_informative_queries_select_rare_and_uncertain_samples():
    features, classes = simulate_classes([4800, 100, 100], std=1.5)
    is_labeled = mask_first_samples(classes, [80, 30, 5])
    queries, probabilities = query_with_model(features, classes, is_labeled)
    assert not is_labeled[queries.row].any()
    rare, uncertain = (queries.row[queries.reason == reason] for reason in ["rare", "uncertain"])
    assert (classes[rare] == 2).mean() > 0.15  # 2% of the pool
    assert probabilities[uncertain].max(axis=1).mean() < 0.6 < probabilities.max(axis=1).mean()


def test_well_cost_distributes_queries_over_wells():
    features, _ = simulate_classes([1000, 1000])
    wells = np.arange(2000) % 10
    p = np.where(wells == 0, 0.52, 0.6)
    queries = query_informative_samples(
        features, np.zeros(2000, bool), np.c_[p, 1 - p], np.array([5, 5]), wells, 100, 0
    )
    assert np.bincount(wells[queries.row]).max() < 40


def test_class_without_candidates_is_skipped():
    features, _ = simulate_classes([500, 500])
    p = np.random.default_rng(0).choice([0.01, 0.7, 0.99], 1000)
    probabilities, wells = np.c_[p, 1 - p, 0 * p], np.zeros(1000, int)
    probabilities[p == 0.7] = 0.95, 0.05, 0
    probabilities[:100] = 0.96, 0.04, 0
    queries = query_informative_samples(
        features, np.zeros(1000, bool), probabilities, np.array([900, 50, 1]), wells, 50, 0
    )
    assert set(queries.group[queries.reason == "rare"]) == {1}


def test_selected_fields_include_those_with_rare_class():
    fields = np.arange(5000) // 10
    rare = np.where(np.isin(fields, [17, 403]), 0.6, 0.01)
    selected = set(fields[select_fields(fields, np.c_[1 - rare, rare], 10, seed=0)])
    assert len(selected) == 10
    assert {17, 403} <= selected
    assert select_fields(fields, None, 10, seed=0).sum() == 100


def test_swapped_labels_are_suspected_except_in_small_classes():
    features, classes = simulate_classes([60, 60, 2])
    labels = pd.Series(np.array(["a", "b", "c"])[classes])
    labels[[3, 70]] = "b", "a"
    probabilities = find_suspected_mislabels(features, labels, 30, seed=0)
    rows = probabilities.index
    assert set(rows[:2]) == {3, 70}
    assert not {120, 121} & set(rows)
    assert probabilities.idxmax(axis=1)[[3, 70]].tolist() == ["a", "b"]
