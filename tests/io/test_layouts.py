"""Scanning reads only paths, so the files in these tests are empty."""

import os
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from medml.config.images import Images
from medml.errors import MedmlError
from medml.io.layouts import scan_images
from medml.io.layouts.detection import choose_layout
from medml.io.layouts.listing import BACKUP_DIRECTORY, OUTPUT_NAMES, PREVIEW_NAME
from medml.io.layouts.pattern_inference import infer_pattern
from medml.io.layouts.vendors import VENDORS

GUID = "1E1E486E-D339-44E8-9990-9A8894C2D5CA"
HARMONY = "BR00116991__2020-11-05T19_51_35-Measurement1"


@pytest.fixture
def scan_files(tmp_path):
    def create_and_scan(*names, output_directory=None, **settings):
        for name in names:
            (tmp_path / "plates" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "plates" / name).touch()
        return scan_images(Images(path=tmp_path / "plates", **settings), output_directory)

    return create_and_scan


def get_field_keys(inventory):
    return [(source.plate, source.well, source.site, source.time) for source in inventory.sources]


def count_ignored(inventory):
    return {reason: len(paths) for reason, paths in inventory.ignored.items()}


@pytest.mark.parametrize(
    ("name", "vendor", "expected"),
    [
        (f"2024-04-22/1697/TimePoint_1/1well-3C-2S-Zmix-T_C07_s1_w1{GUID}.tif", "imagexpress", ("1697", "C07", "1")),
        ("9987_B02_s1_w1.TIF", "imagexpress", ("9987", "B02", "1")),
        ("9987_B02.TIF", "imagexpress", ("9987", "B02", "")),
        (f"240124d3_B05_s15{GUID}.tif", "imagexpress", ("240124d3", "B05", "15")),
        (f"big_AF48{GUID}.tif", "imagexpress", ("big", "AF48", "")),
        (f"{HARMONY}/Images/r16c24f09p01-ch5sk1fk1fl1.tiff", "Opera Phenix", ("BR00116991", "P24", "9")),
        ("p/Images/r32c48/r32c48f01p01-ch01t01.tiff", "operetta", ("p", "AF48", "1")),
        ("BR00115126_B03_T0001F002L01A01Z01C05.tif", "yokogawa", ("BR00115126", "B03", "2")),
        ("BR1_run/BR1_B02.c4_T0001F001L01A01Z01C01.tif", "yokogawa", ("BR1", "G08", "1")),
        ("p/A - 01(fld 2 wv Blue - FITC).tif", "IN Cell", ("p", "A01", "2")),
        ("p/B - 7(fld 1 wv UV - DAPI z 3 time 2 - 2636ms).tif", "incell", ("p", "B07", "1")),
        ("A - 13(fld 2).tif", "incell", ("plates", "A13", "2")),
        ("p/A_01_f2_c1_xUV_mDAPI_z3_t2.tif", "incell", ("p", "A01", "2")),
        ("AS_09125_050116030001_D03f00d0.tif", "cellomics", ("AS_09125_050116030001", "D03", "0")),
        ("WHICA-VTI1_090915160001_A01f00o1.DIB", "cellomics", ("WHICA-VTI1_090915160001", "A01", "0")),
        ("big_AB12f01d0.C01", "cellomics", ("big", "AB12", "1")),
        ("i3t001A01f01d2.TIF", "cellomics", ("plates", "A01", "1")),
        ("p/data/D5--W00041--P00004--Z00000--T00000--Alexa 488.tif", "scanr", ("p", "D05", "4")),
        ("p/data/--W00002--P00001--Z00000--T00000--dapi.tif", "scanr", ("p", "", "2.1")),
    ],
)
def test_vendor_file_names_are_parsed(scan_files, name, vendor, expected):
    assert get_field_keys(scan_files(name)) == get_field_keys(scan_files(pattern=vendor)) == [(*expected, "")]


def test_site_number_is_separated_from_an_adjacent_guid(scan_files):
    inventory = scan_files(f"P_A01_s15{GUID}.tif", f"P_A01_s1{GUID.replace('1E', '51', 1)}.tif", f"P_A01_s2{GUID}.tif")
    assert [source.site for source in inventory.sources] == ["1", "2", "15"]


