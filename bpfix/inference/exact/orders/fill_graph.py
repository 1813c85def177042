"""A graph from which nodes are eliminated, and to which fill-in edges are added.

Each node has a linked list of its neighbours, and a hash set of all pairs answers "are these joined?".
"""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Ints
from bpfix.compiled.jit import helper, leaf

ELIMINATED = -1  # as a degree
_END = -1  # of a linked list
_NODE_BITS = 32  # a pair's key holds both of its nodes
_GOLDEN_RATIO = 0x9E3779B97F4A7C15  # multiplying by 2⁶⁴/φ scatters the keys (Knuth)


class FillGraph(NamedTuple):
    degree: Ints  # (N,) the neighbours that remain
    first_link: Ints  # (N,)
    neighbour: Array  # (link,)
    next_link: Array  # (link,)
    pairs: Ints  # the hash set, with a slot per link; 0 marks an empty one
    n_links: Ints  # (1,) how many links are in use


@helper
def fill_graph(edges: Ints, n_nodes: int) -> FillGraph:
    no_links = np.empty(1, np.int32)
    counts = np.zeros(1, np.int64)
    empty = FillGraph(np.zeros(n_nodes, np.int64), np.full(n_nodes, _END), no_links, no_links, counts, counts)
    graph = with_room(empty, 2 * edges.size)
    for edge in range(len(edges)):
        join(graph, edges[edge, 0], edges[edge, 1])
    return graph


@helper
def with_room(graph: FillGraph, n_more_links: int) -> FillGraph:
    """The graph in larger arrays. Their size stays a power of 2, and the hash set at most half full."""
    size = len(graph.pairs)
    while size < graph.n_links[0] + n_more_links:
        size *= 2
    neighbour, next_link, pairs = np.empty(size, np.int32), np.empty(size, np.int32), np.zeros(size, np.int64)
    for link in range(graph.n_links[0]):
        neighbour[link] = graph.neighbour[link]
        next_link[link] = graph.next_link[link]
    for key in graph.pairs:
        if key:
            pairs[_slot(pairs, key)] = key
    return FillGraph(graph.degree, graph.first_link, neighbour, next_link, pairs, graph.n_links)


@leaf
def _key(i: int, j: int) -> int:
    return (max(i, j) << _NODE_BITS) + min(i, j)


@leaf
def _slot(pairs: Ints, key: int) -> np.int64:
    """Where a key is, or belongs: the first slot from its hash on that holds no other."""
    wrap = len(pairs) - 1
    slot = np.int64((np.uint64(key) * np.uint64(_GOLDEN_RATIO)) >> np.uint64(32)) & wrap
    while pairs[slot] and pairs[slot] != key:
        slot = (slot + 1) & wrap
    return slot


@leaf
def are_joined(graph: FillGraph, i: int, j: int) -> bool:
    return graph.pairs[_slot(graph.pairs, _key(i, j))] != 0


@leaf
def join(graph: FillGraph, i: int, j: int) -> bool:
    """Add the edge {i, j}, and return whether it is new."""
    slot = _slot(graph.pairs, _key(i, j))
    if graph.pairs[slot]:
        return False
    graph.pairs[slot] = _key(i, j)
    for node, other in ((i, j), (j, i)):
        link = graph.n_links[0]
        graph.neighbour[link] = other
        graph.next_link[link] = graph.first_link[node]
        graph.first_link[node] = link
        graph.degree[node] += 1
        graph.n_links[0] += 1
    return True


@leaf
def list_neighbours(graph: FillGraph, node: int, found: Ints) -> None:
    """Write a node's remaining neighbours into found[:degree], and unlink the eliminated ones."""
    link = graph.first_link[node]
    graph.first_link[node] = _END
    count = 0
    while link != _END:
        following = graph.next_link[link]
        if graph.degree[graph.neighbour[link]] != ELIMINATED:
            found[count] = graph.neighbour[link]
            count += 1
            graph.next_link[link] = graph.first_link[node]
            graph.first_link[node] = link
        link = following
