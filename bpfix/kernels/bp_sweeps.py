"""One sweep of BP over a batch of runs.

The state has a row per message and per node, and a lane per run. Rows 2e and 2e+1 are the two messages of
edge e. A node's row is B_i = exp(2θ_i) Π_k r_ki, so the cavity weights of i towards j are (B_i, r_ji).
"""

from typing import NamedTuple

import numpy as np

from bpfix.kernels.jit import leaf
from bpfix.kernels.lanes import constant
from bpfix.kernels.messages import damp, transmit
from bpfix.kernels.packs import Array, Pack, splat, width_of

RISE, FALL = 0, 1


class Wiring(NamedTuple):
    """The rows that each message reads and writes. Unsigned, which spares Numba's negative-index check."""

    favours_plus: Array  # (2E,) B_i if the edge attracts, r_ji if it repels
    favours_minus: Array  # (2E,) the other of the two
    target: Array  # (2E,) B_j
    penalty: Array  # (E,) stored exp(-2|J|)
    prior: Array  # (N,) stored exp(2θ)


@leaf
def _live_packs(one: Pack, n_lanes: int) -> int:
    return 1 if width_of(one) == 1 else -(-n_lanes // width_of(one))


@leaf
def reset_nodes(one: Pack, nodes: Array, wiring: Wiring, n_lanes: int) -> None:
    for node in range(len(wiring.prior)):
        for pack in range(_live_packs(one, n_lanes)):
            nodes[node, pack] = splat(one, wiring.prior[node])


@leaf
def rebuild_nodes(one: Pack, state: Array, wiring: Wiring, n_lanes: int) -> None:
    """Compute each B_i afresh: updating it by quotients lets rounding errors build up."""
    reset_nodes(one, state[len(wiring.target) :], wiring, n_lanes)
    for message in range(len(wiring.target)):
        target = wiring.target[message]
        for pack in range(_live_packs(one, n_lanes)):
            state[target, pack] *= state[message, pack]


@leaf
def _record(extremes: Array, pack: int, change: Pack) -> None:
    extremes[RISE, pack] = max(extremes[RISE, pack], change)
    extremes[FALL, pack] = min(extremes[FALL, pack], change)


@leaf
def update_in_turn(
    one: Pack,
    state: Array,
    wiring: Wiring,
    n_lanes: int,
    steps: tuple[int, int],
    order: Array,
    inertia: float,
    extremes: Array,
    watch: bool,
) -> None:
    """Update the messages order[steps], each seeing the ones before it."""
    n_packs, drag = _live_packs(one, n_lanes), constant(one, inertia)
    for step in range(np.uint64(steps[0]), np.uint64(steps[1])):
        message = order[step]
        up, down, target = wiring.favours_plus[message], wiring.favours_minus[message], wiring.target[message]
        penalty = splat(one, wiring.penalty[message >> np.uint32(1)])
        for pack in range(n_packs):
            old = state[message, pack]
            plus, minus = transmit(state[up, pack], state[down, pack], penalty)
            change = plus / (minus * old)
            if watch:
                _record(extremes, pack, change)
            if inertia:
                plus, minus = damp(plus, minus, old, one, drag)
                change = plus / (minus * old)
            state[message, pack] = old * change
            state[target, pack] *= change


@leaf
def update_at_once(
    one: Pack,
    state: Array,
    wiring: Wiring,
    n_lanes: int,
    edges: tuple[int, int],
    next_nodes: Array,
    inertia: float,
    extremes: Array,
    watch: bool,
) -> None:
    """Update both messages of these edges from the last sweep's values, and multiply up `next_nodes`."""
    n_packs, drag = _live_packs(one, n_lanes), constant(one, inertia)
    first_node = np.uint64(len(wiring.target))
    for edge in range(np.uint64(edges[0]), np.uint64(edges[1])):
        pair = (edge + edge, edge + edge + np.uint64(1))
        up = (wiring.favours_plus[pair[0]], wiring.favours_plus[pair[1]])
        down = (wiring.favours_minus[pair[0]], wiring.favours_minus[pair[1]])
        target = (wiring.target[pair[0]] - first_node, wiring.target[pair[1]] - first_node)
        penalty = splat(one, wiring.penalty[edge])
        for pack in range(n_packs):
            sent = (
                transmit(state[up[0], pack], state[down[0], pack], penalty),
                transmit(state[up[1], pack], state[down[1], pack], penalty),
            )
            for side in range(2):
                plus, minus = sent[side]
                old = state[pair[side], pack]
                if watch:
                    _record(extremes, pack, plus / (minus * old))
                if inertia:
                    plus, minus = damp(plus, minus, old, one, drag)
                new = plus / minus
                state[pair[side], pack] = new
                next_nodes[target[side], pack] *= new
