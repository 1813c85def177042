"""BP on the removed edges of a model whose other edges are solved exactly (Choi and Darwiche 2006)."""

import numpy as np

from bpfix.kernels.jit import kernel, leaf
from bpfix.kernels.junction_tree import MINUS, PLUS, calibrate, make_tree, node_weights
from bpfix.kernels.lanes import accumulate, allocate, allocate_packs, decode, encode, spill, store, value_in
from bpfix.kernels.messages import damp, edge_mass, penalties_of, transmit
from bpfix.kernels.packs import Arithmetic, Array, Pack, as_packs, one_of, splat, stored_in, width_of

_MOST_INERTIA = 256.0


@leaf
def _weigh_nodes(
    one: Pack, priors: Array, edges: Array, messages: Array, weights: Array, log_z: Array
) -> None:
    """Each node's field and incoming messages, scaled to a sum of 1."""
    for node in range(len(priors)):
        weights[node, PLUS] = priors[node, PLUS]
    for edge in range(len(edges)):
        weights[edges[edge, 1], PLUS] *= messages[edge, 0]
        weights[edges[edge, 0], PLUS] *= messages[edge, 1]
    product = one
    for node in range(len(priors)):
        mass = priors[node, MINUS] + weights[node, PLUS]
        weights[node, MINUS], weights[node, PLUS] = priors[node, MINUS] / mass, weights[node, PLUS] / mass
        product = accumulate(product, mass, log_z)
    spill(product, log_z)


@leaf
def _farthest(distance: Pack, first: Pack, second: Pack) -> Pack:
    return max(distance, max(first, second) / min(first, second))


@leaf
def _propose(
    one: Pack,
    removed: tuple[Array, Array, Array],
    beliefs: Array,
    old: Array,
    new: Array,
    inertia: Array,
    log_z: Array,
) -> Pack:
    """Write the damped new messages, add the edges' terms to log Z, and return the largest undamped change.

    `new` arrives with the messages before `old`. A lane that lands nearer to those is swinging back and
    forth, as dense repulsive models do, and its inertia doubles; otherwise it eases back to 1.
    """
    edges, couplings, penalties = removed
    product = largest = one_step = two_steps = one
    drag = as_packs(inertia, one)[0]
    for edge in range(len(edges)):
        i, j, attractive = edges[edge, 0], edges[edge, 1], couplings[edge] >= 0
        penalty = splat(one, penalties[edge])
        cavities = (
            (beliefs[i, PLUS] / old[edge, 1], beliefs[i, MINUS]),
            (beliefs[j, PLUS] / old[edge, 0], beliefs[j, MINUS]),
        )
        mass = edge_mass(cavities[0][0], cavities[0][1], cavities[1][0], cavities[1][1], penalty, attractive)
        product = accumulate(product, mass, log_z)
        for side in range(2):
            up, down = cavities[side]
            plus, minus = transmit(up, down, penalty) if attractive else transmit(down, up, penalty)
            largest = _farthest(largest, plus, minus * old[edge, side])
            plus, minus = damp(plus, minus, old[edge, side], one, drag)
            one_step = _farthest(one_step, plus / minus, old[edge, side])
            two_steps = _farthest(two_steps, plus / minus, new[edge, side])
            new[edge, side] = plus / minus
    for lane in range(width_of(one)):
        factor = 2.0 if stored_in(two_steps, lane) < stored_in(one_step, lane) else 0.8
        inertia[lane] = store(one, min(max(factor * value_in(drag, lane), 1.0), _MOST_INERTIA))
    spill(product, log_z)
    return largest


@kernel
def compensate(
    arithmetic: Arithmetic,
    core: tuple[Array, Array, Array],
    removed: tuple[Array, Array],
    fields: Array,
    starts: Array,
    max_iter: int,
    tol: float,
) -> tuple[Array, Array, Array, Array]:
    """Iterate runs that differ in their `fields` and in the spins they `start` from, both (run, node).

    `core` holds the kept edges' buckets, members and couplings. Returns each run's marginals, compensating
    fields, last residual, and log Z less Σ|J|.
    """
    one, (edges, couplings), (n_runs, n_nodes) = one_of(arithmetic), removed, fields.shape
    width, tree, penalties = width_of(one), make_tree(one, *core), penalties_of(one, couplings)
    stored = allocate(one, 4 * len(edges) * width).reshape(2, len(edges), 2 * width)
    messages, no_pairs = as_packs(stored, one), allocate_packs(one, 0).reshape(0, 2, 2)
    weights = allocate_packs(one, 2 * n_nodes).reshape(n_nodes, 2)
    beliefs = allocate_packs(one, 2 * n_nodes).reshape(n_nodes, 2)
    inertia = allocate(one, width)
    marginals, compensation = np.empty((n_runs, n_nodes)), np.zeros((n_runs, n_nodes))
    log_z, residual, scale, logs = np.empty(n_runs), np.full(n_runs, np.inf), np.empty(width), np.empty(width)

    for first in range(0, n_runs, width):
        priors, n_live = node_weights(one, fields[first:], scale), min(width, n_runs - first)
        for lane in range(width):
            spins, inertia[lane] = starts[min(first + lane, n_runs - 1)], store(one, 1.0)
            for edge, coupling in enumerate(couplings):
                for side in range(2):
                    column, message = (
                        side * width + lane,
                        encode(one, 2 * coupling * spins[edges[edge, side]]),
                    )
                    stored[0, edge, column] = stored[1, edge, column] = message
        for iteration in range(max_iter):
            old, new = messages[iteration % 2], messages[1 - iteration % 2]
            for lane in range(width):
                logs[lane] = scale[lane]
            _weigh_nodes(one, priors, edges, old, weights, logs)
            calibrate(one, tree, weights, beliefs, no_pairs, logs)
            change = _propose(one, (edges, couplings, penalties), beliefs, old, new, inertia, logs)
            for lane in range(min(width, n_runs - first)):
                run, moved = first + lane, decode(one, stored_in(change, lane))
                if residual[run] < tol or not (moved < tol or iteration == max_iter - 1):
                    continue
                log_z[run], residual[run], n_live = logs[lane], moved, n_live - 1
                for node in range(n_nodes):
                    marginals[run, node] = value_in(beliefs[node, PLUS], lane)
                for edge in range(len(edges)):
                    for side in range(2):
                        compensation[run, edges[edge, 1 - side]] += (
                            decode(one, stored_in(old[edge, side], lane)) / 2
                        )
            if not n_live:
                break
    return marginals, compensation, residual, log_z
