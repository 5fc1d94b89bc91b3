"""The hyperparameter grid of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from itertools import product
from typing import Any

import numpy as np

from medml.learn.predictors import Predictor
lazy from medml.learn.estimator import DataSummary, Estimator, TrainingData

_REGULARIZING_PARAMETERS = ("lam", "k", "shrinkage", "min_leaf")  # A larger value gives a simpler model.


class ParameterGrid:
    """A model and the values of its parameters, each by increasing complexity. The path parameter is the last key."""

    def __init__(self, model: Estimator, values: dict[str, list[Any]]) -> None:
        self.model, self.values = model, values
        config_keys = ["lambda" if key == "lam" else key for key in values]
        self.combinations = [dict(zip(config_keys, params, strict=True)) for params in product(*values.values())]

    @classmethod
    def from_name(cls, name: str, overrides: Mapping[str, Any], summary: DataSummary) -> ParameterGrid:
        """Import the model `name` and return its default grid, updated with values to search or string options."""
        overrides = {"lam" if key == "lambda" else key: value for key, value in overrides.items()}
        options = {key: overrides.pop(key) for key, value in list(overrides.items()) if isinstance(value, str)}
        model = getattr(import_module(f"medml.learn.models.{name}"), name.title().replace("_", ""))(**options)
        model.validate_choices()
        values = model.make_default_grid(summary) | {key: np.ravel(overrides[key]).tolist() for key in overrides}
        keys = sorted(values, key=lambda key: key == model.path_parameter)
        return cls(model, {key: sorted(set(values[key]), reverse=key in _REGULARIZING_PARAMETERS) for key in keys})

    def __getitem__(self, index: int) -> ParameterGrid:
        """Return the grid of one combination."""
        params = self.combinations[index].values()
        return ParameterGrid(self.model, {key: [value] for key, value in zip(self.values, params, strict=True)})

    def fit_paths(self, data: TrainingData) -> list[Sequence[Predictor]]:
        """Return paths whose concatenation has a predictor for each of `combinations`."""
        *keys, path_parameter = self.values
        combinations = product(*(self.values[key] for key in keys))
        models = [replace(self.model, **dict(zip(keys, params, strict=True))) for params in combinations]
        return [model.fit_path(data, self.values[path_parameter]) for model in models]
