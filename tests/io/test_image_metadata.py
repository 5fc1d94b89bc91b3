"""Wells, frames and copies that only a file's metadata identifies."""

import struct
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile

from medml.config.images import Images
from medml.io.images import read_fields
from medml.io.layouts import scan_images
from medml.io.layouts.pattern_inference import AmbiguousLayoutError
from medml.steps.layout_check import validate_layout


def read_all_fields(path, **settings):
    images = Images(path=path, **settings)
    return [field for source in scan_images(images).sources for field in read_fields(images, source)]


def format_image(index, planes, names, **sizes):
    """`planes` has the TiffData attributes of each plane, and the index of its file in `names`."""
    attributes = " ".join(f'Size{axis}="{size}"' for axis, size in ({"C": 1, "Z": 1, "T": 1} | sizes).items())
    data = "".join(
        f'<TiffData {text}><UUID FileName="{names[file]}">urn:uuid:{file}</UUID></TiffData>' for text, file in planes
    )
    pixels = f'<Pixels DimensionOrder="XYCZT" Type="uint8" SizeX="8" SizeY="8" {attributes}>{data}</Pixels>'
    return f'<Image ID="Image:{index}">{pixels}</Image>'


def write_set(directory, names, body, page_count):
    """Each page is filled with its running number."""
    for index, name in enumerate(names):
        pages = np.arange(page_count * index, page_count * (index + 1), dtype=np.uint8).repeat(64).reshape(-1, 8, 8)
        xml = f'<?xml version="1.0"?><OME UUID="urn:uuid:{index}">{body}</OME>'
        tifffile.imwrite(directory / name, pages, description=xml, metadata=None, photometric="minisblack")


