from itertools import product

import numpy as np
import pandas as pd
import pytest

from benchmarks.tracking import read_lineages, score_tracks
from medml.errors import MedmlError
from medml.simulate.lineages import simulate_lineages
from medml.track import group_lineages, link_nuclei
from medml.track.assignment import Events, select_events

SIZE = 400


@pytest.fixture(scope="module")
def movie():
    return simulate_lineages(np.random.default_rng(3), 30, SIZE)


def shift_stage(nuclei):
    return nuclei.assign(x=nuclei["x"] + 70 * (nuclei["frame"] >= 15)).query("x < @SIZE")


PERTURBATIONS = {
    "none": lambda nuclei: nuclei,
    "shuffled rows": lambda nuclei: nuclei.sample(frac=1, random_state=0),
    "stage jump": shift_stage,
    "exposure change": lambda nuclei: nuclei.assign(lightness=nuclei["lightness"] * (1 + nuclei["frame"] % 3)),
    "missed nuclei": lambda nuclei: nuclei.sample(frac=0.97, random_state=0),
    "blank frames": lambda nuclei: nuclei[~nuclei["frame"].between(10, 11)],
    "positions only": lambda nuclei: nuclei.drop(columns=["lightness", "eccentricity"]).assign(area=300),
}


@pytest.mark.parametrize("name", PERTURBATIONS)
def test_simulated_lineages_are_recovered(movie, name):
    nuclei = PERTURBATIONS[name](movie)
    link_score, division_score = score_tracks(nuclei, link_nuclei(nuclei, (SIZE, SIZE)))
    assert link_score > 0.99
    assert division_score > 0.85


@pytest.mark.parametrize(("stride", "min_scores"), [(1, [0.995, 0.95]), (3, [0.985, 0.75])])
def test_real_lineages_are_recovered(reference, stride, min_scores):
    nuclei = read_lineages(stride)
    assert np.greater_equal(score_tracks(nuclei, link_nuclei(nuclei)), min_scores).all()


def test_tracks_do_not_depend_on_magnification_or_gain(movie):
    scaled = movie.assign(
        x=4 * movie["x"], y=4 * movie["y"], area=16 * movie["area"], lightness=512 * movie["lightness"]
    )
    assert link_nuclei(scaled)["track"].equals(link_nuclei(movie)["track"])


def test_stage_jump_is_measured(movie):
    nuclei = shift_stage(movie)
    drifts = [link_nuclei(table)["drift_x"].groupby(table["frame"]).first().diff()[15] for table in (nuclei, movie)]
    assert drifts[0] - drifts[1] == pytest.approx(70, abs=1.5)


def make_still_movie(frame_count=16):
    """Twelve nuclei on a grid, numbered by `cell`, that jitter in position, area and intensity."""
    rng = np.random.default_rng(0)
    nuclei = pd.DataFrame(product(range(frame_count), range(12)), columns=["frame", "cell"])
    noise = rng.normal(0, 1, (4, len(nuclei)))
    return nuclei.assign(
        x=50 + 60 * (nuclei["cell"] % 4) + noise[0],
        y=50 + 60 * (nuclei["cell"] // 4) + noise[1],
        area=300 + 5 * nuclei["cell"] + 8 * noise[2],
        lightness=100 + 3 * nuclei["cell"] + 3 * noise[3],
    )


@pytest.mark.parametrize(("max_gap", "expected"), [(2, 12), (1, 13)])
def test_max_gap_limits_the_missed_frames(max_gap, expected):
    nuclei = make_still_movie().query("cell != 5 or frame not in (7, 8)")
    assert link_nuclei(nuclei, (220, 280), max_gap)["track"].nunique() == expected


@pytest.mark.parametrize(("max_distance", "expected"), [(None, 12), (6, 13)])
def test_max_distance_limits_a_step(max_distance, expected):
    nuclei = make_still_movie()
    nuclei["x"] += 10 * ((nuclei["cell"] == 5) & (nuclei["frame"] >= 8))
    assert link_nuclei(nuclei, (220, 280), 0, max_distance)["track"].nunique() == expected


@pytest.mark.parametrize(
    ("offset", "divisions", "expected"), [(11, True, 1), (11, False, 0), (4.2, True, 0), (7.3, True, 0)]
)
def test_halves_are_daughters_only_if_they_separate(offset, divisions, expected):
    nuclei = make_still_movie()
    halves = nuclei.query("cell == 5 and frame >= 8").eval("area = area / 2")
    nuclei = pd.concat(
        [nuclei.drop(halves.index), *(halves.assign(x=halves["x"] + x) for x in (offset, -offset))], ignore_index=True
    )
    assert link_nuclei(nuclei, (220, 280), divisions=divisions)["parent"].nunique() == expected


def test_nuclei_that_were_segmented_as_one_keep_their_tracks():
    nuclei = make_still_movie(24)
    nuclei.loc[nuclei["cell"] == 6, ["x", "lightness"]] += [-40, 40]
    is_merged = nuclei["frame"].between(6, 15)  # longer than max_gap
    nuclei.loc[is_merged & (nuclei["cell"] == 5), ["x", "area"]] += [10, 330]
    nuclei = nuclei[~(is_merged & (nuclei["cell"] == 6))]
    points = link_nuclei(nuclei, (220, 280))
    assert points["parent"].isna().all()
    assert points["track"].nunique() == 12


def test_broken_track_stays_in_one_group():
    nuclei = make_still_movie().query("cell != 5 or frame not in (5, 6, 7, 8, 9)").reset_index(drop=True)
    points = nuclei.join(link_nuclei(nuclei, (220, 280)))
    assert points["track"].nunique() == 13
    assert group_lineages(points).tolist() == nuclei["cell"].tolist()


@pytest.mark.parametrize(("rows", "expected"), [("frame < 0", 0), ("frame == 0", 12), ("cell == 0", 1)])
def test_degenerate_movies(rows, expected):
    assert link_nuclei(make_still_movie().query(rows), (220, 280))["track"].nunique() == expected


def test_missing_position_is_rejected():
    with pytest.raises(MedmlError, match="must be finite"):
        link_nuclei(make_still_movie().assign(x=np.nan))


@pytest.mark.parametrize("seed", range(20))
def test_selected_events_equal_the_exhaustive_optimum(seed):
    rng = np.random.default_rng(seed)
    targets = np.array([rng.choice([3, 4, 5, 6], 2, replace=False) for _ in range(10)])
    events = Events(
        rng.integers(0, 3, 10), targets[:, 0], np.where(rng.random(10) < 0.4, targets[:, 1], -1), rng.normal(2, 2, 10)
    )

    def is_compatible(subset):
        nuclei = np.concatenate(subset[:3])
        return len(set(nuclei[nuclei >= 0])) == (nuclei >= 0).sum()

    subsets = (events.take(np.array(mask)) for mask in product([False, True], repeat=10))
    selected = select_events(events, 7)
    assert is_compatible(selected)
    assert selected.score.sum() == pytest.approx(max(subset.score.sum() for subset in subsets if is_compatible(subset)))
