import re
from itertools import product
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from medml.config.imaging import Family
from medml.errors import MedmlError
from medml.imaging.measure import FAMILIES, POSITION_COLUMNS, measure_columns, measure_objects, objects

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
ONES = np.ones((4, 4), np.int32)


def drop_position(table):
    return table.drop(columns=list(POSITION_COLUMNS))


def test_table_has_one_row_per_label(field, table):
    assert table["object"].tolist() == [label for label in np.unique(field[0]) if label]
    assert tuple(table.columns[:4]) == POSITION_COLUMNS
    assert (drop_position(table).dtypes == np.float64).all()
    assert np.isfinite(drop_position(table)).all(axis=None)


@given(
    arrays(np.uint8, (6, 7), elements=st.integers(0, 4)),
    arrays(
        np.float32, (2, 6, 7), elements=st.floats(-(2.0**20), 2.0**20, width=32) | st.sampled_from([np.nan, np.inf])
    ),
)
def test_features_are_finite_for_any_pixel_values(labels, images):
    columns = measure_columns(labels, {"dna": images[0], "gfp": images[1]})
    assert [name for name, column in columns.items() if not np.isfinite(column).all()] == []


@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.float64, ">u2"])
def test_features_are_independent_of_dtype_and_memory_layout(field, table, dtype):
    labels, image = field
    converted = np.asfortranarray(image.astype(dtype))
    converted.flags.writeable = False
    pd.testing.assert_frame_equal(
        measure_objects(labels.astype(np.float64), {"dna": converted}), table, check_exact=True
    )


@pytest.mark.parametrize("transform", [np.rot90, np.fliplr, np.transpose])
def test_features_are_invariant_to_rotation_and_reflection(field, table, transform):
    labels, image = field
    transformed = measure_objects(transform(labels), {"dna": transform(image)})
    differs = ~np.isclose(drop_position(transformed), drop_position(table), rtol=1e-3, atol=1e-3)
    assert drop_position(table).columns[differs.any(axis=0)].tolist() == []


def test_only_columns_in_camera_counts_scale_with_gain(field, table):
    labels, image = field
    scaled = measure_objects(labels, {"dna": image * 4.0})
    counts = table.filter(regex="^(lightness|intensity_.*|(edge|ring)_(mean|sd))$").columns
    scaled[counts] /= 4
    pd.testing.assert_frame_equal(scaled, table)


def test_features_are_independent_of_label_order_and_batch_size(field, table, monkeypatch):
    labels, image = field
    monkeypatch.setattr(objects, "BATCH_PIXELS", 9000)
    reversed_ids = np.where(labels, labels.max() + 1 - labels, 0)
    actual = measure_objects(reversed_ids, {"dna": image})[::-1]
    np.testing.assert_allclose(drop_position(actual), drop_position(table), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_single_family_matches_full_table(field, table, family):
    actual = measure_objects(field[0], {"dna": field[1]}, [family])
    assert len(actual.columns) > 7
    pd.testing.assert_frame_equal(actual, table[actual.columns], check_exact=True)


def test_config_lists_the_same_families():
    assert get_args(Family) == FAMILIES


def test_second_channel_correlation_is_independent_of_families(field):
    labels, dna = field
    channels = {"dna": dna, "gfp": np.roll(dna, 3, axis=1)}
    without_ring, with_ring = (measure_objects(labels, channels, families) for families in ([], ["ring"]))
    pd.testing.assert_frame_equal(without_ring, with_ring[without_ring.columns], check_exact=True)


def test_base_columns_need_no_family():
    columns = measure_columns(ONES, {"dna": ONES, "gfp": ONES}, [])
    assert list(columns)[4:] == ["area", "lightness", "eccentricity", "gfp_lightness", "gfp_correlation"]


def test_empty_label_image_gives_same_columns_and_no_rows():
    channels = {"dna": ONES, "gfp": ONES}
    pd.testing.assert_frame_equal(measure_objects(0 * ONES, channels), measure_objects(ONES, channels)[:0])


@pytest.mark.parametrize(
    ("labels", "channels", "families", "message"),
    [
        (ONES, {"dna": ONES}, ["textures"], "Did you mean 'texture'"),
        (ONES, {}, None, "nuclear stain"),
        (ONES, ONES, None, "nuclear stain"),
        (ONES, {"dna": ONES[1:]}, None, r"'dna' has shape \(3, 4\)"),
        (ONES[None], {"dna": ONES[None]}, None, "2-D"),
        (-ONES, {"dna": ONES}, None, "must be integers"),
        (ONES / 2, {"dna": ONES}, None, "must be integers"),
        (ONES * np.int64(2**32 + 1), {"dna": ONES}, None, "must be integers"),
        (ONES, {"dna": ONES, "ring": ONES}, None, "'ring' would duplicate the column 'ring_variation'"),
    ],
)
def test_invalid_argument_raises(labels, channels, families, message):
    with pytest.raises(MedmlError, match=message):
        measure_objects(labels, channels, families)


def expand_braces(pattern):
    """Expand 'a_{1,2}' to a_1 and a_2."""
    return map("".join, product(*(part.split(",") for part in re.split("[{}]", pattern))))


def test_manual_defines_exactly_the_measured_columns():
    page = (Path(__file__).parents[3] / "docs/reference/features.md").read_text()
    cells = re.findall(r"^\| (`.*?) \|", page[page.index("## Basic columns") :], re.MULTILINE)
    defined = {name for cell in cells for pattern in re.findall("`(.*?)`", cell) for name in expand_braces(pattern)}
    columns = set(measure_columns(ONES, {"dna": ONES, "<channel>": ONES}))
    assert defined - columns == set()
    assert {name for name in columns - defined if name.removeprefix("<channel>_") not in defined} == set()
