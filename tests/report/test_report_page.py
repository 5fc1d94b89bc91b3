"""report.html of a small simulated screen, written by the workflow and opened in Chromium."""

import base64
import io
import json
import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from medml.config import Config
from medml.io.results import read_result, write_table
from medml.io.samples import read_samples, write_samples
from medml.report import plate_maps, thumbnails
from medml.simulate import write_study
from medml.steps.report import write_report
from medml.workflow.manifest import Manifest
from tests.studies import declare_outputs

SPECIAL_NAMES = ["<img src=x onerror=alert(1)>", "</script>", "$x^$"]
CLASSES = {"metaphase": "<b>meta</b>", "apoptosis": "=1+1", "prophase": "$\\pro{$"}
TITLE = "</title><script>alert(1)</script>"


@pytest.fixture(scope="module")
def results(tmp_path_factory, medml):
    directory = tmp_path_factory.mktemp("private") / "study"
    write_study(directory, wells=24, size=256, labels=150)
    hits = pd.read_csv(directory / "truth/hits.csv").query("kind == 'hit'")["gene"].unique()
    for name, names in (("platemap.csv", dict(zip(hits, SPECIAL_NAMES, strict=False))), ("labels.csv", CLASSES)):
        pd.read_csv(directory / name).replace(names).to_csv(directory / name, index=False)
    next(directory.glob("images/*/*_B12_*")).write_bytes(b"not an image")
    config = {
        "title": TITLE,
        "images": {"path": str(directory / "images"), "labels": "labels.csv"},
        "platemap": "platemap.csv",
        "features": {"families": ["shape", "intensity"]},
        "train": {"models": ["lda", "ridge"]},
        "cluster": {"methods": ["average"], "bootstraps": 5},
    }
    (directory / "config.yaml").write_text(json.dumps(config))
    medml("run", directory / "config.yaml", "report", "--cores", 1)
    return directory / "results"


@pytest.fixture
def results_copy(results, tmp_path):
    return shutil.copytree(results, tmp_path / "results")


def rebuild_report(directory, *extra_warnings):
    """Call the report step on `directory`, without starting Snakemake."""
    record = json.loads((directory / "run.json").read_text())
    shutil.rmtree(directory / "report")
    inputs = {"results": list(directory.rglob("*")), "segments": sorted(directory.glob("segment/*.zip"))}
    outputs = declare_outputs(directory, page="report.html", figures="report")
    job_warnings = [(job.step, text) for job in Manifest(directory).read_records().values() for text in job.warnings]
    write_report(inputs, outputs, Config.model_validate(record["config"]), record, [*job_warnings, *extra_warnings])
    return directory / "report.html"


def get_tooltip_ids(page):
    """Return the nucleus ids in the tooltip, after their images have been decoded."""
    page.wait_for_function("() => [...document.querySelectorAll('#tooltip img')].every(image => image.naturalWidth)")
    return [image.get_attribute("alt") for image in page.locator("#tooltip img").all()]


def test_summary_matches_result_tables(results, open_page):
    page = open_page(results / "report.html")
    best = read_result(results / "cv/summary.csv").set_index("model").loc["best"]
    headline = page.locator("#finding-models strong").inner_text()
    accuracy, chance = map(float, re.findall(r"([\d.]+)%", headline))
    assert (accuracy, chance) == pytest.approx((100 * best["balanced_accuracy"], 20), abs=0.051)
    expect(page.locator("#finding-models")).to_contain_text("each well kept whole")
    nuclei = read_result(results / "images.csv")["objects"].sum()
    expect(page.locator("#finding-inputs")).to_contain_text(f"{nuclei:,} nuclei in 23 fields")
    expect(page.locator("#finding-inputs")).to_contain_text("Only nuclei were outlined and measured")
    expect(page.locator("#finding-readouts")).to_contain_text("share of the well's cells that the model calls")
    hits = read_result(results / "screen/hits.csv").query("hit")["gene"].unique()
    assert set(hits) & set(SPECIAL_NAMES)
    for gene in hits:
        expect(page.locator("#finding-hits")).to_contain_text(gene)
    expect(page.locator(".warnings")).to_contain_text("1 of 24 fields could not be read")
    assert page.locator(".warnings").bounding_box()["y"] < 700


