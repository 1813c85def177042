"""BP message by message, on a batch of runs.

The state has a row per message and per node, and a lane per run. Rows 2e and 2e + 1 are the two messages of
edge e. A node's row is B_i = exp(2θ_i) Π_k r_ki. With t = exp(-2|J|), an attractive edge then sends (Eq. 3)

    r_ij = (B_i + t r_ji) / (r_ji + t B_i),

and a repulsive one the inverse of that.
"""

from typing import Any, NamedTuple

import numpy as np

from bpfix.arrays import Array
from bpfix.compiled.jit import helper, leaf
from bpfix.compiled.lanes import allocate, constant, encode, packs_for
from bpfix.compiled.packs import Pack, maximum, minimum, splat, width_of
from bpfix.inference.factors import damp, penalties_of, transmit
from bpfix.model.potentials import Potentials


class Wiring(NamedTuple):
    """The rows that each message reads and writes. Unsigned, which spares Numba's negative-index check."""

    favours_plus: Array  # (2E,) B_i if the edge attracts, r_ji if it repels
    favours_minus: Array  # (2E,) the other of the two
    target: Array  # (2E,) B_j
    penalty: Array  # (E,) stored exp(-2|J|)
    prior: Array  # (N,) stored exp(2θ)


class Changes(NamedTuple):
    """The largest and the smallest factor by which a message has changed in this sweep, per run."""

    rise: Array
    fall: Array


class Pass(NamedTuple):
    """A stretch of one sweep."""

    start: int
    stop: int
    inertia: float  # damping / (1 - damping)
    watch: bool  # whether to record the changes


@helper
def wire(one: Pack, model: Potentials) -> Wiring:
    n_messages = 2 * len(model.edges)
    favours_plus = np.empty(n_messages, np.uint32)
    favours_minus = np.empty(n_messages, np.uint32)
    target = np.empty(n_messages, np.uint32)
    for edge, coupling in enumerate(model.couplings):
        for side in range(2):
            message, reverse = 2 * edge + side, 2 * edge + 1 - side
            sender = n_messages + model.edges[edge, side]
            favours_plus[message] = sender if coupling >= 0 else reverse
            favours_minus[message] = reverse if coupling >= 0 else sender
            target[message] = n_messages + model.edges[edge, 1 - side]
    prior = allocate(one, len(model.fields))
    for node, field in enumerate(model.fields):
        prior[node] = encode(one, 2 * field)
    return Wiring(favours_plus, favours_minus, target, penalties_of(one, model.couplings).stored, prior)


@leaf
def live_packs(one: Pack, n_live: int) -> int:
    return 1 if width_of(one) == 1 else packs_for(one, n_live)  # a constant 1 lets the inner loop vanish


@leaf
def reset_nodes(one: Pack, nodes: Array, wiring: Wiring, n_live: int) -> None:
    for node in range(len(wiring.prior)):
        for pack in range(live_packs(one, n_live)):
            nodes[node, pack] = splat(one, wiring.prior[node])


@leaf
def rebuild_nodes(one: Pack, state: Array, wiring: Wiring, n_live: int) -> None:
    """Compute each B_i afresh: updating it by quotients lets rounding errors build up."""
    n_messages = len(wiring.target)
    reset_nodes(one, state[n_messages:], wiring, n_live)
    for message in range(n_messages):
        target = wiring.target[message]
        for pack in range(live_packs(one, n_live)):
            state[target, pack] *= state[message, pack]


@leaf
def record(changes: Changes, pack: int, change: Pack) -> None:
    changes.rise[pack] = maximum(changes.rise[pack], change)
    changes.fall[pack] = minimum(changes.fall[pack], change)


@leaf
def update_in_turn(
    one: Pack, state: Array, wiring: Wiring, n_live: int, steps: Pass, order: Array, changes: Changes
) -> None:
    """Update the messages order[steps], each seeing the ones before it."""
    n_packs = live_packs(one, n_live)
    inertia = constant(one, steps.inertia)
    for step in range(np.uint64(steps.start), np.uint64(steps.stop)):
        message = order[step]
        up, down = wiring.favours_plus[message], wiring.favours_minus[message]
        target = wiring.target[message]
        penalty = splat(one, wiring.penalty[message >> np.uint32(1)])
        for pack in range(n_packs):
            old = state[message, pack]
            plus, minus = transmit(state[up, pack], state[down, pack], penalty)
            change = plus / (minus * old)
            if steps.watch:
                record(changes, pack, change)
            if steps.inertia:
                plus, minus = damp(plus, minus, old, one, inertia)
                change = plus / (minus * old)
            state[message, pack] = old * change
            state[target, pack] *= change


@leaf
def update_at_once(
    one: Pack, state: Array, wiring: Wiring, n_live: int, edges: Pass, next_nodes: Array, changes: Changes
) -> None:
    """Update both messages of these edges from the last sweep's values, and multiply up `next_nodes`."""
    n_packs = live_packs(one, n_live)
    inertia = constant(one, edges.inertia)
    first_node = np.uint64(len(wiring.target))
    for edge in range(np.uint64(edges.start), np.uint64(edges.stop)):
        forth, back = edge + edge, edge + edge + np.uint64(1)
        up_forth, down_forth = wiring.favours_plus[forth], wiring.favours_minus[forth]
        up_back, down_back = wiring.favours_plus[back], wiring.favours_minus[back]
        to_j, to_i = wiring.target[forth] - first_node, wiring.target[back] - first_node
        penalty = splat(one, wiring.penalty[edge])
        pack = np.uint64(0)
        while pack < n_packs:  # the compiler would unroll a `for`, and run out of registers
            # Each reads the other's old value, so both come before either is stored.
            sent_forth = transmit(state[up_forth, pack], state[down_forth, pack], penalty)
            sent_back = transmit(state[up_back, pack], state[down_back, pack], penalty)
            new_forth = _settle(one, sent_forth, state[forth, pack], edges, inertia, changes, pack)
            new_back = _settle(one, sent_back, state[back, pack], edges, inertia, changes, pack)
            state[forth, pack], state[back, pack] = new_forth, new_back
            next_nodes[to_j, pack] *= new_forth
            next_nodes[to_i, pack] *= new_back
            pack += np.uint64(1)


@leaf
def _settle(
    one: Pack, sent: tuple[Pack, Pack], old: Pack, steps: Pass, inertia: Pack, changes: Changes, pack: Any
) -> Pack:
    """The new ratio of a message, with its change recorded and damped as the pass asks."""
    plus, minus = sent
    if steps.watch:
        record(changes, pack, plus / (minus * old))
    if steps.inertia:
        plus, minus = damp(plus, minus, old, one, inertia)
    return plus / minus
