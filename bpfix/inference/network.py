"""A model as it is read by the kernels that keep sixteen states side by side: chains and mean fields."""

from typing import Any, NamedTuple

import numpy as np

from bpfix.arrays import Array, Ints
from bpfix.compiled.jit import leaf
from bpfix.compiled.packs import Pack, splat
from bpfix.compiled.signed import multiply_add
from bpfix.inference.exact.orders.breadth_first import breadth_first_order
from bpfix.model import IsingModel
from bpfix.model.checks import pair_keys
from bpfix.model.topology import adjacency_lists, greedy_colours

BLOCK = 4096  # nodes whose spins, with their neighbours', stay in the processor's cache
_STRONGEST = 1e15  # potentials are cut off here, so that sums and squares stay within float32
# The work of a pass of sixteen states over the nodes: a fixed part, and that for each node and neighbour.
_PASS_WORK, NODE_WORK, NEIGHBOUR_WORK = 150, 9.5, 0.55
_CACHED_NODES, _UNCACHED = 10_000, 1.15  # beyond so many nodes, a pass is this much slower


class Network(NamedTuple):
    """A model in float32 and uint32. Node i's neighbours and couplings are at start[i]:start[i + 1]."""

    start: Array
    neighbours: Array
    couplings: Array
    fields: Array


class Numbering(NamedTuple):
    """How the model's nodes and edges lie in the network."""

    position: Ints  # (N,)
    ends: Ints  # (E, 2) the positions of each edge's ends
    slot: Ints  # (E,) where an edge stands in the list of its later end


def build_network(model: IsingModel) -> tuple[Network, Numbering]:
    """Number the nodes for speed.

    Neighbours lie close in memory. Within a block they are sorted by colour, so that no update waits for
    the one before it, and then by degree, so that the processor foresees the length of each loop.
    """
    nearby = breadth_first_order(model.edges, model.n_nodes, 0)
    colour = greedy_colours(model.edges, nearby)
    block = np.arange(model.n_nodes) // BLOCK
    order = nearby[np.lexsort((model.degrees[nearby], colour[nearby], block))]
    position = np.empty(model.n_nodes, np.int64)
    position[order] = np.arange(model.n_nodes)

    ends = position[model.edges]
    by_ends = np.argsort(pair_keys(ends, model.n_nodes))  # then each node's neighbours are sorted too
    start, neighbours, via = adjacency_lists(ends[by_ends], model.n_nodes)
    edge_in = by_ends[via]
    (backwards,) = np.nonzero(neighbours < np.arange(model.n_nodes).repeat(np.diff(start)))
    slot = np.empty(model.n_edges, np.int64)
    slot[edge_in[backwards]] = backwards
    network = Network(
        start.astype(np.uint32),
        neighbours.astype(np.uint32),
        np.clip(model.couplings, -_STRONGEST, _STRONGEST).astype(np.float32)[edge_in],
        np.clip(model.fields, -_STRONGEST, _STRONGEST).astype(np.float32)[order],
    )
    return network, Numbering(position, ends, slot)


def rounded_off(model: IsingModel, network: Network, numbering: Numbering, means: Array) -> float:
    """The log-weight that float32 has cut off the potentials, at these means in the network's order."""
    couplings = np.clip(model.couplings, -_STRONGEST, _STRONGEST) - network.couplings[numbering.slot]
    fields = np.clip(model.fields, -_STRONGEST, _STRONGEST) - network.fields[numbering.position]
    return float(couplings @ means[numbering.ends].prod(axis=1) + fields @ means[numbering.position])


def pass_work(network: Network) -> float:
    """The work of updating each node once, in sixteen states."""
    work = NODE_WORK * len(network.fields) + NEIGHBOUR_WORK * len(network.neighbours)
    return float(round(_PASS_WORK + work * (_UNCACHED if len(network.fields) > _CACHED_NODES else 1)))


@leaf
def _add_term(network: Network, spins: Array, slot: np.uint64, total: Pack) -> Pack:
    return multiply_add(splat(total, network.couplings[slot]), spins[network.neighbours[slot]], total)


@leaf
def pull_on(one: Pack, network: Network, spins: Array, node: Any) -> Pack:
    """Σ_j J_ij x_j. It is taken in two halves, so that each addition need not wait for the last."""
    step = np.uint64(1)
    slot, end = np.uint64(network.start[node]), np.uint64(network.start[np.uint64(node) + step])
    even = odd = splat(one, 0.0)
    while slot + step < end:
        even = _add_term(network, spins, slot, even)
        odd = _add_term(network, spins, slot + step, odd)
        slot += step + step
    if slot < end:
        even = _add_term(network, spins, slot, even)
    return even + odd


@leaf
def field_on(one: Pack, network: Network, spins: Array, node: Any) -> Pack:
    """θ_i + Σ_j J_ij x_j. Its tanh is the mean of x_i, given all other spins."""
    return pull_on(one, network, spins, node) + splat(one, network.fields[node])
