"""The elimination order that crosses a graph layer by layer (Cuthill-McKee), which is optimal on grids."""

from typing import Any

import numpy as np

from bpfix.arrays import Ints
from bpfix.compiled.jit import leaf
from bpfix.compiled.kernels import kernel
from bpfix.compiled.random import derive
from bpfix.model.topology import Adjacency, adjacency

_SEARCHES = 3  # each starts where the last one ended, so the third starts from a far end


@leaf
def _search(graph: Adjacency, source: int, visits: Ints, queue: Ints, turned: bool) -> int:
    """Write a component's nodes into `queue`, breadth first, and return their number.

    Of a node's new neighbours, the one of lowest degree comes first, which keeps to the rim of a grid. If
    `turned`, a tie at the source goes the other way, and so along the other side of the grid.
    """
    visit = visits[source] + 1
    visits[source] = visit
    queue[0] = source
    position, end = 0, 1
    while position < end:
        node, first_new = queue[position], end
        for other in graph.neighbours[graph.start[node] : graph.start[node + 1]]:
            if visits[other] < visit:
                visits[other] = visit
                queue[end] = other
                leader = queue[first_new]
                degree = graph.start[other + 1] - graph.start[other]
                leading_degree = graph.start[leader + 1] - graph.start[leader]
                if degree < leading_degree or (degree == leading_degree and turned and not position):
                    queue[first_new], queue[end] = other, leader
                end += 1
        position += 1
    return end


@kernel
def breadth_first_order(edges: Ints, n_nodes: int, seed: int) -> Ints:
    graph = adjacency(edges, n_nodes)
    order, n_done = np.empty(n_nodes, np.int64), 0
    visits = np.zeros(n_nodes, np.int64)
    offset: Any = np.int64(derive(seed // 2, 0) % np.uint64(n_nodes))
    for index in range(n_nodes):
        source, size = (index + offset) % n_nodes, 0
        while visits[source] < _SEARCHES:
            size = _search(graph, source, visits, order[n_done:], seed % 2 == 1)
            source = order[n_done + size - 1]
        n_done += size
    return order
