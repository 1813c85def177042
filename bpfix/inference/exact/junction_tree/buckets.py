"""The layout of a junction tree in memory: one bucket per node, children before parents.

A bucket's clique is its node and its separator. In every table, the node that is eliminated first is the
highest bit of the index, so a clique is two halves, one per spin of its node.
"""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats, Ints
from bpfix.compiled.jit import helper, leaf
from bpfix.compiled.kernels import kernel
from bpfix.inference.exact.junction_tree.separators import NONE, Members, Separators

_BUCKET_FIELDS = [
    "node",
    "width",  # the size of the separator; 0 at the root, which ends a component
    "members",  # where the separator starts in the list of members
    "last_child",  # a bucket, or NONE
    "sibling",  # the parent's previous child, or NONE
    "mask",  # the bits of the parent's separator that this separator has too
    "message",  # where the table over the separator starts on the stack
    "odds",  # where the odds of the node given the separator start; 0 begins a segment
    "saved",  # if it begins a later segment, how much of the stack is in use then; or else 0
    "checkpoint",  # where that copy of the stack starts
]
BUCKET = np.dtype((np.record, [(name, np.int64) for name in _BUCKET_FIELDS]))


class Room(NamedTuple):
    """Where each part of a junction tree's working memory starts, in packs. The stack comes first."""

    odds: int
    checkpoints: int
    spare_stack: int
    minus: int
    plus: int
    end: int


class Layout(NamedTuple):
    buckets: Array
    members: Members
    room: Room


def room_for(buckets: Array) -> Room:
    tables = 1 << buckets["width"]
    stack, half = (buckets["message"] + tables).max(), tables.max()
    checkpoints = (buckets["checkpoint"] + buckets["saved"]).max()
    spare_stack = stack if checkpoints else 0
    sizes = [stack, (buckets["odds"] + tables).max(), checkpoints, spare_stack, half, half]
    return Room(*np.cumsum(sizes).tolist())


@helper
def _depth_first_positions(order: Ints, parent: Ints) -> Ints:
    """Each node's place in an order where a subtree lies together, and ends in its root."""
    n_nodes = len(order)
    subtree = np.full(n_nodes, 1)
    for node in order:
        if parent[node] != NONE:
            subtree[parent[node]] += subtree[node]
    position = np.empty(n_nodes, np.int64)
    last_free = np.full(n_nodes + 1, n_nodes - 1)  # below each node; last_free[NONE] is for the roots
    for node in order[::-1]:
        position[node] = last_free[parent[node]]
        last_free[parent[node]] -= subtree[node]
        last_free[node] = position[node] - 1
    return position


@leaf
def _shared_bits(child: Ints, parent: Ints) -> int:
    """The mask of the parent's members that the child has too. The child's first member is the parent."""
    mask, matched = 0, 1
    for slot, member in enumerate(parent):
        if matched < len(child) and child[matched] == member:
            mask |= 1 << (len(parent) - 1 - slot)
            matched += 1
    return mask


@kernel
def lay_out(order: Ints, separators: Separators, members: Members, capacity: Floats, buckets: Array) -> None:
    """Fill in zeroed `buckets`, in depth-first order, so that the messages in flight form a stack.

    Once the odds fill the `capacity` (N,) of a node's component, a new segment begins and overwrites them.
    """
    position = _depth_first_positions(order, separators.parent)
    for node in order:
        bucket = buckets[position[node]]
        bucket.node = node
        bucket.width = separators.size[node]
        bucket.members = members.start[node]
        bucket.last_child = NONE

    stack_top = odds_top = checkpoints_top = 0
    for index, bucket in enumerate(buckets):
        if odds_top >= capacity[bucket.node]:
            bucket.saved, bucket.checkpoint = stack_top, checkpoints_top
            checkpoints_top += stack_top
            odds_top = 0
        child = bucket.last_child
        while child != NONE:  # its children's messages are used up, and it takes their place
            stack_top = buckets[child].message
            child = buckets[child].sibling
        bucket.message, bucket.odds = stack_top, odds_top
        stack_top += 1 << bucket.width
        odds_top += 1 << bucket.width
        if not bucket.width:  # the next component reuses the memory
            stack_top = odds_top = checkpoints_top = 0
            continue
        above = buckets[position[separators.parent[bucket.node]]]
        bucket.sibling = above.last_child
        above.last_child = index
        bucket.mask = _shared_bits(
            members.node[bucket.members : bucket.members + bucket.width],
            members.node[above.members : above.members + above.width],
        )
