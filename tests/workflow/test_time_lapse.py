"""A simulated time-lapse screen, from its pixels to the hits, the export and the pages."""

import numpy as np
import pandas as pd
import pytest
import tifffile

from benchmarks.tracking import match_truth, score_tracks
from medml.errors import MedmlError
from medml.simulate import write_time_lapse
from medml.workflow import demo
from tests import studies

FRAME_COUNT = 28


@pytest.fixture(scope="module")
def results(tmp_path_factory, medml):
    directory = tmp_path_factory.mktemp("movies")
    write_time_lapse(directory, wells=8, frames=FRAME_COUNT, size=224, labels=150)
    (directory / "images/TimePoint_9/plate1_A01_s1_w1.tif").unlink()
    (directory / "config.yaml").write_text(demo.TEMPLATE.with_name("time_lapse.yaml").read_text())
    settings = {"train.models": "lda", "cv.folds": 2, "cluster.methods": [], "cluster.trees": [], "mds.methods": []}
    settings |= {"gates": {"condensed": "predicted in [prophase, metaphase, anaphase]"}}
    settings |= {"screen.readouts": ["duration_mitosis", "duration_condensed", "fraction_condensed"]}
    medml("run", studies.update_config(directory / "config.yaml", settings | {"distance.max_samples": 50}))
    return directory / "results"


@pytest.fixture(scope="module")
def points(results):
    return match_truth(results, results.parent / "truth/nuclei.csv")


def test_tracks_match_the_simulated_lineages(points):
    scores = [
        score_tracks(movie.assign(track=movie["true_track"], parent=movie["true_parent"]), movie)
        for _, movie in points.groupby("movie")
    ]
    assert (np.mean(scores, axis=0) > [0.99, 0.85]).all()


def test_smoothing_at_least_halves_the_class_errors(points):
    points = points.query("label.notna() and not border")
    assert (points["smoothed"] != points["label"]).sum() < (points["predicted"] != points["label"]).sum() / 2


@pytest.mark.parametrize("readout", ["duration_mitosis", "duration_condensed"])
def test_mitotic_delay_is_a_hit_with_its_duration(results, readout):
    hits = pd.read_csv(results / "screen/hits.csv").query("readout == @readout").set_index("compound")
    assert hits["hit"][["delay", "inactive"]].tolist() == [True, False]
    assert hits["effect"]["delay"] == pytest.approx(60, abs=15)  # two wells a side, with an SD of 13 minutes


def test_export_follows_the_cell_tracking_challenge(results, points):
    directory = results / "track/ctc/plate1_A01_1"
    masks = np.array([tifffile.imread(directory / f"mask{frame:03}.tif") for frame in range(FRAME_COUNT)])
    tracks = pd.read_csv(directory / "res_track.txt", sep=" ", names=["label", "first", "last", "parent"], index_col=0)
    assert (masks.dtype, masks[8].any()) == (np.uint16, False)
    assert np.unique(masks)[1:].tolist() == tracks.index.tolist()
    for label, first, last, parent in tracks.itertuples():
        assert np.flatnonzero((masks == label).any(axis=(1, 2))).tolist() == list(range(first, last + 1))
        assert not parent or tracks["last"][parent] < first
    first_points = points.query("well == 'A01' and frame == 0")
    assert np.bincount(masks[0].ravel())[first_points["track"]].tolist() == first_points["area"].tolist()


def test_report_shows_courses_durations_filmstrips_and_trees(results, open_page):
    page = open_page(results / "report.html")
    assert "Mitotic index" in page.locator("#card-time_course").text_content()
    assert "Duration (min)" in page.locator("#card-durations").text_content()
    assert "−10 min" in page.locator("#card-filmstrips").text_content()
    assert page.locator("#card-filmstrips image").count() > 80
    assert page.locator("#card-lineages svg path").count() > 4


def test_labelling_page_shows_the_adjacent_frames(results, open_page):
    page = open_page(results / "label.html")
    cells = page.evaluate("data.sets.flatMap(set => set.groups).flatMap(group => group.cells)")
    for cell in cells:
        assert [bool(frame) for frame in cell["frames"]] == [
            f"TimePoint_{end}/" not in cell["caption"] for end in (1, FRAME_COUNT)
        ]
        assert cell["jpeg"] not in [frame["jpeg"] for frame in cell["frames"] if frame]
    page.wait_for_function(
        "() => [...document.querySelectorAll('#adjacent-frames canvas')]"
        ".some(canvas => canvas.getContext('2d').getImageData(120, 120, 1, 1).data[0] > 20)"
    )


def test_demo_directory_holds_one_kind_of_demo(tmp_path, monkeypatch):
    monkeypatch.setattr(
        demo, "_SIMULATION_CODE", demo._SIMULATION_CODE.replace("argv[1]", "argv[1], wells=1, frames=2")
    )
    assert "track: true" in demo.write_demo(tmp_path, is_time_lapse=True).read_text()
    assert len(list(tmp_path.glob("images/*/*.tif"))) == 2
    with pytest.raises(MedmlError, match="holds the simulated time-lapse"):
        demo.write_demo(tmp_path)
