"""The report of other kinds of study, each written by the workflow."""

import json

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from medml.design.wells import format_well_name
from medml.report.formatting import format_percent
from medml.simulate import write_study
from medml.workflow.summary import format_summary

NO_EXPLORATION = {"cluster": {"methods": []}, "mds": {"methods": []}}


@pytest.fixture
def open_report(tmp_path, medml, open_page):
    def run_study(config, **tables):
        for name, table in tables.items():
            table.to_csv(tmp_path / f"{name}.csv", index=False)
        (tmp_path / "config.yaml").write_text(json.dumps(config))
        medml("run", tmp_path / "config.yaml", "--cores", 1)
        return open_page(tmp_path / "results/report.html")

    return run_study


def test_random_features_with_30_classes_are_not_above_chance(open_report, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 4)), columns=list("abcd"))
    table["kind"] = [f"{index % 30:03}" for index in range(150)]
    config = {"table": {"path": "data.csv", "label": "kind"}, "train": {"models": ["lda"]}, **NO_EXPLORATION}
    page = open_report(config, data=table)
    expect(page.locator("#finding-models strong")).to_contain_text("Not shown to beat chance")
    assert "Not shown to beat chance" in format_summary(tmp_path / "results", [])
    expect(page.locator("#finding-models")).to_contain_text("chance is 3.3%")
    expect(page.locator("#finding-models")).to_contain_text("which includes chance")
    expect(page.locator(".warnings li").first).to_contain_text("no better than guessing")
    assert page.locator("#card-confusion [scope=row]").first.inner_text().endswith("000")
    markers = page.locator("#card-confusion [scope=row] i").all()
    assert len({marker.evaluate("marker => marker.outerHTML") for marker in markers}) == 30


def test_dose_response_and_time_course_on_1536_well_plate(open_report):
    rng = np.random.default_rng(0)
    treated = [(drug, dose) for drug in ("$x^$", "007") for dose in (0.1, 0.3, 1, 3, 10, 30) for _ in range(2)]
    wells = pd.DataFrame([*treated, *[("DMSO", 0)] * 8], columns=["compound", "dose"])
    wells["well"] = [format_well_name(index, 47 - index) for index in range(len(wells))]
    wells["lot"] = "0012345"
    table = wells.merge(pd.DataFrame({"time": [2, 10, 24]}), how="cross")
    response = (table["compound"] == "$x^$") * table["time"] * table["dose"] / (table["dose"] + 2)
    table = table[["well", "time"]].assign(plate="p1", signal=20 + response + rng.normal(0, 0.3, len(table)))
    page = open_report({"table": {"path": "data.csv"}, "platemap": "map.csv", **NO_EXPLORATION}, data=table, map=wells)
    expect(page.locator("#finding-hits")).to_contain_text("1 hit among 2 compounds")
    expect(page.locator("#finding-responses")).to_contain_text("1 of 2 dose series")
    assert {"$x^$", "007"} <= {text.split(": EC50")[0] for text in page.locator("#card-doses text").all_text_contents()}
    assert {"$x^$", "007 (no hit)"} <= set(page.locator("#card-times text").all_text_contents())
    assert page.locator(".plate > :not(span)").count() == 1536
    assert page.get_by_role("combobox", name="Time").locator("option").all_inner_texts() == ["2", "10", "24"]
    page.get_by_role("combobox", name="Time").select_option("10")
    page.locator(".plate").get_by_label("A48", exact=True).click()
    expect(page.locator("#tooltip")).to_contain_text(f"signal: {table['signal'][1]:.3g}")
    expect(page.locator("#tooltip")).to_contain_text("lot: 0012345")


def test_unreplicated_wells_show_matching_nuclei(open_report, tmp_path):
    write_study(tmp_path, wells=12, plates=["p1", "p2"], size=200, labels=20)
    config = {
        "images": {"path": "images"},
        "platemap": "roles.csv",
        "features": {"families": ["intensity"]},
        "distance": {"unit": "treatment"},
        "cluster": {"methods": []},
    }
    roles = pd.read_csv(tmp_path / "platemap.csv")[["plate", "well", "role"]]
    page = open_report(config, roles=roles)
    thumbnails = json.loads(page.locator("#thumbnail-data").text_content())
    hits = [json.loads(row.get_attribute("data-tooltip")) for row in page.locator("#card-hits tbody tr").all()]
    points = [tooltip for _, _, tooltip in json.loads(page.locator("#maps .hover-targets").first.text_content())]
    for title, lines, requests in (hits[0], *points):
        plate, well = (title if title.startswith(("p1", "p2")) else lines[0]).split()
        nuclei = [thumbnails["images"][index][3] for index in thumbnails["sets"][requests[0][1]]]
        assert nuclei
        assert all(name.startswith(f"{plate}/") and f"_{well}_" in name for name in nuclei)


