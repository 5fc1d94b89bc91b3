"""What a reader asks of a mailed report: a name, a file, the design, a prediction. Each study is simulated."""

import gzip
import json
import re
import shutil
from base64 import b64decode
from xml.etree import ElementTree

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
from playwright.sync_api import expect

from medml.design.wells import format_well_name
from medml.io.results import read_result
from medml.report import downloads
from medml.report.names import derive_treatment_noun, pluralize_noun
from medml.simulate import write_study
from tests.report.test_report_page import rebuild_report

DOSES = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)


def run_study(directory, medml, config, **tables):
    """Return the output directory. Its parent has a copy of report.html, as a recipient of a mail would."""
    for name, table in tables.items():
        table.to_csv(directory / f"{name}.csv", index=False)
    (directory / "config.yaml").write_text(json.dumps(config))
    medml("run", directory / "config.yaml", "--cores", 1)
    shutil.copy(directory / "results/report.html", directory / "mailed.html")
    return directory / "results"


@pytest.fixture(scope="module")
def library(tmp_path_factory, medml):
    """2,112 compounds on six plates, each read twice for luminescence. The first five compounds lower it."""
    rng = np.random.default_rng(0)
    wells = pd.DataFrame(
        [(f"p{plate}", format_well_name(row, column)) for plate in range(12) for row, column in np.ndindex(16, 24)],
        columns=["plate", "well"],
    )
    names = [[f"C{352 * plate + index}" for index in range(352)] + ["DMSO"] * 32 for plate in range(6)]
    wells["compound"] = np.concatenate([rng.permutation(plate) for plate in 2 * names])
    is_active = wells["compound"].isin([f"C{index}" for index in range(5)])
    wells["luminescence"] = rng.normal(2e6, 5e4, len(wells)) - 1.5e6 * is_active
    config = {"table": {"path": "data.csv"}, "screen": {"by": "compound"}, "distance": {"max_samples": 30}}
    return run_study(tmp_path_factory.mktemp("library"), medml, config, data=wells)


@pytest.fixture(scope="module")
def drugs(tmp_path_factory, medml):
    """Two drugs with their own controls and dose units. The effect grows with time, and the noise more so."""
    rng = np.random.default_rng(0)
    layout = [*((dose, "") for dose in DOSES * 2), *[(0, "negative")] * 6, *[(0, "positive")] * 6]
    rows = [(drug, unit, *well) for drug, unit in (("taxol", "nM"), ("nutlin", "uM")) for well in layout]
    wells = pd.DataFrame(rows, columns=["drug", "dose_unit", "dose", "role"])
    wells["well"] = [format_well_name(*divmod(index, 12)) for index in rng.permutation(96)[: len(wells)]]
    table = wells.merge(pd.DataFrame({"time": [24, 48]}), how="cross")
    response = (table["dose"] / (table["dose"] + 1)).mask(table["role"] == "positive", 1)
    noise = rng.normal(size=len(table)) * table["time"].map({24: 0.3, 48: 3})
    signal = 100 + 50 * (table["drug"] == "nutlin") - response * table["time"] * 70 / 48 + noise
    table = table[["well", "time"]].assign(plate="p1", confluence=signal)
    config = {
        "table": {"path": "data.csv"},
        "platemap": "map.csv",
        "screen": {"by": "drug", "within": "drug"},
        "cluster": {"methods": []},
        "mds": {"methods": []},
    }
    return run_study(tmp_path_factory.mktemp("drugs"), medml, config, data=table, map=wells)


@pytest.fixture(scope="module")
def tumors(tmp_path_factory, medml):
    """90 samples of three classes, of which every sixth is unlabelled."""
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 20))).add_prefix("g")
    kinds = np.repeat(["a", "b", "c"], 30)
    table["g17"] += 9 * (kinds == "a")
    table["g3"] -= 9 * (kinds == "b")
    table = table.assign(id=[f"S{index}" for index in range(90)], kind=np.where(np.arange(90) % 6, kinds, ""))
    config = {
        "table": {"path": "data.csv", "label": "kind"},
        "train": {"models": ["lasso"]},
        "cluster": {"methods": ["average"], "bootstraps": 5},
    }
    return run_study(tmp_path_factory.mktemp("tumors"), medml, config, data=table)


