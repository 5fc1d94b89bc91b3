from itertools import product

import numpy as np
import pandas as pd
import pytest

from medml.errors import MedmlError
from medml.simulate.lineages import simulate_lineages
from medml.track import smooth_classes
from medml.track.hidden_markov import compute_posteriors, decode_states

CYCLE = {"interphase": ["prophase"], "prophase": ["metaphase"], "metaphase": ["anaphase"], "anaphase": ["interphase"]}


@pytest.mark.parametrize("seed", range(3))
def test_inference_equals_enumeration_of_all_states(seed):
    rng = np.random.default_rng(seed)
    parents, kinds = np.array([-1, 0, 1, 1, 2, -1, 5]), np.array([0, 2, 1, 1, 2, 0, 2])
    likelihoods, matrices = rng.random((7, 3)), rng.dirichlet(np.ones(3), (3, 3))
    states = np.array(list(product(range(3), repeat=7)))
    previous = np.where(parents >= 0, states[:, parents], 0)
    weights = (matrices[kinds, previous, states] * likelihoods[np.arange(7), states]).prod(axis=1)
    weights /= weights.sum()
    expected_counts = np.zeros_like(matrices)
    np.add.at(expected_counts, (kinds, previous, states), weights[:, None])

    posteriors, counts = compute_posteriors(likelihoods, parents, kinds, matrices)
    np.testing.assert_allclose(posteriors, np.tensordot(weights, np.eye(3)[states], 1))
    np.testing.assert_allclose(counts, expected_counts)
    assert decode_states(likelihoods, parents, kinds, matrices).tolist() == states[weights.argmax()].tolist()


@pytest.fixture(scope="module")
def noisy_movie():
    """Simulated points, and the posteriors of a classifier that is wrong for about a tenth of them."""
    rng = np.random.default_rng(0)
    points = simulate_lineages(rng, 40, 400)
    indicators = pd.get_dummies(points["label"]).astype(float)
    weights = np.exp(2.5 * (2.5 * indicators + rng.normal(size=indicators.shape)))
    return points, weights.div(weights.sum(axis=1), axis=0)


@pytest.mark.parametrize("is_discrete", [False, True])
def test_smoothing_at_least_halves_the_errors(noisy_movie, is_discrete):
    points, probabilities = noisy_movie
    predicted = probabilities.idxmax(axis=1)
    smoothed = smooth_classes(points, pd.get_dummies(predicted) if is_discrete else probabilities)
    assert (predicted != points["label"]).mean() > 0.05
    assert (smoothed != points["label"]).sum() < (predicted != points["label"]).sum() / 2
    is_mitotic = points["label"] != "interphase"
    assert (smoothed == points["label"])[is_mitotic].mean() > 0.85  # short phases are not erased


def test_forbidden_transitions_do_not_occur(noisy_movie):
    points, probabilities = noisy_movie
    is_consecutive = points.groupby("track")["frame"].diff() == 1

    def list_transitions(classes):
        pairs = zip(classes.groupby(points["track"]).shift()[is_consecutive], classes[is_consecutive], strict=True)
        return {(source, target) for source, target in pairs if source != target}

    assert ("interphase", "prophase") in list_transitions(smooth_classes(points, probabilities))
    transitions = CYCLE | {"interphase": ["metaphase"]}
    assert list_transitions(smooth_classes(points, probabilities, transitions)) <= {
        (a, b) for a, (b,) in transitions.items()
    }


def test_class_of_a_nucleus_at_the_edge_is_ignored():
    points = pd.DataFrame({"frame": range(40), "track": 1, "parent": np.nan})
    probabilities = pd.get_dummies(["interphase"] * 30 + ["metaphase"] * 10)
    assert smooth_classes(points, probabilities).iloc[-1] == "metaphase"
    assert smooth_classes(points.assign(border=points["frame"] >= 30), probabilities).iloc[-1] == "interphase"


def test_unknown_class_in_transitions_is_rejected(noisy_movie):
    with pytest.raises(MedmlError, match=r"no class 'anafase'\. Did you mean 'anaphase'"):
        smooth_classes(*noisy_movie, {"metaphase": ["anafase"]})
