import numpy as np
import pandas as pd
import pytest

from medml.design.well_keys import WellKeyRule, infer_well_key_rule, parse_times
from medml.errors import MedmlError, MedmlWarning

WELLS = pd.DataFrame({"plate": "1", "well": [f"A{index:02}" for index in range(1, 13)]})


def test_times_with_units_are_hours():
    texts = pd.Series(["30 min", "1,5h", "Day 2", "1h30m", "00:45:00", "7", "T3", "late", "2 mg"])
    np.testing.assert_array_equal(parse_times(texts), [0.5, 1.5, 48, 1.5, 0.75, 7, 3, np.nan, np.nan])


def test_replicate_column_separates_plates_only_if_it_varies_within_wells():
    rows = WELLS.merge(pd.Series(["1", "2"], name="Replicate"), how="cross")
    assert set(infer_well_key_rule(rows, None).apply(rows)["plate"]) == {"1 (Replicate 1)", "1 (Replicate 2)"}
    assert infer_well_key_rule(rows.assign(plate=rows["Replicate"]), None) == WellKeyRule()


def test_unexplained_column_within_wells_raises():
    with pytest.raises(MedmlError, match=r"screen\.replicate: reader"):
        infer_well_key_rule(WELLS.merge(pd.Series(["old", "new"], name="reader"), how="cross"), None)


@pytest.mark.parametrize(("cycle_count", "expected"), [(1, {""}), (3, {"0", "600", "1200"})])
def test_read_times_are_grouped_into_cycles(cycle_count, expected):
    rows = pd.concat(
        [WELLS.assign(time=(600 * cycle + WELLS.index).astype(str)) for cycle in range(cycle_count)], ignore_index=True
    )
    with pytest.warns(MedmlWarning, match="was read"):
        assert set(infer_well_key_rule(rows, None).apply(rows)["time"]) == expected


def test_wells_fixed_at_two_times_keep_them():
    assert not infer_well_key_rule(WELLS.assign(time=["24", "48"] * 6), None).has_read_times