def get_mailed_page(results):
    return results.with_name("mailed.html")


def read_table(card):
    rows = card.locator("tr").evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")
    return pd.DataFrame(rows[1:], columns=rows[0])


def parse_numbers(texts):
    return [float(text.replace("−", "-")) for text in texts]


def click_marker(page, panel):
    """Click the position of the only point that the search has marked."""
    marker = panel.locator(".match")
    expect(marker).to_have_count(1)
    panel.scroll_into_view_if_needed()
    page.evaluate("async () => { for (const _ of [1, 2]) await new Promise(requestAnimationFrame) }")
    box = marker.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def test_search_finds_any_compound_in_table_plot_and_plate(library, open_page):
    hits, page = read_result(library / "screen/hits.csv"), open_page(get_mailed_page(library))
    assert page.locator("#card-hits script").get_attribute("type") == "application/gzip"
    name = hits["compound"][1500:][lambda names: names.str.len() == 3].iloc[0]  # also a prefix of other names
    page.locator("#page-search input").fill(name.lower())
    expect(page.locator("#card-hits tbody td").first).to_have_text(name)
    expect(page.locator("#card-volcano .match")).to_have_text(name)
    expect(page.locator("#page-search a", has_text="Effect and evidence")).to_be_visible()
    wells = read_result(library / "screen/wells.csv").query("compound == @name")
    expect(page.locator(".plate .match")).to_have_attribute("aria-label", wells["well"].iloc[0])

    click_marker(page, page.locator("#card-volcano .panel"))
    assert page.inner_text("#tooltip h3") in set(hits["compound"][1000:])  # Neighbors are under a pixel apart.
    page.locator("#page-search input").fill("absent")
    expect(page.locator("#page-search output")).to_have_text("Not in this report.")


def test_table_sorts_all_rows_and_filters_by_typed_numbers(library, open_page):
    hits, card = read_result(library / "screen/hits.csv"), open_page(get_mailed_page(library)).locator("#card-hits")
    q = read_table(card)["q"][0]
    assert "−" in q
    card.get_by_role("searchbox").fill(q.replace("−", "-"))
    expect(card.locator("output")).to_have_text(re.compile(r"^[1-5] found"))
    card.get_by_role("searchbox").fill("")
    for order, index in (("ascending", hits["z"].idxmin()), ("descending", hits["z"].idxmax())):
        card.get_by_role("button", name=re.compile(r"^z\b")).click()
        expect(card.locator(f"[aria-sort={order}]")).to_have_count(1)
        expect(card.locator("tbody td").first).to_have_text(hits["compound"][index])
    card.get_by_role("button", name="Show more").click()
    expect(card.locator("tbody tr")).to_have_count(100)


def test_mailed_page_saves_its_files(library, open_page):
    page = open_page(get_mailed_page(library))
    assert page.locator(".files a.missing").all_inner_texts() == ["run.json"]
    for name in ("screen/hits.csv", "report/volcano.svg", "report/plates_1.svg"):
        with page.expect_download() as download:
            page.get_by_role("link", name=name).first.click()
        assert download.value.path().read_bytes() == (library / name).read_bytes()
    assert "C0" in {element.text for element in ElementTree.parse(library / "report/volcano.svg").iter()}

    page = open_page(library / "report/plates_1.svg")
    left, right = (page.locator("text", has_text=re.compile(f"^{n}$")).first.bounding_box() for n in (23, 24))
    assert right["x"] - left["x"] - left["width"] > 4


def test_files_are_embedded_within_size_limit(library, tmp_path, monkeypatch, open_page):
    results, limit = shutil.copytree(library, tmp_path / "results"), get_mailed_page(library).stat().st_size - 20_000
    monkeypatch.setattr(downloads, "MAX_PAGE_BYTES", limit)
    path = rebuild_report(results)
    assert path.stat().st_size <= limit
    assert set(open_page(path).locator(".files a.missing").all_inner_texts()) == {"screen/wells.csv", "run.json"}
    for content in re.findall(r'data-path="[^"]+">([^<]+)<', path.read_text()):
        assert str(library.parent).encode() not in gzip.decompress(b64decode(content))


