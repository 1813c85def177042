"""Elimination along a route, with the table over the frontier compressed.

The forward table sums over all finished nodes. The backward table comes from the same steps in reverse, and
sums over the nodes still to come. Before each step, the two overlap in the marginals of its node and edges.
"""

import math
from typing import NamedTuple

import numpy as np

from bpfix.arrays import Floats, Ints
from bpfix.compiled.jit import helper
from bpfix.compiled.kernels import long_kernel
from bpfix.compiled.threads import Stop, stopping
from bpfix.inference.compressed.frontier import (
    Cut,
    Frontier,
    Patch,
    Star,
    add_node,
    copy_of,
    eliminate,
    empty_frontier,
    patch_for,
    position_of,
    remove_site,
    restore,
)
from bpfix.inference.compressed.overlap import Environments, forget, joint_tables, new_environments
from bpfix.inference.effort import WORK
from bpfix.model.potentials import Potentials
from bpfix.model.topology import Adjacency, adjacency

_PASSES = 3  # forward, forward again, and backward


class Schedule(NamedTuple):
    """A model whose nodes are numbered by their place across the frontier, and when each is on it."""

    model: Potentials
    graph: Adjacency
    enters: Ints  # (N,) the step that is the node's own
    leaves: Ints  # (N,) the step of its last neighbour, or its own


class _Ends(NamedTuple):
    forward: Frontier
    backward: Frontier
    environments: Environments


class Contraction(NamedTuple):
    marginals: Floats
    edge_marginals: Floats
    log_z: float  # by the forward pass; NaN if it did not finish
    backward_log_z: float
    gave_up: bool  # for lack of time


@helper
def _schedule(model: Potentials, order: Ints) -> Schedule:
    enters, leaves = np.empty(len(order), np.int64), np.empty(len(order), np.int64)
    for step, node in enumerate(order):
        enters[node] = leaves[node] = step
    for edge in range(len(model.edges)):
        i, j = model.edges[edge, 0], model.edges[edge, 1]
        leaves[i] = max(leaves[i], enters[j])
        leaves[j] = max(leaves[j], enters[i])
    return Schedule(model, adjacency(model.edges, len(order)), enters, leaves)


@helper
def _star_of(schedule: Schedule, frontier: Frontier, node: int) -> Star:
    """A node's field, and its edges to earlier nodes, each scaled to a maximum of 1."""
    graph = schedule.graph
    lowest = highest = node
    for other in graph.neighbours[graph.start[node] : graph.start[node + 1]]:
        if schedule.enters[other] < schedule.enters[node]:
            lowest, highest = min(lowest, other), max(highest, other)
    first = position_of(frontier, lowest)
    weights = np.ones((position_of(frontier, highest) + 1 - first, 2, 2))

    own, field = weights[position_of(frontier, node) - first], schedule.model.fields[node]
    own[0, 0], own[1, 1] = np.exp(min(-2 * field, 0)), np.exp(min(2 * field, 0))
    own[0, 1] = own[1, 0] = 0.0
    for slot in range(graph.start[node], graph.start[node + 1]):
        other, coupling = graph.neighbours[slot], schedule.model.couplings[graph.via[slot]]
        if schedule.enters[other] < schedule.enters[node]:
            table = weights[position_of(frontier, other) - first]
            table[0, 0] = table[1, 1] = np.exp(min(2 * coupling, 0))
            table[0, 1] = table[1, 0] = np.exp(min(-2 * coupling, 0))
    return Star(first, weights)


@helper
def _advance(
    schedule: Schedule, frontier: Frontier, star: Star, step: int, ends_at: Ints, cut: Cut, meter: Floats
) -> float:
    """Apply a step's star, and sum out the nodes whose `ends_at` is this step. Returns the log scale."""
    finished = np.empty(len(star.weights), np.bool_)
    for index in range(len(finished)):
        finished[index] = ends_at[frontier.nodes[star.first + index]] == step
    log_scale, work = eliminate(frontier, star, finished, cut)
    meter[WORK] += work
    return log_scale


