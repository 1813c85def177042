"""Plain graph algorithms on arrays of edges."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bpfix.arrays import Ints, Mask
from bpfix.compiled.jit import helper, leaf
from bpfix.compiled.kernels import kernel

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Adjacency(NamedTuple):
    """Node i's neighbours, and the edges that lead to them, are in the slots start[i]:start[i + 1]."""

    start: Ints
    neighbours: Ints
    via: Ints


@helper
def adjacency(edges: Ints, n_nodes: int) -> Adjacency:
    start = np.zeros(n_nodes + 1, np.int64)
    for end in edges.flat:
        start[end + 1] += 1
    for node in range(n_nodes):
        start[node + 1] += start[node]
    neighbours = np.empty(edges.size, np.int64)
    via = np.empty(edges.size, np.int64)
    filled = np.zeros(n_nodes, np.int64)
    for edge in range(len(edges)):
        for side in range(2):
            node = edges[edge, side]
            slot = start[node] + filled[node]
            neighbours[slot] = edges[edge, 1 - side]
            via[slot] = edge
            filled[node] += 1
    return Adjacency(start, neighbours, via)


adjacency_lists = kernel(adjacency)  # the same, for callers in Python


def as_sparse(edges: Ints, n_nodes: int) -> "csr_array":
    """The graph as SciPy's routines take it: a 1 for each edge, in one direction."""
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(edges)), tuple(edges.T.astype(np.int32))), shape=(n_nodes, n_nodes))


def components(edges: Ints, n_nodes: int) -> Ints:
    """Each node's connected component, numbered from 0 in the order of their first nodes."""
    from scipy.sparse.csgraph import connected_components

    return connected_components(as_sparse(edges, n_nodes), directed=False)[1].astype(np.int64)


def distances_from(edges: Ints, n_nodes: int, source: int) -> Ints:
    """The number of edges on the shortest path to each node of a connected graph."""
    from scipy.sparse.csgraph import dijkstra

    distances = dijkstra(as_sparse(edges, n_nodes), directed=False, indices=source, unweighted=True)
    return distances.astype(np.int64)


@leaf
def find_root(parent: Ints, node: int) -> int:
    """The node that stands for a set, in a union-find forest."""
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def spanning_forest(edges: Ints, n_nodes: int, preferred: Ints) -> Mask:
    """The edges that Kruskal's algorithm keeps of those in `preferred`, the first being the best.

    Sweeps call this for every model, and SciPy's takes longer than all of BP on a small attractive one.
    """
    parent = np.arange(n_nodes)
    in_forest = np.zeros(len(edges), np.bool_)
    for edge in preferred:
        first, second = find_root(parent, edges[edge, 0]), find_root(parent, edges[edge, 1])
        parent[max(first, second)] = min(first, second)
        in_forest[edge] = first != second
    return in_forest


@kernel
def greedy_colours(edges: Ints, order: Ints) -> Ints:
    """Each node in turn takes the lowest colour that no neighbour has."""
    graph = adjacency(edges, len(order))
    colour = np.full(len(order), -1)
    taken_at = np.full(len(order) + 1, -1)  # the last node that had a neighbour of each colour
    for node in order:
        for other in graph.neighbours[graph.start[node] : graph.start[node + 1]]:
            taken_at[colour[other]] = node
        colour[node] = 0
        while taken_at[colour[node]] == node:
            colour[node] += 1
    return colour
