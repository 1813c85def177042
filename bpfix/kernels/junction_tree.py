"""Sum-product on a junction tree (Lauritzen and Spiegelhalter 1988), for a pack of models at once.

The pass to the root keeps only each node's odds given its separator. The pass back multiplies those
conditionals, so it handles nothing but probabilities.
"""

from typing import NamedTuple

import numpy as np

from bpfix.kernels.jit import helper, kernel, leaf
from bpfix.kernels.lanes import accumulate, allocate, allocate_packs, constant, encode, spill, value_in
from bpfix.kernels.messages import penalties_of
from bpfix.kernels.packs import (
    Arithmetic,
    Array,
    Pack,
    any_below,
    as_packs,
    is_logarithmic,
    one_of,
    splat,
    width_of,
)

MINUS, PLUS = 0, 1
_SMALLEST = 1e-250  # beside a sum this large, terms that underflowed (below 1e-308) do not matter


class Tree(NamedTuple):
    """A junction tree with its couplings and its working memory."""

    buckets: Array
    members: Array
    couplings: Array
    penalties: Array  # (E,) stored exp(-2|J|)
    stack: Array
    odds: Array
    minus: Array  # the two halves of the current clique
    plus: Array
    lookup: Array  # for each entry of a half, the entry of a child's table that it belongs to


@helper
def make_tree(one: Pack, buckets: Array, members: Array, couplings: Array) -> Tree:
    stack = odds = half = 1
    for bucket in buckets:
        size = 1 << bucket.width
        stack, odds, half = max(stack, bucket.message + size), max(odds, bucket.odds + size), max(half, size)
    penalties = penalties_of(one, couplings)
    tables = allocate_packs(one, stack), allocate_packs(one, odds)
    halves = allocate_packs(one, half), allocate_packs(one, half)
    return Tree(buckets, members, couplings, penalties, *tables, *halves, np.empty(half, np.uint32))


@leaf
def _child_halves(tree: Tree, child: int, width: int) -> tuple[Array, Array]:
    """A child's table for each spin of its parent's node. Also fills `tree.lookup` for it."""
    bucket, lookup, step = tree.buckets[child], tree.lookup, 1
    lookup[0] = 0
    for bit in range(width):
        offset, upper = step * (bucket.mask >> bit & 1), lookup[1 << bit :]
        for entry in range(1 << bit):
            upper[entry] = lookup[entry] + offset
        step += offset
    return tree.stack[bucket.message :], tree.stack[bucket.message + step :]


@leaf
def _start_clique(one: Pack, tree: Tree, index: int, weights: Array) -> None:
    """The node's own field, and its edges into the separator."""
    bucket, minus, plus = tree.buckets[index], tree.minus, tree.plus
    minus[0], plus[0] = weights[bucket.node, MINUS], weights[bucket.node, PLUS]
    for bit in range(bucket.width):
        edge = tree.members[bucket.members + bucket.width - 1 - bit, 1]
        penalty = splat(one, tree.penalties[edge]) if edge >= 0 else one
        aligned, opposed = (penalty, one) if edge >= 0 and tree.couplings[edge] < 0 else (one, penalty)
        upper_minus, upper_plus = minus[1 << bit :], plus[1 << bit :]
        for entry in range(1 << bit):
            upper_minus[entry], minus[entry] = minus[entry] * opposed, minus[entry] * aligned
            upper_plus[entry], plus[entry] = plus[entry] * aligned, plus[entry] * opposed


@leaf
def collect(one: Pack, tree: Tree, index: int, weights: Array) -> Pack:
    """Send a bucket's message, scaled to a maximum of 1, and return the scale; 0 if an entry underflowed."""
    bucket, minus, plus, lookup = tree.buckets[index], tree.minus, tree.plus, tree.lookup
    size, child = 1 << bucket.width, bucket.last_child
    _start_clique(one, tree, index, weights)
    while child >= 0:
        given_minus, given_plus = _child_halves(tree, child, bucket.width)
        for entry in range(size):
            minus[entry] *= given_minus[lookup[entry]]
            plus[entry] *= given_plus[lookup[entry]]
        child = tree.buckets[child].sibling
    message, odds, scale = tree.stack[bucket.message :], tree.odds[bucket.odds :], constant(one, 0.0)
    ceiling = splat(one, np.inf if is_logarithmic(one) else 1e300)  # a huge field leaves a half at 0
    smallest = one
    for entry in range(size):
        scale, smallest = max(scale, minus[entry] + plus[entry]), min(smallest, minus[entry] + plus[entry])
    shrink = one / scale
    for entry in range(size):
        message[entry] = (minus[entry] + plus[entry]) * shrink
        odds[entry] = min(plus[entry] / minus[entry], ceiling)
    underflow = not is_logarithmic(one) and any_below(smallest, constant(one, _SMALLEST))
    return constant(one, 0.0) if underflow else scale


