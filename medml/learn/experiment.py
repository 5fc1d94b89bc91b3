"""The validated set-up of a cross-validation: encoded dataset, groups and splits."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from medml.design.group_detection import get_column_factor, is_batch_column, is_group_column, list_candidate_factors
from medml.design.groups import Grouping, infer_groups
from medml.design.names import match_ignoring_case
from medml.errors import MedmlError, format_truncated_list, suggest_closest_name
from medml.learn.dataset import Dataset
from medml.learn.folds import (
    NestedSplits,
    make_predefined_splits,
    make_stratified_splits,
    permute_labels,
    validate_group_counts,
)
from medml.learn.leakage.dependence import DependenceTest
from medml.learn.leakage.outcome_leaks import FeatureAudit
from medml.learn.thresholds import ThresholdTarget, find_positive_class
from medml.numerics.encoding import OneHotEncoder, Scale

MAX_CLASS_COUNT = 2000  # Each class is a column of every model's targets and scores.


@dataclass
class Experiment:
    encoder: OneHotEncoder
    dataset: Dataset
    metadata: pd.DataFrame
    grouping: Grouping
    folds: int | str  # a number, or "leave_one_out"
    split: str | None  # the column of `metadata` with each sample's fold, which overrides `folds`
    repeats: int
    permutations: int
    boundary_columns: list[int]
    splits: list[NestedSplits] = field(default_factory=list)  # one per repeat; assigned here if empty

    def __post_init__(self) -> None:
        is_random = isinstance(self.folds, int) and not self.split
        seeds = (self.dataset.seed + 2**32 * repeat for repeat in range(self.repeats if is_random else 1))
        self.splits = self.splits or [self._make_splits(self.dataset, seed) for seed in seeds]

    @cached_property
    def warnings(self) -> list[str]:
        messages, unit = [*self.grouping.warnings, *self.splits[0].warnings], self.grouping.name
        if self.splits[0].has_ungrouped_inner_folds:
            units = self.grouping.plural_name
            messages.append(f"With so few {units}, the inner folds are not grouped. The outer folds are, by {unit}.")
        if len(self.splits) < self.repeats:
            messages.append(f"cv.repeats: {self.repeats} is ignored, because these folds are deterministic.")
        if count := int((~np.isfinite(self.dataset.matrix)).any(axis=1).sum()):
            messages.append(f"{count:,} labelled samples have missing values, which each fold imputes by its medians.")
        return messages

    def iter_rounds(self) -> Iterator[tuple[Dataset, NestedSplits]]:
        """Yield the repeats, then the permutations."""
        yield from ((self.dataset, splits) for splits in self.splits)
        for index in range(self.permutations):
            y = permute_labels(self.dataset.y, self.grouping.codes, [self.dataset.seed, index])
            dataset = replace(self.dataset, y=y)
            yield dataset, self._make_splits(dataset, dataset.seed)

    def _make_splits(self, dataset: Dataset, seed: int) -> NestedSplits:
        if self.split:
            return make_predefined_splits(dataset, self.grouping, self.metadata[self.split], seed)
        return make_stratified_splits(dataset, self.grouping, self.folds, seed)


def build_experiment(
    features: pd.DataFrame,
    metadata: pd.DataFrame,
    *,
    outcome: np.ndarray | None = None,
    feature_names: Sequence[str] = (),
    trusted_features: Collection[str] = (),
    counts: pd.DataFrame | None = None,
    batch: str | None = None,
    scale: Scale = "zscore",
    select: int | None = None,
    balanced: bool = True,
    positive_class: str | None = None,
    threshold: ThresholdTarget | None = None,
    group: str = "auto",
    perturbation: str | None = None,
    folds: int | str = 5,
    split: str | None = None,
    repeats: int = 1,
    permutations: int = 0,
    boundary: Sequence[str] = (),
    seed: int = 0,
) -> Experiment:
    """Encode labelled samples, infer their groups and assign folds, without fitting a model.

    Parameters
    ----------
    features : DataFrame, shape (sample_count, feature_count)
        Unscaled features. Columns that identify groups or folds are moved to the metadata.
    metadata : DataFrame
        Has the index of `features`, a text column ``label``, and any columns that identify groups or folds.
    outcome : ndarray of float, shape (sample_count,), optional
        The labels as numbers, for regression. By default the labels are classes.
    feature_names : sequence of str, optional
        The features to use; by default all.
    trusted_features : collection of str, optional
        Features that, like `feature_names`, are known to be neither identifiers nor the outcome in another form.
    counts : DataFrame, shape (sample_count, gene_count), optional
        Raw read counts, which each fit filters and normalizes. They replace the columns of these names in `features`.
    batch : str, optional
        A column of `metadata`. With ``group="auto"``, each batch lies in one fold, if every class has two batches.
    scale : {"zscore", "robust", "none"}
        The scaling that each fit applies.
    select : int, optional
        The number of features that each fit keeps, by F test.
    balanced : bool
        Whether classes have equal weight.
    positive_class : str, optional
        Of two classes, the one that sensitivity refers to.
    threshold : float or dict, optional
        The probability from which the positive class is predicted, or ``{"sensitivity": 0.9}`` or likewise
        ``"specificity"`` to select it inside the folds.
    group : str
        "auto" to infer the groups from names and data, "none", or the column whose values must not span folds.
    perturbation : str, optional
        The column of genes or compounds, if present, by which ``group="auto"`` groups first.
    folds : int or "leave_one_out"
        The number of outer folds, or one fold per group.
    split : str, optional
        A column of predefined folds, or of train and test. It overrides `folds`.
    repeats, permutations : int
        The numbers of fold assignments and of label permutations.
    boundary : sequence of str, optional
        The one or two numeric features in which decision boundaries are drawn.
    seed : int
        Seeds the folds, subsampling and permutations.

    Returns
    -------
    experiment : Experiment
        With `dataset`, `encoder`, `metadata`, `grouping`, `splits` (one per repeat) and `warnings`.

    Raises
    ------
    MedmlError
        If a column is unknown, there are too few features, classes or groups, the folds are impossible, a
        feature reveals the label, or a class is confounded with one batch.

    Examples
    --------
    >>> metadata = pd.DataFrame({"label": list("aabb") * 3, "patient": np.arange(12) // 2})
    >>> experiment = build_experiment(pd.DataFrame({"area": np.arange(12.0)}), metadata, folds=3)
    >>> experiment.grouping.name, experiment.splits[0].names
    ('patient', ['1', '2', '3'])
    """
    names = features.columns.tolist()
    split = split and _resolve_column([*metadata, *names], split, "cv.split")
    if group not in ("auto", "none"):
        group = _resolve_column([*metadata, *names], group, "cv.group")
    if f"label_{group}" in metadata and group in metadata and metadata[group].nunique() < 2:
        group = f"label_{group}"  # The label file's plate or well, if the image names have none.
    requested = [_resolve_column(features.columns, name, "train.features", "feature") for name in feature_names]
    design = [name for name in names if name in (split, group) or (is_group_column(name) and name not in requested)]
    metadata = pd.concat([metadata, features[design].astype(str).fillna("")], axis=1)
    features = (features[requested] if requested else features).drop(columns=design, errors="ignore")
    if outcome is not None and not outcome.std() > 0:
        raise MedmlError("train.task is regression, so the labels must be finite numbers, and not all equal.")
    y, classes = encode_classes(metadata["label"].tolist()) if outcome is None else (outcome, [])
    positive_index = find_positive_class(classes, positive_class)
    if threshold is not None and positive_index is None:
        raise MedmlError(f"train.threshold requires two classes, got {len(classes)}. See train.exclude.")
    # A column that equals the label cannot be a group: each test fold's classes would be absent from training.
    candidates = metadata[[name for name in metadata if name == group or not metadata[name].equals(metadata["label"])]]
    grouping = infer_groups(candidates, group, perturbation if perturbation in candidates else None)
    if not split:
        validate_group_counts(y, classes, grouping)
    identifiers, repeated = _audit_features(features, y, classes, {*requested, *trusted_features})
    candidates = pd.concat([candidates.drop(columns=split or []), features[[*identifiers, *repeated]]], axis=1)
    metadata = pd.concat([metadata, features[identifiers].astype(str).fillna("")], axis=1)
    if (features := features.drop(columns=identifiers)).columns.empty:
        raise MedmlError("There is no feature to train on: every column is an id, a label or metadata.")
    count_columns = excluded_columns = None
    if counts is not None:  # Each fit chooses the expressed genes anew, also among those that `features` lacks.
        covariates = features.drop(columns=counts.columns, errors="ignore")
        excluded_columns = np.flatnonzero(~counts.columns.isin(requested)) if requested else None
        features, count_columns = pd.concat([counts, covariates], axis=1), np.arange(counts.shape[1])
    encoder = OneHotEncoder.fit(features)
    matrix = np.ascontiguousarray(encoder.transform(features))
    dataset = Dataset(
        matrix, y, classes, scale, select, balanced, seed, positive_index, threshold, count_columns, excluded_columns
    )
    if group != "none":
        test = DependenceTest(dataset.normalize_counts().matrix, y, classes, is_configured=group != "auto")
        if group == "auto":
            grouping = test.add_factors(grouping, list(list_candidate_factors(candidates, batch)), identifiers)
            if batch and batch in candidates and candidates[batch].ne("").any() and not split:
                grouping = test.add_batches(grouping, get_column_factor(candidates, batch))
        grouping = test.add_duplicates(grouping)
    if identifiers:
        message = f"Not used as features, unless listed in table.features: {format_truncated_list(identifiers)}. "
        grouping = replace(grouping, warnings=[*grouping.warnings, message + "Each value recurs with one label."])
    axes = [
        _resolve_column(encoder.numeric_features, name, "cv.boundary", "numeric feature")
        for name in boundary
        if classes
    ]
    boundary_columns = list(map(encoder.numeric_features.index, axes))
    return Experiment(encoder, dataset, metadata, grouping, folds, split, repeats, permutations, boundary_columns)


def _audit_features(
    features: pd.DataFrame, y: np.ndarray, classes: list[str], trusted: set[str]
) -> tuple[list[str], list[str]]:
    """Raise if a feature reveals the label. Return the identifiers, and the other features that may mark groups."""
    if not (names := [name for name in features.columns.tolist() if name not in trusted]):
        return [], []
    audit = FeatureAudit(features[names] if trusted else features, y, classes)
    identifiers, repeated = audit.find_repeated_features()
    audit.reject_leaks(identifiers)
    batches = [name for name in audit.names[audit.level_counts <= len(y) / 2] if is_batch_column(name)]
    return identifiers, [name for name in dict.fromkeys([*repeated, *batches]) if name not in identifiers]


def _resolve_column(columns: Collection[str], name: str, key: str, kind: str = "column") -> str:
    """Return the column `name`, ignoring case if there is no exact match."""
    if matches := match_ignoring_case(name, columns):
        return matches[0]
    raise MedmlError(f"{key}: the samples have no {kind} '{name}'. {suggest_closest_name(name, columns)}")


def encode_classes(labels: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """Return each label's class index, and the classes: sorted numerically if they are numbers, else as text."""
    classes = pd.Series(sorted(set(labels)), dtype=str)
    if len(classes) < 2:
        raise MedmlError(f"A classifier requires two classes or more, got only '{format_truncated_list(classes)}'.")
    if len(classes) > MAX_CLASS_COUNT:
        raise MedmlError(
            f"The labels have {len(classes):,} classes, and the limit is {MAX_CLASS_COUNT:,}. If they are ids, choose "
            "another label column. If they are measurements, set train.task to regression."
        )
    classes = classes[pd.to_numeric(classes, errors="coerce").sort_values(kind="stable").index]
    return pd.Index(classes).get_indexer(pd.Index(labels)), classes.tolist()
