"""The layout of a junction tree in memory: one bucket per node, children before parents.

A bucket's clique is its node and its separator. In every table, the node that is eliminated first is the
highest bit of the index, so a clique is two halves, one per spin of its node.
"""

import numpy as np

from bpfix.kernels.jit import kernel
from bpfix.kernels.packs import Array

BUCKET = np.dtype(
    [
        ("node", np.int64),
        ("width", np.int64),  # the size of the separator; 0 at the root, which ends a component
        ("members", np.int64),  # where the separator starts in the list of members
        ("last_child", np.int64),  # a bucket, or -1
        ("sibling", np.int64),  # the parent's previous child, or -1
        ("mask", np.int64),  # the bits of the parent's separator that this separator has too
        ("message", np.int64),  # where the table over the separator starts on the stack
        ("odds", np.int64),  # where the odds of the node given the separator start
    ]
)


@kernel
def lay_out(order: Array, width: Array, parent: Array, start: Array, members: Array) -> Array:
    """The buckets in depth-first order, so that the messages in flight form a stack."""
    n_nodes = len(order)
    subtree = np.ones(n_nodes, np.int64)
    for node in order:
        if parent[node] >= 0:
            subtree[parent[node]] += subtree[node]
    position, free = np.empty(n_nodes, np.int64), np.full(n_nodes + 1, n_nodes - 1)  # free[-1]: for roots
    buckets: Array = np.zeros(n_nodes, BUCKET)
    for node in order[::-1]:
        position[node] = free[parent[node]]
        free[parent[node]] -= subtree[node]
        free[node] = position[node] - 1
        bucket = buckets[position[node]]
        bucket.node, bucket.width, bucket.members, bucket.last_child = node, width[node], start[node], -1

    top = odds = 0
    for index, bucket in enumerate(buckets):
        child = bucket.last_child
        while child >= 0:
            top, child = buckets[child].message, buckets[child].sibling
        bucket.message, bucket.odds = top, odds
        top, odds = top + (1 << bucket.width), odds + (1 << bucket.width)
        if not bucket.width:
            top = odds = 0
            continue
        above, shared = buckets[position[parent[bucket.node]]], 1
        bucket.sibling, above.last_child = above.last_child, index
        for slot in range(above.width):
            if (
                shared < bucket.width
                and members[above.members + slot, 0] == members[bucket.members + shared, 0]
            ):
                bucket.mask |= 1 << (above.width - 1 - slot)
                shared += 1
    return buckets
