"""Exact samples from a junction tree, and their density under a mixture of such trees."""

import math

import numpy as np

from bpfix.kernels.jit import kernel, leaf
from bpfix.kernels.junction_tree import Tree, collect, make_tree, node_weights
from bpfix.kernels.lanes import accumulate, spill, value_in
from bpfix.kernels.packs import Arithmetic, Array, one_of, width_of
from bpfix.kernels.random import derive, uniform


@leaf
def _draw(
    tree: Tree, index: int, lane: int, key: np.uint64, span: tuple[int, int], up: Array, entry: Array
) -> None:
    """Draw a bucket's node for the samples in `span`, given their separators."""
    bucket, (start, stop) = tree.buckets[index], span
    entry, drawn, odds = entry[start:stop], up[bucket.node, start:stop], tree.odds[bucket.odds :]
    for sample in range(len(entry)):
        entry[sample] = 0
    for slot in range(bucket.members, bucket.members + bucket.width):
        member = up[tree.members[slot, 0], start:stop]
        for sample in range(len(entry)):
            entry[sample] = 2 * entry[sample] + member[sample]
    for sample in range(len(entry)):
        chance = uniform(key, start + sample)
        drawn[sample] = chance < (1 - chance) * value_in(odds[entry[sample]], lane)


@kernel
def sample(
    arithmetic: Arithmetic, core: tuple[Array, Array, Array], fields: Array, bounds: Array, seed: int
) -> tuple[Array, Array]:
    """Draw samples bounds[k]:bounds[k + 1] with the fields in row k.

    Returns whether each spin is +1 as (node, sample), and each row's log Z less Σ|J|.
    """
    one, (n_rows, n_nodes) = one_of(arithmetic), fields.shape
    width, tree = width_of(one), make_tree(one, *core)
    up, entry = np.empty((n_nodes, bounds[-1]), np.uint8), np.empty(bounds[-1], np.uint32)
    log_z = np.empty(n_rows + width)
    for row in range(0, n_rows, width):
        weights, product, first = node_weights(one, fields[row:], log_z[row:]), one, 0
        for index in range(n_nodes):
            product = accumulate(product, collect(one, tree, index, weights), log_z[row:])
            if not tree.buckets[index].width:
                for lane in range(min(width, n_rows - row)):
                    span = bounds[row + lane], bounds[row + lane + 1]
                    for earlier in range(index, first - 1, -1):
                        _draw(tree, earlier, lane, derive(seed, earlier), span, up, entry)
                first = index + 1
        spill(product, log_z[row:])
    return up, log_z[:n_rows]


@kernel
def log_mixture(spins: Array, group: Array, tilts: Array, offsets: Array, bounds: Array) -> Array:
    """log Σ_k exp(offsets[k] + spins · tilts[:, k]) per sample, over the k within its group's bounds."""
    result, terms = np.empty(len(spins)), np.empty(len(offsets))
    for sample in range(len(spins)):
        start, size = bounds[group[sample]], bounds[group[sample] + 1] - bounds[group[sample]]
        for term in range(size):
            terms[term] = offsets[start + term]
        for node in range(spins.shape[1]):
            spin, tilt = np.float64(spins[sample, node]), tilts[node, start:]
            for term in range(size):
                terms[term] += spin * tilt[term]
        peak, total = -np.inf, 0.0
        for term in range(size):
            peak = max(peak, terms[term])
        for term in range(size):
            if terms[term] > peak - 25:
                total += math.exp(terms[term] - peak)
        result[sample] = peak + math.log(total)
    return result


@kernel
def edge_energy(up: Array, edges: Array, couplings: Array) -> Array:
    """Σ J_ij x_i x_j for each sample of (node, sample)."""
    energy = np.zeros(up.shape[1])
    for edge, coupling in enumerate(couplings):
        first, second = up[edges[edge, 0]], up[edges[edge, 1]]
        for sample in range(len(energy)):
            energy[sample] += coupling if first[sample] == second[sample] else -coupling
    return energy


@kernel
def weighted_counts(up: Array, weights: Array) -> Array:
    """up @ weights, without turning the bytes of `up` into floats all at once."""
    totals, partial = np.zeros(len(up)), np.empty(64)
    for node in range(len(up)):
        partial[:] = 0
        for start in range(0, len(weights), len(partial)):  # independent sums, which vectorise
            bits, block = up[node, start : start + len(partial)], weights[start:]
            for sample in range(len(bits)):
                partial[sample] += bits[sample] * block[sample]
        for value in partial:
            totals[node] += value
    return totals
