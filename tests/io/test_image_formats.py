"""Real files, compared with what each format's library reads."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageSequence

from medml.config.images import Images
from medml.errors import MedmlError
from medml.io.images import UnreadableImageError, read_fields
from medml.io.layouts import scan_images

AXES = {
    "ome_2ch_pyramid.ome.tiff": "CYX",
    "ome_czyx_artificial.ome.tiff": "CZYX",
    "ome_lzw_16bit.ome.tif": "YX",
    "imagej_3ch_16bit_bbbc022.tif": "CYX",
    "imagej_2ch_8bit.tif": "CYX",
    "imagej_zstack.tif": "ZYX",
    "imagej_rgb_48bit.tif": "YXC",
    "imagej_tzcyx_artificial.tif": "TZCYX",
    "lzw_16bit.tiff": "YX",
    "metamorph_16bit.tif": "YX",
    "palette_8bit.tif": "YX",
    "Projection-Mix_E07_s1_w1E94C24BD-45E4-450A-9919-257C714278F7.tif": "YX",
    "rgb.JPG": "YXC",
    "rgba_histology.png": "YXC",
    "dapi_gfp.czi": "TCYX",
    "cell_division_tzc.czi": "TCZYX",
    "multichannel.nd2": "CYX",
    "timelapse.nd2": "TYX",
    "zstack.nd2": "ZYX",
    "tubhiswt_v04.ome.zarr": "TCZYX",
}
EXTRAS = {".czi": "czifile", ".nd2": "nd2", ".zarr": "zarr", ".lif": "liffile"}


@pytest.fixture
def formats_directory(reference):
    return reference / "images" / "formats"


def read_all_fields(path, **settings):
    if path.suffix in EXTRAS:
        pytest.importorskip(EXTRAS[path.suffix])
    images = Images(path=path, **settings)
    return [field for source in scan_images(images).sources for field in read_fields(images, source)]


def read_with_library(path):
    if path.name == "imagej_2ch_8bit.tif":  # tifffile.imread takes its planes to be adjacent, and they are not
        with Image.open(path) as image:
            return np.array([np.array(page) for page in ImageSequence.Iterator(image)])
    library = pytest.importorskip(EXTRAS.get(path.suffix, "tifffile" if "tif" in path.suffix else "imagecodecs"))
    if path.suffix == ".zarr":
        return library.open_array(path / "0", mode="r")[:]
    if path.suffix != ".czi":
        return library.imread(path)
    with library.CziFile(path, squeeze=False) as file:
        return file.scenes[0].asarray()[..., 0]


@pytest.mark.parametrize(("name", "axes"), AXES.items())
def test_pixels_equal_those_of_the_format_library(formats_directory, name, axes):
    absent = "".join(axis for axis in "TZC" if axis not in axes)
    expected = np.einsum(
        f"{absent}{axes}->TZCYX", read_with_library(formats_directory / name)[(None,) * len(absent)]
    ).max(axis=1)
    actual = read_all_fields(
        formats_directory / name, channels={f"c{index}": str(index + 1) for index in range(expected.shape[1])}
    )
    assert_array_equal(np.array([list(field.channels.values()) for field in actual]), expected, strict=True)


def test_metadata_provides_wells_and_the_nuclear_channel(formats_directory):
    wells = read_all_fields(formats_directory / "two_wells.czi")
    assert [(field.well, field.channels["dna"].shape) for field in wells] == [("D06", (440, 544)), ("D07", (440, 544))]
    assert_array_equal(
        read_all_fields(formats_directory / "multichannel.nd2")[0].channels["dna"],
        read_with_library(formats_directory / "multichannel.nd2")[1],
    )


@pytest.mark.parametrize(
    ("name", "channels"), [("mosaic", {"a": "GFP", "b": "DAPI"}), ("color", {"r": "1", "g": "2", "b": "3"})]
)
def test_czi_pixels_equal_those_of_the_vendor_library(name, channels):
    """Zeiss's pylibCZIrw 6.1 wrote these files of random pixels, and read them into expected.npz.

    The mosaic has two scenes of overlapping tiles in a cross, and one plane lacks a tile.
    """
    directory = Path(__file__).with_name("czi")
    actual = [list(field.channels.values()) for field in read_all_fields(directory / f"{name}.czi", channels=channels)]
    with np.load(directory / "expected.npz") as expected:
        assert_array_equal(np.array(actual), expected[name], strict=True)


def test_unidentified_axes_require_configuration(formats_directory):
    for name in ("jpeg_multipage_nuclei.tif", "wavelength_sweep.lif"):
        with pytest.raises(MedmlError, match=r"images\.axes"):
            read_all_fields(formats_directory / name)
    pages = read_all_fields(formats_directory / "jpeg_multipage_nuclei.tif", axes="site")
    assert_array_equal(
        [field.channels["dna"] for field in pages], read_with_library(formats_directory / "jpeg_multipage_nuclei.tif")
    )
    sweeps = read_all_fields(formats_directory / "wavelength_sweep.lif", axes="channel", channels={"dna": "7"})
    assert [(field.site, field.time) for field in sweeps] == [("1", ""), ("2", ""), ("3", "1"), ("3", "2")]
    assert_array_equal(sweeps[0].channels["dna"], read_with_library(formats_directory / "wavelength_sweep.lif")[6])


def test_thumbnail_is_ignored(formats_directory):
    actual = scan_images(Images(path=formats_directory))
    assert len(actual.sources) == len(AXES) + 3
    assert actual.ignored["thumbnail"] == [path.name for path in formats_directory.glob("*_thumb*")]


@pytest.mark.parametrize("name", ["cell_division_tzc.czi", "zstack.nd2", "wavelength_sweep.lif"])
@pytest.mark.parametrize("fraction", [0.1, 0.6])
def test_truncated_container_is_unreadable(formats_directory, tmp_path, name, fraction):
    data = (formats_directory / name).read_bytes()
    (tmp_path / name).write_bytes(data[: int(fraction * len(data))])
    with pytest.raises(UnreadableImageError, match=name):
        read_all_fields(tmp_path / name, axes="channel", channels={"dna": "1"})


def test_reference_directories_are_parsed_by_pattern(reference):
    directory_pattern = r"(?P<plate>[^/]+)/Well-(?P<well>\w+)/(?P<channel>\w+)"
    actual = scan_images(Images(path=reference / "images/imagehts_submorph/images", pattern=directory_pattern))
    assert (len(actual.sources), actual.channels) == (12, ["dna", "fitc", "tritc"])
    assert {source.plate for source in actual.sources} == {"PK-10B-pl1", "PK-11B-pl1"}
    assert scan_images(Images(path=reference / "images/imagehts_submorph/images")).sources == actual.sources
    file_pattern = r"Channel(?P<channel>\d)-\d+-(?P<row>[A-H])-(?P<column>\d+)"
    actual = scan_images(
        Images(path=reference / "images/bbbc013_translocation/images", pattern=file_pattern, channels={"dna": "2"})
    )
    assert [source.well for source in actual.sources] == [f"{r}{c:02}" for r in "ABCDEFGH" for c in range(1, 13)]
