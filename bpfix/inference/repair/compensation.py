"""BP on the removed edges of a model whose other edges are solved exactly (Choi and Darwiche 2006).

Each removed edge sends its two ends a message, which acts as a field on the core. One iteration solves the
core with these fields, and sends new messages from its marginals (Eq. 3). The estimate of log Z is

    log Z(core with the messages) + Σ_removed log Σ exp(J x_i x_j) cavity_i(x_i) cavity_j(x_j).
"""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Array, Floats, Ints
from bpfix.compiled.arithmetic import Arithmetic
from bpfix.compiled.jit import helper, leaf
from bpfix.compiled.kernels import long_kernel
from bpfix.compiled.lanes import accumulate, allocate, allocate_packs, decode, encode, spill, store, value_in
from bpfix.compiled.packs import Pack, as_packs, maximum, minimum, one_of, splat, stored_in, width_of
from bpfix.compiled.threads import Stop, stopping
from bpfix.inference.exact.junction_tree.buckets import Layout
from bpfix.inference.exact.junction_tree.cliques import make_tree
from bpfix.inference.exact.junction_tree.passes import calibrate
from bpfix.inference.factors import (
    MINUS,
    PLUS,
    Penalties,
    damp,
    edge_mass,
    node_beliefs,
    node_weights,
    penalties_of,
    transmit,
)

# A run's inertia is the weight of an old message against a new one. It rises fast and falls slowly.
_LEAST_INERTIA, _MOST_INERTIA = 1.0, 256.0
_STIFFEN, _EASE = 2.0, 0.8


class Problem(NamedTuple):
    layout: Layout  # of the core
    core_couplings: Floats
    removed_edges: Ints
    removed_couplings: Floats
    fields: Floats  # (run, node)
    constants: Floats  # (run,)


class FixedPoints(NamedTuple):
    marginals: Floats  # (run, node)
    compensation: Floats  # (run, node) the fields that stand in for the removed edges
    residual: Floats  # (run,)
    log_z: Floats  # (run,)


@helper
def _start_messages(one: Pack, problem: Problem, starts: Floats) -> Array:
    """Two copies, (2, message), of the messages that the spins in a row of `starts` per lane would send."""
    n_messages, width = 2 * len(problem.removed_edges), width_of(one)
    stored = allocate(one, 2 * n_messages * width).reshape(2, n_messages * width)
    for lane in range(width):
        spins = starts[min(lane, len(starts) - 1)]
        for edge, coupling in enumerate(problem.removed_couplings):
            for side in range(2):
                message = encode(one, 2 * coupling * spins[problem.removed_edges[edge, side]])
                column = (2 * edge + side) * width + lane
                stored[0, column] = stored[1, column] = message
    return as_packs(stored, one)


@leaf
def _farthest(distance: Pack, first: Pack, second: Pack) -> Pack:
    return maximum(distance, maximum(first, second) / minimum(first, second))


