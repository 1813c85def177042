"""BP node by node: a node gathers its messages, and then sends along all of its edges at once.

With B_i = exp(2θ_i) Π_k r_ki and the gain a = exp(2J), it sends (Eq. 3)

    r_ij = (r_ji + a B_i) / (B_i + a r_ji).

That is one division and one store, and no update waits for the one before it. The messages are one long row
of packs: all those of message 0, then those of message 1, and so on. Two more packs must follow them, which
are read but not used.
"""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array
from bpfix.compiled.jit import helper, leaf
from bpfix.compiled.lanes import allocate, constant, encode
from bpfix.compiled.packs import Pack, is_logarithmic, splat
from bpfix.inference.bp.updates import Changes, Pass, record
from bpfix.inference.factors import damp, transmit
from bpfix.model.potentials import Potentials
from bpfix.model.topology import adjacency

# Unsigned, like all indices here, which spares Numba's check for negative ones.
_ONE, _TWO, _THREE = np.uint64(1), np.uint64(2), np.uint64(3)


class Slots(NamedTuple):
    """Node i has a slot for each of its edges, at start[i]:start[i + 1]."""

    start: Array
    incoming: Array  # where the packs of r_ji start
    outgoing: Array  # and those of r_ij
    gain: Array  # stored exp(2J)
    prior: Array  # (N,) stored exp(2θ)


@helper
def find_slots(one: Pack, model: Potentials, packs_per_message: int) -> Slots:
    n_nodes, n_slots = len(model.fields), 2 * len(model.edges)
    graph = adjacency(model.edges, n_nodes)
    start = np.empty(n_nodes + 1, np.uint32)
    incoming, outgoing = np.empty(n_slots, np.uint32), np.empty(n_slots, np.uint32)
    gain, prior = allocate(one, n_slots), allocate(one, n_nodes)
    start[n_nodes] = n_slots
    for node in range(n_nodes):
        slot = start[node] = graph.start[node]
        for edge in graph.via[graph.start[node] : graph.start[node + 1]][::-1]:
            side = np.int64(model.edges[edge, 1] == node)
            outgoing[slot] = (2 * edge + side) * packs_per_message
            incoming[slot] = (2 * edge + 1 - side) * packs_per_message
            gain[slot] = encode(one, 2 * model.couplings[edge])
            slot += 1
    for node, field in enumerate(model.fields):
        prior[node] = encode(one, 2 * field)
    return Slots(start, incoming, outgoing, gain, prior)


@leaf
def _slots_of(slots: Slots, node: int) -> range:
    return range(np.uint64(slots.start[node]), np.uint64(slots.start[node + _ONE]))


@leaf
def _weights(one: Pack, product: Pack, incoming: Pack, gain: float) -> tuple[Pack, Pack]:
    """μ(+1) and μ(-1). In logarithms both are divided by a large gain, which would swamp the other terms."""
    if is_logarithmic(one) and gain > 0:
        return transmit(product, incoming, splat(one, -gain))
    return transmit(incoming, product, splat(one, gain))


@leaf
def _send(one: Pack, product: Pack, incoming: Pack, gain: float) -> Pack:
    plus, minus = _weights(one, product, incoming, gain)
    return plus / minus


@leaf
def _update_plainly(one: Pack, messages: Array, slots: Slots, node: int, n_packs: np.uint64) -> None:
    """Two packs at a time, while the products of the next two are gathered. So the divider never idles."""
    prior = left = right = splat(one, slots.prior[node])
    for slot in _slots_of(slots, node):
        left *= messages[slots.incoming[slot]]
        right *= messages[slots.incoming[slot] + _ONE]
    pack = np.uint64(0)
    while pack + _ONE < n_packs:
        next_left = next_right = prior
        for slot in _slots_of(slots, node):
            source, target, gain = slots.incoming[slot] + pack, slots.outgoing[slot] + pack, slots.gain[slot]
            to_left, to_right = messages[source], messages[source + _ONE]
            next_left *= messages[source + _TWO]
            next_right *= messages[source + _THREE]
            messages[target] = _send(one, left, to_left, gain)
            messages[target + _ONE] = _send(one, right, to_right, gain)
        left, right = next_left, next_right
        pack += _TWO
    if pack < n_packs:
        for slot in _slots_of(slots, node):
            incoming = messages[slots.incoming[slot] + pack]
            messages[slots.outgoing[slot] + pack] = _send(one, left, incoming, slots.gain[slot])


@leaf
def _update_carefully(
    one: Pack, messages: Array, slots: Slots, node: int, n_packs: np.uint64, steps: Pass, changes: Changes
) -> None:
    """The same, but with damping or with a record of the changes."""
    inertia = constant(one, steps.inertia)
    for pack in range(n_packs):
        product = splat(one, slots.prior[node])
        for slot in _slots_of(slots, node):
            product *= messages[slots.incoming[slot] + pack]
        for slot in _slots_of(slots, node):
            target = slots.outgoing[slot] + pack
            plus, minus = _weights(one, product, messages[slots.incoming[slot] + pack], slots.gain[slot])
            if steps.watch:
                record(changes, pack, plus / (minus * messages[target]))
            if steps.inertia:
                plus, minus = damp(plus, minus, messages[target], one, inertia)
            messages[target] = plus / minus


@leaf
def update_nodes(
    one: Pack, messages: Array, slots: Slots, n_packs: int, steps: Pass, order: Array, changes: Changes
) -> None:
    """Update the nodes order[steps], each seeing the ones before it."""
    for step in range(np.uint64(steps.start), np.uint64(steps.stop)):
        if steps.watch or steps.inertia:
            _update_carefully(one, messages, slots, order[step], np.uint64(n_packs), steps, changes)
        else:
            _update_plainly(one, messages, slots, order[step], np.uint64(n_packs))
