"""What an elimination order leads to. A node's separator is its neighbours at the time it is eliminated."""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Ints
from bpfix.compiled.kernels import long_kernel
from bpfix.compiled.threads import Stop, stopping
from bpfix.model.topology import adjacency

NONE = -1  # no parent, no edge


class Separators(NamedTuple):
    size: Ints  # (N,)
    parent: Ints  # (N,) the member that is eliminated first, or NONE


class Members(NamedTuple):
    """All separators in one list, each in elimination order."""

    start: Ints  # (N,) where each node's separator starts
    node: Ints
    edge: Ints  # the model's edge to that member, or NONE for a fill-in edge


@long_kernel
def find_separators(
    stop: Stop, edges: Ints, order: Ints, component: Ints, limit: int, members: Members
) -> Separators:
    """Gives up on a component once a size passes `limit`. Fills in `members` unless it is empty.

    A node is in the separator of each earlier neighbour, and of everything on the tree's path up from there.
    """
    n_nodes = len(order)
    graph = adjacency(edges, n_nodes)
    size = np.zeros(n_nodes, np.int64)
    parent = np.full(n_nodes, NONE)
    last_member = np.full(n_nodes, NONE)  # a node counts as its own from its elimination on
    abandoned = np.zeros(n_nodes, np.int64)
    listing = len(members.node) > 0
    for node in order:
        last_member[node] = node
        if abandoned[component[node]] or stopping(stop):
            continue
        for slot in range(graph.start[node], graph.start[node + 1]):
            earlier = graph.neighbours[slot]
            if last_member[earlier] == NONE:
                continue
            below = earlier
            while last_member[below] != node:
                if listing:
                    members.node[members.start[below] + size[below]] = node
                last_member[below] = node
                size[below] += 1
                abandoned[component[node]] |= size[below] > limit
                if parent[below] == NONE:
                    parent[below] = node
                below = parent[below]
            if listing:
                members.edge[members.start[earlier] + size[earlier] - 1] = graph.via[slot]
    return Separators(size, parent)
