"""Elimination orders, and the separators that an order produces."""

import heapq

import numpy as np

from bpfix.kernels.graph import adjacency
from bpfix.kernels.jit import helper, kernel, leaf
from bpfix.kernels.packs import Array
from bpfix.kernels.random import derive

_MIN_FILL_NODES = 20_000  # larger graphs get minimum degree, which is several times faster
_FILL = 1 << 32  # a score ranks by fill-in, then degree, then a random number


@leaf
def _slot(pairs: Array, i: int, j: int) -> tuple[np.int64, int]:
    """Where the pair {i, j} is, or belongs, in an open-addressing hash set, and its non-zero key."""
    key = (max(i, j) << 32) + min(i, j)
    slot = np.int64((np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)) & (len(pairs) - 1)
    while pairs[slot] and pairs[slot] != key:
        slot = (slot + 1) & (len(pairs) - 1)
    return slot, key


@leaf
def _has(pairs: Array, i: int, j: int) -> bool:
    return pairs[_slot(pairs, i, j)[0]] != 0


@leaf
def _join(pairs: Array, links: Array, n_links: int, head: Array, degree: Array, i: int, j: int) -> int:
    """Add the edge {i, j} unless it is there; `links` holds the nodes' neighbour lists as (node, next)."""
    slot, key = _slot(pairs, i, j)
    if pairs[slot]:
        return n_links
    pairs[slot] = key
    for node, other in ((i, j), (j, i)):
        links[n_links, 0], links[n_links, 1], head[node] = other, head[node], n_links
        degree[node] += 1
        n_links += 1
    return n_links


@leaf
def _gather(links: Array, head: Array, degree: Array, node: int, found: Array) -> None:
    """List a node's remaining neighbours, and unlink the eliminated ones (of degree -1)."""
    link, count = head[node], 0
    head[node] = -1
    while link >= 0:
        following = links[link, 1]
        if degree[links[link, 0]] >= 0:
            found[count], links[link, 1], head[node] = links[link, 0], head[node], link
            count += 1
        link = following


@helper
def _with_room(pairs: Array, links: Array, n_links: int) -> tuple[Array, Array]:
    size = len(links)
    while size < n_links:
        size *= 2
    more_pairs, more_links = np.zeros(size, np.int64), np.empty((size, 2), np.int32)
    for index, key in enumerate(pairs):
        more_links[index, 0], more_links[index, 1] = links[index, 0], links[index, 1]
        if key:
            more_pairs[_slot(more_pairs, key >> 32, key & 0xFFFFFFFF)[0]] = key
    return more_pairs, more_links


