"""Dependence between samples, and features that reveal the label. Only the reference tables are not simulated."""

import numpy as np
import pandas as pd
import pytest

from medml.errors import MedmlError
from medml.learn import build_experiment, nested_cv

ROWS = np.arange(120)
SUBJECTS = ROWS // 4


def simulate_features(groups=ROWS, seed=0, noise=1.0):
    """Return noise in which the rows of a group share an offset."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(groups.max() + 1, 12))[groups] + noise * rng.normal(size=(len(groups), 12))
    return pd.DataFrame(values.round(4)).add_prefix("f")


def make_metadata(labels, **columns):
    return pd.DataFrame({"label": np.array(list("abc"))[labels], **columns}).astype(str)


def assert_kept_whole(experiment, groups):
    assert pd.Series(experiment.splits[0].outer).groupby(groups).nunique().max() == 1


@pytest.mark.parametrize("noise", [0, 0.02, 0.15])
def test_duplicates_score_at_chance(noise):
    features, labels = simulate_features(SUBJECTS, noise=noise), SUBJECTS % 2
    assert nested_cv(features, labels, {"knn": {"k": 1}}, group="none").summary["accuracy"].min() > 0.95
    assert nested_cv(features, labels, {"knn": {"k": 1}}).summary["accuracy"].max() < 0.7


def test_few_duplicates_are_found_in_a_large_table():
    groups = np.r_[np.arange(3000), 5, 77, 2999]
    experiment = build_experiment(simulate_features(groups, noise=0), make_metadata(groups % 2))
    assert experiment.grouping.group_count == 3000


def test_discrete_rows_are_duplicates_only_if_the_whole_table_repeats():
    features = (simulate_features().iloc[:, :7] > 0) * 1.0
    assert build_experiment(features, make_metadata(ROWS % 2)).grouping.name == "sample"
    assert_kept_whole(build_experiment(features.iloc[ROWS % 60].set_axis(ROWS), make_metadata(ROWS % 2)), ROWS % 60)


@pytest.mark.parametrize(
    "columns",
    [
        {"litter": SUBJECTS},
        {"id": [f"TCGA-ZZ-{9000 + row // 4}-0{row % 4}A" for row in ROWS]},
        {"id": [f"K{row // 4}{'abcd'[row % 4]}" for row in ROWS]},
        {"id": [f"{row}_core{row // 4}" for row in ROWS]},
    ],
    ids=["column", "prefix", "letter suffix", "last part"],
)
def test_factor_whose_samples_share_label_and_features_defines_groups(columns):
    metadata = make_metadata(SUBJECTS % 2, **columns)
    assert_kept_whole(build_experiment(simulate_features(SUBJECTS), metadata), SUBJECTS)
    assert build_experiment(simulate_features(), metadata).grouping.name == "sample"


def test_factor_is_found_in_regression():
    outcome = np.random.default_rng(1).normal(size=30)[SUBJECTS]
    metadata = pd.DataFrame({"label": outcome, "litter": SUBJECTS}).astype(str)
    assert build_experiment(simulate_features(SUBJECTS), metadata, outcome=outcome).grouping.name == "litter"


@pytest.mark.parametrize("values", [SUBJECTS, [f"b{subject}" for subject in SUBJECTS]], ids=["numbers", "text"])
def test_repeated_identifier_among_features_becomes_a_group(values):
    experiment = build_experiment(simulate_features().assign(core=values), make_metadata(SUBJECTS // 15))
    assert (experiment.grouping.name, len(experiment.encoder.features)) == ("core", 12)


@pytest.mark.parametrize("column", ["plate", "hospital"])
@pytest.mark.parametrize("exception_period", [1000, 7], ids=["complete", "partial"])
def test_confounded_batch_is_held_out(column, exception_period):
    batches = ROWS // 20
    labels = (batches + (ROWS % exception_period == 3)) % 2
    metadata = make_metadata(labels, **{column: batches}, patient=ROWS // 2)
    assert build_experiment(simulate_features(batches), metadata).grouping.name == column


def test_batch_with_all_classes_is_not_a_group():
    metadata = make_metadata(ROWS % 2, batch=ROWS // 20)
    assert build_experiment(simulate_features(ROWS // 20), metadata).grouping.name == "sample"


@pytest.mark.parametrize("plates", [ROWS // 60, np.minimum(ROWS // 20, 3)], ids=["both classes", "one class"])
def test_class_on_its_own_plate_raises_unless_groups_are_configured(plates):
    metadata = make_metadata(ROWS // 60, plate=plates, well=SUBJECTS)
    with pytest.raises(MedmlError, match=r"single plate.*'b'.*cv\.group: well"):
        build_experiment(simulate_features(plates), metadata)
    assert build_experiment(simulate_features(plates), metadata, group="well").grouping.group_count == 30


def test_one_solvent_does_not_prevent_grouping_by_compound():
    compounds = np.maximum(SUBJECTS, 9)
    metadata = make_metadata(np.where(compounds == 9, 2, compounds % 2), compound=compounds)
    assert build_experiment(simulate_features(compounds), metadata).grouping.group_count == 20 + 40


def test_independent_samples_are_seldom_regrouped():
    names = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        features = np.exp(simulate_features(seed=seed).iloc[:, : 1 + seed % 12].add(ROWS % 2, axis=0)).round(seed % 3)
        metadata = make_metadata(ROWS % 2, id=ROWS, plate=rng.integers(6, size=120), stage=ROWS % 6)
        names.append(build_experiment(features, metadata).grouping.name)
    assert names.count("sample") >= 39


@pytest.mark.parametrize(
    "name",
    [
        "khan_train.csv.gz",
        "khan_test.csv.gz",
        "mixture.csv",
        "prostate.csv",
        "zoo.csv",
        "vowel_train.csv",
        "vowel_test.csv",
    ],
)
def test_reference_table_is_valid_and_not_regrouped(reference, name):
    table = pd.read_csv(reference / "tables" / name).rename(columns={"class": "label", "lpsa": "label"})
    outcome = table["label"].to_numpy() if name == "prostate.csv" else None
    features = table.drop(columns=["id", "label"])
    experiment = build_experiment(features, table[["id", "label"]].astype(str), outcome=outcome)
    assert (experiment.grouping.name, experiment.encoder.features) == ("sample", list(features))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.cumsum(1 + (ROWS % 17 == 0)), "row number"),
        (np.cumsum(1 + ROWS**2 % 97)[::-1], "row number"),
        (np.where(ROWS < 60, np.nan, np.sin(ROWS)), "missing for"),
        (np.where((ROWS < 60) | (ROWS % 9 == 0), None, np.array(list("xyz"))[ROWS % 3]), "missing for"),
        (ROWS // 60 * 2.5, "no value that occurs in two classes"),
        (np.array(["none", "none", "drug", "surgery"])[ROWS // 30], "no value that occurs in two classes"),
    ],
)
def test_feature_that_reveals_the_label_raises_unless_trusted(values, message):
    features, metadata = simulate_features().assign(extra=values), make_metadata(ROWS // 60)
    with pytest.raises(MedmlError, match=f"'extra' .*{message}"):
        build_experiment(features, metadata)
    assert "extra" in build_experiment(features, metadata, trusted_features=["extra"]).encoder.features


def test_row_number_is_found_after_shuffling():
    order = np.random.default_rng(0).permutation(120)
    with pytest.raises(MedmlError, match="'X' is a row number"):
        build_experiment(simulate_features().assign(X=order), make_metadata(order // 60))


def test_strong_feature_and_detection_limits_are_accepted():
    rng = np.random.default_rng(0)
    features = pd.DataFrame(np.where(rng.random((120, 200)) < 0.1, np.nan, rng.normal(size=(120, 200)))).add_prefix("f")
    features = features.assign(absent=np.where(ROWS < 60, np.nan, np.sin(ROWS)), marker=ROWS // 60 * 9 + np.sin(ROWS))
    assert len(build_experiment(features, make_metadata(ROWS // 60)).encoder.features) == 202


def test_duplicates_across_frames_replace_inferred_groups_but_not_configured_ones():
    features, metadata = simulate_features(SUBJECTS, noise=0.01), make_metadata(SUBJECTS % 2, image=ROWS % 4)
    assert_kept_whole(build_experiment(features, metadata), SUBJECTS)
    with pytest.raises(MedmlError, match="both each duplicate set and each image"):
        build_experiment(features, metadata, group="image")
