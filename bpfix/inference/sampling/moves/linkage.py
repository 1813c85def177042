"""Finding sets of spins that are worth reversing as one.

Spins that are bound to each other flip rarely one by one, however loosely the set is held by the rest.
Joining the nodes along the most tightly bound edges first (single linkage) yields such sets, at every scale.
"""

import numpy as np

from bpfix.arrays import Array, Floats, Ints
from bpfix.compiled.kernels import kernel
from bpfix.inference.network import Network, pass_work
from bpfix.inference.sampling.moves.clusters import MEMBER_WORK, Clusters, work_of_each
from bpfix.model.topology import find_root

# Of two sets that join, the smaller is a candidate. So is the larger, if it is small or not much larger:
# then all candidates together have O(N log N) members.
_SMALL, _NOT_MUCH_LARGER = 12, 4
_RAREST = 3e-4  # a cluster that flips in fewer of its tries is dropped
_FREQUENT = 0.01  # one that flips in more of them is tried less often
_CLUSTER_SHARE = 0.15  # all clusters together may take this much of the work of the single spins
_REVERSAL_SHARE = 0.02  # and the set of all spins this much more


def candidate_clusters(network: Network, ends: Ints, bonds: Floats) -> Clusters:
    """`bonds` says how tightly the (E, 2) `ends` of each edge are bound."""
    nodes, first, last = _single_linkage(ends, len(network.fields), np.argsort(-bonds, kind="stable"))
    return _with_boundaries(network, nodes, first, last, np.ones(len(first), np.int64))


def chosen_clusters(network: Network, candidates: Clusters, flip_rates: Floats) -> Clusters:
    """The candidates that do flip, each as often as is affordable; and the set of all spins."""
    kept = np.flatnonzero(flip_rates > _RAREST)
    periods = np.sqrt(np.maximum(flip_rates[kept] / _FREQUENT, 1))
    work = (work_of_each(candidates)[kept] / periods).sum()
    periods *= max(work / (_CLUSTER_SHARE * pass_work(network)), 1)
    nodes = candidates.nodes.astype(np.int64)
    return _with_reversal(network, nodes, candidates.first[kept], candidates.last[kept], periods)


def reversal_only(network: Network) -> Clusters:
    nothing = np.empty(0, np.int64)
    return _with_reversal(network, np.arange(len(network.fields)), nothing, nothing, np.empty(0))


def _with_reversal(network: Network, nodes: Ints, first: Array, last: Array, periods: Floats) -> Clusters:
    periods = np.append(periods, MEMBER_WORK * len(nodes) / (_REVERSAL_SHARE * pass_work(network)))
    rounded = 2 ** np.rint(np.log2(periods)).clip(0).astype(np.int64)
    first, last = np.append(first, 0), np.append(last, len(nodes))
    order = np.argsort(rounded, kind="stable")
    return _with_boundaries(network, nodes, first[order], last[order], rounded[order])


def _with_boundaries(network: Network, nodes: Ints, first: Ints, last: Ints, period: Ints) -> Clusters:
    start, inside, slots = _boundaries(network, nodes, first, last)
    return Clusters(
        nodes=nodes.astype(np.uint32),
        first=first.astype(np.uint32),
        last=last.astype(np.uint32),
        period=period,
        boundary_start=start.astype(np.uint32),
        inside=inside.astype(np.uint32),
        outside=network.neighbours[slots],
        couplings=network.couplings[slots],
    )


@kernel
def _single_linkage(ends: Ints, n_nodes: int, preferred: Ints) -> tuple[Ints, Ints, Ints]:
    """An order of the nodes in which each candidate is a range, and the ranges' first and last indices.

    Each set is a linked list that starts at its root, and joining two sets appends one list to the other.
    """
    parent, tail = np.arange(n_nodes), np.arange(n_nodes)
    size, following = np.ones(n_nodes, np.int64), np.full(n_nodes, -1)
    heads, sizes = np.empty(2 * n_nodes, np.int64), np.empty(2 * n_nodes, np.int64)
    n_found = 0
    for edge in preferred:
        larger, smaller = find_root(parent, ends[edge, 0]), find_root(parent, ends[edge, 1])
        if larger == smaller:
            continue
        if size[larger] < size[smaller]:
            larger, smaller = smaller, larger
        for root in (larger, smaller):
            if 1 < size[root] <= max(_SMALL, _NOT_MUCH_LARGER * size[smaller]):
                heads[n_found], sizes[n_found] = root, size[root]
                n_found += 1
        parent[smaller] = larger
        following[tail[larger]] = smaller
        tail[larger] = tail[smaller]
        size[larger] += size[smaller]

    for root in range(n_nodes):
        if parent[root] == root and 1 < size[root] < n_nodes:  # one of several connected components
            heads[n_found], sizes[n_found] = root, size[root]
            n_found += 1

    nodes, index_of = np.empty(n_nodes, np.int64), np.empty(n_nodes, np.int64)
    n_listed = 0
    for root in range(n_nodes):
        node = root if parent[root] == root else -1
        while node >= 0:
            nodes[n_listed], index_of[node] = node, n_listed
            n_listed += 1
            node = following[node]
    for found in range(n_found):
        heads[found] = index_of[heads[found]]
        sizes[found] += heads[found]
    return nodes, heads[:n_found], sizes[:n_found]


@kernel
def _boundaries(network: Network, nodes: Ints, first: Ints, last: Ints) -> tuple[Ints, Ints, Array]:
    """Where each cluster's edges to the outside start, and for each such edge its inner end and its slot."""
    index_of = np.empty(len(nodes), np.int64)
    for index, node in enumerate(nodes):
        index_of[node] = index
    start = np.zeros(len(first) + 1, np.int64)
    inside = slots = np.empty(0, np.int64)
    for is_listing in (False, True):  # count first
        if is_listing:
            inside, slots = np.empty(start[-1], np.int64), np.empty(start[-1], np.int64)
        count = 0
        for cluster in range(len(first)):
            for node in nodes[first[cluster] : last[cluster]]:
                for slot in range(network.start[node], network.start[node + 1]):
                    if not first[cluster] <= index_of[network.neighbours[slot]] < last[cluster]:
                        if is_listing:
                            inside[count], slots[count] = node, slot
                        count += 1
            start[cluster + 1] = count
    return start, inside, slots
