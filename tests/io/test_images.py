import errno
import os
import struct
import subprocess
import sys
import tracemalloc
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from medml.config.images import Images
from medml.errors import MedmlError, MedmlWarning
from medml.io.images import (
    InputUnavailableError,
    UnreadableImageError,
    get_mask_name,
    read_fields,
    read_mask,
    write_mask,
)
from medml.io.layouts import scan_images

TWO_CHANNELS = {"dna": "2", "gfp": "1"}


def generate_pixels(*shape, value_count=4096):
    return (
        np.random.default_rng(len(shape))
        .integers(0, value_count, (*shape, 20, 24))
        .astype(np.min_scalar_type(value_count - 1))
    )


def read_all_fields(path, projection="max", **settings):
    images = Images(path=path, **settings)
    return [field for source in scan_images(images).sources for field in read_fields(images, source, projection)]


def read_nuclear_channel(path, **settings):
    (field,) = read_all_fields(path, **settings)
    return field.channels["dna"]


def write_dib(path, image):
    data = struct.pack("<IiiHHI", 40, *image.shape[::-1], 1, 16, 0).ljust(52, b"\0") + image.astype("<u2").tobytes()
    path.write_bytes(bytes(4) + zlib.compress(data) if path.suffix == ".C01" else data)


@pytest.mark.parametrize("dtype", ["u1", ">u2", "i2", "u4", "f4"])
@pytest.mark.parametrize("options", [{}, {"compression": "lzw"}, {"compression": "zstd", "tile": (16, 16)}])
def test_tiff_preserves_values_and_dtype(tmp_path, dtype, options):
    image = generate_pixels(value_count=256).astype(dtype)
    tifffile.imwrite(tmp_path / "-a {b} 'ç' [1].TIFF", image, metadata=None, **options)
    assert_array_equal(read_nuclear_channel(tmp_path), image.astype(dtype[-2:]), strict=True)


@pytest.mark.parametrize("name", ["a.DIB", "a.C01"])
def test_cellomics_formats_preserve_values(tmp_path, name):
    write_dib(tmp_path / name, generate_pixels())
    assert_array_equal(read_nuclear_channel(tmp_path), generate_pixels())


@pytest.mark.parametrize("options", [{"imagej": True}, {"imagej": True, "truncate": True}, {"ome": True}, {}])
def test_hyperstack_is_split_by_time_and_projected(tmp_path, options):
    time_lapse = generate_pixels(2, 5, 2)
    tifffile.imwrite(tmp_path / "a.tif", time_lapse, metadata={"axes": "TZCYX"}, **options)
    first, second = read_all_fields(tmp_path, channels=TWO_CHANNELS)
    assert (first.time, second.time, second.site, get_mask_name(second)) == ("1", "2", "", "a_t2.tif")
    assert list(second.channels) == ["dna", "gfp"]
    assert_array_equal(second.channels["dna"], time_lapse[1, :, 1].max(axis=0))
    assert read_all_fields(tmp_path, "mean", channels=TWO_CHANNELS)[0].channels["gfp"] == pytest.approx(
        time_lapse[0, :, 0].mean(axis=0)
    )


def test_z_planes_in_separate_files_are_projected(tmp_path):
    for z, plane in enumerate(generate_pixels(3), 1):
        tifffile.imwrite(tmp_path / f"r01c01f01p0{z}-ch1sk1fk1fl1.tiff", plane)
    assert_array_equal(read_nuclear_channel(tmp_path), generate_pixels(3).max(axis=0))


