"""Evaluation of parsed gates on a table of cells."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from medml.errors import MedmlError, format_truncated_list, suggest_closest_name, warn
from medml.gates.cell_cycle import estimate_phase_boundaries
from medml.gates.syntax import (
    Arithmetic,
    Comparison,
    Condition,
    Logic,
    Membership,
    Method,
    Quantity,
    format_key,
    format_quantity,
)
from medml.gates.thresholds import estimate_threshold

MIN_REFERENCE_CELLS = 50  # a plate with fewer uses those of the whole study
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    **{">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne},
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv},
    **{"and": operator.and_, "or": operator.or_},
}


@dataclass(frozen=True)
class AppliedThreshold:
    """One comparison of a gate: each cell's value, and the threshold by plate, or under "" for the whole study."""

    gate: str
    comparison: Comparison
    values: np.ndarray
    thresholds: dict[str, float]


def evaluate_gates(
    gates: Mapping[str, Condition],
    cells: pd.DataFrame,
    *,
    plates: Sequence[str] | pd.Series | None = None,
    is_intact: np.ndarray | None = None,
    is_negative: np.ndarray | None = None,
) -> tuple[pd.DataFrame, list[AppliedThreshold]]:
    """Flag the cells in each gate.

    Parameters
    ----------
    gates : mapping
        From `parse_gates`.
    cells : DataFrame, shape (cell_count, column_count)
        The columns that the gates name. A categorical column's categories are the only values that may be named.
    plates : sequence of str, shape (cell_count,), optional
        Percentiles and the cell cycle are estimated per plate. `auto` is estimated once for all cells.
    is_intact : ndarray of bool, shape (cell_count,), optional
        The cells from which thresholds are estimated. Default: all.
    is_negative : ndarray of bool, shape (cell_count,), optional
        The cells of negative controls. Percentiles require them, and the cell cycle prefers them.

    Returns
    -------
    flags : DataFrame of bool, shape (cell_count, gate_count)
        False where the result depends on a missing value, also under `not`.
    thresholds : list of AppliedThreshold

    Raises
    ------
    MedmlError
        If a gate names an unknown column or class, or a column of the wrong type.

    Examples
    --------
    >>> from medml.gates import parse_gates
    >>> evaluate_gates(parse_gates({"large": "area > 200"}), pd.DataFrame({"area": [150, 250]}))[0]["large"].tolist()
    [False, True]
    """
    is_intact = np.ones(len(cells), bool) if is_intact is None or not is_intact.any() else is_intact
    is_negative = is_intact & (False if is_negative is None else is_negative)
    plate_names = pd.Series(np.asarray(plates) if plates is not None else "", range(len(cells)))
    evaluator = _Evaluator(cells, plate_names.groupby(plate_names).indices, is_intact, is_negative)
    for name, condition in gates.items():
        try:
            evaluator.flags[name] = evaluator.evaluate_condition(name, condition)
        except MedmlError as error:
            is_phase = (
                isinstance(condition, Logic) and getattr(condition.operands[0], "method", "") == Method.CELL_CYCLE
            )
            raise MedmlError(f"{'cell_cycle' if is_phase else format_key(name)}: {error}") from None
    flags = {name: each.to_numpy(bool, na_value=False) for name, each in evaluator.flags.items()}
    return pd.DataFrame(flags, cells.index), evaluator.applied


