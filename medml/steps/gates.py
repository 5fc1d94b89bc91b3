"""gates: a flag per cell and gate, the thresholds that were used, and the report's histograms and examples."""

import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from medml.config import Config
from medml.config.cell_conflicts import uses_controls
from medml.errors import MedmlError, MedmlWarning, suggest_closest_name, warn
from medml.gates.evaluation import AppliedThreshold, evaluate_gates
from medml.gates.summary import select_example_cells, tabulate_histograms, tabulate_thresholds
from medml.gates.syntax import FILTER, PHASES, Arithmetic, Condition, format_key, list_columns, parse_gates
from medml.io.predictions import read_predictions
from medml.io.results import write_table
from medml.io.samples import read_feature_names, read_samples, write_samples
from medml.schema.design import WELL_KEY
from medml.schema.features import Samples
from medml.schema.fields import FIELD_KEY
from medml.steps.cell_readouts import FILTER_COLUMN
from medml.steps.files import Paths, read_class_names
from medml.steps.profiles import find_negative_cells

_MIN_CYCLING_CELLS = 200


def apply_gates(inputs: Paths, outputs: Paths, config: Config, has_controls: bool = False) -> None:
    gates, paths = _parse_config(config), inputs["samples"]
    shards = [_read_cells(path, gates) for path in paths]
    if prediction_paths := inputs.get("predictions"):
        classes = read_class_names(inputs)
        for index, predictions in enumerate(read_predictions(path, classes) for path in prediction_paths):
            columns = predictions.probabilities.assign(predicted=predictions.predicted, unfamiliar=predictions.is_novel)
            shards[index] = _add_predictions(shards[index], columns, classes)
    cells = pd.concat(shards, ignore_index=True)
    flags, applied, is_intact = _evaluate_cells(gates, cells, paths, config, has_controls)
    if config.cell_cycle and is_intact.sum() < _MIN_CYCLING_CELLS:
        warn(f"cell_cycle: {is_intact.sum()} cells are too few to locate the G1 and G2 peaks reliably.")

    names, bounds = _list_gates(config), np.cumsum([0, *map(len, shards)])
    flags = flags.assign(id=cells["id"])
    for index, path in enumerate(outputs.get("flags", [])):
        flags[bounds[index] : bounds[index + 1]][["id", *names]].to_parquet(path, index=False)
    for index, path in enumerate(outputs.get("filter", [])):
        shard = flags[bounds[index] : bounds[index + 1]][["id", FILTER]]
        shard.rename(columns={FILTER: FILTER_COLUMN}).to_parquet(path, index=False)
    expressions = dict.fromkeys(PHASES if config.cell_cycle else (), "cell_cycle") | _get_expressions(config)
    summary = pd.DataFrame({"gate": list(expressions), "expression": list(expressions.values())})
    summary = summary.assign(cells=is_intact.sum(), positive=flags.loc[is_intact, list(expressions)].sum().to_numpy())
    write_table(summary.assign(fraction=summary["positive"] / summary["cells"]), outputs["summary"])
    plates = _get_plates(cells)
    write_table(tabulate_thresholds(applied), outputs["thresholds"])
    write_table(tabulate_histograms(applied, plates, is_intact), outputs["histograms"])
    examples = select_example_cells(applied, flags, plates, is_intact)
    metadata = cells.filter(["id", *FIELD_KEY, "object"] if inputs.get("fields") else ["id"]).iloc[examples.pop("row")]
    metadata = metadata.reset_index(drop=True).join(examples)
    write_samples(Samples(metadata, metadata[[]]), outputs["examples"])


def validate_gates(sample_path: Path, config: Config, classes: Sequence[str] | None) -> list[str]:
    """Raise the MedmlError that `apply_gates` would, given the model's `classes`, and return the gates' names."""
    gates = _parse_config(config)
    cells = _read_cells(sample_path, gates)
    if classes is not None:
        columns = pd.DataFrame(0.0, cells.index, list(classes)).assign(unfamiliar=False)
        cells = _add_predictions(cells, columns.assign(predicted=classes[0] if len(classes) else 0.0), classes)
    with warnings.catch_warnings(action="ignore", category=MedmlWarning):  # placeholders are few
        _evaluate_cells(gates, cells, [sample_path], config, uses_controls(config) and "profiles" in config.steps)
    return _list_gates(config)


def _get_expressions(config: Config) -> dict[str, str]:
    return config.gates | ({FILTER: config.profiles.filter} if config.profiles.filter else {})


def _list_gates(config: Config) -> list[str]:
    return [*(PHASES if config.cell_cycle else ()), *config.gates]


def _parse_config(config: Config) -> dict[str, Condition]:
    # Every study of images has area and lightness, whatever its families of features.
    content = Arithmetic("*", "area", "lightness") if config.cell_cycle is True else config.cell_cycle or None
    return parse_gates(_get_expressions(config), content)


def _read_cells(path: Path, gates: dict[str, Condition]) -> pd.DataFrame:
    """Return the metadata, and the features that `gates` name."""
    names = {name for gate in gates.values() for name in list_columns(gate)}
    samples = read_samples(path, [name for name in read_feature_names(path) if name in names])
    return samples.metadata.join(samples.features)


def _add_predictions(cells: pd.DataFrame, predictions: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    predicted = pd.Categorical(predictions["predicted"], classes) if len(classes) else predictions["predicted"]
    probabilities = {f"p_{name}": predictions[name] for name in classes}
    return cells.assign(**probabilities, predicted=predicted, unfamiliar=predictions["unfamiliar"])


def _get_plates(cells: pd.DataFrame) -> np.ndarray:
    return cells.reindex(columns=WELL_KEY, fill_value="")["plate"].to_numpy()


def _evaluate_cells(
    gates: dict[str, Condition], cells: pd.DataFrame, paths: Sequence[Path], config: Config, has_controls: bool
) -> tuple[pd.DataFrame, list[AppliedThreshold], np.ndarray]:
    """Return the result of `evaluate_gates`, and which cells the edge of the field does not cut."""
    _validate_names(gates, [*gates, *cells, *read_feature_names(paths[0])], bool(config.cell_cycle))
    has_border = "border" in cells and cells["border"].dtype == bool and not cells["border"].all()
    is_intact = ~cells["border"].to_numpy() if has_border else np.ones(len(cells), bool)
    is_negative = find_negative_cells(cells, paths, config) if has_controls else None
    options = {"plates": _get_plates(cells), "is_intact": is_intact, "is_negative": is_negative}
    return *evaluate_gates(gates, cells, **options), is_intact


def _validate_names(gates: dict[str, Condition], available: Iterable[str], has_phases: bool) -> None:
    available = dict.fromkeys(available)
    for gate, condition in gates.items():
        for name in list_columns(condition):
            if name in available:
                continue
            hint = suggest_closest_name(name, available)
            if name in ("predicted", "unfamiliar"):
                hint = "It needs a model of single cells: labels, or predict.model."
            elif name.endswith(("_um", "_um2")) and name.rpartition("_")[0] in available:
                hint = "Sizes in micrometres need images.pixel_size."
            key = "cell_cycle" if has_phases and gate in PHASES else format_key(gate)
            raise MedmlError(f"{key}: there is no feature or gate '{name}'. {hint}")
