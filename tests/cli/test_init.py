from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from medml.cli.init import init_study
from medml.cli.init.draft import ConfigDraft
from medml.config.load import load_config
from medml.config.parse import parse_yaml
from medml.errors import MedmlError
from medml.io.layouts import scan_images


def draw_disks(radius, every=1):
    image = np.random.default_rng(0).normal(100, 3, (120, 120))
    for x, y in [(x, y) for x in (20, 60, 100) for y in (20, 60, 100)][::every]:
        cv2.circle(image, (x, y), radius, 900, -1)
    return image.astype(np.uint16)


def write_file(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content) if isinstance(content, str) else tifffile.imwrite(path, content)


@pytest.fixture(autouse=True)
def in_empty_directory(tmp_path, monkeypatch):
    (tmp_path / "study").mkdir()
    monkeypatch.chdir(tmp_path / "study")


def init_config(path):
    init_study(Path(path))
    return load_config(Path("config.yaml"))


def test_a_study_directory_gives_nuclear_channel_labels_and_plate_map():
    for well in ("A01", "A02"):
        for channel, image in enumerate(
            [draw_disks(15), draw_disks(7, every=9), draw_disks(7)], 1
        ):  # cells, one mitosis, nuclei
            write_file(f"lab's: #1 {{x}}/P_{well}_s1_w{channel}.tif", image)
    write_file("labels.csv", "image,x,y,label\nP_A01_s1_w3.tif,20,20,a\n")
    write_file("Plate map.csv", "well,gene\nA1,PLK1\nA2,KIF11\n")
    config = init_config(".")
    assert config.images.path.name == "lab's: #1 {x}"
    assert list(config.images.channels.items()) == [("dna", "w3"), ("ch1", "w1"), ("ch2", "w2")]
    assert (config.images.labels.name, config.platemap.path.name) == ("labels.csv", "Plate map.csv")
    assert len(Path("config.yaml").read_text().splitlines()) < 12


def test_plain_names_get_a_pattern_and_strangers_files_are_only_offered():
    for name in ("B02-DAPI", "B02-GFP", "B03-DAPI", "B03-GFP"):
        write_file(f"images/{name}.tif", draw_disks(7))
    write_file("masks/B02-DAPI.tif", draw_disks(7))
    write_file("labels.csv", "image,label\nother.tif,a\n")
    write_file("platemap.csv", "well,gene\nH12,PLK1\n")
    config = init_config(".")
    found = scan_images(config.images)
    assert ([source.well for source in found.sources], found.channels) == (["B02", "B03"], ["dna", "gfp"])
    assert (config.images.labels, config.images.masks, config.platemap) == (None, None, None)
    assert "# platemap: platemap.csv" in Path("config.yaml").read_text()


def test_channels_inside_a_file():
    tifffile.imwrite("a.ome.tif", np.stack([draw_disks(15), draw_disks(7)]), metadata={"axes": "CYX"})
    assert init_config("a.ome.tif").images.channels == {"dna": "2", "ch1": "1"}


def test_an_unidentified_axis_is_left_to_the_user():
    write_file("images/a.tif", np.stack([draw_disks(7)] * 5))
    with pytest.raises(MedmlError, match=r"needs one answer.*images\.axes"):
        init_study(Path("images"))
    config = Path("config.yaml")
    config.write_text(config.read_text().replace("# axes", "axes"))
    assert load_config(config).images.axes == ["z"]


def test_nothing_is_overwritten_and_inputs_are_not_written_to():
    with pytest.raises(MedmlError, match="holds no images"):
        init_study(Path())
    write_file("a.tif", draw_disks(7))
    with pytest.raises(MedmlError, match="never writes to its inputs"):
        init_study(Path())
    assert [path.name for path in Path().iterdir()] == ["a.tif"]
    write_file("config.yaml", "mine")
    with pytest.raises(MedmlError, match="exists"):
        init_study(Path("a.tif"))
    assert Path("config.yaml").read_text() == "mine"


def test_a_table_runs_as_it_is(medml):
    table = pd.DataFrame(np.random.default_rng(0).random((12, 3)), columns=list("pqr"))
    table.assign(Diagnosis=["no", "yes"] * 6).to_csv("007 #.csv", index=False)
    assert init_config("007 #.csv").table.label == "Diagnosis"
    medml("run", "config.yaml", "features", "--cores", 1)
    assert pd.read_parquet("results/features")["label"].tolist() == ["no", "yes"] * 6


def test_genes_in_rows_with_a_sample_sheet():
    genes = pd.Index([f"G{number}" for number in range(30)], name="Gene ID")
    pd.DataFrame(np.random.default_rng(0).random((30, 4)), genes, list("abcd")).to_csv("expression.csv")
    write_file("samples.csv", "id,condition\na,x\nb,x\nc,y\nd,y\n")
    table = init_config("expression.csv").table
    assert (table.samples_in, table.sample_sheet.name, table.label) == ("columns", "samples.csv", "condition")


@pytest.mark.parametrize(("diagonal", "kind"), [(0, "distance"), (1, "similarity")])
def test_a_matrix(diagonal, kind):
    write_file("m.csv", f",a,b,c\na,{diagonal},.2,.3\nb,.2,{diagonal},.4\nc,.3,.4,{diagonal}\n")
    assert init_config("m.csv").distances.kind == kind


@given(st.text(min_size=1) | st.sampled_from(["null", "~", "a: b", "#", "'\"", "a\nb: c", "[x]", "*a"]), st.text())
def test_text_stays_text(value, comment):
    draft = ConfigDraft(Path.cwd())
    draft.add_key("plain", value, comment)
    draft.suggest_key("offered", value, comment)
    draft.add_key("nested", {"key": value})
    assert parse_yaml(draft.to_text(), "draft")[0] == {"plain": value.strip(), "nested": {"key": value.strip()}}


@pytest.mark.parametrize(
    ("path", "nuclear"),
    [
        ("bbbc013_translocation", "2"),
        ("cellprofiler_example_human", "d0"),
        ("formats/imagej_rgb_48bit.tif", "blue"),
        ("formats/imagej_3ch_16bit_bbbc022.tif", "1"),
        ("formats/imagej_2ch_8bit.tif", "2"),
    ],
)
def test_the_nuclear_channel_of_real_images(reference, path, nuclear):
    assert init_config(reference / "images" / path).images.channels["dna"] == nuclear
