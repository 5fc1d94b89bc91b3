import doctest
import inspect

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from medml import track
from medml.simulate.lineages import simulate_lineages
from medml.track.readouts import identify_mitosis


def make_points(**tracks):
    """Each argument is (first frame, parent, a character per frame): a state, `?` if unknown, or a space for a gap."""
    rows = [
        (frame, int(name[1:]), parent, None if state == "?" else state)
        for name, (first, parent, states) in tracks.items()
        for frame, state in enumerate(states, first)
        if state != " "
    ]
    points = pd.DataFrame(rows, columns=["frame", "track", "parent", "state"]).astype({"parent": "Int64"})
    return points.sort_values("frame", kind="stable", ignore_index=True).eval("time = 10 * frame")


def list_phases(points, *columns):
    return track.find_phases(points, points["state"])[list(columns)].to_numpy().tolist()


def test_division_ends_and_starts_a_phase():
    points = make_points(t1=(0, None, "iimm m"), t2=(6, 1, "iii"), t3=(6, 1, "id"))
    assert list_phases(points, "track", "state", "duration", "has_start", "has_end", "has_division") == [
        [1, "i", 20, False, True, False],
        [1, "m", 40, True, True, True],
        [2, "i", 20, True, False, False],
        [3, "i", 10, True, True, False],
        [3, "d", 0, True, False, False],
    ]


def test_phase_that_daughters_continue_is_counted_once():
    points = make_points(t1=(0, None, "imm"), t2=(3, 1, "mii"), t3=(3, 1, "mii"))
    phases = list_phases(points, "state", "track", "last_frame", "duration", "is_censored")
    assert [row[1:] for row in phases if row[0] == "m"] == [[1, 2, 30, False], [2, 3, 10, True], [3, 3, 10, True]]


def test_unknown_state_censors_both_sides():
    assert list_phases(make_points(t1=(0, None, "imm?mi")), "state", "has_start", "has_end")[1:3] == [
        ["m", True, False],
        ["m", False, True],
    ]


def test_survival_equals_scipy():
    rng = np.random.default_rng(0)
    phases = pd.DataFrame({"duration": rng.integers(1, 15, 200), "has_end": rng.random(200) < 0.6, "has_start": True})
    expected = stats.ecdf(stats.CensoredData.right_censored(phases["duration"], ~phases["has_end"])).sf
    survival = track.estimate_survival(pd.concat([phases, phases[:50].assign(has_start=False)]))
    np.testing.assert_allclose(survival, expected.evaluate(survival.index))


def test_median_is_unbiased_where_complete_phases_are_too_short():
    rng = np.random.default_rng(0)
    onsets, durations = rng.uniform(-60, 30, 1500), 15 * rng.lognormal(0, 0.5, 1500)
    points = pd.MultiIndex.from_product([range(30), range(1500)], names=["frame", "track"]).to_frame(index=False)
    ages = points["frame"] - onsets[points["track"]]
    phases = track.find_phases(
        points.assign(time=points["frame"], parent=np.nan), ages.between(0, durations[points["track"]])
    )
    phases = phases[phases["state"]]
    assert phases["duration"][~phases["is_censored"]].median() < 12.5
    assert track.estimate_median_duration(phases) == (pytest.approx(15, abs=1), False)


def test_median_of_an_arrest_is_a_lower_bound():
    phases = pd.DataFrame({"duration": [5, 40, 60, 90], "has_start": True, "has_end": [True, False, False, False]})
    assert track.estimate_median_duration(phases) == (90, True)


def test_track_table_has_fates_and_speeds_without_drift():
    points = make_points(t1=(0, None, "iii"), t2=(3, 1, "iii"), t3=(3, 1, "ii"), t4=(0, None, "ii i"))
    points = points.eval("x = 8 * frame \n drift_x = 5 * frame").assign(y=0, drift_y=0)
    tracks = track.summarize_tracks(points.assign(border=(points["track"] == 4) & (points["frame"] == 3)))
    assert tracks["fate"].tolist() == ["divided", "present", "lost", "left"]
    assert tracks["lineage"].tolist() == [1, 1, 1, 4]
    assert tracks["duration"].tolist() == [30, 20, 10, 30]
    assert tracks["speed"].tolist() == pytest.approx([0.3] * 4)


def test_readouts_recover_the_simulated_parameters():
    points = simulate_lineages(np.random.default_rng(0), 40, 700, delay=4, death_probability=0.4, drift=0)
    points = points.assign(time=points["frame"], border=False, drift_x=0, drift_y=0)
    phases = track.find_phases(points, points["label"]).rename(columns={"state": "class"})
    phases["next_class"] = points["label"].to_numpy()[phases["next_row"]]
    readouts = track.compute_readouts(track.summarize_tracks(points), phases, ["apoptosis"], "metaphase")
    assert readouts["duration_metaphase"] == pytest.approx(7, abs=0.5)
    assert readouts["fate_apoptosis"] == pytest.approx(0.4, abs=0.1)
    assert readouts["fate_divided"] == pytest.approx(0.6, abs=0.1)


@pytest.mark.parametrize(
    ("classes", "gates", "expected"),
    [
        (["inter", "Prometaphase", "late_ana", "mitochondria"], [], ("mitosis", ["Prometaphase", "late_ana"])),
        (["interphase", "metaphase"], ["mitotic", "g2m"], ("mitotic", ["mitotic"])),
        (["mitosis", "anaphase"], [], ("all_mitosis", ["mitosis", "anaphase"])),
        (["metastatic", "proliferating"], [], ("", [])),
    ],
)
def test_mitosis_is_identified_by_name(classes, gates, expected):
    assert identify_mitosis(classes, gates) == expected


@pytest.mark.parametrize("name", track.__all__)
def test_public_function_documents_its_parameters_and_an_example(name):
    function = getattr(track, name)
    assert all(f"\n{parameter} :" in inspect.getdoc(function) for parameter in inspect.signature(function).parameters)
    (example,) = doctest.DocTestFinder().find(function, globs=function.__globals__)
    result = doctest.DocTestRunner().run(example)
    assert (result.failed, result.attempted > 0) == (0, True)