@pytest.mark.parametrize("names", [["a.ome.tif"], ["a.ome.tif", "b.ome.tif"]])
def test_ome_plate_gives_each_image_its_well(tmp_path, names):
    sample = '<Well Row="1" Column="{0}"><WellSample><ImageRef ID="Image:{0}"/></WellSample></Well>'
    page_count = 2 // len(names)
    images = [format_image(n, [(f'IFD="{n % page_count}"', n // page_count)], names) for n in (0, 1)]
    write_set(tmp_path, names, f"<Plate>{sample.format(1)}{sample.format(0)}</Plate>{''.join(images)}", page_count)
    assert [(field.well, field.channels["dna"][0, 0]) for field in read_all_fields(tmp_path)] == [
        ("B01", 0),
        ("B02", 1),
    ]


def test_wells_of_two_plates_in_one_ome_file_are_not_pooled(tmp_path):
    plate = '<Plate><Well Row="1" Column="1"><WellSample><ImageRef ID="Image:{}"/></WellSample></Well></Plate>'
    images = [format_image(index, [(f'IFD="{index}"', 0)], ["a.ome.tif"]) for index in (0, 1)]
    write_set(tmp_path, ["a.ome.tif"], plate.format(0) + plate.format(1) + "".join(images), 2)
    assert [(field.well, field.site) for field in read_all_fields(tmp_path)] == [("", "1"), ("", "2")]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["B2#1", "B2#2", "C11#1"], ["B02", "B02", "C11"]),
        (["G02_0000", "G02_0001", "G03_0000"], ["G02", "G02", "G03"]),
        (["P01_0000", "P02_0000", "P03_0000"], ["P01", "P02", "P03"]),
        (["P1", "P2", "P3"], [""] * 3),
        (["s1", "s2", "s3"], [""] * 3),
        (["B2", None, "edge"], [""] * 3),
    ],
)
def test_nd2_position_names_give_wells(tmp_path, monkeypatch, names, expected):
    """No library writes ND2, so the open file is a mock with the library's own metadata classes."""
    nd2 = pytest.importorskip("nd2")
    points = [nd2.structures.Position(nd2.structures.StagePosition(0, 0, 0), name=name) for name in names]
    loop = nd2.structures.XYPosLoop(3, 0, nd2.structures.XYPosLoopParams(False, points))
    file = SimpleNamespace(
        sizes={"P": 3, "Y": 8, "X": 8},
        experiment=[loop],
        metadata=SimpleNamespace(channels=None),
        is_rgb=False,
        read_frame=lambda index: np.full((8, 8), index, np.uint16),
    )
    monkeypatch.setattr(nd2, "ND2File", lambda path: nullcontext(file))
    (tmp_path / "a.nd2").write_bytes(bytes(64))
    fields = read_all_fields(tmp_path)
    assert [(field.well, field.channels["dna"][0, 0]) for field in fields] == list(zip(expected, range(3), strict=True))


def test_movie_that_continues_in_another_file_keeps_its_frame_numbers(tmp_path):
    names = ["a.ome.tif", "a_1.ome.tif"]
    planes = [(f'FirstT="{2 * file}" IFD="0" PlaneCount="2"', file) for file in (0, 1)]
    write_set(tmp_path, names, format_image(0, planes, names, T=4), 2)
    fields = [(field.movie, field.time, field.channels["dna"][0, 0]) for field in read_all_fields(tmp_path)]
    assert fields == [("a.ome.tif", str(frame + 1), frame) for frame in range(4)]


def test_ome_set_that_is_split_by_channel_stops_with_a_pattern(tmp_path):
    names = ["a0.ome.tif", "a1.ome.tif"]
    write_set(tmp_path, names, format_image(0, [(f'FirstC="{c}" IFD="0"', c) for c in (0, 1)], names, C=2), 1)
    settings = Images(path=tmp_path)
    with pytest.raises(AmbiguousLayoutError) as raised:
        validate_layout(settings, scan_images(settings).sources)
    (field,) = read_all_fields(tmp_path, pattern=raised.value.pattern, channels={"dna": "1", "gfp": "0"})
    assert [image[0, 0] for image in field.channels.values()] == [1, 0]


def write_lif(path, image_names):
    """Write an 8 x 8 image under each name, in the folder of well B2."""
    axes = "".join(
        f'<DimensionDescription DimID="{axis}" NumberOfElements="8" Origin="0" Length="7e-7" Unit="m" BitInc="0" '
        f'BytesInc="{stride}"/>'
        for axis, stride in ((1, 1), (2, 8))
    )
    channel = '<ChannelDescription DataType="0" ChannelTag="0" Resolution="8" Min="0" Max="255" BytesInc="0" BitInc="0" IsLUTInverted="0" LUTName="" Unit="" NameOfMeasuredQuantity=""/>'  # noqa: E501
    image = f"<Image><ImageDescription><Channels>{channel}</Channels><Dimensions>{axes}</Dimensions></ImageDescription></Image>"  # noqa: E501
    xml = "".join(
        f'<Element Name="{name}"><Data>{image}</Data><Memory Size="64" MemoryBlockID="{name}"/></Element>'
        for name in image_names
    )
    for name in ("2", "B", "TileScan 1", "project"):
        xml = f'<Element Name="{name}"><Data/><Children>{xml}</Children></Element>'
    xml = f'<LMSDataContainerHeader Version="2">{xml}</LMSDataContainerHeader>'
    data = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le")
    for index, name in enumerate(image_names):
        data += struct.pack("<IIBQBI", 0x70, 2 * len(name) + 14, 0x2A, 64, 0x2A, len(name))
        data += name.encode("utf-16-le") + bytes([index]) * 64
    path.write_bytes(data)


def test_lif_mosaic_is_read_only_without_its_tiles(tmp_path):
    pytest.importorskip("liffile")
    write_lif(tmp_path / "a.lif", ["R1", "R1_Merged", "R2_Merged"])
    fields = [(field.well, field.pixel_size, field.channels["dna"][0, 0]) for field in read_all_fields(tmp_path)]
    assert fields == [("B02", 0.1, 0), ("B02", 0.1, 2)]
