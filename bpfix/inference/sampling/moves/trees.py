"""Drawing a hub and a tree of spins around it exactly, given all other spins (Hamze and de Freitas 2004).

A hub's many neighbours all lean its way, and so hold it in place. Here messages sum them out, from the leaves
to the root, and then each spin is drawn given its parent.
"""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Ints
from bpfix.compiled.jit import leaf
from bpfix.compiled.kernels import kernel
from bpfix.compiled.packs import Pack, splat
from bpfix.compiled.random import derive, fine_uniform
from bpfix.compiled.signed import choose, exp, log, magnitude, uniforms
from bpfix.inference.network import NEIGHBOUR_WORK, Network, pull_on
from bpfix.inference.sampling.moves.path import Path
from bpfix.inference.sampling.moves.spins import flip_at

_HUB = 4  # a hub has this many times the mean degree
_HELD = 5  # and its Σ tanh² J is at least this; with less, a lone flip is soon accepted
_TREES_PER_HUB = 4  # on average; one that is held more tightly gets more
_NODES_PER_NEIGHBOUR = 2  # of its hub, in a tree
_STRONG = 0.25  # from this |J| on, an edge always joins a tree that has room
_SHARE_PER_SWEEP = 0.3  # of the nodes, which are then visited again; that takes as long as the rest
_MEMBER_WORK = 42


class Trees(NamedTuple):
    """Tree t has the entries start[t]:start[t + 1], parents before children. No other edge joins them."""

    start: Array
    nodes: Array
    parents: Array  # each one's index within its tree; the root's is 0, with a coupling of 0
    couplings: Array  # to the parent
    turns: Array  # sweep s draws the trees turns[s]:turns[s + 1], and the sweeps go round


NO_TREES = Trees(
    start=np.zeros(1, np.uint32),
    nodes=np.empty(0, np.uint32),
    parents=np.empty(0, np.uint32),
    couplings=np.empty(0, np.float32),
    turns=np.zeros(2, np.int64),
)


def find_trees(network: Network, rng: np.random.Generator) -> Trees:
    degrees = np.diff(network.start).astype(np.int64)
    holds = np.bincount(network.neighbours, np.tanh(network.couplings, dtype=float) ** 2, len(degrees))
    hubs = np.flatnonzero((degrees >= _HUB * degrees.mean()) & (holds >= _HELD))
    if not len(hubs):
        return NO_TREES
    roots = rng.permutation(
        hubs.repeat(np.ceil(_TREES_PER_HUB * holds[hubs] / holds[hubs].mean()).astype(int))
    )
    sizes = np.minimum(_NODES_PER_NEIGHBOUR * degrees[roots], len(degrees))
    start, (nodes, parents) = np.zeros(len(roots) + 1, np.uint32), np.empty((2, sizes.sum()), np.uint32)
    trees = Trees(start, nodes, parents, np.empty(sizes.sum(), np.float32), NO_TREES.turns)
    _grow_trees(network, roots, sizes, int(rng.integers(2**62)), trees)
    n_turns = int(np.ceil(start[-1] / (_SHARE_PER_SWEEP * len(degrees))))
    return trees._replace(turns=np.searchsorted(start, np.linspace(0, start[-1], n_turns + 1)))


def tree_work(network: Network, trees: Trees) -> float:
    """The work of drawing trees in an average sweep."""
    degrees = np.diff(network.start)[trees.nodes[: trees.start[-1]]]
    return float((_MEMBER_WORK + NEIGHBOUR_WORK * degrees).sum()) / (len(trees.turns) - 1)


@leaf
def _count_contacts(network: Network, node: int, step: int, contacts: Ints) -> None:
    """A node joins the tree, with a `step` of 1, or leaves it. A member counts as touching the tree twice."""
    contacts[node] += 2 * step
    for slot in range(network.start[node], network.start[node + 1]):
        contacts[network.neighbours[slot]] += step


