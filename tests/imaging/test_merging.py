import numpy as np
import pytest
from scipy.special import logit

from medml.imaging.merging import find_instances
from medml.imaging.network import LOGIT_SCALE, Maps

Y, X = np.mgrid[-15:15, -30:30]


def make_maps(foreground, distance, contact):
    probabilities = (np.clip(np.float64(values), 0.001, 0.999) for values in (foreground, distance, contact))
    return Maps(*((LOGIT_SCALE * logit(values)).astype(np.int16) for values in probabilities))


@pytest.mark.parametrize(
    ("contact", "saddle", "expected_count"),
    [(0.0, 0.8, 1), (0.9, 0.8, 2), (0.0, 0.1, 2)],
    ids=["neither", "contact", "saddle"],
)
def test_two_peaks_are_separated_by_a_contact_or_a_deep_saddle(contact, saddle, expected_count):
    radius = np.hypot(Y, abs(X) - 10)
    maps = make_maps(radius < 12, 0.9 - (0.9 - saddle) * radius / 10, contact * (abs(X) < 2))
    labels = find_instances(maps, 20)
    assert labels.max() == expected_count
    np.testing.assert_array_equal(labels > 0, radius < 12)


def test_small_basin_between_two_nuclei_does_not_join_them():
    radius = np.hypot(Y, abs(X) - 10)
    is_bridge = np.hypot(Y - 5, X) < 2
    distance = np.where(is_bridge, 0.85 - 0.01 * np.hypot(Y - 5, X), 0.9 - 0.01 * radius)
    labels = find_instances(make_maps(radius < 14, distance, 0.9 * ((abs(X) < 2) & (abs(Y - 5) > 3))), 20)
    assert labels.max() == 2
    assert labels[15, 20] != labels[15, 40]
