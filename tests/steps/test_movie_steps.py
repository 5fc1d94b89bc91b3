"""The steps of a time-lapse, by plain calls on the features of simulated lineages."""

import numpy as np
import pandas as pd
import pytest

from medml.config import Config
from medml.config.load import validate_config
from medml.design.groups import infer_groups
from medml.errors import MedmlError, MedmlWarning
from medml.io.movies import name_movie_directories
from medml.io.results import write_table
from medml.io.samples import read_samples, write_samples
from medml.io.segments import open_segments_writer
from medml.schema.features import Samples, concatenate_samples
from medml.schema.fields import FieldRecord, Source
from medml.simulate.lineages import simulate_lineages
from medml.steps.images import list_fields
from medml.steps.label_lineages import add_lineages
from medml.steps.time_course import summarize_time_course
from medml.steps.track import link_movies, smooth_movies
from medml.steps.track_summary import summarize_study
from tests.studies import declare_outputs

FRAME_COUNT, SIZE = 30, 400


def write_batches(directory, nuclei, interval=None, pixel_size=None):
    """Write one movie as two batches, with a gate `mitotic` that is wrong for 2% of the nuclei."""
    config = Config.model_validate({"images": {"path": directory, "interval": interval}, "track": True})
    inputs = {"samples": [], "segments": [], "gates": [], "fields": directory / "images.csv"}
    nuclei = nuclei.assign(
        image=nuclei["frame"].map("t{}.tif".format).astype(str), time=nuclei["frame"].astype(str), site=""
    )
    nuclei = nuclei.assign(id=nuclei["image"] + "#" + nuclei.index.astype(str), plate="p", well="A01", border=False)
    nuclei["mitotic"] = (nuclei["label"] != "interphase") ^ (np.random.default_rng(0).random(len(nuclei)) < 0.02)
    for index, frames in enumerate(np.split(np.arange(FRAME_COUNT), 2)):
        for name in ("samples", "segments", "gates"):
            inputs[name].append(directory / f"{name}{index}")
        rows = nuclei[nuclei["frame"].isin(frames)].reset_index(drop=True)
        metadata = rows[["id", "image", "plate", "well", "site", "time", "x", "y", "border"]]
        write_samples(Samples(metadata, rows[["area", "lightness", "eccentricity"]]), inputs["samples"][-1])
        rows[["id", "mitotic"]].to_parquet(inputs["gates"][-1])
        with open_segments_writer(inputs["segments"][-1]) as add_field:
            for frame in frames:
                key, count = (f"t{frame}.tif", "p", "A01", "", str(frame)), int((rows["frame"] == frame).sum())
                details = {"objects": count, "shape": (SIZE, SIZE), "movie": "007", "pixel_size": pixel_size}
                add_field(FieldRecord(*key, Source(*key, {}), 0, **details), None)
    list_fields(inputs, {"images": inputs["fields"]}, config)
    return nuclei, inputs, config


def run_tracking(directory, inputs, config):
    names = (
        "tracks.csv",
        "divisions.csv",
        "phases.csv",
        "readouts.parquet",
        "facts.json",
        "points.parquet",
        "classes.parquet",
    )
    outputs = declare_outputs(directory / "track", *names)
    link_movies(inputs, outputs, config)
    smooth_movies(inputs | {"points": outputs["points"]}, outputs, config)
    summarize_study(inputs | {"points": [outputs["points"]], "classes": [outputs["classes"]]}, outputs, config)
    return outputs


@pytest.fixture(scope="module")
def lineages():
    return simulate_lineages(np.random.default_rng(0), FRAME_COUNT, SIZE)


def test_time_course_has_minutes_counts_and_gate_fractions(tmp_path, lineages):
    nuclei, inputs, config = write_batches(tmp_path, lineages, interval=4.5)
    summarize_time_course(inputs, outputs := declare_outputs(tmp_path, "summary.csv", "facts.json"), config)
    summary = pd.read_csv(outputs["summary"], dtype={"movie": str})
    assert summary[["movie", "frame", "time"]].to_numpy().tolist() == [
        ["007", frame, 4.5 * frame] for frame in range(30)
    ]
    assert summary["count"].tolist() == nuclei.groupby("frame").size().tolist()
    np.testing.assert_allclose(summary["fraction_mitotic"], nuclei.groupby("frame")["mitotic"].mean())


def test_noisy_gate_gives_the_simulated_duration_in_the_units_that_are_known(tmp_path, lineages):
    readouts = []
    for units in ({}, {"interval": 5, "pixel_size": 0.5}):
        outputs = run_tracking(tmp_path, *write_batches(tmp_path, lineages, **units)[1:])
        readouts.append(pd.read_parquet(outputs["readouts"]).iloc[0])
    assert readouts[0]["duration_mitotic"] == pytest.approx(7, abs=0.6)
    assert readouts[0]["fate_divided"] > 0.8
    assert readouts[0]["time"] == "29"
    names = ["duration_mitotic", "speed", "division_rate"]
    assert (readouts[1][names] / readouts[0][names]).tolist() == pytest.approx([5, 0.5 / 5, 60 / 5])