def test_first_screen_states_design_readout_and_answer(library, open_page):
    page = open_page(get_mailed_page(library), 1366, 650)
    expect(page.locator("#finding-inputs")).to_contain_text("2,112 compounds in 4,608 wells on 12 plates")
    expect(page.locator("#finding-inputs")).to_contain_text("384 negative controls (DMSO)")
    expect(page.locator("#finding-readouts")).to_contain_text("column 'luminescence'")
    expect(page.locator("#finding-hits")).to_contain_text(re.compile(r"C0 \(2\d% of control\)"))
    expect(page.locator("#finding-hits")).to_be_in_viewport(ratio=1)
    assert re.fullmatch(r"−1\.\d+M", read_table(page.locator("#card-hits"))["Effect"][0])
    assert page.locator("#maps, #clusters, #proximity").count() == 0
    assert "MDS" not in page.inner_text("#card-methods")


def test_report_works_by_keyboard(library, open_page):
    hits, page = read_result(library / "screen/hits.csv"), open_page(get_mailed_page(library))
    tooltip = page.locator("#tooltip")

    def press_keys(*keys):
        for key in keys:
            page.keyboard.press(key)

    page.locator("#card-hits input").focus()
    press_keys("Tab", "ArrowDown", "ArrowDown")
    expect(tooltip.locator("h3")).to_have_text(hits["compound"][1])
    press_keys("Enter")
    expect(tooltip).to_be_focused()
    press_keys("Escape")
    expect(page.locator("#card-hits tbody tr").nth(1)).to_be_focused()
    press_keys("Tab", "Tab", "Tab")
    expect(page.locator("#card-volcano input")).to_be_focused()
    page.keyboard.type("C2000")
    expect(page.locator("#card-volcano .match")).to_have_text("C2000")
    press_keys("Tab", "ArrowRight")
    expect(tooltip.locator("h3")).to_have_text("C2000")
    page.locator("#plate-maps .scroll").focus()
    press_keys("ArrowRight", "ArrowRight", "ArrowDown")
    expect(tooltip.locator("h3")).to_have_text("p0 B02")
    press_keys("Tab")
    expect(page.locator("#card-plates .files a").first).to_be_focused()


def test_name_and_q_are_visible_together_on_phone(library, open_page):
    page = open_page(get_mailed_page(library), width=390)
    card = page.locator("#card-hits")
    cells = card.locator("tbody tr").first.locator("td")
    q = cells.nth(list(read_table(card)).index("q"))
    q.scroll_into_view_if_needed()
    name_box, q_box = cells.first.bounding_box(), q.bounding_box()
    assert card.locator(".scroll").evaluate("element => element.scrollLeft") > 0
    assert 0 < name_box["x"] < name_box["x"] + name_box["width"] <= q_box["x"] <= 390 - q_box["width"]
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_doses_have_units_times_keys_and_largest_effect(drugs, open_page):
    page = open_page(get_mailed_page(drugs))
    expect(page.locator("#finding-hits")).to_contain_text("2 hits among 2 drugs")
    expect(page.locator("#finding-responses")).to_contain_text(re.compile(r"taxol: [\d.]+ nM \(at time 24"))
    hits = read_table(page.locator("#card-hits")).set_index("Drug")
    assert hits["Unit"].to_dict() == {"taxol": "nM", "nutlin": "uM"}
    assert parse_numbers(hits["Effect"]) == pytest.approx([-35, -35], abs=2)
    assert parse_numbers(hits["Largest effect"]) == pytest.approx([-70, -70], abs=6)
    assert {"dose 0.01", "dose 100"} <= set(page.locator("#card-times text").all_text_contents())
    curves = read_result(drugs / "screen/curves.csv").set_index("drug")
    titles = {re.search(r">(\w+: EC50 [^<]+)<", (drugs / f"report/doses_{n}.svg").read_text())[1] for n in (1, 2)}
    assert titles == {f"{name}: EC50 {row.ec50:.3g} {row.unit}" for name, row in curves.iterrows()}


def test_controls_have_a_panel_per_drug(drugs, open_page):
    page = open_page(get_mailed_page(drugs))
    plates = read_result(drugs / "screen/plates.csv").query("time == 48")
    expect(page.locator("#card-controls .panel")).to_have_count(2)
    for drug, z_prime in plates[["drug", "z_prime"]].to_numpy():
        panel = page.locator("#card-controls .panel", has_text=f"{drug}: Z′ = {z_prime:.2f}")
        assert panel.locator("g[clip-path] > use").count() == 30
    assert set(read_table(page.locator("#plates .card").last)["Controls"]) == {"well apart"}