def test_nonmetric_distance_matrix(open_report):
    matrix = pd.DataFrame(
        {"": ["a", "b", "c", "d"], "a": [0, 1, 9, 4], "b": [1, 0, 2, 4], "c": [9, 2, 0, 5], "d": [4, 4, 5, 0]}
    )
    cluster = {"methods": ["average"], "trees": ["neighbour_joining"]}
    page = open_report({"distances": {"path": "matrix.csv"}, "cluster": cluster}, matrix=matrix)
    expect(page.locator(".warnings")).to_contain_text("breaks the triangle inequality")
    expect(page.locator("#proximity tr", has_text="Triangle")).to_contain_text("broken")
    expect(page.locator("#finding-clusters")).to_contain_text("No clusters were found that can be trusted")
    expect(page.locator("#card-dendrogram")).to_contain_text("The order of the leaves means little")
    assert page.locator("nav a").all_inner_texts() == [
        "Summary",
        "Maps",
        "Trees and clusters",
        "Distances",
        "Inputs",
        "Methods",
    ]
    methods = page.locator("#card-methods").inner_text()
    assert "average linkage" in methods
    assert "k-means" not in methods


def test_saved_model_with_single_sample(open_report, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["a", "b"])
    table["weight"] = 3 * table["a"]
    train = {"task": "regression", "models": ["ridge"]}
    page = open_report({"table": {"path": "data.csv", "label": "weight"}, "train": train, **NO_EXPLORATION}, data=table)
    expect(page.locator("#finding-models strong")).to_have_text("R² is 1.00, where predicting the mean gives 0.")
    (tmp_path / "model.npz").write_bytes((tmp_path / "results/train/model.npz").read_bytes())
    sample = pd.DataFrame({"id": ["only"], "a": [1.5], "b": [0.5]})
    page = open_report({"table": {"path": "data.csv"}, "predict": {"model": "model.npz"}}, data=sample)
    expect(page.locator("#finding-drift")).to_contain_text("does not measure its accuracy")
    expect(page.locator("#predictions tr", has_text="only")).to_contain_text("4.5")
    assert page.locator("#models, svg").count() == 0
    assert not list(tmp_path.glob("results/report/*.svg"))


def test_clinical_study_and_external_validation_state_one_headline(open_report, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"glucose": rng.normal(size=200), "status": rng.choice(["01", "02"], 200)})
    table["glucose"] += 2 * (table["status"] == "01")
    models = [{"logistic": {"penalty": "none"}}, {"svm_rbf": {"gamma": [0.1, 10], "C": 1, "basis": "centers"}}]
    train = {"models": models, "positive_class": "01", "threshold": 0.25}
    source = {"table": {"path": "data.csv", "label": "status"}, **NO_EXPLORATION}

    def check_headline(page, directory, section):
        best = pd.read_csv(tmp_path / "results" / directory / "summary.csv", index_col="model").loc["best"]
        terminal = format_summary(tmp_path / "results", [])
        for text in (terminal, page.locator(f"#finding-{section}").inner_text(), page.inner_text("#card-methods")):
            assert "balanced accuracy" in text.lower()
            assert "Not shown" not in text
            assert format_percent(best["balanced_accuracy"]) in text
            assert f"0.25 on the probability of '01', sensitivity is {format_percent(best['sensitivity'])}" in text
        for card in ("calibration", "decision_curve", "roc", "confusion"):
            expect(page.locator(f"#{section} #card-{card}")).to_be_visible()

    page = open_report(source | {"train": train}, data=table[:140])
    check_headline(page, "cv", "models")
    expect(page.locator("#models")).to_contain_text("against the class 02")
    titles = set(page.locator("#card-boundaries text").all_text_contents())
    assert {"Logistic regression", "RBF SVM, gamma 0.1", "RBF SVM, gamma 10", "glucose"} <= titles
    (tmp_path / "model.npz").write_bytes((tmp_path / "results/train/model.npz").read_bytes())
    page = open_report(source | {"predict": {"model": "model.npz"}}, data=table[140:])
    check_headline(page, "validation", "validation")
    predictions = pd.read_csv(tmp_path / "results/validation/predictions.csv", dtype={"predicted": str})
    assert (predictions["predicted"] == "01").equals(predictions["p_01"] >= 0.25)
