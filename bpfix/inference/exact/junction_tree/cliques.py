"""The work on one bucket of a junction tree, for a pack of models at once.

With x a bucket's node and s its separator, the pass to the root computes

    clique(x, s) = weight(x) · Π edges(x, s) · Π children's messages,      message(s) = Σ_x clique(x, s),

and keeps only the odds clique(+1, s) / clique(-1, s). The pass back multiplies P(s) by P(x | s), so it
handles nothing but probabilities.
"""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats
from bpfix.compiled.jit import helper, leaf
from bpfix.compiled.lanes import constant
from bpfix.compiled.packs import Pack, any_below, is_logarithmic, maximum, minimum, splat, width_of
from bpfix.compiled.threads import Stop, stopping
from bpfix.inference.exact.junction_tree.buckets import Layout
from bpfix.inference.exact.junction_tree.separators import NONE, Members
from bpfix.inference.exact.junction_tree.tables import (
    SLICE_SIZE,
    Table,
    bit_in_turn,
    marginalise,
    multiply_by_edge,
    multiply_by_table,
    slice_of,
    sum_out,
    table_at,
    totals_by_spin,
)
from bpfix.inference.factors import MINUS, PLUS, Penalties, penalties_of

_SMALLEST = 1e-250  # beside a sum this large, terms that underflowed (below 1e-308) do not matter
_CERTAIN_ODDS = 1e300  # stored in place of infinity, where a huge field leaves one half of a clique at 0


class Tree(NamedTuple):
    """A junction tree with its couplings and its working memory."""

    buckets: Array
    members: Members
    couplings: Floats
    penalties: Penalties
    stack: Array  # the messages
    odds: Array
    checkpoints: Array  # copies of the stack, one after the other
    spare_stack: Array  # for going on from a checkpoint
    spare_logs: Floats  # (lane,) for the scales that this gives once more
    minus: Array  # the two halves of the current clique
    plus: Array
    lookup: Array  # room for the operations on tables
    stop: Stop


@helper
def make_tree(stop: Stop, one: Pack, layout: Layout, couplings: Floats, memory: Array) -> Tree:
    """`memory` has `layout.room.end` packs."""
    room = layout.room
    return Tree(
        buckets=layout.buckets,
        members=layout.members,
        couplings=couplings,
        penalties=penalties_of(one, couplings),
        stack=memory,
        odds=memory[room.odds :],
        checkpoints=memory[room.checkpoints :],
        spare_stack=memory[room.spare_stack :],
        spare_logs=np.empty(width_of(one)),
        minus=memory[room.minus :],
        plus=memory[room.plus :],
        lookup=np.empty(min(room.plus - room.minus, SLICE_SIZE), np.uint32),
        stop=stop,
    )


@leaf
def _edge_to(tree: Tree, index: int, bit: int) -> int:
    """The edge from a bucket's node to the separator's spin in this bit, or NONE."""
    bucket = tree.buckets[index]
    return tree.members.edge[bucket.members + bucket.width - 1 - bit]


@leaf
def _edge_weights(one: Pack, tree: Tree, edge: int) -> tuple[Pack, Pack]:
    """The weights of equal spins, and of opposite ones."""
    if edge == NONE:
        return one, one
    penalty = splat(one, tree.penalties.stored[edge])
    return (penalty, one) if tree.couplings[edge] < 0 else (one, penalty)


@leaf
def collect(one: Pack, tree: Tree, stack: Array, index: int, weights: Array) -> Pack:
    """Send a bucket's message, scaled to a maximum of 1, and return the scale; 0 if an entry underflowed."""
    bucket = tree.buckets[index]
    clique = Table(tree.minus, tree.plus, bucket.width)
    largest, smallest = constant(one, 0.0), one
    for first in range(0, 1 << bucket.width, SLICE_SIZE):
        if stopping(tree.stop):
            return one
        part = slice_of(clique, first)
        part.minus[0] = weights[bucket.node, MINUS]
        part.plus[0] = weights[bucket.node, PLUS]
        for step in range(bucket.width):
            bit = bit_in_turn(clique, step)
            aligned, opposed = _edge_weights(one, tree, _edge_to(tree, index, bit))
            multiply_by_edge(part, first, bit, aligned, opposed)

        child = bucket.last_child
        while child != NONE:
            below = tree.buckets[child]
            multiply_by_table(
                part, first, table_at(stack, below.message, below.width), below.mask, tree.lookup
            )
            child = below.sibling

        for entry in range(1 << part.n_bits):
            largest = maximum(largest, part.minus[entry] + part.plus[entry])
            smallest = minimum(smallest, part.minus[entry] + part.plus[entry])

    message, odds = stack[bucket.message :], tree.odds[bucket.odds :]
    shrink, certain = one / largest, splat(one, _CERTAIN_ODDS)
    for entry in range(1 << bucket.width):
        message[entry] = (clique.minus[entry] + clique.plus[entry]) * shrink
        odds[entry] = minimum(clique.plus[entry] / clique.minus[entry], certain)
    underflow = not is_logarithmic(one) and any_below(smallest, constant(one, _SMALLEST))
    return constant(one, 0.0) if underflow else largest


@leaf
def distribute(one: Pack, tree: Tree, index: int, marginals: Array, pairs: Array) -> None:
    """Turn the separator's marginal into the clique's. From that, write the children's and the node's."""
    bucket = tree.buckets[index]
    clique = Table(tree.minus, tree.plus, bucket.width)
    separator, odds = tree.stack[bucket.message :], tree.odds[bucket.odds :]
    for entry in range(1 << bucket.width):
        chance_of_minus = one / (one + odds[entry])
        clique.minus[entry] = separator[entry] * chance_of_minus
        clique.plus[entry] = separator[entry] * (chance_of_minus * odds[entry])

    child = bucket.last_child
    while child != NONE and not stopping(tree.stop):
        below = tree.buckets[child]
        marginalise(one, clique, table_at(tree.stack, below.message, below.width), below.mask, tree.lookup)
        child = below.sibling

    for spin in (MINUS, PLUS):  # sum the separator out, and note each edge's marginal on the way
        half = clique.plus if spin == PLUS else clique.minus
        for bit in range(bucket.width - 1, -1, -1):
            edge = _edge_to(tree, index, bit)
            if edge != NONE and len(pairs):
                pairs[edge, spin, MINUS], pairs[edge, spin, PLUS] = totals_by_spin(one, half, bit)
            sum_out(half, bit)
    total = clique.minus[0] + clique.plus[0]
    marginals[bucket.node, MINUS] = clique.minus[0] / total
    marginals[bucket.node, PLUS] = clique.plus[0] / total