@kernel
def greedy_order(edges: Array, n_nodes: int, limit: int, seed: int) -> tuple[Array, int]:
    """Eliminate by minimum fill-in, with seeded ties, while some node has at most `limit` neighbours.

    Returns an order of all nodes, and how many of them were eliminated within the limit.
    """
    head, degree, score = np.full(n_nodes, -1), np.zeros(n_nodes, np.int64), np.full(n_nodes, -1)
    pairs, links = _with_room(np.zeros(1, np.int64), np.empty((1, 2), np.int32), 2 * edges.size)
    n_links, order, n_done = 0, np.empty(n_nodes, np.int64), 0
    for edge in range(len(edges)):
        n_links = _join(pairs, links, n_links, head, degree, edges[edge, 0], edges[edge, 1])
    clique, around, size = np.arange(n_nodes), np.empty(n_nodes, np.int64), n_nodes
    queue, by_fill = [(0, 0) for _ in range(0)], n_nodes <= _MIN_FILL_NODES
    while True:
        for node in clique[:size]:  # score the nodes whose neighbours changed
            if degree[node] > limit:
                continue
            tie = np.int64(derive(seed, node) >> np.uint64(44)) if seed else 0
            score[node] = (degree[node] << 20) + tie
            if by_fill:
                _gather(links, head, degree, node, around)
                for first in range(degree[node]):
                    for second in range(first):
                        score[node] += _FILL * (not _has(pairs, around[first], around[second]))
            heapq.heappush(queue, (score[node], node))
        while queue and queue[0][0] != score[queue[0][1]]:
            heapq.heappop(queue)
        if not queue:
            break
        node = heapq.heappop(queue)[1]
        _gather(links, head, degree, node, clique)
        order[n_done], size, degree[node], score[node] = node, degree[node], -1, -1
        n_done += 1
        if n_links + size * size > len(links):
            pairs, links = _with_room(pairs, links, n_links + size * size)
        for node in clique[:size]:
            degree[node], score[node] = degree[node] - 1, -1
        for first in range(size):
            for second in range(first):
                i, j, before = clique[first], clique[second], n_links
                n_links = _join(pairs, links, n_links, head, degree, i, j)
                if by_fill and n_links > before:  # one pair fewer is missing around their common neighbours
                    i, j = (i, j) if degree[i] < degree[j] else (j, i)
                    _gather(links, head, degree, i, around)
                    for node in around[: degree[i]]:
                        if score[node] >= 0 and _has(pairs, node, j):
                            score[node] -= _FILL
                            heapq.heappush(queue, (score[node], node))
    position = n_done
    for node in range(n_nodes):
        if degree[node] >= 0:
            order[position], position = node, position + 1
    return order, n_done


@kernel
def sweep_order(edges: Array, n_nodes: int, seed: int) -> Array:
    """Cross each component breadth first from a far end (Cuthill-McKee), which is optimal on grids."""
    start, neighbours, _ = adjacency(edges, n_nodes)
    order, visits, n_done = np.empty(n_nodes, np.int64), np.zeros(n_nodes, np.int64), 0
    offset = np.int64(derive(seed, 0) % np.uint64(n_nodes))
    for index in range(n_nodes):
        source, end = (index + offset) % n_nodes, n_done
        if visits[source]:
            continue
        for visit in range(1, 4):  # each search starts where the last one ended
            order[n_done], visits[source], position, end = source, visit, n_done, n_done + 1
            while position < end:
                first_new = end
                for node in neighbours[start[order[position]] : start[order[position] + 1]]:
                    if visits[node] < visit:
                        order[end], visits[node], end = node, visit, end + 1
                        first = order[first_new]
                        if start[node + 1] - start[node] < start[first + 1] - start[first]:
                            order[first_new], order[end - 1] = node, first
                position += 1
            source = order[end - 1]
        n_done = end
    return order


@kernel
def separators(
    edges: Array, order: Array, component: Array, limit: int, start: Array, members: Array
) -> tuple[Array, Array]:
    """The size of each node's separator (its neighbours when it is eliminated), and its parent, or -1.

    Gives up on a component once a size passes `limit`. If `members` has room, lists each separator in
    elimination order from start[node], as (node, the edge to it or -1).
    """
    n_nodes = len(order)
    first, neighbours, via = adjacency(edges, n_nodes)
    size, parent, reached_by = np.zeros(n_nodes, np.int64), np.full(n_nodes, -1), np.full(n_nodes, -1)
    abandoned = np.zeros(n_nodes, np.bool_)
    for node in order:
        reached_by[node] = node
        if abandoned[component[node]]:
            continue
        for slot in range(first[node], first[node + 1]):
            earlier = neighbours[slot]
            if reached_by[earlier] < 0:
                continue
            below = earlier  # `node` is in every separator on the tree's path up from an earlier neighbour
            while reached_by[below] != node:
                if len(members):
                    members[start[below] + size[below], 0], members[start[below] + size[below], 1] = node, -1
                reached_by[below] = node
                size[below] += 1
                abandoned[component[node]] |= size[below] > limit
                if parent[below] < 0:
                    parent[below] = node
                below = parent[below]
            if len(members):
                members[start[earlier] + size[earlier] - 1, 1] = via[slot]
    return size, parent