class _Evaluator:
    """Conditions are nullable boolean arrays, so missing values propagate by Kleene's logic."""

    def __init__(
        self, cells: pd.DataFrame, rows_by_plate: dict[str, np.ndarray], is_intact: np.ndarray, is_negative: np.ndarray
    ) -> None:
        self.cells, self.rows_by_plate, self.is_intact, self.is_negative = cells, rows_by_plate, is_intact, is_negative
        self.flags: dict[str, pd.arrays.BooleanArray] = {}
        self.applied: list[AppliedThreshold] = []

    def evaluate_condition(self, gate: str, condition: Condition) -> pd.arrays.BooleanArray:
        match condition:
            case Logic("not", (operand,)):
                return ~self.evaluate_condition(gate, operand)
            case Logic(name, operands):
                return reduce(_OPERATORS[name], (self.evaluate_condition(gate, operand) for operand in operands))
            case Membership(name, values):
                return self._evaluate_membership(name, values)
            case Comparison():
                return self._evaluate_comparison(gate, condition)
            case str(name) if name in self.flags:
                return self.flags[name]
        if not is_bool_dtype(column := self.cells[condition]):
            raise MedmlError(f"'{condition}' is a column, not a gate. Compare it, as in `{condition} > auto`.")
        return pd.array(column, "boolean")

    def _evaluate_membership(self, name: str, values: Sequence[str]) -> pd.arrays.BooleanArray:
        column = self.cells[name]
        if is_numeric_dtype(column):
            numbers = pd.to_numeric(pd.Series(values, dtype=object), errors="coerce")
            if numbers.isna().any():
                raise MedmlError(f"'{name}' is numeric, so it is never '{values[numbers.isna().argmax()]}'.")
            return pd.arrays.BooleanArray(column.isin(numbers).to_numpy(copy=True), column.isna().to_numpy(copy=True))
        known = list(map(str, column.astype("category").cat.categories))
        for value in values:
            if value not in known:
                raise MedmlError(f"'{name}' has no value '{value}'. {suggest_closest_name(value, known)}")
        return pd.arrays.BooleanArray(column.isin(values).to_numpy(copy=True), column.isna().to_numpy(copy=True))

    def _evaluate_comparison(self, gate: str, comparison: Comparison) -> pd.arrays.BooleanArray:
        with np.errstate(all="ignore"):
            values = self._evaluate_quantity(comparison.quantity)
        thresholds = self._estimate_thresholds(comparison, values)
        limits = np.full(len(values), thresholds.get("", np.nan))
        for plate in thresholds.keys() & self.rows_by_plate.keys():
            limits[self.rows_by_plate[plate]] = thresholds[plate]
        self.applied.append(AppliedThreshold(gate, comparison, values, thresholds))
        return pd.arrays.BooleanArray(_OPERATORS[comparison.operator](values, limits), np.isnan(values))

    def _evaluate_quantity(self, quantity: Quantity) -> np.ndarray:
        if isinstance(quantity, Arithmetic):
            return _OPERATORS[quantity.operator](*map(self._evaluate_quantity, (quantity.left, quantity.right)))
        if not isinstance(quantity, str):
            return np.full(len(self.cells), quantity)
        if quantity not in self.cells or not is_numeric_dtype(self.cells[quantity]):
            raise MedmlError(f"'{quantity}' is not a number. Name a gate alone, and test text with `in [...]`.")
        return self.cells[quantity].to_numpy(float, na_value=np.nan)

    def _estimate_thresholds(self, comparison: Comparison, values: np.ndarray) -> dict[str, float]:
        method, parameter, is_reference = comparison.method, comparison.parameter, self.is_intact & np.isfinite(values)
        if method == Method.NUMBER or not len(values):
            return {"": parameter if method == Method.NUMBER else np.nan}
        if not is_reference.any():
            raise MedmlError(f"'{format_quantity(comparison.quantity)}' has no value to estimate a threshold from.")
        if method == Method.AUTO:
            return {"": estimate_threshold(values[is_reference], ">" in comparison.operator)}
        if (is_reference & self.is_negative).any():
            is_reference &= self.is_negative
        elif method == Method.PERCENTILE:
            raise MedmlError(
                "percentile(...) needs cells of negative controls, and there are none. Set screen.negative."
            )

        def estimate_from(sample: np.ndarray) -> float:
            if method == Method.PERCENTILE:
                return float(np.percentile(sample, parameter))
            return float(estimate_phase_boundaries(sample)[int(parameter)])

        samples = {plate: values[rows[is_reference[rows]]] for plate, rows in self.rows_by_plate.items()}
        sparse = [plate for plate, sample in samples.items() if len(sample) < MIN_REFERENCE_CELLS]
        if sparse and len(samples) > 1:
            warn(
                f"{method}: these plates have under {MIN_REFERENCE_CELLS} reference cells, and use the thresholds "
                f"of the whole study: {format_truncated_list(sparse)}."
            )
        pooled = estimate_from(values[is_reference]) if sparse else np.nan
        return {plate: pooled if plate in sparse else estimate_from(sample) for plate, sample in samples.items()}