def test_ignored_files_are_counted_and_do_not_change_the_sources(scan_files):
    clean = scan_files("P_A01_s1_w1.tif", "P_A02_s1_w1.TIF")
    inventory = scan_files(
        *(f"P_A01_s1_w1_thumb{GUID}.tif", f"P_A01_s1_w1_Thumb_{GUID}.tif", "thumbs/P_A01_s1_w1.tif"),
        *("._P_A01_s1_w1.tif", "__MACOSX/P_A01_s1_w1.tif", ".DS_Store", "Thumbs.db"),
        *("P.HTD", "overview.png", "P_A01_s1_w1.jpg"),
    )
    assert inventory.sources == clean.sources
    assert count_ignored(inventory) == {
        "thumbnail": 3,
        "hidden or system file": 4,
        "not in an image format that medml reads": 1,
        "name does not fit the layout": 1,
        "copy in another format": 1,
    }
    assert "overview.png" in inventory.warnings[0]


@pytest.mark.parametrize(
    ("image", "calibration_image"),
    [
        ("P_A01_T0001F001L01A01Z01C01.tif", "DC_DCAM#{}_CAM1.tif"),
        ("P_B02f00d0.tif", "P_B02f{}d0_SegmentedCells.png"),
        ("Images/r01c01f01p01-ch1sk1fk1fl1.tiff", "FFC_Profile/{}.tif"),
    ],
)
def test_calibration_images_may_outnumber_the_fields(scan_files, image, calibration_image):
    inventory = scan_files(image, *map(calibration_image.format, range(8)))
    assert [source.image for source in inventory.sources] == [image]
    assert count_ignored(inventory) == {"calibration or derived image": 8}
    assert not inventory.warnings


def test_z_and_time_directories_are_not_sites(scan_files):
    names = [f"7/TimePoint_{t}/ZStep_{z}/P_A01_s1_w1.tif" for t in (1, 2, 10) for z in (1, 2, 10)]
    inventory = scan_files(*names, "7/TimePoint_1/P_A01_s1_w1.tif")
    assert get_field_keys(inventory) == [("7", "A01", "1", time) for time in ("1", "2", "10")]
    assert inventory.sources[0].files == {"dna": names[:3]}
    assert count_ignored(inventory) == {"projection beside its z planes": 1}


def test_missing_channels_fields_and_planes_are_reported(scan_files):
    names = [f"r01c0{c}f0{f}p0{z}-ch{w}sk1fk1fl1.tiff" for c in "123" for f in "12" for z in "12" for w in "15"]
    removed = ("r01c01f02", "r01c02f01p01-ch5", "r01c02f01p02-ch5", "r01c03f01p02-ch1")
    inventory = scan_files(
        *(name for name in names if not name.startswith(removed)), channels={"dna": "5", "er": "ch1"}
    )
    assert {(s.well, s.site): s.missing for s in inventory.sources if s.missing} == {
        ("A01", "2"): ["dna", "er"],
        ("A02", "1"): ["dna"],
    }
    assert len(inventory.sources) == 6
    assert "r01c03f01p01-ch1" in inventory.warnings[0]


def test_plate_wide_site_numbers_are_not_reported_missing(scan_files):
    assert len(scan_files("P_A01_s1.tif", "P_A01_s2.tif", "P_A02_s3.tif", "P_A02_s4.tif").sources) == 4


@pytest.mark.parametrize(
    "template",
    [
        "{}/Exp_A01_s1_w1.tif",
        "{}_A01_s1_w1.tif",
        "2024-04-22/{}/TimePoint_1/Exp_A01_s1_w1.tif",
        "{}__2020-11-05T19_51_35-Measurement1/Images/r01c01f01p01-ch1sk1fk1fl1.tiff",
        "{}/data/A1--W00001--P00001--Z00000--T00000--dapi.tif",
        "{}/A01/Exp_A01_s1_w1.tif",
    ],
)
def test_adding_a_plate_does_not_change_existing_sources(scan_files, template):
    first = scan_files(template.format("7"))
    both = scan_files(template.format("007"))
    assert [source.plate for source in both.sources] == ["7", "007"]
    assert both.sources[0] == first.sources[0]


def test_colliding_plate_names_fall_back_to_paths(scan_files):
    inventory = scan_files("may/p1/P_A01_s1.tif", "june/p1/P_A01_s1.tif", "june/p2/P_A01_s1.tif")
    assert [source.plate for source in inventory.sources] == ["june/p1", "may/p1", "p2"]
    assert "p1" in inventory.warnings[0]


def test_plate_from_file_name_uses_the_plate_id(scan_files):
    assert get_field_keys(scan_files("run/BR1_A01_s1.tif", plate_from="file_name")) == [("BR1", "A01", "1", "")]


