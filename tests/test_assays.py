"""The tutorials of docs/tutorials/assays.md run as the page has them, on the simulated assay."""

import contextlib
import shlex

import numpy as np
import pandas as pd
import pytest
import tifffile

from medml import get_bundle_directory
from tests import studies
from tests.manual import read_code_blocks

UNTESTED_STEPS = "\ncluster: {methods: [], trees: []}\nmds: {methods: []}\n"


@pytest.fixture(scope="module")
def assay(tmp_path_factory, medml):
    directory, text = tmp_path_factory.mktemp("assay"), ""
    for language, code in read_code_blocks(get_bundle_directory() / "docs/tutorials/assays.md"):
        if language == "python":
            with contextlib.chdir(directory):
                exec(code)
        elif language == "yaml":
            text = code
        for _, *arguments in map(shlex.split, code.splitlines() if language == "sh" else ()):
            (directory / arguments[1]).write_text(text + UNTESTED_STEPS)
            last_step = ["screen"] if arguments[0] == "run" and arguments[1] != "damage.yaml" else []  # one report
            medml(*arguments, *last_step, cwd=directory)
    return directory


def read_hits(results):
    hits = pd.read_csv(results / "screen/hits.csv").query("hit")
    return set(zip(hits["compound"], hits["readout"], strict=True))


def join_truth(assay, results):
    """Return the features and gates of each simulated cell."""
    cells = pd.read_parquet(results / "features").merge(pd.read_parquet(results / "gates/cells"), on="id")
    truth = pd.read_csv(assay / "truth.csv")
    cells, truth = (
        table.assign(grid=(table["x"] / 56).round() + 99 * (table["y"] / 56).round()) for table in (cells, truth)
    )
    return cells.merge(truth, "right", ["well", "grid"], validate="1:1")


def test_cell_painting(assay):
    results = assay / "painting"
    assert ("leptomycin", "gfp_nuclear_ratio") in read_hits(results)
    profiles = pd.read_csv(results / "screen/hits.csv").query("readout == 'profile'")
    assert set(profiles["compound"][profiles["effect"] == 1]) == {"etoposide", "leptomycin"}
    assert "inactive" not in {compound for compound, _ in read_hits(results)}
    cells = pd.read_parquet(results / "features").query("well == 'A01'")
    nuclei, labels = (
        tifffile.imread(results / name / "plate1/plate1_A01_s1_w1.tif") for name in ("masks", "cell_masks")
    )
    assert np.array_equal(labels[nuclei > 0], nuclei[nuclei > 0])
    assert np.array_equal(np.bincount(labels.ravel())[1:], cells["cell_area"])
    assert cells["cell_area_um2"].median() == pytest.approx(np.pi * 27 * 21 * 0.65**2, rel=0.12)


def test_dna_damage(assay):
    cells = join_truth(assay, results := assay / "damage")
    assert (cells["foci_count"] == cells["foci"]).mean() > 0.95
    assert (cells["mitotic"] == cells["is_mitotic"]).mean() > 0.99
    assert len(pd.read_parquet(results / "spots")) == cells["foci_count"].sum()
    assert read_hits(results) == {("etoposide", "mean_foci_count"), ("etoposide", "fraction_damaged")}
    page = (results / "report.html").read_text()
    assert "ph3_lightness above the threshold (stain: ph3)" in page
    assert "spots circled in orange" in page


def test_cell_cycle(assay):
    cells = join_truth(assay, results := assay / "cycle")
    assert (cells[["sub_g1", "g1", "s", "g2m", "polyploid"]].idxmax(axis=1) == cells["phase"]).mean() > 0.93
    assert ("nocodazole", "fraction_g2m") in read_hits(results)
    assert {compound for compound, _ in read_hits(results)} == {"nocodazole"}


def test_editing_a_gate_reruns_no_image_job(assay):
    (assay / "results").symlink_to("damage")
    config = studies.update_config(assay / "damage.yaml", {"gates.damaged": "foci_count >= 2"}, "edited.yaml")
    assert studies.list_pending_rules(config) == {"design", "gates", "cell_readouts", "time_course", "screen", "report"}
