"""cv, for one model: its nested cross-validation, diagnostic curves and decision boundary."""

from typing import Any

import numpy as np

import medml.learn.estimator  # noqa: F401  # The fork server then imports scikit-learn once for all models.
from medml.config import Config
from medml.config.learn import Model
from medml.io.archives import write_archive
from medml.io.experiments import read_experiment
from medml.io.models import INTERMEDIATE_SCHEMA
from medml.learn.curves import compute_coefficient_path, compute_learning_curve, compute_validation_curve
from medml.learn.decision_boundary import compute_decision_boundary, select_discriminative_features
from medml.learn.grid import ParameterGrid
from medml.learn.nested import cross_validate
from medml.steps.files import Paths


def cross_validate_model(inputs: Paths, outputs: Paths, config: Config, model: dict[str, Any]) -> None:
    entry, experiment = Model.model_validate(model), read_experiment(inputs["experiment"])
    rounds, columns = experiment.iter_rounds(), experiment.encoder.columns
    dataset, splits = next(rounds)
    grid = ParameterGrid.from_name(entry.model, entry.grid, dataset.summary)
    result, search = cross_validate(dataset, grid, splits)
    best, fits = result.tunings[-1].index, dataset.fit_grid(grid, np.sort(search.rows))
    tables = {
        "complexity": compute_validation_curve(dataset, grid, search, fits, best),
        "paths": compute_coefficient_path(dataset, grid, fits, columns),
        "learning_curve": compute_learning_curve(dataset, grid[best], splits),
    }
    summary: dict[str, Any] = {
        "model": entry.model,
        "options": {key: value for key, value in entry.grid.items() if isinstance(value, str)},
        "grid": grid.combinations,
        "setting": grid.combinations[best],
        "max_samples": grid.model.max_samples,
        "stores_samples": grid.model.stores_samples,
        "compare_only": entry.compare_only,
    }
    normalized = dataset.normalize_counts()  # The boundary is an illustration, not an estimate.
    if axes := experiment.boundary_columns or select_discriminative_features(
        normalized, len(experiment.encoder.numeric_features)
    ):
        boundary = compute_decision_boundary(normalized, axes, entry.model, entry.grid, splits.final)
        tables["boundaries"], tables["boundary_points"], boundary_summary = boundary
        summary["boundary"] = {"features": [columns[index] for index in axes], **boundary_summary}
    shard = {
        "results": [result, *(cross_validate(data, grid, folds)[0] for data, folds in rounds)],
        "selected_columns": fits[best].active_columns if dataset.select or grid.model.is_sparse else None,
        "tables": {name: table.to_dict("list") for name, table in tables.items()},
        "summary": summary,
    }
    write_archive(shard, outputs["shard"], INTERMEDIATE_SCHEMA)
