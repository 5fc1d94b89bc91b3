"""What is reported of thresholds: their values, the histograms of their features, and cells on both sides."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from medml.gates.density import estimate_cofactor
from medml.gates.evaluation import AppliedThreshold
from medml.gates.syntax import PHASES, Method, format_quantity

BIN_COUNT = 60
EXAMPLE_COUNT = 12
_THRESHOLD_COLUMNS = ["gate", "feature", "operator", "method", "plate", "threshold"]
_HISTOGRAM_COLUMNS = ["gate", "feature", "plate", "from", "to", "count", "cofactor"]


def tabulate_thresholds(applied: Sequence[AppliedThreshold]) -> pd.DataFrame:
    """Return a row per comparison and plate. `plate` is "" for a threshold of the whole study."""
    rows = [
        (each.gate, format_quantity(each.comparison.quantity), each.comparison.operator, each.comparison.method, *item)
        for each in applied
        for item in each.thresholds.items()
    ]
    return pd.DataFrame(rows, columns=_THRESHOLD_COLUMNS).astype({"method": "str"})


def tabulate_histograms(applied: Sequence[AppliedThreshold], plates: np.ndarray, is_intact: np.ndarray) -> pd.DataFrame:
    """Return a histogram per gate, feature and plate that has its own thresholds. The phases share one.

    Bins are equal on the scale asinh(x / cofactor), or on a linear one if the cofactor is 0.
    """
    groups: dict[tuple[str, str, str], tuple[np.ndarray, list[float]]] = {}
    for each in applied:
        gate = Method.CELL_CYCLE.value if each.comparison.method == Method.CELL_CYCLE else each.gate
        for plate, threshold in each.thresholds.items():
            key = gate, format_quantity(each.comparison.quantity), plate
            groups.setdefault(key, (each.values, []))[1].append(threshold)
    rows, rows_by_plate = [], pd.Series(plates).groupby(plates).indices
    for key, (values, thresholds) in groups.items():
        selected = rows_by_plate[key[2]] if key[2] else slice(None)
        if len(sample := values[selected][is_intact[selected] & np.isfinite(values[selected])]):
            counts, edges, cofactor = _compute_histogram(sample, thresholds)
            rows += [(*key, *row, cofactor) for row in zip(edges[:-1], edges[1:], counts, strict=True)]
    return pd.DataFrame(rows, columns=_HISTOGRAM_COLUMNS)


def _compute_histogram(values: np.ndarray, thresholds: list[float]) -> tuple[np.ndarray, np.ndarray, float]:
    """The bins span `thresholds`, and the outer ones include the most extreme 0.1% of `values`."""
    low, high = np.quantile(values, [0.001, 0.999], method="nearest")
    low, high = min(low, *thresholds), max(high, *thresholds)
    if not (values % 1).any() and high - low <= BIN_COUNT:
        edges, cofactor = np.arange(np.floor(low), np.ceil(high) + 2) - 0.5, 0.0
    else:
        cofactor = estimate_cofactor(values)
        start, stop = np.arcsinh(np.array([low, high]) / cofactor)
        margin = 0.03 * (stop - start) or 0.1
        edges = cofactor * np.sinh(np.linspace(start - margin, stop + margin, BIN_COUNT + 1))
    return np.histogram(values.clip(low, high), edges)[0], edges, cofactor


def select_example_cells(
    applied: Sequence[AppliedThreshold], flags: pd.DataFrame, plates: np.ndarray, is_intact: np.ndarray
) -> pd.DataFrame:
    """Return the `row` of cells on each `side` of each threshold, from the nearest to the median, and of each phase.

    `comparison` numbers the thresholds, as a gate may have several for one `feature`.
    """
    rows: list[tuple[str, int, str, str, int]] = []
    phases = [each.gate for each in applied if each.comparison.method == Method.CELL_CYCLE]
    for phase in PHASES if phases else ():
        members = np.random.default_rng(0).permutation(np.flatnonzero(flags[phase].to_numpy() & is_intact))
        rows += [(Method.CELL_CYCLE.value, -1, "", phase, row) for row in members[:EXAMPLE_COUNT]]
    for index, each in enumerate(applied):
        if each.comparison.method == Method.CELL_CYCLE:
            continue
        excess = each.values - pd.Series(plates).map(each.thresholds).fillna(each.thresholds.get("", np.nan)).to_numpy()
        is_above = excess >= 0 if each.comparison.operator in (">=", "<", "==", "!=") else excess > 0
        for side, is_member in (("below", ~is_above), ("above", is_above)):
            members = np.flatnonzero(is_member & is_intact & np.isfinite(excess))
            ranks = (np.linspace(0, 1, EXAMPLE_COUNT) ** 3 * len(members) / 2).astype(int) + np.arange(EXAMPLE_COUNT)
            selected = members[np.argsort(np.abs(excess[members]), kind="stable")[ranks[ranks < len(members)]]]
            rows += [(each.gate, index, format_quantity(each.comparison.quantity), side, row) for row in selected]
    table = pd.DataFrame(rows, columns=["gate", "comparison", "feature", "side", "row"])
    return table.astype({"gate": "str", "comparison": int, "feature": "str", "side": "str", "row": int})