def test_readout_that_is_no_hit_has_no_ec50(drugs, tmp_path, open_page):
    results = shutil.copytree(drugs, tmp_path / "results")
    hits = read_result(results / "screen/hits.csv")
    hits.assign(hit=hits["drug"] == "taxol").to_csv(results / "screen/hits.csv", index=False)
    page = open_page(rebuild_report(results))
    fits = read_table(page.locator(".card", has_text="Fitted curves")).set_index("Drug")
    assert fits.loc["nutlin", ["Fit", "EC50"]].tolist() == ["no hit", "–"]
    expect(page.locator("#finding-responses")).to_contain_text("1 of 2 dose series")


def test_unlabeled_rows_have_predictions_and_no_drift_section(tumors, open_page):
    page = open_page(get_mailed_page(tumors))
    expect(page.locator("#finding-predictions")).to_contain_text("15 unlabelled samples")
    table = read_table(page.locator("#predictions"))
    assert table["Sample"].tolist() == [f"S{index}" for index in range(0, 90, 6)]
    assert "".join(table["Predicted"]) == "aaaaabbbbbccccc"
    assert page.locator("#drift").count() == 0


def test_signature_lists_saved_weights_by_magnitude(tumors, open_page):
    table = read_table(open_page(get_mailed_page(tumors)).locator("#card-all_weights"))
    saved = read_result(tumors / "train/coefficients.csv").query("feature != '(intercept)' and scaled != 0")
    saved = saved.sort_values("scaled", key=abs, ascending=False)[:50]
    assert table[["Feature", "Class"]].to_numpy().tolist() == saved[["feature", "class"]].to_numpy().tolist()
    assert parse_numbers(table["Weight"]) == pytest.approx(saved["scaled"].tolist(), rel=0.006)
    assert set(table["Feature"][:2]) == {"g17", "g3"}


def test_sample_is_found_on_map_and_dendrogram(tumors, open_page):
    page = open_page(get_mailed_page(tumors))
    coordinates = read_result(tumors / "mds/coordinates.csv").set_index("id")
    name = coordinates["dim1"].idxmax()
    page.locator("#page-search input").fill(name)
    for card in ("map_euclidean_classical", "dendrogram"):
        click_marker(page, page.locator(f"#card-{card} .panel"))
        expect(page.locator("#tooltip h3")).to_have_text(name)
        page.keyboard.press("Escape")


def test_five_stains_are_readable_and_their_readout_is_defined(tmp_path, medml, open_page):
    write_study(tmp_path, wells=12, size=192, labels=10)
    for path in list(tmp_path.glob("images/*/*_w1.tif")):
        for number in range(2, 6):  # every stain is bright in every nucleus
            tifffile.imwrite(path.with_stem(f"{path.stem[:-1]}{number}"), tifffile.imread(path) + number)
    channels = {name: str(number) for number, name in enumerate(["dna", "er", "rna", "actin", "mito"], 1)}
    config = {"images": {"path": "images", "channels": channels}, "platemap": "platemap.csv"}
    config |= {"screen": {"readouts": ["er_correlation"]}, "cluster": {"methods": []}, "mds": {"methods": []}}
    page = open_page(run_study(tmp_path, medml, config) / "report.html")
    assert page.locator("#card-stains h4").all_inner_texts() == ["All stains", *channels]
    for row in page.locator("#card-stains .thumbnails").all():
        pixels = cv2.imdecode(np.frombuffer(row.locator("img").first.screenshot(), np.uint8), cv2.IMREAD_COLOR)
        assert pixels.max() > 100
        assert np.mean(pixels.min(axis=2) > 235) < 0.03
    text = page.locator("#readouts").text_content()
    assert re.search("Pearson.* er ", text), text


def test_nouns_come_from_plate_map_columns():
    assert [derive_treatment_noun(name, True) for name in ("block", "drug_name")] == ["compound", "drug"]
    assert [derive_treatment_noun(name, False) for name in ("block", "Metadata_gene_symbol")] == ["treatment", "gene"]
    assert list(map(pluralize_noun, ["Batch", "antibody", "day"])) == ["Batches", "antibodies", "days"]