def test_tooltips_show_matching_nuclei(results, open_page):
    page = open_page(results / "report.html")
    page.locator(".plate").get_by_label("A03").click()
    assert len(get_tooltip_ids(page)) == 12
    assert all("_A03_" in name for name in get_tooltip_ids(page))
    page.keyboard.press("Escape")
    expect(page.locator("#tooltip")).to_be_hidden()

    predictions = read_result(results / "cv/predictions.csv").query("model == 'best'")
    misclassified = predictions.query("label != predicted").iloc[0]
    names = sorted(predictions["label"].unique())
    members = predictions["id"][
        (predictions[["label", "predicted"]] == misclassified[["label", "predicted"]]).all(axis=1)
    ]
    cell = page.locator("#card-confusion td[style]").nth(
        5 * names.index(misclassified.label) + names.index(misclassified.predicted)
    )
    expect(cell).to_have_text(str(len(members)))
    cell.click()
    assert 0 < len(get_tooltip_ids(page)) == min(len(members), 12)
    assert set(get_tooltip_ids(page)) <= set(members)
    page.keyboard.press("Escape")

    top = page.locator("#card-hits tbody td").first
    top.hover()
    wells = read_result(results / "screen/wells.csv").set_index("well")
    assert {wells["gene"][re.search(r"_([A-H]\d\d)_", name)[1]] for name in get_tooltip_ids(page)[:12]} == {
        top.inner_text()
    }

    panel = page.locator("#card-map_euclidean_classical .panel")
    x, y, _ = max(json.loads(panel.locator(".hover-targets").text_content()), key=lambda target: target[0])
    scale = panel.bounding_box()["width"] / 480
    panel.click(position={"x": x * scale, "y": y * scale})
    coordinates = read_result(results / "mds/coordinates.csv").set_index("id")
    assert get_tooltip_ids(page) == [coordinates["dim1"].idxmax()]


def test_tables_sort_by_value_and_filter(results, open_page):
    card = open_page(results / "report.html").locator("#card-hits")
    card.get_by_role("button", name="z", exact=True).click()
    z = [float(text.replace("−", "-")) for text in card.locator("td:nth-child(5)").all_inner_texts()]
    assert z == pytest.approx(sorted(read_result(results / "screen/hits.csv")["z"]), abs=0.0051)
    card.get_by_role("searchbox").fill("</SCRIPT> count")
    assert card.locator("tbody tr:visible td:first-child").all_inner_texts() == ["</script>"]


def test_special_names_are_escaped_in_page_and_figures(results, open_page):
    page = open_page(results / "report.html")
    assert page.title() == TITLE
    assert set(page.locator("#card-hits td:first-child").all_inner_texts()) >= set(SPECIAL_NAMES)
    assert set(page.locator("#card-telling_features text").all_text_contents()) >= set(CLASSES.values())
    for well in page.locator(".plate button").all():
        well.dispatch_event("click")  # an alert would fail the test
    assert page.locator("img[src=x], main b:not(.color-bar b)").count() == 0
    texts = {element.text for path in results.glob("report/*.svg") for element in ElementTree.parse(path).iter()}
    assert texts >= {*CLASSES.values()}
    assert texts & {"</script>", "$x^$"}
    assert "\n'=1+1," in (results / "report/telling_features.csv").read_text()


def test_every_figure_has_caption_and_files(results, open_page):
    page = open_page(results / "report.html", width=390)
    figures = page.locator(".card:has(svg), .card:has(.matrix), .card:has(.plate)").all()
    assert len(figures) >= 18
    for card in figures:
        files = card.locator(".files a").all_inner_texts()
        assert {name.rpartition(".")[2] for name in files} == {"csv", "svg"}
        assert all((results / name).is_file() for name in files)
        assert card.locator(".caption").count()
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_hit_gallery_is_exported_with_its_nuclei(results, open_page):
    images = open_page(results / "report.html").locator("#card-top_hits img")
    ids, sources = zip(*images.evaluate_all("images => images.map(image => [image.alt, image.src])"), strict=True)
    assert read_result(results / "report/top_hits.csv")["id"].tolist() == list(ids)
    elements = ElementTree.parse(results / "report/top_hits.svg").findall(".//{*}image")
    assert [element.get("{http://www.w3.org/1999/xlink}href") for element in elements] == list(sources)


