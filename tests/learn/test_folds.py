import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medml.design.groups import Grouping
from medml.errors import MedmlError
from medml.learn.dataset import Dataset
from medml.learn.folds import make_predefined_splits, make_stratified_splits, permute_labels


def make_dataset(y):
    return Dataset(np.zeros((len(y), 1)), np.array(y), list("abcdef"[: max(y) + 1]))


def make_sample_grouping(count):
    return Grouping("sample", np.arange(count))


@given(st.integers(0, 1000), st.sampled_from([2, 3, 5, 12, "leave_one_out"]))
def test_groups_do_not_span_folds_and_inner_folds_exclude_test_rows(seed, folds):
    rng = np.random.default_rng(seed)
    groups = np.unique(rng.integers(20, size=200), return_inverse=True)[1]
    splits = make_stratified_splits(make_dataset(rng.integers(3, size=200)), Grouping("well", groups), folds, seed)
    for fold in range(len(splits.names)):
        inner = splits.get_inner_folds(fold)
        assert ((inner < 0) == (splits.outer == fold)).all()
        assert (inner < 0).any()
        assert pd.Series(inner).groupby(groups).nunique().max() == 1


def test_folds_are_stratified_and_depend_on_seed():
    y = [0] * 50 + [1] * 10 + [2] * 7
    first, second = (
        make_stratified_splits(make_dataset(y), make_sample_grouping(67), 5, seed).outer for seed in (0, 1)
    )
    counts = pd.crosstab(first, np.array(y))
    assert (counts.max() - counts.min()).tolist() == [0, 0, 1]
    assert (first != second).mean() > 0.5


def test_rare_class_reduces_fold_count():
    splits = make_stratified_splits(make_dataset([0] * 20 + [1] * 3), make_sample_grouping(23), 5, 0)
    assert len(splits.names) == 3
    assert "3 folds, not 5: the class 'b' is in only 3 samples" in splits.warnings[0]


def test_class_in_single_group_raises():
    with pytest.raises(MedmlError, match=r"two wells.*'b'"):
        make_stratified_splits(make_dataset([0] * 20 + [1] * 5), Grouping("well", np.arange(25) // 5), 5, 0)


def test_two_groups_per_class_give_ungrouped_inner_folds():
    wells = np.arange(40) // 10
    splits = make_stratified_splits(make_dataset(wells % 2), Grouping("well", wells), 5, 0)
    assert pd.Series(splits.outer).groupby(wells).nunique().max() == 1
    assert splits.has_ungrouped_inner_folds


@pytest.mark.parametrize(
    ("name", "train_value", "test_value"),
    [("set", "Train", "test"), ("set", "training", "validation"), ("train", "1", "0"), ("is_test", "FALSE", "TRUE")],
)
def test_train_test_column_defines_holdout(name, train_value, test_value):
    splits = make_predefined_splits(
        make_dataset([0, 1] * 10),
        make_sample_grouping(20),
        pd.Series([train_value] * 14 + [test_value] * 6, name=name),
        0,
    )
    assert splits.outer.tolist() == [-1] * 14 + [0] * 6
    assert (splits.final >= 0).tolist() == [True] * 14 + [False] * 6


def test_predefined_folds_warn_of_group_leakage():
    split = pd.Series(["0", "0", "1", "1"] * 5, name="fold")
    splits = make_predefined_splits(make_dataset([0, 1] * 10), Grouping("patient", np.arange(20) // 4), split, 0)
    assert splits.names == ["0", "1"]
    assert "one patient on both sides" in splits.warnings[0]


def test_permutations_preserve_group_structure():
    groups = np.arange(80) // 4
    y = np.where(groups < 16, groups % 2, np.arange(80) % 4)
    permuted = permute_labels(y, groups, 0)
    assert (permuted[:64] != y[:64]).any()
    assert (permuted[64:] != y[64:]).any()
    assert (permuted[:64].reshape(16, 4).std(axis=1) == 0).all()
    assert (np.sort(permuted[64:].reshape(4, 4)) == np.arange(4)).all()
    assert permuted.sum() == y.sum()
