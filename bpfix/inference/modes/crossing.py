"""Making new modes of two: each region in which they differ can come from either.

A region is a set of nodes that differ, and whose couplings make them change together.
"""

import math

import numpy as np

from bpfix.arrays import Array, Floats, Ints, Mask
from bpfix.compiled.jit import leaf
from bpfix.compiled.kernels import long_kernel
from bpfix.compiled.random import derive, fine_uniform
from bpfix.compiled.threads import Stop, stopping
from bpfix.inference.effort import WORK
from bpfix.inference.network import Network

DIFFERENT = 0.2  # means that are closer than this count as the same
_WORK_PER_SLOT = 4


def crossed(
    network: Network, parent: Array, donors: Array, temperature: float, seed: int, meter: Floats
) -> Array:
    """(donor, node) the parent after each donor in turn has offered its regions.

    At a temperature of 0 it takes those that raise its bound, and above that some that lower it.
    """
    children = np.empty(donors.shape, np.float32)
    n_slots = _cross(network, parent.copy(), np.ascontiguousarray(donors), temperature, seed, children)
    meter[WORK] += _WORK_PER_SLOT * n_slots
    return children


@leaf
def _entropy(mean: float) -> float:
    up, down = (1 + mean) / 2, (1 - mean) / 2
    return -up * math.log(up) - down * math.log(down) if 0 < up < 1 else 0.0


@leaf
def _bond(network: Network, shifts: Array, node: int, slot: int) -> float:
    """|J Δm_i Δm_j|."""
    return abs(network.couplings[slot] * shifts[node] * shifts[network.neighbours[slot]])


@leaf
def _firm_bond(network: Network, shifts: Array, node: int) -> float:
    """A bond of 1 is sure to hold, and so is the node's strongest: then no node is left behind."""
    strongest = 0.0
    for slot in range(network.start[node], network.start[node + 1]):
        strongest = max(strongest, _bond(network, shifts, node, slot))
    return min(strongest, 1.0)


@leaf
def _grow_region(
    network: Network, shifts: Array, firm: Floats, first: int, key: np.uint64, is_left: Mask, region: Ints
) -> int:
    """List the region of node `first`, and return its size. A weaker bond holds by chance."""
    region[0], is_left[first] = first, False
    size = n_done = 1
    while n_done <= size:
        node = region[n_done - 1]
        for slot in range(network.start[node], network.start[node + 1]):
            other = network.neighbours[slot]
            if not is_left[other]:
                continue
            if fine_uniform(key, slot) * min(firm[node], firm[other]) < _bond(network, shifts, node, slot):
                region[size], is_left[other] = other, False
                size += 1
        n_done += 1
    return size


@leaf
def _adopt(network: Network, means: Array, donor: Array, region: Ints) -> float:
    """Take the donor's means in a region, and return the gain in the bound."""
    gain = 0.0
    for node in region:
        field = float(network.fields[node])
        for slot in range(network.start[node], network.start[node + 1]):
            field += network.couplings[slot] * means[network.neighbours[slot]]
        gain += field * (donor[node] - means[node]) + _entropy(donor[node]) - _entropy(means[node])
        means[node] = donor[node]
    return gain


@long_kernel
def _cross(
    stop: Stop, network: Network, means: Array, donors: Array, temperature: float, seed: int, children: Array
) -> int:
    """Returns the number of slots that it read."""
    n_nodes, n_slots = len(means), 0
    region, is_left = np.empty(n_nodes, np.int64), np.empty(n_nodes, np.bool_)
    before, shifts = np.empty(n_nodes, np.float32), np.empty(n_nodes, np.float32)
    firm = np.empty(n_nodes)
    for turn in range(len(donors)):
        if stopping(stop):
            break
        bond_key, choice_key = derive(seed, 2 * turn), derive(seed, 2 * turn + 1)
        for node in range(n_nodes):
            before[node], shifts[node] = means[node], donors[turn, node] - means[node]
            is_left[node] = abs(shifts[node]) > DIFFERENT
            n_slots += 1 + is_left[node] * np.int64(network.start[node + 1] - network.start[node])
        for node in range(n_nodes):
            if is_left[node]:
                firm[node] = _firm_bond(network, shifts, node)
        for first in range(n_nodes):
            if is_left[first]:
                members = region[: _grow_region(network, shifts, firm, first, bond_key, is_left, region)]
                gain = _adopt(network, means, donors[turn], members)
                chance = fine_uniform(choice_key, first)
                if gain <= temperature * math.log(chance / (1 - chance)):
                    for node in members:
                        means[node] = before[node]
        for node in range(n_nodes):
            children[turn, node] = means[node]
    return n_slots
