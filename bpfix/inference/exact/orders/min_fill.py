"""The greedy elimination order: next comes the node whose neighbours lack the fewest edges among them.

Where nodes have different weights, a missing edge counts with the product of the weights of its ends.
"""

import heapq
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Ints
from bpfix.compiled.jit import leaf
from bpfix.compiled.kernels import long_kernel
from bpfix.compiled.random import derive
from bpfix.compiled.threads import Stop, stopping
from bpfix.inference.exact.orders.fill_graph import (
    ELIMINATED,
    FillGraph,
    are_joined,
    fill_graph,
    join,
    list_neighbours,
    with_room,
)

MOST_WEIGHT = 256  # with up to 64 neighbours, a score then fits into 63 bits
_MIN_FILL_NODES = 20_000  # larger graphs get minimum degree, which is several times faster
# One integer ranks a node by its fill-in, then by its degree, and then by a random number.
_TIE_BITS = 20
_DEGREE, _FILL = 1 << _TIE_BITS, 1 << 32
_UNSCORED = -1


class GreedyOrder(NamedTuple):
    order: Ints  # all nodes
    n_within_limit: int  # how many of them, from the first, were eliminated within the limit


@leaf
def _score(graph: FillGraph, weights: Ints, node: int, by_fill: bool, seed: int, scratch: Ints) -> int:
    tie = np.int64(derive(seed, node) >> np.uint64(64 - _TIE_BITS)) if seed else 0
    n_missing = 0
    if by_fill:
        list_neighbours(graph, node, scratch)
        for first in range(graph.degree[node]):
            for second in range(first):
                i, j = scratch[first], scratch[second]
                n_missing += 0 if are_joined(graph, i, j) else weights[i] * weights[j]
    return n_missing * _FILL + graph.degree[node] * _DEGREE + tie


@long_kernel
def greedy_order(stop: Stop, edges: Ints, weights: Ints, limit: int, seed: int) -> GreedyOrder:
    """Eliminate while some node has at most `limit` neighbours. With a seed of 0, ties go by number."""
    n_nodes = len(weights)
    graph = fill_graph(edges, n_nodes)
    by_fill = n_nodes <= _MIN_FILL_NODES
    score = np.full(n_nodes, _UNSCORED)
    queue = [(0, 0)]  # of (score, node); an entry is stale once the node has another score
    queue.pop()  # that gave it its type; a comprehension would make Numba drop the writes to `graph`
    order, n_done = np.empty(n_nodes, np.int64), 0
    clique, size = np.arange(n_nodes), n_nodes  # the nodes whose neighbours have changed: at first, all
    scratch = np.empty(n_nodes, np.int64)

    while True:
        for node in clique[:size]:
            if graph.degree[node] <= limit:
                score[node] = _score(graph, weights, node, by_fill, seed, scratch)
                heapq.heappush(queue, (score[node], node))
        while queue and queue[0][0] != score[queue[0][1]]:
            heapq.heappop(queue)
        if not queue or stopping(stop):
            break

        _, best = heapq.heappop(queue)
        order[n_done] = best
        n_done += 1
        size = graph.degree[best]
        list_neighbours(graph, best, clique)
        graph.degree[best] = ELIMINATED
        score[best] = _UNSCORED
        for node in clique[:size]:
            graph.degree[node] -= 1
            score[node] = _UNSCORED

        # Its neighbours become a clique. Each new edge is one fewer missing around both ends' neighbours.
        if graph.n_links[0] + size * size > len(graph.pairs):
            graph = with_room(graph, size * size)
        for first in range(size):
            for second in range(first):
                i, j = clique[first], clique[second]
                if join(graph, i, j) and by_fill:
                    sparser, denser = (i, j) if graph.degree[i] < graph.degree[j] else (j, i)
                    list_neighbours(graph, sparser, scratch)
                    for node in scratch[: graph.degree[sparser]]:
                        if score[node] != _UNSCORED and are_joined(graph, node, denser):
                            score[node] -= weights[i] * weights[j] * _FILL
                            heapq.heappush(queue, (score[node], node))

    position = n_done
    for node in range(n_nodes):
        if graph.degree[node] != ELIMINATED:
            order[position] = node
            position += 1
    return GreedyOrder(order, n_done)