@leaf
def _send_messages(
    one: Pack,
    problem: Problem,
    penalties: Penalties,
    beliefs: Array,
    old: Array,
    new: Array,
    inertia: Array,
    log_z: Floats,
) -> Pack:
    """Write the damped new messages, add the edges' terms to log Z, and return the largest undamped change.

    `new` arrives with the messages before `old`. A lane that lands nearer to those is swinging back and
    forth, as dense repulsive models do, and gets more inertia.
    """
    product = largest = one_step = two_steps = one
    drag = as_packs(inertia, one)[0]
    for edge, coupling in enumerate(problem.removed_couplings):
        i, j = problem.removed_edges[edge, 0], problem.removed_edges[edge, 1]
        attractive = coupling >= 0
        penalty = splat(one, penalties.stored[edge])
        plus_i, minus_i = beliefs[i, PLUS] / old[2 * edge + 1], beliefs[i, MINUS]  # the cavities
        plus_j, minus_j = beliefs[j, PLUS] / old[2 * edge], beliefs[j, MINUS]
        product = accumulate(product, edge_mass(plus_i, minus_i, plus_j, minus_j, penalty, attractive), log_z)
        for message, up, down in ((2 * edge, plus_i, minus_i), (2 * edge + 1, plus_j, minus_j)):
            plus, minus = transmit(up, down, penalty) if attractive else transmit(down, up, penalty)
            largest = _farthest(largest, plus, minus * old[message])
            plus, minus = damp(plus, minus, old[message], one, drag)
            ratio = plus / minus
            one_step = _farthest(one_step, ratio, old[message])
            two_steps = _farthest(two_steps, ratio, new[message])
            new[message] = ratio
    spill(product, log_z)
    for lane in range(width_of(one)):
        log_z[lane] += penalties.log_scale
        swings = stored_in(two_steps, lane) < stored_in(one_step, lane)
        wanted = (_STIFFEN if swings else _EASE) * value_in(drag, lane)
        inertia[lane] = store(one, min(max(wanted, _LEAST_INERTIA), _MOST_INERTIA))
    return largest


@leaf
def _record(
    one: Pack, edges: Ints, beliefs: Array, messages: Array, lane: int, run: int, found: FixedPoints
) -> None:
    for node in range(len(beliefs)):
        found.marginals[run, node] = value_in(beliefs[node, PLUS], lane)
    for edge in range(len(edges)):
        for side in range(2):
            field = decode(one, stored_in(messages[2 * edge + side], lane)) / 2
            found.compensation[run, edges[edge, 1 - side]] += field


@long_kernel
def compensate(
    stop: Stop, arithmetic: Arithmetic, problem: Problem, starts: Floats, max_iter: int, tol: float
) -> FixedPoints:
    """Iterate runs that differ in their fields, and in the spins (run, node) that they start from."""
    one = one_of(arithmetic)
    width = width_of(one)
    n_runs, n_nodes = problem.fields.shape
    tree = make_tree(
        stop, one, problem.layout, problem.core_couplings, allocate_packs(one, problem.layout.room.end)
    )
    penalties = penalties_of(one, problem.removed_couplings)
    weights = allocate_packs(one, 2 * n_nodes).reshape(n_nodes, 2)
    beliefs = allocate_packs(one, 2 * n_nodes).reshape(n_nodes, 2)
    no_pairs = allocate_packs(one, 0).reshape(0, 2, 2)
    inertia, log_z = allocate(one, width), np.empty(width)
    found = FixedPoints(
        np.empty((n_runs, n_nodes)), np.zeros((n_runs, n_nodes)), np.full(n_runs, np.inf), np.empty(n_runs)
    )

    for first_run in range(0, n_runs, width):
        n_lanes = n_live = min(width, n_runs - first_run)
        priors = node_weights(one, problem.fields[first_run:])
        messages = _start_messages(one, problem, starts[first_run:])
        for lane in range(width):
            inertia[lane] = store(one, _LEAST_INERTIA)
        for iteration in range(max_iter):
            if stopping(stop):
                return found
            old, new = messages[iteration % 2], messages[1 - iteration % 2]
            for lane in range(width):
                log_z[lane] = priors.log_scale[lane]
            spill(node_beliefs(one, priors.weights, problem.removed_edges, old, weights, log_z), log_z)
            calibrate(one, tree, weights, beliefs, no_pairs, log_z)
            change = _send_messages(one, problem, penalties, beliefs, old, new, inertia, log_z)
            for lane in range(n_lanes):
                run = first_run + lane
                residual = decode(one, stored_in(change, lane))
                is_recorded = found.residual[run] < tol
                if not is_recorded and (residual < tol or iteration == max_iter - 1):
                    _record(one, problem.removed_edges, beliefs, old, lane, run, found)
                    found.log_z[run] = log_z[lane] + problem.constants[run]
                    found.residual[run] = residual
                    n_live -= 1
            if not n_live:
                break
    return found
