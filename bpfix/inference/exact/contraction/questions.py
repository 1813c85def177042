"""What a plan can answer: the probabilities of all table entries, random states, and the best states."""

from functools import partial
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats
from bpfix.inference.exact.contraction import decoding
from bpfix.inference.exact.contraction.leaves import Leaves
from bpfix.inference.exact.contraction.passes import go_down
from bpfix.inference.exact.contraction.planning import Contraction
from bpfix.inference.exact.contraction.products import MAXIMA, WEIGHTS
from bpfix.inference.exact.contraction.running import passes_up, with_progress

_WORK_PER_STATE = 30  # of one node in one row


class Probabilities(NamedTuple):
    log_z: float
    of_entries: Floats  # as in the model's leaves; of a factor that is not whole, some states are lumped


def probabilities(plan: Contraction) -> Probabilities:
    return with_progress(plan, partial(_probabilities, plan))


def _probabilities(plan: Contraction, meter: Floats) -> Probabilities:
    n_entries = plan.model.structure.table_start[-1] + 1 + len(plan.model.log_likelihoods)
    log_z, of_entries = -np.inf, np.zeros(n_entries)
    for done in passes_up(WEIGHTS, plan, meter):
        for segment in done.segments_downwards():
            go_down.briefly(done.arithmetic, done.schedule, segment, done.memory, done.scales, meter)
        entries, of_slice = done.leaves.entries, done.memory[: len(done.leaves.logs)]
        if log_z == -np.inf:
            log_z, of_entries[entries] = done.log_z, of_slice
            continue
        before, log_z = log_z, float(np.logaddexp(log_z, done.log_z))
        of_entries *= np.exp(before - log_z)
        of_entries[entries] += np.exp(done.log_z - log_z) * of_slice
    return Probabilities(log_z, of_entries)


def draw_states(plan: Contraction, n_samples: int, seed: int) -> Array:
    """(sample, node) independent draws."""
    work = _WORK_PER_STATE * n_samples * plan.model.n_nodes
    return with_progress(plan, partial(_draw_states, plan, n_samples, np.random.default_rng(seed)), work)


def _draw_states(plan: Contraction, n_samples: int, rng: np.random.Generator, meter: Floats) -> Array:
    """Each slice takes over each sample with the chance of its share of the weight so far."""
    log_z, samples = -np.inf, np.empty((n_samples, plan.model.n_nodes), np.int32)
    for done in passes_up(WEIGHTS, plan, meter):
        log_z = np.logaddexp(log_z, done.log_z)
        rows = np.flatnonzero(rng.random(n_samples) < np.exp(done.log_z - log_z))
        states, seed = np.zeros((plan.model.n_nodes, len(rows)), np.int32), int(rng.integers(2**62))
        for segment in done.segments_downwards():
            decoding.draw.briefly(done.arithmetic, done.schedule, segment, done.memory, seed, states)
        samples[rows] = _as_in_the_model(plan, done.leaves, states)
    return samples


def best_states(plan: Contraction, k: int) -> Array:
    """(state, node) the k best in falling order, or all that are possible if those are fewer."""
    return with_progress(plan, partial(_best_states, plan, k), _WORK_PER_STATE * k * plan.model.n_nodes)


def _best_states(plan: Contraction, k: int, meter: Floats) -> Array:
    log_weights, best = np.empty(0), np.empty((0, plan.model.n_nodes), np.int32)
    for done in passes_up(MAXIMA, plan, meter):
        losses, states = np.append(0, np.full(k - 1, np.inf)), np.zeros((plan.model.n_nodes, k), np.int32)
        for segment in done.segments_downwards():
            decoding.branch.briefly(MAXIMA, done.schedule, segment, done.memory, losses, states)
        log_weights = np.append(log_weights, done.log_z - losses)
        kept = np.argsort(-log_weights, kind="stable")[: min(k, np.count_nonzero(log_weights > -np.inf))]
        best = np.vstack([best, _as_in_the_model(plan, done.leaves, states)])[kept]
        log_weights = log_weights[kept]
    return best


def _as_in_the_model(plan: Contraction, leaves: Leaves, states: Array) -> Array:
    """From (node, row) numbers among the states that were left, to (row, node) numbers among all states."""
    if isinstance(leaves.entries, slice):
        return states.T
    own_start = leaves.structure.table_start[-plan.model.n_nodes - 1 :]
    whole_start = plan.model.structure.table_start[-1] + 1 + plan.model.structure.state_start
    for node in np.flatnonzero(leaves.structure.scopes.n_states < plan.model.n_states):
        states[node] = leaves.entries[own_start[node] + states[node]] - whole_start[node]
    return states.T
