"""The moderated t test. The expected values are limma 3.54.1's `eBayes(lmFit(x, model.matrix(...)))`."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind

from medml.learn import build_experiment, compare_classes
from medml.numerics.read_counts import find_expressed_genes, normalize_counts
from tests.expression import simulate_counts, simulate_intensities

BATCHES, TWO_CLASSES = np.repeat([1, 2], [8, 10]), list("ab" * 9)


def select_class(result, name="b"):
    return result.table[result.table["class"] == name]


def test_one_class_against_the_average_of_the_others():
    """`~ 0 + class + batch`, with the contrast `b - (a + c) / 2`."""
    result = compare_classes(simulate_intensities(), list("abc" * 6), BATCHES)
    expected = [[0.22579363, 1.19241374, 0.24636284, 0.77798791], [-0.32776109, -1.34750791, 0.19213705, 0.71829379]]
    np.testing.assert_allclose(select_class(result)[["log_fc", "t", "p", "q"]][2:4], expected, atol=1e-7)
    assert result.prior_df == pytest.approx(7.058472137)


def test_missing_values():
    """`~ class + batch`."""
    values = simulate_intensities()
    values.iloc[[0, 4, 8], 0] = values.iloc[::3, 1] = values.iloc[5, 2:30] = np.nan
    t = select_class(compare_classes(values, TWO_CLASSES, BATCHES))["t"]
    np.testing.assert_allclose(t[:4], [-0.230383, 0.557641, -0.13589, 2.134704], atol=1e-6)
    assert select_class(compare_classes(values, list("abc" * 6)))["t"].isna().tolist()[:3] == [False, True, False]


def test_paired_samples_and_their_repeats():
    """`~ class + subject`. Repeating each sample must add no evidence."""
    rows = np.tile(np.arange(18), 2)
    result = compare_classes(simulate_intensities().iloc[rows], TWO_CLASSES * 2, subjects=rows // 2)
    np.testing.assert_allclose(select_class(result)["t"][:3], [-0.695316, -0.132913, -0.110323], atol=1e-6)
    assert (result.is_paired, result.unit_count) == (True, 18)


def test_regression():
    table = compare_classes(simulate_intensities(), np.arange(18.0) ** 2, is_regression=True).table
    np.testing.assert_allclose(table["t"][:3], [-0.471587, 0.345485, 0.068017], atol=1e-6)
    np.testing.assert_allclose(table["log_fc"][:2], [-0.0003173041, 0.0003448391], rtol=1e-6)


def test_trend():
    """With `trend = TRUE`, on edgeR's log counts per million."""
    counts = simulate_counts(depth_ratio=2, fold_change=8).to_numpy()
    values = pd.DataFrame(normalize_counts(counts[:, find_expressed_genes(counts, np.array([6, 6]))]))
    t = select_class(compare_classes(values, list("ab" * 6), has_trend=True))["t"]
    np.testing.assert_allclose(t.iloc[[0, 1, 49, 99]], [9.828232, 12.164369, -0.433715, -0.666525], atol=1e-6)


def test_features_of_different_units_are_not_moderated():
    values = simulate_intensities(18, 10) * 10.0 ** np.arange(-5, 5)
    expected = ttest_ind(values[1::2], values[::2]).pvalue
    np.testing.assert_allclose(select_class(compare_classes(values, TWO_CLASSES))["p"], expected)


def test_a_class_that_equals_its_batch_has_no_test():
    assert compare_classes(simulate_intensities(), TWO_CLASSES, TWO_CLASSES).table["t"].isna().all()


@pytest.mark.parametrize(("labels", "group"), [("ab" * 9, "lab"), ("ab" * 7 + "cccc", "sample")])
def test_folds_are_by_batch_if_each_class_has_two(labels, group):
    metadata = pd.DataFrame({"label": list(labels), "lab": np.arange(18) // 6}).astype(str)
    assert build_experiment(simulate_intensities(), metadata, batch="lab").grouping.name == group
