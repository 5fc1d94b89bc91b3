"""The step `cv` as one function call."""

from collections.abc import Collection, Iterable, Mapping
from pkgutil import iter_modules
from typing import Any, NamedTuple

import pandas as pd
from sklearn import model_selection
from sklearn.base import BaseEstimator, is_classifier

import medml.learn.models
from medml.design.group_detection import is_group_column
from medml.errors import MedmlError, format_truncated_list, suggest_closest_name, warn
from medml.learn.comparison import Comparison
from medml.learn.dataset import Dataset
from medml.learn.experiment import build_experiment
from medml.learn.grid import ParameterGrid
from medml.learn.nested import cross_validate
from medml.learn.sklearn_adapter import SklearnAdapter


class CrossValidation(NamedTuple):
    """The result of `nested_cv`."""

    summary: pd.DataFrame
    predictions: pd.DataFrame
    group: str


def nested_cv(
    features: pd.DataFrame,
    labels: Iterable[Any],
    models: Any,
    metadata: pd.DataFrame | None = None,
    *,
    group: str = "auto",
    folds: int | str = 5,
    select: int | None = None,
    seed: int = 0,
    trusted_features: Collection[str] = (),
) -> CrossValidation:
    """Compare classifiers by grouped, stratified, nested cross-validation.

    Imputation, scaling, feature selection, tuning, calibration and model selection are all fitted inside the folds.

    Parameters
    ----------
    features : DataFrame, shape (sample_count, feature_count)
        Unscaled features, which may be categorical or missing.
    labels : iterable, length sample_count
        Class labels, which are converted to text. Rows are matched by position, not by index.
    models : list, dict or estimator
        A list holds names of medml's models, scikit-learn classifiers, or ``(classifier, param_grid)`` pairs; a
        classifier is named after its class, in lower case. A dict maps a model's name to its grid (``{}`` for the
        default), or any name to a classifier or pair. Ties between models go to the earlier one. A grid with
        ``"compare_only": True`` is scored, but never selected.

        A classifier is cloned for each fit and receives a z-scored array, class indices and no sample weights.
        `param_grid` is as in ``GridSearchCV``, and a ``random_state`` of None is set to `seed`.
    metadata : DataFrame, optional
        A row per sample, with columns that identify patients, wells, movies or images.
    group : str
        "auto", "none", or the column whose values must not span folds.
    folds : int or "leave_one_out"
        The number of outer folds, or one fold per group.
    select : int, optional
        The number of features that each fit keeps, by F test.
    seed : int
        Seeds the folds, subsampling and bootstrap.
    trusted_features : collection of str, optional
        Features that are neither identifiers nor the outcome in another form, although they look so.

    Returns
    -------
    summary : DataFrame
        Metrics with 95% confidence intervals: a row per model, and the row ``best`` for model selection itself.
    predictions : DataFrame
        Out-of-fold predictions and probabilities. ``id`` is that of `metadata`, or else the index of `features`.
    group : str
        The kind of group that was used, or "sample".

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> features, labels = load_iris(return_X_y=True, as_frame=True)
    >>> result = nested_cv(features, labels, {"lda": {}, "svc": (SVC(), {"C": [1, 10]})})
    >>> result.summary["model"].tolist()
    ['lda', 'svc', 'best']
    """
    features = pd.DataFrame(features).rename(columns=str)
    metadata = pd.DataFrame(index=features.index) if metadata is None else metadata
    targets = pd.Series(list(labels), dtype=str).fillna("")
    if not len(features) == len(targets) == len(metadata):
        counts = f"{len(features):,} rows of features, {len(targets):,} labels and {len(metadata):,} rows of metadata"
        raise MedmlError(f"features, labels and metadata must have equal lengths, got {counts}.")
    if unlabeled_count := targets.eq("").sum():
        raise MedmlError(f"labels: {unlabeled_count:,} rows have no label. Remove these rows.")
    if columns := format_truncated_list(name for name in features.columns if is_group_column(name)):
        raise MedmlError(f"features: these columns identify groups, so move them to the metadata: {columns}.")
    ids = pd.DataFrame({"id": metadata.get("id", features.index)})
    features, metadata = features.reset_index(drop=True), metadata.reset_index(drop=True).assign(label=targets)
    experiment = build_experiment(
        features, metadata, group=group, folds=folds, select=select, seed=seed, trusted_features=trusted_features
    )
    specs = _normalize_models(models)
    grids = {name: _make_grid(name, spec, experiment.dataset) for name, spec in specs.items()}
    compared_models = [name for name, spec in specs.items() if isinstance(spec, Mapping) and spec.get("compare_only")]
    if len(compared_models) == len(specs):
        raise MedmlError("models: every model has compare_only, so none can be selected.")
    for message in experiment.warnings:
        warn(message)
    results = {name: [cross_validate(experiment.dataset, grids[name], experiment.splits[0])[0]] for name in grids}
    comparison = Comparison(experiment, results, compared_models)
    return CrossValidation(comparison.summary, comparison.get_predictions(ids), experiment.grouping.name)


def _normalize_models(models: Any) -> Mapping[str, Any]:
    """Return `models` as a mapping from each name to a grid, a classifier, or a (classifier, grid) pair."""
    if isinstance(models, Mapping):
        return models or {"": {}}
    specs: dict[str, Any] = {}
    for spec in [models] if isinstance(models, str | BaseEstimator) else models:
        model = spec[0] if isinstance(spec, tuple) else spec
        name = spec if isinstance(spec, str) else type(model).__name__.lower()
        if name in specs:
            raise MedmlError(f"models has two entries named '{name}'. Pass a dict with distinct names.")
        specs[name] = {} if isinstance(spec, str) else spec
    return specs or {"": {}}  # The error for an unknown name lists the valid ones.


def _make_grid(name: str, spec: Any, dataset: Dataset) -> ParameterGrid:
    if isinstance(spec, Mapping):
        if name not in (names := [module.name for module in iter_modules(medml.learn.models.__path__)]):
            raise MedmlError(f"models: there is no model '{name}'. {suggest_closest_name(name, names)}")
        overrides = {key: value for key, value in spec.items() if key != "compare_only"}
        return ParameterGrid.from_name(name, overrides, dataset.summary)
    if name in ("best", "baseline"):
        raise MedmlError(f"models: the name '{name}' is reserved. Use another name.")
    classifier, grid = spec if isinstance(spec, tuple) and len(spec) == 2 else (spec, {})
    if not (isinstance(classifier, BaseEstimator) and is_classifier(classifier)):
        raise MedmlError(f"models: '{name}' must be a scikit-learn classifier or (classifier, grid), got {spec!r}.")
    combinations = list(model_selection.ParameterGrid(grid))
    return ParameterGrid(SklearnAdapter(classifier=classifier, seed=dataset.seed), {"params": combinations})
