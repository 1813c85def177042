"""Message passing with counting numbers; docs/convex-bp.md derives it.

messages[e, side] is the log-ratio from edges[e, side] to the other end. It is BP's message for the coupling
J/c_ij, and a node's log-odds are (2θ_i + Σ c_ij · incoming) / (c_i + Σ c_ij).
"""

from typing import NamedTuple

import numpy as np

from bpfix.arrays import Floats, Ints
from bpfix.compiled.arithmetic import Arithmetic
from bpfix.compiled.jit import helper
from bpfix.compiled.kernels import kernel, long_kernel
from bpfix.compiled.packs import one_of
from bpfix.compiled.threads import Stop, stopping
from bpfix.inference.factors import log_message, penalties_of
from bpfix.model.topology import adjacency


class Problem(NamedTuple):
    edges: Ints
    couplings: Floats  # J / c_ij
    fields: Floats
    edge_counts: Floats
    totals: Floats  # c_i + Σ_j c_ij


class Progress(NamedTuple):
    log_odds: Floats
    n_sweeps: int
    residual: float


class Linearised(NamedTuple):
    change: Floats  # (E, 2) what each message's update calls for
    slope: Floats  # (E, 2) the update's derivative by its sender's cavity log-ratio


@helper
def _log_odds(problem: Problem, messages: Floats) -> Floats:
    log_odds = np.empty(len(problem.fields))
    for node in range(len(log_odds)):
        log_odds[node] = 2 * problem.fields[node] / problem.totals[node]
    for edge, count in enumerate(problem.edge_counts):
        for side in range(2):
            receiver = problem.edges[edge, 1 - side]
            log_odds[receiver] += count * messages[edge, side] / problem.totals[receiver]
    return log_odds


@long_kernel
def sweep(
    stop: Stop, arithmetic: Arithmetic, problem: Problem, messages: Floats, max_sweeps: int, tol: float
) -> Progress:
    """Update the messages into each node in turn, until they settle."""
    one = one_of(arithmetic)
    log_odds = _log_odds(problem, messages)
    graph = adjacency(problem.edges, len(log_odds))
    penalties = penalties_of(one, problem.couplings).stored
    n_sweeps, residual = 0, np.inf
    while n_sweeps < max_sweeps and not residual < tol and not stopping(stop):
        n_sweeps += 1
        residual = 0.0
        for node in range(len(log_odds)):
            total = 2 * problem.fields[node]
            for slot in range(graph.start[node], graph.start[node + 1]):
                edge = graph.via[slot]
                side = np.int64(problem.edges[edge, 0] == node)  # the sender's
                cavity = log_odds[graph.neighbours[slot]] - messages[edge, 1 - side]
                message, _ = log_message(one, problem.couplings[edge], penalties[edge], cavity)
                residual = max(residual, abs(message - messages[edge, side]))
                messages[edge, side] = message
                total += problem.edge_counts[edge] * message
            log_odds[node] = total / problem.totals[node]
    return Progress(log_odds, n_sweeps, residual)


@kernel
def linearise(arithmetic: Arithmetic, problem: Problem, messages: Floats) -> Linearised:
    one = one_of(arithmetic)
    log_odds = _log_odds(problem, messages)
    penalties = penalties_of(one, problem.couplings).stored
    change, slope = np.empty_like(messages), np.empty_like(messages)
    for edge, coupling in enumerate(problem.couplings):
        for side in range(2):
            cavity = log_odds[problem.edges[edge, side]] - messages[edge, 1 - side]
            message, slope[edge, side] = log_message(one, coupling, penalties[edge], cavity)
            change[edge, side] = message - messages[edge, side]
    return Linearised(change, slope)
