"""Plain graph algorithms on edge arrays, for graphs of any size and without SciPy's import time."""

import numpy as np

from bpfix.kernels.jit import helper, kernel, leaf
from bpfix.kernels.packs import Array


@helper
def adjacency(edges: Array, n_nodes: int) -> tuple[Array, Array, Array]:
    """Node i's neighbours, and the edges that lead to them, are at start[i]:start[i + 1]."""
    start = np.zeros(n_nodes + 2, np.int64)
    for node in edges.flat:
        start[node + 2] += 1
    for node in range(n_nodes):
        start[node + 2] += start[node + 1]
    neighbours, via = np.empty(edges.size, np.int64), np.empty(edges.size, np.int64)
    for edge in range(len(edges)):
        for side in range(2):
            slot = start[edges[edge, side] + 1]
            neighbours[slot], via[slot] = edges[edge, 1 - side], edge
            start[edges[edge, side] + 1] += 1
    return start[:-1], neighbours, via


@leaf
def _root(parent: Array, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def spanning_forest(edges: Array, n_nodes: int, preferred: Array) -> tuple[Array, Array]:
    """Kruskal's algorithm over the edges in `preferred` order: their mask, and each node's component."""
    parent, in_forest = np.arange(n_nodes), np.zeros(len(edges), np.bool_)
    for edge in preferred:
        first, second = _root(parent, edges[edge, 0]), _root(parent, edges[edge, 1])
        in_forest[edge] = first != second
        parent[max(first, second)] = min(first, second)
    component, count = np.empty(n_nodes, np.int64), 0
    for node in range(n_nodes):
        if parent[node] == node:
            component[node], count = count, count + 1
        else:
            component[node] = component[parent[node]]
    return in_forest, component


def components(edges: Array, n_nodes: int) -> Array:
    """Each node's connected component, numbered from 0."""
    return spanning_forest(edges, n_nodes, np.arange(len(edges)))[1]
