"""Inference in a hidden Markov tree (Crouse et al. 1998), of which a hidden Markov chain is the special case.

Nodes are ordered so that `parents[node] < node`, with -1 for a root. `matrices[kinds[node]]` has the probability of
each transition (row to column) into `node`; for a root, its first row has the initial probabilities.
"""

import numpy as np
from numba import njit


@njit(cache=True)
def _pass_upward(
    likelihoods: np.ndarray, parents: np.ndarray, kinds: np.ndarray, matrices: np.ndarray, is_viterbi: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the likelihood of each node's subtree given its own state, and given its parent's, both up to a factor."""
    beliefs, messages = likelihoods.copy(), np.zeros_like(likelihoods)
    state_count = likelihoods.shape[1]
    for node in range(len(parents) - 1, -1, -1):
        total = 0.0
        for state in range(state_count):
            total += beliefs[node, state]
        for previous in range(state_count):
            beliefs[node, previous] /= total
        for previous in range(state_count):
            message = 0.0
            for state in range(state_count):
                term = matrices[kinds[node], previous, state] * beliefs[node, state]
                message = max(message, term) if is_viterbi else message + term
            messages[node, previous] = message
            if parents[node] >= 0:
                beliefs[parents[node], previous] *= message
    return beliefs, messages


@njit(cache=True)
def compute_posteriors(
    likelihoods: np.ndarray, parents: np.ndarray, kinds: np.ndarray, matrices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's state probabilities, and the expected number of transitions, shaped like `matrices`."""
    beliefs, messages = _pass_upward(likelihoods, parents, kinds, matrices, False)
    posteriors, counts = np.zeros_like(likelihoods), np.zeros_like(matrices)
    for node in range(len(parents)):
        for previous in range(likelihoods.shape[1] if parents[node] >= 0 else 1):
            weight = posteriors[parents[node], previous] if parents[node] >= 0 else 1.0
            for state in range(likelihoods.shape[1] if weight > 0 else 0):
                joint = (
                    weight * matrices[kinds[node], previous, state] * beliefs[node, state] / messages[node, previous]
                )
                posteriors[node, state] += joint
                counts[kinds[node], previous, state] += joint
    return posteriors, counts


@njit(cache=True)
def decode_states(likelihoods: np.ndarray, parents: np.ndarray, kinds: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Return the most probable states of all nodes together: the Viterbi algorithm."""
    beliefs, states = _pass_upward(likelihoods, parents, kinds, matrices, True)[0], np.zeros_like(parents)
    for node in range(len(parents)):
        previous = states[parents[node]] if parents[node] >= 0 else 0
        states[node] = np.argmax(matrices[kinds[node], previous] * beliefs[node])
    return states
