from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from medml.design.wells import (
    MAX_COLUMN_COUNT,
    MAX_ROW_COUNT,
    format_well_name,
    normalize_well_name,
    parse_well_position,
)
from medml.errors import MedmlError


@pytest.mark.parametrize("text", ["B3", "b03", " B003 ", "B - 03", "B:3", "r02c03", "Well-B003", "Ｂ３"])
def test_well_name_variants_are_normalized(text):
    assert normalize_well_name(text) == "B03"


def test_wells_of_384_and_1536_well_plates_are_parsed():
    assert parse_well_position("P24") == (15, 23)
    assert parse_well_position("AF48") == (31, 47)
    assert normalize_well_name("H12.d4") == "AF48"


@pytest.mark.parametrize("text", ["", "A", "12", "A0", "A73", "BA1", "A1B", "A1.5", "r00c01", "A١"])
def test_invalid_well_name_raises(text):
    with pytest.raises(MedmlError, match="is not a well"):
        normalize_well_name(text)


@given(
    st.integers(0, MAX_ROW_COUNT - 1),
    st.integers(0, MAX_COLUMN_COUNT - 1),
    st.integers(1, 4),
    st.sampled_from(["", " ", "-", "_"]),
)
def test_position_is_independent_of_padding_and_case(row, column, digit_count, separator):
    letters = format_well_name(row, column)[:-2]
    assert parse_well_position(f"{letters.lower()}{separator}{column + 1:0{digit_count}}") == (row, column)


@given(st.text(max_size=8) | st.text("AaBPRrCc019 .-²", max_size=7))
def test_arbitrary_text_normalizes_idempotently_or_raises_medml_error(text):
    with suppress(MedmlError):
        name = normalize_well_name(text)
        assert normalize_well_name(name) == name
