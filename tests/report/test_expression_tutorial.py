"""The first expression study runs as its page has it, on a simulated series matrix."""

import json
import shlex

import pandas as pd
import pytest
import yaml

from medml import get_bundle_directory
from tests.expression import write_geo_study
from tests.manual import read_code_blocks

SIGNATURE = {f"GENE{index}" for index in range(5)}


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory, medml):
    """The output directory, and what the commands printed."""
    directory, output = tmp_path_factory.mktemp("geo"), ""
    write_geo_study(directory)
    config = directory / "config.yaml"
    for language, text in read_code_blocks(get_bundle_directory() / "docs/tutorials/expression-study.md"):
        if language == "sh":
            output += "".join(medml(*shlex.split(line)[1:], cwd=directory).stdout for line in text.splitlines())
        elif text.startswith("table"):
            assert yaml.safe_load(config.read_text()) == yaml.safe_load(text)
        else:
            config.write_text(config.read_text() + text)
    return directory / "results", output


def test_tutorial_finds_the_signature_by_name(tutorial):
    results, output = tutorial
    assert "GEO series matrix, with samples in columns" in output and "Folds      by batch" in output
    assert json.loads((results / "run.json").read_text())["design"]["table"]["batch"] == "batch"
    tests = pd.read_csv(results / "differential/features.csv").query("`class` == 'tumor'")
    assert set(tests["symbol"][:5]) == SIGNATURE
    assert tests["log_fc"][:5].mean() == pytest.approx(2, abs=0.2)
    weights = (
        pd.read_csv(results / "train/coefficients.csv")
        .query("`class` == 'tumor'")
        .dropna()
        .set_index("symbol")["scaled"]
    )
    assert weights.idxmax() in SIGNATURE
    assert tests.set_index("symbol")["weight"].loc[lambda weight: weight != 0].to_dict() == weights.to_dict()
    assert json.loads((results / "distance/euclidean/facts.json").read_text())["features"] == len(weights) < 120


def test_report_names_genes_and_colors_the_map(tutorial, open_page):
    page = open_page(tutorial[0] / "report.html")
    assert "GENE0 (200000_at)" in page.locator("#card-signature").text_content()
    assert "GENE" in page.locator("#card-volcano svg").text_content()
    assert "no evidence" in page.locator("#card-map_euclidean_classical .warning").inner_text()
    assert "Each batch lies in one fold" in page.locator("#finding-batches").inner_text()
    shown = page.locator("[id^=card-map_by_]:visible")
    assert shown.locator("h3").inner_text().endswith("batch")
    shown.locator("select").select_option("sex")
    assert [entry[1:] for entry in shown.locator(".legend span").all_inner_texts()] == ["F", "M"]