@helper
def _read_tables(
    schedule: Schedule, frontier: Frontier, star: Star, node: int, tables: Floats, found: Contraction
) -> None:
    own = tables[position_of(frontier, node) - star.first]
    total = own[0, 0] + own[1, 1]
    found.marginals[node] = own[1, 1] / total
    graph = schedule.graph
    for slot in range(graph.start[node], graph.start[node + 1]):
        other, edge = graph.neighbours[slot], graph.via[slot]
        if schedule.enters[other] < schedule.enters[node]:
            table = tables[position_of(frontier, other) - star.first]
            as_listed = schedule.model.edges[edge, 0] == other
            for i in range(2):
                for j in range(2):
                    found.edge_marginals[edge, i, j] = (table[i, j] if as_listed else table[j, i]) / total


@helper
def _replay(
    stop: Stop, schedule: Schedule, forward: Frontier, order: Ints, start: int, cut: Cut, meter: Floats
) -> list[Patch]:
    """Go forward from a checkpoint through the nodes in `order`, and return what undoes each step."""
    patches = []
    for step, node in enumerate(order, start):
        add_node(forward, node)
        star = _star_of(schedule, forward, node)
        patches.append(patch_for(forward, star))
        _advance(schedule, forward, star, step, schedule.leaves, cut, meter)
        if stopping(stop):
            break
    return patches


@helper
def _step_back(
    schedule: Schedule, ends: _Ends, patch: Patch, node: int, cut: Cut, found: Contraction, meter: Floats
) -> float:
    """Read a node's marginals, and move it to the backward table. Returns the log scale."""
    forward, backward, environments = ends
    step = schedule.enters[node]
    restore(forward, patch)
    forget(environments, patch.n_before, patch.n_after)
    star = _star_of(schedule, forward, node)
    for other in forward.nodes[star.first : star.first + len(star.weights)]:
        if schedule.leaves[other] == step:
            add_node(backward, other)
    _read_tables(schedule, forward, star, node, joint_tables(environments, forward, backward, star), found)

    remove_site(forward, position_of(forward, node))
    changed = patch_for(backward, star)
    forget(environments, changed.n_before, changed.n_after)
    return _advance(schedule, backward, star, step, schedule.enters, cut, meter)


@long_kernel
def contract(
    stop: Stop, model: Potentials, order: Ints, cut: Cut, stretch: int, max_work: float, meter: Floats
) -> Contraction:
    """Both passes along a route. Every `stretch`-th forward table is kept, and the others are redone."""
    n_nodes = len(order)
    schedule = _schedule(model, order)
    found = Contraction(np.empty(n_nodes), np.empty((len(model.edges), 2, 2)), np.nan, np.nan, True)
    log_scale = model.constant  # and what the scaling of the stars takes out
    for field in model.fields:
        log_scale += abs(field)
    for coupling in model.couplings:
        log_scale += abs(coupling)

    forward, log_z = empty_frontier(n_nodes), log_scale
    checkpoints = []
    for step, node in enumerate(order):
        if step % stretch == 0:
            checkpoints.append(copy_of(forward))
        add_node(forward, node)
        log_z += _advance(
            schedule, forward, _star_of(schedule, forward, node), step, schedule.leaves, cut, meter
        )
        if stopping(stop) or meter[WORK] > max_work / _PASSES:
            return found
        if not math.isfinite(log_z):
            break
    log_z += np.log(forward.sites[0][0, 0, 0])
    if not math.isfinite(log_z):
        return Contraction(found.marginals, found.edge_marginals, np.nan, np.nan, False)

    backward, backward_log_z, environments = empty_frontier(n_nodes), log_scale, new_environments()
    while checkpoints:
        forward = checkpoints.pop()
        start = len(checkpoints) * stretch
        patches = _replay(stop, schedule, forward, order[start : start + stretch], start, cut, meter)
        ends = _Ends(forward, backward, environments)
        while patches:
            patch = patches.pop()
            backward_log_z += _step_back(
                schedule, ends, patch, order[start + len(patches)], cut, found, meter
            )
            if stopping(stop):
                return found
    backward_log_z += np.log(backward.sites[0][0, 0, 0])
    return Contraction(found.marginals, found.edge_marginals, log_z, backward_log_z, False)
