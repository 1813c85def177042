"""States from a junction tree: from the root down, each node given its separator.

In an arithmetic that sums, they are exact samples. In one that maximises, each is a most probable state, and
what is called log Z is its log-weight.
"""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats, Ints
from bpfix.compiled.arithmetic import Arithmetic
from bpfix.compiled.jit import leaf
from bpfix.compiled.kernels import long_kernel
from bpfix.compiled.lanes import allocate_packs, value_in
from bpfix.compiled.packs import Pack, is_maximising, one_of, width_of
from bpfix.compiled.random import derive, fine_uniform
from bpfix.compiled.threads import Stop, stopping
from bpfix.inference.exact.junction_tree.buckets import Layout
from bpfix.inference.exact.junction_tree.cliques import Tree, make_tree
from bpfix.inference.exact.junction_tree.passes import pass_to_root, restore_odds
from bpfix.inference.factors import node_weights


class Draws(NamedTuple):
    up: Array  # (node, sample) 1 where the spin is +1, and 0 where it is -1
    log_z: Floats  # for each row of fields


@leaf
def _draw(
    one: Pack,
    tree: Tree,
    index: int,
    lane: int,
    key: np.uint64,
    start: int,
    stop: int,
    up: Array,
    entry: Array,
) -> None:
    """Draw a bucket's node in the samples start:stop. `entry` is room for their separators' table indices."""
    bucket = tree.buckets[index]
    entry, drawn, odds = entry[start:stop], up[bucket.node, start:stop], tree.odds[bucket.odds :]
    for sample in range(len(entry)):
        entry[sample] = 0
    for slot in range(bucket.members, bucket.members + bucket.width):
        member = up[tree.members.node[slot], start:stop]
        for sample in range(len(entry)):
            entry[sample] = 2 * entry[sample] + member[sample]
    for sample in range(len(entry)):
        chance = 0.5 if is_maximising(one) else fine_uniform(key, start + sample)
        drawn[sample] = chance < (1 - chance) * value_in(odds[entry[sample]], lane)


@long_kernel
def draw_samples(
    stop: Stop,
    arithmetic: Arithmetic,
    layout: Layout,
    couplings: Floats,
    fields: Floats,
    bounds: Ints,
    seed: int,
) -> Draws:
    """Draw the samples bounds[k]:bounds[k + 1] from the model with the fields in row k."""
    one = one_of(arithmetic)
    n_rows, n_nodes = fields.shape
    tree = make_tree(stop, one, layout, couplings, allocate_packs(one, layout.room.end))
    draws = Draws(np.empty((n_nodes, bounds[-1]), np.uint8), np.empty(n_rows))
    entry = np.empty(bounds[-1], np.uint32)
    for first_row in range(0, n_rows, width_of(one)):
        n_lanes = min(width_of(one), n_rows - first_row)
        weights, log_z = node_weights(one, fields[first_row:])
        first = 0
        while first < n_nodes:
            root = pass_to_root(one, tree, first, weights, log_z)
            for index in range(root, first - 1, -1):
                if stopping(stop):
                    return draws
                for lane in range(n_lanes):
                    start, end = bounds[first_row + lane], bounds[first_row + lane + 1]
                    _draw(one, tree, index, lane, derive(seed, index), start, end, draws.up, entry)
                if tree.buckets[index].saved:
                    restore_odds(one, tree, index, weights)
            first = root + 1
        for lane in range(n_lanes):
            draws.log_z[first_row + lane] = log_z[lane] + tree.penalties.log_scale
    return draws
