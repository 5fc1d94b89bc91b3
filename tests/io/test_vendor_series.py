"""Vendors' layouts, inferred layouts and ambiguous ones. Scanning reads only paths, so the files are empty."""

import json
import re
from itertools import product

import pytest

from medml.config.images import Images
from medml.io.layouts import scan_images
from medml.io.layouts.pattern_inference import AmbiguousLayoutError

NUMBERED = {"channels": {"dna": "1", "gfp": "2"}}


def scan_template(root, template, **settings):
    """Create a file for each combination of the alternatives in the braces of `template`."""
    pieces = [text.split(",") if index % 2 else [text] for index, text in enumerate(re.split(r"\{(.*?)\}", template))]
    for name in map("".join, product(*pieces)):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return scan_images(Images(path=root, **settings))


def count_values(inventory):
    """Return the numbers of fields, plates, wells, movies, channels and z planes."""
    sources = inventory.sources
    counts = [len({getattr(source, key) for source in sources} - {""}) for key in ("plate", "well", "movie")]
    return len(sources), *counts, len(sources[0].files), len(next(iter(sources[0].files.values())))


@pytest.mark.parametrize(
    ("template", "settings", "layout", "expected"),
    [
        ("B - {2,3}(fld 1 z {1,2}- time {1,2} - 0 ms).tif", {}, "IN Cell", (4, 1, 2, 2, 1, 2)),
        ("{B2,B3}_01_{1_1_DAPI,2_1_GFP}_00{1,2}.tif", {}, "Cytation", (4, 1, 2, 2, 2, 1)),
        ("{Image,Projection}/W001{4,5}F0001T0001Z001C{1,2}.tif", NUMBERED, "Yokogawa CQ1", (2, 1, 0, 0, 2, 1)),
        (
            "P_B0{2,3}_T0001F001L01{A01Z01C01,A02Z01C02,A03Z01C02}.tif",
            {"channels": {"dna": "C01", "a": "A02", "b": "A03"}},
            "Yokogawa",
            (2, 1, 2, 0, 3, 1),
        ),
        ("P_{B02_T0001F001L01A01,B03_T0001F001L02A02}Z01C01.tif", {}, "Yokogawa", (2, 1, 2, 0, 1, 1)),
        (
            "a_1/experiment/{timepoint0/a_t0,timepoint1/a_t1}_B02_s0_w0_z0.tif",
            {},
            "ImageXpress HCS.ai",
            (2, 1, 1, 1, 1, 1),
        ),
        (
            "a/experiment{,_z_stack,_montage}/timepoint0/a_t0_B02_s0_w0_z{0,1}.tif",
            {},
            "ImageXpress HCS.ai",
            (1, 1, 1, 0, 1, 2),
        ),
        ("P/TimePoint_1/ZStep_{0,1,2}/P_B02_s1_w1.TIF", {}, "ImageXpress", (1, 1, 1, 0, 1, 2)),
        ("s_Plate_{R,D,M}_p0{0,1}_z0{0,1}_0_B02f00d{1,2}.TIF", NUMBERED, "EVOS", (2, 1, 1, 1, 2, 2)),
        ("Pos{0,1}/img_00000000{0,1}_{DAPI,GFP}_00{0,1}.tif", {}, "Micro-Manager", (4, 1, 0, 2, 2, 2)),
        (
            "B{2,3}-Site_0/img_channel00{1,2}_position000_time000000000_z000.tif",
            NUMBERED,
            "Micro-Manager",
            (2, 1, 2, 0, 2, 1),
        ),
        ("run_MMStack_B{2,3}-Site_{0,1}.ome.tif", {}, "Micro-Manager", (4, 1, 2, 0, 1, 1)),
        ("{a,b}_w{1CSU_DAPI,2CSU_GFP}_s{1,2}_t{1,2}.TIF", {}, "MetaMorph", (8, 1, 0, 4, 2, 1)),
        ("run_w{1,2}_s{1,2}_t{1,2}.TIF", NUMBERED | {"pattern": "metamorph"}, "MetaMorph", (4, 1, 0, 2, 2, 1)),
        ("run_s{1,2}_t{1,2}.STK", {"pattern": "metamorph"}, "MetaMorph", (4, 1, 0, 2, 1, 1)),
        ("run_s{1,2}_t{1,2}.STK", {}, "pattern", (4, 1, 0, 2, 1, 1)),
        ("ch{1,2}/C0{1,2}_s{1,2}_x.tif", NUMBERED, "pattern", (4, 1, 2, 0, 2, 1)),
        ("{DAPI,Texas_Red}_{ctrl,drug_10uM}.tif", {}, "pattern", (2, 1, 0, 0, 2, 1)),
        ("e_{B02,C03}_w{1DAPI,2GFP}_s{1,2}.TIF", {}, "pattern", (4, 1, 2, 0, 2, 1)),
        ("{DAPI,GFP}_{B02,B03}.tif", {}, "pattern", (2, 1, 2, 0, 2, 1)),
        ("{B02,B03}_{DAPI,PH3,H2AX,merge}.tif", {}, "pattern", (2, 1, 2, 0, 3, 1)),
        ("BR0010{1,2}_{B02,B03}_{DAPI,GFP}.tif", {}, "pattern", (4, 2, 2, 0, 2, 1)),
        ("V_{B2,C3}_1_{00d00h00m,00d02h00m}.tif", {}, "pattern", (4, 1, 2, 2, 1, 1)),
        ("{a,b}_{ch1_DAPI,ch2_GFP}.tif", {}, "pattern", (2, 1, 0, 0, 2, 1)),
        ("{M1,M2}_{1,2,3}.tif", {}, "none", (6, 1, 0, 0, 1, 1)),
        ("{A,B}/{1,2,3}.png", {}, "none", (6, 1, 0, 0, 1, 1)),
        ("HeLa_{GFP,ctrl}_{24h,48h}_{1,2}.tif", {}, "none", (8, 1, 0, 0, 1, 1)),
        ("{a,b}{.tif,_mask.png}", {}, "none", (2, 1, 0, 0, 1, 1)),
    ],
)
def test_layout_gives_the_true_counts(tmp_path, template, settings, layout, expected):
    inventory = scan_template(tmp_path, template, **settings)
    assert (inventory.layout, count_values(inventory)) == (layout, expected)


