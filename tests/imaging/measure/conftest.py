import numpy as np
import pytest
import tifffile
from scipy import ndimage
from skimage.measure import regionprops

from medml.imaging.measure import measure_objects


def make_edge_case_labels():
    """Return a pixel, lines, a hole, a disconnected object, adjacent objects, sparse ids and objects on the border."""
    labels = np.zeros((60, 70), np.int32)
    labels[3, 3] = 1
    labels[3, 8:11] = 2
    labels[8:13, 3] = 5
    labels[range(8, 15), range(8, 15)] = 6
    labels[20:33, 4:19] = 300
    labels[24:28, 8:13] = 0
    labels[25, 10] = 301
    labels[40:44, 2:6] = labels[50:53, 12:19] = labels[47, 30] = 9
    labels[0:9, 50:70] = 70000
    labels[9:20, 55:66] = 11
    labels[52:60, 60:70] = 2_000_000_000
    labels[25:45, 35:55][np.random.default_rng(0).random((20, 20)) < 0.6] = 12
    return labels


@pytest.fixture(scope="session", params=["real", "edge cases", "filled"])
def field(request):
    """A label image and a 12-bit image."""
    if request.param == "real":
        directory = request.getfixturevalue("reference") / "images" / "timing"
        crop = np.s_[300:560, 400:700]
        labels, image = (tifffile.imread(directory / name)[crop] for name in ("vitra_labels.tif", "vitra.tif"))
        return labels, image.astype(np.uint16) * 16
    labels = make_edge_case_labels() if request.param == "edge cases" else np.ones((23, 31), np.int32)
    noise = np.random.default_rng(1).uniform(0, 3000, labels.shape)
    return labels, (ndimage.gaussian_filter(noise, 0.8) + 1000 * (labels > 0)).astype(np.uint16)


@pytest.fixture(scope="session")
def table(field):
    labels, image = field
    return measure_objects(labels, {"dna": image})


@pytest.fixture(scope="session")
def regions(field):
    """scikit-image's regions, in the table's order."""
    labels, image = field
    ranks = np.searchsorted(np.union1d(labels, 0), labels)
    return regionprops(ranks, image.astype(float))


@pytest.fixture
def assert_matches(table, regions):
    """A function that asserts that `columns` equal `expected(region)` for each region, within `tolerance`."""

    def assert_close(columns, expected, tolerance=1e-6):
        np.testing.assert_allclose(table[columns], [expected(r) for r in regions], rtol=tolerance, atol=tolerance)

    return assert_close