@leaf
def _distribute(one: Pack, tree: Tree, index: int) -> None:
    """Turn the separator's marginal into the clique's, and hand each child its separator's."""
    bucket, minus, plus, lookup = tree.buckets[index], tree.minus, tree.plus, tree.lookup
    size, child = 1 << bucket.width, bucket.last_child
    separator, odds = tree.stack[bucket.message :], tree.odds[bucket.odds :]
    for entry in range(size):
        chance = one / (one + odds[entry])
        minus[entry], plus[entry] = separator[entry] * chance, separator[entry] * (chance * odds[entry])
    while child >= 0:
        given_minus, given_plus = _child_halves(tree, child, bucket.width)
        for entry in range(1 << tree.buckets[child].width):
            given_minus[entry] = constant(one, 0.0)
        for entry in range(size):
            given_minus[lookup[entry]] += minus[entry]
            given_plus[lookup[entry]] += plus[entry]
        child = tree.buckets[child].sibling


@leaf
def _read_clique(one: Pack, tree: Tree, index: int, marginals: Array, pairs: Array) -> None:
    """Sum the separator out, highest bit first, and note each edge's table on the way."""
    bucket = tree.buckets[index]
    for spin, table in ((MINUS, tree.minus), (PLUS, tree.plus)):
        for slot in range(bucket.width):
            half, edge = 1 << (bucket.width - 1 - slot), tree.members[bucket.members + slot, 1]
            upper = table[half:]
            if edge >= 0 and len(pairs):
                with_minus = with_plus = constant(one, 0.0)
                for entry in range(half):
                    with_minus, with_plus = with_minus + table[entry], with_plus + upper[entry]
                pairs[edge, spin, MINUS], pairs[edge, spin, PLUS] = with_minus, with_plus
            for entry in range(half):
                table[entry] += upper[entry]
    total = tree.minus[0] + tree.plus[0]
    marginals[bucket.node, MINUS], marginals[bucket.node, PLUS] = tree.minus[0] / total, tree.plus[0] / total


@helper
def calibrate(one: Pack, tree: Tree, weights: Array, marginals: Array, pairs: Array, log_z: Array) -> None:
    """From node weights (N, 2) of at most 1, write marginals (N, 2) and add each lane's log Z, less Σ|J|.

    Unless it is empty, `pairs` (E, 2, 2) gets the edge marginals, the end that is eliminated first in front.
    """
    product, first = one, 0
    for index in range(len(tree.buckets)):
        product = accumulate(product, collect(one, tree, index, weights), log_z)
        if not tree.buckets[index].width:  # finish this component, so that the next can reuse its memory
            for earlier in range(index, first - 1, -1):
                _distribute(one, tree, earlier)
                _read_clique(one, tree, earlier, marginals, pairs)
            first = index + 1
    spill(product, log_z)


@helper
def node_weights(one: Pack, fields: Array, log_z: Array) -> Array:
    """exp(θ x - |θ|) as (N, 2) packs, from a row of `fields` per lane; each lane's `log_z` starts at Σ|θ|."""
    width, n_nodes = width_of(one), fields.shape[1]
    stored = allocate(one, 2 * n_nodes * width).reshape(n_nodes, 2 * width)
    for lane in range(width):
        log_z[lane] = 0.0
        for node, field in enumerate(fields[min(lane, len(fields) - 1)]):  # spare lanes repeat the last row
            stored[node, MINUS * width + lane] = encode(one, min(-2 * field, 0))
            stored[node, PLUS * width + lane] = encode(one, min(2 * field, 0))
            log_z[lane] += abs(field)
    return as_packs(stored, one)


@kernel
def solve(
    arithmetic: Arithmetic, buckets: Array, members: Array, model: tuple[Array, Array, Array]
) -> tuple[Array, Array, float]:
    """P(x_i = +1), the edge marginals and log Z of one model."""
    one, (edges, couplings, fields) = one_of(arithmetic), model
    n_nodes, log_z = len(fields), np.zeros(1)
    weights = node_weights(one, fields.reshape(1, n_nodes), log_z)
    beliefs = allocate_packs(one, 2 * n_nodes).reshape(n_nodes, 2)
    pairs = allocate_packs(one, 4 * len(edges)).reshape(len(edges), 2, 2)
    calibrate(one, make_tree(one, buckets, members, couplings), weights, beliefs, pairs, log_z)

    marginals, edge_marginals = np.empty(n_nodes), np.empty((len(edges), 2, 2))
    for bucket in buckets:
        marginals[bucket.node] = value_in(beliefs[bucket.node, PLUS], 0)
        for edge in members[bucket.members : bucket.members + bucket.width, 1]:
            if edge >= 0:
                log_z[0] += abs(couplings[edge])
                for i in range(2):
                    for j in range(2):
                        pair = pairs[edge, i, j] if edges[edge, 0] == bucket.node else pairs[edge, j, i]
                        edge_marginals[edge, i, j] = value_in(pair, 0)
    return marginals, edge_marginals, log_z[0]
