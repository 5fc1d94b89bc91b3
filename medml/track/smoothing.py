"""Correction of per-frame classes along lineages by a hidden Markov model (Held et al. 2010)."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from medml.errors import MedmlError, suggest_closest_name
from medml.track.lineages import find_previous_rows
lazy from medml.track.hidden_markov import compute_posteriors, decode_states

_ROOT, _DIVISION, _NEXT_FRAME = range(3)  # kinds of edges; each missed frame adds 1 to the last
_MAX_SPAN = 8
_ITERATION_COUNT = 20
# Dirichlet priors, in nuclei per class: a class persists, and the classifier is mostly right.
_PRIOR_STAY_COUNT, _PRIOR_CHANGE_COUNT = 2.0, 0.5
_PRIOR_CORRECT_COUNT, _PRIOR_ERROR_COUNT = 20.0, 1.0
_PRIOR_DIVISION_COUNT = 2.0


def smooth_classes(
    points: pd.DataFrame, probabilities: pd.DataFrame, transitions: Mapping[str, Collection[str]] | None = None
) -> pd.Series:
    """Return the most probable sequence of classes along the lineages of one movie.

    The Baum-Welch algorithm estimates, from this movie, the transitions between frames and across a division, the
    probability of dividing in each class, and the classifier's confusion between classes.

    Parameters
    ----------
    points : DataFrame
        `frame`, `track` and `parent`, sorted by frame. Rows with a true `border` contribute no evidence.
    probabilities : DataFrame, shape (len(points), class_count)
        The classifier's probabilities under equal priors, or indicators of its classes; a column per class.
    transitions : mapping of str to collection of str, optional
        For a class, the other classes that may follow it. Any class may follow one that is not a key.

    Returns
    -------
    classes : Series
        With the index of `points`.

    Examples
    --------
    >>> points = pd.DataFrame({"frame": range(9), "track": 1, "parent": np.nan})
    >>> "".join(smooth_classes(points, pd.get_dummies(list("aaaabaaaa")), {"b": []}))
    'aaaaaaaaa'
    """
    classes, count = probabilities.columns, probabilities.shape[1]
    is_allowed = build_transition_mask(list(classes), transitions or {})
    values, parents = np.ascontiguousarray(probabilities, float), find_previous_rows(points)
    if "border" in points:  # a nucleus that the edge cuts resembles a condensed one
        values = np.where(points["border"].to_numpy(bool)[:, None], 1 / count, values)
    frames, tracks = points["frame"].to_numpy(int), points["track"].to_numpy(int)
    spans = (frames - frames[parents]).clip(1, _MAX_SPAN)
    kinds = np.select([parents < 0, tracks != tracks[parents]], [_ROOT, _DIVISION], _NEXT_FRAME + spans - 1)
    is_mother, has_successor = np.zeros((2, len(points)), bool)
    is_mother[parents[kinds == _DIVISION]] = has_successor[parents[kinds != _ROOT]] = True

    identity = np.eye(count)
    priors = np.stack([np.ones((count, count)), is_allowed / count, is_allowed * _PRIOR_CHANGE_COUNT / count])
    priors[_NEXT_FRAME] += _PRIOR_STAY_COUNT * identity
    confusion_prior = _PRIOR_CORRECT_COUNT * identity + _PRIOR_ERROR_COUNT / count
    mean_rate = (is_mother.sum() + 0.5) / (has_successor.sum() + 1)
    counts, confusion, rates = np.zeros_like(priors), _normalize_rows(confusion_prior), np.full(count, mean_rate)
    for _ in range(_ITERATION_COUNT):
        matrices = _normalize_rows(counts[: len(priors)] + priors)
        powers = [np.linalg.matrix_power(matrices[_NEXT_FRAME], span) for span in range(2, _MAX_SPAN + 1)]
        emissions = values @ confusion.T
        likelihoods = emissions * np.where(is_mother[:, None], rates, 1 - rates * has_successor[:, None])
        model = likelihoods, parents, kinds, np.concatenate([matrices, powers])
        posteriors, counts = compute_posteriors(*model)
        confusion = _normalize_rows(confusion * ((posteriors / emissions).T @ values) + confusion_prior)
        rates = is_mother @ posteriors + _PRIOR_DIVISION_COUNT * mean_rate
        rates /= has_successor @ posteriors + _PRIOR_DIVISION_COUNT
    return pd.Series(classes[decode_states(*model)], points.index)


def build_transition_mask(classes: Sequence[str], transitions: Mapping[str, Collection[str]]) -> np.ndarray:
    """Return whether each class (column) may follow each class (row). Raises for a name that is no class."""
    for name in (name for source, targets in transitions.items() for name in (source, *targets)):
        if name not in classes:
            hint = suggest_closest_name(name, classes) if classes else "Classes require labels or a saved model."
            raise MedmlError(f"track.transitions: there is no class '{name}'. {hint}")
    return np.array(
        [[other == name or other in transitions.get(name, classes) for other in classes] for name in classes]
    )


def _normalize_rows(counts: np.ndarray) -> np.ndarray:
    return counts / counts.sum(axis=-1, keepdims=True)
