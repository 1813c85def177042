"""What a pack of chains writes down during a run."""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats, Ints
from bpfix.compiled.jit import leaf
from bpfix.compiled.packs import Pack, as_packs, splat, stored_in
from bpfix.compiled.signed import N_LANES, lane_sum, lane_zeros, tanh
from bpfix.inference.network import Network, field_on, pass_work
from bpfix.inference.sampling.moves import Workspace
from bpfix.inference.sampling.moves.path import Path
from bpfix.inference.sampling.moves.spins import STRETCH

_EDGE_PERIOD = 4  # measurements; summing the edges over the lanes is slow
_EDGE_WORK, _PAIR_WORK = 2.5, 1.4  # for each edge, and for each watched pair
_KEEP_WORK = 20  # for each node of the states that are kept


class Plan(NamedTuple):
    n_sweeps: int
    period: int = 0  # the sweeps between two measurements; 0 for none
    n_kept: int = 0  # how often the states are copied, at even intervals; at most `n_sweeps`
    watched: Array = np.empty((0, 2), np.uint32)  # pairs of nodes whose products are summed chain by chain


class Sums(NamedTuple):
    """The first seven are over the measurements at β = 1."""

    counts: Array  # (lane,)
    spins: Array  # (N, lane) Σ x_i
    surprises: Array  # (N, lane) Σ (E[x_i | the other spins] - x_i), which is 0 but for noise
    log_weights: Floats  # (2, lane) the sums of the log-weight and of its square
    products: Array  # (watched pair, lane) Σ x_i x_j
    edges: Floats  # (slot,) Σ weight · x_i x_j over all lanes, in the slots where j < i
    edge_weight: Floats  # (1,) Σ weight
    n_sweeps: int
    steps: Floats  # see `ladder.py`
    arrivals: Ints  # (1,) how often a chain came to β = 1 from the hottest rung
    flips: Array  # (move, lane) as in `Workspace`
    kept_states: Array  # (copy, lane, N); all 0 for a chain that was not at β = 1
    kept_energies: Floats  # (copy, lane)


def empty_sums(network: Network, plan: Plan, n_rungs: int, n_counted: int) -> Sums:
    n_nodes, n_slots = (len(network.fields), len(network.neighbours)) if plan.period else (0, 0)
    return Sums(
        counts=lane_zeros(1)[0],
        spins=lane_zeros(n_nodes),
        surprises=lane_zeros(n_nodes),
        log_weights=np.zeros((2, N_LANES)),
        products=lane_zeros(len(plan.watched)),
        edges=np.zeros(n_slots),
        edge_weight=np.zeros(1),
        n_sweeps=plan.n_sweeps,
        steps=np.zeros((n_rungs - 1, 2, 2, N_LANES)),
        arrivals=np.zeros(1, np.int64),
        flips=lane_zeros(n_counted),
        kept_states=np.zeros((plan.n_kept, N_LANES, len(network.fields)), np.int8),
        kept_energies=np.zeros((plan.n_kept, N_LANES)),
    )


def added(earlier: Sums, later: Sums) -> Sums:
    """The sums over two runs, with the kept states of the later one."""
    summed = [name for name in Sums._fields if not name.startswith("kept")]
    return later._replace(**{name: getattr(earlier, name) + getattr(later, name) for name in summed})


def measuring_work(network: Network, plan: Plan) -> float:
    """The work of measuring in an average sweep."""
    of_edges = _EDGE_WORK * len(network.neighbours) / 2 / _EDGE_PERIOD + _PAIR_WORK * len(plan.watched)
    of_sums = (pass_work(network) + of_edges) / plan.period if plan.period else 0.0
    return of_sums + _KEEP_WORK * len(network.fields) * plan.n_kept / plan.n_sweeps


@leaf
def _sum_nodes(one: Pack, path: Path, space: Workspace, counted: Pack, sums: Sums) -> Pack:
    """Returns h·x, which U lacks of the log-weight."""
    reference = splat(one, 0.0)
    spins, spin_sums, surprises = space.spins, as_packs(sums.spins, one), as_packs(sums.surprises, one)
    for first in range(0, len(spins), STRETCH):
        fields = space.scratch[: min(len(spins) - first, STRETCH)]
        for index in range(np.uint64(len(fields))):
            fields[index] = field_on(one, path.network, spins, np.uint64(first) + index)
        for index in range(np.uint64(len(fields))):
            node = np.uint64(first) + index
            spin_sums[node, 0] += counted * spins[node]
            surprises[node, 0] += counted * (tanh(fields[index]) - spins[node])
            reference += splat(one, path.reference_fields[node]) * spins[node]
    as_packs(sums.counts, one)[0] += counted
    return reference


@leaf
def _sum_edges(network: Network, spins: Array, weights: Pack, sums: Sums) -> None:
    for node in range(np.uint64(len(spins))):
        spin = weights * spins[node]
        for slot in range(np.uint64(network.start[node]), np.uint64(network.start[node + np.uint64(1)])):
            if network.neighbours[slot] >= node:
                break  # the neighbours are sorted
            sums.edges[slot] += lane_sum(spin * spins[network.neighbours[slot]])
    sums.edge_weight[0] += lane_sum(weights)


@leaf
def measure(
    one: Pack,
    path: Path,
    plan: Plan,
    space: Workspace,
    at_target: Array,
    weights: Array,
    count: int,
    sums: Sums,
) -> None:
    """The measurement with the number `count`, of the lanes in which `at_target` is 1."""
    spins, counted = space.spins, as_packs(at_target, one)[0]
    reference = _sum_nodes(one, path, space, counted, sums)
    for lane in range(N_LANES):
        log_weight = space.energy[lane] + stored_in(reference, lane)
        sums.log_weights[0, lane] += at_target[lane] * log_weight
        sums.log_weights[1, lane] += at_target[lane] * log_weight**2
    products = as_packs(sums.products, one)
    for pair in range(len(plan.watched)):
        products[pair, 0] += counted * spins[plan.watched[pair, 0]] * spins[plan.watched[pair, 1]]
    if count % _EDGE_PERIOD == 0:
        _sum_edges(path.network, spins, counted * as_packs(weights, one)[0], sums)


@leaf
def keep_states(space: Workspace, at_target: Array, copy: int, sums: Sums) -> None:
    for lane in range(N_LANES):
        sums.kept_energies[copy, lane] = space.energy[lane]
    for node in range(len(space.spins)):
        for lane in range(N_LANES):
            sums.kept_states[copy, lane, node] = at_target[lane] * stored_in(space.spins[node], lane)
