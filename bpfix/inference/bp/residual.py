"""Residual BP (Elidan, McGraw and Koller 2006): always send the message that would change the most.

Each run has its own order, so runs cannot share lanes. Messages are log-ratios.
"""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Floats, Ints
from bpfix.compiled.arithmetic import Arithmetic
from bpfix.compiled.jit import helper, leaf
from bpfix.compiled.kernels import long_kernel
from bpfix.compiled.packs import Pack, one_of, splat, stored_in
from bpfix.compiled.threads import Stop, stopping
from bpfix.inference.bp.runs import Runs, Settings, start_messages
from bpfix.inference.factors import damp, log_message
from bpfix.model.potentials import Potentials
from bpfix.model.topology import Adjacency, adjacency


class _Queue(NamedTuple):
    """A tournament: winner[1] is the message with the largest residual, and k is decided by 2k and 2k + 1."""

    proposed: Floats
    residuals: Floats
    winner: Ints


@leaf
def _propose(
    one: Pack, model: Potentials, messages: Floats, log_odds: Floats, queue: _Queue, message: int
) -> None:
    edge, side = message // 2, message % 2
    cavity = log_odds[model.edges[edge, side]] - messages[message ^ 1]
    coupling = model.couplings[edge]
    queue.proposed[message], _ = log_message(one, coupling, -2 * abs(coupling), cavity)
    queue.residuals[message] = abs(queue.proposed[message] - messages[message])
    match = (len(messages) + message) // 2
    while match:
        first, second = queue.winner[2 * match], queue.winner[2 * match + 1]
        queue.winner[match] = first if queue.residuals[first] >= queue.residuals[second] else second
        match //= 2


@helper
def _run(
    stop: Stop,
    one: Pack,
    model: Potentials,
    graph: Adjacency,
    messages: Floats,
    settings: Settings,
    residuals: Floats,
) -> tuple[int, float]:
    """Returns the updates in units of a sweep's, and the largest residual."""
    n_messages = len(messages)
    log_odds = 2 * model.fields
    queue = _Queue(np.empty(n_messages), np.zeros(n_messages), np.zeros(2 * n_messages, np.int64))
    for message in range(n_messages):
        log_odds[model.edges[message // 2, 1 - message % 2]] += messages[message]
        queue.winner[n_messages + message] = message
    for message in range(n_messages):
        _propose(one, model, messages, log_odds, queue, message)

    inertia = splat(one, np.log(settings.damping / (1 - settings.damping)))
    n_updates = 0
    while n_messages and n_updates // n_messages < settings.max_iter and not stopping(stop):
        message = queue.winner[1]
        if queue.residuals[message] < settings.tol:
            break
        new = queue.proposed[message]
        if settings.damping:
            plus, minus = damp(splat(one, new), one, splat(one, messages[message]), one, inertia)
            new = stored_in(plus / minus, 0)
        receiver = model.edges[message // 2, 1 - message % 2]
        log_odds[receiver] += new - messages[message]
        messages[message] = new
        n_updates += 1
        _propose(one, model, messages, log_odds, queue, message)
        for edge in graph.via[graph.start[receiver] : graph.start[receiver + 1]]:
            _propose(one, model, messages, log_odds, queue, 2 * edge + (model.edges[edge, 1] == receiver))
        if len(residuals):
            residuals[(n_updates - 1) // n_messages] = queue.residuals[queue.winner[1]]
    n_sweeps = max((n_updates + n_messages - 1) // max(n_messages, 1), 1)
    return n_sweeps, queue.residuals[queue.winner[1]] if n_messages else 0.0


@long_kernel
def run_by_residuals(
    stop: Stop, logarithmic: Arithmetic, model: Potentials, settings: Settings, given: Floats, runs: Runs
) -> None:
    """All runs on one graph, from the same starts as with the other schedules."""
    one, (_, n_runs, n_nodes) = one_of(logarithmic), runs.marginals.shape
    graph = adjacency(model.edges, n_nodes)
    own = np.empty(2 * len(model.edges))
    start_messages(one, runs.messages, 0, settings, given)
    for run in range(n_runs):
        for message in range(len(own)):
            own[message] = runs.messages[message, run]
        runs.iterations[0, run], runs.residual[0, run] = _run(
            stop, one, model, graph, own, settings, runs.residuals[run]
        )
        for message in range(len(own)):
            runs.messages[message, run] = own[message]
        if stopping(stop):
            return
