"""Jumping between two modes of a region, while all other spins stay as they are.

The proposal sets the region to the means of one mode, and then draws its spins in turn, each given the rest.
Metropolis and Hastings' rule weighs that against drawing the old spins from the other mode.
"""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array
from bpfix.compiled.jit import leaf, shared_leaf
from bpfix.compiled.packs import Pack, splat
from bpfix.compiled.signed import choose, exp, log, magnitude, tanh, uniforms
from bpfix.inference.network import NEIGHBOUR_WORK, Network, pull_on
from bpfix.inference.sampling.moves.path import Path

_MEMBER_WORK, _N_PASSES = 70, 3  # over the region, in one try
_DIRECTION, _ACCEPTANCE, _FIRST_SPIN = range(3)  # the random numbers of a try


class Jumps(NamedTuple):
    """Jump j has the entries start[j]:start[j + 1]. They take turns, one in every `period` sweeps."""

    start: Array
    nodes: Array
    means: Array  # (entry, 2) in each of the two modes
    period: int


NO_JUMPS = Jumps(np.zeros(1, np.uint32), np.empty(0, np.uint32), np.empty((0, 2), np.float32), 1)


def jump_work(network: Network, jumps: Jumps) -> float:
    """The work of the jumps in an average sweep."""
    of_entries = _MEMBER_WORK + _N_PASSES * NEIGHBOUR_WORK * np.diff(network.start)[jumps.nodes]
    return float(of_entries.sum()) / max(len(jumps.start) - 1, 1) / jumps.period


@leaf
def _slope_and_field(one: Pack, path: Path, spins: Array, beta: Pack, node: int) -> tuple[Pack, Pack]:
    """How U and log p_β grow with this node's spin."""
    slope = pull_on(one, path.network, spins, node) + splat(one, path.tempered_fields[node])
    return slope, beta * slope + splat(one, path.reference_fields[node])


@leaf
def _gain_of_drawing(one: Pack, field: Pack, mean: Pack) -> Pack:
    """What log(p / proposal) gains if a draw replaces a spin's mean: log 2cosh(field) - field · mean."""
    strength = magnitude(field)
    return strength - field * mean + log(one + exp(splat(one, -2.0) * strength))


@shared_leaf
def try_jump(
    one: Pack, path: Path, jumps: Jumps, jump: int, spins: Array, beta: Pack, key: np.uint64, old: Array
) -> tuple[Pack, Pack]:
    """`old` has room for a pack per node. Returns the change in U, and 1 where the jump was accepted."""
    entries = slice(jumps.start[jump], jumps.start[jump + 1])
    nodes, means = jumps.nodes[entries], jumps.means[entries]
    zero = change = log_ratio = splat(one, 0.0)
    direction, half = uniforms(one, key, _DIRECTION), splat(one, 0.5)

    for index in range(len(nodes) - 1, -1, -1):  # undo the draws that would lead to the old spins
        node = nodes[index]
        mean = choose(direction, half, splat(one, means[index, 0]), splat(one, means[index, 1]))
        slope, field = _slope_and_field(one, path, spins, beta, node)
        log_ratio -= _gain_of_drawing(one, field, mean)
        change += slope * (mean - spins[node])
        old[index], spins[node] = spins[node], mean

    for index, node in enumerate(nodes):  # go over to the other mode
        mean = choose(direction, half, splat(one, means[index, 1]), splat(one, means[index, 0]))
        slope, field = _slope_and_field(one, path, spins, beta, node)
        log_ratio += field * (mean - spins[node])
        change += slope * (mean - spins[node])
        spins[node] = mean

    for index, node in enumerate(nodes):  # draw the new spins
        slope, field = _slope_and_field(one, path, spins, beta, node)
        chance = uniforms(one, key, _FIRST_SPIN + index)
        new = choose(chance, half + half * tanh(field), one, zero - one)
        log_ratio += _gain_of_drawing(one, field, spins[node])
        change += slope * (new - spins[node])
        spins[node] = new

    threshold = log(uniforms(one, key, _ACCEPTANCE))
    for index, node in enumerate(nodes):
        spins[node] = choose(threshold, log_ratio, spins[node], old[index])
    return choose(threshold, log_ratio, change, zero), choose(threshold, log_ratio, one, zero)