def test_nuclear_channel_is_detected_by_name_or_required(scan_files):
    scanr = "A1--W00001--P00001--Z00000--T00000--{}.tif"
    inventory = scan_files(scanr.format("Alexa 488"), scanr.format("Hoechst33342"))
    assert inventory.channels == ["dna", "alexa_488"]
    assert inventory.sources[0].image == scanr.format("Hoechst33342")
    with pytest.raises(MedmlError, match=r"nuclear.*images\.channels"):
        scan_files(scanr.format("H2B"))
    assert count_ignored(scan_files(channels={"dna": "h2b", "green": "488"})) == {"channel not in use": 1}
    with pytest.raises(MedmlError, match=r"'cy5'.*Alexa 488"):
        scan_files(channels={"dna": "cy5"})
    with pytest.raises(MedmlError, match="twice"):
        scan_files(channels={"dna": "h2b", "again": "H2B"})


def test_numbered_channels_require_configuration(scan_files):
    with pytest.raises(MedmlError, match="w1, w2"):
        scan_files("P_A01_s1_w1.tif", *(f"P_A01_s{site}_w2.tif" for site in range(1, 9)))


def test_rare_channel_is_ignored(scan_files):
    inventory = scan_files(*(f"A_01_f{site}_c1_xUV_mDAPI.tif" for site in range(1, 6)), "A_01_f1_c2_xBlue_mFITC.tif")
    assert inventory.channels == ["dna"]
    assert count_ignored(inventory) == {"channel not in use": 1}


@pytest.mark.parametrize(
    "names",
    [
        ["a.png", "b/a.png", "c (1) [x] {y} 'ü' 细胞.tif"],
        ["liver_A12.tif", "lung_B03.tif"],
        ["P_A01_s1_w1.tif", *(f"{number}.tif" for number in range(9))],
    ],
)
def test_without_a_layout_each_file_is_a_field_of_one_plate(scan_files, names):
    inventory = scan_files(*names)
    assert sorted(source.image for source in inventory.sources) == sorted(names)
    assert set(get_field_keys(inventory)) == {("plates", "", "", "")}


def test_same_stem_in_two_formats_warns(scan_files):
    assert "suffix" in scan_files("a.tif", "a.png").warnings[0]


def test_regex_patterns_are_applied_and_validated(scan_files):
    names = [f"{plate}/Well-A003/{stain}.jpeg" for plate in ("K1", "K2") for stain in ("Hoechst", "FITC")]
    named = scan_files(*names, pattern=r"(?P<plate>[^/]+)/Well-(?P<well>\w+)/(?P<channel>\w+)")
    assert get_field_keys(named) == [("K1", "A03", "", ""), ("K2", "A03", "", "")]
    assert scan_files(pattern=r"Well-(?P<well>\w+)/(?P<channel>\w+)").sources == named.sources
    assert [source.files for source in scan_files(pattern=r"(?P<channel>\w+)\.jpeg").sources] == [
        source.files for source in named.sources
    ]
    with pytest.raises(MedmlError, match=r"FITC\.jpeg and .*Hoechst\.jpeg are the same"):
        scan_files(pattern=r"Well-(?P<well>\w+)")
    with pytest.raises(MedmlError, match="'Well' in K1"):
        scan_files(pattern=r"(?P<well>Well)")
    with pytest.raises(MedmlError, match="fits none"):
        scan_files(pattern="yokogawa")


@pytest.mark.parametrize(
    ("template", "wells"),
    [
        ("Channel{w}-0{n}-A-0{n}.png", ["A01", "A02"]),
        ("B0{n}_f1_ch{w}.tif", ["B01", "B02"]),
        ("{n}_c{w}.tif", [""] * 2),
    ],
)
def test_inferred_pattern_is_reported_and_valid(scan_files, template, wells):
    names = [template.format(w=channel, n=number) for channel in (1, 2) for number in (1, 2)]
    pattern = infer_pattern(names)
    channels = {"dna": "2", "gfp": "1"}
    auto, explicit = scan_files(*names, channels=channels), scan_files(pattern=pattern, channels=channels)
    assert pattern in auto.warnings[0]
    assert [source.well for source in explicit.sources] == wells
    assert auto.sources == explicit.sources
    assert not scan_files(pattern="none").warnings


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("yokogava", "yokogawa"), ("(?P<wel>.)", "'well'"), ("(?P<row>.)", "column"), ("*.tif", "regular expression")],
)
def test_invalid_pattern_fails_validation(tmp_path, pattern, message):
    with pytest.raises(ValidationError, match=message):
        Images(path=tmp_path, pattern=pattern)