def test_filter_selects_the_nuclei_of_time_courses_and_the_tracks_of_readouts(tmp_path, lineages):
    nuclei, inputs, config = write_batches(tmp_path, lineages)
    points = pd.read_parquet(run_tracking(tmp_path, inputs, config)["points"]).set_index("id")
    # Every third track fails, and so does one frame of the others, which must not exclude them.
    passes = (points["track"] % 3 > 0) & ((points["frame"] != 5) | (points.groupby("track").cumcount() < 2))
    inputs["filter"] = [tmp_path / "filter0", tmp_path / "filter1"]
    for path, gates in zip(inputs["filter"], map(pd.read_parquet, inputs["gates"]), strict=True):
        gates[["id"]].assign(passes=gates["id"].map(passes)).to_parquet(path)
    outputs = run_tracking(tmp_path, inputs, config)
    tracks = pd.read_csv(outputs["tracks"]).query("track % 3 > 0")
    assert set(pd.read_csv(outputs["phases"])["track"] % 3) == {1, 2}
    expected_rate = (tracks["fate"] == "divided").sum() / tracks["duration"].sum()
    assert pd.read_parquet(outputs["readouts"])["division_rate"].item() == pytest.approx(expected_rate)
    summarize_time_course(inputs, outputs := declare_outputs(tmp_path, "summary.csv", "facts.json"), config)
    summary, expected = pd.read_csv(outputs["summary"]), nuclei[nuclei["id"].map(passes)].groupby("frame")["mitotic"]
    assert summary["count"].tolist() == expected.size().reindex(range(FRAME_COUNT), fill_value=0).tolist()
    np.testing.assert_allclose(summary["fraction_mitotic"].dropna(), expected.mean())


def test_movie_belongs_to_the_job_of_its_first_batch(tmp_path, lineages):
    _, inputs, config = write_batches(tmp_path, lineages)
    link_movies(
        inputs | {name: inputs[name][1:] for name in ("samples", "segments")}, {"points": tmp_path / "p"}, config
    )
    assert pd.read_parquet(tmp_path / "p").empty
    assert len(pd.read_parquet(run_tracking(tmp_path, inputs, config)["points"])) == len(lineages)


@pytest.mark.filterwarnings("ignore:No nucleus")
def test_movie_without_nuclei_gives_empty_tables(tmp_path, lineages):
    outputs = run_tracking(tmp_path, *write_batches(tmp_path, lineages[:0])[1:])
    assert [len(pd.read_csv(outputs[name])) for name in ("tracks", "divisions", "phases")] == [0, 0, 0]


def test_unrelated_frames_give_a_warning(tmp_path, lineages):
    shuffled = lineages.assign(frame=np.random.default_rng(0).permutation(lineages["frame"]))
    shuffled[["x", "y"]] = np.random.default_rng(0).uniform(0, SIZE, (len(shuffled), 2))
    with pytest.warns(MedmlWarning, match="frames may be too far apart"):
        run_tracking(tmp_path, *write_batches(tmp_path, shuffled)[1:])


def test_still_images_cannot_be_tracked(tmp_path):
    fields = pd.DataFrame({"image": ["a.tif"], "movie": "", "frame": np.nan})
    write_table(fields, tmp_path / "images.csv")
    with pytest.raises(MedmlError, match="no time-lapse"):
        link_movies({"fields": tmp_path / "images.csv"}, {}, Config.model_validate({"track": True}))


@pytest.mark.parametrize("group", ["auto", "image"])
def test_one_cell_is_never_in_two_groups_without_track(tmp_path, lineages, group):
    nuclei, inputs, config = write_batches(tmp_path, lineages)
    samples = add_lineages(
        concatenate_samples(map(read_samples, inputs["samples"])), inputs, config.model_copy(update={"track": None})
    )
    grouping = infer_groups(samples.metadata, group)
    assert grouping.name == "lineage"
    assert grouping.group_count > 0.8 * (nuclei["frame"] == 0).sum()
    groups = pd.Series(grouping.codes)
    families = nuclei["parent"].fillna(nuclei["track"])
    # A cell that leaves the field and returns elsewhere cannot be recognized.
    has_left = nuclei.groupby("track")["frame"].diff().gt(1).groupby(families).transform("any")
    assert groups[~has_left].groupby(families).nunique().max() == 1


@pytest.mark.parametrize(("value", "expected"), [("true", 3), ("no", None), ({"max_gap": "1"}, 1)])
def test_track_is_a_switch_or_a_section(tmp_path, value, expected):
    config = validate_config({"images": {"path": "."}, "track": value}, tmp_path, "config")
    assert (config.track and config.track.max_gap, "track" in config.steps) == (expected, bool(expected))


def test_movie_directories_are_distinct_and_stay_inside_the_export():
    assert list(name_movie_directories(["p/A01", "p:a01", "../..", "é 1"]).values()) == [
        "p_A01",
        "p_a01.2",
        "movie",
        "é_1",
    ]
