"""One sweep of sixteen Markov chains: single spins, trees of spins, clusters, and at times a jump."""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats
from bpfix.compiled.jit import helper, leaf, shared_leaf
from bpfix.compiled.lanes import allocate_packs
from bpfix.compiled.packs import Pack, splat, stored_in, widen, width_of
from bpfix.compiled.random import derive
from bpfix.inference.network import Network, pass_work
from bpfix.inference.sampling.moves.clusters import NO_CLUSTERS, Clusters, reverse_clusters, work_of_each
from bpfix.inference.sampling.moves.jumps import NO_JUMPS, Jumps, jump_work, try_jump
from bpfix.inference.sampling.moves.path import Path
from bpfix.inference.sampling.moves.spins import HEAT_BATH, STRETCH, flip_spins
from bpfix.inference.sampling.moves.trees import NO_TREES, Trees, draw_trees, tree_work

_SPINS, _TREES, _CLUSTERS, _JUMPS = range(4)  # the streams of random numbers in a sweep
_ENERGY_PERIOD = 64  # sweeps, after which U is computed afresh, since its changes are summed in float32


class Moves(NamedTuple):
    flip_rule: float  # see `flip_at`
    trees: Trees
    clusters: Clusters
    jumps: Jumps = NO_JUMPS

    @property
    def n_counted(self) -> int:
        """The moves whose successes are counted: each cluster, and then each jump."""
        return len(self.clusters.period) + len(self.jumps.start) - 1


SINGLE_SPINS = Moves(HEAT_BATH, NO_TREES, NO_CLUSTERS)


class Workspace(NamedTuple):
    """What a sweep changes. The first three hold packs."""

    spins: Array  # (N,)
    flips: Array  # how often each cluster was reversed, and then how often each jump was accepted
    scratch: Array
    energy: Floats  # (lane,) U


def sweep_work(network: Network, moves: Moves) -> float:
    of_clusters = (work_of_each(moves.clusters) / moves.clusters.period).sum()
    of_sets = tree_work(network, moves.trees) + of_clusters + jump_work(network, moves.jumps)
    return float(round(pass_work(network) + of_sets))


@helper
def workspace_for(one: Pack, path: Path, moves: Moves, spins: Array, flips: Array) -> Workspace:
    room, start = STRETCH, moves.trees.start
    for tree in range(len(start) - 1):
        room = max(room, 2 * int(start[tree + 1] - start[tree]))
    room = max(room, len(moves.jumps.nodes))
    space = Workspace(spins, flips, allocate_packs(one, room), np.empty(width_of(one)))
    _compute_energy(one, path, space)
    return space


@leaf
def _compute_energy(one: Pack, path: Path, space: Workspace) -> None:
    """Compute U afresh, in double precision, since large potentials may cancel."""
    network, spins = path.network, space.spins
    energy = zero = widen(splat(one, 0.0))
    for node in range(np.uint64(len(spins))):
        slope = splat(zero, path.tempered_fields[node])
        for slot in range(np.uint64(network.start[node]), np.uint64(network.start[node + np.uint64(1)])):
            if network.neighbours[slot] >= node:
                break  # the neighbours are sorted, and each edge counts once
            slope += splat(zero, network.couplings[slot]) * widen(spins[network.neighbours[slot]])
        energy += slope * widen(spins[node])
    for lane in range(width_of(one)):
        space.energy[lane] = stored_in(energy, lane)


@shared_leaf
def sweep(one: Pack, path: Path, moves: Moves, space: Workspace, beta: Pack, seed: int, count: int) -> None:
    """The sweep with the number `count`, which leaves p_β as it is in each lane."""
    key, flip_rule, spins = derive(seed, count), splat(one, moves.flip_rule), space.spins
    change = flip_spins(one, path, spins, beta, flip_rule, derive(key, _SPINS), space.scratch)
    change += draw_trees(
        one, path, moves.trees, spins, beta, flip_rule, derive(key, _TREES), count, space.scratch
    )
    change += reverse_clusters(
        one, path, moves.clusters, spins, beta, flip_rule, derive(key, _CLUSTERS), count, space.flips
    )
    n_jumps = len(moves.jumps.start) - 1
    if n_jumps and count % moves.jumps.period == 0:
        jump = count // moves.jumps.period % n_jumps
        gain, accepted = try_jump(
            one, path, moves.jumps, jump, spins, beta, derive(key, _JUMPS), space.scratch
        )
        space.flips[len(moves.clusters.period) + jump] += accepted
        change += gain
    for lane in range(width_of(one)):
        space.energy[lane] += stored_in(change, lane)
    if (count + 1) % _ENERGY_PERIOD == 0:
        _compute_energy(one, path, space)