def test_page_is_reproducible_and_contains_no_directory(results, results_copy):
    first = (results / "report.html").read_text()
    assert str(results.parents[1]) not in first
    assert rebuild_report(results_copy).read_text() == first


def test_warnings_omit_directories_and_mention_active_learning_bias(results, results_copy):
    samples = read_samples(results_copy / "labels/samples.parquet")
    suggested = np.where(np.arange(len(samples)) < 7, "uncertain", "varied")
    write_samples(
        replace(samples, metadata=samples.metadata.assign(suggested=suggested)), results_copy / "labels/samples.parquet"
    )
    page = rebuild_report(results_copy, ("labels", f"{results.parent / 'labels.csv'} is odd.")).read_text()
    assert "<li>labels.csv is odd.</li>" in page
    assert f"chose 7 of the {len(samples)}" in page
    assert "harder than average cells" in page
    assert "harder than average cells" not in (results / "report.html").read_text()


@pytest.mark.parametrize("name", ["cv/boundaries.csv", "cv/paths.csv", "mds/eigenvalues.csv"])
def test_table_without_rows_equals_absent_table(results, results_copy, name):
    assert f'href="{name}"' in (results / "report.html").read_text()
    write_table(read_result(results_copy / name)[:0], results_copy / name)
    html = rebuild_report(results_copy).read_text()
    assert name not in html
    (results_copy / name).unlink()
    assert rebuild_report(results_copy).read_text() == html


def test_source_without_rows_is_not_linked(results, results_copy):
    assert 'href="cv/choices.csv"' in (results / "report.html").read_text()
    write_table(read_result(results_copy / "cv/choices.csv")[:0], results_copy / "cv/choices.csv")
    assert "cv/choices.csv" not in rebuild_report(results_copy).read_text()


def test_limits_are_enforced_and_reported(results_copy, open_page, monkeypatch):
    wells = read_result(results_copy / "screen/wells.csv")
    null_plates = [
        wells.assign(plate=f"null{index}", **dict.fromkeys(wells.filter(like="z_"), 0.0)) for index in range(9)
    ]
    write_table(pd.concat([*null_plates, wells]), results_copy / "screen/wells.csv")
    monkeypatch.setattr(plate_maps, "MAX_WELLS", 80)
    monkeypatch.setattr(thumbnails, "MAX_THUMBNAILS", 50)
    monkeypatch.setattr(thumbnails, "FIELD_COUNT_BOUNDS", (4, 4))
    page = open_page(rebuild_report(results_copy))
    images = json.loads(page.locator("#thumbnail-data").text_content())["images"]
    nuclei = [image[3] for image in images if "#" in image[3]]
    assert len(nuclei) == 50
    assert len({name.partition("#")[0] for name in nuclei}) <= 4
    expect(page.locator("#thumbnail-description")).to_contain_text("not every sample or well has any")
    expect(page.locator("#card-plates")).to_contain_text("3 of the 10 plates")
    page.locator(".plate-previews").get_by_text("plate1").click()
    page.locator(".plate").get_by_label("A01").click()
    expect(page.locator("#tooltip h3")).to_have_text("plate1 A01")


def test_distance_heat_map_is_darkest_on_diagonal(results):
    image = ElementTree.parse(results / "report/distances_euclidean.svg").find(".//{*}image")
    data = base64.b64decode(image.get("{http://www.w3.org/1999/xlink}href").partition(",")[2])
    luminance = np.asarray(Image.open(io.BytesIO(data)).convert("L"))
    assert luminance.shape == (120, 120)
    assert (luminance.diagonal() == luminance.min()).all()