@kernel
def _grow_trees(network: Network, roots: Ints, sizes: Ints, seed: int, trees: Trees) -> None:
    """Breadth first from each root. A node that touches the tree twice would close a loop."""
    contacts = np.zeros(len(network.fields), np.int64)
    for tree, root in enumerate(roots):
        key, first = derive(seed, tree), np.int64(trees.start[tree])
        nodes, parents, couplings = trees.nodes[first:], trees.parents[first:], trees.couplings[first:]
        nodes[0], parents[0], couplings[0] = root, 0, 0
        _count_contacts(network, root, 1, contacts)
        parent, size = 0, 1
        while parent < size:
            for slot in range(network.start[nodes[parent]], network.start[nodes[parent] + 1]):
                child, coupling = network.neighbours[slot], network.couplings[slot]
                fits = contacts[child] == 1 and size < sizes[tree]
                if fits and fine_uniform(key, slot) < (coupling / _STRONG) ** 2:
                    nodes[size], parents[size], couplings[size] = child, parent, coupling
                    _count_contacts(network, child, 1, contacts)
                    size += 1
            parent += 1
        for node in nodes[:size]:
            _count_contacts(network, node, -1, contacts)
        trees.start[tree + 1] = first + size


@leaf
def _message(one: Pack, field: Pack, coupling: Pack) -> Pack:
    """½ log(cosh(field + coupling) / cosh(field - coupling)), which cannot overflow in this form."""
    minus_two = splat(one, -2.0)
    along, against = magnitude(field + coupling), magnitude(field - coupling)
    rest = (one + exp(minus_two * along)) / (one + exp(minus_two * against))
    return splat(one, 0.5) * (along - against + log(rest))


@leaf
def draw_trees(
    one: Pack,
    path: Path,
    trees: Trees,
    spins: Array,
    beta: Pack,
    flip_rule: Pack,
    key: np.uint64,
    sweep: int,
    scratch: Array,
) -> Pack:
    """Draw the trees whose turn it is, with two packs of `scratch` per node. Returns the change in U."""
    change, turn = splat(one, 0.0), sweep % (len(trees.turns) - 1)
    for tree in range(trees.turns[turn], trees.turns[turn + 1]):
        entries = slice(trees.start[tree], trees.start[tree + 1])
        nodes, parents, couplings = trees.nodes[entries], trees.parents[entries], trees.couplings[entries]
        size, first = np.uint64(len(nodes)), np.uint64(trees.start[tree])
        slopes, fields = scratch[:size], scratch[size:]  # of U, and of log p_β with the messages

        for index in range(size):  # what each node feels from outside the tree
            node, parent, coupling = nodes[index], parents[index], splat(one, couplings[index])
            pull = pull_on(one, path.network, spins, node) - coupling * spins[nodes[parent]]
            slopes[index] = pull + splat(one, path.tempered_fields[node])
            slopes[parent] -= coupling * spins[node]
            change -= coupling * spins[node] * spins[nodes[parent]]
        for index in range(size):
            fields[index] = beta * slopes[index] + splat(one, path.reference_fields[nodes[index]])

        for back in range(np.uint64(1), size):
            child = size - back
            fields[parents[child]] += _message(one, fields[child], beta * splat(one, couplings[child]))

        old = spins[nodes[0]]
        spins[nodes[0]] = new = old * flip_at(one, old * fields[0], flip_rule, uniforms(one, key, first))
        change += slopes[0] * (new - old)
        for index in range(np.uint64(1), size):
            bond = splat(one, couplings[index]) * spins[nodes[parents[index]]]
            odds_against = exp(splat(one, -2.0) * (fields[index] + beta * bond))
            new = choose(uniforms(one, key, first + index) * (one + odds_against), one, one, splat(one, -1.0))
            change += slopes[index] * (new - spins[nodes[index]]) + bond * new
            spins[nodes[index]] = new
    return change
