from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile

from medml.cli.check import check_study
from medml.errors import MedmlError
from medml.io.layouts.listing import PREVIEW_NAME
from medml.io.models import read_model, write_model
from medml.report.crops import BOUNDARY_COLOR

CONFIG = "images: {path: plates, channels: {dna: 2, gfp: 1}, labels: labels.csv}\nplatemap: map.csv\n"


@pytest.fixture
def study(tmp_path):
    image = np.random.default_rng(0).normal(100, 3, (128, 128))
    for center in [(30, 30), (90, 40), (60, 95)]:
        cv2.circle(image, center, 10, 900, -1)
    (tmp_path / "plates").mkdir()
    for name in (f"P_{well}_s{site}_w{w}.tif" for well in ("A01", "A02", "B01") for site in "12" for w in "12"):
        tifffile.imwrite(tmp_path / "plates" / name, image.astype(np.uint16))
    (tmp_path / "labels.csv").write_text(
        "image,x,y,label\n"
        + "".join(f"P_{field}_w2.tif,30,30,a\nP_{field}_w2.tif,90,40,b\n" for field in ("A01_s1", "A02_s1"))
    )
    (tmp_path / "map.csv").write_text("well,gene,role\nA1,PLK1,sample\nA2,none,negative\nC7,KIF11,sample\n")
    (tmp_path / "config.yaml").write_text(CONFIG)
    return tmp_path


def test_check_lists_the_inventory_and_draws_boundaries(study, medml):
    for name in ("P_A02_s2_w1.tif", "P_A02_s2_w2.tif", "P_B01_s1_w1.tif"):
        (study / "plates" / name).unlink()
    (study / "plates" / "P_A01_s1_w1_thumb.tif").touch()
    (study / "plates" / "P_B01_s2_w2.tif").write_bytes(b"II*\0")
    before = sorted((study / "plates").iterdir())
    output = medml("check", study / "config.yaml", "--out", study / "out").stdout
    for fact in [
        "ImageXpress: 1 plate, 3 wells, 5 fields",
        "P: 3 wells (A01, A02, B01), 2 sites",
        "1 (thumbnail)",
        "P A02 site 2: no files",
        "P B01 site 1: no gfp",
        "4 labels in 2 classes",
        "1 negative",
        "nuclear: dna (P_A02_s1_w2.tif)",
        "P A01 site 1: 3 nuclei",
        "P_B01_s2_w2.tif cannot be read",
        "P C07",
    ]:
        assert fact in output
    is_boundary = (cv2.imread(str(study / "out" / PREVIEW_NAME)) == BOUNDARY_COLOR).all(axis=2)
    assert cv2.connectedComponents(is_boundary.astype(np.uint8))[0] - 1 == 3 * 3
    assert sorted((study / "plates").iterdir()) == before


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("config.yaml", CONFIG.replace("dna: 2", "dna: 7"), "images.channels.dna is '7'"),
        ("config.yaml", CONFIG + "screen: {by: gen}", "Did you mean 'gene'"),
        ("config.yaml", CONFIG + "train: {exclude: [c]}", "no class 'c'"),
        ("config.yaml", CONFIG.replace("labels.csv", "labels.csv, masks: ."), "missing mask"),
        ("labels.csv", "image,label\nx.tif,a\ny.tif,b\n", "no such image"),
        ("labels.csv", "image,label\nP_A01_s1_w2.tif,a\n", "two classes"),
        ("labels.csv", "image,x,y,label\nP_A01_s1_w2.tif,30,30,a\nP_A01_s1_w2.tif,90,40,b\n", "at least 2"),
        ("config.yaml", CONFIG + "screen: {readouts: fraction_c}", "have no 'fraction_c'"),
        ("config.yaml", CONFIG + "train: {features: aria}", "Did you mean 'area'"),
        ("config.yaml", CONFIG + "cv: {group: patient}", "no column 'patient'"),
        ("config.yaml", CONFIG + "distance: {metrics: tanimoto}", "tanimoto"),
        ("map.csv", "well,gene\nH12,PLK1\n", "No well of the plate map"),
    ],
)
def test_invalid_input_is_reported(study, name, text, message):
    (study / name).write_text(text)
    with pytest.raises(MedmlError, match=message):
        check_study(study / "config.yaml")


def test_a_table(tmp_path, capsys):
    (tmp_path / "t.csv").write_text("id,kind,p,q\na,x,1.5,\nb,y,2.5,3\nc,y,1,4\nd,x,2,5\ne,y,3,5\n")
    (tmp_path / "config.yaml").write_text("table: {path: t.csv, label: kind}")
    check_study(tmp_path / "config.yaml")
    output = capsys.readouterr().out
    assert all(fact in output for fact in ["5: a, b, c", "2: p, q", "1 value, in q", "y 3, x 2"])


def write_saved_model(path, feature, settings):
    """A stored model, made to need this feature and some that every image study has."""
    model = read_model(Path(__file__).parents[1] / "compatibility/format_1/minimal_models" / "knn.npz")
    names = [feature, "area", "lightness", "eccentricity", "gfp_correlation"]
    encoder = replace(
        model.pipeline.encoder, numeric_features=names + ["area"] * (len(model.pipeline.encoder.columns) - 5), levels={}
    )
    write_model(replace(model, pipeline=replace(model.pipeline, encoder=encoder), settings=settings), path)


def test_a_saved_model_is_validated_against_an_image_study(study, capsys):
    (study / "config.yaml").write_text(CONFIG + "predict: {model: model.npz}\nfeatures: {families: intensity}")
    (study / "model.npz").write_text("no model")
    with pytest.raises(MedmlError, match="not a model that medml wrote"):
        check_study(study / "config.yaml")
    write_saved_model(study / "model.npz", "gfp_lightness", {"preprocess.background": False})
    with pytest.raises(MedmlError, match=r"trained with preprocess\.background: false"):
        check_study(study / "config.yaml")
    write_saved_model(study / "model.npz", "tubulin_lightness", {})
    with pytest.raises(MedmlError, match=r"lack: tubulin_lightness\."):
        check_study(study / "config.yaml")
    write_saved_model(study / "model.npz", "gfp_lightness", {"preprocess.background": True})
    check_study(study / "config.yaml")
    assert "predicts a, b, c from" in capsys.readouterr().out


def test_a_saved_model_is_validated_against_a_table(tmp_path):
    (tmp_path / "t.csv").write_text("id,area,lightness,eccentricity,gfp_correlation\na,1,2,3,4\nb,5,6,7,8\n")
    (tmp_path / "config.yaml").write_text("table: t.csv\npredict: {model: model.npz}")
    write_saved_model(tmp_path / "model.npz", "width", {})
    with pytest.raises(MedmlError, match=r"lack: width\."):
        check_study(tmp_path / "config.yaml")