def test_outputs_masks_and_symlink_loops_are_skipped(scan_files, tmp_path):
    scan_files("a.tif", "out/masks/x.png", "masks/a.tif", "old/.medml/jobs", "old/masks/a.tif")
    root = tmp_path / "plates"
    (root / "loop").symlink_to(root)
    assert [source.image for source in scan_files(output_directory=root / "out", masks=root / "masks").sources] == [
        "a.tif"
    ]


def list_output_files(directory):
    """Return paths of every kind that a run or a check writes to `directory`."""
    names = [name if "." in name else f"{name}/P_A01_s1.tif" for name in (*OUTPUT_NAMES, BACKUP_DIRECTORY)]
    return [f"{directory}/{name}" for name in (*names, PREVIEW_NAME, ".medml/lock", ".snakemake/log")]


@pytest.mark.parametrize("directory", [".", "p2", "results", "p2/results"])
@pytest.mark.parametrize("is_symlinked", [False, True])
def test_inventory_is_unchanged_by_writes_to_the_output_directory(scan_files, tmp_path, directory, is_symlinked):
    output_directory = tmp_path / "plates" / directory
    if is_symlinked:
        (tmp_path / "link").symlink_to(output_directory)
        output_directory = tmp_path / "link"
    before = scan_files("p1/P_A01_s1.tif", "p2/P_A01_s1.tif", "p2/notes.txt", output_directory=output_directory)
    assert [source.plate for source in before.sources] == ["p1", "p2"]
    assert scan_files(*list_output_files(directory), output_directory=output_directory) == before


@pytest.mark.parametrize("directory", [".", "p2"])
def test_only_the_outputs_of_another_run_are_skipped(scan_files, directory):
    before = scan_files("p1/P_A01_s1.tif", "p2/P_A01_s1.tif")
    after = scan_files(*list_output_files(directory))
    assert after.sources == before.sources
    assert count_ignored(after) == {"medml's own output": len(OUTPUT_NAMES) + 2, "hidden or system file": 2}


def test_preview_hides_no_other_file_of_its_directory(scan_files):
    inventory = scan_files("p1/a.tif", "p1/train/b.tif", f"p1/{PREVIEW_NAME}")
    assert [source.image for source in inventory.sources] == ["p1/a.tif", "p1/train/b.tif"]
    assert inventory.ignored == {"medml's own output": [f"p1/{PREVIEW_NAME}"]}


@pytest.mark.skipif(sys.platform != "linux", reason="other file systems reject such names")
def test_undecodable_file_name_is_ignored(scan_files):
    assert count_ignored(scan_files("a.tif", os.fsdecode(b"caf\xe9.tif"))) == {"name is not valid Unicode": 1}


def test_directory_without_images_raises(scan_files):
    with pytest.raises(MedmlError, match=r"no images.*slide\.vsi"):
        scan_files("slide.vsi")


def test_layouts_import_no_scientific_library():
    code = "import sys, medml.io.layouts.inventory; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


VENDOR_NAMES = st.one_of([st.from_regex(vendor.pattern, fullmatch=True) for vendor in VENDORS.values()])


@given(
    st.lists(VENDOR_NAMES | st.text(max_size=30), min_size=1, max_size=3),
    st.sampled_from(["auto", "scanr", r"(?P<row>\w)(?P<column>\d+)", r"(?P<well>\w+)?(?P<z>.)"]),
)
def test_arbitrary_paths_parse_or_raise_medml_error(names, pattern):
    paths = [f"{name}.tif" for name in names]
    with suppress(MedmlError):
        infer_pattern(paths)
    with suppress(MedmlError):
        for name in filter(None, map(choose_layout(pattern, paths).parse, paths)):
            assert name.well == "" or (name.well[:-2].isupper() and name.well[-2:].isdigit())


@pytest.mark.parametrize("template", ["{m}/t00{t}.tif", "film{m}_T0{t}.tif", "{m}/frame_{t}/a.png"])
def test_frame_numbers_are_times_of_a_movie(scan_files, template):
    sources = scan_files(*(template.format(m=movie, t=time) for movie in (1, 2) for time in (1, 2, 3))).sources
    assert [source.time for source in sources] == ["1", "2", "3"] * 2
    assert [source.movie for source in sources] == [sources[0].movie] * 3 + [sources[3].movie] * 3
    assert sources[0].movie != sources[3].movie
