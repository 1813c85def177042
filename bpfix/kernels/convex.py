"""Message passing with counting numbers; docs/convex-bp.md derives it.

messages[e, side] is the log-ratio from edges[e, side] to the other end. An edge's coupling is J/c_ij, and a
node's log-odds are (2θ_i + Σ c_ij · incoming) / (c_i + Σ c_ij).
"""

from typing import NamedTuple

import numpy as np

from bpfix.kernels.graph import adjacency
from bpfix.kernels.jit import helper, kernel, leaf
from bpfix.kernels.lanes import decode, encode, value_in
from bpfix.kernels.messages import penalties_of, transmit
from bpfix.kernels.packs import Arithmetic, Array, Pack, one_of, splat, stored_in


class Problem(NamedTuple):
    edges: Array
    couplings: Array  # J / c_ij
    fields: Array
    edge_counts: Array
    totals: Array  # c_i + Σ_j c_ij


@leaf
def _message(one: Pack, coupling: float, penalty: float, cavity: float) -> tuple[float, float]:
    """BP's message for a cavity log-ratio, and its derivative by that."""
    likely, unlikely, weight = one, splat(one, encode(one, -abs(cavity))), splat(one, penalty)
    major, minor = transmit(likely, unlikely, weight)
    size = decode(one, stored_in(major / minor, 0))
    slope = value_in(likely / major, 0) - value_in(weight / minor, 0)
    return size if (cavity >= 0) == (coupling >= 0) else -size, slope if coupling >= 0 else -slope


@helper
def _log_odds(problem: Problem, messages: Array) -> Array:
    odds = np.empty(len(problem.fields))
    for node in range(len(odds)):
        odds[node] = 2 * problem.fields[node] / problem.totals[node]
    for edge, count in enumerate(problem.edge_counts):
        for side in range(2):
            node = problem.edges[edge, 1 - side]
            odds[node] += count * messages[edge, side] / problem.totals[node]
    return odds


@kernel
def sweep(
    arithmetic: Arithmetic, problem: Problem, messages: Array, n_sweeps: int, tol: float
) -> tuple[Array, int, float]:
    """Update the messages into each node in turn. Returns the log-odds, the sweeps and the residual."""
    one, edges, odds = one_of(arithmetic), problem.edges, _log_odds(problem, messages)
    (start, neighbours, via), penalties = adjacency(edges, len(odds)), penalties_of(one, problem.couplings)
    done, residual = 0, np.inf
    while done < n_sweeps and not residual < tol:
        done, residual = done + 1, 0.0
        for node in range(len(odds)):
            total = 2 * problem.fields[node]
            for slot in range(start[node], start[node + 1]):
                edge = via[slot]
                side = np.int64(edges[edge, 0] == node)
                cavity = odds[neighbours[slot]] - messages[edge, 1 - side]
                message = _message(one, problem.couplings[edge], penalties[edge], cavity)[0]
                residual, messages[edge, side] = max(residual, abs(message - messages[edge, side])), message
                total += problem.edge_counts[edge] * message
            odds[node] = total / problem.totals[node]
    return odds, done, residual


@kernel
def linearise(arithmetic: Arithmetic, problem: Problem, messages: Array) -> tuple[Array, Array]:
    """For each message, the change that its update calls for, and that update's slope."""
    one, odds = one_of(arithmetic), _log_odds(problem, messages)
    change = np.empty_like(messages)
    slope = np.empty_like(messages)
    penalties = penalties_of(one, problem.couplings)
    for edge, coupling in enumerate(problem.couplings):
        for side in range(2):
            cavity = odds[problem.edges[edge, side]] - messages[edge, 1 - side]
            message, slope[edge, side] = _message(one, coupling, penalties[edge], cavity)
            change[edge, side] = message - messages[edge, side]
    return change, slope