@pytest.mark.parametrize(
    ("template", "settings", "expected"),
    [
        ("{B02,B03}_{1,2}_{DAPI,GFP}.tif", {}, (4, 1, 2, 0, 2, 1)),
        ("{B02,B03}_{lamin,ki67}.tif", {"channels": {"dna": "lamin", "ki67": "ki67"}}, (2, 1, 2, 0, 2, 1)),
        ("x_C03_{lamin,ki67}.tif", {"channels": {"dna": "lamin", "ki67": "ki67"}}, (1, 1, 1, 0, 2, 1)),
        ("{B02,B03}_s1_w1{,_corrected}.tif", {}, (2, 1, 2, 0, 1, 1)),
        ("{B02,B03}_{DAPI_z1,DAPI_z2,BF}.tif", {}, (2, 1, 2, 0, 1, 2)),
    ],
)
def test_unexplained_part_stops_with_a_pattern(tmp_path, template, settings, expected):
    with pytest.raises(AmbiguousLayoutError, match=r"images\.pattern") as raised:
        scan_template(tmp_path, template, **settings)
    assert count_values(scan_template(tmp_path, template, pattern=raised.value.pattern, **settings)) == expected


def test_two_unexplained_parts_stop_with_a_pattern_for_both(tmp_path):
    template, channels = "{B02,B03}_{lamin,ki67}_slice{1,2,3}.tif", {"dna": "lamin", "ki67": "ki67"}
    with pytest.raises(AmbiguousLayoutError) as raised:
        scan_template(tmp_path, template)
    pattern = re.search(r"are z planes and ki67, lamin are channels:\n +pattern: '(.*)'", str(raised.value))[1]
    assert count_values(scan_template(tmp_path, template, pattern=pattern, channels=channels)) == (2, 1, 2, 0, 2, 3)


def test_cq1_wells_come_from_its_index(tmp_path):
    (tmp_path / "MeasurementResult.ome.xml").write_text(
        '<Image Name="W14(R2C2),A1,F1"/><Image Name="W27(R3C3),A1,F1"/>'
    )
    sources = scan_template(tmp_path, "Image/W00{14,27}F0001T0001Z001C1.tif").sources
    assert [(source.well, source.site) for source in sources] == [("B02", "1"), ("C03", "1")]


def write_zarr_plate(store, wells, acquisitions):
    for path in wells:
        (store / path).mkdir(parents=True)
        images = [{"path": str(index), "acquisition": number} for index, number in enumerate(acquisitions)]
        (store / path / ".zattrs").write_text(json.dumps({"well": {"images": images}}))
    entries = [{"path": path, "rowIndex": 1, "columnIndex": index} for index, path in enumerate(wells)]
    (store / ".zattrs").write_text(json.dumps({"plate": {"wells": entries}}))


def test_zarr_wells_with_numbered_rows_come_from_their_indices(tmp_path):
    write_zarr_plate(tmp_path / "p.ome.zarr", ["1/0", "1/1"], [0])
    assert [source[1:4] for source in scan_images(Images(path=tmp_path)).sources] == [
        ("p", "B01", "0"),
        ("p", "B02", "0"),
    ]


def test_zarr_acquisitions_are_not_sites(tmp_path):
    write_zarr_plate(tmp_path / "p.zarr", ["B/02"], [0, 0, 1, 1])
    with pytest.raises(AmbiguousLayoutError, match="several acquisitions") as raised:
        scan_images(Images(path=tmp_path))
    sources = scan_images(Images(path=tmp_path, pattern=raised.value.pattern)).sources
    assert [(source.well, source.site) for source in sources] == [("B02", "0"), ("B02", "1")]