def test_scenes_are_sites_and_dapi_channel_is_nuclear(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for scene in generate_pixels(2, 2):
            file.write(scene, metadata={"axes": "CYX", "Channel": {"Name": ["EGFP", "DAPI"]}})
    fields = read_all_fields(tmp_path)
    assert [(field.site, list(field.channels)) for field in fields] == [(site, ["dna", "egfp"]) for site in "12"]
    assert_array_equal(fields[1].channels["dna"], generate_pixels(2, 2)[1, 1])
    assert_array_equal(
        read_all_fields(tmp_path, channels={"dna": "egfp"})[0].channels["dna"], generate_pixels(2, 2)[0, 0]
    )


def test_invalid_scene_does_not_affect_other_scenes(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(generate_pixels())
        file.write(generate_pixels(2), metadata={"axes": "CYX"})
    images = Images(path=tmp_path, channels=TWO_CHANNELS)
    invalid, valid = read_fields(images, scan_images(images).sources[0], keep_going=True)
    assert "images.channels.dna is '2'" in invalid.error_message
    assert_array_equal(valid.channels["dna"], generate_pixels(2)[1])


def test_each_file_of_an_ome_set_is_read_once(tmp_path):
    planes = "".join(
        f'<TiffData FirstC="{c}" PlaneCount="2"><UUID FileName="A01_w{c}.ome.tif">urn:uuid:{c}</UUID></TiffData>'
        for c in (0, 1)
    )
    for c in (0, 1):
        xml = (
            f'<?xml version="1.0"?><OME UUID="urn:uuid:{c}"><Image><Pixels DimensionOrder="XYZCT" Type="uint16" '
            f'SizeX="24" SizeY="20" SizeZ="2" SizeC="2" SizeT="1">{planes}</Pixels></Image></OME>'
        )
        tifffile.imwrite(tmp_path / f"A01_w{c}.ome.tif", generate_pixels(2, 2)[c], description=xml, metadata=None)
    assert_array_equal(
        read_nuclear_channel(tmp_path, channels={"dna": "1", "gfp": "0"}), generate_pixels(2, 2)[1].max(axis=0)
    )


def create_ome_xml(*images, uuid=0):
    """Return OME-XML for two-channel images, each a tuple of both channel names and its pixel data element."""
    sizes = 'DimensionOrder="XYCZT" Type="uint16" SizeX="24" SizeY="20" SizeZ="1" SizeC="2" SizeT="1"'
    elements = [
        f'<Image><Pixels {sizes}><Channel Name="{first}"/><Channel Name="{second}"/>{data}</Pixels></Image>'
        for first, second, data in images
    ]
    return f'<?xml version="1.0"?><OME UUID="urn:uuid:{uuid}">{"".join(elements)}</OME>'


def test_ome_set_with_one_file_per_position_yields_each_position_once(tmp_path):
    data = '<TiffData PlaneCount="2"><UUID FileName="pos{0}.ome.tif">urn:uuid:{0}</UUID></TiffData>'
    for index, image in enumerate(generate_pixels(2, 2)):
        xml = create_ome_xml(*[("DAPI", "GFP", data.format(other)) for other in (0, 1)], uuid=index)
        tifffile.imwrite(tmp_path / f"pos{index}.ome.tif", image, description=xml, metadata=None)
    assert_array_equal([field.channels["dna"] for field in read_all_fields(tmp_path)], generate_pixels(2, 2)[:, 0])


def test_metadata_only_ome_image_does_not_shift_channel_names(tmp_path):
    xml = create_ome_xml(("DAPI", "GFP", "<MetadataOnly/>"), ("GFP", "DAPI", "<TiffData/>"))
    tifffile.imwrite(tmp_path / "a.ome.tif", generate_pixels(2), description=xml, metadata=None)
    assert_array_equal(read_nuclear_channel(tmp_path), generate_pixels(2)[1])


def test_ome_metadata_takes_precedence_over_imagej(tmp_path):
    xml = create_ome_xml(("GFP", "DAPI", "<TiffData/>"))
    tifffile.imwrite(tmp_path / "a.ome.tif", generate_pixels(2), description=xml, ome=False)
    with tifffile.TiffFile(tmp_path / "a.ome.tif", mode="r+") as tiff:
        tiff.pages.first.tags.getall(270)[1].overwrite("ImageJ=1.53\nimages=2\nchannels=2\n")
    assert_array_equal(read_nuclear_channel(tmp_path), generate_pixels(2)[1])


def test_phase_axis_is_not_a_site_axis(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", generate_pixels(5), metadata={"axes": "PYX"})
    with pytest.raises(MedmlError, match="5 steps along 'phase'"):
        read_all_fields(tmp_path)


def test_planes_stored_as_color_samples_keep_their_axis(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", generate_pixels(3), photometric="rgb", metadata={"axes": "TYX"})
    assert_array_equal(
        [field.channels["dna"] for field in read_all_fields(tmp_path, channels={"dna": "1"})], generate_pixels(3)
    )


def test_reduced_resolution_page_is_not_a_site(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(generate_pixels(value_count=256)[:7, :7], subfiletype=1, metadata=None)
        file.write(generate_pixels(), metadata=None)
    assert_array_equal(read_nuclear_channel(tmp_path), generate_pixels())


def test_metamorph_time_axis_can_be_overridden(tmp_path):
    path = tmp_path / "a.stk"
    planes = [number for ms in (0, 500) for number in (0, 1, 2460000, ms, 2460000, ms)]  # no z distance; two times
    tags = [(33628, "I", 2, (0, 0), True), (33629, "2I", 6, planes, True)]
    tifffile.imwrite(path, generate_pixels(2)[0], metadata=None, extratags=tags)
    data = path.read_bytes().replace(struct.pack("<HHI", 33629, 5, 6), struct.pack("<HHI", 33629, 5, 2))
    data = data.replace(struct.pack("<HHI", 33628, 4, 2), struct.pack("<HHI", 33628, 4, 1))
    path.write_bytes(data + generate_pixels(2)[1].tobytes())
    assert [field.time for field in read_all_fields(tmp_path)] == ["1", "2"]
    assert_array_equal(read_nuclear_channel(tmp_path, channels=TWO_CHANNELS), generate_pixels(2)[1])


@pytest.mark.parametrize("write_mode", ["plain", "shaped", "appended"])
def test_unidentified_axis_requires_configuration(tmp_path, write_mode):
    for pages in generate_pixels(2) if write_mode == "appended" else [generate_pixels(2)]:
        tifffile.imwrite(tmp_path / "a.tif", pages, append=True, metadata=None if write_mode == "plain" else {})
    with pytest.raises(MedmlError, match=r"a\.tif has 2 .*images\.axes") as raised:
        read_all_fields(tmp_path)
    assert not isinstance(raised.value, UnreadableImageError)
    assert_array_equal(read_nuclear_channel(tmp_path, axes="z"), generate_pixels(2).max(axis=0))
    assert_array_equal(read_nuclear_channel(tmp_path, channels=TWO_CHANNELS), generate_pixels(2)[1])
    assert [field.time for field in read_all_fields(tmp_path, axes="time")] == ["1", "2"]


def test_each_unidentified_axis_requires_a_role(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", generate_pixels(5, 2))
    with pytest.raises(MedmlError, match=r"images\.axes"):
        read_all_fields(tmp_path, axes="z")
    assert_array_equal(
        read_nuclear_channel(tmp_path, axes=["z", "channel"], channels=TWO_CHANNELS),
        generate_pixels(5, 2)[:, 1].max(axis=0),
    )


@pytest.mark.parametrize("tint", [(1, 1, 1), (0, 0, 1), (0, 1, 1), (0.2, 0.5, 1), (0, 0, 1, 1)])
@pytest.mark.parametrize("value_count", [256, 4096])
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_tinted_color_image_is_one_channel(tmp_path, tint, value_count, name):
    intensities = generate_pixels(value_count=value_count)
    imagecodecs.imwrite(tmp_path / name, np.round(intensities[..., None] * np.array(tint)).astype(intensities.dtype))
    assert_array_equal(read_nuclear_channel(tmp_path), intensities)


def test_tinted_jpeg_is_one_channel(tmp_path):
    spots = (200 * np.outer(*[np.sin(np.arange(96) / 6)] * 2) ** 4).astype(np.uint8)
    Image.fromarray(spots[..., None] * np.uint8([0, 0, 1])).save(tmp_path / "a.jpg", quality=85)
    assert np.corrcoef(read_nuclear_channel(tmp_path).ravel(), spots.ravel())[0, 1] > 0.97


@pytest.mark.parametrize("planar", [False, True])
def test_faint_second_channel_is_detected(tmp_path, planar):
    colors = (
        generate_pixels(3, value_count=256)
        // np.uint8([255, 1, 25])[:, None, None]
        * np.uint8([0, 1, 1])[:, None, None]
    )
    tifffile.imwrite(tmp_path / "a.tif", colors if planar else np.moveaxis(colors, 0, -1), photometric="rgb")
    with pytest.raises(MedmlError, match="green, blue"):
        read_all_fields(tmp_path)
    assert_array_equal(read_nuclear_channel(tmp_path, channels={"dna": "blue", "gfp": "2"}), colors[2])


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.bmp"])
def test_palette_is_applied(tmp_path, name):
    gray_values = np.random.default_rng(0).permutation(256).astype(np.uint8)
    image = Image.fromarray(generate_pixels(value_count=256))
    image.putpalette(gray_values.repeat(3).tobytes())
    image.save(tmp_path / name)
    assert_array_equal(read_nuclear_channel(tmp_path), gray_values[generate_pixels(value_count=256)])


@pytest.mark.parametrize(("value_count", "options"), [(256, {"imagej": True}), (256, {"ome": True}), (2**16, {})])
def test_display_lookup_table_is_not_applied(tmp_path, value_count, options):
    colors = np.random.default_rng(0).integers(0, 2**16, (3, value_count), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", generate_pixels(value_count=value_count), colormap=colors, **options)
    assert_array_equal(read_nuclear_channel(tmp_path), generate_pixels(value_count=value_count))


def test_nan_pixels_are_imputed_with_the_median(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.float32([[1, 2], [9, np.nan]]))
    with pytest.warns(MedmlWarning, match="not finite"):
        assert read_nuclear_channel(tmp_path)[1, 1] == 2


Z_STACK_OPTIONS = {"metadata": {"axes": "ZYX"}}
WRITERS = {
    "plain.tif": lambda path: tifffile.imwrite(path, generate_pixels()),
    "strips.tif": lambda path: tifffile.imwrite(path, generate_pixels(), compression="lzw", rowsperstrip=4),
    "pages.tif": lambda path: tifffile.imwrite(path, generate_pixels(5), compression="zlib", metadata=None),
    "imagej.tif": lambda path: tifffile.imwrite(path, generate_pixels(5), imagej=True, **Z_STACK_OPTIONS),
    "one_page.tif": lambda path: tifffile.imwrite(
        path, generate_pixels(5), imagej=True, truncate=True, **Z_STACK_OPTIONS
    ),
    "a.ome.tif": lambda path: tifffile.imwrite(path, generate_pixels(5), **Z_STACK_OPTIONS),
    "jpeg.tif": lambda path: tifffile.imwrite(path, generate_pixels(value_count=256), compression="jpeg"),
    "gray.png": lambda path: imagecodecs.imwrite(path, generate_pixels()),
    "color.png": lambda path: imagecodecs.imwrite(path, generate_pixels()[..., None].repeat(3, axis=2)),
    "a.jpg": lambda path: Image.fromarray(generate_pixels(value_count=256)).save(path),
    "a.C01": lambda path: write_dib(path, generate_pixels()),
}


@pytest.mark.parametrize("name", WRITERS)
def test_truncated_file_raises_or_is_read_completely(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    data, expected, error_count = path.read_bytes(), read_nuclear_channel(path, axes="z"), 0
    for length in np.linspace(0, len(data) - 1, 50).astype(int):
        path.write_bytes(data[:length])
        try:
            assert_array_equal(read_nuclear_channel(path, axes="z"), expected)
        except UnreadableImageError as error:
            error_count += name in str(error)
    assert error_count >= 40


def test_missing_or_mismatched_channel_is_unreadable(tmp_path):
    for name, image in {
        "A01_w1": generate_pixels(),
        "A02_w1": generate_pixels(),
        "A02_w2": generate_pixels()[:9],
    }.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", image)
    images = Images(path=tmp_path, channels=TWO_CHANNELS)
    for source, reason in zip(scan_images(images).sources, ["missing file for dna", "differ in size"], strict=True):
        with pytest.raises(UnreadableImageError, match=reason):
            next(read_fields(images, source))


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
def test_pixel_limit_is_checked_before_allocation(tmp_path, name):
    path = tmp_path / name
    imagecodecs.imwrite(path, generate_pixels())
    read_nuclear_channel(path)  # so that no import is counted below
    if name == "a.tif":
        with tifffile.TiffFile(path, mode="r+") as tiff:
            for tag in ("ImageWidth", "ImageLength"):
                tiff.pages.first.tags[tag].overwrite(60_000)
    else:
        data = path.read_bytes()
        header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + data[24:29]
        path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    tracemalloc.start()
    with pytest.raises(UnreadableImageError, match="60,000 x 60,000 pixels; the limit"):
        read_nuclear_channel(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7


def test_readers_are_lazy_and_missing_dependency_names_its_extra(tmp_path):
    (tmp_path / "a.nd2").touch()
    code = (
        "import sys; sys.modules['nd2'] = None\n"
        "from medml.config.images import Images; from medml.io.images import read_fields\n"
        "from medml.io.layouts import scan_images\n"
        "assert not {'tifffile', 'PIL', 'cv2', 'zarr', 'pandas'} & set(sys.modules)\n"
        "images = Images(path=sys.argv[1]); next(read_fields(images, scan_images(images).sources[0]))"
    )
    stderr = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True).stderr
    assert "MedmlError: Reading a.nd2" in stderr
    assert "pip install '.[formats]'" in stderr


def test_ome_zarr_plate_gives_wells_and_sites(tmp_path):
    zarr = pytest.importorskip("zarr")
    store = zarr.open_group(tmp_path / "p1.ome.zarr")
    for field_path, image in zip(["B/3/0", "C/11/0"], generate_pixels(2, 2), strict=True):
        group = store.create_group(field_path)
        group.create_array("0", data=image)
        pyramid = {"axes": [{"name": name} for name in "cyx"], "datasets": [{"path": "0"}]}
        group.attrs["ome"] = {"multiscales": [pyramid], "omero": {"channels": [{"label": "GFP"}, {"label": "DAPI"}]}}
    fields = read_all_fields(tmp_path)
    assert [(field.plate, field.well, field.site) for field in fields] == [("p1", "B03", "0"), ("p1", "C11", "0")]
    assert_array_equal(fields[1].channels["dna"], generate_pixels(2, 2)[1, 1])
    assert len({get_mask_name(field) for field in fields}) == 2
    assert scan_images(Images(path=tmp_path)).warnings == []


@pytest.fixture
def read_test_mask(tmp_path):
    (tmp_path / "masks").mkdir()
    tifffile.imwrite(tmp_path / "a.tif", generate_pixels())
    images = Images(path=tmp_path, masks=tmp_path / "masks")
    return lambda: read_mask(images, read_all_fields(tmp_path, masks=images.masks)[0])


@pytest.mark.parametrize("max_id", [300, 70_000])
def test_mask_round_trip_preserves_every_object(tmp_path, read_test_mask, max_id):
    label_image = np.arange(480).reshape(20, 24)
    label_image[label_image > 300] = 0
    write_mask(tmp_path / "masks" / "a.tif", np.where(label_image == 300, max_id, label_image))
    assert tifffile.imread(tmp_path / "masks" / "a.tif").max() == max_id
    assert_array_equal(read_test_mask(), label_image.astype(np.int32), strict=True)


@pytest.mark.parametrize("kind", ["binary", "palette", "color"])
def test_binary_palette_and_color_masks_are_read(tmp_path, read_test_mask, kind):
    label_image = np.zeros((20, 24), np.uint8)
    label_image[2:5, 2:5], label_image[9:14, 9:14] = 1, 2
    image = Image.fromarray(label_image > 0 if kind == "binary" else label_image)
    if kind != "binary":
        image.putpalette([0, 0, 0, 0, 0, 200, 200, 0, 0])
    (image.convert("RGB") if kind == "color" else image).save(tmp_path / "masks" / "a_cp_masks.png")
    assert_array_equal(read_test_mask(), label_image)


@pytest.mark.parametrize(
    ("mask", "reason"),
    [
        (None, "missing mask"),
        (generate_pixels()[:9], "24 x 9"),
        (generate_pixels() / 7, "whole numbers"),
        (generate_pixels(2), "several planes"),
    ],
)
def test_invalid_mask_is_unreadable(tmp_path, read_test_mask, mask, reason):
    if mask is not None:
        tifffile.imwrite(tmp_path / "masks" / "a.tif", mask)
    with pytest.raises(UnreadableImageError, match=reason):
        read_test_mask()


@pytest.fixture
def listed_plate(tmp_path):
    """Return the settings and the source of `images/plate/a.tif`, which has two time points."""
    (tmp_path / "images/plate").mkdir(parents=True)
    tifffile.imwrite(tmp_path / "images/plate/a.tif", generate_pixels(2), metadata={"axes": "TYX"})
    images = Images(path=tmp_path / "images")
    return images, scan_images(images).sources[0]


@pytest.mark.parametrize("name", ["images", "images/plate", "images/plate/a.tif"])
def test_path_that_vanishes_after_listing_is_unavailable(tmp_path, listed_plate, name):
    (tmp_path / name).rename(tmp_path / "unmounted")
    with pytest.raises(InputUnavailableError, match=r"plate/a\.tif .*run again") as raised:
        list(read_fields(*listed_plate, keep_going=True))
    assert not isinstance(raised.value, UnreadableImageError)
    (tmp_path / "unmounted").rename(tmp_path / name)
    assert len(list(read_fields(*listed_plate))) == 2


@pytest.mark.parametrize("is_wrapped", [False, True])
@pytest.mark.parametrize("method", ["tifffile.TiffFile.__init__", "tifffile.TiffPage.asarray"])
@pytest.mark.parametrize(
    ("code", "expected"),
    [
        *((code, InputUnavailableError) for code in (errno.EIO, errno.ESTALE, errno.ENOTCONN, errno.ETIMEDOUT)),
        *((code, UnreadableImageError) for code in (errno.EACCES, errno.EINVAL, errno.ENOENT)),
    ],
)
def test_only_file_system_failures_are_transient(listed_plate, monkeypatch, code, expected, method, is_wrapped):
    def raise_error(*args, **kwargs):
        error = OSError(code, os.strerror(code), "sibling.tif")
        if is_wrapped:
            raise RuntimeError("decoding failed") from error
        raise error

    monkeypatch.setattr(method, raise_error)
    with pytest.raises(expected, match=r"a\.tif"):
        list(read_fields(*listed_plate))


@pytest.mark.parametrize(
    ("names", "reason"), [(["a.tif", "b.tif"], "for a.tif"), (["A01_w1.tif", "A02_w1.tif"], "for dna")]
)
def test_dangling_symlink_is_transient_only_if_it_resolved_when_listed(tmp_path, names, reason):
    (tmp_path / "images").mkdir()
    tifffile.imwrite(tmp_path / "target.tif", generate_pixels())
    for name, target in zip(names, ["absent.tif", "target.tif"], strict=True):
        (tmp_path / "images" / name).symlink_to(tmp_path / target)
    images = Images(path=tmp_path / "images")
    dangling, resolved = scan_images(images).sources
    assert dangling.image == names[0]
    with pytest.raises(UnreadableImageError, match=f"missing file {reason}"):
        next(read_fields(images, dangling))
    assert_array_equal(next(read_fields(images, resolved)).channels["dna"], generate_pixels())
    (tmp_path / "target.tif").unlink()
    with pytest.raises(InputUnavailableError, match=names[1]):
        next(read_fields(images, resolved))


def test_absent_sibling_of_an_ome_set_is_not_transient(tmp_path):
    data = '<TiffData PlaneCount="2"><UUID FileName="pos{0}.ome.tif">urn:uuid:{0}</UUID></TiffData>'
    xml = create_ome_xml(*[("DAPI", "GFP", data.format(index)) for index in (0, 1)])
    tifffile.imwrite(tmp_path / "pos0.ome.tif", generate_pixels(2), description=xml, metadata=None)
    assert_array_equal(read_nuclear_channel(tmp_path), generate_pixels(2)[0])


def test_zarr_store_that_vanishes_between_frames_is_unavailable(tmp_path):
    group = pytest.importorskip("zarr").open_group(tmp_path / "a.zarr")
    group.create_array("0", data=generate_pixels(2), chunks=(1, 20, 24))
    group.attrs["multiscales"] = [{"axes": list("tyx"), "datasets": [{"path": "0"}]}]
    images = Images(path=tmp_path)
    fields = read_fields(images, scan_images(images).sources[0], keep_going=True)
    assert_array_equal(next(fields).channels["dna"], generate_pixels(2)[0])
    (tmp_path / "a.zarr").rename(tmp_path / "unmounted")
    with pytest.raises(InputUnavailableError, match=r"a\.zarr"):
        next(fields)


def test_mask_directory_that_vanishes_is_unavailable(tmp_path):
    (tmp_path / "masks").mkdir()
    tifffile.imwrite(tmp_path / "a.tif", generate_pixels())
    write_mask(tmp_path / "masks/a.tif", generate_pixels())
    images = Images(path=tmp_path, masks=tmp_path / "masks")
    (field,) = read_all_fields(tmp_path, masks=images.masks)
    (tmp_path / "masks").rename(tmp_path / ".unmounted")
    with pytest.raises(InputUnavailableError, match="masks became unavailable"):
        read_mask(images, field)
